/* Leaves out of a run the pending pods that no node could take even if it were empty.
 *
 * A search makes hundreds of runs, and thousands of such pods may be waiting. They never get a
 * node, a hold or a victim. Where pods are scheduled one by one, with no queues, their failure
 * changes nothing for any other pod either. So once a pod has failed, its needs are remembered, and
 * a later run adds it to the engine only if that run's nodes might meet them. */
#ifndef KUBE_WHATIF_UNPLACEABLE_H
#define KUBE_WHATIF_UNPLACEABLE_H

#include "kube/controllers/reconcile.h"
#include "kube/whatif/run_state.h"
#include "whatif/questions/node_needs.h"

/* The needs of a pending pod. They hold only for as long as the pod has this spec. */
struct remembered_needs {
    const struct pod *pod;
    const struct pod_spec *spec;
    struct node_needs needs;
};

/* A zeroed struct is empty. */
struct unplaceable_pods {
    VEC(struct remembered_needs) remembered; /* in the order of kube_pending_pods() */
    struct map in_rollouts; /* the set of the pending pods that a change keeps or stops */
};

/* Keeps the pods of a change in every run. Call it for each change, before the runs. */
void unplaceable_note_change(struct unplaceable_pods *pods, const struct workload_change *change);
/* Remembers the needs of the pending pods that the run in effect has left without a node. */
void unplaceable_remember(struct unplaceable_pods *pods, struct kube *kube);
/* Submits the pending pods, apart from those that are known to be unplaceable. */
stow_status unplaceable_submit_rest(const struct unplaceable_pods *pods, struct run_state *state);
void unplaceable_free(struct unplaceable_pods *pods);

#endif
