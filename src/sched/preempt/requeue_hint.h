/* Keeps watch for a task that fits nowhere, and tells when trying it again would get somewhere.
 * A full cluster therefore costs nothing, and a change costs a look at the node that it touched. */
#ifndef SCHED_PREEMPT_REQUEUE_HINT_H
#define SCHED_PREEMPT_REQUEUE_HINT_H

#include "sched/engine/cluster.h"

/* What was last true of a task that had no way in. One serves all the tasks of a group. */
struct requeue_hint {
    uint64_t position; /* in the journal */
    bool is_local;     /* each node's refusal depended on that node alone */
};

/* For a task that has just failed to fit. It has also failed to preempt, or else holds a node where
 * its victims are leaving. */
stow_status requeue_hint_begin(struct requeue_hint *requeue_hint, struct cluster *cluster,
                               task_id task);

/* Whether the task now fits, or has reason to preempt anew. If not, the vigil moves on. */
stow_status requeue_hint_check(struct requeue_hint *requeue_hint, struct cluster *cluster,
                               task_id task, bool *helped);

#endif
