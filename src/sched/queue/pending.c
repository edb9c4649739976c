/* Entries are removed from a pending queue lazily. For each task id, the tree's `pending_arrivals`
 * holds the arrival number of the task that is pending under that id: the number plus one, shifted
 * left, with `was_evicted` in the low bit. An entry that disagrees is out of date, and is dropped
 * when it reaches the front. A task can therefore leave the cluster without notice. */
#include "sched/queue/pending.h"

#include "base/core/error.h"
#include "base/core/mix.h"
#include "sched/queue/order.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/sjf.h"

struct pending_task pending_task_of(const struct cluster *cluster, task_id task)
{
    const struct task *at = task_at(cluster, task);
    struct pending_task pending = {at->group->spec->priority,
                                   task_queueing(cluster, task).precedence, at->arrival, task};
    if (cluster->perturbation.shuffle_seed) {
        pending.priority = cluster->perturbation.ignores_priority ? 0 : pending.priority;
        pending.precedence = (int64_t)(mix(~cluster->perturbation.shuffle_seed, at->arrival) >> 1);
    }
    return pending;
}

int pending_task_compare(const void *left, const void *right)
{
    const struct pending_task *a = left, *b = right;
    return a->priority != b->priority       ? ORDER(b->priority, a->priority)
           : a->precedence != b->precedence ? ORDER(a->precedence, b->precedence)
                                            : ORDER(a->arrival, b->arrival);
}

/* Returns the entry with the precedence that the tree's policy gives it now. */
static struct pending_task with_current_precedence(const struct queue_tree *tree,
                                                   struct pending_task pending)
{
    if (tree->policy.shortest_job_first && tree->longest_time_limit &&
        !tree->cluster->perturbation.shuffle_seed)
        pending.precedence = sjf_precedence(tree, pending.task);
    return pending;
}

int64_t pending_precedence(struct job *job)
{
    return pending_first(job) ? with_current_precedence(job->tree, *pending_first(job)).precedence
                              : 0;
}

/* Moves the entries of a FIFO queue to the start of its array. */
static void compact(struct pending_queue *queue)
{
    queue->count -= queue->head;
    memmove(queue->at, queue->at + queue->head, queue->count * sizeof *queue->at);
    queue->head = 0;
}

static bool push(struct pending_queue *queue, struct pending_task pending)
{
    if (!vec_push(queue, pending))
        return false;
    if (queue->count == 1 ||
        (!queue->is_heap && pending_task_compare(&queue->at[queue->count - 2], &pending) < 0)) {
        queue->is_heap = false;
        return true;
    }
    if (queue->head)
        compact(queue); /* a sorted array is already a heap */
    queue->is_heap = true;
    size_t at = queue->count - 1;
    for (; at && pending_task_compare(&pending, &queue->at[(at - 1) / 2]) < 0; at = (at - 1) / 2)
        queue->at[at] = queue->at[(at - 1) / 2];
    queue->at[at] = pending;
    return true;
}

/* Removes the heap's first entry. The last entry nearly always belongs at the bottom, so the hole
 * is moved all the way down before that entry is sifted up. */
static void pop_heap(struct pending_queue *heap)
{
    struct pending_task last = heap->at[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        /* A large heap is not in the processor's cache, so the next level is loaded early. */
        for (size_t next = 2 * child + 1; next < 2 * child + 5 && next < heap->count; next++)
            __builtin_prefetch(&heap->at[next]);
        child += child + 1 < heap->count &&
                 pending_task_compare(&heap->at[child + 1], &heap->at[child]) < 0;
        heap->at[at] = heap->at[child];
    }
    for (; at && pending_task_compare(&last, &heap->at[(at - 1) / 2]) < 0; at = (at - 1) / 2)
        heap->at[at] = heap->at[(at - 1) / 2];
    heap->at[at] = last;
}

static void pop(struct pending_queue *queue)
{
    if (queue->is_heap)
        pop_heap(queue);
    else if (2 * ++queue->head >= queue->count)
        compact(queue);
}

bool pending_contains(const struct queue_tree *tree, task_id task)
{
    const struct task *at = task_at(tree->cluster, task);
    return task < tree->pending_arrivals.count &&
           tree->pending_arrivals.at[task] >> 1 == at->arrival + 1 && at->group && !at->removed &&
           at->node == NO_NODE;
}

