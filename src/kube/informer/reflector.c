#include "kube/informer/reflector.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"

#include <inttypes.h>
#include <math.h>

enum {
    PAGE_SECONDS = 70, /* the server gives up at 60 */
    BUSY_WATCH_SECONDS = 15,
    QUIET_WATCH_SECONDS = 90,
    GRACE_SECONDS = 5, /* for the server to end a watch, or to send an event that it owes */
    ABSENT_SECONDS = 10,
    VANISHING_SECONDS = 30, /* longer than a watch of pods lives */
    LONGEST_BACKOFF_SECONDS = 4,
};

/* A list that takes no longer than this is no further behind than a watch may be. */
static const double instant_seconds = 0.25;

static struct loop *loop_of(const struct reflector *reflector)
{
    return reflector->channel.client->loop;
}

static bool is_vital(enum kind kind)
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

static void fall_behind(struct reflector *reflector)
{
    reflector->is_synced = false;
    reflector->target_version = 0;
}

static void fail(struct reflector *reflector, const struct reply *reply)
{
    fall_behind(reflector);
    reflector->next_at =
        loop_of(reflector)->now +
        fmax(reply->retry_after, backoff(++reflector->failures, LONGEST_BACKOFF_SECONDS));
    LOG(LEVEL_WARNING, "cannot follow a kind", "kind", kind_unique_name(reflector->kind), "error",
        reflector->error.message[0] ? reflector->error.message : reply_describe(reply).text);
}

static void begin_list(struct reflector *reflector)
{
    reflector->state = REFLECTOR_LISTING;
    fall_behind(reflector);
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

static void end_list(struct reflector *reflector, enum reflector_state state, bool is_current)
{
    live_cache_end_list(reflector->cache, reflector->kind);
    if ((state == REFLECTOR_NOT_SERVED) != reflector->was_not_served)
        LOG(LEVEL_INFO,
            state == REFLECTOR_NOT_SERVED ? "a kind is not served, and counts as empty"
                                          : "a kind is now served",
            "kind", kind_unique_name(reflector->kind));
    reflector->state = state;
    reflector->was_not_served = state == REFLECTOR_NOT_SERVED;
    reflector->is_synced = is_current;
    reflector->list_count += state != REFLECTOR_NOT_SERVED;
    reflector->next_at =
        state == REFLECTOR_NOT_SERVED ? loop_of(reflector)->now + jitter(ABSENT_SECONDS) : 0;
}

/* A gateway in trouble says 404 to everything. So it is believed only while the pods are served,
 * and of a kind that we have seen, only if it lasts. */
static void on_missing(struct reflector *reflector)
{
    double now = loop_of(reflector)->now;
    if (reflector->not_found_since == 0)
        reflector->not_found_since = now;
    bool vanishes = reflector->list_count && !reflector->was_not_served;
    if (reflector->pods_synced_since > reflector->sent_at ||
        (vanishes && now - fmax(reflector->not_found_since, reflector->pods_synced_since) <
                         VANISHING_SECONDS)) {
        begin_list(reflector);
        reflector->next_at = vanishes ? now + 1 : 0;
        return;
    }
    live_cache_begin_list(reflector->cache, reflector->kind);
    end_list(reflector, REFLECTOR_NOT_SERVED, true);
}

static void on_page(void *context, const struct reply *reply)
{
    struct reflector *reflector = context;
    bool is_first = !reflector->continue_token.count;
    if (reply->status == 404 && is_first && !is_vital(reflector->kind)) {
        on_missing(reflector);
        return;
    }
    if (is_first && reply_is_ok(reply))
        live_cache_begin_list(reflector->cache, reflector->kind);
    reflector->has_page = false;
    struct doc_sink sink = {.object = on_item, .list_end = on_page_end};
    if (reply_is_ok(reply) && parse(reflector, sink, reply->body, reply->length) == STOW_OK &&
        reflector->has_page) {
        reflector->not_found_since = 0;
        reflector->last_page_at = loop_of(reflector)->now;
        if (!reflector->continue_token.count)
            end_list(reflector, REFLECTOR_WATCHING,
                     is_first && loop_clock() - reflector->sent_at < instant_seconds);
        return;
    }
    if (reply->retry_after == 0) /* the page may have expired */
        begin_list(reflector);
    fail(reflector, reply);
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
        /* Any other fault in an event would only come again from the same version. */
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
    fall_behind(reflector);
    return false;
}

static void on_watch_end(void *context, const struct reply *reply)
{
    struct reflector *reflector = context;
    double lived = loop_of(reflector)->now - reflector->sent_at;
    if (reflector->state != REFLECTOR_WATCHING)
        return;
    reflector->event_due_by = 0;
    reflector->stall_count += reply->error && lived > BUSY_WATCH_SECONDS;
    if (reply_is_ok(reply) && lived > 0.9) {
        reflector->failures = 0;
        reflector->is_synced |= !reflector->has_events;
        return;
    }
    if (reflector->has_expired || reply->status == 410 || reply->status == 404)
        begin_list(reflector);
    if (reply_is_ok(reply))
        error_set(&reflector->error, STOW_EINVAL, "the server ended the watch at once");
    fail(reflector, reply);
}

static void on_goal(void *context, const struct reply *reply)
{
    struct reflector *reflector = context;
    if (reflector->state != REFLECTOR_WATCHING)
        return;
    reflector->target_version =
        reply_is_ok(reply) ? reflector_version_of_list(reply->body, reply->length) : 0;
    reflector->is_synced =
        reflector->target_version && reflector->target_version == reflector->version;
    /* After etcd is restored, a watch from a version that it no longer has would only be silent. */
    if (reflector->target_version ? reflector->target_version < reflector->version
                                  : reply->status == 404)
        begin_list(reflector);
    else if (!reflector->target_version)
        fail(reflector, reply);
}

static void send_next(struct reflector *reflector)
{
    struct text path = {0};
    struct request request = {
        .timeout_seconds = PAGE_SECONDS, .on_reply = on_page, .context = reflector};
    bool asks_goal = reflector->state == REFLECTOR_WATCHING && !reflector->is_synced &&
                     !reflector->target_version;
    if (asks_goal) {
        path_of_kind(&path, reflector->kind);
        text_add(&path, "?limit=1");
        request.timeout_seconds = 2 * GRACE_SECONDS;
        request.on_reply = on_goal;
    } else if (reflector->state == REFLECTOR_WATCHING) {
        int life =
            (int)jitter(is_vital(reflector->kind) ? BUSY_WATCH_SECONDS : QUIET_WATCH_SECONDS);
        life = reflector->is_synced ? life : 1;
        path_of_kind(&path, reflector->kind);
        text_add(&path,
                 "?watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%" PRIu64,
                 life, reflector->version);
        request = (struct request){.timeout_seconds = life + GRACE_SECONDS,
                                   .on_line = reflector_handle_watch_line,
                                   .on_reply = on_watch_end,
                                   .context = reflector};
    } else {
        path_of_page(&path, reflector->kind, text_view(&reflector->continue_token));
    }
    if (reflector->kind == KIND_POD && !asks_goal && !reflector->includes_finished_pods)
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
        reflector_reconnect(reflector, "the watch is silent about a change of ours");
    }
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
    stow_status status = parse(&scratch, (struct doc_sink){.list_end = on_page_end}, text, length);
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
