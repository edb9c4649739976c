/* Implements dependents.h. */
#include "kube/operators/dependents.h"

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

/* Fills in a set of the keys of the custom objects that proposed autoscalers target. In a live
 * cluster, it loads those that own ReplicaSets. */
static void find_scale_targets(struct custom_objects *all, struct map *targets)
{
    struct kube *kube = all->kube;
    EACH_IN (i, &kube->proposal.objects) {
        const struct autoscaler *scaler = (const struct autoscaler *)kube->proposal.objects.at[i];
        if (scaler->object.kind == KIND_AUTOSCALER && scaler->target_kind == KIND_OTHER &&
            scaler->target)
            must_slot(targets, scaler->target);
    }
    if (!targets->count || !all->load_live)
        return;
    EACH_OBJECT (struct object, set, &kube->store, KIND_REPLICA_SET) {
        const struct row *row = set->owner_type && map_find(targets, MAP_KEY(set->owner))
                                    ? row_table_find(&all->rows, set->owner_type)
                                    : NULL;
        if (row && row->body)
            custom_objects_find(
                all, &(struct custom_object){row, set->owner_type, set->namespace, set->owner},
                false);
    }
}

static bool is_affected(struct custom_objects *all, const struct custom_object *object,
                        const struct map *changed, bool is_target)
{
    struct creations made = {0};
    bool affected = false;
    if (creations_list(all, object, &made, &(stow_error){0}) == STOW_OK)
        EACH_OF (const struct creation, each, made.at, made.count)
            affected |= (each->lender && map_get(changed, each->lender)) ||
                        (is_target && each->set && each->set->is_scalable);
    creations_free(&made);
    return affected;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct custom_object *const *)a)->key,
                  (*(struct custom_object *const *)b)->key);
}

void dependents_find_affected(struct custom_objects *all, struct custom_list *out)
{
    struct kube *kube = all->kube;
    struct map changed = {0}, targets = {0};
    find_changed_deployments(kube, &changed);
    find_scale_targets(all, &targets);
    if (!changed.count && !targets.count)
        return;
    if (changed.count && kube->input.has_custom_owners)
        EACH_OBJECT (struct workload, set, &kube->store, KIND_REPLICA_SET)
            if (set->object.owner_type && set->spec && set->replicas)
                check_replica_set(all, set, &changed);
    struct custom_object *object;
    for (size_t cursor = 0; (object = map_next_pointer(&all->by_key[false], &cursor));)
        if ((object->row->borrows_template || map_find(&targets, MAP_KEY(object->key))) &&
            !custom_objects_find(all, object, true))
            must_push(out, object);
    size_t kept = 0;
    EACH_IN (i, out)
        if (is_affected(all, out->at[i], &changed, map_find(&targets, MAP_KEY(out->at[i]->key))))
            out->at[kept++] = out->at[i];
    out->count = kept;
    vec_sort(out, by_key);
    map_free(&changed);
    map_free(&targets);
}

void dependents_propose_scale_targets(struct kube *kube, struct map *proposed)
{
    for (size_t i = 0; i < kube->proposal.objects.count; i++) {
        const struct object *object = kube->proposal.objects.at[i];
        if (object->kind != KIND_AUTOSCALER || !object->owner_type)
            continue;
        const struct autoscaler *autoscaler = (const struct autoscaler *)object;
        const struct workload *target =
            kind_is_workload(autoscaler->target_kind)
                ? store_get(&kube->store, autoscaler->target_kind, autoscaler->target)
                : NULL;
        if (!target || !target->spec || target->replicas >= autoscaler->min_replicas ||
            map_get(proposed, autoscaler->target))
            continue;
        struct workload *copy = must_new(struct workload);
        *copy = *target;
        copy->object.proposed = true;
        copy->object.file = object->file;
        copy->object.line = object->line;
        must_push(&kube->proposal.objects, &copy->object);
        must_have_memory(map_put(proposed, copy->object.key, copy));
    }
}
