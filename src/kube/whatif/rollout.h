/* Carries out a change as its controller would, a step at a time, between runs of the plan. A pod
 * is taken to be ready as soon as it can start, and gone as soon as it is stopped, except
 * in some reruns. */
#ifndef KUBE_WHATIF_ROLLOUT_H
#define KUBE_WHATIF_ROLLOUT_H

#include "kube/controllers/reconcile.h"
#include "kube/whatif/attachments.h"
#include "sched/queue/plan.h"

/* What all the rollouts of one question share. */
struct stage {
    struct kube *kube;
    struct plan plan;
    struct pod_list stopped; /* bound pods that the proposal removed */
    stow_error *err;
    struct pod_list terminating; /* in a rerun, what stands for those that have yet to end */
    struct attachments attachments;
    struct map successors, unready_pods; /* memos of replacement.h */
};

/* Adds a pod to the engine and, unless it is gated, to the plan. */
stow_status run_state_submit(struct stage *state, struct pod *pod);

/* Puts a terminating copy of a pod on the node that it has just left. The copy goes on taking room,
 * repelling pods and holding its claims. Only spreading looks past it. */
struct pod *run_state_leave_terminating(struct stage *state, const struct pod *old, node_id node);
/* Lets the pods of `terminating` end. Returns whether there were any. */
bool run_state_finish_terminating(struct stage *state);

/* Why a pod that has a node cannot start there, or NULL. */
const char *run_state_why_cannot_start(struct stage *state, const struct pod *pod);
/* Whether that could be so on some node that the scheduler would give it. */
bool run_state_limits_nodes(struct stage *state, const struct pod *pod);

struct rollout {
    const struct change *change;
    size_t created, retired;   /* from the front of `fresh` and of `old` */
    struct pod_list waiting;   /* kept or created, and not ready */
    const struct pod *blocker; /* of those, one that holds up the next step; or NULL */
    size_t scaled_up;          /* from the front of `old` */
    struct pod_list extra;     /* of those, the ones that are not retired */
    const char *refusal;       /* why the next pod cannot be created */
};

/* Stops the surplus. Call it for every change before advancing any. */
struct rollout rollout_begin(struct stage *state, const struct change *change);
/* Does all that the controller could do now, and sets `*moved` if that was anything. */
stow_status rollout_advance(struct stage *state, struct rollout *rollout, bool *moved);
/* The pod that the controller waits for, a gated one only if all are; or NULL. */
const struct pod *rollout_blocker(const struct rollout *rollout);

/* Why the controller would not create a pod of the change as things are, or NULL. */
const char *rollout_why_not_created(struct stage *state, const struct change *change,
                                    const struct pod *pod);
/* Why the pods from `fresh[created]` on were never created. */
struct refusal rollout_explain(struct stage *state, const struct rollout *rollout);
/* Takes away what the change would stop before it creates the pod. */
void rollout_make_room_for(struct kube *kube, const struct change *change, const struct pod *pod);
void rollout_free(struct rollout *rollout);

#endif
