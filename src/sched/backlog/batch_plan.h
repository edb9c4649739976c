/* Packs the tasks that wait in a queue tree as one batch.
 *
 * The tasks are first placed one at a time, as always. Only if that leaves some without room are
 * the others repacked (repack.h). Scheduling cycles still place every task, so priorities, queues,
 * limits and gangs decide as before, and the batch only tells them where the room is. */
#ifndef SCHED_BACKLOG_BATCH_PLAN_H
#define SCHED_BACKLOG_BATCH_PLAN_H

#include "sched/binpack/binpack.h"
#include "sched/queue/plan.h"

enum {
    /* The most work for one batch. Predictions and the live scheduler have the same budget and the
     * same limits, so that one does not promise what the other cannot find. */
    MAX_BATCH_WORK = 250 * BINPACK_WORK_PER_MS,
    MAX_BATCH_TASKS = 10000,
    MAX_BATCH_TASKS_TIMES_NODES = 5000000,
};

/* Returns whether planning this many tasks would delay their binds too much. */
static inline bool batch_is_too_large(const struct cluster *cluster, size_t tasks)
{
    return tasks > MAX_BATCH_TASKS || tasks * cluster->node_count > MAX_BATCH_TASKS_TIMES_NODES;
}

/* Works like plan_run(), and then repacks the tasks that this call has placed. Only tasks whose
 * arrival is below `arrived_before` take part. */
stow_status batch_plan_run(struct plan *plan, int64_t most_work, uint64_t arrived_before);

/* Looks ahead, for a scheduler that cannot take a placement back. If the pending `tasks` fit better
 * as a batch, it puts all their nodes in `planned` (see planned_node.h). It sorts `tasks`, and
 * leaves the cluster as it was. */
void batch_plan_ahead(struct queue_tree *tree, struct pending_list *tasks, struct map *planned);

#endif
