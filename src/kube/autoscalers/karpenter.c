/* Makes a group of each NodePool. Its types are those of its nodes, since no dump lists the others.
 * A new node has only the labels that Karpenter knows of, for it adds none for a pod that needs
 * another. */
#include "kube/autoscalers/karpenter.h"

#include "kube/autoscalers/group_nodes.h"
#include "kube/autoscalers/node_class.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/translate/amounts.h"

enum {
    MAX_LOCATIONS = 64 /* beyond this, a key of the user's own is not given further values */
};

/* The labels that follow from a node's type and place. */
static const char *const well_known_keys[] = {
    "karpenter.*",
    "eks.amazonaws.com/instance-*",
    "eks.amazonaws.com/compute-type",
    "kubernetes.azure.com/*",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "beta.kubernetes.io/*",
    "node.kubernetes.io/instance-type",
    "node.kubernetes.io/windows-build",
    "topology.kubernetes.io/*",
    "failure-domain.beta.kubernetes.io/*",
    ZONE_ID,
};

struct pool_reader {
    struct kube *kube;
    struct simulation *sim;
    const struct node_pool *pool;
    const struct node_class *class; /* may be NULL */
    struct scaling_group *group;
    struct group_nodes nodes;
    const struct group_nodes *all_nodes; /* of every pool */
};

static bool is_well_known(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(well_known_keys); i++)
        if (key_matches(key, well_known_keys[i]))
            return true;
    return false;
}

static struct objection find_objection(const struct pool_reader *r)
{
    struct atoms *atoms = r->kube->atoms;
    const struct node_pool *pool = r->pool;
    const char *unknown = pool->object.unknown_value;
    if (pool->object.terminating)
        return (struct objection){atom_text(atoms, "is being deleted")};
    if (pool->is_static)
        return (struct objection){atom_text(atoms, "has a fixed number of nodes")};
    if (pool->why_not_ready)
        return (struct objection){atom_format(atoms, "is not Ready (%s)", pool->why_not_ready)};
    if (r->class && r->class->why_not_ready)
        return (struct objection){
            atom_format(atoms, "has a node class that is not Ready (%s)", r->class->why_not_ready)};
    if (!r->class && text_is(pool->class_kind, "EC2NodeClass") &&
        store_was_listed(&r->kube->store, KIND_NODE_CLASS))
        return (struct objection){atom_text(atoms, "names an EC2NodeClass that does not exist")};
    if (unknown)
        return (struct objection){unknown, true};
    if (pool->why_nodes_fail)
        return (struct objection){
            atom_format(atoms, "launches nodes that fail to register (%s)", pool->why_nodes_fail),
            true, ASSUME_SCALE_UP};
    EACH_OBJECT (struct node_claim, claim, &r->kube->store, KIND_NODE_CLAIM)
        if (claim->pool == pool->object.key && claim->why_not_launched)
            return (struct objection){atom_format(atoms, "has failed to launch %s (%s)",
                                                  claim->object.key, claim->why_not_launched),
                                      true, ASSUME_SCALE_UP};
    return (struct objection){0};
}

static void read_limits(struct pool_reader *r)
{
    struct kube *kube = r->kube;
    const struct quantity *nodes =
        quantities_find(r->pool->limits, atom_text(kube->atoms, "nodes"));
    r->group->max_nodes = nodes ? nodes->units : NO_MAXIMUM;
    r->group->limits = translate_bounds(kube, r->pool->limits);
    if (amounts_count(r->group->limits) <= MAX_GROUP_LIMITS)
        return;
    r->group->limits = NULL;
    r->group->objection = (struct objection){
        atom_format(kube->atoms, "has more than %d limits", MAX_GROUP_LIMITS), true};
}

