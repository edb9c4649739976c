/* The node index: a tree of all nodes, in which nodes of similar size and usage lie together.
 *
 * Each entry records the range of usage of all nodes below it. From that range, plugins compute an
 * upper bound on their scores, which lets search.c skip whole subtrees. One index serves every task
 * class.
 *
 * Only the ranges affect which node is chosen. A node that is stored in the wrong page just makes
 * the search slower. */
#ifndef SCHED_ENGINE_NODE_INDEX_H
#define SCHED_ENGINE_NODE_INDEX_H

#include "sched/engine/plugin.h"

enum {
    MAX_NODE_INDEX_SETS = 32
};

/* What the index records about each node: the fraction in use of some resources (the axes), and
 * which of some node sets the node is in. */
struct index_layout {
    struct usage_columns axes[MAX_AXES]; /* only `capacity` and `used` are read */
    uint64_t *sets[MAX_NODE_INDEX_SETS];
    size_t axis_count, set_count;
};

/* A page of the tree. The entries of a leaf are nodes, and the entries of an inner page are pages.
 * An entry's position in its page is called its lane. */
struct index_page {
    struct index_page *parent;
    uint8_t lane;         /* the position of this page's entry in its parent */
    uint8_t count, level; /* the number of entries, and the height; a leaf is at level 0 */
    /* Whether the ranges in the parent's entry for this page need recomputing. */
    bool is_stale;
    struct index_children *children; /* NULL in a leaf */
    /* For each entry: the lowest node id below it, and a bit for each set that has a node below
     * it. */
    node_id first[INDEX_FANOUT];
    uint32_t sets[INDEX_FANOUT];
    /* Two rows for each axis: the lowest fraction in use, and the lowest fraction that one unit of
     * the resource takes (1 / capacity). In an inner page, the rows of the highest values
     * follow. */
    float rows[][INDEX_FANOUT];
};

/* The part of a page that only inner pages have. */
struct index_children {
    uint64_t keys[INDEX_FANOUT]; /* the key at which each child's range begins */
    struct index_page *pages[INDEX_FANOUT];
};

struct node_index {
    struct index_layout layout;
    uint64_t position; /* how far the journal has been applied */
    struct index_page *root;
    struct index_page **leaf_of; /* indexed by node */
    float *stored_usage;         /* the stored fraction in use, by node and axis */
    size_t leaf_count;
    VEC(struct index_page *) stale;
};

/* Builds an index of all nodes. Every node must have some capacity on each axis, and the layout's
 * sets must outlive the index. Returns NULL when memory runs out. */
struct node_index *node_index_build(struct cluster *cluster, const struct index_layout *layout);
/* Applies the changes in the journal, which invalidates all pointers to pages. Returns false if
 * memory ran out or the tree has become too sparse; the index must then be freed. */
bool node_index_catch_up(struct cluster *cluster, struct node_index *index);
void node_index_free(struct node_index *index);

/* Returns the rows of highest values. In a leaf, they are the same as the rows of lowest values. */
static inline const float (*page_highs(const struct node_index *index,
                                       const struct index_page *page))[INDEX_FANOUT]
{
    return page->rows + (page->level ? 2 * index->layout.axis_count : 0);
}

/* Prefetches the entries of a page at `level`. gcc drops the call unless it is inlined. */
__attribute__((always_inline)) static inline void
page_prefetch(const struct node_index *index, const struct index_page *page, unsigned level)
{
    size_t bytes = sizeof *page + (level ? 4 : 2) * index->layout.axis_count * sizeof *page->rows;
    for (size_t at = 0; at < bytes + 48; at += 64)
        __builtin_prefetch((const char *)page + at);
}

#endif
