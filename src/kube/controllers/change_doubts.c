/* Implements the doubts about workloads that are paused or updated OnDelete, and about unready pods
 * that a rollout waits for. */
#include "kube/controllers/change_doubts.h"

#include "kube/controllers/readiness.h"

static void note_pods_waited_for(struct kube *kube, const struct workload_change *change)
{
    const struct pod_list *lists[] = {&change->kept, &change->old_pods};
    bool waits = change->is_ordered ? change->new_pods.count || change->surplus.count
                                    : change->pace != AT_ONCE && change->old_pods.count;
    for (size_t l = 0; waits && l < (change->is_ordered ? 2U : 1U); l++)
        EACH_IN (i, lists[l])
            if (lists[l]->at[i])
                readiness_note_doubt(kube, lists[l]->at[i]);
}

void change_note_doubts(struct kube *kube, const struct workload *workload,
                        const struct workload *existing, const struct workload_change *change)
{
    const char *reason = NULL;
    if (workload->is_paused && change->new_pods.count && !workload->spec->unmodelled_add_on)
        reason = "is paused or suspended, so its pods are not created until it is resumed";
    else if (workload->strategy == ON_DELETE && existing &&
             existing->fingerprint != workload->fingerprint)
        reason =
            "has the OnDelete update strategy, so a pod is updated only when someone deletes it";
    if (reason)
        kube_doubt(kube, ASSUME_RESUMED, kube_describe(kube, &workload->object),
                   atom_text(kube->atoms, reason));
    note_pods_waited_for(kube, change);
}
