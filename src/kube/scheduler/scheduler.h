/* Takes pods from the scheduling queue, asks the engine for a node, and acts on the answer.
 *
 * The API server does not check that a Binding fits, so one invariant keeps nodes from being
 * overfilled: a pod is assumed on its node from before its bind is sent until that bind can no
 * longer succeed.
 *
 *   scheduler.c     the scheduler's step, and the decision for a single pod
 *   batch_cycle.c   decisions for the pods that wait in the queue tree
 *   bind.c          sends binds, and settles those whose outcome is unknown
 *   bind_volumes.c  binds WaitForFirstConsumer claims
 *   bind_devices.c  allocates and reserves ResourceClaims, with allocation_result.h and
 *                   extended_claim.h
 *   pending_claims.c  holds pods back until their claims exist, and releases unused claims
 *   claim_writes.h  sends the writes of those two, and settles those whose outcome is unknown
 *   bind_cards.c    takes turns with the node agents of shared GPUs
 *   evict.c         evicts the victims of preemption
 *   pod_status.c    writes the PodScheduled condition and the nominated node
 *   pod_write.c     routes the reply to a write back to its queued pod
 *   pod_groups.c    writes the status of PodGroups, and releases partly bound gangs
 *   lost_members.c  keeps the room of the pods that a running gang loses
 *   share_keeper.h  samples and stores the queues' recent use
 *   queue_status.c  writes the status of Volcano's Queues
 *
 * These files share `struct scheduler`. It owns its writer, its event recorder, the evictions and
 * the records of groups. It borrows the informers and the scheduling queue. */
#ifndef KUBE_SCHEDULER_SCHEDULER_H
#define KUBE_SCHEDULER_SCHEDULER_H

#include "kube/batch/explain.h"
#include "kube/informer/leader_election.h"
#include "kube/objects/device_objects.h"
#include "kube/scheduler/event_recorder.h"
#include "kube/scheduler/histogram.h"
#include "kube/scheduler/scheduling_queue.h"
#include "kube/scheduler/share_keeper.h"
#include "sched/queue/scheduling_cycle.h"

/* The values of the "result" label of scheduler_schedule_attempts_total. */
enum attempt_result {
    RESULT_SCHEDULED,
    RESULT_UNSCHEDULABLE,
    RESULT_ERROR,
    RESULT_COUNT
};

struct scheduler {
    struct kube *kube;
    struct informers *informers;
    struct scheduling_queue *queue;
    struct writer writer;
    struct event_recorder recorder;
    struct share_keeper share_keeper;
    int64_t vacancies_checked_at; /* by a standby, on the cluster's clock */
    /* The engine's latest answer for a single pod. */
    struct decision decision;

    struct heap status_checks; /* timers: queued pods whose status may be out of date */
    double next_check_all_at;
    /* The cache's generation when all the statuses were last checked. */
    uint64_t checked_all_generation;

    struct heap evictions;    /* timers: evictions that wait to send their next request */
    struct map all_evictions; /* the set of every struct pending_eviction, in flight or not */

    struct map claim_writes;  /* a claim's key -> its unsettled struct claim_write */
    struct heap claim_timers; /* claim writes that wait to send their next request */
    /* How far a new leader is with reading the claims that its predecessor may have written. */
    enum {
        CLAIMS_ARE_READ,
        CLAIMS_MUST_BE_LISTED,
        CLAIMS_ARE_BEING_LISTED
    } claims_state;
    uint64_t allocation_count, deallocation_count, claim_fence_count; /* of writes sent */

    struct scheduling_cycle cycle;
    /* The current round, in which each job of the queue tree is tried; see batch_cycle.c. */
    struct round {
        uint64_t generation; /* the cache's generation when the round began */
        double began_at, failed_seconds;
        /* `is_over`: every job has been tried. `has_changed`: another round may get further. */
        bool is_over, has_changed;
    } round;
    struct {
        struct map planned_nodes; /* see sched/queue/planned_node.h */
        bool is_stale;            /* pods have joined the backlog since the last plan */
        double due_at;            /* the next plan may not begin earlier */
    } ahead;
    struct {
        struct explanation result;
        const void *translation, *labels, *job; /* compared, but never dereferenced */
        uint64_t cache_generation, tree_version, engine_generation;
    } explained; /* the last explanation and its inputs; it often fits the next pod too */

