/* The state that all the rollouts and removals of one simulation share, and the steps that they
 * have in common. */
#ifndef KUBE_WHATIF_RUN_STATE_H
#define KUBE_WHATIF_RUN_STATE_H

#include "kube/whatif/attachments.h"
#include "sched/queue/plan.h"
#include "whatif/questions/selection.h"

struct run_state {
    struct kube *kube;
    /* The scheduling loop, with the pods that are waiting and the evictions so far. */
    struct plan plan;
    struct pod_list stopped; /* bound pods that the proposal removed */
    stow_error *err;
    /* In some reruns, copies of the stopped pods that have not ended. */
    struct pod_list terminating;
    struct attachments attachments;
    struct map next_pods, unready_pods; /* caches for replacement.c */
    /* The replica groups of terminating copies. They outlive their trials, since making a group and
     * finding its counters costs more than the rest of a copy. */
    VEC(struct replica_group *) kept_groups;
    const struct selection *selection; /* NULL selects every workload */
    struct simulation *sim;            /* for its autoscalers; NULL while it is being opened */
};

/* Returns whether the pod's workload is one of those that decide the verdict. */
bool run_state_is_selected(const struct run_state *state, const struct pod *pod);

/* Adds a pod to the engine and, unless it has scheduling gates, to the plan. */
stow_status run_state_submit(struct run_state *state, struct pod *pod);

/* Puts a terminating copy of a pod on the node that the pod has just left. The copy still takes
 * room, counts for anti-affinity and holds its claims. Only topology spread ignores it. */
struct pod *run_state_leave_terminating(struct run_state *state, const struct pod *old,
                                        node_id node, LIST(struct grant) devices);
/* Removes the pods in `terminating`, and returns whether there were any. */
bool run_state_finish_terminating(struct run_state *state);

/* Returns why a bound pod cannot start on its node, or NULL. */
const char *run_state_why_cannot_start(struct run_state *state, const struct pod *pod);
/* Returns whether the scheduler might give the pod some node on which it cannot start. */
bool run_state_may_fail_to_start(struct run_state *state, const struct pod *pod);

#endif
