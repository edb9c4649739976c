/* An operator may wait for all the pods of a custom object before it goes on: to the next step of
 * an update, or to the next stage of a job. This file passes those barriers. */
#ifndef KUBE_WHATIF_BARRIERS_H
#define KUBE_WHATIF_BARRIERS_H

#include "kube/whatif/rollout.h"

/* Moves on each custom object whose pods are all ready, and returns whether any moved. Call it only
 * when nothing else can move, so that the pods which then end have met all the others. */
bool barriers_pass(struct run_state *state, struct rollout *rollouts, size_t count);
/* Returns whether a new volume for the claim, made for a pod on `chosen`, would be out of reach of
 * some node. `claim` may be NULL. */
bool barriers_volume_ties_pods(struct kube *kube, const struct claim *claim, node_id chosen);

#endif
