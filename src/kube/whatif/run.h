/* Placing all that is pending, and rolling out all that is proposed. */
#ifndef KUBE_WHATIF_RUN_H
#define KUBE_WHATIF_RUN_H

#include "kube/whatif/rollout.h"

struct kube_run {
    struct run_state state;
    struct workload_change_list changes;
    VEC(struct rollout) rollouts;
};

/* Call after kube_build(), and again for each variant. Release it with kube_run_free(), whatever
 * this returns. */
stow_status kube_run_prepare(struct kube_run *run, struct kube *kube, stow_error *err);
/* Call it inside a transaction, which keeps the ids of stopped pods from being used again. Once
 * that and the kube's trail are undone, it can run again. */
stow_status kube_run_place_all(struct kube_run *run);
stow_status kube_run_schedule(struct kube_run *run);
/* In place of kube_run_place_all(): counts the pending pods in their queues, and places none. */
stow_status kube_run_submit_pending(struct kube_run *run);
void kube_run_free(struct kube_run *run);

#endif
