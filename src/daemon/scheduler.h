/* The scheduler proper: it takes tickets from the queue, asks the engine, and acts on the answer.
 *
 * The API server checks nothing about a Binding, so one rule keeps nodes from being overfilled: a
 * pod has its room in the engine from before its bind is sent until the bind can no longer succeed.
 *
 *   scheduler.c  deciding
 *   bind.c       binds, and finding out what became of one
 *   claims.c     volumes that wait for their first consumer
 *   evict.c      preemption
 *   status.c     the PodScheduled condition and the nominated node
 */
#ifndef DAEMON_SCHEDULER_H
#define DAEMON_SCHEDULER_H

#include "daemon/events.h"
#include "daemon/histogram.h"
#include "daemon/queue.h"
#include "live/lead.h"
#include "share/preempt.h"

enum result {
    RESULT_SCHEDULED,
    RESULT_UNSCHEDULABLE,
    RESULT_ERROR,
    RESULT_COUNT
};

struct scheduler {
    struct kube *kube;
    struct mirror *mirror;
    struct queue *queue;
    struct writer writer;
    struct events events;
    struct decision decision;
    bool is_leading, is_stopping;

    struct heap untold; /* tickets whose status may be out of date, each from some time on */
    double next_sweep_at;
    uint64_t swept_changes;

    struct heap evictions; /* each from some time on */
    struct map victims;    /* a set of struct pending_eviction, with those in flight */

    uint64_t (*attempts)[RESULT_COUNT]; /* for each of the queue's names */
    uint64_t fences;
    struct histogram algorithm_seconds, pod_seconds, victim_counts;
};

/* `s` must not move. */
void scheduler_open(struct scheduler *s, struct client *client, struct mirror *mirror,
                    struct queue *queue);
void scheduler_close(struct scheduler *s);
void scheduler_mark(const struct scheduler *s);
/* For the follower's hook; it tells the queue. */
void scheduler_pod_changes(struct scheduler *s, struct pod *old, struct pod *fresh);
void scheduler_step(struct scheduler *s, const struct lead *lead);

/* Whether a bind of ours may yet take effect. */
bool scheduler_has_open_binds(const struct scheduler *s);
bool scheduler_has_chores(const struct scheduler *s);

/* The rest is between the files above. Each call that sends needs room among the binds. */

/* Sends a write about a ticket. `on_reply` is called only if the ticket's epoch is still the same.
 */
typedef void ticket_reply(struct scheduler *s, struct ticket *ticket, const struct reply *reply);
void scheduler_send(struct scheduler *s, const struct ticket *ticket, json_writer *body,
                    struct write write, ticket_reply *on_reply);
/* The attempt has failed for a cause other than room. It rests, for longer each time. */
void scheduler_fail(struct scheduler *s, struct ticket *ticket, const char *message);

void bind_send(struct scheduler *s, struct ticket *ticket);
void bind_fence(struct scheduler *s, struct ticket *ticket);

void claims_begin(struct scheduler *s, struct ticket *ticket);
void claims_advance(struct scheduler *s, struct ticket *ticket);

/* Acts on `s->decision`, which has victims. */
void evict_for(struct scheduler *s, struct ticket *ticket);
void evict_step(struct scheduler *s);
void evict_mark(const struct scheduler *s);
/* Gives up those that are not in flight. */
void evict_cancel_all(struct scheduler *s);

/* Something that the pod's status should say may have changed. */
void status_note(struct scheduler *s, struct ticket *ticket);
/* Sends until this many chores are in flight. */
void status_step(struct scheduler *s, size_t most);
/* The body of a patch that holds only for this version of the pod. `condition` may be NULL. */
json_writer *status_patch(struct scheduler *s, const struct pod *pod,
                          const struct pod_condition *condition, const char *nominated_node);

#endif
