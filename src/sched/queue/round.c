/* Begins rounds, and walks down the queue tree to the job that is next. */
#include "sched/queue/round.h"

#include "base/core/error.h"
#include "sched/queue/backfill.h"
#include "sched/queue/order.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/vacancy.h"

stow_status round_begin(struct queue_tree *tree)
{
    tree->version++;
    tree->rounds++;
    tree->wake_at = NEVER;
    tree->is_stopped = false;
    TRY(backfill_begin_round(tree));
    while (tree->parked.count)
        TRY(pending_unpark(
            CONTAINER_OF(tree->parked.at[tree->parked.count - 1], struct job, in_parked)));
    if (!tree->job_count)
        return STOW_OK;
    TRY(vacancies_close_ended(tree));
    tree->are_amounts_stale = true; /* tasks outside all queues may have come or gone */
    queue_tree_refresh(tree);
    for (struct heap_entry *first;
         (first = heap_first(&tree->holding)) && first->rank <= tree->cluster->now;) {
        struct job *job = CONTAINER_OF(first, struct job, in_holding);
        TRY(placeholders_remove(job));
        job->progress.has_had_minimum = true;
        order_mark_stale(tree, &job->entity);
        heap_remove(first);
    }
    return STOW_OK;
}

struct job *round_next_job(struct queue_tree *tree)
{
    if (tree->is_stopped)
        return NULL;
    if (!tree->job_count)
        return pending_first(&tree->default_job) ? &tree->default_job : NULL;
    for (;;) {
        queue_tree_refresh(tree);
        struct sched_entity *entity = &tree->root.entity;
        while (!entity->is_job && ((struct queue *)entity)->ready.count)
            entity = CONTAINER_OF(heap_first(&((struct queue *)entity)->ready), struct sched_entity,
                                  in_ready);
        struct job *job = entity->is_job ? (struct job *)entity : NULL;
        if (!job || job_has_work(job))
            return job;
        /* The order was out of date, because the engine does not report when a task of the default
         * job is removed. */
        order_mark_stale(tree, entity);
    }
}
