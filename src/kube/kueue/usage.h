/* What a job takes while it is admitted: quota, and room on nodes if it has domains. */
#ifndef KUBE_KUEUE_USAGE_H
#define KUBE_KUEUE_USAGE_H

#include "kube/kueue/state.h"

/* Returns the list's entry for a column, which is added if it is new. */
struct kueue_use *usage_entry(struct kueue_use_list *uses, size_t column);
/* Adds the job's `uses` and `node_uses` if `sign` is 1, and takes them away if it is -1. */
void usage_add_job(struct kueue *kueue, const struct kueue_job *job, int sign);
/* Does so only for the entries of `node_uses` from `first` on. */
void usage_add_on_nodes(struct kueue *kueue, const struct kueue_job *job, size_t first, int sign);
/* Returns how much of a resource is free on a node, once the admitted jobs' pods are bound and the
 * preempted jobs' pods are gone. */
wide usage_free_on_node(const struct kueue *kueue, node_id node, int64_t resource);
/* Marks all counts of room as stale. Call it before counting if tasks may have come or gone. */
void usage_note_engine_change(struct kueue *kueue);
/* Takes the room on the nodes to be the engine's again. */
void usage_forget_nodes(struct kueue *kueue);

#endif
