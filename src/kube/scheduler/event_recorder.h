/* Records Events about pods, like client-go's EventRecorder.
 *
 *   queued -> in flight -> sent | queued again (a transient error) | dropped (refused)
 *
 * The queue is bounded, and drops its oldest Event when it is full. */
#ifndef KUBE_SCHEDULER_EVENT_RECORDER_H
#define KUBE_SCHEDULER_EVENT_RECORDER_H

#include "kube/scheduler/writer.h"

enum {
    EVENT_CAPACITY = 1 << 15
};

enum event_type {
    EVENT_SCHEDULED,          /* `detail` is the node */
    EVENT_FAILED,             /* `detail` is the message */
    EVENT_PREEMPTED,          /* `detail` is the message */
    EVENT_CONDITIONS_PENDING, /* `detail` is the message */
};

/* One Event about the pod `key`. The strings are atoms. */
struct event {
    const char *key, *uid, *scheduler, *detail;
    int64_t micros; /* a unique time that names the Event, so that a retry cannot duplicate it */
    enum event_type type;
};

struct event_recorder {
    struct writer *writer;
    char instance[128];
    struct event *ring;
    size_t first, count;
    struct event_slot {
        struct event_recorder *recorder; /* NULL unless the slot's Event is in flight */
        struct event event;
    } slots[BACKGROUND_SLOTS];
    int64_t last_micros;
    uint64_t sent, dropped;
};

/* Sets up an empty recorder. It must stay at the same address, and be closed after its writer. */
void event_recorder_open(struct event_recorder *recorder, struct writer *writer);
void event_recorder_close(struct event_recorder *recorder);
void event_recorder_mark(const struct event_recorder *recorder);

void event_recorder_add(struct event_recorder *recorder, enum event_type type,
                        const struct pod *pod, const char *scheduler, const char *detail);
/* Sends as many queued Events as the writer has free slots for. */
void event_recorder_send(struct event_recorder *recorder);

#endif
