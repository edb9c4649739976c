/* The table of Nomad's feasibility and ranking steps, under the names that Nomad reports. */
#include "nomad/scheduler/profile.h"

#include "sched/plugins/profiles.h"

const struct profile *nomad_profile(struct nomad *nomad)
{
    struct atoms *atoms = nomad->atoms;
    const void *packing =
        ATOM(atoms, struct binpack_settings, {nomad->resources.cpu, nomad->resources.memory},
             nomad->config.spreads);
    const void *cores =
        amounts_make(atoms, (struct amount[]){{nomad->resources.cpu}, {nomad->resources.cores}}, 2);
    const void *port = amounts_make(atoms, &(struct amount){nomad->resources.ports, 1}, 1);
    const struct profile_row rows[] = {
        {"constraints", &node_constraint_plugin, NOMAD_FEASIBILITY},
        {"distinct_hosts", &domain_limit_plugin, NOMAD_DISTINCT_HOSTS},
        {"distinct_property", &node_constraint_plugin, NOMAD_PROPERTIES},
        {"distinct_property", &domain_limit_plugin, NOMAD_PROPERTY_LIMITS},
        {"resources", &resource_fit_plugin}, /* runs early because it is cheap; reported last */
        {"network", &ports_plugin, NOMAD_PORTS, .settings = port},
        {"devices", &devices_plugin, NOMAD_DEVICES},
        {"cores", &cores_plugin, NOMAD_CORES, .settings = cores},
        {"allocs", &resource_fit_plugin, NOMAD_ALLOC_LIMIT, .disabled = !nomad->has_alloc_limits},
        {"cpu", &cores_cpu_plugin, NOMAD_CORES, .settings = cores},

        {"binpack", &nomad_binpack_score_plugin, NOMAD_CORES, .weight = 1, .settings = packing},
        {"devices", &devices_score_plugin, NOMAD_DEVICES, .weight = 1},
        {"job-anti-affinity", &nomad_job_anti_affinity_score_plugin, NOMAD_JOB_ANTI_AFFINITY,
         .weight = 1},
        {"node-reschedule-penalty", &nomad_penalty_score_plugin, NOMAD_PENALTY_NODES, .weight = 1},
        {"node-affinity", &nomad_affinity_score_plugin, NOMAD_AFFINITIES, .weight = 1},
        {"allocation-spread", &nomad_spread_score_plugin, NOMAD_SPREADS, .weight = 1},
    };
    struct profile_table table = {.count = COUNT_OF(rows), .averages_scores = true};
    memcpy(table.rows, rows, sizeof rows);
    return profile_make(atoms, &table);
}
