/* Keeps the indexes in step with the store, one object at a time or all at once. */
#include "kube/translate/index.h"

#include "base/util/list_map.h"
#include "kube/translate/translate.h"

/* Adds or removes a selector, limited to the object's namespace. For a Service and for preemption,
 * unlike for a drain, an empty selector matches nothing. */
static void index_selector(struct kube *kube, struct selector_index *index, selector pods,
                           const struct object *object, bool adds)
{
    if (!pods)
        return;
    const void *here = require_value(kube->atoms, kube->names.namespace, object->namespace);
    selector whole = list_join(kube->atoms, pods, list_of_one(kube->atoms, here));
    if (adds)
        must_have_memory(selector_index_add(index, whole, (void *)object));
    else
        selector_index_remove(index, whole, object);
}

static void index_object(struct kube *kube, const struct object *object, bool adds)
{
    const struct disruption_budget *budget = (const void *)object;
    const struct volume *volume = (const void *)object;
    const struct csi_node *node = (const void *)object;
    const struct volume_attachment *attachment = (const void *)object;
    switch (object->kind) {
    case KIND_SERVICE:
        index_selector(kube, &kube->index->services, ((const struct service *)object)->pods, object,
                       adds);
        break;
    case KIND_DISRUPTION_BUDGET:
        index_selector(kube, &kube->index->budgets, budget->pods, object, adds);
        break;
    case KIND_VOLUME:
        if (adds && volume->claim && !volume->is_released)
            must_have_memory(map_put(&kube->index->reserved_volumes, volume->claim, volume));
        else if (map_get(&kube->index->reserved_volumes, volume->claim) == volume)
            map_remove(&kube->index->reserved_volumes, MAP_KEY(volume->claim));
        break;
    case KIND_CSI_NODE: /* a driver stays in the set, which only costs a needless check */
        EACH (i, node->limits)
            must_have_memory(map_put(&kube->index->limited_drivers, node->limits[i]->driver, kube));
        break;
    case KIND_VOLUME_ATTACHMENT:
        list_map_change(kube->atoms, &kube->index->attachments_by_node, attachment->node,
                        object->key, adds);
        list_map_change(kube->atoms, &kube->index->attachments_by_volume, attachment->volume,
                        object->key, adds);
        break;
    default:
        break;
    }
}

static void set_budget(struct kube *kube, const struct object *object, bool adds)
{
    if (object->kind == KIND_DISRUPTION_BUDGET)
        must_succeed(budget_set(kube->cluster, object->key,
                                adds ? ((const struct disruption_budget *)object)->allowed : 0));
}

void index_add(struct kube *kube, struct object *object)
{
    index_object(kube, object, true);
    set_budget(kube, object, true);
}

void index_remove(struct kube *kube, const struct object *object)
{
    index_object(kube, object, false);
    set_budget(kube, object, false);
}

void index_forget_memos(struct kube *kube)
{
    map_free(&kube->translate->translations);
    map_free(&kube->translate->storage_memos);
}

/* Empties the indexes that index_rebuild() fills again. */
static void clear(struct kube_index *index)
{
    selector_index_free(&index->services);
    selector_index_free(&index->budgets);
    map_free(&index->reserved_volumes);
    map_free(&index->attachments_by_node);
    map_free(&index->attachments_by_volume);
}

void index_free(struct kube_index *index)
{
    clear(index);
    vec_free(&index->namespaces);
    map_free(&index->limited_drivers);
    free(index);
}

/* Does what index_object() would for every attachment. One volume may be attached to every node, so
 * each list is made only once. */
static void index_all_attachments(struct kube *kube)
{
    struct list_map by_node = {0}, by_volume = {0};
    EACH_OBJECT (struct volume_attachment, attachment, &kube->store, KIND_VOLUME_ATTACHMENT) {
        if (attachment->node)
            list_map_add(&by_node, attachment->node, attachment->object.key);
        if (attachment->volume)
            list_map_add(&by_volume, attachment->volume, attachment->object.key);
    }
    list_map_end(&by_node, kube->atoms, &kube->index->attachments_by_node);
    list_map_end(&by_volume, kube->atoms, &kube->index->attachments_by_volume);
}

void index_rebuild(struct kube *kube)
{
    static const enum kind indexed[] = {KIND_SERVICE, KIND_DISRUPTION_BUDGET, KIND_VOLUME,
                                        KIND_CSI_NODE};
    clear(kube->index);
    index_forget_memos(kube);
    for (size_t i = 0; i < COUNT_OF(indexed); i++)
        EACH_OBJECT (struct object, object, &kube->store, indexed[i])
            index_object(kube, object, true);
    index_all_attachments(kube);
}
