/* A KubeSchedulerConfiguration, as profiles for the engine. */
#ifndef KUBE_CONFIG_SCHEDULER_CONFIG_H
#define KUBE_CONFIG_SCHEDULER_CONFIG_H

#include "kube/objects/field.h"
#include "sched/plugins/profiles.h"

/* Its atoms come first. */
struct kube_profile {
    const char *name;
    const struct profile *engine;
    matcher added_affinity;
    LIST(struct preference) added_preferences;
    LIST(struct pod_spread) default_spreads;
    LIST(char) ignored_resources;
    LIST(char) ignored_groups;
    const char *unmodelled;        /* why we cannot tell where any of its pods go, or NULL */
    LIST(char) extender_resources; /* the same, for pods that ask for one of these */
    bool spreads_are_built_in;     /* those do not require a node to have every key */
    bool has_scheduling_gates, has_dynamic_resources;
};

struct profile_list {
    struct kube_profile *at;
    size_t count, capacity;
};

/* In place of the present profiles. NULL is the default configuration. */
void scheduler_config_read(struct reader *r, const struct doc *doc);
/* The default profile, for another dialect to edit: all but `engine`, which it makes of `table`. */
struct kube_profile scheduler_config_default_profile(struct kube *kube,
                                                     struct profile_table *table);

/* Each adds a row to every profile. With the second, that score takes the place of those of
 * resources, load, images and default spreading; what pods themselves prefer still counts. */
void scheduler_config_add_plugin(struct kube *kube, struct profile_row row);
void scheduler_config_replace_scores(struct kube *kube, struct profile_row score);

/* The profile with this scheduler name, or else "default-scheduler", or else the first. */
const struct kube_profile *scheduler_config_profile(const struct kube *kube, const char *scheduler);
/* Whether a profile filters with the named plugin. */
bool kube_profile_has_filter(const struct kube_profile *profile, const char *plugin);

#endif
