/* A conf.yaml of perf-tools. Its texts are atoms of the reader's. */
#ifndef EVAL_LIVE_PLAN_H
#define EVAL_LIVE_PLAN_H

#include "base/parse/field.h"

enum {
    MAX_RACE_PODS = 200000 /* in one case */
};

enum race_kind {
    THROUGHPUT,
    E2E_PERF,
    NODE_FAIRNESS,
    RACE_KINDS
};

extern const char *const race_kind_names[RACE_KINDS];

/* So many Deployments of so many pods. Resources are maps of texts, or NULL. */
struct race_request {
    size_t pods, repeat;
    const char *priority_class;
    const struct doc *requests, *limits;
};

struct race_case {
    enum race_kind kind;
    size_t index; /* in its scenario */
    const char *description;
    LIST(char) schedulers;
    double cleanup_delay;
    struct race_request *requests;
    size_t request_count, last_to_show;
    /* Of node_fairness, which makes its one request from the cluster: */
    int64_t pods_per_node, percentage;
    const char *resource;
};

/* All zeros is empty. */
struct race_plan {
    const char *kubeconfig, *namespace, *queue, *output_root, *node_selector;
    double longest_wait;
    /* Parts of the pod, with their keys as the API spells them; each may be NULL. */
    const struct doc *annotations, *container, *tolerations, *pod_node_selector;
    bool has_host_network;
    VEC(struct race_case) cases;
    struct arena arena;
};

bool race_plan_is_in(const struct doc *object);
void race_plan_read(struct reader *r, const struct doc *object, struct race_plan *out);
void race_plan_free(struct race_plan *plan);

/* Whether it can be a scheduler's or a namespace's, and so a part of a path. */
bool race_name_is_plain(const char *name);

#endif
