/* The rules, each in a file of its own, and the settings that some take. */
#ifndef SCHED_PLUGINS_PLUGINS_H
#define SCHED_PLUGINS_PLUGINS_H

#include "sched/engine/plugin.h"
#include "sched/plugins/clauses.h"

/* Filters */
extern const struct plugin node_constraint_plugin;
extern const struct plugin taint_plugin; /* settings: the key of the node label with the taints */
extern const struct plugin conflict_plugin;
extern const struct plugin
    resource_fit_plugin; /* settings: the name of the resource that counts tasks */
extern const struct plugin volume_limits_plugin;
extern const struct plugin volume_binding_plugin;
extern const struct plugin topology_spread_plugin;
extern const struct plugin pod_affinity_plugin;
extern const struct plugin load_plugin;         /* settings: struct load_settings */
extern const struct plugin domain_limit_plugin; /* clause: LIST(struct domain_limit) */
extern const struct plugin device_fit_plugin;   /* settings: struct device_settings (devices.h) */

/* One of its filters. The state is the counter, and the subject the topology's key. */
void add_domain_limit_filter(struct preparation *p, const struct domain_limit *cap);

/* Terms of a mean, mostly from -1 to 1 */
extern const struct plugin nomad_binpack_score_plugin; /* settings: struct binpack_settings; clause:
                                                          struct extra_request */
extern const struct plugin nomad_affinity_score_plugin; /* clause: LIST(struct preference) */
extern const struct plugin
    nomad_job_anti_affinity_score_plugin;              /* clause: struct job_anti_affinity */
extern const struct plugin nomad_penalty_score_plugin; /* clause: a matcher */
extern const struct plugin nomad_spread_score_plugin;  /* clause: LIST(struct target_spread) */

/* Scores, each from 0 to 100 before its weight */
extern const struct plugin taint_score_plugin; /* settings: as for taint_plugin */
extern const struct plugin node_affinity_score_plugin;
extern const struct plugin allocation_score_plugin; /* settings: struct allocation_settings */
extern const struct plugin topology_spread_score_plugin;
extern const struct plugin pod_affinity_score_plugin; /* settings: struct affinity_settings */
extern const struct plugin
    balanced_allocation_score_plugin; /* settings: struct allocation_settings */
extern const struct plugin image_locality_score_plugin;
extern const struct plugin utilization_score_plugin; /* settings: struct utilization_settings */
extern const struct plugin load_score_plugin;        /* settings: struct load_settings */
extern const struct plugin pack_score_plugin; /* in place of device_fit_plugin, with its settings */
extern const struct plugin scarcity_score_plugin; /* settings: the same */

enum {
    MAX_SCORED_RESOURCES = 16
};

struct scored_resource {
    int64_t capacity_of, used_of; /* resources, which differ where tasks are sized for the score */
    int64_t weight;
    int64_t only_if_requested; /* left out for a task that asks for none */
};
ATOM_LAYOUT(struct scored_resource, NUMBERS(capacity_of, used_of, weight, only_if_requested));

struct curve_point {
    int64_t percent_used, score;
};
ATOM_LAYOUT(struct curve_point, NUMBERS(percent_used, score));

struct allocation_settings {
    LIST(struct scored_resource) resources;
    LIST(struct curve_point) curve; /* ascending */
    int64_t strategy;
};
ATOM_LAYOUT(struct allocation_settings, LINKS(resources, curve), NUMBERS(strategy));

enum allocation_strategy {
    LEAST_ALLOCATED,
    MOST_ALLOCATED,
    REQUESTED_TO_CAPACITY_RATIO,
};

/* Amounts of both resources must stay below 2^52. */
struct binpack_settings {
    int64_t resources[2];
    int64_t prefers_free;
};
ATOM_LAYOUT(struct binpack_settings, NUMBERS(resources, prefers_free));

struct weighted_resource {
    int64_t resource;
    double weight;
};
ATOM_LAYOUT(struct weighted_resource, NUMBERS(resource, weight));

struct utilization_settings {
    LIST(struct weighted_resource) resources;
    int64_t prefers_free;
    int64_t with_task; /* as the node would be, and only in what the task asks for */
};
ATOM_LAYOUT(struct utilization_settings, LINKS(resources), NUMBERS(prefers_free, with_task));

enum {
    LOAD_CPU,
    LOAD_MEMORY,
    LOAD_KINDS
};

/* A node's measured load is its capacity of a resource that no task asks for: this for each
 * percent, plus one, so that 0 is unknown. */
#define LOAD_PERCENT INT64_C(10000000000)

struct load_settings {
    struct load_metric {
        int64_t measured;
        /* Tasks that are too new to show in the measure charge an estimate to each of these. The
         * capacity of the first is the whole machine. The second counts on a node that is busy. */
        int64_t estimate, busy_estimate;
        int64_t weight, threshold; /* the threshold, in those units */
    } metrics[LOAD_KINDS];
    double busy_fraction; /* from this fraction on */
};
ATOM_LAYOUT(struct load_settings, NUMBERS(metrics, busy_fraction));

struct affinity_settings {
    int64_t hard_affinity_weight;     /* what another task's TERM_REQUIRED_AFFINITY adds */
    int64_t needs_own_preferred_term; /* score only a task that has a TERM_PREFERRED itself */
};
ATOM_LAYOUT(struct affinity_settings, NUMBERS(hard_affinity_weight, needs_own_preferred_term));

#endif
