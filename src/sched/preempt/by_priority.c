/* Implements kube-scheduler's victim strategy. */
#include "sched/preempt/by_priority.h"

#include "base/core/error.h"
#include "sched/preempt/candidates.h"
#include "sched/preempt/dry_run.h"

static bool has_lower_priority(const struct victim_search *search, struct victim *victim)
{
    return victim->priority <= max_victim_priority(search->class->spec);
}

static stow_status select_victims(struct victim_search *search, node_id node,
                                  enum victim_outcome *out)
{
    bool could_help;
    TRY(evictions_could_help(search, node, &could_help));
    if (!could_help)
        return STOW_OK;
    TRY(candidates_list(search, node, has_lower_priority, by_priority_is_more_important));
    TRY(dry_run_keep_needed_victims(search, node, out));
    if (*out == VICTIMS_FOUND)
        by_priority_cost_of(search->victims.at, search->victims.count, &search->cost);
    return STOW_OK;
}

const struct victim_strategy by_priority_strategy = {select_victims, UINT64_MAX};
