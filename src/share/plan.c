#include "share/plan.h"

#include "base/error.h"
#include "engine/choose.h"

static struct waiter waiter_of(const struct cluster *cluster, task_id task)
{
    return (struct waiter){task_spec(cluster, task)->priority, task_at(cluster, task)->arrival,
                           task};
}

static int compare_waiters(const void *left, const void *right)
{
    const struct waiter *a = left, *b = right;
    return a->priority != b->priority ? ORDER(b->priority, a->priority)
                                      : ORDER(a->arrival, b->arrival);
}

stow_status plan_add(struct plan *plan, task_id pending)
{
    return vec_push(&plan->waiting, waiter_of(plan->cluster, pending)) ? STOW_OK : STOW_ENOMEM;
}

/* A victim ranks below its preemptor, so it lands among those that this round has yet to try. */
static stow_status requeue(struct plan *plan, task_id victim, size_t untried)
{
    struct waiter waiter = waiter_of(plan->cluster, victim);
    if (!vec_push(&plan->waiting, waiter))
        return STOW_ENOMEM;
    struct waiter *at = plan->waiting.at;
    size_t last = plan->waiting.count - 1, low = untried, high = last;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_waiters(&at[middle], &waiter) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    memmove(at + low + 1, at + low, (last - low) * sizeof *at);
    at[low] = waiter;
    return STOW_OK;
}

static stow_status evict(struct plan *plan, task_id victim, task_id preemptor, size_t untried)
{
    struct cluster *cluster = plan->cluster;
    const struct task *task = task_at(cluster, victim);
    bool was_running = !bits_has(plan->placed.at, victim);
    if (was_running &&
        !vec_push(&plan->evictions, (struct eviction){victim, preemptor, task->node}))
        return STOW_ENOMEM;
    if (was_running && !task->leaving)
        EACH (i, task->budgets)
            TRY(budget_set(cluster, task->budgets[i], budget_left(cluster, task->budgets[i]) - 1));
    TRY(task_unbind(cluster, victim));
    bool comes_back = !was_running || (task->replaceable && !task->leaving);
    return comes_back ? requeue(plan, victim, untried) : STOW_OK;
}

/* `changed` says whether the cluster did, which may help a task that failed before. */
static stow_status attempt(struct plan *plan, task_id task, size_t untried, bool *changed)
{
    struct cluster *cluster = plan->cluster;
    TRY(decide(cluster, task, &plan->decision));
    node_id node = plan->decision.node;
    if (node == NO_NODE) {
        /* As upstream, a preemption that finds nothing gives up the node that it had won. */
        *changed =
            task_spec(cluster, task)->may_preempt && task_at(cluster, task)->held_node != NO_NODE;
        return *changed ? task_hold(cluster, task, NO_NODE, 0) : STOW_OK;
    }
    EACH_IN (i, &plan->decision.victims)
        TRY(evict(plan, plan->decision.victims.at[i], task, untried));
    for (task_id lesser; plan->decision.victims.count &&
                         (lesser = preempt_lesser_holder(cluster, task, node)) != NO_TASK;)
        TRY(task_hold(cluster, lesser, NO_NODE, 0));
    *changed = true;
    bits_add(plan->placed.at, task);
    return choose_accept(cluster, task, node);
}

static stow_status one_round(struct plan *plan, bool *worth_another)
{
    size_t kept = 0;
    *worth_another = false;
    EACH_IN (i, &plan->waiting) {
        struct waiter waiter = plan->waiting.at[i];
        bool changed;
        if (task_at(plan->cluster, waiter.task)->removed)
            continue;
        TRY(attempt(plan, waiter.task, i + 1, &changed));
        *worth_another |= changed && kept;
        if (task_at(plan->cluster, waiter.task)->node == NO_NODE)
            plan->waiting.at[kept++] = waiter;
    }
    plan->waiting.count = kept;
    return STOW_OK;
}

stow_status plan_settle(struct plan *plan)
{
    size_t words = plan->cluster->tasks.count / 64 + 1;
    if (!vec_reserve(&plan->placed, words))
        return STOW_ENOMEM;
    while (plan->placed.count < words)
        vec_put(&plan->placed, 0);
    for (size_t i = 1; i < plan->waiting.count; i++) {
        if (compare_waiters(&plan->waiting.at[i - 1], &plan->waiting.at[i]) > 0) {
            vec_sort(&plan->waiting, compare_waiters);
            break;
        }
    }
    for (bool again = true; again;)
        TRY(one_round(plan, &again));
    return STOW_OK;
}

void plan_free(struct plan *plan)
{
    vec_free(&plan->waiting);
    vec_free(&plan->evictions);
    vec_free(&plan->placed);
    decision_free(&plan->decision);
}
