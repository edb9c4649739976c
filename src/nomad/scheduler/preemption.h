/* Nomad's part in the one preemption. */
#ifndef NOMAD_SCHEDULER_PREEMPTION_H
#define NOMAD_SCHEDULER_PREEMPTION_H

#include "nomad/objects/nomad.h"
#include "sched/preempt/victims.h"

/* Who may be preempted for one evaluation of one job. */
struct nomad_strategy {
    struct victim_strategy base;
    struct nomad *nomad;
    const struct job_record *job_record;
    struct map evictions; /* group key -> how many of it have gone */
    struct map refused;   /* one more than the id of each node where Nomad itself finds no way */
};

/* `serial` is new for each evaluation. */
struct nomad_strategy nomad_strategy_make(struct nomad *nomad, const struct job_record *record,
                                          uint64_t serial);
void nomad_strategy_free(struct nomad_strategy *strategy);
/* By priority alone. It sets the victim's handicap. */
bool nomad_may_evict(const struct nomad_strategy *strategy, struct victim *victim);
/* Returns Nomad's preemption score for these victims, which falls as their priorities rise. */
double nomad_preemption_score(const struct victim *victims, size_t count);
bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job);
bool nomad_has_lower_priority_allocs(const struct nomad *nomad, const struct nomad_job *job);

#endif
