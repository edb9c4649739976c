/* Runs rounds of scheduling cycles, and records their evictions. */
#include "sched/queue/plan.h"

#include "base/core/error.h"
#include "sched/queue/emulation.h"
#include "sched/queue/pending.h"

stow_status plan_add(struct plan *plan, task_id pending)
{
    return pending_add(plan->tree, pending, false);
}

static stow_status record_victim(struct plan *plan, const struct move *victim)
{
    struct cluster *cluster = plan->tree->cluster;
    const struct task *task = task_at(cluster, victim->task);
    if (bits_has(plan->placed.at, victim->task)) { /* it never started, so this is no disruption */
        TRY(victim_spend_budgets(cluster, victim->task, -1));
        return pending_add(plan->tree, victim->task, true);
    }
    if (!vec_push(&plan->evictions,
                  (struct eviction){victim->task, scheduling_cycle_preemptor(&plan->cycle, victim),
                                    victim->node}))
        return STOW_ENOMEM;
    return task->replaceable && !task->terminating ? pending_add(plan->tree, victim->task, true)
                                                   : STOW_OK;
}

static stow_status record_cycle(struct plan *plan)
{
    const struct attempt *a = &plan->cycle.attempt;
    size_t words = plan->tree->cluster->tasks.count / 64 + 1;
    if (!vec_reserve(&plan->placed, words))
        return STOW_ENOMEM;
    while (plan->placed.count < words)
        vec_put(&plan->placed, 0);
    EACH_IN (i, &a->evicted)
        TRY(record_victim(plan, &a->evicted.at[i]));
    EACH_IN (i, &a->placed)
        bits_add(plan->placed.at, a->placed.at[i].task);
    return STOW_OK;
}

stow_status plan_run(struct plan *plan)
{
    plan->cycle.attempt.tree = plan->tree;
    const struct emulation *emulation = queue_tree_emulation(plan->tree);
    bool alternates = emulation && emulation->allocates_first && !plan->cycle.never_evicts;
    plan->cycle.only_allocates = false;
    for (bool again = true; again;) {
        plan->cycle.only_allocates = alternates && !plan->cycle.only_allocates;
        again = plan->cycle.only_allocates;
        TRY(round_begin(plan->tree));
        do {
            TRY(scheduling_cycle_run(&plan->cycle));
            TRY(record_cycle(plan));
            if (plan->stops_at_eviction && plan->evictions.count)
                return STOW_OK;
            again |= plan->cycle.changed && plan->tree->parked.count;
        } while (plan->cycle.attempt.job);
    }
    return STOW_OK;
}

void plan_reset(struct plan *plan)
{
    plan->evictions.count = 0;
    if (plan->placed.count)
        memset(plan->placed.at, 0, plan->placed.count * sizeof *plan->placed.at);
}

void plan_free(struct plan *plan)
{
    vec_free(&plan->evictions);
    vec_free(&plan->placed);
    scheduling_cycle_free(&plan->cycle);
}
