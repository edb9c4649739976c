/* Implements claim_writes.h. */
#include "kube/scheduler/claim_writes.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/scheduler/claim_protobuf.h"
#include "kube/scheduler/timer_heap.h"

#include <inttypes.h>

#define FENCE_ANNOTATION "stowplan.io/fenced-version"

/* How long the watch has to show the outcome, before a fence is sent. */
static const double after_reply_seconds = 10, after_no_reply_seconds = 0.2;

struct claim_write {
    const char *key, *pod, *pod_uid; /* atoms */
    struct scheduler *scheduler;
    uint64_t version; /* of the claim that the write applies to; 0 if it creates the claim */
    uint64_t pod_epoch;
    enum claim_change change;
    /* What is sent when the timer is due, or else what is in flight. */
    enum {
        SEND_PATCH,
        SEND_GET,
        SEND_PUT
    } request;
    struct heap_entry timer;
    struct text protobuf; /* the body of the PUT */
    unsigned failures;
    /* A write that is settled while its request is in flight is freed with the reply. */
    bool is_in_flight, is_settled;
};

static const struct object *claim_of(const struct claim_write *write)
{
    return store_get(&write->scheduler->kube->store, KIND_RESOURCE_CLAIM, write->key);
}

static bool is_outcome_seen(const struct claim_write *write)
{
    const struct object *claim = claim_of(write);
    return (claim ? claim->version : 0) != write->version;
}

static void free_write(struct claim_write *write)
{
    vec_free(&write->protobuf);
    free(write);
}

/* Wakes the pods of the claim at the next refresh of the cache. */
static void settle(struct claim_write *write)
{
    struct scheduler *s = write->scheduler;
    struct live_cache *cache = &s->informers->cache;
    heap_remove(&write->timer);
    map_remove(&s->claim_writes, MAP_KEY(write->key));
    if (map_get(&cache->assumed_allocations, write->key))
        live_cache_assume_allocation(cache, write->key, NULL);
    live_cache_note_change(cache, write->key);
    write->is_settled = true;
    if (!write->is_in_flight)
        free_write(write);
}

static void send_in(struct claim_write *write, double seconds)
{
    struct scheduling_queue *queue = write->scheduler->queue;
    timer_heap_put(&write->scheduler->claim_timers, &write->timer, queue->loop->now + seconds,
                   ++queue->serial);
    loop_wake_by(queue->loop, queue->loop->now + seconds);
}

static void fence_in(struct claim_write *write, double seconds)
{
    write->request = SEND_PATCH;
    write->change = write->change == CLAIM_CREATE ? CLAIM_CREATE : CLAIM_FENCE;
    send_in(write, seconds);
}

struct version_text {
    char text[24];
};

static struct version_text version_text_of(const struct claim_write *write)
{
    struct version_text version;
    (void)snprintf(version.text, sizeof version.text, "%" PRIu64, write->version);
    return version;
}

static bool make_protobuf(struct claim_write *write, const struct reply *reply)
{
    const struct object *claim = claim_of(write);
    struct version_text version = version_text_of(write);
    struct claim_addition addition = {claim ? claim->uid : NULL, version.text};
    if (write->change == CLAIM_ADD_FINALIZER) {
        addition.finalizer = CLAIM_FINALIZER;
    } else if (write->change == CLAIM_RESERVE) {
        addition.pod_name = strchr(write->pod, '/') + 1;
        addition.pod_uid = write->pod_uid;
    } else {
        addition.annotation = FENCE_ANNOTATION;
        addition.annotation_value = version.text;
    }
    write->protobuf.count = 0;
    return claim_protobuf_extend(&write->protobuf, reply->body, reply->length, &addition);
}

/* Handles a write that has certainly not been applied. */
static void on_failure(struct claim_write *write, const struct reply *reply, bool is_refused)
{
    struct scheduler *s = write->scheduler;
    struct queued_pod *queued = scheduling_queue_find(s->queue, write->pod);
    bool is_binding = queued && queued->epoch == write->pod_epoch && queued->pod->live.is_assumed;
    const char *message = atom_format(s->kube->atoms, "writing the ResourceClaim %s: %s",
                                      write->key, reply_describe(reply).text);
    LOG(LEVEL_WARNING, "cannot write a claim", "claim", write->key, "error",
        reply_describe(reply).text);
    settle(write);
    if (is_binding && is_refused) {
        queued->claim_refusal = message;
    } else if (is_binding) {
        queued->retry_claims_at = s->queue->loop->now + reply->retry_after;
        scheduling_queue_back_off(s->queue, queued, reply->retry_after);
    }
}

