/* Why a waiting pod's turn would fail, in words and amounts. */
#ifndef KUBE_BATCH_EXPLAIN_H
#define KUBE_BATCH_EXPLAIN_H

#include "kube/batch/batch_state.h"
#include "kube/translate/message.h"
#include "sched/queue/limits.h"

struct explanation {
    enum obstacle_kind kind; /* NO_OBSTACLE if it would be placed; then the rest is empty */
    struct refusal refusal;
    const char *blocker; /* the queue or job that is in the way; NULL if only nodes are */
    const char *hold;    /* the hint that names a hold which keeps it from a node, or NULL */
    bool more_nodes_would_help;
    bool applies_to_whole_job; /* it holds for every pod that waits in the job */
    struct map fitting;        /* a set of the keys of the members that would have had room */
};

/* Whether the pod's answer depends on more than the nodes. */
bool pod_needs_queue_tree(const struct kube *kube, const struct pod *pod);
/* The pod is in line. Release `fitting`. */
struct explanation explain_wait(struct kube *kube, const struct pod *pod);
/* Why the job is not admitted; NULL if it would be. */
const char *explain_job(struct kube *kube, struct job *job);

#endif
