/* The configuration of kube-scheduler, Volcano or YuniKorn, in one form.
 *
 *   config.c           finds the configuration in a file, and tells which scheduler it is for
 *   config_common.c    helpers for the readers below
 *   volcano_config.c   reads Volcano's actions and plugins
 *   usage_config.c     reads Volcano's usage plugin and its source of metrics
 *   yunikorn_config.c  reads YuniKorn's queues.yaml */
#ifndef KUBE_BATCH_CONFIG_H
#define KUBE_BATCH_CONFIG_H

#include "base/parse/input.h"
#include "kube/config/scheduler_config.h"
#include "sched/queue/emulation.h"

enum scheduler_type {
    SCHEDULER_KUBERNETES,
    SCHEDULER_VOLCANO,
    SCHEDULER_YUNIKORN,
    SCHEDULER_KAI, /* only offline */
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

/* Where the measured load of nodes comes from: the "metrics" section of Volcano's configuration. */
struct metrics_settings {
    const char *address, *token, *token_file, *username, *password, *ca_file;
    const char *node_label;
    int64_t source; /* enum load_source */
    int64_t interval, skips_tls_verify;
};
ATOM_LAYOUT(struct metrics_settings,
            LINKS(address, token, token_file, username, password, ca_file, node_label),
            NUMBERS(source, interval, skips_tls_verify));

/* The usage plugin's arguments for estimating the load of a pod that has not been measured. */
struct estimator {
    double request_ratio, burst_ratio, risk_factor;
    millis best_effort[LOAD_KINDS];
};

struct batch_dialect;

struct kai_switches {
    bool is_default; /* the input has no configuration */
    bool consolidates;
    bool evicts_otherwise; /* a setting that is not modelled changes who may be evicted */
};

/* A loaded configuration. */
struct batch_config {
    const struct load_settings *load; /* NULL without the usage plugin */
    const struct metrics_settings *metrics;
    const struct declared_queue *root; /* YuniKorn's root queue, or NULL */
    /* YuniKorn's rules for choosing a queue. */
    LIST(struct placement_rule) placement_rules;
    const struct amount *hyper_node_weights; /* of resources, in Volcano's choice of a HyperNode */
    /* Volcano's score for the HyperNodes around a node, without a layout; NULL if it is off. */
    const struct domain_scoring *hyper_node_scoring;
    /* The only schedulerName that this configuration applies to, or NULL if that is not known. */
    const char *scheduler_name;

    const struct batch_dialect *dialect; /* that of `scheduler` */
    struct kai_switches kai;

    enum scheduler_type scheduler;
    struct queue_tree_policy policy;
    enum order_by queue_order[MAX_CRITERIA], job_order[MAX_CRITERIA];
    enum {
        FLAT_QUEUES,
        QUEUES_BY_PARENT,
        QUEUES_BY_PATH, /* a path in the Queue's annotations */
    } hierarchy;
    bool has_gangs, has_limits, has_sla, protects_critical;
    bool packs;          /* see pack.h */
    int64_t sla_seconds; /* 0 for none */
    struct estimator estimator;

    /* For predicting what the configured scheduler itself would do; see predict.h. */
    struct emulation emulation;
    /* `predicts` is true in an offline question, unless --assume stowplan is given. */
    bool is_offline, predicts;
    bool filters_by_load;
    bool backfills, stops_on_hierarchy_error, has_network_plugin; /* only for Volcano */
    bool has_unique_ids; /* YuniKorn makes each pod with no id its own application */
};
ATOM_HOLDER(struct batch_config,
            LINKS(load, metrics, root, placement_rules, hyper_node_weights, hyper_node_scoring,
                  scheduler_name),
            POINTERS(dialect),
            VALUES(scheduler, kai, policy, queue_order, job_order, hierarchy, has_gangs, has_limits,
                   has_sla, protects_critical, packs, sla_seconds, estimator, emulation, is_offline,
                   predicts, filters_by_load, backfills, stops_on_hierarchy_error,
                   has_network_plugin, has_unique_ids));

/* Which configuration to load, as the command line asks. */
struct config_request {
    const char *path, *profile; /* each may be NULL */
    int64_t reserve_after;      /* seconds, NEVER, or UNSET for the profile's own */
    /* Loading fails if the profile of one of these scheduler names has an unmodelled setting. */
    LIST(char) must_serve;
    struct doc_input *input; /* optional: `path`, already opened */
    /* An offline question predicts the configured scheduler, unless --assume stowplan is given. */
    bool is_offline;
    const char *text; /* optional: the file's contents; `path` then only names it */
    /* Optional, an atom. Pods with other scheduler names get kube-scheduler's default profile. */
    const char *scheduler_name;
    const struct batch_dialect *kai; /* optional; without it, KAI's configuration is not known */
};

/* Fills in `out`, and replaces the kube's profiles. After an error the profiles are unchanged. */
stow_status batch_config_load(struct kube *kube, struct config_request request,
                              struct batch_config *out, stow_error *err);

/* The rest is shared between the files listed above. With a NULL `doc`, these two readers give
 * their scheduler's default configuration. */
void volcano_config_read(struct reader *r, const struct doc *doc, struct batch_config *out);
void yunikorn_config_read(struct reader *r, const struct doc *doc, struct batch_config *out);
/* Reads the arguments of the usage plugin, and adds its filter and score to `table`. */
void usage_config_read(struct reader *r, const struct doc *plugin, struct profile_table *table,
                       struct batch_config *out);
const struct metrics_settings *metrics_config_read(struct reader *r, const struct doc *metrics,
                                                   struct kube_profile *profile);
/* Makes `profile`, with the plugins of `table`, the kube's only profile. */
void batch_config_install(struct kube *kube, struct kube_profile profile,
                          struct profile_table *table, const struct queue_tree_policy *policy);
/* Returns the items of a list like "a, b" as atoms. */
LIST(char) config_split_commas(struct reader *r, const char *text);
/* Reads a boolean field that defaults to true, as Volcano's "enable..." fields do. */
bool switch_is_on(struct reader *r, const struct doc *parent, const char *name);
/* Returns the engine's number for a resource, and reports an error at `at` if there are too
 * many. */
int64_t config_resource(struct reader *r, const struct doc *at, const char *name);

#endif
