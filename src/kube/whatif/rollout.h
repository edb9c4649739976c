/* Carries out a workload's change as its controller would, one step at a time, with scheduling in
 * between. A pod is taken to be ready as soon as it can start. It is taken to be gone as soon as it
 * is stopped, except in some reruns. */
#ifndef KUBE_WHATIF_ROLLOUT_H
#define KUBE_WHATIF_ROLLOUT_H

#include "kube/controllers/reconcile.h"
#include "kube/whatif/run_state.h"

/* How far one change has got. */
struct rollout {
    const struct workload_change *change;
    size_t created, retired;   /* how many of `new_pods` and of `old_pods` are done */
    struct pod_list waiting;   /* pods that are kept or created, and are not ready */
    const struct pod *blocker; /* the waiting pod that blocks the next step, or NULL */
    size_t scaled_up;          /* how many of the change's `scaled_up` pods have been created */
    struct pod_list scaled_up_pods; /* the scaled-up pods that are not retired yet */
    const char *refusal;            /* why the next pod cannot be created, or NULL */
    /* For an operator's pod set: its step, the stage of its owner, and the pod, perhaps of another
     * set, that keeps them from moving on. See barriers.h. */
    size_t step;
    int32_t stage;
    const struct pod *awaited;
    bool is_held; /* it never begins, because an earlier hook cannot run */
};

/* Begins a rollout by stopping its surplus pods. Call it for every change before advancing any. */
struct rollout rollout_begin(struct run_state *state, const struct workload_change *change);
/* Does everything that the controller could do now, and sets `*moved` if it did anything. */
stow_status rollout_advance(struct run_state *state, struct rollout *rollout, bool *moved);
/* Returns the pod that the controller waits for, or NULL. It prefers a pod without scheduling
 * gates. */
const struct pod *rollout_blocker(const struct rollout *rollout);

/* Returns whether the rollout belongs to a later stage of a job. */
bool rollout_awaits_stage(const struct rollout *rollout);
/* Returns a kept or created pod that is not ready and has not ended, or NULL. */
const struct pod *rollout_first_unready(struct run_state *state, const struct rollout *rollout);
/* Stops the pods that the current step no longer needs, and goes on to the next. */
void rollout_end_step(struct run_state *state, struct rollout *rollout);
/* Lets all the pods run to their end. The new ones still count as placed. */
void rollout_end_pods(struct run_state *state, struct rollout *rollout);

/* Returns why the controller would not create this new pod in the cluster as it is now, or NULL. */
const char *rollout_why_not_created(struct run_state *state, const struct workload_change *change,
                                    const struct pod *pod);
/* Returns why the rollout did not create the rest of its new pods. */
struct refusal rollout_explain(struct run_state *state, const struct rollout *rollout);
/* Unbinds the pods that the change would stop before it creates `pod`, and releases their quota. */
void rollout_make_room_for(struct kube *kube, const struct workload_change *change,
                           const struct pod *pod);
/* Stops the pods of workloads that are deleted. */
void rollout_delete_pods(struct run_state *state, const struct pod_list *pods);
void rollout_free(struct rollout *rollout);

#endif
