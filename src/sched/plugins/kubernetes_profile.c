/* kube-scheduler's default profile: its plugins in its order, and its preemption policy. */
#include "base/core/error.h"
#include "sched/plugins/profiles.h"

static stow_status cpu_and_memory(struct cluster *cluster, const struct allocation_settings **out)
{
    struct atoms *atoms = &cluster->atoms;
    int64_t cpu, memory;
    TRY(cluster_resource(cluster, atom_text(atoms, "cpu"), &cpu));
    TRY(cluster_resource(cluster, atom_text(atoms, "memory"), &memory));
    const struct scored_resource *both[] = {
        ATOM(atoms, struct scored_resource, cpu, cpu, 1, false),
        ATOM(atoms, struct scored_resource, memory, memory, 1, false),
    };
    *out = ATOM(atoms, struct allocation_settings,
                .resources = atom_array(atoms, both, COUNT_OF(both)), .strategy = LEAST_ALLOCATED);
    return STOW_OK;
}

stow_status kubernetes_profile(struct cluster *cluster, struct profile_table *out)
{
    struct atoms *atoms = &cluster->atoms;
    const struct allocation_settings *scored;
    TRY(cpu_and_memory(cluster, &scored));
    const char *cordon = atom_private(atoms, KEY_CORDON), *taints = atom_private(atoms, KEY_TAINTS);
    const char *slots = atom_text(atoms, "pods");
    const void *affinity = ATOM(atoms, struct affinity_settings, .hard_affinity_weight = 1);

    /* clang-format off */
    const struct profile_row rows[] = {
        {"PreFilter",          &node_constraint_plugin,    .clause = CLAUSE_PRECONDITIONS},
        {"NodeUnschedulable",  &taint_plugin,        .clause = CLAUSE_TOLERATIONS, .reason = REASON_CORDONED, .settings = cordon},
        {"NodeName",           &node_constraint_plugin,    .clause = CLAUSE_NODE_NAME},
        {"TaintToleration",    &taint_plugin,        .clause = CLAUSE_TOLERATIONS, .reason = REASON_TAINT, .settings = taints},
        {"NodeAffinity",       &node_constraint_plugin,    .clause = CLAUSE_NODE_MATCH},
        {"NodePorts",          &conflict_plugin,    .clause = CLAUSE_PORTS},
        {"NodeResourcesFit",   &resource_fit_plugin,          .settings = slots},
        {"VolumeRestrictions", &conflict_plugin,    .clause = CLAUSE_DISKS},
        {"NodeVolumeLimits",   &node_constraint_plugin,    .clause = CLAUSE_CSI_DRIVERS},
        {"NodeVolumeLimits",   &volume_limits_plugin, .clause = CLAUSE_ATTACHMENTS},
        {"VolumeBinding",      &node_constraint_plugin,    .clause = CLAUSE_VOLUME_AFFINITY},
        {"VolumeBinding",      &volume_binding_plugin,       .clause = CLAUSE_UNBOUND_CLAIMS},
        {"VolumeZone",         &node_constraint_plugin,    .clause = CLAUSE_VOLUME_ZONE},
        {"PodTopologySpread",  &topology_spread_plugin,       .clause = CLAUSE_HARD_SPREAD},
        {"InterPodAffinity",   &pod_affinity_plugin,     .clause = CLAUSE_NONE},
        {"DynamicResources",   &device_claims_plugin,    .clause = CLAUSE_DEVICES},
        {"NodeDeclaredFeatures", &node_constraint_plugin,  .clause = CLAUSE_NODE_FEATURES},

        {"TaintToleration",    &taint_score_plugin,      .weight = 3, .clause = CLAUSE_TOLERATIONS, .settings = taints},
        {"NodeAffinity",       &node_affinity_score_plugin, .weight = 2, .clause = CLAUSE_PREFERENCES},
        {"NodeResourcesFit",   &allocation_score_plugin, .weight = 1, .settings = scored},
        {"VolumeBinding",      &volume_binding_score_plugin, .weight = 1, .clause = CLAUSE_SCORED_CLAIMS},
        {"PodTopologySpread",  &topology_spread_score_plugin,     .weight = 2, .clause = CLAUSE_SOFT_SPREAD},
        {"InterPodAffinity",   &pod_affinity_score_plugin,   .weight = 2, .settings = affinity},
        {"DynamicResources",   &device_options_score_plugin, .weight = 2},
        {"SharedGPUs",         &device_fullness_score_plugin, .weight = 1, .clause = CLAUSE_DEVICE_FULLNESS},
        {"NodeResourcesBalancedAllocation", &balanced_allocation_score_plugin, .weight = 1, .settings = scored},
        {"ImageLocality",      &image_locality_score_plugin,   .weight = 1, .clause = CLAUSE_IMAGES},
    };
    /* clang-format on */
    _Static_assert(COUNT_OF(rows) <= MAX_PROFILE_ROWS, "the profile has too many rows");
    *out = (struct profile_table){.count = COUNT_OF(rows), .eviction = &kubernetes_eviction};
    memcpy(out->rows, rows, sizeof rows);
    return atoms_check(atoms);
}

const struct eviction_policy kubernetes_eviction = {.priority_gap = 1};