    struct map groups;        /* a job's id -> struct group_record */
    struct heap group_checks; /* timers: group records that are due to be checked */
    double gang_timeout_seconds, next_group_cleanup_at;
    struct map queue_statuses; /* a Queue's name -> the body last sent, as an atom */
    double next_queue_status_at;
    /* The index of the Queue whose status is checked next. */
    size_t next_queue;
    bool are_queue_statuses_stale;
    bool is_leading, is_stopping;

    uint64_t (*attempts)[RESULT_COUNT]; /* counts for each scheduler name */
    /* How many fencing writes have been sent; see bind.c. */
    uint64_t fences;
    struct histogram algorithm_seconds, pod_seconds, victim_counts;
};

/* Sets up a scheduler that is not yet leading. `s` must stay at the same address. */
void scheduler_open(struct scheduler *s, struct client *client, struct informers *informers,
                    struct scheduling_queue *queue);
void scheduler_close(struct scheduler *s);
/* Marks the scheduler's atoms for the collector. */
void scheduler_mark(const struct scheduler *s);
/* Serves the live cache's hook `pod_changes`, and passes the change on to the scheduling queue. */
void scheduler_pod_changes(struct scheduler *s, struct pod *old, struct pod *fresh);
/* Handles replies. While leading and synced, it also schedules for one time slice and sends the
 * writes that are due. */
void scheduler_step(struct scheduler *s, const struct leader_election *election);

/* Returns whether a bind of ours may still take effect. */
bool scheduler_has_unconfirmed_binds(const struct scheduler *s);
bool scheduler_has_background_writes(const struct scheduler *s);

/* The rest is shared between the files listed above. A function that sends a request needs a free
 * slot in the writer's channel, and a step function checks that for itself. */

/* Receives the reply to a write about a queued pod. */
typedef void pod_reply_handler(struct scheduler *s, struct queued_pod *queued,
                               const struct reply *reply);
/* Sends a write about a queued pod. `on_reply` is called only if the pod is still queued, with the
 * same epoch. */
void pod_write_send(struct scheduler *s, const struct queued_pod *queued, json_writer *body,
                    struct write write, pod_reply_handler *on_reply);

/* Returns whether the queue tree, rather than the active queue, decides when this pod is tried. */
bool batch_cycle_handles(const struct scheduler *s, const struct queued_pod *queued);
/* Moves the pod from the scheduling queue's heaps into the queue tree. */
void batch_cycle_enqueue(struct scheduler *s, struct queued_pod *queued);
/* Runs one scheduling cycle for the tree's next job, unless `next_active` (which may be NULL)
 * should go first. Returns whether a cycle ran. */
bool batch_cycle_run(struct scheduler *s, const struct queued_pod *next_active);
/* Plans the waiting pods as one batch, if they have changed and a plan is due. */
void batch_ahead_plan(struct scheduler *s);

void pod_groups_open(struct scheduler *s, double gang_timeout_seconds);
void pod_groups_close(struct scheduler *s);
void pod_groups_mark(const struct scheduler *s);
/* Frees the records of jobs that have ended. */
void pod_groups_free_ended(struct scheduler *s);
/* Schedules a check of the pod's PodGroup, if it has one. */
void pod_groups_note_pod(struct scheduler *s, const struct pod *pod);
/* Each of these writes the statuses that are due, until `max_in_flight` background writes are in
 * flight. */
void pod_groups_step(struct scheduler *s, size_t max_in_flight);
void queue_status_step(struct scheduler *s, size_t max_in_flight);

/* Call this just before a pod changes. Either version may be NULL. */
void lost_members_note_change(struct scheduler *s, const struct pod *old, const struct pod *fresh);
/* Frees the room that is no longer needed. A leader does this in each round. */
void lost_members_step_standby(struct scheduler *s);

