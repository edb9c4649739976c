/* Splits the cells by one property after another. */
#include "sched/engine/cells.h"

enum {
    /* A topology with more domains than this, such as racks, would leave too few nodes in a cell.
     */
    MAX_SHARED_DOMAINS = 16,
    /* A set is small if it has no more than one in this many nodes, and at most BLOCK_NODES. */
    SMALL_SET_RATIO = 128,
    /* A set that gets no cells is small unless it has more than one in this many nodes. */
    MIN_SHARE_WITHOUT_CELLS = 4,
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
    if (!property.topology)
        return property.capacity && property.capacity[node];
    uint32_t domain = property.topology->domain_of[node];
    bool is_lone = property.topology->shared_domains
                       ? property.topology->domains.at[domain].node_count == 1
                       : domain != NO_DOMAIN;
    return is_lone ? UINT32_MAX : domain;
}

static bool has_at_most(const struct cluster *cluster, const uint64_t *set, uint32_t most)
{
    uint32_t count = 0;
    for (size_t block = 0; block < cluster->block_count && count <= most; block++)
        count += set[block] ? bits_count(set[block]) : 0;
    return count <= most;
}

/* The cells during a split. The parts of one old cell form a list, which starts at that cell. */
struct parts {
    uint32_t count;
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
    if (parts->count == MAX_CELLS)
        return MAX_CELLS;
    parts->next[cell] = (uint8_t)parts->count;
    parts->values[parts->count] = value;
    return parts->count++;
}

static uint32_t split(struct cells *cells, const struct cluster *cluster,
                      struct node_property property)
{
    struct parts parts = {cells->count};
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

static uint32_t split_or_refuse(struct cells *cells, const struct cluster *cluster,
                                struct node_property property)
{
    if (property.topology && property.topology->shared_domains > MAX_SHARED_DOMAINS)
        return TOO_MANY_CELLS;
    /* The pods of a DaemonSet have a small set each, and those would use up the cells. */
    uint32_t small = cluster->node_count / SMALL_SET_RATIO;
    if (property.set &&
        has_at_most(cluster, property.set, small < BLOCK_NODES ? small : BLOCK_NODES))
        return TOO_FEW_NODES;
    uint32_t version = split(cells, cluster, property);
    if (version == TOO_MANY_CELLS && property.set &&
        has_at_most(cluster, property.set, cluster->node_count / MIN_SHARE_WITHOUT_CELLS))
        return TOO_FEW_NODES;
    return version;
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
    slot->number = split_or_refuse(cells, cluster, property);
    return (uint32_t)slot->number;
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
