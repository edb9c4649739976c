/* Nomad's part in the one preemption. */
#ifndef NOMAD_PREEMPTION_H
#define NOMAD_PREEMPTION_H

#include "nomad/nomad.h"
#include "share/victims.h"

/* Who may be preempted for one evaluation of one job. */
struct nomad_judge {
    struct victim_judge judge;
    const struct nomad *nomad;
    const struct roster *roster;
    struct map evictions; /* group key -> how many of it have gone */
};

/* `serial` is new for each evaluation. Free `evictions` afterwards. */
struct nomad_judge nomad_judge_make(const struct nomad *nomad, const struct roster *roster,
                                    uint64_t serial);
bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job);
bool nomad_outranks_any(const struct nomad *nomad, const struct nomad_job *job);

#endif
