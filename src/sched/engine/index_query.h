/* Translates a task class into the terms of the node index: the cells in which it can place, and
 * for each of those a plan for bounding its local scores. */
#ifndef SCHED_ENGINE_INDEX_QUERY_H
#define SCHED_ENGINE_INDEX_QUERY_H

#include "sched/engine/node_index.h"
#include "sched/engine/task_class.h"

/* The rows and cells that task classes have needed so far. Both only grow, and the index may have
 * been built when there were fewer. */
struct index_needs {
    struct index_layout layout;
    struct cells cells;
};

struct index_query {
    /* How many rows and cells the index must have. */
    size_t row_count;
    uint32_t cell_count;
    struct bound_plan plan;     /* for nodes that have some of every axis's resource */
    VEC(const uint64_t *) sets; /* the class's set filters that take whole cells */
    /* Whether the sets and the plan cover every local filter. */
    bool covers_filters;
    /* Whether the nodes of a cell differ in no input of the relative filters and scores, apart from
     * the counts of domains that have one node. */
    bool covers_inputs;
};

/* Adds what the class needs to `needs`, and fills in `query`, whose memory it reuses. Returns false
 * if the index cannot serve the class. */
bool index_query_make(struct index_query *query, struct index_needs *needs,
                      const struct cluster *cluster, const struct task_class *class);

/* Returns a bit for each axis whose resource the cell's nodes lack, or -1 if the class cannot place
 * in the cell. */
int index_query_cell(const struct index_query *query, const struct node_index *index, size_t cell);
/* Writes the plan for the cells that lack those axes. */
void index_query_plan(const struct index_query *query, const struct node_index *index, int lacking,
                      struct bound_plan *out);

struct count_range {
    int64_t least, most;
};

/* Adds to `count` how many nodes below `page` have room for the plan's requests. It reads no page
 * below `lowest_level`, and a lower level gives a narrower range. Returns the number of pages
 * read. */
size_t index_count_fitting(const struct node_index *index, const struct bound_plan *plan,
                           struct index_page *page, unsigned lowest_level,
                           struct count_range *count);

#endif