/* The limits are also charged for a NodeClaim whose node has not appeared. */
static void add_members(struct pool_reader *r)
{
    struct kube *kube = r->kube;
    group_nodes_add_members(kube, r->sim, r->group, &r->nodes);
    EACH_OBJECT (struct node_claim, claim, &kube->store, KIND_NODE_CLAIM)
        if (claim->pool == r->pool->object.key && !claim->object.terminating &&
            !(claim->node && store_get(&kube->store, KIND_NODE, claim->node)))
            scaling_group_add_member(r->sim->groups, r->group,
                                     (struct group_member){NULL,
                                                           translate_bounds(kube, claim->capacity),
                                                           .is_starting = !claim->node});
}

static bool allows(const struct pool_reader *r, const char *key, const char *value)
{
    const char *fixed = labels_value(r->pool->labels, key);
    return (!fixed || fixed == value) && selector_accepts(r->pool->requirements, key, value);
}

/* Returns the values that the pool lists for a key, or NULL. */
static LIST(char) listed_values(const struct pool_reader *r, const char *key)
{
    struct atoms *atoms = r->kube->atoms;
    const struct requirement *listed = selector_find_values(r->pool->requirements, key);
    size_t begin = list_begin(atoms);
    if (labels_value(r->pool->labels, key))
        list_add(atoms, labels_value(r->pool->labels, key));
    EACH (i, listed ? listed->labels : NULL)
        list_add(atoms, listed->labels[i]->value);
    return list_end_distinct(atoms, begin);
}

static label_list zone_labels(const struct pool_reader *r, const char *zone)
{
    struct atoms *atoms = r->kube->atoms;
    label_list labels = group_nodes_zone_labels(r->kube, r->all_nodes, zone);
    const char *key = atom_text(atoms, ZONE_ID),
               *id = r->class ? labels_value(r->class->zones, zone) : NULL;
    return id && *id && !labels_value(labels, key)
               ? list_join(atoms, labels, list_of_one(atoms, label_make(atoms, key, id)))
               : labels;
}

static bool allows_zone(const struct pool_reader *r, label_list labels)
{
    const char *id = atom_text(r->kube->atoms, ZONE_ID);
    return allows(r, r->kube->names.zone, labels_value(labels, r->kube->names.zone)) &&
           allows(r, id, labels_value(labels, id));
}

/* The node class's subnets settle the zones. Without them, a zone that the pool lists is taken to
 * have a subnet, and if it lists none, only those of its nodes are sure. */
static void add_zones(struct pool_reader *r)
{
    struct kube *kube = r->kube;
    struct scaling_group *group = r->group;
    size_t begin = list_begin(kube->atoms);
    EACH (i, r->class ? r->class->zones : NULL)
        list_add(kube->atoms, r->class->zones[i]->key);
    LIST(char) zones = list_end_distinct(kube->atoms, begin);
    zones = zones ? zones : listed_values(r, kube->names.zone);
    bool is_settled = zones;
    zones = zones ? zones : group_nodes_zones(kube, &r->nodes);
    EACH (i, zones)
        if (allows_zone(r, zone_labels(r, zones[i])))
            must_push(&group->locations, zone_labels(r, zones[i]));
    if (is_settled)
        return;
    if (!zones)
        must_push(&group->locations, NULL);
    LIST(char) others = group_nodes_zones(kube, r->all_nodes);
    EACH (i, others)
        if (!list_has(zones, others[i]) && allows_zone(r, zone_labels(r, others[i])))
            must_push(&group->possible_locations, zone_labels(r, others[i]));
    must_push(&group->possible_locations, zone_labels(r, r->sim->groups->unknown_value));
}

/* Replaces each location by one for each of the key's values that the pool allows. */
static void multiply_locations(struct pool_reader *r, const char *key, LIST(char) values)
{
    struct atoms *atoms = r->kube->atoms;
    __typeof__(r->group->locations) before = r->group->locations;
    memset(&r->group->locations, 0, sizeof before);
    EACH (v, values) {
        label_list label = list_of_one(atoms, label_make(atoms, key, values[v]));
        if (!allows(r, key, values[v]) || r->group->locations.count >= MAX_LOCATIONS)
            continue;
        EACH_IN (i, &before)
            must_push(&r->group->locations, list_join(atoms, before.at[i], label));
    }
    vec_free(&before);
}

