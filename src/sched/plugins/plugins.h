/* The built-in plugins, and their settings. sched/engine/plugin.h explains how to write one.
 *
 * Each plugin is in the file of its name: taint_plugin is in taint.c. The other files are:
 *   clauses.h             what plugins read of a task, and their reason codes
 *   profiles.h            tables of plugins; kubernetes_profile.c has kube-scheduler's default
 *   conflict.h            a filter that host ports and anti-affinity share
 *   allocation_inputs.h   the common part of the two allocation scores
 *   normalized_score.h    scales a number for each node to a score from 0 to 100
 *   preference_weights.h  sums the weights of preferred node affinity
 *   device_claims.h       what a task asks of the device inventory; lists the allocator's files
 *   devices.h             reads a node's free devices, such as GPUs
 *   device_fit.h          chooses a device, and scores nodes by the devices that they would waste
 *   remainder_waste.h     for pack_score.c: the waste in a partly used device
 *   large_task_slots.h    for pack_score.c: the space left for tasks that take several devices
 *
 * A few plugins that only one frontend uses are in that frontend's folder. */
#ifndef SCHED_PLUGINS_PLUGINS_H
#define SCHED_PLUGINS_PLUGINS_H

#include "sched/engine/plugin.h"
#include "sched/plugins/clauses.h"

/* Filters. The name of kube-scheduler's counterpart, if any, comes first. */

/* NodeName, NodeAffinity and VolumeZone. Clause: LIST(struct node_constraint). */
extern const struct plugin node_constraint_plugin;
/* TaintToleration and NodeUnschedulable. Clause: LIST(struct toleration). Settings: the key of the
 * node label that has the taints. */
extern const struct plugin taint_plugin;
/* NodePorts and VolumeRestrictions. Clause: LIST(struct task_conflict). */
extern const struct plugin conflict_plugin;
/* NodeResourcesFit. Settings: the name of the resource that counts tasks. */
extern const struct plugin resource_fit_plugin;
/* NodeVolumeLimits. Clause: LIST(struct attachment). */
extern const struct plugin volume_limits_plugin;
/* VolumeBinding. Clause: LIST(struct unbound_claim). */
extern const struct plugin volume_binding_plugin;
/* PodTopologySpread. Clause: LIST(struct spread_constraint). */
extern const struct plugin topology_spread_plugin;
/* InterPodAffinity. It reads the spec's affinity terms. */
extern const struct plugin pod_affinity_plugin;
/* Limits a node's measured load. Settings: struct load_settings. */
extern const struct plugin load_plugin;
/* Fits tasks on shared devices. Settings: struct device_settings, in devices.h. */
extern const struct plugin device_fit_plugin;
/* DynamicResources. Clause: struct device_needs. Optional settings: struct device_claims_settings.
 * Both are in device_claims.h. */
extern const struct plugin device_claims_plugin;
/* Limits the matching tasks in each domain. Clause: LIST(struct domain_limit). */
extern const struct plugin domain_limit_plugin;

/* Adds the filter for one domain limit, for use by other plugins. The filter's `state` is the
 * counter, and its `subject` is the topology's key. */
void add_domain_limit_filter(struct preparation *p, const struct domain_limit *limit);

/* Scores from 0 to 100 before their weight. */

/* TaintToleration. Its clause and settings are those of taint_plugin. */
extern const struct plugin taint_score_plugin;
/* NodeAffinity. Clause: LIST(struct preference). */
extern const struct plugin node_affinity_score_plugin;
/* NodeResourcesFit. Settings: struct allocation_settings. */
extern const struct plugin allocation_score_plugin;
/* NodeResourcesBalancedAllocation. Settings: struct allocation_settings. */
extern const struct plugin balanced_allocation_score_plugin;
/* VolumeBinding. Clause: LIST(struct unbound_claim). Settings: LIST(struct curve_point), or NULL to
 * prefer the most free storage. */
extern const struct plugin volume_binding_score_plugin;
/* PodTopologySpread. Clause: struct soft_spread. */
extern const struct plugin topology_spread_score_plugin;
/* InterPodAffinity. Settings: struct affinity_settings. */
extern const struct plugin pod_affinity_score_plugin;
/* ImageLocality. Clause: LIST(char). */
extern const struct plugin image_locality_score_plugin;
/* DynamicResources: prefers nodes where requests get their earlier options. It reads the clause of
 * the profile's device_claims_plugin. */
extern const struct plugin device_options_score_plugin;
/* Keeps devices, and groups of devices, whole. It reads the same clause, and is for `pack`. */
extern const struct plugin device_packing_score_plugin;
/* Prefers nodes whose shareable devices are full, or empty. Clause: struct fullness_preference. */
extern const struct plugin device_fullness_score_plugin;
/* Rates how full a node is, without rounding. Settings: struct utilization_settings. */
extern const struct plugin utilization_score_plugin;
/* Prefers nodes with a low measured load. Settings: struct load_settings. */
extern const struct plugin load_score_plugin;
/* Minimizes wasted devices. It includes device_fit_plugin's filter. Settings: struct
 * device_settings. */
