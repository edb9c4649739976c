/* Places one member of an attempt, evicting if the attempt's mode allows it. */
#ifndef SCHED_QUEUE_MEMBER_H
#define SCHED_QUEUE_MEMBER_H

#include "sched/queue/attempt.h"

/* Binds the member to a node of the set `among`, or to any node if that is NULL, and unbinds its
 * victims. If it cannot, it changes nothing and sets the obstacle. */
stow_status member_place(struct attempt *a, task_id task, const uint64_t *among, bool *placed);
/* Binds the member to a node where it fits, and adds it to the attempt's `placed`. */
stow_status member_assign(struct attempt *a, task_id task, node_id node);
/* Sets `*out` unless the member, as things are, may evict no task on any of the nodes. */
stow_status member_may_evict_on(struct attempt *a, task_id task, const node_id *nodes, size_t count,
                                bool *out);
/* Call this once all members are placed. It spares the victims that were not needed, and writes
 * whether the reasons for evicting the others still hold. */
stow_status members_settle_victims(struct attempt *a, bool *are_justified);
/* Returns whether the members have more than one spec. */
bool members_are_mixed(const struct attempt *a);

/* Sets `*out` if two pending tasks look the same to every plugin, and neither holds a node. */
stow_status tasks_schedule_alike(struct cluster *cluster, task_id a, task_id b, bool *out);
/* Sets `*out` if binding other tasks can only take nodes from this one, and never open any to it as
 * affinity and spreading can. */
stow_status task_only_conflicts(struct cluster *cluster, task_id task, bool *out);

#endif
