/* The atlas: a tree of all nodes in which those of a like size and fill lie together. Each entry
 * has the range of all below it, from which rules can bound their scores. It serves every shape.
 *
 * Only the ranges bear on answers. A node that is filed in the wrong place just costs time. */
#ifndef SCHED_ENGINE_ATLAS_H
#define SCHED_ENGINE_ATLAS_H

#include "sched/engine/rule.h"

enum {
    MAX_ATLAS_SETS = 32
};

/* What an atlas tells of each node: its share of some resources in use, and which sets it is in. */
struct legend {
    struct usage axes[MAX_AXES]; /* only their columns count */
    uint64_t *sets[MAX_ATLAS_SETS];
    size_t axis_count, set_count;
};

struct page {
    struct page *parent;
    uint8_t lane;              /* in its parent */
    uint8_t count, level;      /* a leaf is at 0, and its entries are nodes */
    bool is_stale;             /* its entry in its parent may be wider than it need be */
    struct branches *below;    /* NULL in a leaf */
    node_id first[SPAN_LANES]; /* the lowest node */
    uint32_t sets[SPAN_LANES]; /* that some node is in */
    /* For each axis, the lowest share in use and the lowest share that one unit takes. Unless it is
     * a leaf, the highest of each follow. */
    float rows[][SPAN_LANES];
};

struct branches {
    uint64_t keys[SPAN_LANES]; /* where the part of the curve that each takes begins */
    struct page *pages[SPAN_LANES];
};

struct atlas {
    struct legend legend;
    uint64_t position; /* in the journal */
    struct page *root;
    struct page **leaf_of; /* by node */
    float *shares;         /* by node and axis, as filed */
    size_t leaf_count;
    VEC(struct page *) stale;
};

/* NULL when memory runs out. Every node must have some of each axis, and the legend's sets must
 * outlast it. */
struct atlas *atlas_build(struct cluster *cluster, const struct legend *legend);
/* Pages that were lent end. If it returns false, the atlas is good only for freeing. */
bool atlas_catch_up(struct cluster *cluster, struct atlas *atlas);
void atlas_free(struct atlas *atlas);

static inline const float (*page_highs(const struct atlas *atlas,
                                       const struct page *page))[SPAN_LANES]
{
    return page->rows + (page->level ? 2 * atlas->legend.axis_count : 0);
}

/* Starts to fetch the entries of a page at that level. Unless it is inlined, gcc drops the call. */
__attribute__((always_inline)) static inline void
page_prefetch(const struct atlas *atlas, const struct page *page, unsigned level)
{
    size_t bytes = sizeof *page + (level ? 4 : 2) * atlas->legend.axis_count * sizeof *page->rows;
    for (size_t at = 0; at < bytes + 48; at += 64)
        __builtin_prefetch((const char *)page + at);
}

#endif
