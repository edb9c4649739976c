/* What each proposed pod or workload changes: which pods stop, which are made, and at what pace. */
#ifndef KUBE_CONTROLLERS_RECONCILE_H
#define KUBE_CONTROLLERS_RECONCILE_H

#include "kube/objects/kube.h"

enum {
    MAX_PROPOSED_PODS = 1000000
};

enum rollout_pace {
    AT_ONCE,    /* `old` is empty */
    WITH_SURGE, /* a Deployment's rolling update, within `max_surge` and `max_unavailable` */
    ONE_BY_ONE, /* fresh[i] replaces old[i], which may be NULL, once all before it run */
    NEW_FIRST,  /* old[i], which may be NULL, stops once fresh[i] runs */
};

struct workload_change {
    const struct object *object;
    enum rollout_pace pace;
    struct pod_list kept;     /* of the dump's pods, those that stay */
    struct pod_list surplus;  /* those that stop at once */
    struct pod_list old_pods; /* those that stop as fresh ones arrive */
    struct pod_list new_pods;
    size_t scaled_up; /* so many at the front of `old` are yet to be created */
    size_t max_surge, max_unavailable;

    bool is_ordered;     /* ONE_BY_ONE: a pod that replaces none waits its turn too */
    const char *refusal; /* why admission lets in none of `fresh` */
};

struct workload_change_list {
    struct workload_change *at;
    size_t count, capacity;
};

/* `pods` are its own. Those of a workload that is in the dump all count as current. */
void reconcile_workload(struct kube *kube, const struct workload *workload,
                        const struct pod_list *pods, struct workload_change *change);
void change_free(struct workload_change *change);

#endif
