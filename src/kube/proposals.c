#include "kube/proposals.h"

#include "kube/caveats.h"
#include "kube/extension.h"
#include "kube/index.h"
#include "kube/kinds.h"
#include "kube/storage.h"
#include "kube/world.h"

static struct object *take_proposal(struct kube *kube, size_t index)
{
    struct object *object = kube->proposals.at[index];
    kube->proposals.at[index] = NULL;
    return object;
}

static void close_gaps(struct object_list *list)
{
    size_t kept = 0;
    EACH_IN (i, list)
        if (list->at[i])
            list->at[kept++] = list->at[i];
    list->count = kept;
}

static void keep_last_of_each_proposal(struct kube *kube)
{
    struct map seen[KIND_COUNT] = {0};
    for (size_t i = kube->proposals.count; i--;) {
        const struct object *object = kube->proposals.at[i];
        if (must_slot(&seen[object->kind], object->key)->number++) {
            if (kind_runs_pods(object->kind))
                ASSUME(kube, "%s is proposed more than once, and only the last counts",
                       kube_describe(kube, object));
            free(take_proposal(kube, i));
        }
    }
    for (size_t i = 0; i < KIND_COUNT; i++)
        map_free(&seen[i]);
    close_gaps(&kube->proposals);
}

/* Applying a manifest leaves alone the labels that it does not mention. */
static void apply_namespace(struct kube *kube, struct kube_namespace *proposed)
{
    const struct kube_namespace *old =
        store_get(&kube->store, KIND_NAMESPACE, proposed->object.key);
    if (old) {
        EACH (i, old->labels)
            if (!labels_value(proposed->labels, old->labels[i]->key))
                proposed->labels = list_join(kube->atoms, proposed->labels,
                                             list_of_one(kube->atoms, old->labels[i]));
        proposed->object.terminating = old->object.terminating;
        proposed->injects_sidecars |= old->injects_sidecars;
        proposed->selects_nodes |= old->selects_nodes;
        proposed->enforces_security |= old->enforces_security;
    }
    store_put(&kube->store, &proposed->object);
}

void proposals_prepare(struct kube *kube)
{
    keep_last_of_each_proposal(kube);
    EACH_IN (i, &kube->proposals)
        if (kube->proposals.at[i]->kind == KIND_NAMESPACE)
            apply_namespace(kube, (struct kube_namespace *)take_proposal(kube, i));
    close_gaps(&kube->proposals);
}

/* `old` may be NULL. */
static void keep_status(struct object *object, const struct object *old)
{
    if (old && object->kind == KIND_RESOURCE_QUOTA)
        ((struct resource_quota *)object)->used = ((const struct resource_quota *)old)->used;
    if (old && object->kind == KIND_QUEUE)
        ((struct kube_queue *)object)->state = ((const struct kube_queue *)old)->state;
    if (old && (object->kind == KIND_VOLCANO_GROUP || object->kind == KIND_PLUGIN_GROUP)) {
        ((struct pod_group *)object)->phase = ((const struct pod_group *)old)->phase;
        object->created = old->created;
    }
}

stow_status proposals_apply(struct kube *kube, stow_error *err)
{
    EACH_IN (i, &kube->proposals) {
        enum kind kind = kube->proposals.at[i]->kind;
        if (kind == KIND_CLAIM || kind_runs_pods(kind))
            continue;
        struct object *object = take_proposal(kube, i);
        /* A budget has no effect until its controller fills it in, and a volume keeps its claim. */
        if (kind == KIND_DISRUPTION_BUDGET) {
            must_push(&kube->proposed_budgets, object);
            continue;
        }
        if (kind == KIND_VOLUME && store_get(&kube->store, kind, object->key)) {
            free(object);
            continue;
        }
        const struct object *old = store_get(&kube->store, kind, object->key);
        if (old && kind == KIND_NODE)
            ASSUME(kube,
                   "the proposed Node %s replaces the cluster's whole: its labels, taints, cordon "
                   "and allocatable",
                   object->key);
        keep_status(object, old);
        store_put(&kube->store, object);
        extension_note_change(kube, kind, object->key);
        if (kind != KIND_NODE)
            continue;
        caveats_of_node(kube, (const struct kube_node *)object);
        TRY(world_put_node(kube, (const struct kube_node *)object, err));
    }
    close_gaps(&kube->proposals);
    index_rebuild(kube);
    EACH_IN (i, &kube->proposals)
        if (kube->proposals.at[i]->kind == KIND_CLAIM)
            storage_add_claim(kube, (struct claim *)take_proposal(kube, i));
    close_gaps(&kube->proposals);
    return STOW_OK;
}
