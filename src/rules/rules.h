/* The rules, each in a file of its own, and the settings that some take. */
#ifndef RULES_RULES_H
#define RULES_RULES_H

#include "engine/rule.h"
#include "rules/clauses.h"

/* Filters */
extern const struct rule condition_rule;
extern const struct rule taint_rule; /* settings: the key of the node label with the taints */
extern const struct rule exclusion_rule;
extern const struct rule fit_rule; /* settings: the name of the resource that counts tasks */
extern const struct rule attach_limit_rule;
extern const struct rule supply_rule;
extern const struct rule spread_rule;
extern const struct rule affinity_rule;

/* Scores, each from 0 to 100 before its weight */
extern const struct rule taint_score_rule; /* settings: as for taint_rule */
extern const struct rule preference_score_rule;
extern const struct rule allocation_score_rule; /* settings: struct allocation_settings */
extern const struct rule spread_score_rule;
extern const struct rule affinity_score_rule; /* settings: struct affinity_settings */
extern const struct rule balance_score_rule;  /* settings: struct allocation_settings */
extern const struct rule locality_score_rule;

enum {
    MAX_SCORED_RESOURCES = 16
};

struct scored_resource {
    int64_t capacity_of, used_of; /* resources, which differ where tasks are sized for the score */
    int64_t weight;
    int64_t only_if_asked; /* left out for a task that asks for none */
};

struct curve_point {
    int64_t percent_used, score;
};

struct allocation_settings {
    LIST(struct scored_resource) resources;
    LIST(struct curve_point) curve; /* ascending */
    int64_t strategy;
};

enum allocation_strategy {
    PREFER_FREE,
    PREFER_USED,
    FOLLOW_CURVE,
};

struct affinity_settings {
    int64_t join_weight;       /* what another task's TERM_JOIN adds */
    int64_t needs_own_opinion; /* score only a task that has a TERM_PREFER itself */
};

#endif
