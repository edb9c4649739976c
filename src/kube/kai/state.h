/* What the files of this folder share. */
#ifndef KUBE_KAI_STATE_H
#define KUBE_KAI_STATE_H

#include "kube/batch/batch_state.h"
#include "kube/objects/kai_objects.h"

/* The context of a queue in the tree. */
struct kai_queue_state {
    struct kai_bounds bounds[KAI_RESOURCES];
    /* The cap that non-preemptible jobs below the queue are charged to. NULL with no quota. */
    struct queue *quota_cap;
    int64_t lowest_priority; /* a lower bound on the priorities of its preemptible jobs */
    int64_t created;
    bool has_min_runtime;
};

struct kai_state {
    struct batch_state *batch;
    struct kube *kube;
    int64_t resources[KAI_RESOURCES]; /* the engine's numbers */
    struct map queue_states;          /* by queue; it owns them */
    /* The key of a dumped pod's controller -> the key of that pod's PodGroup. */
    struct map group_of_owner;
    struct map pods_of_job_set; /* the key of a JobSet's group -> its number of pods */
    /* A running pod whose PodGroup is missing, so that its queue is not known; or NULL. */
    const char *pod_without_queue;
    bool has_uncounted_gpus; /* some pod has GPUs that are not requests for nvidia.com/gpu */
    /* A memo of failure_doubts.c, and the tree's version that it is for. */
    struct map failures;
    uint64_t failures_version;
};

static inline struct kai_state *kai_of(const struct batch_state *b)
{
    return b->dialect_state;
}

/* Returns NULL for a job that is not KAI's, or that is in no valid queue. */
static inline const struct kai_queue_state *kai_queue_of(const struct job *job)
{
    return job->entity.parent->context;
}

/* Returns whether the dump has no Queues, and does not show that there are none. */
static inline bool kai_queues_are_unlisted(const struct kube *kube)
{
    return !store_was_listed(&kube->store, KIND_KAI_QUEUE);
}

/* Loops over a job's queue and its ancestors, without the root. */
#define EACH_QUEUE_ABOVE(each, job)                                                                \
    for (const struct queue *each = (job)->entity.parent; (each)->context;                         \
         (each) = (each)->entity.parent)

#endif