extern const struct plugin pack_score_plugin;
/* Keeps tasks off nodes that other tasks depend on. Settings: struct device_settings. */
extern const struct plugin scarcity_score_plugin;

/* Nomad's scores, mostly from -1 to 1, for a profile that averages its scores. */

/* Settings: struct binpack_settings. Optional clause: struct extra_request. */
extern const struct plugin nomad_binpack_score_plugin;
/* Clause: LIST(struct preference). */
extern const struct plugin nomad_affinity_score_plugin;
/* Clause: struct job_anti_affinity. */
extern const struct plugin nomad_job_anti_affinity_score_plugin;
/* Clause: a matcher for the nodes to avoid. */
extern const struct plugin nomad_penalty_score_plugin;
/* Clause: LIST(struct target_spread). */
extern const struct plugin nomad_spread_score_plugin;

enum {
    MAX_SCORED_RESOURCES = 16
};

/* One resource that an allocation score looks at. */
struct scored_resource {
    /* The resources whose capacity and usage are read. They differ when the score uses other
     * amounts than the requests, such as kube-scheduler's defaults for containers with no
     * request. */
    int64_t capacity_of, used_of;
    int64_t weight;
    int64_t only_if_requested; /* the resource is ignored for a task that requests none */
};
ATOM_LAYOUT(struct scored_resource, NUMBERS(capacity_of, used_of, weight, only_if_requested));

/* A point of the shape that RequestedToCapacityRatio is configured with. */
struct curve_point {
    int64_t percent_used, score;
};
ATOM_LAYOUT(struct curve_point, NUMBERS(percent_used, score));

/* Returns the score at `percent`, on straight lines between the points. */
int64_t curve_score(LIST(struct curve_point) curve, int64_t percent);

struct allocation_settings {
    LIST(struct scored_resource) resources;
    LIST(struct curve_point) curve; /* in ascending order of `percent_used` */
    int64_t strategy;
};
ATOM_LAYOUT(struct allocation_settings, LINKS(resources, curve), NUMBERS(strategy));

enum allocation_strategy {
    LEAST_ALLOCATED,
    MOST_ALLOCATED,
    REQUESTED_TO_CAPACITY_RATIO,
};

/* The two resources to pack, whose amounts must stay below 2^52. `prefers_free` spreads tasks out
 * instead. */
struct binpack_settings {
    int64_t resources[2];
    int64_t prefers_free;
};
ATOM_LAYOUT(struct binpack_settings, NUMBERS(resources[0], resources[1], prefers_free));

struct weighted_resource {
    int64_t resource;
    double weight;
};
ATOM_LAYOUT(struct weighted_resource, NUMBERS(resource, weight));

struct utilization_settings {
    LIST(struct weighted_resource) resources;
    int64_t prefers_free;
    int64_t with_task; /* count the task too, and only score resources that it requests */
};
ATOM_LAYOUT(struct utilization_settings, LINKS(resources), NUMBERS(prefers_free, with_task));

enum {
    LOAD_CPU,
    LOAD_MEMORY,
    LOAD_KINDS
};

/* A node's measured load is stored as its capacity of a private resource that no task requests.
 * That capacity is LOAD_PERCENT for each percent of load, plus one, so that 0 means unknown. */
#define LOAD_PERCENT INT64_C(10000000000)

struct load_settings {
    struct load_metric {
        /* The resource that stores the measured load. */
        int64_t measured;
        /* Two more resources. A task that is too new to show in the measured load charges an
         * estimate of its load to each. `busy_estimate` is used on a busy node, and `estimate`
         * elsewhere. The capacity of `estimate` is the size of the whole machine. */
        int64_t estimate, busy_estimate;
        int64_t weight, threshold; /* `threshold` is in percent, times LOAD_PERCENT */
    } metrics[LOAD_KINDS];
    double busy_fraction; /* a node is busy once its load reaches this fraction */
};
ATOM_LAYOUT(struct load_settings,
            NUMBERS(metrics[0].measured, metrics[0].estimate, metrics[0].busy_estimate,
                    metrics[0].weight, metrics[0].threshold, metrics[1].measured,
                    metrics[1].estimate, metrics[1].busy_estimate, metrics[1].weight,
                    metrics[1].threshold, busy_fraction));

struct affinity_settings {
    int64_t hard_affinity_weight;     /* kube-scheduler's hardPodAffinityWeight */
    int64_t needs_own_preferred_term; /* its ignorePreferredTermsOfExistingPods */
};
ATOM_LAYOUT(struct affinity_settings, NUMBERS(hard_affinity_weight, needs_own_preferred_term));

#endif
