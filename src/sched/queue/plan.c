#include "sched/queue/plan.h"

#include "base/core/error.h"
#include "sched/queue/line.h"

stow_status plan_add(struct plan *plan, task_id pending)
{
    return line_add(plan->share, pending, false);
}

static stow_status note_victim(struct plan *plan, const struct move *victim)
{
    struct cluster *cluster = plan->share->cluster;
    const struct task *task = task_at(cluster, victim->task);
    if (bits_has(plan->placed.at, victim->task)) { /* it never started, so nothing is disrupted */
        TRY(attempt_spend_budgets(cluster, victim->task, -1));
        return line_add(plan->share, victim->task, true);
    }
    if (!vec_push(
            &plan->evictions,
            (struct eviction){victim->task, turn_preemptor(&plan->turn, victim), victim->node}))
        return STOW_ENOMEM;
    return task->replaceable && !task->leaving ? line_add(plan->share, victim->task, true)
                                               : STOW_OK;
}

static stow_status note_turn(struct plan *plan)
{
    const struct attempt *a = &plan->turn.attempt;
    size_t words = plan->share->cluster->tasks.count / 64 + 1;
    if (!vec_reserve(&plan->placed, words))
        return STOW_ENOMEM;
    while (plan->placed.count < words)
        vec_put(&plan->placed, 0);
    EACH_IN (i, &a->evicted)
        TRY(note_victim(plan, &a->evicted.at[i]));
    EACH_IN (i, &a->placed)
        bits_add(plan->placed.at, a->placed.at[i].task);
    return STOW_OK;
}

stow_status plan_settle(struct plan *plan)
{
    plan->turn.attempt.share = plan->share;
    for (bool again = true; again;) {
        again = false;
        TRY(line_begin_round(plan->share));
        do {
            TRY(turn_take(&plan->turn));
            TRY(note_turn(plan));
            again |= plan->turn.changed && plan->share->parked.count;
        } while (plan->turn.attempt.job);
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
    turn_free(&plan->turn);
}
