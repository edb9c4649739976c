/* A conf.yaml of perf-tools. Its texts are atoms of the reader's. */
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

/* So many Deployments of so many pods. Resources are maps of texts, or NULL. */
struct request_config {
    size_t pods, repeat;
    const char *priority_class;
    const struct doc *requests, *limits;
};

struct perf_case {
    enum perf_scenario kind;
    size_t index; /* in its scenario */
    const char *description;
    LIST(char) schedulers;
    double cleanup_delay;
    struct request_config *requests;
    size_t request_count, last_to_show;
    /* Of node_fairness, which makes its one request from the cluster: */
    int64_t pods_per_node, percentage;
    const char *resource;
};

/* All zeros is empty. */
struct perf_config {
    const char *kubeconfig, *namespace, *queue, *output_root, *node_selector;
    double longest_wait;
    /* Parts of the pod, with their keys as the API spells them; each may be NULL. */
    const struct doc *annotations, *container, *tolerations, *pod_node_selector;
    bool has_host_network;
    VEC(struct perf_case) cases;
    struct arena arena;
};

bool perf_config_is_in(const struct doc *object);
void perf_config_read(struct reader *r, const struct doc *object, struct perf_config *out);
void perf_config_free(struct perf_config *plan);

/* Whether it can be a scheduler's or a namespace's, and so a part of a path. */
bool perf_name_is_valid(const char *name);

#endif
