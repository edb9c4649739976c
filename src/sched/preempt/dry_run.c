/* A dry run works in one of two ways. If the task class's filters read only resource amounts and
 * counters, it is arithmetic on those counters and on a copy of the node's free amounts. Otherwise
 * it really unbinds and binds tasks, inside a transaction. */
#include "sched/preempt/dry_run.h"

#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/hold.h"

/* Marks the candidates whose eviction would violate a disruption budget. In order of importance,
 * each candidate uses up one disruption of each of its budgets. */
static stow_status mark_budget_breakers(struct victim_search *search)
{
    struct map *used = victim_search_new_disruptions(search);
    EACH_OF (struct victim, victim, search->victims.at, search->victims.count) {
        LIST(char) budgets = task_at(search->cluster, victim->task)->group->budgets;
        EACH (b, budgets) {
            struct map_slot *slot = map_slot(used, MAP_KEY(budgets[b]));
            if (!slot)
                return STOW_ENOMEM;
            victim->breaks_budget |= ++slot->number > budget_left(search->cluster, budgets[b]);
        }
    }
    return STOW_OK;
}

/* A dry run of evictions on one node. */
struct dry_run {
    struct victim_search *search;
    node_id node;
    /* No task is unbound. The search's `free_after` has what would be left of each requested
     * resource with the pending task placed. */
    bool is_arithmetic;
    bool changes_counters; /* an arithmetic dry run also takes candidates out of the counters */
};

/* Returns whether the node passes the filter, whichever tasks are evicted. */
static bool always_passes(struct cluster *cluster, const struct filter *filter, node_id node)
{
    block_filter *test = filter->is_static ? filter->test : filter->always_passes_on;
    return test && test(filter, &(struct node_block){cluster, &node, 0, 1}, 1);
}

static stow_status dry_run_begin(struct dry_run *run)
{
    struct victim_search *search = run->search;
    const struct task_class *class = search->class;
    if (search->rejected_node_counts || search->cluster->nodes[run->node].hold_count)
        return STOW_OK;
    if (!vec_reserve(&search->free_after, class->filter_count))
        return STOW_ENOMEM;
    search->free_after.count = 0;
    bool reads_counters = false;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        if (f->is_request) {
            const struct resource *resource = f->subject;
            int64_t room = resource->capacity[run->node] - f->amount;
            /* A request that exceeds the capacity never fits, and could overflow below. */
            if (room < 0)
                return STOW_OK;
            vec_put(&search->free_after,
                    (struct amount){resource->number, room - resource->used[run->node]});
        } else if (f->counter) {
            reads_counters = true;
        } else if (!always_passes(search->cluster, f, run->node)) {
            return STOW_OK;
        }
    }
    run->is_arithmetic = true;
    run->changes_counters = reads_counters;
    return STOW_OK;
}

/* Takes a candidate off the node, or puts it back. */
static stow_status dry_run_move(struct dry_run *run, const struct victim *victim, bool puts_back)
{
    struct victim_search *search = run->search;
    struct cluster *cluster = search->cluster;
    task_id id = victim->task;
    if (!run->is_arithmetic)
        return puts_back ? task_bind(cluster, id, run->node, victim->grants)
                         : task_unbind(cluster, id);
    const struct spec *spec = task_spec(cluster, id);
    EACH_OF (struct amount, left, search->free_after.at, search->free_after.count) {
        int64_t used = victim->grants ? task_amount(cluster, id, left->resource)
                                      : amounts_value(spec->requests, left->resource);
        if (!used)
            used = amounts_value(spec->charges, left->resource);
        left->value += puts_back ? -used : used;
    }
    if (run->changes_counters)
        counters_update(cluster, task_at(cluster, id)->group, run->node, puts_back ? 1 : -1);
    return STOW_OK;
}

static stow_status dry_run_fits(struct dry_run *run, bool *out)
{
    struct victim_search *search = run->search;
    const struct task_class *class = search->class;
    if (!run->is_arithmetic)
        return fits_with_holds(search->cluster, class, search->task, run->node, out);
    *out = true;
    EACH_IN (i, &search->free_after)
        *out &= search->free_after.at[i].value >= 0;
    for (size_t i = 0; *out && run->changes_counters && i < class->filter_count; i++)
        *out = !class->filters[i].counter ||
               !filter_rejects_node(search->cluster, &class->filters[i], run->node);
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

static stow_status try_evictions(struct dry_run *run, enum victim_outcome *out)
{
    struct victim_search *search = run->search;
    bool fits;
    TRY(dry_run_begin(run));
    EACH_IN (i, &search->victims)
        TRY(dry_run_move(run, &search->victims.at[i], false));
    TRY(dry_run_fits(run, &fits));
    *out = fits ? VICTIMS_FOUND : VICTIMS_NOT_ENOUGH;
    if (!fits)
        return search->rejected_node_counts
                   ? diagnose_node(search->cluster, search->class, search->task, run->node,
                                   search->rejected_node_counts, NULL)
                   : STOW_OK;
    if (search->has_budgets) {
        TRY(mark_budget_breakers(search));
        TRY(reprieve(run, true));
    }
    return reprieve(run, false);
}

stow_status dry_run_keep_needed_victims(struct victim_search *search, node_id node,
                                        enum victim_outcome *out)
{
    *out = VICTIMS_NONE;
    if (!search->victims.count)
        return STOW_OK;
    struct dry_run run = {search, node};
    struct transaction transaction = transaction_begin(search->cluster);
    stow_status status = try_evictions(&run, out);
    /* The transaction does not know of the changes to the counters. The tasks that are out of them
     * are exactly those that are still listed, and putting one back cannot fail. */
    for (size_t i = 0; run.changes_counters && i < search->victims.count; i++)
        (void)dry_run_move(&run, &search->victims.at[i], true);
    return dry_run_end(search, transaction, status, out);
}
