/* A profile in editable form: a table with one row for each plugin. A frontend copies a default
 * table, edits it as its configuration says, and turns it into a struct profile. */
#ifndef SCHED_PLUGINS_PROFILES_H
#define SCHED_PLUGINS_PROFILES_H

#include "sched/engine/eviction.h"
#include "sched/plugins/plugins.h"

enum {
    MAX_PROFILE_ROWS = 32
};

/* Returns the address of a plugin that is not declared in plugins.h. It is for trying a plugin out
 * in a profile row. Declare the plugin before it is merged. */
#define PLUGIN(name)                                                                               \
    __extension__({                                                                                \
        extern const struct plugin name;                                                           \
        &name;                                                                                     \
    })

/* The editable form of a struct plugin_config. `name` is shown in explanations. */
struct profile_row {
    const char *name;
    const struct plugin *plugin;
    int clause, reason; /* values from clauses.h, or a frontend's own */
    int64_t weight;     /* 0 for a filter */
    const void *settings;
    bool disabled;
};

struct profile_table {
    struct profile_row rows[MAX_PROFILE_ROWS];
    size_t count;
    const struct eviction_policy *eviction;
    bool averages_scores;
};

/* Returns the first row that uses `plugin`, or NULL. */
struct profile_row *profile_row_of(struct profile_table *table, const struct plugin *plugin);
/* Makes a profile from the rows that are not disabled. */
const struct profile *profile_make(struct atoms *atoms, const struct profile_table *table);

/* Writes the default profile of kube-scheduler. The rows have the names of its plugins. What
 * differs between its versions takes effect through clauses. */
stow_status kubernetes_profile(struct cluster *cluster, struct profile_table *out);
/* The policy of kube-scheduler's DefaultPreemption. */
extern const struct eviction_policy kubernetes_eviction;

#endif
