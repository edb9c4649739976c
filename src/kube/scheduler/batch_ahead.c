/* Under `pack`, plans the waiting pods as one batch before scheduling cycles place them one by one.
 *
 * It never waits for more pods. A plan costs one trial placement of each pod, and a short search
 * only if some pod would otherwise stay pending. Plans are spaced so that they use at most 10% of
 * the time, and pods are scheduled as usual in between. */
#include "kube/scheduler/scheduler.h"
#include "sched/backlog/batch_plan.h"
#include "sched/queue/pending.h"

static const double max_time_fraction = 0.1;

void batch_ahead_plan(struct scheduler *s)
{
    struct queue_tree *tree = &s->kube->queue_tree;
    if (!s->ahead.is_stale || batch_is_too_large(tree->cluster, s->queue->pods.count))
        return;
    double began = loop_clock();
    if (began < s->ahead.due_at)
        return;
    struct pending_list tasks = {0};
    EACH_QUEUED_POD (queued, s->queue) {
        task_id task = queued->pod->engine.task;
        if (task != NO_TASK && pending_contains(tree, task))
            must_push(&tasks, pending_task_of(tree->cluster, task));
    }
    batch_plan_ahead(tree, &tasks, &s->ahead.planned_nodes);
    vec_free(&tasks);
    s->ahead.is_stale = false;
    s->ahead.due_at = began + (loop_clock() - began) / max_time_fraction;
}
