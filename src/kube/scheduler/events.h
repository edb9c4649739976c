/* Events about pods. They wait in a bounded queue, and when it is full the oldest is dropped. */
#ifndef KUBE_SCHEDULER_EVENTS_H
#define KUBE_SCHEDULER_EVENTS_H

#include "kube/scheduler/writer.h"

enum {
    EVENT_ROOM = 1 << 15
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

struct events {
    struct writer *writer;
    char instance[128];
    struct event *ring;
    size_t first, count;
    struct sending {
        struct events *events; /* NULL unless it is in flight */
        struct event event;
    } sendings[CHORE_WIDTH];
    int64_t last_micros;
    uint64_t sent, dropped;
};

/* `events` must not move, and is closed after its writer. */
void events_open(struct events *events, struct writer *writer);
void events_close(struct events *events);
void events_mark(const struct events *events);

void events_add(struct events *events, enum event_type type, const struct pod *pod,
                const char *scheduler, const char *detail);
/* As many as the writer has room for. */
void events_send(struct events *events);

#endif
