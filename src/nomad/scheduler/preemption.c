#include "nomad/scheduler/preemption.h"

#include <math.h>

enum {
    PRIORITY_GAP = 10,
    PARALLEL_PENALTY = 50,
};

static bool outranks(const struct victim *a, const struct victim *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->arrival < b->arrival;
}

bool nomad_may_evict(const struct nomad_judge *judge, struct victim *victim)
{
    const struct nomad_alloc *alloc = judge->nomad->alloc_of_task.at[victim->task];
    if (victim->priority > judge->job_record->job->priority - PRIORITY_GAP ||
        alloc->job_record == judge->job_record)
        return false;
    const struct nomad_group *group = alloc->group;
    const struct map_slot *gone = group ? map_find(&judge->evictions, MAP_KEY(group->key)) : NULL;
    int64_t parallel = gone ? group->policies.migrate_parallel : 0;
    if (parallel && gone->number >= parallel)
        victim->distance_penalty = (double)(PARALLEL_PENALTY * (gone->number + 1 - parallel));
    return true;
}

static bool consider(struct victim_strategy *base, struct victim *victim)
{
    const struct nomad_judge *judge = (const struct nomad_judge *)base;
    return nomad_may_evict(judge, victim) &&
           !(judge->refused.count &&
             map_find(&judge->refused,
                      1 + (uint64_t)task_at(judge->nomad->cluster, victim->task)->node));
}

static double preemption_term(const struct victim *victims, size_t count)
{
    double highest = 0, sum = 0;
    for (size_t i = 0; i < count; i++) {
        highest = fmax(highest, (double)victims[i].priority);
        sum += (double)victims[i].priority;
    }
    return 1 / (1 + exp(0.0048 * (highest + sum / highest - 2048)));
}

struct nomad_judge nomad_judge_make(struct nomad *nomad, const struct job_record *record,
                                    uint64_t serial)
{
    return (struct nomad_judge){
        {{PRIORITY_GAP, outranks}, serial, consider, .term = preemption_term}, nomad, record};
}

void nomad_judge_free(struct nomad_judge *judge)
{
    map_free(&judge->evictions);
    map_free(&judge->refused);
}

bool nomad_has_lower_priority_allocs(const struct nomad *nomad, const struct nomad_job *job)
{
    return nomad->cluster->lowest_priority <= job->priority - PRIORITY_GAP;
}

bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job)
{
    return nomad->config.preempts[job->type] && nomad_has_lower_priority_allocs(nomad, job);
}
