/* The queues and jobs that this folder's files share. A job here is what Kueue calls a Workload:
 * the pods that are admitted together. The state is made once for a simulation, and each run
 * resets the parts that it changes. */
#ifndef KUBE_KUEUE_STATE_H
#define KUBE_KUEUE_STATE_H

#include "kube/controllers/reconcile.h"
#include "kube/kueue/quota_tree.h"
#include "kube/objects/kueue_objects.h"

struct kueue_job_list {
    struct kueue_job **at;
    size_t count, capacity;
};

/* What fair_sharing.h knows of one tree of cohorts. */
struct fair_sharing {
    bool is_on;
    /* The rest is set by each run. */
    bool could_differ; /* with it, some decision might have been another */
    bool has_changed;  /* the queues are no longer as Kueue last saw them */
    struct tried_together {
        const struct kueue_job *last;
        bool are_several, one_is_admitted, one_is_contended;
    } tried;
};

/* A ClusterQueue or a cohort. */
struct kueue_node {
    const char *name;
    const struct kueue_queue *def; /* NULL for a cohort that has no object */
    struct quota_node *quota;
    struct kueue_node *parent, *root;
    const char *refusal; /* why it admits nothing, or NULL */
    const char *doubt;   /* why nothing that it decides can be trusted, or NULL */
    bool has_only_topology_flavors;

    struct kueue_job_list admitted; /* in the order in which they would be preempted */
    struct kueue_job_list active;   /* the jobs to try, with the next one last */
    /* The rest is set on a root. */
    struct kueue_job_list parked; /* the jobs that are not tried until quota is freed */
    const char *run_doubt;        /* what could change the decisions if `is_contended`, or NULL */
    bool is_contended;            /* some job has had to wait for another */
    struct fair_sharing fair_sharing;
};

/* The alike pods of a job. */
struct kueue_set {
    const char *name;
    struct pod_list pods;
    const struct pod_spec *template; /* for a set that has no pods, or whose pods gain sidecars */
    const struct kueue_topology_request *topology;
    int64_t size, min_size;

    /* The rest is set by each run. */
    const struct pod_spec *spec;
    quantities requests; /* of one pod */
    int64_t count;       /* `size`, or less in a partial admission */
    /* For each resource group: the flavor, and the index of the first one to try in this attempt
     * and in the next. */
    const struct kueue_flavor *flavors[KUEUE_MAX_GROUPS];
    uint32_t first_flavor[KUEUE_MAX_GROUPS], next_flavor[KUEUE_MAX_GROUPS];
    /* The domains of the pods, in order. */
    VEC(struct kueue_share) shares;
};

/* Some pods of a set in one of the narrowest domains. */
struct kueue_share {
    selector nodes;
    int64_t count;
    const char *doubt; /* which `--assume racks` accepts, or NULL */
};

struct kueue_use {
    size_t column;
    millis amount;
    bool needs_preemption;
};

struct kueue_use_list {
    struct kueue_use *at;
    size_t count, capacity;
};

/* What a job that has domains takes on one node. */
struct kueue_node_use {
    node_id node;
    struct amount amount;
};

struct kueue_job {
    const char *name, *namespace;
    const struct kueue_workload *workload; /* NULL for a proposed job */
    const char *local_queue, *priority_class;
    VEC(struct kueue_set) sets;
    struct pod_list running; /* the live pods of a job that the dump shows as admitted */
    struct kueue_node *queue;
    int64_t priority, queued_at;
    size_t number;
    const char *fixed_refusal; /* why it is never tried, or NULL */
    const char *fixed_doubt;   /* why the decision about it cannot be trusted, or NULL */
    bool replaces_each_pod;    /* a replacement for one of its pods is a new job */

    /* The rest is set by each run. */
    struct kueue_use_list uses;
    VEC(struct kueue_node_use) node_uses;
    const char *refusal, *doubt;
    struct kueue_job *preemptor;
    int64_t reserved_at;
    size_t attempts, evictions;
    bool is_admitted;
    bool is_leaving;       /* the dump shows that it is being evicted */
    const char *lost_node; /* see lost_pods.c */
    bool has_ended;        /* see timeline.h */
    bool is_contended;     /* its refusal depends on other jobs */
    bool lacks_nodes;      /* it has flavors and quota, but no domains */
};

/* How the room on the nodes differs from the engine's; see usage.h. */
struct node_changes {
    int64_t
        *of[MAX_RESOURCES]; /* for each resource: the amount on each node, or NULL if all are 0 */
    VEC(node_id) recent;    /* the nodes that have changed, in order */
    uint64_t dropped;       /* how many changes came before those */
};

struct kueue {
    struct kube *kube;
    struct arena arena;
    struct kueue_node *nodes; /* the ClusterQueues by name, and then the cohorts */
    size_t node_count, queue_count, column_count;
    struct map queue_by_name;
    struct map columns;         /* an array of a flavor's and a resource's names -> column + 1 */
    struct kueue_job_list jobs; /* those of the dump, and then the proposed ones in their order */
    const char *doubt;          /* why no decision can be trusted, or NULL */
    const char *domain_doubt;   /* the same, for the decisions about domains */
    LIST(char) uncounted;       /* resources that an admitted job requests, but has no quota for */
    struct map job_by_pod;      /* the key of a running pod -> its job */
    bool changes_queues;        /* the proposal has objects of Kueue */
    bool stops_pods;            /* the proposal frees room on nodes */

    /* The rest is set by each run. */
    struct map domain_trees; /* a flavor -> its domains; see domain_counts.h */
    struct node_changes node_changes;
    int64_t admissions;
    struct text decided_for; /* what kueue_admit() read to reach the present state, or empty */
    /* For one cycles_run(): what jobs ask of domains -> why none has room, and -> whether they
     * would fit if no other job had any (1) or not (-1). */
    struct map full_domains, empty_domains;
};

/* In kueue.c: */

/* Returns the queues and jobs to the state of the dump, with no job queued. */
void kueue_reset(struct kueue *kueue);
/* Writes the decision about a job into its pods. */
void kueue_decide_pods(struct kueue *kueue, const struct kueue_job *job);

static inline bool kueue_job_was_admitted(const struct kueue_job *job)
{
    return job->workload && job->workload->cluster_queue;
}

/* Returns whether the job is in its queue when a run begins. */
static inline bool kueue_job_waits(const struct kueue_job *job)
{
    return !kueue_job_was_admitted(job) && !job->fixed_refusal;
}

/* Returns how many of a Workload's pods still need quota. */
static inline int64_t kueue_pod_set_size(const struct kueue_pod_set *set)
{
    return set->count > set->reclaimable ? set->count - set->reclaimable : 0;
}

/* Inserts a job into a list that is sorted by `compare`, which qsort() could take. */
static inline void kueue_insert_job(struct kueue_job_list *list, struct kueue_job *job,
                                    int (*compare)(const void *, const void *))
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare((const void *)&list->at[middle], (const void *)&job) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    must_push(list, job);
    memmove((void *)(list->at + low + 1), (void *)(list->at + low),
            (list->count - 1 - low) * sizeof(struct kueue_job *));
    list->at[low] = job;
}

static inline struct kueue_job *kueue_add_job(struct kueue *kueue, struct kueue_job job)
{
    struct kueue_job *made = must(arena_take(&kueue->arena, sizeof *made));
    *made = job;
    made->number = kueue->jobs.count;
    must_push(&kueue->jobs, made);
    return made;
}

#endif
