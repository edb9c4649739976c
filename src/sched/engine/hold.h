/* Holds as others see them. A hold binds a task that is not its owner and does not outrank it:
 * that task must fit the node both with and without the owners on it. Scores ignore holds.
 *
 * A booking is a hold from some time on. It does not bind a task that will have ended by then, and
 * for any other, the tasks that will have ended are not in the way. */
#ifndef SCHED_ENGINE_HOLD_H
#define SCHED_ENGINE_HOLD_H

#include "sched/engine/task_class.h"

/* A booking's expiry tells when it begins. */
#define BOOKED_FROM(time) ((INT64_C(1) << 62) + (time))

/* Its hold has no end, since it has evicted for that room. */
static inline bool task_is_nominee(const struct cluster *cluster, const struct task *task)
{
    return task_hold_expiry(cluster, task) == NEVER;
}

/* When the task's booking begins, or NEVER if it has none. */
static inline int64_t task_booked_from(const struct cluster *cluster, const struct task *task)
{
    int64_t time = task_hold_expiry(cluster, task) - BOOKED_FROM(0);
    return time > -BOOKED_FROM(0) / 2 && time < BOOKED_FROM(0) / 2 ? time : NEVER;
}

/* Whether the owner's hold ranks as high as this priority. */
bool hold_outranks(const struct cluster *cluster, task_id owner, int64_t priority);
bool hold_blocks(const struct cluster *cluster, task_id owner, task_id asker);

/* Binds the owners whose holds on `node` bind `asker`, inside the caller's transaction. If all
 * are bookings, it also unbinds what will have ended by the first. */
stow_status holds_apply(struct cluster *cluster, task_id asker, node_id node);

/* Whether `asker`, whose shape is given, fits `node`, holds included. */
stow_status fits_with_holds(struct cluster *cluster, const struct task_class *class, task_id asker,
                            node_id node, bool *out);
/* As task_class_grants(), for a node that admits the asker. No hold there needs those parts. */
stow_status grants_with_holds(struct cluster *cluster, const struct task_class *class,
                              task_id asker, node_id node, LIST(struct grant) *out);

#endif
