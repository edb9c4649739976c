/* Models Volcano's and YuniKorn's view of a Kubernetes cluster: which job each pod is in, which
 * queue each job is in, and how loaded each node is. The batch state implements the kube's batch
 * hooks, and keeps the queue tree up to date with the objects.
 *
 *   batch_state.c       the hooks, and the batch state's lifetime
 *   config.h            reads a scheduler's configuration
 *   config_discovery.c  finds the configuration among a dump's ConfigMaps
 *   queues.c            creates and frees queues
 *   jobs.c              assigns pods to jobs, and defines each job
 *   volcano_queues.c    puts Volcano's Queues into the tree
 *   volcano_topology.h  HyperNodes, network topologies and subgroups
 *   yunikorn.h          YuniKorn's queues, placement rules and gangs
 *   dialect.h           what differs between the schedulers
 *   usage.c             measured load, for Volcano's usage plugin
 *   pack.h              the profile "pack"
 *   explain.h           says why a pod or a job waits
 *   predict.h           predicts what Volcano or YuniKorn itself would do */
#ifndef KUBE_BATCH_BATCH_STATE_H
#define KUBE_BATCH_BATCH_STATE_H

#include "kube/batch/config.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/build.h"

/* What makes a set of pods one job. */
enum job_origin {
    JOB_FROM_POD_GROUP,   /* a PodGroup, whether or not it exists */
    JOB_FROM_OWNER,       /* Volcano's implicit group for a controller or a lone pod */
    JOB_FROM_APPLICATION, /* a YuniKorn application */
    JOB_FROM_DIALECT,     /* see dialect.h */
};

/* A copy of the pod from which a job takes its settings: the oldest pod, or the one that declares
 * task groups. */
struct representative_pod {
    const char *namespace, *key;
    label_list labels, annotations, owner_annotations;
    const struct pod_spec *spec;
    LIST(struct multi_template_part) parts; /* of the proposed job that made it, or NULL */
    int64_t created, priority;
    bool never_preempts;
};
ATOM_HOLDER(struct representative_pod,
            LINKS(namespace, key, labels, annotations, owner_annotations, spec, parts),
            VALUES(created, priority, never_preempts));

/* The Kubernetes side of one job of the queue tree. */
struct batch_job {
    const void *id;         /* its key in the batch state's `jobs` */
    const char *key;        /* of its PodGroup, owner or application */
    const char *refusal;    /* why none of its pods may run, or NULL */
    const char *unmodelled; /* why we cannot tell whether they may run, or NULL */
    /* A note on what we assumed about the job, or NULL. */
    const char *assumed;
    /* The Queue and the PriorityClass that the job names, if the input does not list their
     * kinds. */
    const char *unlisted_queue, *unlisted_priority_class;
    const void *dialect_group; /* an atom from which the dialect defines the job */
    bool is_preemptible;       /* by the dialect's rules */
    struct representative_pod representative;
    /* The job in the queue tree. */
    struct job *job;
    enum job_origin origin;
    enum kind kind;            /* of its PodGroup or owner */
    bool is_unsure_either_way; /* `unmodelled` puts a "no" in doubt, as well as a "yes" */
    bool has_priority;         /* its PodGroup's PriorityClass overrides the priority of its pods */
    bool is_stale, awaits_owner, has_changed; /* it is on the batch state's list of such jobs */
    bool has_foreign_pods;     /* set by the daemon: another scheduler has some of its pods */
    uint32_t finished, failed; /* numbers of pods */
    /* YuniKorn backs off from the job after this many pods that fit nowhere; 0 for never. */
    uint32_t max_unschedulable_asks;
};
ATOM_HOLDER(struct batch_job,
            LINKS(id, key, refusal, unmodelled, assumed, unlisted_queue, unlisted_priority_class,
                  dialect_group),
            POINTERS(job),
            VALUES(representative, is_preemptible, origin, kind, is_unsure_either_way, has_priority,
                   is_stale, awaits_owner, has_changed, has_foreign_pods, finished, failed,
                   max_unschedulable_asks));

/* Room that YuniKorn keeps for a pending pod; see yunikorn_holds.c. */
struct yunikorn_hold {
    /* The task that holds the room, and the pending task for which it is held. */
    task_id task, owner;
    /* Tells the owner from a later task that reuses its id. */
    uint64_t owner_arrival;
    node_id node;
    bool is_placeholder; /* otherwise it reserves the whole node */
};

struct batch_state {
    struct kube *kube;
    struct batch_config config;
    /* Jobs by id, queues by name, and the caps of users and groups by name. A cap is a queue
     * outside the tree that limits the jobs which are charged to it. */
    struct map jobs, queues, caps;
    struct map queue_refusals; /* queue name -> why the queue accepts no jobs */
    bool are_queues_stale;
    const struct domain_layout *network; /* NULL if there are no HyperNodes */
    const char *shared_hyper_node;       /* one that has two parents, or NULL */
    /* Scratch space for one job's caps. */
    VEC(struct queue *) found_caps;
    VEC(struct batch_job *) changed_jobs; /* since batch_state_reset_changed() */

    /* For a prediction: */
    struct emulation coscheduling;
    const char *hierarchy_error; /* why Volcano places nothing, or NULL */
    struct map applications;     /* YuniKorn's id -> the key that it was first seen with */
    VEC(struct yunikorn_hold) yunikorn_holds;
    const char *config_doubts[SCHEDULER_KAI + 1]; /* why that scheduler's pods are in doubt */

    void *dialect_state;

