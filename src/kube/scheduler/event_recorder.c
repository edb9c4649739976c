#include "kube/scheduler/event_recorder.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    NOTE_BYTES = 1024, /* the API server's limit */
    NAME_BYTES = 253 - sizeof ".0123456789abcdef",
};

static const struct {
    const char *type, *action, *reason;
} words[] = {
    [EVENT_SCHEDULED] = {"Normal", "Binding", "Scheduled"},
    [EVENT_FAILED] = {"Warning", "Scheduling", "FailedScheduling"},
    [EVENT_PREEMPTED] = {"Normal", "Preempting", "Preempted"},
};

void event_recorder_open(struct event_recorder *events, struct writer *writer)
{
    *events =
        (struct event_recorder){.writer = writer, .ring = must_array(EVENT_CAPACITY, struct event)};
    char host[100] = "";
    gethostname(host, sizeof host - 1);
    (void)snprintf(events->instance, sizeof events->instance, "stowplan-%s", host);
}

void event_recorder_close(struct event_recorder *events)
{
    free(events->ring);
}

static struct event pop(struct event_recorder *events)
{
    struct event event = events->ring[events->first];
    events->first = --events->count ? (events->first + 1) % EVENT_CAPACITY : 0;
    return event;
}

static void push(struct event_recorder *events, struct event event)
{
    if (events->count == EVENT_CAPACITY) {
        pop(events);
        events->dropped++;
    }
    events->ring[(events->first + events->count++) % EVENT_CAPACITY] = event;
}

void event_recorder_add(struct event_recorder *events, enum event_type type, const struct pod *pod,
                        const char *scheduler, const char *detail)
{
    int64_t now = time_micros();
    events->last_micros = now > events->last_micros ? now : events->last_micros + 1;
    push(events, (struct event){pod->object.key, pod->object.uid, scheduler, detail,
                                events->last_micros, type});
}

static void on_reply(void *context, const struct reply *reply)
{
    struct sending *sending = context;
    struct event_recorder *events = sending->events;
    sending->events = NULL;
    if (reply->status / 100 == 2 || reply->status == 409) {
        events->sent++;
    } else if (reply->retry_after > 0) {
        push(events, sending->event);
    } else {
        events->dropped++;
        LOG(LEVEL_WARNING, "an Event was refused", "pod", sending->event.key, "error",
            reply_describe(reply).text);
    }
}

static void write_note(json_writer *json, const struct event *event)
{
    char note[NOTE_BYTES + 1];
    size_t kept = text_clip(event->detail, NOTE_BYTES - strlen(" ..."));
    if (event->type == EVENT_SCHEDULED)
        (void)snprintf(note, sizeof note, "Successfully assigned %s to %s", event->key,
                       event->detail);
    else
        (void)snprintf(note, sizeof note, "%.*s%s", (int)kept, event->detail,
                       event->detail[kept] ? " ..." : "");
    json_text(json, "note", note);
}

static void write_name(json_writer *json, const char *pod, int64_t micros)
{
    char name[256];
    size_t length = text_clip(pod, NAME_BYTES);
    while (length && !isalnum((unsigned char)pod[length - 1]))
        length--;
    (void)snprintf(name, sizeof name, "%.*s.%" PRIx64, (int)length, pod, (uint64_t)micros * 1000);
    json_open_map(json, "metadata");
    json_text(json, "name", name);
    json_close_map(json);
}

static void post(struct event_recorder *events, struct sending *sending)
{
    const struct event *event = &sending->event;
    struct writer *writer = events->writer;
    int slash = (int)strcspn(event->key, "/");
    json_writer *json = writer_begin(writer, NULL, NULL);
    text_add(&writer->path, "/apis/events.k8s.io/v1/namespaces/%.*s/events", slash, event->key);
    json_text(json, "apiVersion", "events.k8s.io/v1");
    json_text(json, "kind", "Event");
    write_name(json, event->key + slash + 1, event->micros);
    json_text(json, "eventTime", time_format(event->micros).text);
    json_text(json, "reportingController", event->scheduler);
    json_text(json, "reportingInstance", events->instance);
    json_text(json, "type", words[event->type].type);
    json_text(json, "action", words[event->type].action);
    json_text(json, "reason", words[event->type].reason);
    write_note(json, event);
    json_open_map(json, "regarding");
    write_reference(json, KIND_POD, event->key, event->uid);
    json_close_map(json);
    writer_send(writer, json,
                (struct write){&writer->background, "POST", BODY_JSON, on_reply, sending});
}

void event_recorder_send(struct event_recorder *events)
{
    for (struct sending *sending = events->sendings;
         events->count && channel_has_free_slot(&events->writer->background); sending++) {
        if (sending->events)
            continue;
        *sending = (struct sending){events, pop(events)};
        post(events, sending);
    }
}

static void mark(const struct event *event)
{
    atom_mark(event->key);
    atom_mark(event->uid);
    atom_mark(event->scheduler);
    atom_mark(event->detail);
}

void event_recorder_mark(const struct event_recorder *events)
{
    for (size_t i = 0; i < events->count; i++)
        mark(&events->ring[(events->first + i) % EVENT_CAPACITY]);
    for (size_t i = 0; i < COUNT_OF(events->sendings); i++)
        if (events->sendings[i].events)
            mark(&events->sendings[i].event);
}