static void on_reply(void *context, const struct reply *reply)
{
    struct claim_write *write = context;
    long status = reply->status;
    bool is_refused = status == 400 || status == 403 || status == 413 || status == 422;
    bool is_read = write->request == SEND_GET;
    bool only_adds = write->change == CLAIM_ADD_FINALIZER || write->change == CLAIM_RESERVE ||
                     write->change == CLAIM_FENCE;
    write->is_in_flight = false;
    if (write->is_settled) {
        free_write(write);
    } else if (status == 422 && write->request == SEND_PATCH && only_adds) {
        write->request = SEND_GET;
        send_in(write, 0);
    } else if (is_read && reply_is_ok(reply) && make_protobuf(write, reply)) {
        write->request = SEND_PUT;
        send_in(write, 0);
    } else if ((status / 100 == 2 && !is_read) || status == 409 || status == 404) {
        /* The event may have come just before the reply, in the same turn of the loop. */
        if (status / 100 == 2 && !is_outcome_seen(write))
            reflector_expect_event(&write->scheduler->informers->reflectors[KIND_RESOURCE_CLAIM]);
        fence_in(write, after_reply_seconds);
    } else if (write->change != CLAIM_FENCE &&
               (is_refused || is_read || !reply->was_sent || status == 429 || status == 401)) {
        on_failure(write, reply, is_refused || (is_read && reply->retry_after == 0));
    } else {
        LOG(LEVEL_WARNING, "the outcome of a write to a claim is not known", "claim", write->key,
            "error", reply_describe(reply).text);
        fence_in(write, fmax(fmax(after_no_reply_seconds, reply->retry_after),
                             backoff(write->failures++, after_reply_seconds)));
    }
}

const char *claim_api_version(const struct scheduler *s)
{
    const char *const *older = s->informers->reflectors[KIND_RESOURCE_CLAIM].older_version;
    return older ? *older : kind_info(KIND_RESOURCE_CLAIM)->api_version;
}

/* Sets the writer's path. With a NULL `subresource`, it is that of the claims in the namespace. */
static void set_path(struct scheduler *s, const char *key, const char *subresource)
{
    struct text *path = &s->writer.path;
    const char *name = strchr(key, '/') + 1;
    path->count = 0;
    text_add(path, "/apis/%s/namespaces/", claim_api_version(s));
    path_add_escaped(path, key, strcspn(key, "/"));
    text_add(path, "/resourceclaims");
    if (!subresource)
        return;
    text_add(path, "/");
    path_add_escaped(path, name, strlen(name));
    text_add(path, "%s", subresource);
}

static json_writer *begin_with_version(struct scheduler *s, const struct object *claim,
                                       const char *subresource, const char *holder)
{
    json_writer *json = writer_begin(&s->writer, NULL, NULL);
    set_path(s, claim->key, subresource);
    json_open_map(json, holder);
    write_version(json, claim);
    return json;
}

json_writer *claim_write_begin(struct scheduler *s, const struct resource_claim *claim,
                               const char *subresource)
{
    return begin_with_version(s, &claim->base.object, subresource, "metadata");
}

json_writer *claim_write_begin_new(struct scheduler *s, const char *key)
{
    json_writer *json = writer_begin(&s->writer, NULL, NULL);
    set_path(s, key, NULL);
    json_text(json, "apiVersion", claim_api_version(s));
    json_text(json, "kind", "ResourceClaim");
    json_open_map(json, "metadata");
    json_text(json, "name", strchr(key, '/') + 1);
    return json;
}

static void send_request(struct claim_write *write, json_writer *body, struct write how)
{
    write->is_in_flight = true;
    how.on_reply = on_reply;
    how.context = write;
    writer_send(&write->scheduler->writer, body, how);
}

