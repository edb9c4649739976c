/* What a job that waits in Kueue needs of the nodes, for a search that makes room for it. In both
 * functions, `kueue` may be NULL, and the pod need not be in such a job. */
#ifndef KUBE_KUEUE_JOB_DOMAINS_H
#define KUBE_KUEUE_JOB_DOMAINS_H

#include "kube/controllers/reconcile.h"
#include "sched/engine/domain_tree.h"

struct kueue;

/* The levels that the job's largest set with a topology requires. */
struct kueue_domain_request {
    const struct domain_layout *layout; /* NULL if the job needs no domains */
    int64_t tier, slice_tier;
    size_t slice_size;
    /* Sets of pods: those that must share one domain, and those that form slices. */
    struct map confined, sliced;
};

/* Adds the pods that are admitted together with this one. */
void kueue_list_job_pods(const struct kueue *kueue, const struct pod *pod, struct pod_list *out);
/* Returns the request of the pod's job, if the last kueue_admit() found no domains for it. */
struct kueue_domain_request kueue_domain_request_of(const struct kueue *kueue,
                                                    const struct pod *pod);
void kueue_domain_request_free(struct kueue_domain_request *request);

#endif
