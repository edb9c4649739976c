/* Nomad's part in the one preemption. */
#ifndef NOMAD_SCHEDULER_PREEMPTION_H
#define NOMAD_SCHEDULER_PREEMPTION_H

#include "nomad/objects/nomad.h"
#include "sched/preempt/victims.h"

/* Who may be preempted for one evaluation of one job. */
struct nomad_judge {
    struct victim_strategy judge;
    struct nomad *nomad;
    const struct job_record *job_record;
    struct map evictions; /* group key -> how many of it have gone */
    struct map refused;   /* one more than the id of each node where Nomad itself finds no way */
};

/* `serial` is new for each evaluation. */
struct nomad_judge nomad_judge_make(struct nomad *nomad, const struct job_record *record,
                                    uint64_t serial);
void nomad_judge_free(struct nomad_judge *judge);
/* By priority alone. It sets the victim's handicap. */
bool nomad_may_evict(const struct nomad_judge *judge, struct victim *victim);
bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job);
bool nomad_has_lower_priority_allocs(const struct nomad *nomad, const struct nomad_job *job);

#endif
