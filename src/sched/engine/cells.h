/* Divides the nodes into cells. The nodes of a cell agree on every property that a task class has
 * asked about, such as their zone and whether they are in a pool, so one node stands for its whole
 * cell. The node index has one tree for each cell.
 *
 * A property depends only on the node's definition. Cells are only ever split, so nodes that agree
 * in one version of the cells also agree in every later version. */
#ifndef SCHED_ENGINE_CELLS_H
#define SCHED_ENGINE_CELLS_H

#include "sched/engine/plugin.h"

enum {
    MAX_CELLS = 256
};

/* What a property is refused for. Both are greater than any version. */
enum {
    TOO_MANY_CELLS = MAX_CELLS + 1,
    TOO_FEW_NODES, /* a set that is so small that scanning it is faster */
};

struct cells {
    /* Each split adds cells, so their number also serves as the version. */
    uint32_t count;
    uint8_t *cell_of;             /* indexed by node */
    node_id members[MAX_CELLS];   /* one node of each cell */
    struct map property_versions; /* a property's address -> the result of cells_require() */
};

/* A property of nodes. Exactly one member is set. */
struct node_property {
    const uint64_t *set;
    const struct node_values *values;
    /* The node's domain. All domains of only one node count as the same. */
    const struct topology *topology;
    const int64_t *capacity; /* whether this column is 0 */
};

/* Puts all nodes in one cell. Returns false when memory runs out. */
bool cells_init(struct cells *cells, const struct cluster *cluster);
/* Splits cells until the nodes of each agree on the property. Returns a version from which on they
 * do, or else why the property is refused. A lack of memory gives TOO_MANY_CELLS. */
uint32_t cells_require(struct cells *cells, const struct cluster *cluster,
                       struct node_property property);
/* Forgets the addresses of all properties, before the cache frees them. The cells stay. */
void cells_forget_properties(struct cells *cells);
void cells_free(struct cells *cells);

#endif
