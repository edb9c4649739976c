/* Splits the cells by one property after another. */
#include "sched/engine/cells.h"

enum {
    /* Beyond a few cells, they must have this many nodes on average. */
    MIN_NODES_PER_CELL = 16,
    FEW_CELLS = 8,
    /* A set is small if it has no more than one in this many nodes, and at most BLOCK_NODES. */
    SMALL_SET_RATIO = 128,
};

bool cells_init(struct cells *cells, const struct cluster *cluster)
{
    *cells = (struct cells){1, calloc(cluster_slot_count(cluster), sizeof *cells->cell_of)};
    while (!bits_has(cluster->present, cells->members[0]))
        cells->members[0]++;
    return cells->cell_of != NULL;
}

static inline uint32_t value_of(struct node_property property, node_id node)
{
    if (property.set)
        return bits_has(property.set, node);
    if (property.values)
        return (uint32_t)property.values->of[node];
    if (property.capacity)
        return property.capacity[node] != 0;
    uint32_t domain = property.topology->domain_of[node];
    bool is_lone = property.topology->shared_domains
                       ? property.topology->domains.at[domain].node_count == 1
                       : domain != NO_DOMAIN;
    return is_lone ? UINT32_MAX : domain;
}

/* A DaemonSet's pods have a set each, and those would use up the cells. */
static bool is_small_set(const struct cluster *cluster, const uint64_t *set)
{
    uint32_t count = 0, most = cluster->node_count / SMALL_SET_RATIO;
    most = most < BLOCK_NODES ? most : BLOCK_NODES;
    for (size_t block = 0; block < cluster->block_count && count <= most; block++)
        count += set[block] ? bits_count(set[block]) : 0;
    return count <= most;
}

/* The cells during a split. The parts of one old cell form a list, which starts at that cell. */
struct parts {
    uint32_t count, limit;
    uint32_t values[MAX_CELLS];
    uint8_t next[MAX_CELLS]; /* 0 ends a list */
};

/* Returns the part of `cell` that has the value, and adds it if it is new. Returns MAX_CELLS if
 * that would be too many. */
static inline uint32_t part_with(struct parts *parts, uint32_t cell, uint32_t value)
{
    while (parts->values[cell] != value && parts->next[cell])
        cell = parts->next[cell];
    if (parts->values[cell] == value)
        return cell;
    if (parts->count >= parts->limit)
        return MAX_CELLS;
    parts->next[cell] = (uint8_t)parts->count;
    parts->values[parts->count] = value;
    return parts->count++;
}

static uint32_t split(struct cells *cells, const struct cluster *cluster,
                      struct node_property property)
{
    uint32_t limit = FEW_CELLS + cluster->node_count / MIN_NODES_PER_CELL;
    struct parts parts = {cells->count, limit < MAX_CELLS ? limit : MAX_CELLS};
    for (uint32_t cell = 0; cell < cells->count; cell++)
        parts.values[cell] = value_of(property, cells->members[cell]);
    /* The first pass only finds the parts, so that a refusal changes nothing. */
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, cluster->present[block]) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            if (part_with(&parts, cells->cell_of[node], value_of(property, node)) == MAX_CELLS)
                return TOO_MANY_CELLS;
        }
    }
    for (node_id block = 0; parts.count > cells->count && block < cluster->block_count; block++) {
        EACH_BIT (lane, cluster->present[block]) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            uint32_t part = part_with(&parts, cells->cell_of[node], value_of(property, node));
            cells->cell_of[node] = (uint8_t)part;
            cells->members[part] = node;
        }
    }
    return cells->count = parts.count;
}

uint32_t cells_require(struct cells *cells, const struct cluster *cluster,
                       struct node_property property)
{
    uint64_t key = MAP_KEY(property.set) | MAP_KEY(property.values) | MAP_KEY(property.topology) |
                   MAP_KEY(property.capacity);
    struct map_slot *slot = map_find(&cells->property_versions, key);
    if (slot)
        return (uint32_t)slot->number;
    if (!(slot = map_slot(&cells->property_versions, key)))
        return TOO_MANY_CELLS;
    uint32_t version = property.set && is_small_set(cluster, property.set)
                           ? TOO_FEW_NODES
                           : split(cells, cluster, property);
    slot->number = version;
    return version;
}

void cells_forget_properties(struct cells *cells)
{
    map_free(&cells->property_versions);
}

void cells_free(struct cells *cells)
{
    cells_forget_properties(cells);
    free(cells->cell_of);
}
