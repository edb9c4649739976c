/* Reservations keep large tasks from starving. A task or gang that has waited too long holds the
 * nodes that are closest to having room for it, so that other tasks cannot take the room that
 * becomes free there.
 *
 * There are at most MAX_RESERVATIONS at a time. They go by seniority, so the most senior task
 * always gets nodes. Entitled jobs (entitlement.h) come first, by age, and then the others by
 * priority and age. A reservation chooses its nodes again every `reserve_after` seconds. */
#ifndef SCHED_QUEUE_RESERVATION_H
#define SCHED_QUEUE_RESERVATION_H

#include "sched/engine/hold.h"
#include "sched/queue/attempt.h"

/* The expiry time of a reservation's holds. It is never reached, and encodes the reservation's
 * slot, which is its index in the tree's `reservations`. An entitled job's holds are firm, and have
 * the expiry FIRM_UNTIL(slot) instead. */
#define RESERVED_UNTIL(slot) FIRM_UNTIL(FIRM_EXPIRIES + (slot))
_Static_assert(MAX_RESERVATIONS == FIRM_EXPIRIES, "Each slot has a firm expiry.");

/* Returns whether the task holds a node by a reservation or a backfill booking, as opposed to a
 * nomination. */
static inline bool task_is_reserving(const struct cluster *cluster, const struct task *task)
{
    int64_t expiry = task_hold_expiry(cluster, task);
    return (expiry != NEVER && expiry > RESERVED_UNTIL(MAX_RESERVATIONS)) ||
           task_booked_from(cluster, task) != NEVER;
}

/* Returns whether the attempt's members have waited long enough to reserve. */
bool reservation_is_due(const struct attempt *a);
/* Returns whether the attempt's members have a reservation. */
bool reservation_exists(const struct attempt *a);
/* Makes or renews a reservation for an attempt that has failed for lack of room, if it is due. Sets
 * `*changed` if that has released or weakened a hold. */
stow_status reservation_make_if_due(struct attempt *a, bool *changed);
/* Cancels the reservation of the attempt's members, if they have one, and then sets `*changed`. */
stow_status reservation_cancel(struct attempt *a, bool *changed);

/* Drops the holds of reservations that must not block this attempt, and lists them in `suspended`.
 * Each entry's `preemptor` member is reused to store the reservation's slot.
 *
 * An attempt that is within its queue's deserved amount is not blocked by reservations that would
 * borrow, nor by junior reservations in its own queue. No attempt is blocked by a reservation that
 * waits for the limit of a queue that the attempt is not under, or that has a lower priority in its
 * own queue. A partly running gang is blocked by none, since they may be waiting for it to end. */
stow_status reservations_suspend(struct attempt *a, struct move_list *suspended);
/* Restores the suspended holds, except where an attempt that has evicted needs their room. */
stow_status reservations_restore(const struct attempt *a, const struct move_list *suspended);

#endif
