/* Runs a search's victim strategy. */
#include "sched/preempt/victims.h"

#include "sched/preempt/by_priority.h"

stow_status victims_find(struct victim_search *search, node_id node, enum victim_outcome *out)
{
    const struct victim_strategy *strategy =
        search->strategy ? search->strategy : &by_priority_strategy;
    search->victims.count = 0;
    search->has_budgets = false;
    *out = VICTIMS_NO_HELP;
    return strategy->select(search, node, out);
}

void victim_search_free(struct victim_search *search)
{
    vec_free(&search->victims);
    vec_free(&search->free_after);
    map_free(&search->disruptions);
    vec_free(&search->local_scores);
}
