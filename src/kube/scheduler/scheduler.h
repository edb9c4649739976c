/* The scheduler proper: it takes tickets from the backlog, asks the engine, and acts on the answer.
 *
 * The API server checks nothing about a Binding, so one rule keeps nodes from being overfilled: a
 * pod has its room in the engine from before its bind is sent until the bind can no longer succeed.
 *
 *   scheduler.c  deciding
 *   batch_cycle.c      deciding for the pods that wait in the queue tree
 *   bind.c       binds, and finding out what became of one
 *   bind_volumes.c     volumes that wait for their first consumer
 *   evict.c      preemption
 *   pod_status.c     the PodScheduled condition and the nominated node
 *   pod_groups.c     the status of PodGroups, and gangs that are half bound
 *   queue_status.c     the status of Queues
 */
#ifndef KUBE_SCHEDULER_SCHEDULER_H
#define KUBE_SCHEDULER_SCHEDULER_H

#include "kube/batch/explain.h"
#include "kube/informer/leader_election.h"
#include "kube/scheduler/event_recorder.h"
#include "kube/scheduler/histogram.h"
#include "kube/scheduler/scheduling_queue.h"
#include "sched/queue/scheduling_cycle.h"

enum result {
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
    struct decision decision;
    bool is_leading, is_stopping;

    struct heap status_checks; /* tickets whose status may be out of date, each from some time on */
    double next_sweep_at;
    uint64_t swept_generation;

    struct heap evictions;    /* each from some time on */
    struct map all_evictions; /* a set of struct pending_eviction, with those in flight */

    struct scheduling_cycle turn;
    struct round {
        uint64_t changes; /* the follower's, when it began */
        double began_at, wasted_seconds;
        bool is_over, has_changed;
    } round;
    struct {
        struct explanation is;
        const void *of, *labels, *job; /* only compared */
        uint64_t changes, version, era;
    } explained; /* the last explanation, which often serves the next ticket */

    struct map groups;        /* a job's id -> struct group_record */
    struct heap group_checks; /* each from some time on */
    double gang_timeout_seconds, next_group_sweep_at;
    struct map queue_statuses; /* a Queue's name -> the body last sent, as an atom */
    double next_queues_at;
    size_t next_queue;
    bool are_queue_statuses_stale;

    uint64_t (*attempts)[RESULT_COUNT]; /* for each of the backlog's names */
    uint64_t fences;
    struct histogram algorithm_seconds, pod_seconds, victim_counts;
};

/* `s` must not move. */
void scheduler_open(struct scheduler *s, struct client *client, struct informers *informers,
                    struct scheduling_queue *queue);
void scheduler_close(struct scheduler *s);
void scheduler_mark(const struct scheduler *s);
/* For the follower's hook; it tells the backlog. */
void scheduler_pod_changes(struct scheduler *s, struct pod *old, struct pod *fresh);
void scheduler_step(struct scheduler *s, const struct leader_election *election);

/* Whether a bind of ours may yet take effect. */
bool scheduler_has_open_binds(const struct scheduler *s);
bool scheduler_has_background_writes(const struct scheduler *s);

/* The rest is between the files above. Each call that sends needs room among the binds. */

/* Sends a write about a ticket. `on_reply` is called only if the ticket's epoch is still the same.
 */
typedef void pod_reply_handler(struct scheduler *s, struct queued_pod *queued,
                               const struct reply *reply);
void scheduler_send(struct scheduler *s, const struct queued_pod *queued, json_writer *body,
                    struct write write, pod_reply_handler *on_reply);
/* The attempt has failed for a cause other than room. It rests, for longer each time. */
void scheduler_fail(struct scheduler *s, struct queued_pod *queued, const char *message);

/* Whether the ticket's pod is to be decided in the tree's order, and not the backlog's. */
bool batch_cycle_handles(const struct scheduler *s, const struct queued_pod *queued);
void batch_cycle_enqueue(struct scheduler *s, struct queued_pod *queued);
/* Takes a turn, if one is due before `rival`, which may be NULL. Returns whether it did. */
bool batch_cycle_run(struct scheduler *s, const struct queued_pod *rival);
/* Why a ticket that is in line waits. NULL if its next turn will place it. */
const struct pod_condition *turns_explain(struct scheduler *s, const struct queued_pod *queued);
#define REASON_TIMED_OUT "ResourceReservationTimeout"

void groups_open(struct scheduler *s, double gang_seconds);
void groups_close(struct scheduler *s);
void pod_groups_mark(const struct scheduler *s);
/* Forgets the jobs that have ended. */
void groups_sweep(struct scheduler *s);
/* Something about the pod's job may have changed. */
void pod_groups_note_pod(struct scheduler *s, const struct pod *pod);
/* Each of these sends until this many chores are in flight. */
void groups_step(struct scheduler *s, size_t most);
void queue_status_step(struct scheduler *s, size_t most);

void bind_send(struct scheduler *s, struct queued_pod *queued);
void bind_fence(struct scheduler *s, struct queued_pod *queued);

void bind_volumes_begin(struct scheduler *s, struct queued_pod *queued);
void bind_volumes_advance(struct scheduler *s, struct queued_pod *queued);

/* Acts on `s->decision`, which has victims. */
void evict_for_preemptor(struct scheduler *s, struct queued_pod *queued);
/* `preemptor` is NULL to release a gang. With `is_firm` it goes even if the preemptor gives up. */
void evict_pod(struct scheduler *s, struct pod *victim, const struct pod *preemptor, bool is_firm);
void evict_step(struct scheduler *s);
void evict_mark(const struct scheduler *s);
/* Gives up those that are not in flight. */
void evict_cancel_all(struct scheduler *s);

/* Something that the pod's status should say may have changed. */
void pod_status_check(struct scheduler *s, struct queued_pod *queued);
void pod_status_check_in(struct scheduler *s, struct queued_pod *queued, double seconds);
/* Sends until this many chores are in flight. */
void pod_status_step(struct scheduler *s, size_t most);
/* The body of a patch that holds only for this version of the pod. `condition` may be NULL. */
json_writer *pod_status_patch(struct scheduler *s, const struct pod *pod,
                              const struct pod_condition *condition, const char *nominated_node);

#endif
