/* The slow, obvious twin of the engine, for tests and for checking benchmarks.
 *
 * It reads only nodes' definitions and where each task is. It uses no column, index, counter,
 * cache, kernel or transaction, and does its own sums in integers where upstream does. */
#ifndef EVAL_REFERENCE_REFERENCE_H
#define EVAL_REFERENCE_REFERENCE_H

#include "base/core/bits.h"
#include "base/util/must.h"
#include "sched/plugins/profiles.h"

/* A copy of where every task is, which the twin can change. */
struct reference {
    const struct cluster *cluster;
    task_id task;     /* the one being placed */
    node_id *node_of; /* by task */
    struct task_ids {
        task_id *at;
        size_t count, capacity;
    } * on_node;
    /* Remembered until a task moves, so that judging every node is not quadratic. */
    struct map counts;
    struct reference_terms {
        const struct affinity_term **at;
        size_t count, capacity;
    } terms;
    bool has_terms;
};

struct reference reference_create(const struct cluster *cluster, task_id task);
void reference_free(struct reference *reference);
/* `to` may be NO_NODE. */
void reference_move(struct reference *reference, task_id task, node_id to);

enum reference_fit {
    REFERENCE_FITS,
    REFERENCE_RESOLVABLE,
    REFERENCE_UNRESOLVABLE,
};

/* Holds apart. */
enum reference_fit reference_filter(struct reference *reference, node_id node);
/* The total score of each of the feasible nodes. */
void reference_score(struct reference *reference, const node_id *nodes, size_t count,
                     int64_t *totals);

/* Under a profile that averages, scores agree with the engine's to about 1e-13. So this says how
 * far a chosen node is from the best: infinite if it does not fit, or if it is NO_NODE and some
 * node does. */
double reference_score_gap(const struct cluster *cluster, task_id task, node_id chosen);

/* As choose_node(). */
node_id reference_choose(const struct cluster *cluster, task_id task);
/* As preempt_find(). The victims come in the policy's order; the caller frees them. */
node_id reference_preempt(const struct cluster *cluster, task_id task, struct task_ids *out);

/* The first node on which the tasks request more of something than it has, or NO_NODE. */
node_id reference_find_overfilled(const struct cluster *cluster);

/* The rest is shared by the twin's own files. */

label_list reference_labels(const struct reference *reference, node_id node);
int64_t reference_used(const struct reference *reference, node_id node, int64_t resource);

/* Bound tasks on nodes in `scope`, by their node's value of `key`. A task counts if `tasks`
 * matches it, or if `term` is given and it has that. `cache_key` is an address of the question's
 * own. */
struct reference_count_query {
    const void *cache_key;
    selector tasks;
    const struct affinity_term *term;
    const char *key;
    const matcher *scope;
};

struct reference_counts {
    struct map by_value; /* has every value that a node in scope has */
    int64_t total, least;
};

const struct reference_counts *reference_count(struct reference *reference,
                                               struct reference_count_query question);
int64_t reference_count_at(struct reference *reference, struct reference_count_query question,
                           node_id node);
/* The distinct terms of bound tasks that match the task being placed. */
const struct reference_terms *reference_matching_terms(struct reference *reference);

#endif