    /* For a live cluster: */
    /* The daemon's scheduler names. It is NULL offline, and so also tells the two modes apart. */
    LIST(char) scheduler_names;
    VEC(const void *) stale_jobs;          /* ids of the jobs whose pods must be translated again */
    VEC(const void *) jobs_awaiting_owner; /* ids of the jobs whose owner has not been seen yet */
    /* When `jobs_awaiting_owner` was last checked, on the cluster's clock. */
    int64_t owners_checked_at;
    uint64_t forecast_due_at; /* see pack.h */
};

#define EACH_BATCH_JOB(job, b)                                                                     \
    for (struct batch_job *job = NULL, **job##_once = &(job); job##_once; job##_once = NULL)       \
        for (size_t job##_cursor = 0; ((job) = map_next_pointer(&(b)->jobs, &job##_cursor));)

/* Creates the batch state and installs it in the kube, which will free it. Call it before any
 * object is put into the engine. */
struct batch_state *batch_state_create(struct kube *kube);
/* Loads and applies a configuration. After an error, nothing has changed. In a live cluster, call
 * live_cache_sync_all() next. */
stow_status batch_state_configure(struct batch_state *b, struct config_request request,
                                  stow_error *err);
/* Configures Volcano or YuniKorn from its ConfigMap in the input, if pods name that scheduler and
 * the request has neither a path nor a profile. Call it after loading and before kube_build(). */
void batch_state_discover_config(struct batch_state *b, struct config_request request);
/* Applies changed Queues and other objects to the tree. Call it before running scheduling
 * cycles. */
void batch_state_refresh(struct batch_state *b);
/* Empties the pending queues and forgets the progress of jobs, before a new offline question. */
void batch_state_reset(struct batch_state *b);
/* Does the same as batch_state_reset(), but only for the jobs that have changed since the last
 * call. */
void batch_state_reset_changed(struct batch_state *b);
/* Frees the queues that have no jobs, and that no object or configuration declares. */
void batch_state_drop_unused_queues(struct batch_state *b);

/* Returns the batch job of a job in the tree, or NULL for the default job. */
static inline struct batch_job *batch_job_of(const struct job *job)
{
    return job->context;
}

/* Returns the job's PodGroup, or NULL if it has none. */
static inline const struct pod_group *batch_job_pod_group(const struct batch_state *b,
                                                          const struct batch_job *job)
{
    return job->origin == JOB_FROM_POD_GROUP ? store_get(&b->kube->store, job->kind, job->key)
                                             : NULL;
}

/* Returns the job of the PodGroup that the pod names, creating it if needed, or NULL if the pod
 * names none. */
struct batch_job *batch_job_of_pod_group(struct batch_state *b, const struct pod *pod);
/* Returns a name for messages, such as "PodGroup ml/train". */
const char *batch_job_describe(struct batch_state *b, const struct batch_job *job);

enum {
    /* A load sample expires after this long. */
    LOAD_LIFE_SECONDS = 5 * 60
};

/* Returns whether the scheduler filters nodes by measured load while the input has no samples. */
bool usage_is_unlisted(const struct batch_state *b);
/* Adds an "assumed" note that says how many nodes have no fresh sample. */
void usage_note_gaps(struct batch_state *b);
/* Returns whether the pod is too new to show in its node's measured load. */
bool usage_omits_pod(const struct batch_state *b, const struct pod *pod);

/* The rest is shared between the files of this folder. */

/* Returns the queue of this name. A new one is created under the root. */
struct queue *batch_queue(struct batch_state *b, const char *name);
/* Redefines a queue, unless its definition is unchanged. */
void batch_define_queue(struct batch_state *b, struct queue *queue, struct queue_def def);
/* Puts every queue directly under the root, with default settings. */
void batch_flatten_queues(struct batch_state *b);

/* Returns the pod's role in its job, creating both if needed, or NULL if the pod is in no job. */
struct role *jobs_role_of(struct batch_state *b, const struct pod *pod);
/* Lets the job take its settings from a member, if that is its first or its oldest. */
void jobs_note_member(struct batch_state *b, struct batch_job *job, const struct pod *pod);
/* Finds a job. If there is none, creates it or returns NULL, as `creates` says. */
struct batch_job *jobs_find(struct batch_state *b, enum job_origin origin, enum kind kind,
                            const char *key, bool creates);
/* Works out the job's minimums, priority and queue from its objects, and applies them to the
 * tree. */
void jobs_define(struct batch_state *b, struct batch_job *job);
/* Sets the job's progress to what the dump shows. */
void jobs_reset(struct batch_state *b, struct batch_job *job);
void jobs_drop(struct batch_state *b, struct batch_job *job);

void volcano_define_queues(struct batch_state *b);
/* Sets the queue in `def`, and sets the job's refusal if that queue does not accept it. */
void volcano_define_job(struct batch_state *b, struct batch_job *job, const char *name,
                        struct job_def *def);

/* Adds the private resources that carry a node's size and measured load. */
void usage_add_capacity(struct batch_state *b, const struct kube_node *node,
                        struct amount_list *capacity);
/* Returns the estimated load of a pod that the measured load does not show yet. */
const struct amount *usage_estimate(struct batch_state *b, const struct pod *pod);

/* Returns whether this kind of PodGroup is one that kube-scheduler reads, and not Volcano. */
static inline bool is_for_kube_scheduler(enum kind kind)
{
    return kind == KIND_COSCHEDULING_GROUP || kind == KIND_NATIVE_GROUP;
}

#endif
