#include "eval/live/test_cluster.h"

#include "base/output/terminal.h"
#include "kube/informer/paths.h"

#include <signal.h>
#include <sys/random.h>

enum {
    WIDTH = 32, /* requests in flight */
    REQUEST_SECONDS = 70,
    MOST_TRIES = 8,
};

static volatile sig_atomic_t was_interrupted;

static void on_signal(int number)
{
    (void)number;
    was_interrupted = true;
}

stow_status venue_open(struct venue *venue, stow_error *err)
{
    const struct live_bench_options *options = venue->options;
    uint32_t id;
    must_hold(getrandom(&id, sizeof id, 0) == sizeof id);
    (void)snprintf(venue->run, sizeof venue->run, "r%07x", id >> 4);
    TRY(client_open(&venue->client,
                    options->kubeconfig ? options->kubeconfig : venue->plan->kubeconfig,
                    options->context, err));
    channel_open(&venue->calls, &venue->client, WIDTH);
    channel_open(&venue->watch, &venue->client, 1);
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i],
                  &(struct sigaction){.sa_handler = on_signal,
                                      .sa_flags = signals[i] == SIGINT ? (int)SA_RESETHAND : 0},
                  NULL);
    return STOW_OK;
}

void venue_close(struct venue *venue)
{
    if (venue->calls.client) {
        channel_close(&venue->calls);
        channel_close(&venue->watch);
    }
    client_close(&venue->client);
}

bool venue_fail(struct venue *venue, const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_add_list(&text, format, args);
    va_end(args);
    error_set(&venue->trouble, STOW_EINVAL, "%s", text_view(&text));
    vec_free(&text);
    return false;
}

void venue_say(const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_add_list(&text, format, args);
    va_end(args);
    struct terminal terminal = terminal_open(stderr);
    terminal_put(&terminal, PLAIN, text_view(&text), SIZE_MAX);
    terminal_blank_line(&terminal);
    vec_free(&text);
}

bool venue_is_interrupted(void)
{
    return was_interrupted;
}

static void wait_once(struct venue *venue)
{
    loop_wake_by(venue->client.loop, loop_clock() + 0.2);
    loop_wait(venue->client.loop);
    credentials_step(&venue->client.credentials);
    channel_step(&venue->watch);
    channel_step(&venue->calls);
}

static bool may_go_on(struct venue *venue)
{
    return !was_interrupted || venue->is_sweeping || venue_fail(venue, "interrupted");
}

bool venue_turn(struct venue *venue)
{
    wait_once(venue);
    return may_go_on(venue);
}

bool venue_pause(struct venue *venue, double seconds)
{
    for (double end = loop_clock() + seconds; loop_clock() < end;) {
        loop_wake_by(venue->client.loop, end);
        if (!venue_turn(venue))
            return false;
    }
    return true;
}

struct sending {
    struct venue *venue;
    struct errand errand;
    struct text *answer; /* optional: gets the last reply's body */
    VEC(struct parcel *) again;
    bool failed;
};

struct parcel {
    struct sending *sending;
    size_t index;
    unsigned tries;
};

static void on_reply(void *context, const struct reply *reply)
{
    struct parcel *parcel = context;
    struct sending *s = parcel->sending;
    /* Our names are unique, so what exists already is what an earlier try made. */
    bool is_done = reply_is_ok(reply) || (reply->status == 409 && parcel->tries > 1) ||
                   (reply->status == 404 && text_is(s->errand.method, "PATCH"));
    bool may_pass = (reply->was_sent || s->venue->heats) && reply->status != 401 &&
                    (reply->retry_after > 0 || reply->error);
    if (is_done && s->answer)
        text_append(s->answer, reply->body, reply->length);
    if (!is_done && may_pass && parcel->tries < MOST_TRIES)
        must_push(&s->again, parcel);
    else if (!is_done && !s->failed)
        s->failed =
            !venue_fail(s->venue, "cannot %s: %s", s->errand.what, reply_describe(reply).text);
}

