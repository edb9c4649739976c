/* Implements the reflector's states. It has one request in flight at a time: a page of a list, a
 * watch, or a one-item list that reads the latest version. */
#include "kube/informer/reflector.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"

#include <inttypes.h>
#include <math.h>

enum {
    PAGE_SECONDS = 70, /* the server gives up after 60 */
    /* The timeoutSeconds of a watch, before jitter. Pods and nodes are the busy kinds. */
    BUSY_WATCH_SECONDS = 15,
    QUIET_WATCH_SECONDS = 90,
    GRACE_SECONDS = 5, /* how late the end of a watch, or an expected event, may be */
    NOT_SERVED_RETRY_SECONDS = 10,
    NOT_FOUND_CONFIRM_SECONDS = 30, /* longer than a watch of pods lives */
    MAX_BACKOFF_SECONDS = 4,
};

/* A one-page list that is this fast counts as synced, since a watch may lag as much. */
static const double fast_list_seconds = 0.25;

static struct loop *loop_of(const struct reflector *reflector)
{
    return reflector->channel.client->loop;
}

static bool is_pod_or_node(enum kind kind)
{
    return kind == KIND_POD || kind == KIND_NODE;
}

static uint64_t version_in(const struct doc *object)
{
    const char *version = doc_text(doc_get(object, "metadata"), "resourceVersion");
    return version ? strtoull(version, NULL, 10) : 0;
}

static stow_status parse(struct reflector *reflector, struct doc_sink sink, const char *text,
                         size_t length)
{
    sink.filter = &kube_fields;
    sink.skips_any_depth = true;
    sink.context = reflector;
    sink.err = &reflector->error;
    return doc_read_text("the reply", text, length, &sink);
}

static void mark_unsynced(struct reflector *reflector)
{
    reflector->is_synced = false;
    reflector->target_version = 0;
}

static void back_off(struct reflector *reflector, const struct reply *reply)
{
    mark_unsynced(reflector);
    reflector->next_at =
        loop_of(reflector)->now +
        fmax(reply->retry_after, backoff(++reflector->failures, MAX_BACKOFF_SECONDS));
    LOG(LEVEL_WARNING, "cannot list or watch a kind", "kind", kind_unique_name(reflector->kind),
        "error",
        reflector->error.message[0] ? reflector->error.message : reply_describe(reply).text);
}

static void begin_list(struct reflector *reflector)
{
    reflector->state = REFLECTOR_LISTING;
    mark_unsynced(reflector);
    reflector->continue_token.count = 0;
}

static stow_status on_item(void *context, const char *file, const struct doc *object,
                           const struct doc *list)
{
    (void)file;
    struct reflector *reflector = context;
    if (list)
        live_cache_apply(reflector->cache, reflector->kind, object, false);
    return STOW_OK;
}

static stow_status on_page_end(void *context, const char *file, const struct doc *list)
{
    (void)file;
    struct reflector *reflector = context;
    const char *next = doc_text(doc_get(list, "metadata"), "continue");
    reflector->continue_token.count = 0;
    text_add(&reflector->continue_token, "%s", next ? next : "");
    reflector->version = version_in(list);
    reflector->has_page = reflector->version != 0;
    return STOW_OK;
}

static void end_list(struct reflector *reflector, enum reflector_state state, bool is_synced)
{
    live_cache_end_list(reflector->cache, reflector->kind);
    if ((state == REFLECTOR_NOT_SERVED) != reflector->was_not_served)
        LOG(LEVEL_INFO,
            state == REFLECTOR_NOT_SERVED ? "a kind is not served, and counts as empty"
                                          : "a kind is now served",
            "kind", kind_unique_name(reflector->kind));
    reflector->state = state;
    reflector->was_not_served = state == REFLECTOR_NOT_SERVED;
    reflector->is_synced = is_synced;
    reflector->list_count += state != REFLECTOR_NOT_SERVED;
    reflector->next_at = state == REFLECTOR_NOT_SERVED
                             ? loop_of(reflector)->now + jitter(NOT_SERVED_RETRY_SECONDS)
                             : 0;
}

/* Handles a 404 for a list. A failing gateway answers 404 to everything, so the kind counts as not
 * served only while the pods are synced. If the kind was served before, the 404s must also last for
 * NOT_FOUND_CONFIRM_SECONDS. */
static void on_not_found(struct reflector *reflector)
{
    double now = loop_of(reflector)->now;
    if (reflector->not_found_since == 0)
        reflector->not_found_since = now;
    bool was_served = reflector->list_count && !reflector->was_not_served;
    if (reflector->pods_synced_since > reflector->sent_at ||
        (was_served && now - fmax(reflector->not_found_since, reflector->pods_synced_since) <
                           NOT_FOUND_CONFIRM_SECONDS)) {
        begin_list(reflector);
        reflector->next_at = was_served ? now + 1 : 0;
        return;
    }
    live_cache_begin_list(reflector->cache, reflector->kind);
    end_list(reflector, REFLECTOR_NOT_SERVED, true);
}

