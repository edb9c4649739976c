/* How holds affect other tasks.
 *
 * A hold (see task_hold()) reserves capacity on a node for a pending task, the holder, like a
 * nominated node in Kubernetes. It blocks every other task of the same or a lower priority: such a
 * task must fit on the node both with and without the holders there. Scores ignore holds.
 *
 * A nomination is a hold that never expires. A task has one while it waits for its victims to
 * terminate. Placeholders (sched/queue/placeholder.h) have such holds too.
 *
 * A firm hold blocks tasks of every priority up to HIGHEST_USER_PRIORITY.
 *
 * A booking is a hold that begins at a future time, for backfilling. It does not block a task that
 * will have ended by then. For any other task, the bound tasks that will have ended by then are
 * treated as gone.
 *
 * Below, `incoming` is the task that is being placed. */
#ifndef SCHED_ENGINE_HOLD_H
#define SCHED_ENGINE_HOLD_H

#include "sched/engine/task_class.h"

/* Only the tasks that keep the cluster itself working have a higher priority. */
#define HIGHEST_USER_PRIORITY 1000000000

/* A booking is stored as a hold with this expiry, which encodes when the booking begins. */
#define BOOKED_FROM(time) ((INT64_C(1) << 62) + (time))

/* A firm hold is stored with one of a few expiries, which are never reached. */
#define FIRM_UNTIL(number) (NEVER - 1 - (int64_t)(number))
#define FIRM_EXPIRIES 8

static inline bool task_hold_is_firm(const struct cluster *cluster, const struct task *task)
{
    int64_t expiry = task_hold_expiry(cluster, task);
    return expiry != NEVER && expiry > FIRM_UNTIL(FIRM_EXPIRIES);
}

/* Returns whether the task's hold is a nomination. */
static inline bool task_is_nominated(const struct cluster *cluster, const struct task *task)
{
    return task_hold_expiry(cluster, task) == NEVER;
}

/* Returns when the task's booking begins, or NEVER if it has no booking. */
static inline int64_t task_booked_from(const struct cluster *cluster, const struct task *task)
{
    int64_t time = task_hold_expiry(cluster, task) - BOOKED_FROM(0);
    return time > -BOOKED_FROM(0) / 2 && time < BOOKED_FROM(0) / 2 ? time : NEVER;
}

/* Returns whether the holder's hold has at least this priority. */
bool hold_outranks(const struct cluster *cluster, task_id holder, int64_t priority);
/* Returns whether `incoming` must respect the holder's hold. */
bool hold_blocks(const struct cluster *cluster, task_id holder, task_id incoming);

/* Binds to `node` all holders whose holds there block `incoming`. If those holds are all bookings,
 * also unbinds the tasks that will have ended when the first booking begins. Call this in a
 * transaction, and roll it back afterwards. */
stow_status holds_apply(struct cluster *cluster, task_id incoming, node_id node);

/* Writes whether `incoming`, whose task class is `class`, fits on `node` with holds counted. */
stow_status fits_with_holds(struct cluster *cluster, const struct task_class *class,
                            task_id incoming, node_id node, bool *out);
/* Works like task_class_grants(), but avoids the grants that holds reserve. fits_with_holds() must
 * have accepted the node. */
stow_status grants_with_holds(struct cluster *cluster, const struct task_class *class,
                              task_id incoming, node_id node, LIST(struct grant) *out);

#endif
