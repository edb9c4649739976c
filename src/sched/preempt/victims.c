/* When a shape's filters read only amounts, the trial is done on a copy of the node's few free
 * amounts. Otherwise tasks really come and go, inside a transaction. */
#include "sched/preempt/victims.h"

#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/preempt/distance.h"

static void sort_by_rank(const struct eviction_policy *policy, struct victim *victims, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct victim moving = victims[i];
        size_t at = i;
        for (; at && policy->is_more_important(&moving, &victims[at - 1]); at--)
            victims[at] = victims[at - 1];
        victims[at] = moving;
    }
}

static bool may_go(const struct victim_search *search, struct victim *victim)
{
    const struct spec *spec = search->class->spec;
    if (!search->strategy)
        return victim->priority <= spec->priority - spec->profile->eviction->priority_gap;
    EACH_IN (i, &search->vetoed)
        if (search->vetoed.at[i] == victim->task)
            return false;
    return search->strategy->consider(search->strategy, victim);
}

static stow_status list_candidates(struct victim_search *search, node_id node)
{
    const struct cluster *cluster = search->cluster;
    search->victims.count = 0;
    if (!vec_reserve(&search->victims, cluster->nodes[node].task_count))
        return STOW_ENOMEM;
    EACH_TASK_ON (id, cluster, node) {
        struct victim victim = victim_of_task(cluster, id);
        if ((search->only_leaving && !task_at(cluster, id)->leaving) || !may_go(search, &victim))
            continue;
        vec_put(&search->victims, victim);
        search->has_budgets |= task_at(cluster, id)->group->budgets != NULL;
    }
    /* The list has the newest first, and old tasks tend to rank first. */
    for (size_t i = 0, j = search->victims.count; i + 1 < j; i++, j--) {
        struct victim swapped = search->victims.at[i];
        search->victims.at[i] = search->victims.at[j - 1];
        search->victims.at[j - 1] = swapped;
    }
    sort_by_rank(search->strategy ? &search->strategy->policy
                                  : search->class->spec->profile->eviction,
                 search->victims.at, search->victims.count);
    return STOW_OK;
}

/* In order of importance, each candidate spends one of each of its budgets. */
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

/* The two ways to hold a trial. */
struct trial {
    struct victim_search *search;
    node_id node;
    bool on_paper;
};

static stow_status trial_begin(struct trial *trial)
{
    struct victim_search *search = trial->search;
    const struct task_class *class = search->class;
    trial->on_paper =
        !class->reads_tasks && !search->refusals && !search->cluster->nodes[trial->node].hold_count;
    if (!trial->on_paper)
        return STOW_OK;
    if (!vec_reserve(&search->free_after, class->filter_count))
        return STOW_ENOMEM;
    search->free_after.count = 0;
    for (size_t i = 0; i < class->filter_count; i++) {
        if (!class->filters[i].is_request)
            continue;
        const struct resource *resource = class->filters[i].subject;
        /* A request beyond the capacity is hopeless and never gets here, so this cannot wrap. */
        int64_t room = resource->capacity[trial->node] - class->filters[i].amount;
        vec_put(&search->free_after,
                (struct amount){resource->number, room - resource->used[trial->node]});
    }
    return STOW_OK;
}

static stow_status trial_move(struct trial *trial, const struct victim *victim, bool back)
{
    struct victim_search *search = trial->search;
    task_id id = victim->task;
    if (!trial->on_paper)
        return back ? task_bind(search->cluster, id, trial->node, victim->grants)
                    : task_unbind(search->cluster, id);
    const struct spec *spec = task_spec(search->cluster, id);
    EACH_IN (i, &search->free_after) {
        int64_t resource = search->free_after.at[i].resource;
        int64_t held = amounts_value(spec->requests, resource);
        if (!held)
            held = amounts_value(spec->charges, resource);
        search->free_after.at[i].value += back ? -held : held;
    }
    return STOW_OK;
}

static stow_status trial_fits(struct trial *trial, bool *out)
{
    struct victim_search *search = trial->search;
    if (!trial->on_paper)
        return fits_with_holds(search->cluster, search->class, search->task, trial->node, out);
    *out = true;
    EACH_IN (i, &search->free_after)
        *out &= search->free_after.at[i].value >= 0;
    return STOW_OK;
}

