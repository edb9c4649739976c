/* The node index: for each cell (cells.h), a tree in which nodes of similar size and usage lie
 * together. Disabled nodes are left out.
 *
 * Each entry records the range of usage of all nodes below it. That range gives an upper bound on
 * their scores (index_query.h), which lets a search skip whole subtrees. One index serves every
 * task class.
 *
 * Only the ranges affect which node is chosen. A node that is stored in the wrong page of its tree
 * just makes the search slower. */
#ifndef SCHED_ENGINE_NODE_INDEX_H
#define SCHED_ENGINE_NODE_INDEX_H

#include "sched/engine/cells.h"
#include "sched/engine/index_kernels.h"

enum {
    MAX_INDEX_ROWS = 16,
    CACHE_LINE = 64,
};

/* What the index records about each node. The nodes of a cell must agree on whether the capacity of
 * a row is 0. */
struct index_layout {
    size_t count;
    struct row_source {
        enum row_kind {
            ROW_FRACTION, /* used / capacity, or 0 if there is no capacity */
            ROW_INVERSE,  /* 1 / capacity, or 0 likewise */
            ROW_FREE,     /* capacity - used, but at least 0 */
        } kind;
        const int64_t *capacity, *used;
    } rows[MAX_INDEX_ROWS];
    /* Which of two fractions in use matters more to the scores: from -1 for only the lower one, to
     * 1 for only the higher one. It affects only the order of the nodes. */
    float lean;
};

/* A page of a tree. The entries of a leaf are nodes, and the entries of an inner page are pages. An
 * entry's position in its page is called its lane. */
struct index_page {
    struct index_page *parent;
    uint32_t lanes; /* a bit for each lane that has an entry */
    uint8_t lane;   /* the position of this page's entry in its parent */
    uint8_t level;  /* the height; a leaf is at level 0 */
    uint8_t cell;
    /* Whether the ranges in the parent's entry for this page need recomputing. */
    bool is_stale;
    _Alignas(CACHE_LINE) node_id first[INDEX_FANOUT]; /* the lowest node id below each entry */
    /* The lowest value below each entry, for each row of the layout. In an inner page, the rows of
     * the highest values follow, and then struct index_children. */
    index_row rows[];
};

struct index_children {
    /* The children in the order of their keys, and the key at which each one's range begins. The
     * first key is never read, and the keys past the last child are UINT64_MAX. */
    uint64_t keys[INDEX_FANOUT];
    struct index_page *in_order[INDEX_FANOUT];
    /* For each lane: the child, and the number of nodes below it. */
    struct index_page *pages[INDEX_FANOUT];
    uint32_t sizes[INDEX_FANOUT];
};

struct node_index {
    struct index_layout layout;
    const struct index_kernels *kernels;
    uint64_t position; /* how far the journal has been applied */
    uint32_t cell_count;
    node_id members[MAX_CELLS]; /* one node of each cell */
    struct index_page *roots[MAX_CELLS];
    /* How many rows each cell keeps up to date. It has none of the resources of the later rows. */
    uint8_t cell_rows[MAX_CELLS];
    /* A row's twin is another fraction of the same capacity, or else the row itself. `below_twin`
     * has a bit for each row whose value has been below its twin's on some node. */
    uint8_t twins[MAX_INDEX_ROWS];
    uint32_t below_twin;
    size_t column_count;
    const int64_t *columns[2 * MAX_INDEX_ROWS]; /* those that the rows read */

    /* The remaining members are private to node_index.c. */
    uint8_t *cell_of; /* indexed by node */
    char **places;    /* indexed by node: its leaf's address plus its lane, or NULL */
    uint8_t size_rows[2], usage_rows[2]; /* the rows that keys are made from */
    size_t leaf_count;
    VEC(struct index_page *) stale;
    /* Pages are cut from large chunks, so that they can lie in the processor's huge pages. */
    VEC(char *) chunks;
    char *unused;
    size_t unused_bytes, chunk_bytes;
    struct index_page *freed[2]; /* lists of leaves and of inner pages, linked by `parent` */
};

/* Builds an index of all nodes. Returns NULL when memory runs out. */
struct node_index *node_index_build(struct cluster *cluster, const struct index_layout *layout,
                                    const struct cells *cells);
/* Applies the changes in the journal, which invalidates all pointers to pages. Returns false if
 * memory ran out or the trees have become too sparse; the index must then be freed. */
bool node_index_catch_up(struct cluster *cluster, struct node_index *index);
void node_index_free(struct node_index *index);

/* Returns the rows of highest values. In a leaf, they are the same as the rows of lowest values. */
static inline const index_row *page_highs(const struct node_index *index,
                                          const struct index_page *page)
{
    return page->rows + (page->level ? index->layout.count : 0);
}

/* Returns the children of an inner page, without reading the page. */
static inline struct index_children *page_children(const struct node_index *index,
                                                   struct index_page *page)
{
    return (struct index_children *)(void *)(page->rows + 2 * index->layout.count);
}

/* Prefetches the amounts that a node's rows are made from. */
__attribute__((always_inline)) static inline void amounts_prefetch(const struct node_index *index,
                                                                   node_id node)
{
    for (size_t i = 0; i < index->column_count; i++)
        __builtin_prefetch(&index->columns[i][node]);
}

/* Prefetches the first `rows` rows of a page at `level`, and what a search reads with them. gcc
 * drops the call unless it is inlined. */
__attribute__((always_inline)) static inline void
page_prefetch(const struct node_index *index, struct index_page *page, unsigned level, size_t rows)
{
    for (size_t at = 0; at < sizeof *page + rows * sizeof *page->rows; at += CACHE_LINE)
        __builtin_prefetch((const char *)page + at);
    if (!level)
        return;
    for (size_t at = 0; at < rows * sizeof *page->rows; at += CACHE_LINE)
        __builtin_prefetch((const char *)(page->rows + index->layout.count) + at);
    for (size_t lane = 0; lane < INDEX_FANOUT; lane += CACHE_LINE / sizeof(void *))
        __builtin_prefetch(&page_children(index, page)->pages[lane]);
}

#endif
