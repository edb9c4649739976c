/* Who waits, and whose turn is next.
 *
 * Time goes in rounds. A job or task whose turn fails is parked, and blocks nobody unless the
 * policy says so; the next round gives all of them another. */
#ifndef SCHED_QUEUE_PENDING_H
#define SCHED_QUEUE_PENDING_H

#include "sched/queue/tree.h"

/* Puts a pending task in its job's line, where it stays until it is placed or removed. A meek one
 * evicts only by priority, which is what keeps evictions from going round in a circle. */
stow_status pending_add(struct queue_tree *tree, task_id task, bool was_evicted);
void pending_remove(struct queue_tree *tree, task_id task);
bool pending_contains(const struct queue_tree *tree, task_id task);
bool pending_was_evicted(const struct queue_tree *tree, task_id task);

/* Also ends what has been held for too long. */
stow_status round_begin(struct queue_tree *tree);
/* NULL when the round is over. */
struct job *round_next_job(struct queue_tree *tree);
/* The job's best waiter that is not parked, or NULL. Lent until the line changes. */
const struct pending_task *pending_first(struct job *job);
/* That of its best waiter, as of now. */
int64_t pending_precedence(struct job *job);
/* Whether a turn would find something to do. */
bool job_has_work(struct job *job);
stow_status pending_park_first(struct job *job);
void pending_park_job(struct job *job);
void pending_clear_job(struct job *job);
/* Empties every line. */
void pending_clear_all(struct queue_tree *tree);

struct pending_task pending_task_of(const struct cluster *cluster, task_id task);
/* For qsort: higher priority, then precedence, then arrival. */
int pending_task_compare(const void *left, const void *right);

static inline void queue_tree_wake_by(struct queue_tree *tree, int64_t time)
{
    tree->wake_at = time < tree->wake_at ? time : tree->wake_at;
}

#endif
