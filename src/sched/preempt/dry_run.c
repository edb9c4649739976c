/* A dry run works in one of two ways. If the task class's filters read only resource amounts, it is
 * arithmetic on a copy of the node's free amounts. Otherwise it really unbinds and binds tasks,
 * inside a transaction. */
#include "sched/preempt/dry_run.h"

#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/hold.h"

/* Marks the candidates whose eviction would violate a disruption budget. In order of importance,
 * each candidate uses up one disruption of each of its budgets. */
static void mark_budget_breakers(struct victim_search *search)
{
    const struct cluster *cluster = search->cluster;
    EACH_IN (i, &search->victims) {
        LIST(char) budgets = task_at(cluster, search->victims.at[i].task)->group->budgets;
        EACH (b, budgets) {
            int64_t left = budget_left(cluster, budgets[b]);
            for (size_t j = 0; j < i && left > 0; j++)
                left -= list_has(task_at(cluster, search->victims.at[j].task)->group->budgets,
                                 budgets[b]);
            search->victims.at[i].breaks_budget |= left <= 0;
        }
    }
}

/* A dry run of evictions on one node. */
struct dry_run {
    struct victim_search *search;
    node_id node;
    /* The dry run changes only the search's `free_after`: what would be left of each requested
     * resource with the pending task placed. */
    bool is_arithmetic;
};

static stow_status dry_run_begin(struct dry_run *run)
{
    struct victim_search *search = run->search;
    const struct task_class *class = search->class;
    run->is_arithmetic = !class->reads_tasks && !search->rejected_node_counts &&
                         !search->cluster->nodes[run->node].hold_count;
    if (!run->is_arithmetic)
        return STOW_OK;
    if (!vec_reserve(&search->free_after, class->filter_count))
        return STOW_ENOMEM;
    search->free_after.count = 0;
    for (size_t i = 0; i < class->filter_count; i++) {
        if (!class->filters[i].is_request)
            continue;
        const struct resource *resource = class->filters[i].subject;
        /* A request above the node's capacity has been ruled out already, so this cannot
         * overflow. */
        int64_t room = resource->capacity[run->node] - class->filters[i].amount;
        vec_put(&search->free_after,
                (struct amount){resource->number, room - resource->used[run->node]});
    }
    return STOW_OK;
}

/* Takes a candidate off the node, or puts it back. */
static stow_status dry_run_move(struct dry_run *run, const struct victim *victim, bool puts_back)
{
    struct victim_search *search = run->search;
    task_id id = victim->task;
    if (!run->is_arithmetic)
        return puts_back ? task_bind(search->cluster, id, run->node, victim->grants)
                         : task_unbind(search->cluster, id);
    const struct spec *spec = task_spec(search->cluster, id);
    EACH_IN (i, &search->free_after) {
        int64_t resource = search->free_after.at[i].resource;
        int64_t used = amounts_value(spec->requests, resource);
        if (!used)
            used = amounts_value(spec->charges, resource);
        search->free_after.at[i].value += puts_back ? -used : used;
    }
    return STOW_OK;
}

static stow_status dry_run_fits(struct dry_run *run, bool *out)
{
    struct victim_search *search = run->search;
    if (!run->is_arithmetic)
        return fits_with_holds(search->cluster, search->class, search->task, run->node, out);
    *out = true;
    EACH_IN (i, &search->free_after)
        *out &= search->free_after.at[i].value >= 0;
    return STOW_OK;
}

/* Puts back each candidate that leaves room, and removes it from the victims. It considers only the
 * candidates whose `breaks_budget` equals `budget_breakers`. */
static stow_status reprieve(struct dry_run *run, bool budget_breakers)
{
    struct victim_search *search = run->search;
    size_t kept = 0;
    EACH_IN (i, &search->victims) {
        struct victim victim = search->victims.at[i];
        bool fits = false;
        if (victim.breaks_budget == budget_breakers) {
            TRY(dry_run_move(run, &victim, true));
            TRY(dry_run_fits(run, &fits));
            if (!fits)
                TRY(dry_run_move(run, &victim, false));
        }
        if (!fits)
            search->victims.at[kept++] = victim;
    }
    search->victims.count = kept;
    return STOW_OK;
}

static stow_status try_evictions(struct victim_search *search, node_id node,
                                 enum victim_outcome *out)
{
    struct dry_run run = {search, node, false};
    bool fits;
    TRY(dry_run_begin(&run));
    EACH_IN (i, &search->victims)
        TRY(dry_run_move(&run, &search->victims.at[i], false));
    TRY(dry_run_fits(&run, &fits));
    *out = fits ? VICTIMS_FOUND : VICTIMS_NOT_ENOUGH;
    if (!fits)
        return search->rejected_node_counts
                   ? diagnose_node(search->cluster, search->class, search->task, node,
                                   search->rejected_node_counts, NULL)
                   : STOW_OK;
    if (search->has_budgets) {
        mark_budget_breakers(search);
        TRY(reprieve(&run, true));
    }
    return reprieve(&run, false);
}

stow_status dry_run_keep_needed_victims(struct victim_search *search, node_id node,
                                        enum victim_outcome *out)
{
    *out = VICTIMS_NONE;
    if (!search->victims.count)
        return STOW_OK;
    struct transaction transaction = transaction_begin(search->cluster);
    return dry_run_end(search, transaction, try_evictions(search, node, out), out);
}