/* Karpenter takes spot where it may. A reservation may be used up, so none is counted on. */
static void add_locations(struct pool_reader *r)
{
    struct atoms *atoms = r->kube->atoms;
    struct scaling_group *group = r->group;
    const char *key = atom_text(atoms, CAPACITY_TYPE),
               *types[] = {atom_text(atoms, "spot"), atom_text(atoms, "on-demand")};
    add_zones(r);
    if (!allows(r, key, types[0]) && !allows(r, key, types[1]))
        EACH_IN (i, &group->locations)
            must_push(&group->possible_locations, group->locations.at[i]);
    group->may_get_larger_type = allows(r, key, types[0]);
    multiply_locations(r, key, atom_array(atoms, types, COUNT_OF(types)));
    EACH (i, r->pool->requirements) {
        const struct requirement *own = r->pool->requirements[i];
        if (is_well_known(own->key) || labels_value(r->pool->labels, own->key) ||
            !group->locations.count || labels_value(group->locations.at[0], own->key))
            continue;
        /* For a key with no list of values, Karpenter makes one up if no pod asks for one. */
        LIST(char) values = listed_values(r, own->key);
        if (values || own->test == TEST_ANY)
            multiply_locations(r, own->key,
                               values ? values : list_of_one(atoms, r->sim->groups->unknown_value));
    }
}

static LIST(char) open_keys(const struct pool_reader *r)
{
    struct atoms *atoms = r->kube->atoms;
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(well_known_keys); i++)
        list_add(atoms, atom_text(atoms, well_known_keys[i]));
    EACH (i, r->pool->requirements)
        if (r->pool->requirements[i]->test != TEST_NOT_ANY)
            list_add(atoms, r->pool->requirements[i]->key);
    return list_end_distinct(atoms, begin);
}

static void add_type(struct pool_reader *r, const struct kube_node *model)
{
    struct kube *kube = r->kube;
    struct group_type type = group_type_like(kube, model);
    type.node.has_taints = false;
    size_t begin = list_begin(kube->atoms);
    EACH (i, model->labels) {
        const char *key = model->labels[i]->key;
        if (*key &&
            (!is_well_known(key) || strstr(key, "/capacity-reservation-") || text_is(key, ZONE_ID)))
            list_add(kube->atoms, key);
    }
    type.node.omitted_keys = list_end(kube->atoms, begin);
    if (!node_class_revise(kube, r->group->frontend_data, model, &type))
        return;
    if (type.node.resources) /* or it would lose the name of its instance type */
        type.node.labels = list_of_one(
            kube->atoms, label_make(kube->atoms, r->sim->instance_type_keys[0], type.node.name));
    scaling_group_add_type(r->sim, r->group, type);
}

static void add_types(struct pool_reader *r)
{
    struct group_nodes models = group_nodes_models(r->kube, &r->nodes, false);
    EACH_IN (i, &models)
        add_type(r, models.at[i]);
    vec_free(&models);
    const char *key = r->sim->instance_type_keys[0];
    LIST(char) listed = listed_values(r, key);
    size_t allowed = 0;
    EACH (i, listed)
        allowed += allows(r, key, listed[i]);
    r->group->has_all_types = listed && allowed == r->group->types.count;
}

/* Nothing may be there to remove a startup taint, and a node's user data may add taints. The nodes
 * of a proposed pool have those of its old template, which say nothing. */
