/* Implements scale_targets.h. */
#include "kube/operators/scale_targets.h"

#include "kube/objects/kinds.h"
#include "kube/operators/creations.h"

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

static bool is_scalable(struct custom_objects *all, const struct custom_object *object)
{
    struct creations made = {0};
    bool has_scalable_set = false;
    if (creations_list(all, object, &made, &(stow_error){0}) == STOW_OK)
        EACH_IN (i, &made)
            has_scalable_set |= made.at[i].set && made.at[i].set->is_scalable;
    creations_free(&made);
    return has_scalable_set;
}

void scale_targets_find_custom(struct custom_objects *all, struct custom_list *out)
{
    struct map targets = {0};
    find_scale_targets(all, &targets);
    if (!targets.count)
        return;
    struct custom_list dumped = custom_objects_unproposed(all);
    EACH_OF (struct custom_object *, each, dumped.at, dumped.count)
        if (map_find(&targets, MAP_KEY((*each)->key)) && is_scalable(all, *each))
            must_push(out, *each);
    vec_free(&dumped);
    map_free(&targets);
}

void scale_targets_propose_built_in(struct kube *kube, struct map *proposed)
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
