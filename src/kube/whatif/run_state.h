/* State. */
#ifndef KUBE_WHATIF_RUN_STATE_H
#define KUBE_WHATIF_RUN_STATE_H

#include "kube/whatif/attachments.h"
#include "sched/queue/plan.h"

/* What all the rollouts of one question share. */
struct run_state {
    struct kube *kube;
    struct plan plan;
    struct pod_list stopped; /* bound pods that the proposal removed */
    stow_error *err;
    struct pod_list terminating; /* in a rerun, what stands for those that have yet to end */
    struct attachments attachments;
    struct map next_specs, unready_pods; /* memos of replacement.h */
};

/* Adds a pod to the engine and, unless it is gated, to the plan. */
stow_status run_state_submit(struct run_state *state, struct pod *pod);

/* Puts a terminating copy of a pod on the node that it has just left. The copy goes on taking room,
 * repelling pods and holding its claims. Only spreading looks past it. */
struct pod *run_state_leave_terminating(struct run_state *state, const struct pod *old,
                                        node_id node);
/* Lets the pods of `terminating` end. Returns whether there were any. */
bool run_state_finish_terminating(struct run_state *state);

/* Why a pod that has a node cannot start there, or NULL. */
const char *run_state_why_cannot_start(struct run_state *state, const struct pod *pod);
/* Whether that could be so on some node that the scheduler would give it. */
bool run_state_limits_nodes(struct run_state *state, const struct pod *pod);

#endif
