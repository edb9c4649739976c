/* Builds topologies, and moves a node between domains when its labels change. */
#include "sched/engine/topology.h"

#include "base/core/bits.h"

static inline void resize_domain(struct topology *topology, uint32_t domain, node_id node, int sign)
{
    struct domain *entry = &topology->domains.at[domain];
    topology->lone_domains -= entry->node_count == 1;
    topology->shared_domains -= entry->node_count > 1;
    entry->node_count += (uint32_t)sign;
    entry->link ^= node;
    topology->lone_domains += entry->node_count == 1;
    topology->shared_domains += entry->node_count > 1;
    if (!entry->node_count) {
        map_remove(&topology->by_value, MAP_KEY(entry->value));
        *entry = (struct domain){.link = topology->first_unused};
        topology->first_unused = domain;
    }
}

static bool has_own_column(const struct topology *topology)
{
    return topology->domains.count > NO_DOMAIN + 1;
}

/* The first domain gives the topology its own `domain_of`. */
static uint32_t add_domain(const struct cluster *cluster, struct topology *topology,
                           const void *value)
{
    if (!vec_reserve(&topology->domains, topology->domains.count + 1))
        return NO_DOMAIN;
    struct map_slot *slot = map_slot(&topology->by_value, MAP_KEY(value));
    if (!slot)
        return NO_DOMAIN;
    if (!has_own_column(topology)) {
        uint32_t *column = NULL;
        if (!array_extend(&column, 0, cluster->block_capacity, BLOCK_NODES * sizeof *column))
            return NO_DOMAIN;
        topology->domain_of = column;
    }
    uint32_t domain = topology->first_unused;
    if (domain == NO_DOMAIN)
        domain = (uint32_t)topology->domains.count++;
    else
        topology->first_unused = topology->domains.at[domain].link;
    topology->domains.at[domain] = (struct domain){.value = value};
    slot->number = domain;
    return domain;
}

static inline bool add_node(const struct cluster *cluster, struct topology *topology, node_id node,
                            const void *value)
{
    const struct map_slot *known = map_find(&topology->by_value, MAP_KEY(value));
    uint32_t domain = known ? (uint32_t)known->number : add_domain(cluster, topology, value);
    if (domain == NO_DOMAIN)
        return false;
    topology->domain_of[node] = domain;
    resize_domain(topology, domain, node, 1);
    return true;
}

/* Returns the node's value for the topology's key, or NULL. If the key is NULL, all nodes get the
 * same arbitrary value. */
static inline const void *value_of(struct topology *topology, const struct node_def *def)
{
    if (!def || !topology->key)
        return def ? topology : NULL;
    size_t usual = topology->last_position;
    if (def->has_unique_keys && usual < list_count(def->labels) &&
        def->labels[usual]->key == topology->key)
        return def->labels[usual]->value;
    if (def->has_unique_keys && list_count(def->labels) > SHORT_LIST)
        return labels_value(def->labels, topology->key);
    const void *value = NULL;
    EACH (i, def->labels) {
        if (def->labels[i]->key != topology->key)
            continue;
        topology->has_many_values |= value != NULL;
        topology->last_position = i;
        value = value ? value : def->labels[i]->value;
    }
    return value;
}

static bool update_node(const struct cluster *cluster, struct topology *topology, node_id node)
{
    const void *value = value_of(topology, cluster->nodes[node].def);
    uint32_t old = topology->domain_of[node];
    if (topology->domains.at[old].value == value)
        return true;
    if (old != NO_DOMAIN)
        resize_domain(topology, old, node, -1);
    topology->domain_of[node] = NO_DOMAIN;
    return !value || add_node(cluster, topology, node, value);
}

/* Adds a block of nodes to their domains. Reading a value follows three pointers, so each step is
 * done for the whole block before the next step, and the cache misses overlap. */
static bool fill_block(const struct cluster *cluster, struct topology *topology, node_id first)
{
    const struct node *nodes = cluster->nodes + first;
    const void *values[BLOCK_NODES];
    for (size_t i = 0; i < BLOCK_NODES; i++)
        if (nodes[i].def && nodes[i].def->labels) {
            __builtin_prefetch(nodes[i].def->labels - 1);
            __builtin_prefetch(nodes[i].def->labels + topology->last_position);
        }
    for (size_t i = 0; i < BLOCK_NODES; i++)
        values[i] = value_of(topology, nodes[i].def);
    for (node_id i = 0; i < BLOCK_NODES; i++)
        if (values[i] && !add_node(cluster, topology, first + i, values[i]))
            return false;
    return true;
}

