/* Implements transactions on top of the undo entries of undo.h. */
#include "sched/engine/transaction.h"

#include "sched/engine/undo.h"

#include <assert.h>

struct transaction transaction_begin(struct cluster *cluster)
{
    cluster->transaction_depth++;
    return (struct transaction){cluster->undo.count, cluster->journal.head};
}

void transaction_commit(struct cluster *cluster)
{
    assert(cluster->transaction_depth);
    if (--cluster->transaction_depth)
        return;
    EACH_IN (i, &cluster->undo)
        if (cluster->undo.at[i].kind == UNDO_REMOVE)
            apply_release(cluster, cluster->undo.at[i].task);
    cluster->undo.count = 0;
}

static void revert(struct cluster *cluster, const struct undo *entry)
{
    switch (entry->kind) {
    case UNDO_NODE:
        apply_node(cluster, entry->node, entry->atom);
        break;
    case UNDO_DISABLE:
        apply_disabled(cluster, entry->node, entry->number != 0);
        break;
    case UNDO_ADD:
        apply_removed(cluster, entry->task, true);
        apply_release(cluster, entry->task);
        break;
    case UNDO_REMOVE:
        apply_removed(cluster, entry->task, false);
        break;
    case UNDO_BIND:
        apply_unbind(cluster, entry->task);
        break;
    case UNDO_UNBIND:
        apply_bind(cluster, entry->task, entry->node, entry->atom);
        break;
    case UNDO_HOLD:
        apply_hold(cluster, entry->task, entry->node, entry->number, entry->atom);
        break;
    case UNDO_ARRIVAL:
    case UNDO_CREATED:
    case UNDO_STARTED:
        apply_age(cluster, entry);
        break;
    case UNDO_SHARED_POOLS:
        apply_shared_pools(cluster, entry->atom);
        break;
    case UNDO_PIN:
        apply_pin(cluster, ((const struct grant *)entry->atom)->claim, entry->atom);
        break;
    case UNDO_UNPINNED:
        apply_pin(cluster, entry->atom, NULL);
        break;
    case UNDO_BUDGET:
        apply_budget(cluster, entry->atom, entry->number);
        break;
    }
}

void transaction_rollback(struct cluster *cluster, struct transaction transaction)
{
    assert(cluster->transaction_depth && transaction.undo_count <= cluster->undo.count);
    while (cluster->undo.count > transaction.undo_count)
        revert(cluster, &cluster->undo.at[--cluster->undo.count]);
    journal_cancel(&cluster->journal, transaction.journal_head);
    cluster->transaction_depth--;
}

stow_status transaction_end(struct cluster *cluster, struct transaction transaction,
                            stow_status status)
{
    if (status == STOW_OK)
        transaction_commit(cluster);
    else
        transaction_rollback(cluster, transaction);
    return status;
}

size_t transaction_count_binds(const struct cluster *cluster, struct transaction transaction)
{
    size_t count = 0;
    for (size_t i = transaction.undo_count; i < cluster->undo.count; i++) {
        const struct undo *entry = &cluster->undo.at[i];
        const struct task *task = entry->kind == UNDO_BIND ? task_at(cluster, entry->task) : NULL;
        count += task && task->node != NO_NODE && !task->terminating;
    }
    return count;
}
