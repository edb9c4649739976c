/* Implements borrowers.h. */
#include "kube/operators/borrowers.h"

#include "kube/objects/kinds.h"
#include "kube/operators/creations.h"

/* Fills in a map from keys to the proposed Deployments that are new or have a new template. */
static void find_changed_deployments(struct kube *kube, struct map *changed)
{
    EACH_IN (i, &kube->proposal.objects) {
        struct object *object = kube->proposal.objects.at[i];
        if (object->kind != KIND_DEPLOYMENT || object->is_pod_set)
            continue;
        const struct workload *old = store_get(&kube->store, KIND_DEPLOYMENT, object->key);
        if (!old || old->fingerprint != ((const struct workload *)object)->fingerprint)
            must_have_memory(map_put(changed, object->key, object));
    }
}

/* Notes a doubt if the ReplicaSet's pods have the labels of a changed Deployment, and its owner is
 * missing. In a live cluster, looking for the owner loads it. */
static void check_replica_set(struct custom_objects *all, const struct workload *set,
                              const struct map *changed)
{
    struct kube *kube = all->kube;
    const struct object *link = &set->object;
    const struct row *row = row_table_find(&all->rows, link->owner_type);
    const struct custom_object owner = {row, link->owner_type, link->namespace, link->owner};
    if (!row || !row->borrows_template || custom_objects_find(all, &owner, true))
        return;
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        if (object->namespace == link->namespace && map_get(changed, object->key) == object &&
            store_get(&kube->store, KIND_DEPLOYMENT, object->key) &&
            selector_matches(((const struct workload *)object)->pods, set->labels) &&
            !custom_objects_find(all, &owner, false))
            kube_doubt_unassumable(
                kube, kube_describe_custom(kube, owner.type, owner.key),
                atom_format(kube->atoms,
                            "is not in the dump, and may take its template from the Deployment %s, "
                            "which the proposal changes; add it to the dump",
                            object->key));
    }
}

static bool borrows_from(struct custom_objects *all, const struct custom_object *object,
                         const struct map *changed)
{
    struct creations made = {0};
    bool borrows = false;
    if (creations_list(all, object, &made, &(stow_error){0}) == STOW_OK)
        EACH_IN (i, &made)
            borrows |= made.at[i].lender && map_get(changed, made.at[i].lender);
    creations_free(&made);
    return borrows;
}

void borrowers_find(struct custom_objects *all, struct custom_list *out)
{
    struct kube *kube = all->kube;
    struct map changed = {0};
    find_changed_deployments(kube, &changed);
    if (!changed.count)
        return;
    if (kube->input.has_custom_owners)
        EACH_OBJECT (struct workload, set, &kube->store, KIND_REPLICA_SET)
            if (set->object.owner_type && set->spec && set->replicas)
                check_replica_set(all, set, &changed);
    struct custom_list dumped = custom_objects_unproposed(all);
    EACH_OF (struct custom_object *, each, dumped.at, dumped.count)
        if ((*each)->row->borrows_template && borrows_from(all, *each, &changed))
            must_push(out, *each);
    vec_free(&dumped);
    map_free(&changed);
}
