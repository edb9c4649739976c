/* Volcano's and YuniKorn's view of a Kubernetes cluster: which job each pod is in, which queue each
 * job is in, and how loaded each node is. It is the kube's extension, and keeps the kube's queue
 * tree in step with the objects.
 *
 *   config.h    the configuration      volcano_queues.c  Queues
 *   jobs.c      pods' jobs             yunikorn.h        YuniKorn's queues and gangs
 *   usage.c     measured load          explain.h         obstacles, in words
 *   adopt.c     the dump's ConfigMap   predict.h         what the scheduler itself would do */
#ifndef KUBE_BATCH_BATCHER_H
#define KUBE_BATCH_BATCHER_H

#include "kube/batch/config.h"
#include "kube/objects/extension.h"
#include "kube/translate/world.h"

enum origin {
    FROM_GROUP,       /* a PodGroup, whether or not it exists */
    FROM_OWNER,       /* Volcano's, implied by a controller or a lone pod */
    FROM_APPLICATION, /* YuniKorn's */
};

/* The pod that speaks for its job: the oldest, or that with task groups. Its atoms come first. */
struct founder {
    const char *namespace, *key;
    label_list labels, annotations, owner_annotations;
    const struct pod_spec *spec;
    LIST(struct ensemble_part) parts; /* of the proposed Job or LeaderWorkerSet that made it */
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
    const char *unlisted_queue, *unlisted_class; /* that it names, and the input does not have */
    struct founder founder;
    struct job *job;
    enum origin origin;
    enum kind kind; /* of its PodGroup or owner */
    bool is_unsure_either_way, has_priority, is_stale, is_orphan, is_touched;
    bool is_foreign;           /* another scheduler has some of its pods; the daemon's to set */
    uint32_t finished, failed; /* pods */
    uint32_t backoff; /* YuniKorn gives up on it after so many pods that fit nowhere; 0 for never */
};

/* Room that YuniKorn keeps for a pod that waits. See yunikorn_blockers.c. */
struct blocker {
    task_id task, owner;
    uint64_t owner_arrival;
    node_id node;
    bool is_placeholder; /* otherwise it reserves the whole node */
};

struct batcher {
    struct extension extension;
    struct kube *kube;
    struct batch_config config;
    struct map jobs, queues, caps;
    struct map refusals; /* queue name -> why it takes no jobs */
    bool are_queues_stale;
    VEC(struct queue *) found_caps;
    VEC(struct batch_job *) touched; /* since batcher_start_again() */

    /* For a prediction: */
    struct peer coscheduling;
    const char *tree_fault;  /* why Volcano places nothing, or NULL */
    struct map applications; /* YuniKorn's id -> the key that it was first seen with */
    VEC(struct blocker) blockers;
    const char *unconfigured[FLAVOUR_YUNIKORN + 1]; /* why its pods cannot be judged, or NULL */

    /* For a live cluster: */
    LIST(char) scheduler_names;
    VEC(const void *) stale_jobs; /* ids of those whose pods must be translated again */
    VEC(const void *) orphans;    /* and of those that wait to see their owner */
    int64_t orphans_seen_at;
    uint64_t survey_due_at; /* see pack.h */
};

#define EACH_BATCH_JOB(job, b)                                                                     \
    for (struct batch_job *job = NULL, **job##_once = &(job); job##_once; job##_once = NULL)       \
        for (size_t job##_cursor = 0; ((job) = map_next_pointer(&(b)->jobs, &job##_cursor));)

/* Becomes the kube's extension, and goes with it. Call it before any object is put in the engine.
 */
struct batcher *batcher_create(struct kube *kube);
/* After an error, nothing has changed. In a live cluster, follow_sync_all() must follow. */
stow_status batcher_configure(struct batcher *b, struct config_request request, stow_error *err);
/* Unless the request has a path or a profile, configures the scheduler that the input names from
 * its ConfigMap there. Call it once the input is loaded, before world_build(). */
void batcher_adopt_config(struct batcher *b, struct config_request request);
/* Call before taking turns. */
void batcher_refresh(struct batcher *b);
/* For a question about a dump: empties the lines, and forgets what earlier turns have decided. */
void batcher_start_afresh(struct batcher *b);
/* The same, at a cost in step with the jobs that have changed since it was last called. */
void batcher_start_again(struct batcher *b);
/* Those that hold no job, and that no object or configuration declares. */
void batcher_drop_unused_queues(struct batcher *b);

static inline struct batcher *batcher_of(const struct kube *kube)
{
    return (struct batcher *)kube->extension;
}

/* NULL for the loose job. */
static inline struct batch_job *batch_job_of(const struct job *job)
{
    return job->context;
}

/* NULL if it has none. */
static inline const struct pod_group *batch_job_group(const struct batcher *b,
                                                      const struct batch_job *job)
{
    return job->origin == FROM_GROUP ? store_get(&b->kube->store, job->kind, job->key) : NULL;
}

/* The job of the PodGroup that the pod names, or NULL. */
struct batch_job *batch_group_of(struct batcher *b, const struct pod *pod);
/* "PodGroup ml/train" */
const char *batch_job_describe(struct batcher *b, const struct batch_job *job);

enum {
    LOAD_LIFE_SECONDS = 5 * 60
};

/* Whether the scheduler keeps pods off nodes by a measured load, and the input has none. */
bool usage_is_unlisted(const struct batcher *b);
/* Says under "assumed" how many nodes have no fresh sample. */
void usage_note_gaps(struct batcher *b);
/* Whether the node's measured load cannot show this pod yet. */
bool usage_misses(const struct batcher *b, const struct pod *pod);

/* The rest is between the files of this module. */

/* It is made under the root if it is new. */
struct queue *batch_queue(struct batcher *b, const char *name);
/* Does nothing if nothing changes. */
void batch_define_queue(struct batcher *b, struct queue *queue, struct queue_def def);

/* The pod's role, in a job that is made if it is new; NULL if it is in none. */
struct role *jobs_role_of(struct batcher *b, const struct pod *pod);
/* NULL if there is none, unless it `creates`. */
struct batch_job *jobs_find(struct batcher *b, enum origin origin, enum kind kind, const char *key,
                            bool creates);
void jobs_define(struct batcher *b, struct batch_job *job);
void jobs_start_afresh(struct batcher *b, struct batch_job *job);
void jobs_drop(struct batcher *b, struct batch_job *job);

void volcano_define_queues(struct batcher *b);
/* Sets the queue in `def`, and the job's refusal if that is closed to it. */
void volcano_define_job(struct batcher *b, struct batch_job *job, const char *name,
                        struct job_def *def);

void usage_add_capacity(struct batcher *b, const struct kube_node *node,
                        struct amount_list *capacity);
const struct amount *usage_estimate(struct batcher *b, const struct pod *pod);

#endif
