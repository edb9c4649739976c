/* The rules, each in a file of its own, and the settings that some take. */
#ifndef SCHED_PLUGINS_RULES_H
#define SCHED_PLUGINS_RULES_H

#include "sched/engine/rule.h"
#include "sched/plugins/clauses.h"

/* Filters */
extern const struct rule condition_rule;
extern const struct rule taint_rule; /* settings: the key of the node label with the taints */
extern const struct rule exclusion_rule;
extern const struct rule fit_rule; /* settings: the name of the resource that counts tasks */
extern const struct rule attach_limit_rule;
extern const struct rule supply_rule;
extern const struct rule spread_rule;
extern const struct rule affinity_rule;
extern const struct rule load_rule;   /* settings: struct load_settings */
extern const struct rule cap_rule;    /* clause: LIST(struct cap) */
extern const struct rule device_rule; /* settings: struct device_settings (room.h) */

/* One of its filters. The state is the counter, and the subject the topology's key. */
void add_cap_filter(struct preparation *p, const struct cap *cap);

/* Terms of a mean, mostly from -1 to 1 */
extern const struct rule
    packing_term_rule; /* settings: struct packing_settings; clause: struct surcharge */
extern const struct rule liking_term_rule;    /* clause: LIST(struct preference) */
extern const struct rule crowding_term_rule;  /* clause: struct crowding */
extern const struct rule penalty_term_rule;   /* clause: a matcher */
extern const struct rule dispersal_term_rule; /* clause: LIST(struct dispersal) */

/* Scores, each from 0 to 100 before its weight */
extern const struct rule taint_score_rule; /* settings: as for taint_rule */
extern const struct rule preference_score_rule;
extern const struct rule allocation_score_rule; /* settings: struct allocation_settings */
extern const struct rule spread_score_rule;
extern const struct rule affinity_score_rule; /* settings: struct affinity_settings */
extern const struct rule balance_score_rule;  /* settings: struct allocation_settings */
extern const struct rule locality_score_rule;
extern const struct rule fullness_score_rule; /* settings: struct fullness_settings */
extern const struct rule load_score_rule;     /* settings: struct load_settings */
extern const struct rule pack_score_rule;     /* in place of device_rule, with its settings */
extern const struct rule scarcity_score_rule; /* settings: the same */

enum {
    MAX_SCORED_RESOURCES = 16
};

struct scored_resource {
    int64_t capacity_of, used_of; /* resources, which differ where tasks are sized for the score */
    int64_t weight;
    int64_t only_if_asked; /* left out for a task that asks for none */
};
ATOM_LAYOUT(struct scored_resource, NUMBERS(capacity_of, used_of, weight, only_if_asked));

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
    PREFER_FREE,
    PREFER_USED,
    FOLLOW_CURVE,
};

/* Amounts of both resources must stay below 2^52. */
struct packing_settings {
    int64_t resources[2];
    int64_t prefers_free;
};
ATOM_LAYOUT(struct packing_settings, NUMBERS(resources, prefers_free));

struct weighed_resource {
    int64_t resource;
    double weight;
};
ATOM_LAYOUT(struct weighed_resource, NUMBERS(resource, weight));

struct fullness_settings {
    LIST(struct weighed_resource) resources;
    int64_t prefers_free;
    int64_t with_task; /* as the node would be, and only in what the task asks for */
};
ATOM_LAYOUT(struct fullness_settings, LINKS(resources), NUMBERS(prefers_free, with_task));

enum {
    LOAD_CPU,
    LOAD_MEMORY,
    LOAD_KINDS
};

/* A node's measured load is its capacity of a resource that no task asks for: this for each
 * percent, plus one, so that 0 is unknown. */
#define LOAD_PERCENT INT64_C(10000000000)

struct load_settings {
    struct load_part {
        int64_t measured;
        /* Tasks that are too new to show in the measure charge an estimate to each of these. The
         * capacity of the first is the whole machine. The second counts on a node that is busy. */
        int64_t usual, risky;
        int64_t weight, most; /* the threshold, in those units */
    } parts[LOAD_KINDS];
    double busy; /* from this fraction on */
};
ATOM_LAYOUT(struct load_settings, NUMBERS(parts, busy));

struct affinity_settings {
    int64_t join_weight;       /* what another task's TERM_JOIN adds */
    int64_t needs_own_opinion; /* score only a task that has a TERM_PREFER itself */
};
ATOM_LAYOUT(struct affinity_settings, NUMBERS(join_weight, needs_own_opinion));

#endif