/* Sends the Binding of an assumed pod, unless it must wait for a node agent. */
void bind_send(struct scheduler *s, struct queued_pod *queued);
/* Sends a write that keeps an unconfirmed bind from succeeding later. */
void bind_fence(struct scheduler *s, struct queued_pod *queued);

/* Backs the pod off if HAMi's quota has no room for it, or is not known. Returns whether it did. */
bool bind_cards_hold_back_for_quota(struct scheduler *s, struct queued_pod *queued);
/* Removes the lock that the pod holds on its node, if any. Call it when its bind was refused. */
void bind_cards_unlock(struct scheduler *s, const struct pod *pod);
/* Returns whether an assumed pod may be bound now. If not, it has arranged the pod's next step. */
bool bind_cards_may_send(struct scheduler *s, struct queued_pod *queued);
/* Writes the annotations that assign the pod's cards, if it has any, inside "metadata". */
void bind_cards_annotate(struct scheduler *s, json_writer *json, const struct pod *pod);

/* These two start and continue the binding of an assumed pod's claims. */
void bind_volumes_begin(struct scheduler *s, struct queued_pod *queued);
void bind_volumes_advance(struct scheduler *s, struct queued_pod *queued);

enum {
    DEVICE_BINDING_SECONDS = 600 /* kube-scheduler's limit on waiting for binding conditions */
};
/* How often a preemptor looks whether its victims' devices have been deallocated. */
#define DEALLOCATION_POLL_SECONDS 0.05
#define BINDING_TIMED_OUT "has a device whose binding has timed out"

/* These two start and continue the allocation of an assumed pod's devices, if it needs any, and
 * then send its bind. */
void bind_devices_begin(struct scheduler *s, struct queued_pod *queued);
void bind_devices_advance(struct scheduler *s, struct queued_pod *queued);
/* Returns whether an assumed task still fits its node. Filters that count across nodes are skipped:
 * they held in the order in which the gang was placed, and need not hold if each member is taken as
 * the last. */
bool task_still_fits(struct cluster *cluster, task_id task);

/* Returns why the attempt of a pod with claims fails at once. If it does not, returns NULL, and
 * sets whether the pod must wait for a change to its claims. */
const char *pending_claims_check(struct scheduler *s, const struct pod *pod, bool *must_wait);
/* Sends at most one background write to release the claims of a pod whose attempt has failed.
 * Returns the seconds after which to call it again, or 0 if all is done. */
double pending_claims_release(struct scheduler *s, struct queued_pod *queued);
/* Returns whether the cache has all that an allocation depends on. */
bool claims_are_current(const struct scheduler *s);
/* Returns why the claim's binding conditions will not be met, or NULL. */
const char *claim_binding_failure(const struct scheduler *s, const struct resource_claim *claim);

/* Nominates the node of `s->decision` for the pod, and evicts that decision's victims. */
void evict_for_preemptor(struct scheduler *s, struct queued_pod *queued);
/* Starts to evict a pod. `preemptor` is NULL when a gang is released. An unconditional eviction
 * goes ahead even if the preemptor no longer needs it. */
void evict_pod(struct scheduler *s, struct pod *victim, const struct pod *preemptor,
               bool is_unconditional);
void evict_step(struct scheduler *s);
void evict_mark(const struct scheduler *s);
/* Cancels every eviction that has no request in flight. */
void evict_cancel_all(struct scheduler *s);

/* Schedules an immediate check of whether the pod's status needs to be written. */
void pod_status_check(struct scheduler *s, struct queued_pod *queued);
/* Schedules that check after a delay, unless one is already scheduled. */
void pod_status_check_in(struct scheduler *s, struct queued_pod *queued, double seconds);
/* Reports an attempt that failed for a reason other than lack of room, and backs the pod off for
 * longer each time. */
void pod_status_fail_attempt(struct scheduler *s, struct queued_pod *queued, const char *message);
/* Writes the statuses that are due, until `max_in_flight` background writes are in flight. */
void pod_status_step(struct scheduler *s, size_t max_in_flight);
/* Begins a status patch that applies only to this version of the pod. `condition` may be NULL. */
json_writer *pod_status_patch(struct scheduler *s, const struct pod *pod,
                              const struct pod_condition *condition, const char *nominated_node);

#endif
