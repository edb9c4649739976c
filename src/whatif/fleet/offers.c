/* Lists the nodes that could be added. A pool may get more of the types that it has, and the types
 * of a catalogue, in the zones where it has nodes. A new node keeps the labels, the taints and the
 * capacity type of a node of its pool. Types of format 1 are offered as they are stated. */
#include "whatif/fleet/optimizer.h"

#include "base/core/mix.h"
#include "whatif/groups/type_amounts.h"
#include "whatif/questions/catalogue.h"
#include "whatif/questions/node_needs.h"
#include "whatif/questions/pools.h"

struct lister {
    struct optimizer *o;
    VEC(const struct requirement *) requirements; /* all that the tasks make of a node's labels */
    struct map own_types;  /* the set of the keys of the types that the pools have */
    struct map catalogued; /* the set of the keys of the nodes that have been given the catalogue */
};

static uint64_t key_of(struct optimizer *o, node_id node, const void *first, const void *second)
{
    uint64_t place = mix(MAP_KEY(o->nodes[node].pool), MAP_KEY(o->nodes[node].zone));
    return mix(mix(mix(place, (uint64_t)o->nodes[node].platform->capacity_type), MAP_KEY(first)),
               MAP_KEY(second)) |
           1;
}

static bool is_new(struct map *seen, uint64_t key)
{
    struct map_slot *slot = must(map_slot(seen, key));
    return !slot->number++;
}

static void add_offer(struct optimizer *o, struct node_type type, const char *pool,
                      const char *zone)
{
    struct simulation *sim = o->sim;
    struct node_type *kept = must(arena_take(&o->plan->arena, sizeof *kept));
    *kept = type;
    kept->price = o->plan->has_prices ? type.price : 1;
    label_list location =
        zone ? list_of_one(sim->atoms, label_make(sim->atoms, sim->zone_key, zone)) : NULL;
    must_push(&o->offers, (struct fleet_offer){{kept, NULL, location}, pool, zone});
}

static void gather_requirements(struct lister *l)
{
    struct cluster *cluster = l->o->sim->cluster;
    struct map seen = {0};
    EACH_NODE (node, cluster) {
        EACH_TASK_ON (task, cluster, node) {
            if (task_at(cluster, task)->traits & TRAIT_PINNED ||
                !is_new(&seen, MAP_KEY(task_spec(cluster, task))))
                continue;
            const matcher *matchers = node_needs_of(cluster, task).matchers;
            EACH (m, matchers)
                EACH (s, matchers[m])
                    EACH (r, matchers[m][s])
                        if (is_new(&seen, MAP_KEY(matchers[m][s][r])))
                            must_push(&l->requirements, matchers[m][s][r]);
        }
    }
    map_free(&seen);
}

/* A type of the catalogue in one pool. */
struct candidate {
    struct node_type type;
    uint64_t signature; /* equal for types whose labels no task or group can tell apart */
};

static uint64_t signature_of(const struct lister *l, const struct scaling_group *group,
                             label_list labels)
{
    uint64_t hash = 0;
    EACH_IN (i, &l->requirements)
        hash = mix(hash, requirement_holds(l->requirements.at[i], labels));
    EACH (i, group ? group->requirements : NULL)
        hash = mix(hash, requirement_holds(group->requirements[i], labels));
    return hash;
}

static int cheapest_first(const void *left, const void *right)
{
    const struct node_type *a = left, *b = right;
    return a->price != b->price ? ORDER(a->price, b->price)
           : a->instance->vcpus != b->instance->vcpus
               ? ORDER(b->instance->vcpus, a->instance->vcpus)
               : strcmp(a->name, b->name);
}

static bool has_at_least(const struct node_type *type, const struct node_type *other)
{
    EACH_AMOUNT (r, other->resources)
        if (amounts_value(type->resources, other->resources[r].resource) <
            other->resources[r].value)
            return false;
    return true;
}

static bool is_burstable(const struct instance_type *instance)
{
    return instance->name[0] == 't' && instance->name[1] >= '0' && instance->name[1] <= '9';
}

static long generation_of(const struct instance_type *instance)
{
    const char *name = instance->name;
    return strtol(instance->generation ? instance->generation : name + strcspn(name, "0123456789."),
                  NULL, 10);
}

/* Requests do not show that an image is built for one architecture, that a model needs the memory
 * of one GPU, or that a task needs fast cores all the time. So the first two stay as they are, and
 * so does the third unless the node's group says which types will do. */
static bool may_stand_in(const struct instance_type *other, const struct known_node *node)
{
    const struct instance_type *own = node->instance;
    bool is_as_fast = (!is_burstable(other) || is_burstable(own)) &&
                      (own->gpus > 0 || generation_of(other) >= generation_of(own));
    return other->architecture == own->architecture && other->gpu_model == own->gpu_model &&
           (other->gpus > 0) == (own->gpus > 0) &&
           (is_as_fast || (node->group && node->group->picks_nodes));
}

/* Tests only the labels that the type states. The others are tested once there is a node. */
static bool group_accepts(const struct scaling_group *group, const struct node_type *type)
{
    EACH (i, group ? type->labels : NULL)
        if (!selector_accepts(group->requirements, type->labels[i]->key, type->labels[i]->value))
            return false;
    return true;
}

/* Estimates a node of an instance type in the pool of `like`, with that pool's own settings.
 * Returns false if the pool cannot launch it. */
static bool estimate_type(struct optimizer *o, const struct instance_type *instance, node_id like,
                          struct node_type *out)
{
    struct simulation *sim = o->sim;
    *out = sim->ops->new_nodes->type_of_instance(sim, instance, like);
    const struct scaling_group *group = optimizer_group_of(o, out);
    return !group || sim->groups->ops->configure_type(sim, group, out);
}

