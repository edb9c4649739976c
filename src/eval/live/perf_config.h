/* The configuration of a live benchmark: a conf.yaml in the format of YuniKorn's perf-tools. Its
 * strings are atoms in the reader's table. */
#ifndef EVAL_LIVE_PERF_CONFIG_H
#define EVAL_LIVE_PERF_CONFIG_H

#include "base/parse/field.h"

enum {
    MAX_CASE_PODS = 200000 /* in one case */
};

enum perf_scenario {
    THROUGHPUT,
    E2E_PERF,
    NODE_FAIRNESS,
    PERF_SCENARIO_COUNT
};

extern const char *const perf_scenario_names[PERF_SCENARIO_COUNT];

/* One entry of requestConfigs: `repeat` Deployments of `pods` pods each. The requests and limits
 * are maps of strings, or NULL. */
struct request_config {
    size_t pods, repeat;
    const char *priority_class;
    const struct doc *requests, *limits;
};

struct perf_case {
    enum perf_scenario kind;
    size_t index; /* among the cases of its scenario */
    const char *description;
    LIST(char) schedulers;
    /* How many seconds to wait before the pods are deleted. */
    double cleanup_delay;
    struct request_config *requests;
    /* `last_to_show` is how many of the slowest pods e2e_perf logs. */
    size_t request_count, last_to_show;
    /* Only node_fairness has these. It computes its one request from the cluster's free
     * resources. */
    int64_t pods_per_node, percentage;
    const char *resource;
};

/* Initialize a configuration with zeros. */
struct perf_config {
    const char *kubeconfig, *namespace, *queue, *output_root, *node_selector;
    double max_wait_seconds;
    /* Parts of the pod template, with their keys as the API spells them. Each may be NULL. */
    const struct doc *annotations, *container, *tolerations, *pod_node_selector;
    bool has_host_network;
    VEC(struct perf_case) cases;
    struct arena arena;
};

/* Returns whether the document is such a configuration. */
bool perf_config_is_in(const struct doc *object);
void perf_config_read(struct reader *r, const struct doc *object, struct perf_config *out);
void perf_config_free(struct perf_config *config);

/* Returns whether the name is valid for a scheduler or a namespace, and therefore safe in a
 * path. */
bool perf_name_is_valid(const char *name);

#endif
