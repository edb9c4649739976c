/* A scheduler's configuration, of whichever of the three schedulers. */
#ifndef KUBE_BATCH_CONFIG_H
#define KUBE_BATCH_CONFIG_H

#include "base/parse/input.h"
#include "kube/objects/scheduler_config.h"
#include "sched/queue/emulation.h"

enum scheduler_type {
    SCHEDULER_KUBERNETES,
    SCHEDULER_VOLCANO,
    SCHEDULER_YUNIKORN,
};

#define SCHEDULER_TYPE_NAMES "kubernetes volcano yunikorn"

enum {
    DEFAULT_RESERVE_SECONDS = 60
};

enum load_source {
    NO_LOAD_SOURCE,
    FROM_PROMETHEUS,
    FROM_CUSTOM_METRICS,
    FROM_METRICS_API,
};

/* An atom. */
struct metrics_settings {
    const char *address, *token, *token_file, *username, *password, *ca_file;
    const char *node_label;
    int64_t source; /* enum load_source */
    int64_t interval, skips_tls_verify;
};
ATOM_LAYOUT(struct metrics_settings,
            LINKS(address, token, token_file, username, password, ca_file, node_label),
            NUMBERS(source, interval, skips_tls_verify));

struct estimator {
    double request_ratio, burst_ratio, risk_factor;
    millis best_effort[LOAD_KINDS];
};

/* Its atoms come first. */
struct batch_config {
    const struct load_settings *load; /* NULL without the usage plugin */
    const struct metrics_settings *metrics;
    const struct declared_queue *root; /* YuniKorn's */
    LIST(struct placement_rule) placement_rules;
    const char
        *scheduler_name; /* the scheduler whose pods it holds for; NULL if that is not known */

    enum scheduler_type scheduler;
    struct queue_tree_policy policy;
    enum order_by queue_order[MAX_CRITERIA], job_order[MAX_CRITERIA];
    enum {
        FLAT_QUEUES,
        QUEUES_BY_PARENT,
        QUEUES_BY_PATH, /* in annotations */
    } hierarchy;
    bool has_gangs, has_limits, has_sla, protects_critical;
    bool packs;          /* see pack.h */
    int64_t sla_seconds; /* 0 for none */
    struct estimator estimator;

    /* For predicting the scheduler itself; see predict.h. */
    struct emulation peer;
    bool is_offline, predicts;
    bool filters_by_load;
    bool backfills, stops_on_hierarchy_error; /* Volcano's */
    bool has_unique_ids; /* YuniKorn makes an application of each pod with no id */
};

/* What the command line says. */
struct config_request {
    const char *path, *profile; /* each may be NULL */
    int64_t reserve_after;      /* seconds, NEVER, or UNSET for the profile's own */
    LIST(char)
    must_serve; /* scheduler names whose profiles may have nothing that is not modelled */
    struct doc_input *input; /* optional: `path`, already opened */
    /* An offline question predicts the scheduler that is configured, unless --assume says not. */
    bool is_offline;
    const char *text; /* optional: what `path` holds, which is then only a name */
    const char
        *scheduler_name; /* optional: an atom; the pods of other schedulers are kube-scheduler's */
};

/* Fills in `out`, and replaces the kube's profiles. After an error those are as they were. */
stow_status batch_config_load(struct kube *kube, struct config_request request,
                              struct batch_config *out, stow_error *err);

/* Between the files of this module. With a NULL `doc` each gives its scheduler's default. */
void volcano_config_read(struct reader *r, const struct doc *doc, struct batch_config *out);
void yunikorn_config_read(struct reader *r, const struct doc *doc, struct batch_config *out);
/* Reads the `arguments` of the usage plugin and adds its rows, and reads `metrics`. */
void usage_config_read(struct reader *r, const struct doc *plugin, struct profile_table *table,
                       struct batch_config *out);
const struct metrics_settings *metrics_config_read(struct reader *r, const struct doc *metrics,
                                                   struct kube_profile *profile);
/* Makes this the kube's only profile. */
void batch_config_install(struct kube *kube, struct kube_profile profile,
                          struct profile_table *table, const struct queue_tree_policy *policy);
/* Volcano's switches are on unless they say false. */
bool switch_is_on(struct reader *r, const struct doc *parent, const char *name);
int64_t config_resource(struct reader *r, const struct doc *at, const char *name);

#endif
