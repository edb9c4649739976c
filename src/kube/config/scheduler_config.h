/* Turns a KubeSchedulerConfiguration into profiles for the engine.
 *
 * scheduler_config.c decides which plugins each profile has, and plugin_args.c reads their
 * arguments. */
#ifndef KUBE_CONFIG_SCHEDULER_CONFIG_H
#define KUBE_CONFIG_SCHEDULER_CONFIG_H

#include "kube/objects/field.h"
#include "sched/plugins/profiles.h"

/* Whether the scheduler that a profile stands for allocates ResourceClaims. */
enum claim_support {
    CLAIMS_AS_IN_KUBERNETES, /* only here do devices serve extended resources too */
    CLAIMS_BY_VOLCANO,
    CLAIMS_BY_VOLCANO_DEFAULT, /* its configuration does not say */
    CLAIMS_OFF_IN_VOLCANO,
    CLAIMS_NOT_IN_YUNIKORN,
};

/* The arguments of Volcano's plugin deviceshare. */
enum card_switch {
    SWITCH_VGPU = 1,
    SWITCH_GPU_SHARING = 2,
    SWITCH_GPU_NUMBER = 4,
    SWITCH_ASCEND = 8, /* this and the next are not modelled */
    SWITCH_EXCLUSIVE_RULES = 16,
};

/* One profile: the engine's plugins, and the settings that translation applies. */
struct kube_profile {
    const char *name;
    const struct profile *engine;
    matcher added_affinity;
    LIST(struct preference) added_preferences;
    LIST(struct pod_spread) default_spreads;
    LIST(char) ignored_resources;
    LIST(char) ignored_groups;
    const char *unmodelled;        /* why stowplan cannot tell where any of its pods go, or NULL */
    LIST(char) extender_resources; /* the resources that an extender manages */
    /* Whether `default_spreads` are kube-scheduler's own. Unlike configured ones, those do not
     * require a node to have every topology key. */
    bool spreads_are_built_in;
    bool follows_version; /* it scores as the cluster's own kube-scheduler does, unlike Volcano's */
    bool has_scheduling_gates, has_dynamic_resources;
    uint8_t claims; /* enum claim_support */
    /* From deviceshare: a set of enum card_switch, an enum device_order, and its score's weight. */
    uint8_t card_switches, card_order;
    int64_t card_weight;
};
ATOM_HOLDER(struct kube_profile,
            LINKS(name, engine, added_affinity, added_preferences, default_spreads,
                  ignored_resources, ignored_groups, unmodelled, extender_resources),
            VALUES(spreads_are_built_in, follows_version, has_scheduling_gates,
                   has_dynamic_resources, claims, card_switches, card_order, card_weight));

struct profile_list {
    struct kube_profile *at;
    size_t count, capacity;
};

/* Replaces the cluster's profiles with those in `doc`. NULL gives the default configuration. */
void scheduler_config_read(struct reader *r, const struct doc *doc);
/* Returns the default profile and fills in `table`, for a batch scheduler's configuration to edit.
 * The caller must then make the profile's `engine` from `table`. */
struct kube_profile scheduler_config_default_profile(struct kube *kube,
                                                     struct profile_table *table);

/* Adds a plugin to every profile. */
void scheduler_config_add_plugin(struct kube *kube, struct profile_row row);
/* Adds a score to every profile, in place of the scores for resources, load and images, and of the
 * built-in spreading. The preferences that pods state themselves still count. */
void scheduler_config_replace_scores(struct kube *kube, struct profile_row score);

/* Returns the profile with this scheduler name, or else "default-scheduler", or else the first. */
const struct kube_profile *scheduler_config_profile(const struct kube *kube, const char *scheduler);
/* Returns whether the profile uses the named plugin as a filter. */
bool kube_profile_has_filter(const struct kube_profile *profile, const char *plugin);

#endif
