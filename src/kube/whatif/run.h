/* A run on a Kubernetes cluster: it places every pending pod, and rolls out every proposal. */
#ifndef KUBE_WHATIF_RUN_H
#define KUBE_WHATIF_RUN_H

#include "kube/whatif/rollout.h"
#include "kube/whatif/unplaceable.h"

struct kube_run {
    struct run_state state;
    struct pod_list dropped_pods; /* those of the workloads that Helm deletes */
    struct workload_change_list changes;
    VEC(struct rollout) rollouts;
    struct unplaceable_pods unplaceable;
    struct kueue *kueue;    /* NULL if the input shows nothing of Kueue */
    bool skips_batches;     /* see struct simulation */
    bool omits_unplaceable; /* while this is set, a run cannot be described or resumed */
};

/* Works out the changes that the proposals make. Call it after kube_build(), and again for each
 * variant of the input. Call kube_run_free() afterwards, even if it fails. */
stow_status kube_run_prepare(struct kube_run *run, struct kube *kube, stow_error *err);
/* Makes the run. Call it inside a transaction, which keeps the task ids of stopped pods from being
 * reused. Once the transaction and the undo log are rolled back, it can be called again. */
stow_status kube_run_place_all(struct kube_run *run);
/* Schedules the pods that have been submitted, until no more can be placed. */
stow_status kube_run_schedule(struct kube_run *run);
/* Submits the pending pods, so that they count in their queues, and places none. Call it instead of
 * kube_run_place_all(). */
stow_status kube_run_submit_pending(struct kube_run *run);
void kube_run_free(struct kube_run *run);

#endif
