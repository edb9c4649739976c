/* Nomad's rules for which allocations may be preempted, as a strategy for the engine's victim
 * search. */
#ifndef NOMAD_SCHEDULER_PREEMPTION_H
#define NOMAD_SCHEDULER_PREEMPTION_H

#include "nomad/objects/nomad.h"
#include "sched/preempt/victims.h"

/* The preemption state of one evaluation of one job. */
struct nomad_strategy {
    struct victim_strategy base;
    struct nomad *nomad;
    const struct job_record *job_record;
    struct map evictions; /* group key -> how many of its allocations have been evicted */
    struct map refused;   /* the set of nodes where Nomad would not preempt, as id + 1 */
};

/* Starts the state of an evaluation. Each evaluation needs a new `serial`. */
struct nomad_strategy nomad_strategy_make(struct nomad *nomad, const struct job_record *record,
                                          uint64_t serial);
void nomad_strategy_free(struct nomad_strategy *strategy);
/* Returns whether the victim belongs to another job whose priority is low enough. It also sets the
 * victim's penalty if its group has already lost max_parallel allocations. */
bool nomad_may_evict(const struct nomad_strategy *strategy, struct victim *victim);
/* Returns Nomad's preemption score for these victims, which falls as their priorities rise. */
double nomad_preemption_score(const struct victim *victims, size_t count);
/* Returns whether preemption is on for the job's type, and some allocation has a low enough
 * priority. */
bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job);
bool nomad_has_lower_priority_allocs(const struct nomad *nomad, const struct nomad_job *job);

#endif
