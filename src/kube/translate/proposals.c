/* Moves proposed objects through admission into the store, keeping the status of those they
 * replace. */
#include "kube/translate/proposals.h"

#include "kube/admission/admission_state.h"
#include "kube/admission/object_admission.h"
#include "kube/admission/quota.h"
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/device_proposals.h"
#include "kube/translate/dropped.h"
#include "kube/translate/hooks.h"
#include "kube/translate/index.h"
#include "kube/translate/nodes.h"
#include "kube/translate/proposed_node.h"
#include "kube/translate/storage.h"

static struct object *take_proposal(struct kube *kube, size_t index)
{
    struct object *object = kube->proposal.objects.at[index];
    kube->proposal.objects.at[index] = NULL;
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
    for (size_t i = kube->proposal.objects.count; i--;) {
        const struct object *object = kube->proposal.objects.at[i];
        if (!hooks_timing(kube, object)->hook &&
            must_slot(&seen[object->kind], object->key)->number++)
            free(take_proposal(kube, i));
    }
    for (size_t i = 0; i < KIND_COUNT; i++)
        map_free(&seen[i]);
    close_gaps(&kube->proposal.objects);
}

/* Applies a Namespace. As with `kubectl apply`, labels that the manifest does not mention are
 * kept. */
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
        proposed->opt_ins = proposed->opt_ins ? proposed->opt_ins : old->opt_ins;
        proposed->has_node_selector |= old->has_node_selector;
    }
    store_put(&kube->store, &proposed->object);
}

void proposals_prepare(struct kube *kube)
{
    dropped_find(kube);
    hooks_plan(kube);
    keep_last_of_each_proposal(kube);
    EACH_IN (i, &kube->proposal.objects)
        if (kube->proposal.objects.at[i]->kind == KIND_NAMESPACE)
            apply_namespace(kube, (struct kube_namespace *)take_proposal(kube, i));
    close_gaps(&kube->proposal.objects);
}

static void keep_declared_features(struct kube *kube, struct kube_node *node,
                                   const struct kube_node *old)
{
    const char *key = atom_private(kube->atoms, KEY_FEATURES);
    const void *features = labels_value(old->labels, key);
    if (features)
        node->labels = list_join(kube->atoms, node->labels,
                                 list_of_one(kube->atoms, label_make(kube->atoms, key, features)));
}

/* A pool's conditions follow from its node class. */
static void keep_pool_status(struct node_pool *pool, const struct node_pool *old)
{
    if (pool->class_name != old->class_name)
        return;
    pool->why_not_ready = old->why_not_ready;
    pool->why_nodes_fail = old->why_nodes_fail;
}

static void keep_class_status(struct node_class *class, const struct node_class *old)
{
    class->zones = old->zones;
    class->why_not_ready = old->why_not_ready;
    class->images = class->has_alias ? NULL : old->images;
}

static void keep_status(struct object *object, const struct object *old)
{
    switch (object->kind) {
    case KIND_RESOURCE_QUOTA:
        ((struct resource_quota *)object)->used = ((const struct resource_quota *)old)->used;
        break;
    case KIND_QUEUE:
        ((struct kube_queue *)object)->state = ((const struct kube_queue *)old)->state;
        break;
    case KIND_VOLCANO_GROUP:
    case KIND_COSCHEDULING_GROUP:
    case KIND_NATIVE_GROUP:
        ((struct pod_group *)object)->phase = ((const struct pod_group *)old)->phase;
        object->created = old->created;
        break;
    case KIND_DEVICE_CLASS:
        object->created = old->created;
        break;
    case KIND_AUTOSCALER:
        ((struct autoscaler *)object)->desired_replicas =
            ((const struct autoscaler *)old)->desired_replicas;
        break;
    case KIND_VERTICAL_AUTOSCALER:
        ((struct vertical_autoscaler *)object)->recommended =
            ((const struct vertical_autoscaler *)old)->recommended;
        break;
    case KIND_NODE_POOL:
        keep_pool_status((struct node_pool *)object, (const struct node_pool *)old);
        break;
    case KIND_NODE_CLASS:
        keep_class_status((struct node_class *)object, (const struct node_class *)old);
        break;
    case KIND_WEBHOOK_CONFIG: /* an update does not make it newer than the running pods */
        object->created = old->created;
        object->proposed = false;
        break;
    default:
        break;
    }
}

