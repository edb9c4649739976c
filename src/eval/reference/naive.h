/* The slow, obvious twin of the engine, for tests and for checking benchmarks.
 *
 * It reads only nodes' definitions and where each task is. It uses no column, index, counter,
 * cache, kernel or transaction, and does its own sums in integers where upstream does. */
#ifndef EVAL_REFERENCE_NAIVE_H
#define EVAL_REFERENCE_NAIVE_H

#include "base/core/bits.h"
#include "base/util/must.h"
#include "sched/plugins/profiles.h"

/* A copy of where every task is, which the twin can change. */
struct naive {
    const struct cluster *cluster;
    task_id task;     /* the one being placed */
    node_id *node_of; /* by task */
    struct task_ids {
        task_id *at;
        size_t count, room;
    } * on_node;
    /* Remembered until a task moves, so that judging every node is not quadratic. */
    struct map counts;
    struct naive_terms {
        const struct term **at;
        size_t count, room;
    } terms;
    bool has_terms;
};

struct naive naive_create(const struct cluster *cluster, task_id task);
void naive_free(struct naive *naive);
/* `to` may be NO_NODE. */
void naive_move(struct naive *naive, task_id task, node_id to);

enum naive_fit {
    NAIVE_FITS,
    NAIVE_CURABLE,
    NAIVE_HOPELESS,
};

/* Holds apart. */
enum naive_fit naive_filter(struct naive *naive, node_id node);
/* The total score of each of the feasible nodes. */
void naive_score(struct naive *naive, const node_id *nodes, size_t count, int64_t *totals);

/* Under a profile that averages, scores agree with the engine's to about 1e-13. So this says how
 * far a chosen node is from the best: infinite if it does not fit, or if it is NO_NODE and some
 * node does. */
double naive_shortfall(const struct cluster *cluster, task_id task, node_id chosen);

/* As choose_node(). */
node_id naive_choose(const struct cluster *cluster, task_id task);
/* As preempt_find(). The victims come in the policy's order; the caller frees them. */
node_id naive_preempt(const struct cluster *cluster, task_id task, struct task_ids *out);

/* The first node on which the tasks request more of something than it has, or NO_NODE. */
node_id naive_find_overfilled(const struct cluster *cluster);

/* The rest is shared by the twin's own files. */

label_list naive_labels(const struct naive *naive, node_id node);
int64_t naive_used(const struct naive *naive, node_id node, int64_t resource);

/* Bound tasks on nodes in `scope`, by their node's value of `key`. A task counts if `tasks`
 * matches it, or if `term` is given and it has that. `name` is an address of the question's own. */
struct naive_question {
    const void *name;
    selector tasks;
    const struct term *term;
    const char *key;
    const matcher *scope;
};

struct naive_counts {
    struct map by_value; /* has every value that a node in scope has */
    int64_t total, least;
};

const struct naive_counts *naive_count(struct naive *naive, struct naive_question question);
int64_t naive_count_at(struct naive *naive, struct naive_question question, node_id node);
/* The distinct terms of bound tasks that match the task being placed. */
const struct naive_terms *naive_terms_about(struct naive *naive);

#endif