/* Reserves a domain for every node if each node of the first block had a value of its own, since
 * the other nodes probably do too. */
static bool reserve_domains(struct topology *topology, size_t nodes)
{
    return topology->lone_domains < BLOCK_NODES ||
           (vec_reserve(&topology->domains, nodes + 1) &&
            map_reserve(&topology->by_value, nodes - BLOCK_NODES));
}

static void topology_free(struct topology *topology)
{
    if (has_own_column(topology))
        free(topology->domain_of);
    vec_free(&topology->domains);
    map_free(&topology->by_value);
    free(topology);
}

const struct topology *topology_get(struct cluster *cluster, const char *key)
{
    const void *map_key = key ? (const void *)key : cluster;
    struct topology *topology = map_get(&cluster->topologies, map_key);
    if (topology)
        return topology;
    topology = calloc(1, sizeof *topology);
    if (!topology)
        return NULL;
    topology->key = key;
    bool ok = (cluster->no_domains || array_extend(&cluster->no_domains, 0, cluster->block_capacity,
                                                   BLOCK_NODES * sizeof(uint32_t))) &&
              vec_push(&topology->domains, (struct domain){0});
    topology->domain_of = cluster->no_domains;
    for (size_t block = 0; ok && block < cluster->block_count; block++)
        ok = (block != 1 || reserve_domains(topology, cluster->node_count)) &&
             fill_block(cluster, topology, (node_id)block * BLOCK_NODES);
    if (ok && map_put(&cluster->topologies, map_key, topology))
        return topology;
    topology_free(topology);
    return NULL;
}

bool topologies_extend(struct cluster *cluster, uint32_t new_block_capacity)
{
    size_t blocks = cluster->block_capacity, block_size = BLOCK_NODES * sizeof(uint32_t);
    bool ok = !cluster->no_domains ||
              array_extend(&cluster->no_domains, blocks, new_block_capacity, block_size);
    struct topology *topology;
    for (size_t cursor = 0; (topology = map_next_pointer(&cluster->topologies, &cursor));) {
        if (has_own_column(topology))
            ok = ok && array_extend(&topology->domain_of, blocks, new_block_capacity, block_size);
        else
            topology->domain_of = cluster->no_domains;
    }
    return ok;
}

/* Packs the facts that TOPOLOGY_CHANGES_SHAPE is about. */
static unsigned shape_of(const struct topology *topology)
{
    unsigned shape = (topology->by_value.count ? 1U : 0) | (topology->has_many_values ? 2U : 0);
    if (topology->is_counted && topology->lone_domains)
        shape |= 4;
    if (topology->is_counted && topology->shared_domains)
        shape |= bits_needed(topology->domains.count) << 3;
    return shape;
}

enum topology_change topologies_update_node(struct cluster *cluster, node_id node)
{
    bool changes_shape = false, breaks_counters = false;
    struct topology *topology;
    for (size_t cursor = 0; (topology = map_next_pointer(&cluster->topologies, &cursor));) {
        unsigned shape = shape_of(topology);
        uint32_t old = topology->domain_of[node];
        if (!update_node(cluster, topology, node)) {
            /* This may be a rollback, which cannot fail. Topologies are rebuilt on next use. */
            topologies_free(cluster);
            return TOPOLOGY_BREAKS_COUNTERS;
        }
        uint32_t domain = topology->domain_of[node];
        changes_shape |= shape != shape_of(topology);
        breaks_counters |= topology->is_counted && domain != old &&
                           (topology->domains.at[old].node_count == 1 ||
                            topology->domains.at[domain].node_count == 2);
    }
    return breaks_counters ? TOPOLOGY_BREAKS_COUNTERS
           : changes_shape ? TOPOLOGY_CHANGES_SHAPE
                           : TOPOLOGY_KEEPS_SHAPE;
}

void topologies_free(struct cluster *cluster)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->topologies, &cursor));)
        topology_free(slot->pointer);
    map_free(&cluster->topologies);
    free(cluster->no_domains);
    cluster->no_domains = NULL;
}
