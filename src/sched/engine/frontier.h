/* The frontier of a best-first search of the node index: a heap of index entries, ordered by an
 * upper bound on their scores, and of single nodes. It hands out nodes in the order of their
 * bounds, and opens only the pages that it must for that. */
#ifndef SCHED_ENGINE_FRONTIER_H
#define SCHED_ENGINE_FRONTIER_H

#include "sched/engine/node_index.h"

/* A page whose entries have had their bounds computed. */
struct opened_page {
    struct index_page *page;
    uint32_t plan;
    uint32_t prefetched;          /* the lane whose child was prefetched last */
    int32_t bounds[INDEX_FANOUT]; /* NO_BOUND for an entry that is infeasible or already taken */
};

/* What all frontiers of one search share. */
struct frontier_pages {
    const struct node_index *index;
    VEC(struct bound_plan) plans;
    VEC(struct opened_page) opened;
    bool failed; /* memory ran out, so some frontier is incomplete */
};

enum {
    NOT_A_PAGE = -1
};

/* An item is the best remaining entry of the page at index `opened`, or a node if `opened` is
 * NOT_A_PAGE. */
struct frontier {
    struct frontier_item {
        rank rank;
        int64_t opened;
    } * at;
    size_t count, capacity;
};

/* Returns a rank that no node in the frontier exceeds, or 0 if the frontier is empty. */
static inline rank frontier_top(const struct frontier *frontier)
{
    return frontier->count ? frontier->at[0].rank - frontier->at[0].rank % INDEX_FANOUT : 0;
}

void frontier_add_node(struct frontier_pages *pages, struct frontier *frontier, rank node);
/* Adds the entries of a page, with bounds from the plan at index `plan`. */
void frontier_add_page(struct frontier_pages *pages, struct frontier *frontier,
                       struct index_page *page, size_t plan);
/* Removes the top of a frontier that is not empty. Returns its rank if it is a node. Otherwise it
 * adds the entries of that page, and returns 0. */
rank frontier_take(struct frontier_pages *pages, struct frontier *frontier);
/* Prefetches the page at the top and returns NO_NODE, or else returns the node there, if any. */
node_id frontier_peek(const struct frontier_pages *pages, const struct frontier *frontier);

#endif
