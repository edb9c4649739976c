/* Makes a group of each entry of the status, and of each autoscaled group of machines. A new node
 * is like those that the group has, with the labels on which they all agree. */
#include "kube/autoscalers/cluster_autoscaler.h"

#include "kube/autoscalers/autoscaler_status.h"
#include "kube/autoscalers/group_names.h"
#include "kube/autoscalers/group_nodes.h"
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/kinds.h"
#include "kube/translate/amounts.h"

/* The defaults of its flags. */
enum {
    OK_TOTAL_UNREADY_COUNT = 3,
    MAX_TOTAL_UNREADY_PERCENTAGE = 45,
    MAX_PODS = 110,
};

struct source {
    struct group_status status;
    const struct machine_group *machines; /* may be NULL */
    bool is_in_status;
    const char *short_name; /* as its nodes have it, or NULL */
    struct group_nodes nodes;
};

struct sources {
    struct source *at;
    size_t count, capacity;
};

/* Cluster API's own objects have the newer sizes, and the status adds the group's health. */
static void add_machine_group(struct kube *kube, struct sources *all,
                              const struct machine_group *machines)
{
    const struct object *object = &machines->object;
    if (object->owner_kind == KIND_MACHINE_DEPLOYMENT)
        return;
    const char *name =
        atom_format(kube->atoms, "%s/%s", kind_info(object->kind)->name, object->key);
    size_t i = 0;
    while (i < all->count && all->at[i].status.name != name)
        i++;
    if (i == all->count)
        must_push(all, (struct source){{name}});
    struct source *source = &all->at[i];
    source->machines = machines;
    source->status.min_size = machines->min_size;
    source->status.max_size = machines->max_size;
    if (machines->is_paused || object->terminating)
        source->status.objection = (struct objection){
            atom_text(kube->atoms, machines->is_paused ? "is paused" : "is being deleted")};
}

/* A node that two groups could have is given to neither. */
static void assign_nodes(struct kube *kube, struct sources *all)
{
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        struct node_names names = group_names_of_node(kube, node);
        struct source *owner = NULL;
        const char *short_name = NULL;
        size_t owners = 0;
        for (size_t i = 0; i < all->count && !kube_label(node->labels, KARPENTER_POOL); i++) {
            const char *matched = group_names_match(&names, all->at[i].status.name);
            owners += matched != NULL;
            owner = matched ? &all->at[i] : owner;
            short_name = matched ? matched : short_name;
        }
        if (owners != 1)
            continue;
        owner->short_name = atom_text(kube->atoms, short_name);
        must_push(&owner->nodes, node);
    }
}

enum locality {
    IN_OTHER_CLUSTER,
    MAY_BE_HERE,
    IS_HERE,
};

/* A management cluster holds the machines of other clusters too. */
static enum locality locality_of(const struct sources *all, const struct source *source)
{
    const struct machine_group *own = source->machines;
    if (!own || source->is_in_status)
        return IS_HERE;
    enum locality locality = MAY_BE_HERE;
    EACH_OF (const struct source, other, all->at, all->count) {
        if (!other->machines || other->machines->cluster != own->cluster ||
            other->machines->object.namespace != own->object.namespace)
            continue;
        if (other->nodes.count)
            return IS_HERE;
        locality = other->machines->replicas ? IN_OTHER_CLUSTER : locality;
    }
    return locality;
}

/* Sets the labels that all the nodes have, and leaves the others open. */
static void compare_labels(struct kube *kube, struct scaling_group *group,
                           const struct group_nodes *nodes)
{
    struct atoms *atoms = kube->atoms;
    struct map counts = {0};
    EACH_IN (n, nodes)
        EACH (i, nodes->at[n]->labels)
            must_slot(&counts, nodes->at[n]->labels[i])->number++;
    size_t begin = list_begin(atoms);
    EACH_IN (n, nodes) {
        EACH (i, nodes->at[n]->labels) {
            const struct label *label = nodes->at[n]->labels[i];
            if (*label->key && must_slot(&counts, label)->number < (int64_t)nodes->count &&
                label->value != nodes->at[n]->object.key && label->key != kube->names.hostname &&
                !text_ends(label->key, "/instance-type"))
                list_add(atoms, label->key);
        }
    }
    group->open_keys = list_end_distinct(atoms, begin);
    map_free(&counts);
}

static void add_from_nodes(struct kube *kube, struct simulation *sim, struct scaling_group *group,
                           const struct source *source)
{
    LIST(char) zones = group_nodes_zones(kube, &source->nodes);
    EACH (i, zones)
        must_push(&group->locations, group_nodes_zone_labels(kube, &source->nodes, zones[i]));
    if (!zones)
        must_push(&group->locations, NULL);
    compare_labels(kube, group, &source->nodes);
    struct group_nodes models = group_nodes_models(kube, &source->nodes, true);
    struct map names = {0};
    EACH_IN (i, &models) {
        struct group_type type = group_type_like(kube, models.at[i]);
        type.node.omitted_keys = group->open_keys;
        if (must_slot(&names, type.node.name)->number++)
            type.node.name = models.at[i]->object.key;
        scaling_group_add_type(sim, group, type);
    }
    group->has_all_types = models.count;
    map_free(&names);
    vec_free(&models);
}

/* The annotations give a machine's capacity. Its kubelet is taken to reserve as much as any node's
 * does. */
