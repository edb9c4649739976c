/* Explains why a pending pod or a job in the queue tree cannot be placed, with the amounts. */
#ifndef KUBE_BATCH_EXPLAIN_H
#define KUBE_BATCH_EXPLAIN_H

#include "kube/batch/batch_state.h"
#include "kube/translate/message.h"
#include "sched/queue/limits.h"

struct explanation {
    enum obstacle_kind kind; /* NO_OBSTACLE if the pod fits; the rest is then empty */
    struct refusal refusal;
    const char *blocker; /* the queue or job in the way; NULL if only the nodes are */
    const char *hold;    /* a hint about a hold that keeps the pod off a node, or NULL */
    bool more_nodes_would_help;
    bool applies_to_whole_job; /* the same is true of every pending pod of the job */
    struct map fitting;        /* the set of keys of the gang's members that would have fit */
};

/* Returns whether jobs, queues or holds affect the pod, so that the nodes alone do not decide. */
bool pod_needs_queue_tree(const struct kube *kube, const struct pod *pod);
/* Explains a pod that is in the tree's pending queue. The caller frees `fitting`. */
struct explanation explain_wait(struct kube *kube, const struct pod *pod);
/* Returns why the job is not admitted, or NULL if it would be. */
const char *explain_job(struct kube *kube, struct job *job);

#endif
