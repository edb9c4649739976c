/* Carries out a change as its controller would, a step at a time, between runs of the plan. A pod
 * is taken to be ready as soon as it can start, and gone as soon as it is stopped, except
 * in some reruns. */
#ifndef KUBE_WHATIF_ROLLOUT_H
#define KUBE_WHATIF_ROLLOUT_H

#include "kube/controllers/reconcile.h"
#include "kube/whatif/run_state.h"

struct rollout {
    const struct workload_change *change;
    size_t created, retired;   /* from the front of `fresh` and of `old` */
    struct pod_list waiting;   /* kept or created, and not ready */
    const struct pod *blocker; /* of those, one that holds up the next step; or NULL */
    size_t scaled_up;          /* from the front of `old` */
    struct pod_list extra;     /* of those, the ones that are not retired */
    const char *refusal;       /* why the next pod cannot be created */
};

/* Stops the surplus. Call it for every change before advancing any. */
struct rollout rollout_begin(struct run_state *state, const struct workload_change *change);
/* Does all that the controller could do now, and sets `*moved` if that was anything. */
stow_status rollout_advance(struct run_state *state, struct rollout *rollout, bool *moved);
/* The pod that the controller waits for, a gated one only if all are; or NULL. */
const struct pod *rollout_blocker(const struct rollout *rollout);

/* Why the controller would not create a pod of the change as things are, or NULL. */
const char *rollout_why_not_created(struct run_state *state, const struct workload_change *change,
                                    const struct pod *pod);
/* Why the pods from `fresh[created]` on were never created. */
struct refusal rollout_explain(struct run_state *state, const struct rollout *rollout);
/* Takes away what the change would stop before it creates the pod. */
void rollout_make_room_for(struct kube *kube, const struct workload_change *change,
                           const struct pod *pod);
void rollout_free(struct rollout *rollout);

#endif
