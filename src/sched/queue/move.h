/* A move records that an attempt has placed a task on a node, or evicted a task from one. */
#ifndef SCHED_QUEUE_MOVE_H
#define SCHED_QUEUE_MOVE_H

#include "sched/queue/preemptor.h"

struct move {
    task_id task;
    node_id node;
    LIST(struct grant) grants;
    /* Only for a victim: */
    task_id preemptor; /* the task that the victim makes room for */
    enum evict_reason reason;
    bool goes_with_gang; /* the victim's whole gang is evicted */
    bool was_tried_for_reprieve;
};

struct move_list {
    struct move *at;
    size_t count, capacity;
};

/* Makes a placed task pending again, but holding its node and grants until `expires`. */
stow_status move_hold_node(struct cluster *cluster, const struct move *member, int64_t expires);
/* Subtracts `count` from each disruption budget that covers the victim. A task that is already
 * terminating spends nothing. */
stow_status victim_spend_budgets(struct cluster *cluster, task_id victim, int count);

#endif
