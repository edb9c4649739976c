/* Implements Nomad's priority gap, its max_parallel penalty and its preemption score. */
#include "nomad/scheduler/preemption.h"

#include "base/core/error.h"
#include "sched/preempt/candidates.h"
#include "sched/preempt/distance.h"

#include <math.h>

enum {
    PRIORITY_GAP = 10,
    PARALLEL_PENALTY = 50,
};

static bool is_more_important(const struct victim *a, const struct victim *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->arrival < b->arrival;
}

bool nomad_may_evict(const struct nomad_strategy *strategy, struct victim *victim)
{
    const struct nomad_alloc *alloc = strategy->nomad->alloc_of_task.at[victim->task];
    if (victim->priority > strategy->job_record->job->priority - PRIORITY_GAP ||
        alloc->job_record == strategy->job_record)
        return false;
    const struct nomad_group *group = alloc->group;
    const struct map_slot *evicted =
        group ? map_find(&strategy->evictions, MAP_KEY(group->key)) : NULL;
    int64_t parallel = evicted ? group->policies.migrate_parallel : 0;
    if (parallel && evicted->number >= parallel)
        victim->distance_penalty = (double)(PARALLEL_PENALTY * (evicted->number + 1 - parallel));
    return true;
}

static bool is_candidate(const struct victim_search *search, struct victim *victim)
{
    const struct nomad_strategy *strategy = (const struct nomad_strategy *)search->strategy;
    return nomad_may_evict(strategy, victim) &&
           !(strategy->refused.count &&
             map_find(&strategy->refused,
                      1 + (uint64_t)task_at(strategy->nomad->cluster, victim->task)->node));
}

double nomad_preemption_score(const struct victim *victims, size_t count)
{
    double highest = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        highest = fmax(highest, (double)victims[i].priority);
        sum += (double)victims[i].priority;
    }
    return 1 / (1 + exp(0.0048 * (highest + sum / highest - 2048)));
}

static stow_status select_victims(struct victim_search *search, node_id node,
                                  enum victim_outcome *out)
{
    bool could_help;
    TRY(evictions_could_help(search, node, &could_help));
    if (!could_help)
        return STOW_OK;
    TRY(candidates_list(search, node, is_candidate, is_more_important));
    return distance_choose(search, node, nomad_preemption_score, out);
}

struct nomad_strategy nomad_strategy_make(struct nomad *nomad, const struct job_record *record,
                                          uint64_t serial)
{
    return (struct nomad_strategy){
        {select_victims, serial, .ranks_nodes_by_score = true}, nomad, record};
}

void nomad_strategy_free(struct nomad_strategy *strategy)
{
    map_free(&strategy->evictions);
    map_free(&strategy->refused);
}

bool nomad_has_lower_priority_allocs(const struct nomad *nomad, const struct nomad_job *job)
{
    return nomad->cluster->lowest_priority <= job->priority - PRIORITY_GAP;
}

bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job)
{
    return nomad->config.preempts[job->type] && nomad_has_lower_priority_allocs(nomad, job);
}
