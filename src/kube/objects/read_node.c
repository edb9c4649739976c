/* Reads Nodes. A node's name, taints and cordon become labels under private keys, because the
 * engine's plugins read only labels. */
#include "base/core/bits.h"
#include "kube/objects/lookups.h"
#include "kube/objects/machine_set.h"
#include "kube/objects/read.h"

LIST(struct taint) read_taints(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, key) {
        /* An unknown effect counts as one that keeps pods away. */
        bool soft =
            field_choice(r, item, "effect", "NoSchedule NoExecute PreferNoSchedule", 0) == 2;
        list_add(r->atoms, ATOM(r->atoms, struct taint, field_required_text(r, item, "key"),
                                value_text(r, doc_get(item, "value")),
                                field_required_text(r, item, "effect"), soft));
    }
    return list_end(r->atoms, begin);
}

static LIST(struct image) read_images(struct reader *r, const struct doc *status)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, status, "images") {
        int64_t bytes = value_integer(r, doc_get(item, "sizeBytes"), 0, 0, INT64_MAX);
        for (const struct doc *name = field_first(r, item, "names", DOC_LIST); name;
             name = name->next)
            list_add(r->atoms, ATOM(r->atoms, struct image, value_text(r, name), bytes));
    }
    return list_end(r->atoms, begin);
}

/* Returns whether the kubelet has stopped answering. A node that is marked out of service does not
 * count, because its pods are deleted without their kubelet. */
static bool is_unreachable(struct reader *r, const struct doc *status, LIST(struct taint) taints)
{
    bool is_unresponsive = false;
    EACH_ITEM (condition, r, status, "conditions")
        is_unresponsive |= text_is(field_view(r, condition, "type"), "Ready") &&
                           text_is(field_view(r, condition, "status"), "Unknown");
    EACH (i, taints) {
        if (text_is(taints[i]->key, "node.kubernetes.io/out-of-service"))
            return false;
        is_unresponsive |= text_is(taints[i]->key, TAINT_UNREACHABLE);
    }
    return is_unresponsive;
}

static const char *machine_set_of(struct reader *r, const struct doc *metadata)
{
    const struct doc *annotations = doc_get(metadata, "annotations");
    const char *owner = doc_text(annotations, CLUSTER_API_OWNER),
               *machine = doc_text(annotations, OPENSHIFT_MACHINE);
    if (owner)
        return atom_text(r->atoms, owner);
    const char *slash = machine ? strchr(machine, '/') : NULL,
               *dash = slash ? strrchr(slash, '-') : NULL;
    return dash ? atom_format(r->atoms, "%.*s", (int)(dash - slash - 1), slash + 1) : NULL;
}

/* A node that does not exist yet lacks this label, and is taken to declare every feature. */
static const struct label *features_label(struct reader *r, const struct doc *status)
{
    struct kube *kube = kube_of(r);
    LIST(char) features = field_texts(r, status, "declaredFeatures");
    kube->version.seen_gates |= features ? (uint32_t)BIT(GATE_DECLARED_FEATURES) : 0;
    return kube_list_label(kube, KEY_FEATURES, features);
}

void read_node(struct reader *r, const struct doc *doc, void *into)
{
    struct kube_node *node = into;
    struct atoms *atoms = r->atoms;
    const struct doc *spec = field_map(r, doc, "spec"), *status = field_map(r, doc, "status");
    LIST(struct taint) taints = read_taints(r, spec, "taints");
    const char *machine_set = machine_set_of(r, field_map(r, doc, "metadata"));
    size_t begin = list_begin(atoms);
    add_labels(r, field_map(r, doc, "metadata"));
    if (machine_set)
        list_add(atoms, label_make(atoms, atom_private(atoms, KEY_MACHINE_SET), machine_set));
    list_add(atoms, label_make(atoms, kube_of(r)->names.name, node->object.key));
    if (taints)
        list_add(atoms, label_make(atoms, kube_of(r)->names.taints, taints));
    if (field_bool(r, spec, "unschedulable"))
        list_add(atoms, kube_cordon_label(kube_of(r)));
    if (!node->object.proposed)
        list_add(atoms, features_label(r, status));

    node->allocatable = field_quantities(
        r, status, field_map(r, status, "allocatable") ? "allocatable" : "capacity");
    quantities capacity = quantities_merge(atoms, field_quantities(r, status, "capacity"),
                                           node->allocatable, KEEP_FIRST);
    const struct label *cards = read_node_cards(r, doc, node->allocatable, capacity);
    if (cards)
        list_add(atoms, cards);
    node->labels = list_end(atoms, begin);
    EACH (i, capacity)
        if (capacity[i]->name == kube_of(r)->names.cpu ||
            capacity[i]->name == kube_of(r)->names.memory)
            list_add(atoms, capacity[i]);
    node->cpu_and_memory = list_end(atoms, begin);
    node->images = read_images(r, status);
    node->minor_version =
        version_parse(field_view(r, field_map(r, status, "nodeInfo"), "kubeletVersion"));
    node->is_unreachable = is_unreachable(r, status, taints);
}
