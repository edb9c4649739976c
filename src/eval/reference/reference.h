/* Slow, obvious reference implementations, which tests and benchmarks compare the fast code with.
 *
 * This header declares the reference for the engine and its plugins. It reads only the nodes'
 * definitions and where each task is. It uses no column, index, counter, cache, SIMD kernel or
 * transaction, and it computes in integers wherever kube-scheduler does.
 *
 *   state.c        a copy of where each task is, and counting in that copy
 *   filter.c       the filters
 *   score.c        kube-scheduler's scores
 *   nomad_score.c  Nomad's scores
 *   choose.c       choosing a node, and preemption
 *
 * The other headers here have the references for other parts:
 *
 *   tree.h         the queue tree
 *   offers.h       the Mesos offer allocator
 *   aurora.h       the Aurora scheduler */
#ifndef EVAL_REFERENCE_REFERENCE_H
#define EVAL_REFERENCE_REFERENCE_H

#include "base/core/bits.h"
#include "base/util/must.h"
#include "sched/plugins/profiles.h"

/* A copy of where every task is, which can be changed without changing the cluster. */
struct reference {
    const struct cluster *cluster;
    task_id task;     /* the task being placed */
    node_id *node_of; /* indexed by task */
    struct task_ids {
        task_id *at;
        size_t count, capacity;
    } * on_node;
    /* Cached results, which are kept until a task moves, so that checking every node is not
     * quadratic. */
    struct map counts;
    struct reference_terms {
        const struct affinity_term **at;
        size_t count, capacity;
    } terms;
    bool has_terms;
};

struct reference reference_create(const struct cluster *cluster, task_id task);
void reference_free(struct reference *reference);
/* Moves a task in the copy. `to` may be NO_NODE. */
void reference_move(struct reference *reference, task_id task, node_id to);

/* The result of the filters on one node. A rejection is resolvable if evictions might help. */
enum reference_fit {
    REFERENCE_FITS,
    REFERENCE_RESOLVABLE,
    REFERENCE_UNRESOLVABLE,
};

/* Runs the filters in the table of filter.c on a node. Any other filter (load, shared devices, and
 * Nomad's ports, devices and cores) counts as passing. Ignores holds. */
enum reference_fit reference_filter(struct reference *reference, node_id node);
/* Writes the total score of each of `nodes`, which must be all the feasible nodes. */
void reference_score(struct reference *reference, const node_id *nodes, size_t count,
                     int64_t *totals);

/* Returns how far the chosen node's score is below the best, for a profile that averages scores.
 * Those scores agree with the engine's only to about 1e-13, so the nodes themselves cannot be
 * compared. The gap is infinite if the task does not fit on `chosen`, or if `chosen` is NO_NODE and
 * the task fits somewhere. */
double reference_score_gap(const struct cluster *cluster, task_id task, node_id chosen);

/* Returns the node that choose_node() should choose. */
node_id reference_choose(const struct cluster *cluster, task_id task);
/* Returns the node that preemption should choose, and writes its victims, most important first. The
 * caller frees `out`. */
node_id reference_preempt(const struct cluster *cluster, task_id task, struct task_ids *out);

/* Returns the first node whose tasks request more of a resource than it has, or NO_NODE. */
node_id reference_find_overfilled(const struct cluster *cluster);

/* The remaining declarations are only for the files of this folder. */

label_list reference_labels(const struct reference *reference, node_id node);
int64_t reference_used(const struct reference *reference, node_id node, int64_t resource);

/* Asks for the number of bound tasks on the nodes in `scope`, grouped by their node's value of
 * `key`. If `term` is set, the tasks that have that affinity term are counted, and otherwise the
 * tasks that `tasks` matches. `cache_key` is any address that is unique to the query. */
struct reference_count_query {
    const void *cache_key;
    selector tasks;
    const struct affinity_term *term;
    const char *key;
    const matcher *scope;
};

struct reference_counts {
    struct map by_value; /* value -> count, for every value that a node in scope has */
    int64_t total, least;
};

const struct reference_counts *reference_count(struct reference *reference,
                                               struct reference_count_query query);
int64_t reference_count_at(struct reference *reference, struct reference_count_query query,
                           node_id node);
/* Returns the distinct affinity terms of bound tasks that match the task being placed. */
const struct reference_terms *reference_matching_terms(struct reference *reference);

#endif