/* Returns what the node that `own` describes lacks against that estimate. A node group that does
 * not pick its types gives all of them one limit on pods, which is 110 unless it is told. */
static struct shortfall shortfall_of(struct optimizer *o, const struct node_type *own)
{
    enum {
        USUAL_MAX_PODS = 110
    };
    const struct cluster *cluster = o->sim->cluster;
    const struct amount *real = cluster->nodes[own->like].def->capacity;
    struct shortfall shortfall = NO_SHORTFALL;
    shortfall_add_node(o->sim, &shortfall, own->resources, real);
    if (optimizer_group_of(o, own))
        return shortfall;
    shortfall.pod_share = 1;
    EACH_AMOUNT (r, real) {
        bool is_as_estimated = real[r].value == amounts_value(own->resources, real[r].resource);
        if (text_is(cluster->resources.at[real[r].resource]->name, "pods"))
            shortfall.most_pods =
                (int64_t)wide_max(real[r].value, is_as_estimated ? USUAL_MAX_PODS : 0);
    }
    return shortfall;
}

/* Offers the catalogue in the pool and the zone of a node, but not a type if another is as cheap,
 * as large and alike to every task. */
static void offer_catalogue(struct lister *l, node_id like)
{
    struct optimizer *o = l->o;
    const struct known_node *known = &o->nodes[like];
    struct node_type own, type;
    estimate_type(o, known->instance, like, &own);
    struct shortfall shortfall = shortfall_of(o, &own);
    VEC(struct candidate) candidates = {0};
    EACH_OF (const struct node_type, listed, o->goal->types.at, o->goal->types.count) {
        if (!may_stand_in(listed->instance, known) ||
            map_find(&l->own_types, key_of(o, like, listed->name, NULL)) ||
            !estimate_type(o, listed->instance, like, &type))
            continue;
        type.resources = shortfall_subtract(o->sim, &shortfall, type.resources);
        type.price = optimizer_price_like(o, listed->instance, like);
        const struct scaling_group *group = optimizer_group_of(o, &type);
        if (group_accepts(group, &type))
            must_push(&candidates, (struct candidate){type, signature_of(l, group, type.labels)});
    }
    vec_sort(&candidates, cheapest_first);
    size_t kept = 0;
    EACH_IN (i, &candidates) {
        struct candidate candidate = candidates.at[i];
        bool is_needed = true;
        for (size_t k = 0; is_needed && k < kept; k++)
            is_needed = candidates.at[k].signature != candidate.signature ||
                        !has_at_least(&candidates.at[k].type, &candidate.type);
        if (!is_needed)
            continue;
        candidates.at[kept++] = candidate;
        add_offer(o, candidate.type, known->pool, known->zone);
    }
    vec_free(&candidates);
}

static void offer_stated_types(struct optimizer *o)
{
    struct simulation *sim = o->sim;
    struct node_group_list zones = nodes_group(sim, (struct node_grouping){sim->zone_key});
    EACH_OF (const struct node_type, type, o->goal->types.at, o->goal->types.count) {
        const char *own_zone = labels_value(type->labels, sim->zone_key);
        if (own_zone || !zones.count)
            add_offer(o, *type, NULL, own_zone);
        for (size_t z = 0; !own_zone && z < zones.count; z++)
            if (!type->zones || list_has(type->zones, zones.at[z].name))
                add_offer(o, *type, NULL, zones.at[z].name);
    }
    node_group_list_free(&zones);
}

static bool can_be_copied(struct optimizer *o, node_id node)
{
    const char *key = o->sim->control_plane_key;
    return o->nodes[node].price > 0 &&
           o->nodes[node].platform->capacity_type != CAPACITY_RESERVED &&
           node_identify(o->sim, node).instance_type &&
           !(key && labels_value(o->sim->cluster->nodes[node].def->labels, key));
}

void optimizer_list_offers(struct optimizer *o)
{
    struct simulation *sim = o->sim;
    struct lister l = {o};
    if (o->goal->types.count && !o->goal->types.at[0].instance) {
        offer_stated_types(o);
        return;
    }
    EACH_NODE (node, sim->cluster) {
        const char *name = node_identify(sim, node).instance_type;
        if (can_be_copied(o, node) && is_new(&l.own_types, key_of(o, node, name, NULL)))
            add_offer(o, (struct node_type){name, node, .price = o->nodes[node].price},
                      o->nodes[node].pool, o->nodes[node].zone);
    }
    if (o->goal->types.count)
        gather_requirements(&l);
    EACH_NODE (node, sim->cluster) {
        const struct instance_type *own = o->nodes[node].instance;
        if (own && can_be_copied(o, node) &&
            is_new(&l.catalogued, key_of(o, node, own->architecture, own->gpu_model)))
            offer_catalogue(&l, node);
    }
    vec_free(&l.requirements);
    map_free(&l.own_types);
    map_free(&l.catalogued);
}

node_id optimizer_add_sample(struct optimizer *o, size_t offer)
{
    struct simulation *sim = o->sim;
    struct new_node sample = o->offers.at[offer].node;
    sample.name = atom_format(sim->atoms, "a sample %zu", offer);
    node_id node = sim->ops->new_nodes->add_node(sim, &sample);
    const struct amount *capacity = sim->cluster->nodes[node].def->capacity;
    const struct scaling_group *group = optimizer_group_of(o, sample.type);
    if (group && !selector_matches(group->requirements, sim->cluster->nodes[node].def->labels))
        return NO_NODE;
    EACH_AMOUNT (r, capacity)
        if (sim->cluster->resources.at[capacity[r].resource]->used[node] > capacity[r].value)
            return NO_NODE;
    return node;
}