static void on_page(void *context, const struct reply *reply)
{
    struct reflector *reflector = context;
    bool is_first = !reflector->continue_token.count;
    /* A role from before this kind existed does not cover it. Without it, only the pods that need
     * it wait. */
    bool is_excused = reply->status == 403 &&
                      (reflector->kind == KIND_NATIVE_GROUP || reflector->kind == KIND_HYPER_NODE ||
                       kind_has(reflector->kind, KIND_IS_FOR_DEVICES));
    if (is_excused || reply->status == 404 || reply_is_ok(reply))
        reflector->is_forbidden = is_excused;
    if ((reply->status == 404 || is_excused) && is_first && !is_pod_or_node(reflector->kind)) {
        const char *const *next = reflector->older_version
                                      ? reflector->older_version + 1
                                      : kind_info(reflector->kind)->older_versions;
        reflector->older_version = next && *next ? next : NULL;
        if (!reflector->older_version)
            on_not_found(reflector);
        return;
    }
    if (is_first && reply_is_ok(reply))
        live_cache_begin_list(reflector->cache, reflector->kind);
    reflector->has_page = false;
    struct doc_sink sink = {.object = on_item, .list_end = on_page_end, .rules = DOC_RULES_OBJECTS};
    if (reply_is_ok(reply) && parse(reflector, sink, reply->body, reply->length) == STOW_OK &&
        reflector->has_page) {
        reflector->not_found_since = 0;
        reflector->last_page_at = loop_of(reflector)->now;
        if (!reflector->continue_token.count)
            end_list(reflector, REFLECTOR_WATCHING,
                     is_first && loop_clock() - reflector->sent_at < fast_list_seconds);
        return;
    }
    if (reply->retry_after == 0) /* the continue token may have expired */
        begin_list(reflector);
    back_off(reflector, reply);
}

static stow_status on_event(void *context, const char *file, const struct doc *event,
                            const struct doc *list)
{
    (void)file, (void)list;
    struct reflector *reflector = context;
    const char *type = doc_text(event, "type");
    const struct doc *object = doc_get(event, "object"), *code = doc_get(object, "code");
    if (!text_is_one_of(type, "ADDED MODIFIED DELETED BOOKMARK") || !version_in(object)) {
        const char *message = doc_text(object, "message");
        /* An unreadable event would come again if the watch resumed, so it too forces a relist. */
        reflector->has_expired = !code || (code->type == DOC_NUMBER && text_is(code->text, "410"));
        return error_set(&reflector->error, STOW_EINVAL, "%s",
                         message ? message : "an event has no object");
    }
    if (!text_is(type, "BOOKMARK")) {
        live_cache_apply(reflector->cache, reflector->kind, object, text_is(type, "DELETED"));
        reflector->has_events = true;
    }
    reflector->version = version_in(object);
    reflector->is_synced |=
        reflector->target_version && reflector->version >= reflector->target_version;
    reflector->failures = 0;
    return STOW_OK;
}

bool reflector_handle_watch_line(void *context, const char *line, size_t length)
{
    struct reflector *reflector = context;
    reflector->event_due_by = 0;
    if (parse(reflector, (struct doc_sink){.object = on_event}, line, length) == STOW_OK)
        return true;
    mark_unsynced(reflector);
    return false;
}

static void on_watch_end(void *context, const struct reply *reply)
{
    struct reflector *reflector = context;
    double watched_seconds = loop_of(reflector)->now - reflector->sent_at;
    if (reflector->state != REFLECTOR_WATCHING)
        return;
    reflector->event_due_by = 0;
    reflector->stall_count += reply->error && watched_seconds > BUSY_WATCH_SECONDS;
    if (reply_is_ok(reply) && watched_seconds > 0.9) {
        reflector->failures = 0;
        reflector->is_synced |= !reflector->has_events;
        return;
    }
    if (reflector->has_expired || reply->status == 410 || reply->status == 404)
        begin_list(reflector);
    if (reply_is_ok(reply))
        error_set(&reflector->error, STOW_EINVAL, "the server ended the watch at once");
    back_off(reflector, reply);
}

static void on_target_version(void *context, const struct reply *reply)
{
    struct reflector *reflector = context;
    if (reflector->state != REFLECTOR_WATCHING)
        return;
    reflector->target_version =
        reply_is_ok(reply) ? reflector_version_of_list(reply->body, reply->length) : 0;
    reflector->is_synced =
        reflector->target_version && reflector->target_version == reflector->version;
    /* After etcd is restored from a backup, our version may be ahead of the server's. A watch from
     * that version would stay silent, so list again. */
    if (reflector->target_version ? reflector->target_version < reflector->version
                                  : reply->status == 404)
        begin_list(reflector);
    else if (!reflector->target_version)
        back_off(reflector, reply);
}