/* Those that can stay are struck off the list. */
static stow_status reprieve(struct trial *trial, bool budget_breakers)
{
    struct victim_search *search = trial->search;
    size_t kept = 0;
    EACH_IN (i, &search->victims) {
        struct victim victim = search->victims.at[i];
        bool fits = false;
        if (victim.breaks_budget == budget_breakers) {
            TRY(trial_move(trial, &victim, true));
            TRY(trial_fits(trial, &fits));
            if (!fits)
                TRY(trial_move(trial, &victim, false));
        }
        if (!fits)
            search->victims.at[kept++] = victim;
    }
    search->victims.count = kept;
    return STOW_OK;
}

static stow_status hold_trial(struct victim_search *search, node_id node, enum victim_outcome *out)
{
    struct trial trial = {search, node, false};
    bool fits;
    TRY(trial_begin(&trial));
    EACH_IN (i, &search->victims)
        TRY(trial_move(&trial, &search->victims.at[i], false));
    TRY(trial_fits(&trial, &fits));
    *out = fits ? VICTIMS_FOUND : VICTIMS_NOT_ENOUGH;
    if (!fits)
        return search->refusals ? diagnose_node(search->cluster, search->class, search->task, node,
                                                search->refusals, NULL)
                                : STOW_OK;
    if (search->has_budgets) {
        mark_budget_breakers(search);
        TRY(reprieve(&trial, true));
    }
    return reprieve(&trial, false);
}

static stow_status find_fewest(struct victim_search *search, node_id node, enum victim_outcome *out)
{
    struct cluster *cluster = search->cluster;
    *out = VICTIMS_NONE;
    TRY(list_candidates(search, node));
    if (!search->victims.count)
        return STOW_OK;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = search->strategy && search->strategy->term
                             ? distance_choose(search, node, out)
                             : hold_trial(search, node, out);
    transaction_rollback(cluster, transaction);
    if (*out == VICTIMS_FOUND && !search->victims.count)
        *out = VICTIMS_NOT_ENOUGH;
    return status == STOW_OK ? cache_status(cluster) : status;
}

static stow_status find_enough(struct victim_search *search, node_id node, enum victim_outcome *out)
{
    TRY(list_candidates(search, node));
    size_t all = search->victims.count, count = 1;
    while (count <= all && !search->strategy->suffice(search->strategy, node,
                                                      search->victims.at + all - count, count))
        count++;
    *out = !all ? VICTIMS_NONE : count > all ? VICTIMS_NOT_ENOUGH : VICTIMS_FOUND;
    if (*out == VICTIMS_FOUND)
        memmove(search->victims.at, search->victims.at + all - count,
                (search->victims.count = count) * sizeof *search->victims.at);
    return STOW_OK;
}

stow_status victims_find(struct victim_search *search, node_id node, enum victim_outcome *out)
{
    bool resolvable;
    search->victims.count = search->vetoed.count = 0;
    search->has_budgets = false;
    *out = VICTIMS_NO_HELP;
    if (search->strategy && search->strategy->suffice)
        return find_enough(search, node, out);
    TRY(diagnose_node(search->cluster, search->class, search->task, node, NULL, &resolvable));
    while (resolvable) {
        TRY(find_fewest(search, node, out));
        const struct victim *victims = search->victims.at;
        size_t count = search->victims.count;
        if (*out != VICTIMS_FOUND)
            break;
        if (!search->strategy) {
            search->price = search->class->spec->profile->eviction->cost(victims, count);
            break;
        }
        if (search->strategy->term)
            break;
        size_t objection =
            search->strategy->object(search->strategy, victims, count, &search->price);
        if (objection == count)
            break;
        if (!vec_push(&search->vetoed, victims[objection].task))
            return STOW_ENOMEM;
    }
    return STOW_OK;
}

void victim_search_free(struct victim_search *search)
{
    vec_free(&search->victims);
    vec_free(&search->vetoed);
    vec_free(&search->free_after);
    vec_free(&search->terms);
}
