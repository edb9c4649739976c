/* Reservations: a task or gang that has waited too long holds the nodes that are nearest to having
 * room for it, so that what finishes there is not taken by others.
 *
 * Only a few have one at a time, in order of priority and then age, so the oldest always gets its
 * pick. Each is made anew once in every wait. */
#ifndef SCHED_QUEUE_RESERVATION_H
#define SCHED_QUEUE_RESERVATION_H

#include "sched/engine/hold.h"
#include "sched/queue/attempt.h"

/* The expiry of a hold tells its reservation's slot. */
#define RESERVED_UNTIL(slot) (NEVER - 1 - (int64_t)(slot))

/* By a reservation or a booking, and not as a nominee. */
static inline bool task_is_reserving(const struct cluster *cluster, const struct task *task)
{
    int64_t expiry = task_hold_expiry(cluster, task);
    return (expiry != NEVER && expiry > RESERVED_UNTIL(MAX_RESERVATIONS)) ||
           task_booked_from(cluster, task) != NEVER;
}

/* Whether the attempt's members have waited long enough, and whether they have a reservation. */
bool reservation_is_due(const struct attempt *a);
bool reservation_exists(const struct attempt *a);
/* For an attempt that has failed for lack of room. `changed` is set if others have lost a hold. */
stow_status reservation_make_if_due(struct attempt *a, bool *changed);
/* Ends the reservation of the attempt's members, if they have one. */
stow_status reservation_cancel(struct attempt *a, bool *changed);

/* An attempt that is within what its queue deserves must not be kept out by the reservations of
 * queues that would only borrow, nor of its juniors in its own. No attempt must be by one that
 * waits for a limit which it is not under. This lifts those holds, and adds them to `lifted`, with
 * their slots as `preemptor`. */
stow_status reservations_suspend(struct attempt *a, struct move_list *suspended);
/* Puts them back, but not where the attempt has evicted for room that they would take. */
stow_status reservations_restore(const struct attempt *a, const struct move_list *suspended);

#endif