static void add_list_path(struct text *path, const struct reflector *reflector)
{
    if (reflector->older_version)
        text_add(path, "/apis/%s/%s", *reflector->older_version,
                 kind_info(reflector->kind)->plural);
    else
        kind_add_list_path(path, reflector->kind);
}

static void send_next(struct reflector *reflector)
{
    struct text path = {0};
    struct request request = {
        .timeout_seconds = PAGE_SECONDS, .on_reply = on_page, .context = reflector};
    bool reads_target = reflector->state == REFLECTOR_WATCHING && !reflector->is_synced &&
                        !reflector->target_version;
    if (reads_target) {
        add_list_path(&path, reflector);
        text_add(&path, "?limit=1");
        request.timeout_seconds = 2 * GRACE_SECONDS;
        request.on_reply = on_target_version;
    } else if (reflector->state == REFLECTOR_WATCHING) {
        int watch_seconds =
            (int)jitter(is_pod_or_node(reflector->kind) ? BUSY_WATCH_SECONDS : QUIET_WATCH_SECONDS);
        watch_seconds = reflector->is_synced ? watch_seconds : 1;
        add_list_path(&path, reflector);
        text_add(&path,
                 "?watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%" PRIu64,
                 watch_seconds, reflector->version);
        request = (struct request){.timeout_seconds = watch_seconds + GRACE_SECONDS,
                                   .on_line = reflector_handle_watch_line,
                                   .on_reply = on_watch_end,
                                   .context = reflector};
    } else {
        add_list_path(&path, reflector);
        path_add_paging(&path, text_view(&reflector->continue_token));
    }
    if (reflector->kind == KIND_POD && !reads_target && !reflector->includes_finished_pods)
        text_add(&path,
                 "&fieldSelector=status.phase%%21%%3DSucceeded%%2Cstatus.phase%%21%%3DFailed");
    request.path = path.at;
    reflector->error.message[0] = '\0';
    reflector->has_expired = reflector->has_events = false;
    reflector->sent_at = loop_of(reflector)->now;
    channel_send(&reflector->channel, &request);
    vec_free(&path);
}

void reflector_step(struct reflector *reflector)
{
    struct loop *loop = loop_of(reflector);
    channel_step(&reflector->channel);
    if (reflector->event_due_by > 0 && loop_is_due(loop, reflector->event_due_by)) {
        reflector->stall_count++;
        reflector_reconnect(reflector, "the watch has stayed silent about our own write");
    }
    /* A 404 proves nothing while the pods are not synced, so wait until they are. */
    if (reflector->not_found_since > 0 && reflector->pods_synced_since == INFINITY) {
        if (reflector->state == REFLECTOR_NOT_SERVED)
            begin_list(reflector);
        reflector->next_at = 0;
        return;
    }
    if (reflector->is_synced)
        reflector->synced_at = loop->now;
    if (channel_has_free_slot(&reflector->channel) && loop_is_due(loop, reflector->next_at))
        send_next(reflector);
}

void reflector_reconnect(struct reflector *reflector, const char *why)
{
    reflector->event_due_by = 0;
    if (reflector->state == REFLECTOR_WATCHING)
        channel_abort(&reflector->channel, why);
}

void reflector_relist(struct reflector *reflector)
{
    if (reflector->state != REFLECTOR_WATCHING)
        return;
    begin_list(reflector);
    reflector->event_due_by = reflector->next_at = 0;
    channel_abort(&reflector->channel, "listing again");
}

void reflector_expect_event(struct reflector *reflector)
{
    if (reflector->event_due_by == 0 && reflector->is_synced)
        reflector->event_due_by = loop_of(reflector)->now + GRACE_SECONDS;
}

uint64_t reflector_version_of_list(const char *text, size_t length)
{
    struct reflector scratch = {0};
    stow_status status =
        parse(&scratch, (struct doc_sink){.list_end = on_page_end, .rules = DOC_RULES_OBJECTS},
              text, length);
    vec_free(&scratch.continue_token);
    return status == STOW_OK ? scratch.version : 0;
}

void reflector_open(struct reflector *reflector, struct client *client, struct live_cache *cache,
                    enum kind kind)
{
    *reflector = (struct reflector){
        .cache = cache, .kind = kind, .synced_at = -INFINITY, .pods_synced_since = INFINITY};
    channel_open(&reflector->channel, client, 1);
}

void reflector_close(struct reflector *reflector)
{
    channel_close(&reflector->channel);
    vec_free(&reflector->continue_token);
}
