/* Translates a Node, with its CSINode, VolumeAttachments and devices, to the engine's node. */
#include "kube/translate/nodes.h"

#include "kube/objects/lookups.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/card_pools.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/tasks.h"

/* Returns the node's volume limits, each with the volumes that are attached. Those count against
 * the limit even when no pod uses them. */
static LIST(struct attach_limit) limits_with_attached_volumes(struct kube *kube,
                                                              const struct csi_node *node)
{
    struct atoms *atoms = kube->atoms;
    LIST(char) attachments = map_get(&kube->index->attachments_by_node, node->object.key);
    size_t limits = list_begin(atoms);
    EACH (i, node->limits) {
        size_t begin = list_begin(atoms);
        EACH (j, attachments) {
            const struct volume_attachment *attachment =
                store_get(&kube->store, KIND_VOLUME_ATTACHMENT, attachments[j]);
            const struct volume *volume = store_get(&kube->store, KIND_VOLUME, attachment->volume);
            if (volume && volume->handle && attachment->driver == node->limits[i]->driver)
                list_add(atoms, volume->handle);
        }
        struct attach_limit limit = *node->limits[i];
        limit.already_attached = list_end_distinct(atoms, begin);
        list_add(atoms, ATOM_OF(atoms, struct attach_limit, &limit));
    }
    return list_end(atoms, limits);
}

static bool has_unique_keys(label_list labels)
{
    EACH (i, labels)
        if (list_find(labels, labels[i]->key) != i)
            return false;
    return true;
}

static stow_status put_node(struct kube *kube, const struct kube_node *node,
                            LIST(struct device_pool) pools, bool is_new, stow_error *err)
{
    struct atoms *atoms = kube->atoms;
    const struct csi_node *csi = store_get(&kube->store, KIND_CSI_NODE, node->object.key);
    kube->build->has_unreachable_node |= node->is_unreachable;
    kube->build->has_untainted_unreachable_node |=
        node->is_unreachable && !list_has(labels_value(node->labels, kube->names.taints),
                                          kube_taint(kube, TAINT_UNREACHABLE, "NoSchedule"));
    bool is_known = !node->object.is_unreadable && !(csi && csi->object.is_unreadable);
    quantities allocatable = is_known ? node->allocatable : NULL;
    struct amount_list capacity = {0};
    stow_status status = STOW_OK;
    EACH (i, allocatable) {
        const struct quantity *quantity = allocatable[i];
        if (status == STOW_OK &&
            (quantity->name == kube->names.pods || resource_is_tracked(quantity->name)))
            status = translate_amount(kube, quantity->name, quantity_millis(quantity), &capacity);
    }
    if (kube->batch && is_known)
        kube->batch_hooks->add_capacity(kube->batch, node, &capacity);
    LIST(struct device_pool) cards = is_known ? card_pools_of(kube, node, is_new, &capacity) : NULL;
    struct node_def def = {node->object.key, node->labels,
                           amounts_make(atoms, capacity.at, capacity.count), node->images};
    vec_free(&capacity);
    def.device_pools = list_join(atoms, pools, cards);
    if (csi && csi->limits) {
        const struct label *limits = label_make(atoms, atom_private(atoms, KEY_ATTACH_LIMITS),
                                                limits_with_attached_volumes(kube, csi));
        def.labels = list_join(atoms, def.labels, list_of_one(atoms, limits));
    }
    if (csi || !node->object.proposed) {
        const struct label *drivers = kube_list_label(kube, KEY_DRIVERS, csi ? csi->drivers : NULL);
        def.labels = list_join(atoms, def.labels, list_of_one(atoms, drivers));
    }
    /* This spares the engine a search of all the labels for each key that a pod names. */
    def.has_unique_keys = list_count(def.labels) > SHORT_LIST && has_unique_keys(def.labels);
    if (status == STOW_OK)
        status = node_put(kube->cluster, ATOM_OF(atoms, struct node_def, &def), NULL);
    must_have_memory(status != STOW_ENOMEM);
    return status == STOW_OK ? STOW_OK : kube_fail_too_large(kube, &node->object, err);
}

stow_status kube_put_node(struct kube *kube, const struct kube_node *node, stow_error *err)
{
    return put_node(kube, node, device_pools_of_node(kube, node->object.key), false, err);
}

stow_status kube_put_new_node(struct kube *kube, const struct kube_node *node,
                              LIST(struct device_pool) pools)
{
    return put_node(kube, node, pools, true, NULL);
}
