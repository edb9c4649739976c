#include "controllers/change_caveats.h"

#include "kube/caveats.h"

/* The scheduler lets pods on different nodes share a ReadWriteOnce claim; attaching it does not. */
static void note_shared_claims(struct kube *kube, const struct workload *workload,
                               const struct change *change)
{
    bool overlaps = change->kept.count + change->fresh.count > 1 ||
                    (change->pace == WITH_SURGE && !change->max_unavailable) ||
                    change->pace == NEW_FIRST;
    LIST(struct pod_volume) volumes =
        overlaps && change->fresh.count ? workload->spec->volumes : NULL;
    EACH (i, volumes) {
        const char *key = volumes[i]->claim
                              ? kube_key(kube, workload->object.namespace, volumes[i]->claim)
                              : NULL;
        const struct claim *claim = store_get(&kube->store, KIND_CLAIM, key);
        if (claim && claim->spec->access_modes == READ_WRITE_ONCE)
            ASSUME(kube,
                   "pods of %s that run at the same time can share the ReadWriteOnce claim %s; on "
                   "different nodes they are placed, but cannot start",
                   kube_describe(kube, &workload->object), key);
    }
}

static void note_unready_pods(struct kube *kube, const struct change *change)
{
    const struct pod_list *lists[] = {&change->kept, &change->old};
    for (size_t l = 0;
         change->pace != AT_ONCE && change->fresh.count && l < (change->is_ordered ? 2U : 1U);
         l++) {
        EACH_IN (i, lists[l]) {
            if (lists[l]->at[i] && lists[l]->at[i]->unready) {
                ASSUME(kube, "%s, which its controller waits for, is taken to become ready",
                       lists[l]->at[i]->object.key);
                return;
            }
        }
    }
}

void caveats_of_change(struct kube *kube, const struct workload *workload,
                       const struct workload *existing, const struct change *change)
{
    const char *name = kube_describe(kube, &workload->object);
    enum kind kind = workload->object.kind;
    if (workload->is_paused)
        ASSUME(kube, "%s is paused or suspended, and is checked as if it were resumed", name);
    if (workload->strategy == ON_DELETE && existing &&
        existing->fingerprint != workload->fingerprint)
        ASSUME(kube, "%s is updated OnDelete, and is checked as if its pods were deleted", name);
    if (existing && existing->fingerprint && kind <= KIND_DAEMON_SET &&
        kind != KIND_REPLICATION_CONTROLLER &&
        (existing->pods != workload->pods ||
         existing->claim_templates != workload->claim_templates))
        kube_note_unknown(kube, name,
                          atom_text(kube->atoms,
                                    "changes its selector or claim templates, which the API server "
                                    "allows only by deleting it first"));
    note_shared_claims(kube, workload, change);
    note_unready_pods(kube, change);
}
