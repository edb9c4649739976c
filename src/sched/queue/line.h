/* Who waits, and whose turn is next.
 *
 * Time goes in rounds. A job or task whose turn fails is parked, and blocks nobody unless the
 * policy says so; the next round gives all of them another. */
#ifndef SCHED_QUEUE_LINE_H
#define SCHED_QUEUE_LINE_H

#include "sched/queue/tree.h"

/* Puts a pending task in its job's line, where it stays until it is placed or removed. A meek one
 * evicts only by priority, which is what keeps evictions from going round in a circle. */
stow_status line_add(struct share *share, task_id task, bool is_meek);
void line_remove(struct share *share, task_id task);
bool line_has(const struct share *share, task_id task);
bool line_is_meek(const struct share *share, task_id task);

/* Also ends what has been held for too long. */
stow_status line_begin_round(struct share *share);
/* NULL when the round is over. */
struct job *line_next(struct share *share);
/* The job's best waiter that is not parked, or NULL. Lent until the line changes. */
const struct waiter *line_first(struct job *job);
/* That of its best waiter, as of now. */
int64_t line_precedence(struct job *job);
/* Whether a turn would find something to do. */
bool line_has_business(struct job *job);
stow_status line_park_first(struct job *job);
void line_park(struct job *job);
void line_empty(struct job *job);
/* Empties every line. */
void line_clear(struct share *share);

struct waiter waiter_of(const struct cluster *cluster, task_id task);
/* For qsort: higher priority, then precedence, then arrival. */
int waiter_order(const void *left, const void *right);

static inline void line_wake_by(struct share *share, int64_t time)
{
    share->wake_at = time < share->wake_at ? time : share->wake_at;
}

#endif
