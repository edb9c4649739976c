/* The arithmetic on one page of the node index (node_index.h), with one entry in each lane. Like
 * kernels.c, index_kernels.c is compiled once for each instruction set.
 *
 * It works in floats, and widens each range by FRACTION_MARGIN to cover their rounding. A bound may
 * therefore be too high, but never too low. */
#ifndef SCHED_ENGINE_INDEX_KERNELS_H
#define SCHED_ENGINE_INDEX_KERNELS_H

#include "sched/engine/plugin.h"

enum {
    INDEX_FANOUT = 32, /* the number of lanes in a page */
    /* The most usage fractions, other requests and formulas that a class's bound can have. */
    MAX_AXES = 6,
    MAX_FREE_CHECKS = 4,
    MAX_FORMULAS = 4,
    NO_BOUND = -1, /* the bound of a lane where the task cannot go */
};

#define FRACTION_MARGIN 3e-6F

/* One value for each entry of a page. No value is negative. */
typedef float index_row[INDEX_FANOUT];

/* How to compute an upper bound on a task class's local scores from the rows of a page. */
struct bound_plan {
    size_t axis_count, free_count, formula_count;
    /* An axis is the fraction of a resource that is in use once the task is added. */
    struct bound_axis {
        uint8_t fraction_row, inverse_row;
        bool must_fit;
        float request;
    } axes[MAX_AXES];
    /* A request that must fit, for a resource that is no axis. */
    struct free_check {
        uint8_t row;
        float request;
    } frees[MAX_FREE_CHECKS];
    struct bound_formula {
        enum usage_formula kind;
        int32_t weight;
        uint8_t count, axes[MAX_AXES];
        float weights[MAX_AXES];
    } formulas[MAX_FORMULAS];
    /* A second bound on the sum of the formulas, if `has_planes` is set: the lower of two linear
     * functions of two axes. */
    bool has_planes;
    uint8_t plane_axes[2];
    float plane_base, slopes[2][2];
    int32_t constant; /* the bound on all scores that have no formula */
};

/* A sort key for an entry or a node. From the highest bits down, it has the total score plus one,
 * the lowest node id inverted, and the entry's lane. Higher is better, and 0 means none. */
typedef uint64_t rank;

static inline rank rank_of(int64_t total, node_id node)
{
    return (uint64_t)(total + 1) << 29 | (uint64_t)(MAX_NODES - 1 - node) << 5;
}

static inline node_id rank_node(rank of)
{
    return MAX_NODES - 1 - (node_id)(of >> 5) % MAX_NODES;
}

static inline int64_t rank_total(rank of)
{
    return (int64_t)(of >> 29) - 1;
}

/* `lows` and `highs` are a page's rows of lowest and highest values, and `lanes` has a bit for each
 * entry to look at. */
struct index_kernels {
    /* Writes each lane's bound. */
    void (*bound)(const struct bound_plan *plan, const index_row *lows, const index_row *highs,
                  uint32_t lanes, int32_t *bounds);
    /* Returns the rank of the best lane, given the bound and the lowest node id of each. */
    rank (*best)(const int32_t *bounds, const node_id *first);
    /* Writes the lowest and highest value of each of `count` rows to lane `to` of the last two
     * arguments. Returns the lowest of `first`. */
    node_id (*summarize)(const node_id *first, const index_row *lows, const index_row *highs,
                         size_t count, uint32_t lanes, size_t to, index_row *least,
                         index_row *most);
    /* Returns the lanes where the requests fit on every node, and writes those where they may fit
     * on some. */
    uint32_t (*fit)(const struct bound_plan *plan, const index_row *lows, const index_row *highs,
                    uint32_t *may_fit);
    /* Sorts one key for each lane. The keys are distinct, and below 2^63. */
    void (*sort)(const uint64_t *keys, uint64_t *sorted);
};

#endif
