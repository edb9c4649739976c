/* The state that other layers keep about a pod, with one type for each layer.
 *
 * These types are embedded in struct pod, so that a pod and its state are one allocation. That is
 * why they are declared here, and not in the layers that write them. The readers leave all of it
 * zero, except that `engine.task` starts as NO_TASK. */
#ifndef KUBE_OBJECTS_POD_STATE_H
#define KUBE_OBJECTS_POD_STATE_H

#include "kube/objects/pod_spec.h"

/* The pod's place in the engine. Written by kube/translate. */
struct pod_engine_state {
    const struct translation *translation; /* an atom; set before the pod becomes a task */
    task_id task;                          /* NO_TASK while the pod is not in the engine */
};
ATOM_HOLDER(struct pod_engine_state, LINKS(translation), VALUES(task));

/* The pod's place among queues and gangs. Written by kube/batch. */
struct pod_batch_state {
    struct role *role;          /* the role in its job; NULL if the pod is in no job */
    uint8_t traits;             /* TRAIT_ flags to add to its task */
    bool is_unmeasured;         /* its node's measured load does not include the pod yet */
    struct role *finished_role; /* the role that has counted the pod as finished, or NULL */
};

/* What the live scheduler has decided about the pod. Written by kube/informer and kube/scheduler.
 */
struct pod_live_state {
    const char *held_node; /* the name of the node on which room is held for the pod, or NULL */
    /* The keys of the objects whose changes make the pod's task stale. A list of atoms. */
    const void *const *dependencies;
    bool is_ours;             /* the pod is pending, and this scheduler is to place it */
    bool is_in_pending_queue; /* its task is in the queue tree's pending queue */
    bool is_assumed;       /* `node` is our own choice, which the API server has yet to confirm */
    bool is_being_evicted; /* we have decided to preempt it */
};
ATOM_HOLDER(struct pod_live_state, LINKS(held_node, dependencies),
            VALUES(is_ours, is_in_pending_queue, is_assumed, is_being_evicted));

/* How a pod that is not in the dump came to be. Written by kube/controllers and kube/whatif. */
struct pod_origin {
    /* The workload that would create the pod, or the pod itself if it is a proposed Pod. NULL for a
     * dumped pod and its copies. */
    const struct object *source;
    const struct pod_spec *stated_spec; /* a proposed Pod's spec before admission */
    selector controller_selector;       /* its controller's selector, for default spreading */
    /* For a copy of another pod: the name that its own claims are named after, or NULL. */
    const char *claim_stem;
    /* For a pod that a job will create once Kueue admits it: the key of its Workload, or of the Job
     * if the dump lacks that. Such a pod is in the store, like the dump's pending pods. */
    const char *suspended_workload;
};

/* What keeps Kueue from admitting a pod. */
enum kueue_wait {
    KUEUE_WAITS_FOR_QUEUE, /* its quota, its order or its settings */
    KUEUE_WAITS_FOR_NODES, /* the topology has no room */
    KUEUE_LEFT_OUT,        /* the job is admitted with fewer pods */
};

/* What happens to the pod in a what-if question. Written by kube/whatif and kube/kueue. */
struct pod_whatif_state {
    const char *previous_node; /* for a replacement: the node of the pod that it replaces */
    const char *ended_on;      /* the node of a new pod that has run and has ended, or NULL */
    const char *kueue_refusal; /* why Kueue does not admit the pod, or has preempted it, or NULL */
    uint8_t kueue_wait;        /* the enum kueue_wait of that refusal */
    bool is_stopped;           /* the proposal replaces the pod or scales it away */
    bool is_deleted;           /* it is deleted together with its node */
    bool is_kept;              /* a proposed workload keeps it, so it is part of the proposal */
    bool was_already_unschedulable; /* it gets no node even without the proposal */
};

#endif
