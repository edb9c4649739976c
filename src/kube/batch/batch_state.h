/* Volcano's and YuniKorn's view of a Kubernetes cluster: which job each pod is in, which queue each
 * job is in, and how loaded each node is. It is the kube's extension, and keeps the kube's queue
 * tree in step with the objects.
 *
 *   config.h    the configuration      volcano_queues.c  Queues
 *   jobs.c      pods' jobs             yunikorn.h        YuniKorn's queues and gangs
 *   usage.c     measured load          explain.h         obstacles, in words
 *   config_discovery.c     the dump's ConfigMap   predict.h         what the scheduler itself would
 * do */
#ifndef KUBE_BATCH_BATCH_STATE_H
#define KUBE_BATCH_BATCH_STATE_H

#include "kube/batch/config.h"
#include "kube/objects/batch_hooks.h"
#include "kube/translate/build.h"

enum origin {
    JOB_FROM_POD_GROUP,   /* a PodGroup, whether or not it exists */
    JOB_FROM_OWNER,       /* Volcano's, implied by a controller or a lone pod */
    JOB_FROM_APPLICATION, /* YuniKorn's */
};

/* The pod that speaks for its job: the oldest, or that with task groups. Its atoms come first. */
struct representative_pod {
    const char *namespace, *key;
    label_list labels, annotations, owner_annotations;
    const struct pod_spec *spec;
    LIST(struct multi_template_part)
    parts; /* of the proposed Job or LeaderWorkerSet that made it */
    int64_t created, priority;
    bool never_preempts;
};

/* Its atoms come first. */
struct batch_job {
    const void *id;         /* its key in the batcher */
    const char *key;        /* of its PodGroup, owner or application */
    const char *refusal;    /* why none of its pods may run, or NULL */
    const char *unmodelled; /* why we cannot tell, or NULL */
    const char *assumed;
    const char *unlisted_queue,
        *unlisted_priority_class; /* that it names, and the input does not have */
    struct representative_pod representative;
    struct job *job;
    enum origin origin;
    enum kind kind; /* of its PodGroup or owner */
    bool is_unsure_either_way, has_priority, is_stale, awaits_owner, has_changed;
    bool has_foreign_pods;     /* another scheduler has some of its pods; the daemon's to set */
    uint32_t finished, failed; /* pods */
    uint32_t max_unschedulable_asks; /* YuniKorn gives up on it after so many pods that fit nowhere;
                                        0 for never */
};

/* Room that YuniKorn keeps for a pod that waits. See yunikorn_holds.c. */
struct blocker {
    task_id task, owner;
    uint64_t owner_arrival;
    node_id node;
    bool is_placeholder; /* otherwise it reserves the whole node */
};

struct batch_state {
    struct batch_hooks extension;
    struct kube *kube;
    struct batch_config config;
    struct map jobs, queues, caps;
    struct map queue_refusals; /* queue name -> why it takes no jobs */
    bool are_queues_stale;
    VEC(struct queue *) found_caps;
    VEC(struct batch_job *) changed_jobs; /* since batch_state_reset_changed() */

    /* For a prediction: */
    struct emulation coscheduling;
    const char *hierarchy_error; /* why Volcano places nothing, or NULL */
    struct map applications;     /* YuniKorn's id -> the key that it was first seen with */
    VEC(struct blocker) yunikorn_holds;
    const char *config_doubts[SCHEDULER_YUNIKORN + 1]; /* why its pods cannot be judged, or NULL */

    /* For a live cluster: */
    LIST(char) scheduler_names;
    VEC(const void *) stale_jobs;          /* ids of those whose pods must be translated again */
    VEC(const void *) jobs_awaiting_owner; /* and of those that wait to see their owner */
    int64_t owners_checked_at;
    uint64_t forecast_due_at; /* see pack.h */
};

#define EACH_BATCH_JOB(job, b)                                                                     \
    for (struct batch_job *job = NULL, **job##_once = &(job); job##_once; job##_once = NULL)       \
        for (size_t job##_cursor = 0; ((job) = map_next_pointer(&(b)->jobs, &job##_cursor));)

/* Becomes the kube's extension, and goes with it. Call it before any object is put in the engine.
 */
struct batch_state *batch_state_create(struct kube *kube);
/* After an error, nothing has changed. In a live cluster, live_cache_sync_all() must follow. */
stow_status batch_state_configure(struct batch_state *b, struct config_request request,
                                  stow_error *err);
/* Unless the request has a path or a profile, configures the scheduler that the input names from
 * its ConfigMap there. Call it once the input is loaded, before kube_build(). */
void batch_state_discover_config(struct batch_state *b, struct config_request request);
/* Call before taking turns. */
void batch_state_refresh(struct batch_state *b);
/* For a question about a dump: empties the lines, and forgets what earlier turns have decided. */
void batch_state_reset(struct batch_state *b);
/* The same, at a cost in step with the jobs that have changed since it was last called. */
void batch_state_reset_changed(struct batch_state *b);
/* Those that hold no job, and that no object or configuration declares. */
void batch_state_drop_unused_queues(struct batch_state *b);

static inline struct batch_state *batch_state_of(const struct kube *kube)
{
    return (struct batch_state *)kube->extension;
}

/* NULL for the loose job. */
static inline struct batch_job *batch_job_of(const struct job *job)
{
    return job->context;
}

/* NULL if it has none. */
static inline const struct pod_group *batch_job_pod_group(const struct batch_state *b,
                                                          const struct batch_job *job)
{
    return job->origin == JOB_FROM_POD_GROUP ? store_get(&b->kube->store, job->kind, job->key)
                                             : NULL;
}

/* The job of the PodGroup that the pod names, or NULL. */
struct batch_job *batch_job_of_pod_group(struct batch_state *b, const struct pod *pod);
/* "PodGroup ml/train" */
const char *batch_job_describe(struct batch_state *b, const struct batch_job *job);

enum {
    LOAD_LIFE_SECONDS = 5 * 60
};

/* Whether the scheduler keeps pods off nodes by a measured load, and the input has none. */
bool usage_is_unlisted(const struct batch_state *b);
/* Says under "assumed" how many nodes have no fresh sample. */
void usage_note_gaps(struct batch_state *b);
/* Whether the node's measured load cannot show this pod yet. */
bool usage_omits_pod(const struct batch_state *b, const struct pod *pod);

/* The rest is between the files of this module. */

/* It is made under the root if it is new. */
struct queue *batch_queue(struct batch_state *b, const char *name);
/* Does nothing if nothing changes. */
void batch_define_queue(struct batch_state *b, struct queue *queue, struct queue_def def);

/* The pod's role, in a job that is made if it is new; NULL if it is in none. */
struct role *jobs_role_of(struct batch_state *b, const struct pod *pod);
/* NULL if there is none, unless it `creates`. */
struct batch_job *jobs_find(struct batch_state *b, enum origin origin, enum kind kind,
                            const char *key, bool creates);
void jobs_define(struct batch_state *b, struct batch_job *job);
void jobs_reset(struct batch_state *b, struct batch_job *job);
void jobs_drop(struct batch_state *b, struct batch_job *job);

void volcano_define_queues(struct batch_state *b);
/* Sets the queue in `def`, and the job's refusal if that is closed to it. */
void volcano_define_job(struct batch_state *b, struct batch_job *job, const char *name,
                        struct job_def *def);

void usage_add_capacity(struct batch_state *b, const struct kube_node *node,
                        struct amount_list *capacity);
const struct amount *usage_estimate(struct batch_state *b, const struct pod *pod);

#endif
