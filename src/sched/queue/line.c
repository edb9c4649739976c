/* `listed` says, for each task id, which arrival of it waits. A waiter that disagrees is out of
 * date and is dropped when it surfaces, so a task can leave the cluster without telling us. */
#include "sched/queue/line.h"

#include "base/core/error.h"
#include "base/core/mix.h"
#include "sched/queue/backfill.h"
#include "sched/queue/brevity.h"
#include "sched/queue/ledger.h"
#include "sched/queue/stand_in.h"

struct waiter waiter_of(const struct cluster *cluster, task_id task)
{
    const struct task *at = task_at(cluster, task);
    struct waiter waiter = {at->group->spec->priority, at->precedence, at->arrival, task};
    if (cluster->chance.seed) {
        waiter.priority = cluster->chance.ignores_priority ? 0 : waiter.priority;
        waiter.precedence = (int64_t)(mix(~cluster->chance.seed, at->arrival) >> 1);
    }
    return waiter;
}

int waiter_order(const void *left, const void *right)
{
    const struct waiter *a = left, *b = right;
    return a->priority != b->priority       ? ORDER(b->priority, a->priority)
           : a->precedence != b->precedence ? ORDER(a->precedence, b->precedence)
                                            : ORDER(a->arrival, b->arrival);
}

/* The waiter, in the place that the policy now gives it. */
static struct waiter ranked(const struct share *share, struct waiter waiter)
{
    if (share->policy.favours_short && share->longest_allowance && !share->cluster->chance.seed)
        waiter.precedence = brevity_precedence(share, waiter.task);
    return waiter;
}

int64_t line_precedence(struct job *job)
{
    return line_first(job) ? ranked(job->share, *line_first(job)).precedence : 0;
}

static void close_up(struct waiter_line *line)
{
    line->count -= line->gone;
    memmove(line->at, line->at + line->gone, line->count * sizeof *line->at);
    line->gone = 0;
}

static bool push(struct waiter_line *line, struct waiter waiter)
{
    if (!vec_push(line, waiter))
        return false;
    if (line->count == 1 ||
        (!line->is_heap && waiter_order(&line->at[line->count - 2], &waiter) < 0)) {
        line->is_heap = false;
        return true;
    }
    if (line->gone)
        close_up(line); /* what is sorted is a heap */
    line->is_heap = true;
    size_t at = line->count - 1;
    for (; at && waiter_order(&waiter, &line->at[(at - 1) / 2]) < 0; at = (at - 1) / 2)
        line->at[at] = line->at[(at - 1) / 2];
    line->at[at] = waiter;
    return true;
}

/* The last one nearly always belongs at the bottom, so the hole goes there first. */
static void pop_heap(struct waiter_line *heap)
{
    struct waiter last = heap->at[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child +=
            child + 1 < heap->count && waiter_order(&heap->at[child + 1], &heap->at[child]) < 0;
        heap->at[at] = heap->at[child];
    }
    for (; at && waiter_order(&last, &heap->at[(at - 1) / 2]) < 0; at = (at - 1) / 2)
        heap->at[at] = heap->at[(at - 1) / 2];
    heap->at[at] = last;
}

static void pop(struct waiter_line *line)
{
    if (line->is_heap)
        pop_heap(line);
    else if (2 * ++line->gone >= line->count)
        close_up(line);
}

bool line_has(const struct share *share, task_id task)
{
    const struct task *at = task_at(share->cluster, task);
    return task < share->listed.count && share->listed.at[task] >> 1 == at->arrival + 1 &&
           at->group && !at->removed && at->node == NO_NODE;
}

bool line_is_meek(const struct share *share, task_id task)
{
    return line_has(share, task) && share->listed.at[task] & 1;
}

static bool is_current(const struct share *share, const struct waiter *waiter)
{
    return task_at(share->cluster, waiter->task)->arrival == waiter->arrival &&
           line_has(share, waiter->task);
}

stow_status line_add(struct share *share, task_id task, bool is_meek)
{
    struct job *job = share_job_of(share, task);
    if (!vec_reserve(&share->listed, (size_t)task + 1))
        return STOW_ENOMEM;
    while (share->listed.count <= task)
        vec_put(&share->listed, 0);
    if (share->policy.favours_short)
        brevity_note_arrival(share, task);
    if (!line_has(share, task) &&
        !push(&job->waiting, ranked(share, waiter_of(share->cluster, task))))
        return STOW_ENOMEM;
    share->listed.at[task] = (task_at(share->cluster, task)->arrival + 1) << 1 | is_meek;
    job_wake(job);
    return STOW_OK;
}

