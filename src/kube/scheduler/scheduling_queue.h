/* The pods that are ours to schedule, and the order in which they are tried. Like kube-scheduler's
 * queue, it has active, backoff and unschedulable parts. A pod also stays here while it is being
 * bound.
 *
 *   active -> taken (a request is in flight)               -> active, or backoff
 *          -> backoff (until a time)                       -> active
 *          -> unschedulable (until a change may help)      -> active
 *          -> awaiting its ResourceClaims                  -> active
 *          -> in the queue tree (see batch_cycle.c)        -> active, once it has been placed
 *
 * A pod leaves from any state when the watch shows it bound, finished, terminating or gone.
 *
 * Unschedulable pods that the plugins cannot tell apart form one group, with one requeue hint. When
 * the hint says that a change may help, only the group's first pod is activated, as its retry pod.
 * If that pod does not come back unschedulable, the next becomes the retry pod. So room for one pod
 * costs two attempts, however many pods wait.
 *
 * The queue owns each struct queued_pod and each group. The store owns the pods. */
#ifndef KUBE_SCHEDULER_SCHEDULING_QUEUE_H
#define KUBE_SCHEDULER_SCHEDULING_QUEUE_H

#include "base/core/heap.h"
#include "kube/client/loop.h"
#include "kube/informer/live_cache.h"

/* What the scheduler does with a pod when it next takes it from the active queue. In every step but
 * the first, the pod is assumed on a node. */
enum pod_step {
    STEP_SCHEDULE,
    STEP_BIND,         /* a batch cycle has placed it, and its bind is yet to be sent */
    STEP_BIND_VOLUMES, /* its claims are being bound to volumes */
    STEP_BIND_DEVICES, /* its ResourceClaims are being allocated and reserved */
    STEP_AWAIT_AGENT,  /* it shares a GPU, and waits for its turn with the node agent */
    STEP_CONFIRM_BIND, /* its bind was sent, and the watch has not shown the outcome */
};

/* What a pod waits for in STEP_BIND_DEVICES. */
enum device_wait {
    WAITS_FOR_WRITES,
    WAITS_FOR_CONDITIONS, /* the binding conditions of its devices */
    WAITS_FOR_GANG,       /* its own claims are ready */
};

/* A write of ours to a claim or a volume, with the resourceVersion that it was made against. */
struct volume_write {
    const char *key;
    uint64_t version;
};

/* The scheduler's record of one pod, like kube-scheduler's QueuedPodInfo. */
struct queued_pod {
    struct pod *pod;
    /* In `active`, in `backoff`, in its group's heap, or in none of them. */
    struct heap_entry entry;
    struct unschedulable_group *group; /* set while it is unschedulable or a retry pod */
    enum pod_step step;
    /* Breaks ties: the creation time, and then the order of arrival. */
    uint64_t order;
    /* Changes when the pod is updated or reset. Replies to the requests of an earlier epoch are
     * ignored. */
    uint64_t epoch;
    size_t scheduler_index; /* into `scheduler_names` */
    unsigned failures;
    const char *bind_error; /* why the outcome of its last bind is unknown */
    /* `step_began_at` is when it began to bind volumes or devices or, in shadow mode, when the pod
     * first fit. */
    double queued_at, step_began_at;
    VEC(struct volume_write) volume_writes;

    /* For bind_devices.c and pending_claims.c: */
    enum device_wait device_wait;
    const char *claim_refusal; /* why the server refused its last write to a claim, or NULL */
    double retry_claims_at;    /* from the server's Retry-After */
    double gang_complete_at;   /* when its gang last had enough members placed */
    unsigned release_tries;
    bool awaits_claims;

    /* For bind_cards.c: */
    uint64_t locked_at_version; /* of the node, when its lock was last sent; or 0 */
    bool is_locking_node;       /* that write is in flight */

    bool is_reported; /* shadow mode has reported that the pod could be placed */

