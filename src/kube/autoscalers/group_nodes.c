/* Implements group_nodes.h. */
#include "kube/autoscalers/group_nodes.h"

#include "kube/objects/node_taints.h"
#include "kube/translate/amounts.h"

/* Returns the node's capacity, as far as it is known from its allocatable. */
static const struct amount *node_capacity(struct kube *kube, const struct kube_node *node)
{
    /* The kubelet keeps a tenth of the disk free, and may reserve 1 GiB. */
    const char *disk = atom_text(kube->atoms, "ephemeral-storage");
    millis free_disk = quantity_millis(quantities_find(node->allocatable, disk));
    quantities known = node->cpu_and_memory;
    if (free_disk)
        known = quantities_merge(
            kube->atoms, known,
            list_of_one(kube->atoms, quantity_make(kube->atoms, disk,
                                                   (free_disk + ((millis)1000 << 30)) / 9 * 10)),
            KEEP_FIRST);
    return translate_bounds(kube,
                            quantities_merge(kube->atoms, known, node->allocatable, KEEP_FIRST));
}

static bool node_is_unready(struct kube *kube, const struct kube_node *node)
{
    LIST(struct taint) taints = labels_value(node->labels, kube->names.taints);
    EACH (i, taints)
        if (text_is(taints[i]->key, "node.kubernetes.io/not-ready"))
            return true;
    return node->is_unreachable;
}

static bool is_young(struct kube *kube, const struct kube_node *node)
{
    enum {
        PROVISION_SECONDS = 900 /* cluster-autoscaler's --max-node-provision-time */
    };
    return node->object.created && kube->cluster->now - node->object.created < PROVISION_SECONDS;
}

static bool is_starting(struct kube *kube, const struct kube_node *node)
{
    LIST(struct taint) taints = labels_value(node->labels, kube->names.taints);
    EACH (i, taints)
        if (text_begins(taints[i]->key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
            text_begins(taints[i]->key, "ignore-taint.cluster-autoscaler.kubernetes.io/"))
            return true;
    return (kube_label(node->labels, "karpenter.sh/registered") &&
            !kube_label(node->labels, "karpenter.sh/initialized")) ||
           (is_young(kube, node) && !node->is_unreachable && node_is_unready(kube, node));
}

void group_nodes_add_members(struct kube *kube, struct simulation *sim, struct scaling_group *group,
                             const struct group_nodes *nodes)
{
    const struct kube_node *last = NULL;
    const struct amount *capacity = NULL;
    EACH_IN (i, nodes) {
        const struct kube_node *node = nodes->at[i];
        if (!last || last->allocatable != node->allocatable ||
            last->cpu_and_memory != node->cpu_and_memory)
            capacity = node_capacity(kube, node);
        last = node;
        scaling_group_add_member(sim->groups, group,
                                 (struct group_member){node->object.key, capacity,
                                                       node_is_unready(kube, node),
                                                       is_starting(kube, node)});
    }
}

LIST(char) group_nodes_zones(struct kube *kube, const struct group_nodes *nodes)
{
    size_t begin = list_begin(kube->atoms);
    EACH_IN (i, nodes)
        if (labels_value(nodes->at[i]->labels, kube->names.zone))
            list_add(kube->atoms, labels_value(nodes->at[i]->labels, kube->names.zone));
    list_add_all(kube->atoms, list_end_distinct(kube->atoms, begin));
    return list_end_sorted(kube->atoms, begin, text_order);
}

label_list group_nodes_zone_labels(struct kube *kube, const struct group_nodes *nodes,
                                   const char *zone)
{
    struct atoms *atoms = kube->atoms;
    const struct kube_node *sample = nodes->count ? nodes->at[0] : NULL;
    for (size_t i = 0; i < nodes->count && labels_value(sample->labels, kube->names.zone) != zone;
         i++)
        sample =
            labels_value(nodes->at[i]->labels, kube->names.zone) == zone ? nodes->at[i] : sample;
    const char *own = sample ? labels_value(sample->labels, kube->names.zone) : NULL;
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, kube->names.zone, zone));
    EACH (i, own ? sample->labels : NULL) {
        const struct label *label = sample->labels[i];
        if (own == zone && text_is(label->key, ZONE_ID))
            list_add(atoms, label);
        else if (label->value == own && label->key != kube->names.zone &&
                 text_ends(label->key, "/zone"))
            list_add(atoms, label_make(atoms, label->key, zone));
    }
    return list_end(atoms, begin);
}

