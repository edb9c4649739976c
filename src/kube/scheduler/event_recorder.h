/* Events about pods. They wait in a bounded queue, and when it is full the oldest is dropped. */
#ifndef KUBE_SCHEDULER_EVENT_RECORDER_H
#define KUBE_SCHEDULER_EVENT_RECORDER_H

#include "kube/scheduler/writer.h"

enum {
    EVENT_CAPACITY = 1 << 15
};

enum event_type {
    EVENT_SCHEDULED, /* its detail is the node */
    EVENT_FAILED,    /* the message */
    EVENT_PREEMPTED, /* the message */
};

/* Its texts are atoms. */
struct event {
    const char *key, *uid, *scheduler, *detail;
    int64_t micros; /* unique, so that a second try cannot make a second Event */
    enum event_type type;
};

struct event_recorder {
    struct writer *writer;
    char instance[128];
    struct event *ring;
    size_t first, count;
    struct sending {
        struct event_recorder *events; /* NULL unless it is in flight */
        struct event event;
    } sendings[BACKGROUND_SLOTS];
    int64_t last_micros;
    uint64_t sent, dropped;
};

/* `events` must not move, and is closed after its writer. */
void event_recorder_open(struct event_recorder *events, struct writer *writer);
void event_recorder_close(struct event_recorder *events);
void event_recorder_mark(const struct event_recorder *events);

void event_recorder_add(struct event_recorder *events, enum event_type type, const struct pod *pod,
                        const char *scheduler, const char *detail);
/* As many as the writer has room for. */
void event_recorder_send(struct event_recorder *events);

#endif