void line_remove(struct share *share, task_id task)
{
    if (task < share->listed.count)
        share->listed.at[task] = 0;
    order_touch(share, &share_job_of(share, task)->account);
}

const struct waiter *line_first(struct job *job)
{
    struct waiter_line *line = &job->waiting;
    while (line->count && !is_current(job->share, &line->at[line->gone]))
        pop(line);
    return line->count ? &line->at[line->gone] : NULL;
}

bool line_has_business(struct job *job)
{
    return job->bids || line_first(job) || !job->progress.is_admitted || stand_ins_resume(job);
}

struct job *line_next(struct share *share)
{
    if (share->is_stopped)
        return NULL;
    if (!share->job_count)
        return line_first(&share->loose) ? &share->loose : NULL;
    for (;;) {
        share_refresh(share);
        struct account *account = &share->root.account;
        while (!account->is_job && ((struct queue *)account)->ready.count)
            account = OWNER_OF(heap_first(&((struct queue *)account)->ready), struct account, turn);
        struct job *job = account->is_job ? (struct job *)account : NULL;
        if (!job || line_has_business(job))
            return job;
        order_touch(share, account); /* a loose task has gone, which no ledger reports */
    }
}

static void note_parked(struct job *job)
{
    if (!job->parking.heap) /* its place in the heap was reserved with the job */
        heap_add(&job->share->parked, &job->parking, 0, 0);
    order_touch(job->share, &job->account);
}

stow_status line_park_first(struct job *job)
{
    if (!vec_push(&job->parked, job->waiting.at[job->waiting.gone]))
        return STOW_ENOMEM;
    pop(&job->waiting);
    note_parked(job);
    return STOW_OK;
}

void line_park(struct job *job)
{
    job->is_parked = true;
    note_parked(job);
}

static stow_status unpark(struct job *job)
{
    if (!vec_reserve(&job->waiting, job->waiting.count + job->parked.count))
        return STOW_ENOMEM;
    EACH_IN (i, &job->parked)
        if (is_current(job->share, &job->parked.at[i]))
            push(&job->waiting, ranked(job->share, job->parked.at[i]));
    job->parked.count = 0;
    job->is_parked = false;
    heap_remove(&job->parking);
    order_touch(job->share, &job->account);
    return STOW_OK;
}

stow_status line_begin_round(struct share *share)
{
    share->version++;
    share->wake_at = NEVER;
    share->is_stopped = false;
    TRY(backfill_begin_round(share));
    while (share->parked.count)
        TRY(unpark(OWNER_OF(share->parked.at[share->parked.count - 1], struct job, parking)));
    if (!share->job_count)
        return STOW_OK;
    share->are_amounts_stale = true; /* tasks in no queue may have come or gone */
    share_refresh(share);
    for (struct heap_entry *first;
         (first = heap_first(&share->holding)) && first->rank <= share->cluster->now;) {
        struct job *job = OWNER_OF(first, struct job, holding);
        TRY(stand_ins_dismiss(job));
        job->progress.has_had_minimum = true;
        order_touch(share, &job->account);
        heap_remove(first);
    }
    return STOW_OK;
}

static void unlist(struct share *share, const struct waiter *waiter)
{
    if (waiter->task < share->listed.count &&
        share->listed.at[waiter->task] >> 1 == waiter->arrival + 1)
        share->listed.at[waiter->task] = 0;
}

void line_empty(struct job *job)
{
    struct share *share = job->share;
    for (size_t i = job->waiting.gone; i < job->waiting.count; i++)
        unlist(share, &job->waiting.at[i]);
    EACH_IN (i, &job->parked)
        unlist(share, &job->parked.at[i]);
    job->waiting.count = job->waiting.gone = job->parked.count = 0;
    heap_remove(&job->parking);
    job_wake(job);
}

static void clear_under(struct queue *queue)
{
    EACH_CHILD (child, queue) {
        if (child->is_job)
            line_empty((struct job *)child);
        else
            clear_under((struct queue *)child);
    }
}

void line_clear(struct share *share)
{
    clear_under(&share->root);
    share->listed.count = 0;
}
