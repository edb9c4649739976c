#include "nomad/scheduler/profile.h"

#include "sched/plugins/profiles.h"

const struct profile *nomad_profile(struct nomad *nomad)
{
    struct atoms *atoms = nomad->atoms;
    const void *packing =
        ATOM(atoms, struct packing_settings, {nomad->resources.cpu, nomad->resources.memory},
             nomad->config.spreads);
    const void *cores =
        amounts_make(atoms, (struct amount[]){{nomad->resources.cpu}, {nomad->resources.cores}}, 2);
    const void *port = amounts_make(atoms, &(struct amount){nomad->resources.ports, 1}, 1);
    /* clang-format off */
    const struct profile_row rows[] = {
        {"constraints",       &condition_rule, NOMAD_CONDITIONS},
        {"distinct_hosts",    &cap_rule,       NOMAD_DISTINCT_HOSTS},
        {"distinct_property", &condition_rule, NOMAD_PROPERTIES},
        {"distinct_property", &cap_rule,       NOMAD_PROPERTY_CAPS},
        {"resources",         &fit_rule}, /* reported last, but cheap */
        {"network",           &ports_rule,     NOMAD_PORTS, .settings = port},
        {"devices",           &devices_rule,   NOMAD_DEVICES},
        {"cores",             &cores_rule,     NOMAD_CORES, .settings = cores},
        {"allocs",            &fit_rule,       NOMAD_SLOT,  .disabled = !nomad->has_slots},
        {"cpu",               &cores_cpu_rule, NOMAD_CORES, .settings = cores},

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
