/* Applies the parts of a move that several steps of scheduling share. */
#include "sched/queue/move.h"

#include "base/core/error.h"

stow_status move_hold_node(struct cluster *cluster, const struct move *member, int64_t expires)
{
    if (task_at(cluster, member->task)->node != NO_NODE)
        TRY(task_unbind(cluster, member->task));
    return task_hold_with_grants(cluster, member->task, member->node, expires, member->grants);
}

stow_status victim_spend_budgets(struct cluster *cluster, task_id victim, int count)
{
    const struct task *task = task_at(cluster, victim);
    for (size_t i = 0; !task->terminating && i < list_count(task->group->budgets); i++)
        TRY(budget_set(cluster, task->group->budgets[i],
                       budget_left(cluster, task->group->budgets[i]) - count));
    return STOW_OK;
}
