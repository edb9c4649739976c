#include "kube/informer/feed.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/objects/fields.h"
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

static struct loop *loop_of(const struct feed *feed)
{
    return feed->channel.client->loop;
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

static stow_status parse(struct feed *feed, struct doc_sink sink, const char *text, size_t length)
{
    sink.filter = &kube_fields;
    sink.skips_any_depth = true;
    sink.context = feed;
    sink.err = &feed->trouble;
    return doc_read_text("the reply", text, length, &sink);
}

static void fall_behind(struct feed *feed)
{
    feed->is_current = false;
    feed->goal = 0;
}

static void fail(struct feed *feed, const struct reply *reply)
{
    fall_behind(feed);
    feed->next_at =
        loop_of(feed)->now + fmax(reply->pause, backoff(++feed->failures, LONGEST_BACKOFF_SECONDS));
    LOG(LEVEL_WARNING, "cannot follow a kind", "kind", kind_label(feed->kind), "error",
        feed->trouble.message[0] ? feed->trouble.message : reply_describe(reply).text);
}

static void begin_list(struct feed *feed)
{
    feed->state = FEED_LISTING;
    fall_behind(feed);
    feed->next_page.count = 0;
}

static stow_status on_item(void *context, const char *file, const struct doc *object,
                           const struct doc *list)
{
    (void)file;
    struct feed *feed = context;
    if (list)
        follow_take(feed->follower, feed->kind, object, false);
    return STOW_OK;
}

static stow_status on_page_end(void *context, const char *file, const struct doc *list)
{
    (void)file;
    struct feed *feed = context;
    const char *next = doc_text(doc_get(list, "metadata"), "continue");
    feed->next_page.count = 0;
    text_add(&feed->next_page, "%s", next ? next : "");
    feed->version = version_in(list);
    feed->has_page = feed->version != 0;
    return STOW_OK;
}

static void end_list(struct feed *feed, enum feed_state state, bool is_current)
{
    follow_list_ends(feed->follower, feed->kind);
    if ((state == FEED_ABSENT) != feed->was_absent)
        LOG(LEVEL_INFO,
            state == FEED_ABSENT ? "a kind is not served, and counts as empty"
                                 : "a kind is now served",
            "kind", kind_label(feed->kind));
    feed->state = state;
    feed->was_absent = state == FEED_ABSENT;
    feed->is_current = is_current;
    feed->lists += state != FEED_ABSENT;
    feed->next_at = state == FEED_ABSENT ? loop_of(feed)->now + jitter(ABSENT_SECONDS) : 0;
}

/* A gateway in trouble says 404 to everything. So it is believed only while the pods are served,
 * and of a kind that we have seen, only if it lasts. */
static void on_missing(struct feed *feed)
{
    double now = loop_of(feed)->now;
    if (feed->missing_at == 0)
        feed->missing_at = now;
    bool vanishes = feed->lists && !feed->was_absent;
    if (feed->trusted_at > feed->sent_at ||
        (vanishes && now - fmax(feed->missing_at, feed->trusted_at) < VANISHING_SECONDS)) {
        begin_list(feed);
        feed->next_at = vanishes ? now + 1 : 0;
        return;
    }
    follow_list_begins(feed->follower, feed->kind);
    end_list(feed, FEED_ABSENT, true);
}

static void on_page(void *context, const struct reply *reply)
{
    struct feed *feed = context;
    bool is_first = !feed->next_page.count;
    if (reply->status == 404 && is_first && !is_vital(feed->kind)) {
        on_missing(feed);
        return;
    }
    if (is_first && reply_is_ok(reply))
        follow_list_begins(feed->follower, feed->kind);
    feed->has_page = false;
    struct doc_sink sink = {.object = on_item, .list_end = on_page_end};
    if (reply_is_ok(reply) && parse(feed, sink, reply->body, reply->length) == STOW_OK &&
        feed->has_page) {
        feed->missing_at = 0;
        feed->paged_at = loop_of(feed)->now;
        if (!feed->next_page.count)
            end_list(feed, FEED_WATCHING,
                     is_first && loop_clock() - feed->sent_at < instant_seconds);
        return;
    }
    if (reply->pause == 0) /* the page may have expired */
        begin_list(feed);
    fail(feed, reply);
}

static stow_status on_event(void *context, const char *file, const struct doc *event,
                            const struct doc *list)
{
    (void)file, (void)list;
    struct feed *feed = context;
    const char *type = doc_text(event, "type");
    const struct doc *object = doc_get(event, "object"), *code = doc_get(object, "code");
    if (!text_among(type, "ADDED MODIFIED DELETED BOOKMARK") || !version_in(object)) {
        const char *message = doc_text(object, "message");
        /* Any other fault in an event would only come again from the same version. */
        feed->has_expired = !code || (code->type == DOC_NUMBER && text_is(code->text, "410"));
        return error_set(&feed->trouble, STOW_EINVAL, "%s",
                         message ? message : "an event has no object");
    }
    if (!text_is(type, "BOOKMARK")) {
        follow_take(feed->follower, feed->kind, object, text_is(type, "DELETED"));
        feed->has_news = true;
    }
    feed->version = version_in(object);
    feed->is_current |= feed->goal && feed->version >= feed->goal;
    feed->failures = 0;
    return STOW_OK;
}

bool feed_take_line(void *context, const char *line, size_t length)
{
    struct feed *feed = context;
    feed->expected_by = 0;
    if (parse(feed, (struct doc_sink){.object = on_event}, line, length) == STOW_OK)
        return true;
    fall_behind(feed);
    return false;
}

static void on_watch_end(void *context, const struct reply *reply)
{
    struct feed *feed = context;
    double lived = loop_of(feed)->now - feed->sent_at;
    if (feed->state != FEED_WATCHING)
        return;
    feed->expected_by = 0;
    feed->silences += reply->fault && lived > BUSY_WATCH_SECONDS;
    if (reply_is_ok(reply) && lived > 0.9) {
        feed->failures = 0;
        feed->is_current |= !feed->has_news;
        return;
    }
    if (feed->has_expired || reply->status == 410 || reply->status == 404)
        begin_list(feed);
    if (reply_is_ok(reply))
        error_set(&feed->trouble, STOW_EINVAL, "the server ended the watch at once");
    fail(feed, reply);
}

static void on_goal(void *context, const struct reply *reply)
{
    struct feed *feed = context;
    if (feed->state != FEED_WATCHING)
        return;
    feed->goal = reply_is_ok(reply) ? feed_version_of_list(reply->body, reply->length) : 0;
    feed->is_current = feed->goal && feed->goal == feed->version;
    /* After etcd is restored, a watch from a version that it no longer has would only be silent. */
    if (feed->goal ? feed->goal < feed->version : reply->status == 404)
        begin_list(feed);
    else if (!feed->goal)
        fail(feed, reply);
}

static void send_next(struct feed *feed)
{
    struct text path = {0};
    struct request request = {
        .timeout_seconds = PAGE_SECONDS, .on_reply = on_page, .context = feed};
    bool asks_goal = feed->state == FEED_WATCHING && !feed->is_current && !feed->goal;
    if (asks_goal) {
        path_of_kind(&path, feed->kind);
        text_add(&path, "?limit=1");
        request.timeout_seconds = 2 * GRACE_SECONDS;
        request.on_reply = on_goal;
    } else if (feed->state == FEED_WATCHING) {
        int life = (int)jitter(is_vital(feed->kind) ? BUSY_WATCH_SECONDS : QUIET_WATCH_SECONDS);
        life = feed->is_current ? life : 1;
        path_of_kind(&path, feed->kind);
        text_add(&path,
                 "?watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%" PRIu64,
                 life, feed->version);
        request = (struct request){.timeout_seconds = life + GRACE_SECONDS,
                                   .on_line = feed_take_line,
                                   .on_reply = on_watch_end,
                                   .context = feed};
    } else {
        path_of_page(&path, feed->kind, text_view(&feed->next_page));
    }
    if (feed->kind == KIND_POD && !asks_goal && !feed->wants_finished)
        text_add(&path,
                 "&fieldSelector=status.phase%%21%%3DSucceeded%%2Cstatus.phase%%21%%3DFailed");
    request.path = path.at;
    feed->trouble.message[0] = '\0';
    feed->has_expired = feed->has_news = false;
    feed->sent_at = loop_of(feed)->now;
    channel_send(&feed->channel, &request);
    vec_free(&path);
}

void feed_step(struct feed *feed)
{
    struct loop *loop = loop_of(feed);
    channel_step(&feed->channel);
    if (feed->expected_by > 0 && loop_is_due(loop, feed->expected_by)) {
        feed->silences++;
        feed_reconnect(feed, "the watch is silent about a change of ours");
    }
    if (feed->missing_at > 0 && feed->trusted_at == INFINITY) {
        if (feed->state == FEED_ABSENT)
            begin_list(feed);
        feed->next_at = 0;
        return;
    }
    if (feed->is_current)
        feed->current_at = loop->now;
    if (channel_has_room(&feed->channel) && loop_is_due(loop, feed->next_at))
        send_next(feed);
}

void feed_reconnect(struct feed *feed, const char *why)
{
    feed->expected_by = 0;
    if (feed->state == FEED_WATCHING)
        channel_abort(&feed->channel, why);
}

void feed_list_again(struct feed *feed)
{
    if (feed->state != FEED_WATCHING)
        return;
    begin_list(feed);
    feed->expected_by = feed->next_at = 0;
    channel_abort(&feed->channel, "listing again");
}

void feed_expect_news(struct feed *feed)
{
    if (feed->expected_by == 0 && feed->is_current)
        feed->expected_by = loop_of(feed)->now + GRACE_SECONDS;
}

uint64_t feed_version_of_list(const char *text, size_t length)
{
    struct feed scratch = {0};
    stow_status status = parse(&scratch, (struct doc_sink){.list_end = on_page_end}, text, length);
    vec_free(&scratch.next_page);
    return status == STOW_OK ? scratch.version : 0;
}

void feed_open(struct feed *feed, struct client *client, struct follower *follower, enum kind kind)
{
    *feed = (struct feed){
        .follower = follower, .kind = kind, .current_at = -INFINITY, .trusted_at = INFINITY};
    channel_open(&feed->channel, client, 1);
}

void feed_close(struct feed *feed)
{
    channel_close(&feed->channel);
    vec_free(&feed->next_page);
}
