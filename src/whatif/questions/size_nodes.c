/* Turns numbers of nodes into nodes for the size search: chooses their locations and their names,
 * and gives each type a cost. */
#include "whatif/questions/sizer.h"

#include "whatif/questions/pools.h"

#include <math.h>

static int smallest_first(const void *left, const void *right)
{
    const struct node_group *a = left, *b = right;
    return a->nodes.count != b->nodes.count ? ORDER(a->nodes.count, b->nodes.count)
                                            : strcmp(a->name, b->name);
}

/* Returns the groups to spread new nodes over, the smallest first, and sets `*key` to their label.
 * They are the groups whose loss must be survived, or else the zones if those groups are single
 * nodes or too many. */
static struct node_group_list groups_to_fill(struct sizer *s, const char **key)
{
    struct simulation *sim = s->sim;
    *key = s->goal->must_survive_loss ? s->goal->grouping.key : NULL;
    struct node_group_list groups =
        *key ? nodes_group(sim, s->goal->grouping) : (struct node_group_list){0};
    if (!groups.count || groups.count > MAX_LOCATIONS ||
        groups.at[0].name == sim->ops->node_name(sim, groups.at[0].nodes.at[0])) {
        node_group_list_free(&groups);
        groups = nodes_group(sim, (struct node_grouping){ *key = sim->zone_key});
    }
    vec_sort(&groups, smallest_first);
    return groups;
}

/* Returns the zones in which the pool of a node has nodes. */
static LIST(char) zones_of_pool(struct simulation *sim, node_id member)
{
    const char *pool = node_pool_name(sim, member);
    LIST(char) zones = NULL;
    EACH_NODE (node, sim->cluster) {
        const char *zone = node_identify(sim, node).zone;
        if (zone && !list_has(zones, zone) && node_pool_name(sim, node) == pool)
            zones = list_join(sim->atoms, zones, list_of_one(sim->atoms, zone));
    }
    return zones;
}

/* Returns the locations that a type allows. Zones that the type names and that have no node yet
 * come first. */
static LIST(void) locations_of(struct sizer *s, const struct node_type *type,
                               const struct node_group_list *groups, const char *key)
{
    struct simulation *sim = s->sim;
    struct atoms *atoms = sim->atoms;
    const char *own_zone = labels_value(type->labels, sim->zone_key);
    LIST(char) zones = own_zone ? list_of_one(atoms, own_zone) : type->zones;
    if (!zones && s->goal->grouping.is_by_pool && type->like != NO_NODE)
        zones = zones_of_pool(sim, type->like);
    LIST(char) seen = NULL;
    size_t begin = list_begin(atoms);
    EACH_IN (i, groups) {
        const struct node_def *sample = sim->cluster->nodes[groups->at[i].nodes.at[0]].def;
        const char *zone = labels_value(sample->labels, sim->zone_key);
        if (zones && !list_has(zones, zone))
            continue;
        label_list location = list_of_one(atoms, label_make(atoms, key, groups->at[i].name));
        if (zone && key != sim->zone_key)
            location = list_join(atoms, location,
                                 list_of_one(atoms, label_make(atoms, sim->zone_key, zone)));
        seen = zones ? list_join(atoms, seen, list_of_one(atoms, zone)) : NULL;
        list_add(atoms, location);
    }
    LIST(void) known = list_end(atoms, begin);
    EACH (i, zones)
        if (!list_has(seen, zones[i]))
            list_add(atoms, list_of_one(atoms, label_make(atoms, sim->zone_key, zones[i])));
    list_add_all(atoms, known);
    return list_end(atoms, begin);
}

/* A tiny term makes the smaller of two types win a tie. */
double sizer_type_cost(const struct cluster *cluster, const struct node_type *type)
{
    double size = 0;
    EACH_IN (r, &cluster->resources) {
        int64_t stated = amounts_value(type->resources, (int64_t)r);
        size += log1p((double)(stated || type->like == NO_NODE
                                   ? stated
                                   : cluster->resources.at[r]->capacity[type->like]));
    }
    return (type->price < 0 ? 1 : type->price) + (1 + size) * 1e-12;
}

struct type_locations sizer_locate_types(struct sizer *s, size_t count)
{
    const char *key;
    struct node_group_list groups = groups_to_fill(s, &key);
    struct type_locations locations = {0};
    for (size_t t = 0; t < count; t++)
        must_push(&locations, locations_of(s, &s->goal->types.at[t], &groups, key));
    node_group_list_free(&groups);
    return locations;
}

void sizer_prepare_types(struct sizer *s)
{
    s->type_count = s->goal->types_to_try ? s->goal->types_to_try : s->goal->types.count;
    struct type_locations locations = sizer_locate_types(s, s->type_count);
    EACH_IN (t, &locations) {
        s->locations[t] = locations.at[t];
        s->costs[t] = sizer_type_cost(s->sim->cluster, &s->goal->types.at[t]);
    }
    vec_free(&locations);
}

void sizer_distribute(struct sizer *s, const struct node_mix *mix)
{
    for (size_t t = 0, assigned = 0; t < s->type_count; assigned += mix->of[t++]) {
        size_t locations = sizer_location_count(s, t);
        for (size_t i = 0; i < locations; i++)
            s->counts[t][(assigned + i) % locations] = (mix->of[t] + locations - 1 - i) / locations;
    }
}

const char *size_next_node_name(struct simulation *sim, size_t *serial)
{
    const char *name;
    do
        name = atom_format(sim->atoms, "new-node-%zu", ++*serial);
    while (node_find(sim->cluster, name) != NO_NODE);
    return name;
}

void sizer_list_nodes(struct sizer *s)
{
    size_t serial = 0;
    s->nodes.count = 0;
    for (size_t t = 0; t < s->type_count; t++)
        for (size_t p = 0; p < sizer_location_count(s, t); p++)
            for (size_t i = 0; i < s->counts[t][p]; i++)
                must_push(&s->nodes,
                          (struct new_node){&s->goal->types.at[t],
                                            size_next_node_name(s->sim, &serial),
                                            s->locations[t] ? s->locations[t][p] : NULL});
}

struct node_list size_add_nodes(struct simulation *sim, const struct new_node_list *nodes)
{
    struct node_list ids = {0};
    EACH_IN (i, nodes)
        must_push(&ids, sim->ops->new_nodes->add_node(sim, &nodes->at[i]));
    return ids;
}
