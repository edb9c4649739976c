/* The atlas: a tree of all nodes in which those of a like size and fill lie together. Each entry
 * has the range of all below it, from which rules can bound their scores. It serves every shape.
 *
 * Only the ranges bear on answers. A node that is filed in the wrong place just costs time. */
#ifndef SCHED_ENGINE_NODE_INDEX_H
#define SCHED_ENGINE_NODE_INDEX_H

#include "sched/engine/plugin.h"

enum {
    MAX_NODE_INDEX_SETS = 32
};

/* What an atlas tells of each node: its share of some resources in use, and which sets it is in. */
struct index_layout {
    struct usage_columns axes[MAX_AXES]; /* only their columns count */
    uint64_t *sets[MAX_NODE_INDEX_SETS];
    size_t axis_count, set_count;
};

struct page {
    struct page *parent;
    uint8_t lane;                 /* in its parent */
    uint8_t count, level;         /* a leaf is at 0, and its entries are nodes */
    bool is_stale;                /* its entry in its parent may be wider than it need be */
    struct index_children *below; /* NULL in a leaf */
    node_id first[INDEX_FANOUT];  /* the lowest node */
    uint32_t sets[INDEX_FANOUT];  /* that some node is in */
    /* For each axis, the lowest share in use and the lowest share that one unit takes. Unless it is
     * a leaf, the highest of each follow. */
    float rows[][INDEX_FANOUT];
};

struct index_children {
    uint64_t keys[INDEX_FANOUT]; /* where the part of the curve that each takes begins */
    struct page *pages[INDEX_FANOUT];
};

struct node_index {
    struct index_layout layout;
    uint64_t position; /* in the journal */
    struct page *root;
    struct page **leaf_of; /* by node */
    float *shares;         /* by node and axis, as filed */
    size_t leaf_count;
    VEC(struct page *) stale;
};

/* NULL when memory runs out. Every node must have some of each axis, and the legend's sets must
 * outlast it. */
struct node_index *node_index_build(struct cluster *cluster, const struct index_layout *legend);
/* Pages that were lent end. If it returns false, the atlas is good only for freeing. */
bool node_index_catch_up(struct cluster *cluster, struct node_index *node_index);
void node_index_free(struct node_index *node_index);

static inline const float (*page_highs(const struct node_index *node_index,
                                       const struct page *page))[INDEX_FANOUT]
{
    return page->rows + (page->level ? 2 * node_index->layout.axis_count : 0);
}

/* Starts to fetch the entries of a page at that level. Unless it is inlined, gcc drops the call. */
__attribute__((always_inline)) static inline void
page_prefetch(const struct node_index *node_index, const struct page *page, unsigned level)
{
    size_t bytes =
        sizeof *page + (level ? 4 : 2) * node_index->layout.axis_count * sizeof *page->rows;
    for (size_t at = 0; at < bytes + 48; at += 64)
        __builtin_prefetch((const char *)page + at);
}

#endif
