/* Profiles: tables of rules. A dialect copies a table, edits it as its configuration says, and
 * makes it an atom. */
#ifndef SCHED_PLUGINS_PROFILES_H
#define SCHED_PLUGINS_PROFILES_H

#include "sched/engine/eviction.h"
#include "sched/plugins/plugins.h"

enum {
    MAX_PROFILE_ROWS = 32
};

/* A rule that needs no header, since it has no clause or settings of its own. */
#define PLUGIN(name)                                                                               \
    __extension__({                                                                                \
        extern const struct plugin name;                                                           \
        &name;                                                                                     \
    })

struct profile_row {
    const char *name;
    const struct plugin *plugin;
    int clause, reason; /* of clauses.h, or a dialect's own */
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

/* The first row that uses `plugin`, or NULL. */
struct profile_row *profile_row_of(struct profile_table *table, const struct plugin *rule);
const struct profile *profile_make(struct atoms *atoms, const struct profile_table *table);

/* The default profile of kube-scheduler 1.34, under its plugins' names. */
stow_status kubernetes_profile(struct cluster *cluster, struct profile_table *out);
extern const struct eviction_policy kubernetes_eviction;

#endif
