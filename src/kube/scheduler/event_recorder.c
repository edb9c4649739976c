/* Keeps Events in a ring buffer, and posts them to the events.k8s.io API. */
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
} event_fields[] = {
    [EVENT_SCHEDULED] = {"Normal", "Binding", "Scheduled"},
    [EVENT_FAILED] = {"Warning", "Scheduling", "FailedScheduling"},
    [EVENT_PREEMPTED] = {"Normal", "Preempting", "Preempted"},
    [EVENT_CONDITIONS_PENDING] = {"Normal", "Scheduling", "BindingConditionsPending"},
};

void event_recorder_open(struct event_recorder *recorder, struct writer *writer)
{
    *recorder =
        (struct event_recorder){.writer = writer, .ring = must_array(EVENT_CAPACITY, struct event)};
    char host[100] = "";
    gethostname(host, sizeof host - 1);
    (void)snprintf(recorder->instance, sizeof recorder->instance, "stowplan-%s", host);
}

void event_recorder_close(struct event_recorder *recorder)
{
    free(recorder->ring);
}

static struct event pop(struct event_recorder *recorder)
{
    struct event event = recorder->ring[recorder->first];
    recorder->first = --recorder->count ? (recorder->first + 1) % EVENT_CAPACITY : 0;
    return event;
}

static void push(struct event_recorder *recorder, struct event event)
{
    if (recorder->count == EVENT_CAPACITY) {
        pop(recorder);
        recorder->dropped++;
    }
    recorder->ring[(recorder->first + recorder->count++) % EVENT_CAPACITY] = event;
}

void event_recorder_add(struct event_recorder *recorder, enum event_type type,
                        const struct pod *pod, const char *scheduler, const char *detail)
{
    int64_t now = time_micros();
    recorder->last_micros = now > recorder->last_micros ? now : recorder->last_micros + 1;
    push(recorder, (struct event){pod->object.key, pod->object.uid, scheduler, detail,
                                  recorder->last_micros, type});
}

static void on_reply(void *context, const struct reply *reply)
{
    struct event_slot *slot = context;
    struct event_recorder *recorder = slot->recorder;
    slot->recorder = NULL;
    if (reply->status / 100 == 2 || reply->status == 409) {
        recorder->sent++;
    } else if (reply->retry_after > 0) {
        push(recorder, slot->event);
    } else {
        recorder->dropped++;
        LOG(LEVEL_WARNING, "an Event was refused", "pod", slot->event.key, "error",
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

static void post(struct event_recorder *recorder, struct event_slot *slot)
{
    const struct event *event = &slot->event;
    struct writer *writer = recorder->writer;
    int slash = (int)strcspn(event->key, "/");
    json_writer *json = writer_begin(writer, NULL, NULL);
    text_add(&writer->path, "/apis/events.k8s.io/v1/namespaces/%.*s/events", slash, event->key);
    json_text(json, "apiVersion", "events.k8s.io/v1");
    json_text(json, "kind", "Event");
    write_name(json, event->key + slash + 1, event->micros);
    json_text(json, "eventTime", time_format(event->micros).text);
    json_text(json, "reportingController", event->scheduler);
    json_text(json, "reportingInstance", recorder->instance);
    json_text(json, "type", event_fields[event->type].type);
    json_text(json, "action", event_fields[event->type].action);
    json_text(json, "reason", event_fields[event->type].reason);
    write_note(json, event);
    json_open_map(json, "regarding");
    write_reference(json, KIND_POD, event->key, event->uid);
    json_close_map(json);
    writer_send(writer, json,
                (struct write){&writer->background, "POST", BODY_JSON, on_reply, slot});
}

void event_recorder_send(struct event_recorder *recorder)
{
    for (struct event_slot *slot = recorder->slots;
         recorder->count && channel_has_free_slot(&recorder->writer->background); slot++) {
        if (slot->recorder)
            continue;
        *slot = (struct event_slot){recorder, pop(recorder)};
        post(recorder, slot);
    }
}

static void mark(const struct event *event)
{
    atom_mark(event->key);
    atom_mark(event->uid);
    atom_mark(event->scheduler);
    atom_mark(event->detail);
}

void event_recorder_mark(const struct event_recorder *recorder)
{
    for (size_t i = 0; i < recorder->count; i++)
        mark(&recorder->ring[(recorder->first + i) % EVENT_CAPACITY]);
    for (size_t i = 0; i < COUNT_OF(recorder->slots); i++)
        if (recorder->slots[i].recorder)
            mark(&recorder->slots[i].event);
}
