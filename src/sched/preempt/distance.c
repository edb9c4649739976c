/* Implements Nomad's choice of victims. The candidates stay in the search's `victims` array, and
 * the first `chosen` of them are the victims so far. */
#include "sched/preempt/distance.h"

#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/preempt/dry_run.h"

#include <math.h>

struct choice {
    struct victim_search *search;
    node_id node;
    size_t chosen;
};

/* Makes a candidate the next victim, and keeps the other candidates in order. */
static void choose(struct choice *choice, size_t index)
{
    struct victim *victims = choice->search->victims.at, taken = victims[index];
    memmove(victims + choice->chosen + 1, victims + choice->chosen,
            (index - choice->chosen) * sizeof taken);
    victims[choice->chosen++] = taken;
}

/* Returns whether a filter other than a resource request rejects the node. */
static bool fails_non_resource_filter(const struct choice *choice)
{
    const struct task_class *class = choice->search->class;
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (!f->is_request && filter_rejects_node(choice->search->cluster, f, choice->node))
            return true;
    return false;
}

/* Evicts the candidates that use something the task needs, such as a port. Clears `*helps` if
 * evicting every candidate is not enough. */
static stow_status choose_conflicting_tasks(struct choice *choice, bool *helps)
{
    struct victim_search *search = choice->search;
    EACH_IN (i, &search->victims)
        TRY(task_unbind(search->cluster, search->victims.at[i].task));
    *helps = !fails_non_resource_filter(choice);
    for (size_t i = 0; *helps && i < search->victims.count; i++) {
        const struct victim *victim = &search->victims.at[i];
        TRY(task_bind(search->cluster, victim->task, choice->node, victim->grants));
        if (!fails_non_resource_filter(choice))
            continue;
        TRY(task_unbind(search->cluster, victim->task));
        choose(choice, i);
    }
    return STOW_OK;
}

/* Returns how much of a resource the candidates from `first` up to `end` use. */
static int64_t amount_freed(const struct choice *choice, size_t first, size_t end, int64_t resource)
{
    int64_t sum = 0;
    for (size_t i = first; i < end; i++)
        sum += task_amount(choice->search->cluster, choice->search->victims.at[i].task, resource);
    return sum;
}

/* Returns whether the requests fit once the victims from index `first` on are gone. */
static bool is_enough(const struct choice *choice, size_t first)
{
    const struct task_class *class = choice->search->class;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        const struct resource *resource = f->subject;
        if (f->is_request && resource->capacity[choice->node] - resource->used[choice->node] +
                                     amount_freed(choice, first, choice->chosen, resource->number) <
                                 f->amount)
            return false;
    }
    return true;
}

/* Returns the distance of a candidate's size from what is still needed, after the victims from
 * index `first` on are gone. */
static double distance(const struct choice *choice, size_t first, size_t index)
{
    const struct amount *requests = choice->search->class->spec->requests;
    double squares = 0;
    EACH_AMOUNT (i, requests) {
        int64_t resource = requests[i].resource;
        int64_t needed = requests[i].value - amount_freed(choice, first, choice->chosen, resource);
        double gap = distance_coordinate(needed, amount_freed(choice, index, index + 1, resource));
        squares += gap * gap;
    }
    return sqrt(squares);
}

static size_t nearest_of_lowest_priority(const struct choice *choice, size_t first)
{
    const struct victim *victims = choice->search->victims.at;
    size_t last = choice->search->victims.count - 1, best = last;
    double least = INFINITY;
    for (size_t i = last + 1;
         i-- > choice->chosen && victims[i].priority == victims[last].priority;) {
        double candidate = distance(choice, first, i) + victims[i].distance_penalty;
        best = candidate < least ? i : best;
        least = fmin(least, candidate);
    }
    return best;
}

/* Returns the unchosen candidate before `end` that is farthest from the whole request. */
static size_t farthest(const struct choice *choice, size_t end)
{
    size_t best = choice->chosen;
    for (size_t i = best + 1; i < end; i++)
        if (distance(choice, choice->chosen, i) > distance(choice, choice->chosen, best))
            best = i;
    return best;
}

/* Shortlists candidates and then takes victims from the shortlist. Returns whether the requests can
 * fit. */
static bool choose_for_requests(struct choice *choice)
{
    size_t first = choice->chosen;
    while (!is_enough(choice, first)) {
        if (choice->chosen == choice->search->victims.count)
            return false;
        choose(choice, nearest_of_lowest_priority(choice, first));
    }
    size_t end = choice->chosen;
    for (choice->chosen = first; !is_enough(choice, first);)
        choose(choice, farthest(choice, end));
    return true;
}

/* Stores each of the node's local scores in the search's `local_scores`, and returns their sum. */
static double sum_local_scores(struct victim_search *search, node_id node)
{
    double total = 0;
    search->local_scores.count = 0;
    for (size_t i = 0; i < search->class->score_count; i++) {
        const struct score *score = &search->class->scores[i];
        double lanes[LANE_GROUP] = {0};
        if (score->local)
            score->local(score, &(struct node_block){search->cluster, &node, 0, 1}, lanes);
        vec_put(&search->local_scores, lanes[0]);
        total += lanes[0];
    }
    return total;
}

static stow_status try_evictions(struct victim_search *search, node_id node, victims_score *score,
                                 enum victim_outcome *out)
{
    struct choice choice = {search, node, 0};
    bool helps = true;
    if (!vec_reserve(&search->local_scores, search->class->score_count))
        return STOW_ENOMEM;
    if (fails_non_resource_filter(&choice))
        TRY(choose_conflicting_tasks(&choice, &helps));
    *out = helps && choose_for_requests(&choice) ? VICTIMS_FOUND : VICTIMS_NOT_ENOUGH;
    search->victims.count = choice.chosen;
    if (*out == VICTIMS_FOUND && choice.chosen)
        search->cost = cost_from_score(sum_local_scores(search, node) +
                                       score(search->victims.at, choice.chosen));
    return STOW_OK;
}

stow_status distance_choose(struct victim_search *search, node_id node, victims_score *score,
                            enum victim_outcome *out)
{
    *out = VICTIMS_NONE;
    if (!search->victims.count)
        return STOW_OK;
    struct transaction transaction = transaction_begin(search->cluster);
    return dry_run_end(search, transaction, try_evictions(search, node, score, out), out);
}
