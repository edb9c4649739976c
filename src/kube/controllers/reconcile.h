/* Models what Kubernetes's controllers would do with a proposed workload: which pods they keep,
 * stop and create, and at what pace. It places nothing; kube/whatif/rollout.h carries the change
 * out.
 *
 *   reconcile_all.h       the changes for all the proposals
 *   reconcile.h           the change for one Deployment, StatefulSet, DaemonSet, Job or the like
 *   multi_template_job.h  the same for a Volcano Job or a LeaderWorkerSet
 *   expand.h              new pods from a template
 *   ownership.h           which existing pods belong to a workload
 *   missing_pods.h        the pods that the dump's own workloads lack
 *   readiness.h           whether a pod that a controller waits for will be ready
 *   change_doubts.h       what the input leaves open about a change */
#ifndef KUBE_CONTROLLERS_RECONCILE_H
#define KUBE_CONTROLLERS_RECONCILE_H

#include "kube/objects/kube.h"

enum {
    MAX_PROPOSED_PODS = 1000000,
    MAX_UNSHARED_COST = 500000, /* for the sum of unshared_cost() over the proposed pods */
};

/* Returns what each pod of a workload or a multi-template job counts towards MAX_UNSHARED_COST.
 * Replicas that are alike share their labels and their translation, and count 0. A pod with its own
 * number or claims takes several times their memory. It counts 1, and 1 more for each claim and for
 * each 100 labels. */
int64_t unshared_cost(const struct object *source);

/* How new pods replace old pods. */
enum rollout_pace {
    AT_ONCE,    /* all new pods are created at once; `old_pods` is empty */
    WITH_SURGE, /* a Deployment's rolling update, within `max_surge` and `max_unavailable` */
    /* new_pods[i] replaces old_pods[i], which may be NULL. The earlier new pods must run, apart
     * from `max_unavailable` less one of them. */
    ONE_BY_ONE,
    NEW_FIRST, /* old_pods[i], if not NULL, stops once new_pods[i] runs */
    IN_STEPS,  /* an operator's update, by the steps of its pod set */
};

/* What one proposed pod or workload changes. */
struct workload_change {
    const struct object *object;
    enum rollout_pace pace;
    struct pod_list kept;     /* existing pods that stay */
    struct pod_list surplus;  /* existing pods that stop at once */
    struct pod_list old_pods; /* existing pods that stop as new pods replace them */
    struct pod_list new_pods;
    /* This many pods at the front of `old_pods` do not exist yet: scaling up the old ReplicaSet
     * creates them. */
    size_t scaled_up;
    size_t max_surge, max_unavailable;
    size_t extra; /* with IN_STEPS, this many pods at the end of `new_pods` end with the update */

    bool is_ordered;     /* with ONE_BY_ONE, even a pod that replaces none waits its turn */
    const char *refusal; /* why none of `new_pods` can be created, or NULL */
};

struct workload_change_list {
    struct workload_change *at;
    size_t count, capacity;
};

/* Fills in the change for one workload, whose existing pods are `pods`. If the workload is the
 * dump's own object and not a proposal, all its pods count as up to date. */
void reconcile_workload(struct kube *kube, const struct workload *workload,
                        const struct pod_list *pods, struct workload_change *change);
void change_free(struct workload_change *change);

#endif
