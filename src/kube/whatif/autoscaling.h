/* Lets the autoscalers (whatif/groups) see the pods that the scheduler has left pending. Each of
 * these does nothing unless the simulation counts on autoscalers. */
#ifndef KUBE_WHATIF_AUTOSCALING_H
#define KUBE_WHATIF_AUTOSCALING_H

#include "kube/whatif/run_state.h"
#include "whatif/groups/no_growth.h"

/* Adds nodes for the pods in the pending queues, and returns whether it added any. */
bool autoscaling_add_nodes(struct run_state *state);
/* Does the same for one pending pod, with the rest of its gang. */
bool autoscaling_add_for_pod(struct run_state *state, const struct pod *pod);
/* Does what no_growth_explain() does, but returns NULL for a pod that has a node, or that waits for
 * something other than room. */
const struct no_growth *autoscaling_explain(struct run_state *state, const struct pod *pod,
                                            struct map *memo);

/* Notes what the input leaves open about a pod that has been placed, if its node is a new one. */
void autoscaling_note_doubts(struct run_state *state, const struct pod *pod);

static inline bool autoscaling_may_help(struct run_state *state, const struct pod *pod,
                                        struct map *memo)
{
    const struct no_growth *why = autoscaling_explain(state, pod, memo);
    return why && why->doubt;
}

#endif