static LIST(struct taint) lasting_taints(struct kube *kube, const struct kube_node *node)
{
    LIST(struct taint) taints = labels_value(node->labels, kube->names.taints);
    size_t begin = list_begin(kube->atoms);
    EACH (i, taints)
        if (!taint_is_transient(taints[i]))
            list_add(kube->atoms, taints[i]);
    return list_end(kube->atoms, begin);
}

LIST(struct taint) group_nodes_common_taints(struct kube *kube, const struct group_nodes *nodes)
{
    LIST(struct taint) common = NULL;
    for (size_t n = 0, seen = 0; n < nodes->count && (common || !seen); n++) {
        if (nodes->at[n]->object.proposed || is_starting(kube, nodes->at[n]))
            continue;
        LIST(struct taint) own = lasting_taints(kube, nodes->at[n]);
        size_t begin = list_begin(kube->atoms);
        EACH (i, own)
            if (!seen || list_has(common, own[i]))
                list_add(kube->atoms, own[i]);
        common = list_end(kube->atoms, begin);
        seen++;
    }
    return common;
}

LIST(struct taint) group_nodes_stuck_taints(struct kube *kube, const struct group_nodes *nodes)
{
    const struct kube_node *newest = NULL;
    EACH_IN (i, nodes) {
        const struct kube_node *node = nodes->at[i];
        if (node->object.created && !(is_young(kube, node) && is_starting(kube, node)) &&
            (!newest || node->object.created > newest->object.created))
            newest = node;
    }
    return newest && is_starting(kube, newest) ? labels_value(newest->labels, kube->names.taints)
                                               : NULL;
}

LIST(char) taint_texts(struct kube *kube, LIST(struct taint) taints)
{
    size_t begin = list_begin(kube->atoms);
    EACH (i, taints) /* a taint that is malformed still keeps pods away */
        list_add(kube->atoms,
                 atom_format(kube->atoms, "%s%s=%s:%s", strcspn(taints[i]->key, "=:") ? "" : "?",
                             taints[i]->key, taints[i]->value,
                             text_is_one_of(taints[i]->effect, "NoExecute PreferNoSchedule")
                                 ? taints[i]->effect
                                 : "NoSchedule"));
    return list_end(kube->atoms, begin);
}

static const char *instance_type(const struct kube_node *node)
{
    const char *type = kube_label(node->labels, "node.kubernetes.io/instance-type");
    return type ? type : kube_label(node->labels, "beta.kubernetes.io/instance-type");
}

/* Nodes of one type differ a little in memory, and a new one may have the least. */
static bool is_better_model(struct kube *kube, const struct kube_node *node,
                            const struct kube_node *other)
{
    return quantity_millis(quantities_find(node->allocatable, kube->names.memory)) <
           quantity_millis(quantities_find(other->allocatable, kube->names.memory));
}

struct group_nodes group_nodes_models(struct kube *kube, const struct group_nodes *nodes,
                                      bool by_taints)
{
    struct group_nodes models = {0};
    struct map rows = {0};
    EACH_IN (i, nodes) {
        const struct kube_node *node = nodes->at[i];
        /* Such a node may not have reported its devices, or has lost them. */
        if (node->object.is_unreadable || node->object.proposed || is_starting(kube, node) ||
            node_is_unready(kube, node) || node_find(kube->cluster, node->object.key) == NO_NODE)
            continue;
        const void *key[] = {instance_type(node), by_taints ? lasting_taints(kube, node) : NULL,
                             quantities_find(node->cpu_and_memory, kube->names.cpu)};
        size_t row = must_row(&rows, atom_bytes(kube->atoms, key, sizeof key), &models, node);
        models.at[row] = is_better_model(kube, node, models.at[row]) ? node : models.at[row];
    }
    map_free(&rows);
    return models;
}

struct group_type group_type_like(struct kube *kube, const struct kube_node *model)
{
    node_id id = node_find(kube->cluster, model->object.key);
    struct group_type type = {{instance_type(model) ? instance_type(model) : model->object.key, id,
                               .taints = taint_texts(kube, lasting_taints(kube, model)),
                               .has_taints = true, .price = -1},
                              kube->cluster->nodes[id].def->capacity,
                              node_capacity(kube, model)};
    EACH (i, model->allocatable) {
        const char *name = model->allocatable[i]->name;
        type.has_accelerators |= quantity_millis(model->allocatable[i]) &&
                                 (text_ends(name, "/gpu") || text_ends(name, "/neuron") ||
                                  text_ends(name, "/tpu") || text_ends(name, "/gaudi"));
    }
    return type;
}