static LIST(struct taint) find_stray_taints(const struct pool_reader *r)
{
    LIST(struct taint) stuck = group_nodes_stuck_taints(r->kube, &r->nodes);
    LIST(struct taint) seen =
        stuck || r->pool->object.proposed ? stuck : group_nodes_common_taints(r->kube, &r->nodes);
    size_t begin = list_begin(r->kube->atoms);
    EACH (i, seen)
        if (!list_has(r->pool->taints, seen[i]))
            list_add(r->kube->atoms, seen[i]);
    return list_end(r->kube->atoms, begin);
}

static void read_pool(struct pool_reader *r)
{
    struct kube *kube = r->kube;
    struct atoms *atoms = kube->atoms;
    const struct node_pool *pool = r->pool;
    const char *name = pool->object.key, *key = atom_text(atoms, KARPENTER_POOL);
    struct scaling_group *group = r->group =
        scaling_group_create(r->sim->groups, name, atom_format(atoms, "the pool %s", name));
    EACH_IN (i, r->all_nodes)
        if (labels_value(r->all_nodes->at[i]->labels, key) == name)
            must_push(&r->nodes, r->all_nodes->at[i]);
    if (text_is(pool->class_kind, "EC2NodeClass") && pool->class_name)
        r->class = store_get(&kube->store, KIND_NODE_CLASS, pool->class_name);
    struct karpenter_pool *own = must(arena_array(&r->sim->groups->arena, 1, sizeof *own));
    *own = (struct karpenter_pool){*pool, r->class, find_stray_taints(r)};
    group->frontend_data = own;
    group->picks_nodes = true;
    group->weight = pool->weight;
    group->objection = find_objection(r);
    group->labels =
        list_join(atoms, list_of_one(atoms, label_make(atoms, key, name)), pool->labels);
    group->taints = taint_texts(kube, pool->taints);
    group->requirements = pool->requirements;
    group->open_keys = open_keys(r);
    read_limits(r);
    add_members(r);
    add_locations(r);
    add_types(r);
    vec_free(&r->nodes);
}

static void add_unlisted_pools(struct kube *kube, struct simulation *sim)
{
    static const struct karpenter_pool unknown;
    const char *name = atom_text(kube->atoms, "Karpenter");
    struct scaling_group *group = scaling_group_create(sim->groups, name, name);
    group->frontend_data = &unknown;
    group->picks_nodes = true;
    group->objection = (struct objection){
        atom_text(kube->atoms, "may add one, but the API server refused to list NodePools"), true};
    group->open_keys = list_of_one(kube->atoms, atom_text(kube->atoms, "*"));
    must_push(&group->possible_locations, NULL);
}

static bool has_karpenter_node(struct kube *kube)
{
    const char *key = atom_text(kube->atoms, KARPENTER_POOL);
    EACH_NODE (node, kube->cluster)
        if (labels_value(kube->cluster->nodes[node].def->labels, key))
            return true;
    return false;
}

bool karpenter_is_in_dump(struct kube *kube)
{
    EACH_KIND_WITH (kind, KIND_IS_OF_KARPENTER)
        EACH_OBJECT (struct object, object, &kube->store, kind)
            if (!object->proposed)
                return true;
    return store_was_refused(&kube->store, KIND_NODE_POOL) || has_karpenter_node(kube);
}

void karpenter_read(struct kube *kube, struct simulation *sim)
{
    bool is_refused = store_was_refused(&kube->store, KIND_NODE_POOL);
    if (!store_list(&kube->store, KIND_NODE_POOL)->count && !is_refused) {
        if (!store_was_listed(&kube->store, KIND_NODE_POOL) && has_karpenter_node(kube))
            ASSUME(kube, "the dump holds no NodePools, so Karpenter adds no nodes");
        return;
    }
    struct group_nodes nodes = {0};
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        must_push(&nodes, node);
    EACH_OBJECT (struct node_pool, pool, &kube->store, KIND_NODE_POOL)
        read_pool(&(struct pool_reader){kube, sim, pool, .all_nodes = &nodes});
    if (is_refused)
        add_unlisted_pools(kube, sim);
    vec_free(&nodes);
}