bool pending_was_evicted(const struct queue_tree *tree, task_id task)
{
    return pending_contains(tree, task) && tree->pending_arrivals.at[task] & 1;
}

static bool is_current(const struct queue_tree *tree, const struct pending_task *pending)
{
    return task_at(tree->cluster, pending->task)->arrival == pending->arrival &&
           pending_contains(tree, pending->task);
}

static void forget_entry(struct queue_tree *tree, const struct pending_task *pending)
{
    if (pending->task < tree->pending_arrivals.count &&
        tree->pending_arrivals.at[pending->task] >> 1 == pending->arrival + 1)
        tree->pending_arrivals.at[pending->task] = 0;
}

void job_wake(struct job *job)
{
    job->is_parked = job->progress.can_never_run = false;
    order_mark_stale(job->tree, &job->entity);
}

stow_status pending_add(struct queue_tree *tree, task_id task, bool was_evicted)
{
    struct job *job = queue_tree_job_of(tree, task);
    if (!vec_reserve(&tree->pending_arrivals, (size_t)task + 1))
        return STOW_ENOMEM;
    while (tree->pending_arrivals.count <= task)
        vec_put(&tree->pending_arrivals, 0);
    if (tree->policy.shortest_job_first)
        sjf_note_arrival(tree, task);
    if (!pending_contains(tree, task) &&
        !push(&job->pending, with_current_precedence(tree, pending_task_of(tree->cluster, task))))
        return STOW_ENOMEM;
    tree->pending_arrivals.at[task] =
        (task_at(tree->cluster, task)->arrival + 1) << 1 | was_evicted;
    job_wake(job);
    return STOW_OK;
}

void pending_remove(struct queue_tree *tree, task_id task)
{
    if (task < tree->pending_arrivals.count)
        tree->pending_arrivals.at[task] = 0;
    order_mark_stale(tree, &queue_tree_job_of(tree, task)->entity);
}

const struct pending_task *pending_first(struct job *job)
{
    struct pending_queue *queue = &job->pending;
    while (queue->count && !is_current(job->tree, &queue->at[queue->head])) {
        forget_entry(job->tree, &queue->at[queue->head]);
        pop(queue);
    }
    return queue->count ? &queue->at[queue->head] : NULL;
}

bool job_has_work(struct job *job)
{
    return job->always_has_work || pending_first(job) || !job->progress.is_admitted ||
           placeholders_need_restoring(job);
}

static void note_parked(struct job *job)
{
    if (!job->in_parked.heap) /* job_create() has reserved room in the heap */
        heap_add(&job->tree->parked, &job->in_parked, 0, 0);
    order_mark_stale(job->tree, &job->entity);
}

stow_status pending_park_first(struct job *job)
{
    if (!vec_push(&job->parked, job->pending.at[job->pending.head]))
        return STOW_ENOMEM;
    pop(&job->pending);
    note_parked(job);
    return STOW_OK;
}

void pending_park_job(struct job *job)
{
    job->is_parked = true;
    note_parked(job);
}

stow_status pending_unpark(struct job *job)
{
    if (!vec_reserve(&job->pending, job->pending.count + job->parked.count))
        return STOW_ENOMEM;
    EACH_IN (i, &job->parked) {
        if (is_current(job->tree, &job->parked.at[i]))
            push(&job->pending, with_current_precedence(job->tree, job->parked.at[i]));
        else
            forget_entry(job->tree, &job->parked.at[i]);
    }
    job->parked.count = 0;
    job->is_parked = false;
    heap_remove(&job->in_parked);
    order_mark_stale(job->tree, &job->entity);
    return STOW_OK;
}

void pending_clear_job(struct job *job)
{
    struct queue_tree *tree = job->tree;
    for (size_t i = job->pending.head; i < job->pending.count; i++)
        forget_entry(tree, &job->pending.at[i]);
    EACH_IN (i, &job->parked)
        forget_entry(tree, &job->parked.at[i]);
    job->pending.count = job->pending.head = job->parked.count = 0;
    heap_remove(&job->in_parked);
    job_wake(job);
}

static void clear_under(struct queue *queue)
{
    EACH_CHILD (child, queue) {
        if (child->is_job)
            pending_clear_job((struct job *)child);
        else
            clear_under((struct queue *)child);
    }
}

void pending_clear_all(struct queue_tree *tree)
{
    clear_under(&tree->root);
    tree->pending_arrivals.count = 0;
}
