/* Implements renew.h. */
#include "sched/engine/renew.h"

#include "base/core/error.h"
#include "sched/engine/undo.h"

#include <assert.h>

void apply_age(struct cluster *cluster, const struct undo *entry)
{
    struct task *task = &cluster->tasks.at[entry->task];
    if (entry->kind == UNDO_ARRIVAL)
        task->arrival = (uint64_t)entry->number & (UINT64_MAX >> (64 - ARRIVAL_BITS));
    else
        *(entry->kind == UNDO_CREATED ? &cluster->queueing.at[entry->task].created
                                      : &task->started) = entry->number;
}

static void set_age(struct cluster *cluster, struct undo change, int64_t old)
{
    if (change.number == old)
        return;
    apply_age(cluster, &change);
    change.number = old;
    undo_record(cluster, change);
}

stow_status task_renew(struct cluster *cluster, task_id id)
{
    const struct task *task = task_at(cluster, id);
    assert(!task->owner && !cluster->perturbation.order);
    if (!undo_reserve(cluster, 4) || !reserve_queueing(cluster, id))
        return STOW_ENOMEM;
    TRY(task_unbind(cluster, id));
    set_age(cluster, (struct undo){UNDO_ARRIVAL, id, .number = (int64_t)cluster->arrivals++},
            (int64_t)task->arrival);
    set_age(cluster, (struct undo){UNDO_CREATED, id, .number = cluster->now},
            task_created(cluster, task));
    set_age(cluster, (struct undo){UNDO_STARTED, id, .number = INT64_MAX}, task->started);
    return STOW_OK;
}