static stow_status apply_object(struct kube *kube, struct object *object, stow_error *err)
{
    enum kind kind = object->kind;
    const struct object *old = store_get(&kube->store, kind, object->key);
    /* A new PDB has no effect until its controller sets its status. An existing volume is left as
     * it is, so that it keeps its claim. */
    if (kind == KIND_DISRUPTION_BUDGET) {
        must_push(&kube->proposal.budgets, object);
        return STOW_OK;
    }
    if (old && (kind == KIND_VOLUME || device_proposal_keeps(old, object))) {
        free(object);
        return STOW_OK;
    }
    if (old)
        keep_status(object, old);
    if (old && kind == KIND_NODE)
        keep_declared_features(kube, (struct kube_node *)object, (const struct kube_node *)old);
    if (kind == KIND_NODE)
        proposed_node_note_doubts(kube, (const struct kube_node *)object);
    if (kind == KIND_RESOURCE_QUOTA)
        quota_forget_usage(kube, object->namespace);
    if (kind_has(kind, KIND_IS_FOR_DEVICES))
        device_proposal_note(kube, old, object);
    store_put(&kube->store, object);
    batch_hooks_object_changed(kube, kind, object->key);
    return kind == KIND_NODE ? kube_put_node(kube, (const struct kube_node *)object, err) : STOW_OK;
}

/* Admits every proposed object. A refused object is dropped, unless it runs pods. */
static void admit_all(struct kube *kube)
{
    int minor_version = kube->version.shown[VERSION_FROM_KUBELETS];
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        size_t phase = hooks_timing(kube, object)->phase;
        dropped_set_quotas_deleted(kube, phase > hooks_release_phase(kube));
        const char *refusal = object_admit(kube, object);
        /* A controller tries again once a quota is gone. */
        dropped_set_quotas_deleted(kube, phase >= hooks_release_phase(kube));
        if (refusal)
            notes_reject_object(&kube->notes, kube_describe(kube, object), refusal);
        else if (kind_is_workload(object->kind))
            refusal = object_admit_dependent(kube, (const struct workload *)object);
        if (refusal && kind_runs_pods(object->kind))
            must_have_memory(map_put(&kube->admission->refused_proposals, object, refusal));
        else if (refusal)
            free(take_proposal(kube, i));
    }
    dropped_set_quotas_deleted(kube, false);
    close_gaps(&kube->proposal.objects);
    EACH_IN (i, &kube->proposal.other_objects)
        object_admit_other(kube, kube->proposal.other_objects.at[i], minor_version);
}

static bool is_quota(enum kind kind)
{
    return kind == KIND_RESOURCE_QUOTA;
}

static bool is_applied_before_claims(enum kind kind)
{
    return kind != KIND_CLAIM && !kind_runs_pods(kind);
}

static stow_status apply_each(struct kube *kube, bool (*is_due)(enum kind), stow_error *err)
{
    stow_status status = STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < kube->proposal.objects.count; i++)
        if (is_due(kube->proposal.objects.at[i]->kind))
            status = apply_object(kube, take_proposal(kube, i), err);
    close_gaps(&kube->proposal.objects);
    return status;
}

/* Quotas go first, as Helm installs them, so they apply to the rest of the proposal. */
stow_status proposals_apply(struct kube *kube, stow_error *err)
{
    TRY(apply_each(kube, is_quota, err));
    admit_all(kube);
    dropped_apply(kube);
    TRY(apply_each(kube, is_applied_before_claims, err));
    index_rebuild(kube);
    TRY(device_proposals_finish(kube, err));
    EACH_IN (i, &kube->proposal.objects)
        if (kube->proposal.objects.at[i]->kind == KIND_CLAIM)
            storage_add_claim(kube, (struct claim *)take_proposal(kube, i));
    close_gaps(&kube->proposal.objects);
    hooks_note_applied(kube);
    return STOW_OK;
}
