/* Predicts which jobs Kueue admits, and what it then adds to their pods. It places nothing: the
 * admitted pods go to the scheduler like any others. The rules follow Kueue 0.20's source, with its
 * default configuration.
 *
 *   state.h        the queues and jobs, which all the files below share
 *   quota_tree.h   borrowing and lending in a tree of cohorts
 *   queues.h       builds that tree from the objects
 *   dumped_jobs.h  the jobs of the dump's Workloads; suspended_pods.c makes those that lack pods
 *   new_jobs.h     the jobs that a proposal adds
 *   cycles.h       the order in which jobs are tried
 *   flavors.h      the flavors that a job gets
 *   preemption.h   the jobs that it preempts
 *   domains.h      the topology domains that its pods get, from domain_counts.h
 *   fair_sharing.h whether fair sharing could have changed a decision
 *   job_domains.h  what a waiting job needs of the nodes, for fixes
 *   lost_pods.c    what becomes of a running job that loses a node
 *   usage.h        what an admitted job takes */
#ifndef KUBE_KUEUE_KUEUE_H
#define KUBE_KUEUE_KUEUE_H

#include "kube/controllers/reconcile.h"
#include "sched/queue/plan.h"

struct kueue;

/* Adds a pending pod for each pod that the dump's suspended jobs would create, and takes what Kueue
 * added out of the templates of admitted Jobs. Call it after kube_build(), before the proposal is
 * applied. */
void kueue_prepare_dump(struct kube *kube);

/* Returns NULL if the input shows nothing of Kueue. The changes must outlive the result. */
struct kueue *kueue_create(struct kube *kube, const struct workload_change_list *changes);
void kueue_free(struct kueue *kueue);

/* Decides about every waiting job, before any of their pods is in the engine. An admitted pod gets
 * a new spec, and any other gets `whatif.kueue_refusal` or a doubt. Preempted pods are unbound. The
 * undo log and the engine's transaction undo all of that. `kueue` may be NULL. */
void kueue_admit(struct kueue *kueue);
/* Adds the pods that the last kueue_admit() preempted to a plan that has placed the preemptors. */
void kueue_add_evictions(const struct kueue *kueue, struct plan *plan);

/* Returns the name of a job that the last kueue_admit() preempted for this pod's job, or NULL. */
const char *kueue_victim_of(const struct kueue *kueue, const struct pod *pod);

/* Returns the spec that Kueue gives to the replacement of a pod whose node is drained or lost.
 * `next` is the spec that the controller and the API server give it, with any doubt about Kueue.
 * The undo log undoes the note that the pod's job has lost that node. `kueue` may be NULL. */
const struct pod_spec *kueue_replace_pod(struct kueue *kueue, const struct pod *old,
                                         const struct pod_spec *next);

/* Returns whether a further replica of the pod would need quota from Kueue. */
bool kueue_governs(struct kube *kube, const struct pod *pod);

/* One quota of a ClusterQueue, as the last kueue_admit() left it, or else as in the dump. */
struct kueue_quota {
    const char *queue, *cohort, *flavor, *resource;
    millis used, nominal, available;
    size_t waiting_jobs;
};

struct kueue_quota_list {
    struct kueue_quota *at;
    size_t count, capacity;
};

void kueue_list_quotas(struct kueue *kueue, struct kueue_quota_list *out);

#endif