static quantities less_reserved(struct kube *kube, quantities capacity)
{
    size_t begin = list_begin(kube->atoms);
    EACH (i, capacity) {
        const char *name = capacity[i]->name;
        millis reserved = 0, value = quantity_millis(capacity[i]);
        EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
            millis own = quantity_millis(quantities_find(node->cpu_and_memory, name)) -
                         quantity_millis(quantities_find(node->allocatable, name));
            reserved = own > reserved ? own : reserved;
        }
        reserved = text_is(name, "ephemeral-storage") ? value / 10 : reserved;
        list_add(kube->atoms,
                 quantity_make(kube->atoms, name, value > reserved ? value - reserved : 0));
    }
    return list_end(kube->atoms, begin);
}

static void add_from_annotations(struct kube *kube, struct simulation *sim,
                                 struct scaling_group *group, const struct machine_group *machines)
{
    struct atoms *atoms = kube->atoms;
    quantities capacity = quantities_merge(
        atoms, machines->capacity,
        list_of_one(atoms, quantity_make(atoms, kube->names.pods, (millis)MAX_PODS * 1000)),
        KEEP_FIRST);
    const char *zone = labels_value(machines->labels, kube->names.zone);
    const struct amount *allocatable = translate_bounds(kube, less_reserved(kube, capacity));
    struct group_type type = {{group->name, NO_NODE, allocatable, .taints = machines->taints,
                               .has_taints = true, .price = -1},
                              allocatable,
                              translate_bounds(kube, capacity)};
    if (sim->ops->new_nodes->check_type(sim, &type.node))
        return;
    group->labels = machines->labels;
    group->has_all_types = true;
    must_push(&group->locations,
              zone ? list_of_one(atoms, label_make(atoms, kube->names.zone, zone)) : NULL);
    scaling_group_add_type(sim, group, type);
}

static struct scaling_group *create_group(struct kube *kube, struct simulation *sim,
                                          const char *name)
{
    struct scaling_group *group = scaling_group_create(
        sim->groups, name, atom_format(kube->atoms, "the node group %s", name));
    group->tolerated_unready = OK_TOTAL_UNREADY_COUNT;
    group->tolerated_unready_share = MAX_TOTAL_UNREADY_PERCENTAGE / 100.0;
    return group;
}

static void leave_open(struct kube *kube, struct scaling_group *group)
{
    group->open_keys = list_of_one(kube->atoms, atom_text(kube->atoms, "*"));
    must_push(&group->possible_locations, NULL);
}

static void add_group(struct kube *kube, struct simulation *sim, const struct source *source,
                      enum locality locality, struct objection of_all)
{
    const struct group_status *status = &source->status;
    struct scaling_group *group = create_group(
        kube, sim,
        source->machines     ? atom_text(kube->atoms, object_name(&source->machines->object))
        : source->short_name ? source->short_name
                             : status->name);
    group->min_nodes = status->min_size;
    group->max_nodes = status->max_size;
    group->objection = status->objection.text ? status->objection : of_all;
    if (!group->objection.text && group_nodes_stuck_taints(kube, &source->nodes))
        group->objection = (struct objection){
            atom_text(kube->atoms, "has a newest node that never finished starting"), true,
            ASSUME_SCALE_UP};
    group_nodes_add_members(kube, sim, group, &source->nodes);
    /* The nodes that are on their way are like any new one, and so are not counted. */
    while ((int64_t)group->members.count < status->nodes &&
           (int64_t)group->members.count < status->max_size &&
           group->members.count < MAX_NODES / 256)
        scaling_group_add_member(sim->groups, group, (struct group_member){0});
    if (source->nodes.count)
        add_from_nodes(kube, sim, group, source);
    else if (locality == IS_HERE && source->machines && source->machines->capacity)
        add_from_annotations(kube, sim, group, source->machines);
    if (!group->types.count)
        leave_open(kube, group);
}

static void add_unknown_group(struct kube *kube, struct simulation *sim, const char *name,
                              const char *doubt)
{
    name = atom_text(kube->atoms, name);
    struct scaling_group *group = scaling_group_create(sim->groups, name, name);
    group->objection = (struct objection){atom_text(kube->atoms, doubt), true};
    leave_open(kube, group);
}

/* GKE begins the names of the pools that it creates with nap-, and Autopilot's nodes with gk3-. */
static bool creates_node_pools(struct kube *kube)
{
    const char *key = atom_text(kube->atoms, "cloud.google.com/gke-nodepool");
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const char *pool = labels_value(node->labels, key);
        if (text_begins(pool, "nap-") || (pool && text_begins(node->object.key, "gk3-")))
            return true;
    }
    return false;
}

void cluster_autoscaler_read(struct kube *kube, struct simulation *sim)
{
    struct autoscaler_status status = autoscaler_status_read(kube);
    struct sources all = {0};
    EACH_IN (i, &status.groups)
        must_push(&all, (struct source){status.groups.at[i], .is_in_status = true});
    EACH_KIND_WITH (kind, KIND_IS_MACHINE_GROUP)
        EACH_OBJECT (struct machine_group, machines, &kube->store, kind)
            add_machine_group(kube, &all, machines);
    if (all.count)
        assign_nodes(kube, &all);
    EACH_OF (const struct source, source, all.at, all.count)
        if (source->status.max_size > 0 && locality_of(&all, source) != IN_OTHER_CLUSTER)
            add_group(kube, sim, source, locality_of(&all, source), status.objection);
    if (status.is_unreadable)
        add_unknown_group(kube, sim, "cluster-autoscaler",
                          "may add one, but its status shows no node groups");
    if (creates_node_pools(kube))
        add_unknown_group(kube, sim, "GKE's auto-provisioning", "may create a node pool for it");
    EACH_IN (i, &all)
        vec_free(&all.at[i].nodes);
    vec_free(&all);
    vec_free(&status.groups);
}