static bool send_all(struct sending *s)
{
    struct channel *calls = &s->venue->calls;
    struct parcel *parcels = must_array(s->errand.count, struct parcel);
    struct text path = {0}, body = {0};
    for (size_t next = 0;
         calls->in_flight || (!s->failed && (next < s->errand.count || s->again.count));) {
        s->failed = s->failed || !may_go_on(s->venue);
        while (!s->failed && (next < s->errand.count || s->again.count) &&
               channel_has_free_slot(calls)) {
            struct parcel *parcel =
                s->again.count ? s->again.at[--s->again.count] : &parcels[next++];
            *parcel = (struct parcel){s, (size_t)(parcel - parcels), parcel->tries + 1};
            path.count = body.count = 0;
            s->errand.write(s->errand.context, parcel->index, &path, &body);
            channel_send(calls,
                         &(struct request){s->errand.method, path.at, body.count ? &body : NULL,
                                           text_is(s->errand.method, "PATCH") ? BODY_STRATEGIC_PATCH
                                                                              : BODY_JSON,
                                           REQUEST_SECONDS, .on_reply = on_reply, parcel});
        }
        wait_once(s->venue);
        if (s->again.count)
            (void)venue_pause(s->venue, backoff(s->again.at[0]->tries, 4));
    }
    free(parcels);
    vec_free(&s->again);
    vec_free(&path);
    vec_free(&body);
    return !s->failed;
}

bool venue_send(struct venue *venue, struct errand errand)
{
    return send_all(&(struct sending){venue, errand});
}

static void write_one(void *context, size_t index, struct text *path, struct text *body)
{
    (void)index;
    const struct request *one = context;
    text_add(path, "%s", one->path);
    if (one->body)
        text_append(body, one->body->at, one->body->count);
}

bool venue_call(struct venue *venue, const char *method, const char *path, const struct text *body,
                const char *what)
{
    return venue_send(
        venue, (struct errand){method, what, 1, write_one, &(struct request){.path = path, body}});
}

struct pages {
    struct listing *listing;
    struct text next;
    bool has_page;
};

static stow_status on_item(void *context, const char *file, const struct doc *object,
                           const struct doc *list)
{
    (void)file;
    struct listing *listing = ((struct pages *)context)->listing;
    listing->count += list != NULL;
    if (list && listing->take)
        listing->take(listing->context, object);
    return STOW_OK;
}

static stow_status on_page_end(void *context, const char *file, const struct doc *list)
{
    (void)file;
    struct pages *pages = context;
    const struct doc *metadata = doc_get(list, "metadata");
    const char *next = doc_text(metadata, "continue"),
               *version = doc_text(metadata, "resourceVersion");
    text_add(&pages->next, "%s", next ? next : "");
    (void)snprintf(pages->listing->version, sizeof pages->listing->version, "%s",
                   version ? version : "");
    pages->has_page = true;
    return STOW_OK;
}

bool venue_list(struct venue *venue, struct listing *listing)
{
    static const struct doc_filter metadata[] = {DROP("managedFields"), {0}};
    static const struct doc_filter object[] = {ALL_BUT("metadata", metadata), {0}};
    struct pages pages = {listing};
    struct text path = {0}, page = {0}, what = {0};
    text_add(&what, "list %s", strrchr(listing->path, '/') + 1);
    listing->count = 0;
    bool ok;
    do {
        const char *labels = listing->selector ? listing->selector : "";
        path.count = page.count = 0;
        text_add(&path, "%s?limit=500&labelSelector=", listing->path);
        path_add_escaped(&path, labels, strlen(labels));
        text_add(&path, "&continue=");
        path_add_escaped(&path, text_view(&pages.next), pages.next.count);
        pages.next.count = pages.has_page = false;
        ok = send_all(&(struct sending){
            venue, {NULL, what.at, 1, write_one, &(struct request){.path = path.at}}, &page});
        struct doc_sink sink = {on_item, on_page_end,
                                .filter = &(struct doc_filter)ALL_BUT("", object), true,
                                .context = &pages};
        if (ok &&
            (doc_read_text("", text_view(&page), page.count, &sink) != STOW_OK || !pages.has_page))
            ok = venue_fail(venue, "cannot %s: the reply is not a Kubernetes list", what.at);
    } while (ok && pages.next.count && (listing->take || !listing->count));
    vec_free(&path);
    vec_free(&page);
    vec_free(&what);
    vec_free(&pages.next);
    return ok;
}

const char *venue_path(struct venue *venue, const char *plural)
{
    if (text_is(plural, "nodes"))
        return "/api/v1/nodes";
    return arena_format(&venue->plan->arena, "%s/namespaces/%s/%s",
                        text_is(plural, "pods") ? "/api/v1" : "/apis/apps/v1",
                        venue->plan->namespace, plural);
}