    /* For pod_status.c: */
    struct heap_entry status_entry;
    const struct pod_condition *condition;       /* the PodScheduled condition to write, or NULL */
    const struct pod_condition *event_condition; /* the last condition that was sent in an Event */
    int obstacle;                                /* the obstacle_kind of its last batch cycle */
    unsigned status_failures;
    bool is_writing_status; /* `condition` has been sent, and the watch has not shown it yet */
};

/* Set `cache`, `loop` and `scheduler_names`, and zero the rest. */
struct scheduling_queue {
    struct live_cache *cache;
    struct loop *loop;
    LIST(char) scheduler_names; /* pods with these schedulerNames are ours */
    /* A pod's key -> its struct queued_pod. */
    struct map pods;
    struct heap active, backoff;
    /* A counter that gives epochs and breaks ties. */
    uint64_t serial;
    size_t gated_count, unschedulable_count;

    /* A struct unschedulable_key -> its struct unschedulable_group. */
    struct map groups;
    struct heap rechecks; /* the groups with no retry pod, least recently checked first */
    /* The seconds that rechecks may still use, and when that was calculated. */
    double recheck_credit, credited_at;
};

void scheduling_queue_free(struct scheduling_queue *queue);
/* Marks the queue's atoms for the collector. */
void scheduling_queue_mark(const struct scheduling_queue *queue);

/* These two serve the live cache's hooks of the same names. The first adds, updates or removes the
 * pod, and returns its record if it is still queued. */
struct queued_pod *scheduling_queue_pod_changes(struct scheduling_queue *queue, struct pod *old,
                                                struct pod *fresh);
void scheduling_queue_pod_refreshed(struct scheduling_queue *queue, const struct pod *pod);

/* Activates the pods whose backoff has ended, and a retry pod of each group that a change may
 * help. */
void scheduling_queue_step(struct scheduling_queue *queue);

/* Each of the next six functions first removes the pod from the part of the queue that it is in.
 * This one leaves it in none, for the caller to put back later. */
void scheduling_queue_take(struct scheduling_queue *queue, struct queued_pod *queued);
void scheduling_queue_activate(struct scheduling_queue *queue, struct queued_pod *queued);
void scheduling_queue_back_off(struct scheduling_queue *queue, struct queued_pod *queued,
                               double seconds);
/* Keeps the pod until it, or one of its ResourceClaims, changes. */
void scheduling_queue_await_claims(struct scheduling_queue *queue, struct queued_pod *queued);
/* Adds a pod that has just failed to fit to the group of pods like it. */
void scheduling_queue_add_unschedulable(struct scheduling_queue *queue, struct queued_pod *queued);
/* Forgets that the pod was assumed, nominates `node` (or none), and activates the pod to be
 * scheduled again. */
void scheduling_queue_reset(struct scheduling_queue *queue, struct queued_pod *queued,
                            const char *node);

/* Returns the condition's reason for a pod that found no node. It is "Unschedulable", for which an
 * autoscaler adds nodes, only if the message shows that the pod fits on none. */
const char *reason_for_refusal(const char *message);
/* Returns why an unschedulable pod fits nowhere, or NULL while its group has a retry pod. */
const struct pod_condition *scheduling_queue_explain(struct scheduling_queue *queue,
                                                     const struct queued_pod *queued);

static inline struct queued_pod *scheduling_queue_find(const struct scheduling_queue *queue,
                                                       const char *key)
{
    return map_get(&queue->pods, key);
}

/* Returns the first active pod without removing it, or NULL. */
static inline struct queued_pod *scheduling_queue_peek(const struct scheduling_queue *queue)
{
    struct heap_entry *first = heap_first(&queue->active);
    return first ? CONTAINER_OF(first, struct queued_pod, entry) : NULL;
}

/* No pod may be added or removed during this loop. */
#define EACH_QUEUED_POD(queued, queue)                                                             \
    for (struct queued_pod *queued = NULL, **queued##_once = &(queued); queued##_once;             \
         queued##_once = NULL)                                                                     \
        for (size_t queued##_cursor = 0;                                                           \
             ((queued) = map_next_pointer(&(queue)->pods, &queued##_cursor));)

#endif
