#include "nomad/profile.h"

#include "rules/profiles.h"

#include <math.h>

enum {
    PRIORITY_GAP = 10,
    PARALLEL_PENALTY = 50,
};

const struct profile *nomad_profile(struct nomad *nomad)
{
    struct atoms *atoms = nomad->atoms;
    const void *packing =
        ATOM(atoms, 0, struct packing_settings, {nomad->resources.cpu, nomad->resources.memory},
             nomad->config.spreads);
    const void *cores =
        amounts_make(atoms, (struct amount[]){{nomad->resources.cpu}, {nomad->resources.cores}}, 2);
    /* clang-format off */
    const struct profile_row rows[] = {
        {"constraints",       &condition_rule, NOMAD_CONDITIONS},
        {"distinct_hosts",    &cap_rule,       NOMAD_DISTINCT_HOSTS},
        {"distinct_property", &condition_rule, NOMAD_PROPERTIES},
        {"distinct_property", &cap_rule,       NOMAD_PROPERTY_CAPS},
        {"network",           &ports_rule,     NOMAD_PORTS},
        {"devices",           &devices_rule,   NOMAD_DEVICES},
        {"cores",             &cores_rule,     NOMAD_CORES, .settings = cores},
        {"allocs",            &fit_rule,       NOMAD_SLOT,  .disabled = !nomad->has_slots},
        {"cpu",               &cores_cpu_rule, NOMAD_CORES, .settings = cores},
        {"resources",         &fit_rule},

        {"binpack",                 &packing_term_rule,   NOMAD_CORES,      .weight = 1, .settings = packing},
        {"devices",                 &devices_term_rule,   NOMAD_DEVICES,    .weight = 1},
        {"job-anti-affinity",       &crowding_term_rule,  NOMAD_CROWDING,   .weight = 1},
        {"node-reschedule-penalty", &penalty_term_rule,   NOMAD_SHUNNED,    .weight = 1},
        {"node-affinity",           &liking_term_rule,    NOMAD_AFFINITIES, .weight = 1},
        {"allocation-spread",       &dispersal_term_rule, NOMAD_SPREADS,    .weight = 1},
    };
    /* clang-format on */
    struct profile_table table = {.count = COUNT_OF(rows), .averages = true};
    memcpy(table.rows, rows, sizeof rows);
    return profile_make(atoms, &table);
}

void holding_grant(struct atoms *atoms, struct holding holding, const struct amount *charges,
                   size_t charge_count)
{
    list_add(atoms,
             ATOM(atoms, 4, struct grant, .item = atom_record(atoms, &holding, sizeof holding, 2),
                  .charges = charge_count ? amounts_make(atoms, charges, charge_count) : NULL));
}

static bool outranks(const struct victim *a, const struct victim *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->arrival < b->arrival;
}

static bool consider(struct victim_judge *base, struct victim *victim)
{
    const struct nomad_judge *judge = (const struct nomad_judge *)base;
    const struct nomad_alloc *alloc = judge->nomad->alloc_of_task.at[victim->task];
    if (victim->priority > judge->roster->job->priority - PRIORITY_GAP ||
        alloc->roster == judge->roster)
        return false;
    const struct nomad_group *group = alloc->group;
    const struct map_slot *gone = group ? map_find(&judge->evictions, MAP_KEY(group->key)) : NULL;
    if (gone && group->max_parallel && gone->number >= group->max_parallel)
        victim->handicap = (double)(PARALLEL_PENALTY * (gone->number + 1 - group->max_parallel));
    return true;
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

struct nomad_judge nomad_judge_make(const struct nomad *nomad, const struct roster *roster,
                                    uint64_t serial)
{
    return (struct nomad_judge){
        {{PRIORITY_GAP, outranks}, serial, consider, .term = preemption_term}, nomad, roster};
}

bool nomad_outranks_any(const struct nomad *nomad, const struct nomad_job *job)
{
    return nomad->cluster->lowest_priority <= job->priority - PRIORITY_GAP;
}

bool nomad_may_preempt(const struct nomad *nomad, const struct nomad_job *job)
{
    return nomad->config.preempts[job->type] && nomad_outranks_any(nomad, job);
}