static struct claim_write *add_write(struct scheduler *s, const struct queued_pod *queued,
                                     const char *key, enum claim_change change)
{
    struct claim_write *write = must(malloc(sizeof *write));
    *write = (struct claim_write){key, queued->pod->object.key,    queued->pod->object.uid,
                                  s,   .pod_epoch = queued->epoch, .change = change};
    const struct object *claim = claim_of(write);
    write->version = claim ? claim->version : 0;
    must_have_memory(map_put(&s->claim_writes, key, write));
    return write;
}

void claim_write_patch(struct scheduler *s, struct queued_pod *queued, const char *key,
                       json_writer *body, enum claim_change change)
{
    struct channel *channel = change == CLAIM_RELEASE ? &s->writer.background : &s->writer.binds;
    send_request(add_write(s, queued, key, change), body,
                 (struct write){channel, "PATCH", BODY_STRATEGIC_PATCH});
}

void claim_write_create(struct scheduler *s, struct queued_pod *queued, const char *key,
                        json_writer *body)
{
    send_request(add_write(s, queued, key, CLAIM_CREATE), body,
                 (struct write){&s->writer.binds, "POST", BODY_JSON});
}

void claim_write_delete(struct scheduler *s, struct queued_pod *queued,
                        const struct resource_claim *claim)
{
    json_writer *json = begin_with_version(s, &claim->base.object, "", "preconditions");
    json_close_map(json);
    send_request(add_write(s, queued, claim->base.object.key, CLAIM_DELETE), json,
                 (struct write){&s->writer.background, "DELETE", BODY_JSON});
}

void claim_writes_settle(struct scheduler *s)
{
    VEC(struct claim_write *) seen = {0};
    struct claim_write *write;
    for (size_t cursor = 0;
         s->claim_writes.count && (write = map_next_pointer(&s->claim_writes, &cursor));) {
        if (is_outcome_seen(write))
            must_push(&seen, write);
    }
    EACH_IN (i, &seen)
        settle(seen.at[i]);
    vec_free(&seen);
    live_cache_refresh(&s->informers->cache);
}

static void send_fence(struct scheduler *s, struct claim_write *write)
{
    json_writer *json = begin_with_version(s, claim_of(write), "", "metadata");
    json_open_map(json, "annotations");
    json_text(json, FENCE_ANNOTATION, version_text_of(write).text);
    json_close_map(json);
    json_close_map(json);
    s->claim_fence_count++;
    send_request(write, json, (struct write){&s->writer.binds, "PATCH", BODY_STRATEGIC_PATCH});
}

static void send_protobuf(struct scheduler *s, struct claim_write *write)
{
    bool is_read = write->request == SEND_GET;
    set_path(s, write->key, !is_read && write->change == CLAIM_RESERVE ? "/status" : "");
    write->is_in_flight = true;
    writer_send_bytes(&s->writer, is_read ? NULL : &write->protobuf,
                      (struct write){&s->writer.binds, is_read ? NULL : "PUT",
                                     is_read ? BODY_WANTS_PROTOBUF : BODY_PROTOBUF, on_reply,
                                     write});
}

void claim_writes_step(struct scheduler *s)
{
    for (struct heap_entry *due; (due = timer_heap_due(&s->claim_timers, s->queue->loop)) &&
                                 channel_has_free_slot(&s->writer.binds);) {
        struct claim_write *write = CONTAINER_OF(due, struct claim_write, timer);
        heap_remove(due);
        if (write->request != SEND_PATCH)
            send_protobuf(s, write);
        else if (write->change == CLAIM_FENCE)
            send_fence(s, write);
        else
            settle(write);
    }
    live_cache_refresh(&s->informers->cache);
}

void claim_writes_mark(const struct scheduler *s)
{
    const struct claim_write *write;
    for (size_t cursor = 0; (write = map_next_pointer(&s->claim_writes, &cursor));) {
        atom_mark(write->key);
        atom_mark(write->pod);
        atom_mark(write->pod_uid);
    }
}

void claim_writes_close(struct scheduler *s)
{
    struct claim_write *write;
    for (size_t cursor = 0; (write = map_next_pointer(&s->claim_writes, &cursor));)
        free_write(write);
    map_free(&s->claim_writes);
    vec_free(&s->claim_timers);
}
