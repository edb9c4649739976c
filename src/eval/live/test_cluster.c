/* Implements blocking calls to the API server on top of the asynchronous client, with retries and
 * paging. */
#include "eval/live/test_cluster.h"

#include "base/output/terminal.h"
#include "kube/informer/paths.h"

#include <signal.h>
#include <sys/random.h>

enum {
    MAX_IN_FLIGHT = 32,
    REQUEST_SECONDS = 70,
    MAX_TRIES = 8,
};

static volatile sig_atomic_t was_interrupted;

static void on_signal(int number)
{
    (void)number;
    was_interrupted = true;
}

stow_status test_cluster_open(struct test_cluster *cluster, stow_error *err)
{
    const struct live_bench_options *options = cluster->options;
    uint32_t id;
    must_have_memory(getrandom(&id, sizeof id, 0) == sizeof id);
    (void)snprintf(cluster->bench_id, sizeof cluster->bench_id, "r%07x", id >> 4);
    TRY(client_open(&cluster->client,
                    options->kubeconfig ? options->kubeconfig : cluster->config->kubeconfig,
                    options->context, err));
    channel_open(&cluster->calls, &cluster->client, MAX_IN_FLIGHT);
    channel_open(&cluster->watch, &cluster->client, 1);
    const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i],
                  &(struct sigaction){.sa_handler = on_signal,
                                      .sa_flags = signals[i] == SIGINT ? (int)SA_RESETHAND : 0},
                  NULL);
    return STOW_OK;
}

void test_cluster_close(struct test_cluster *cluster)
{
    if (cluster->calls.client) {
        channel_close(&cluster->calls);
        channel_close(&cluster->watch);
    }
    client_close(&cluster->client);
}

bool test_cluster_fail(struct test_cluster *cluster, const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    error_set(&cluster->error, STOW_EINVAL, "%s", text_view(&text));
    vec_free(&text);
    return false;
}

void log_progress(const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    struct terminal terminal = terminal_open(stderr);
    terminal_put(&terminal, PLAIN, text_view(&text), SIZE_MAX);
    terminal_blank_line(&terminal);
    vec_free(&text);
}

bool test_cluster_is_interrupted(void)
{
    return was_interrupted;
}

static void wait_once(struct test_cluster *cluster)
{
    loop_wake_by(cluster->client.loop, loop_clock() + 0.2);
    loop_wait(cluster->client.loop);
    credentials_step(&cluster->client.credentials);
    channel_step(&cluster->watch);
    channel_step(&cluster->calls);
}

static bool check_interrupt(struct test_cluster *cluster)
{
    return !was_interrupted || cluster->is_cleaning_up || test_cluster_fail(cluster, "interrupted");
}

bool test_cluster_poll(struct test_cluster *cluster)
{
    wait_once(cluster);
    return check_interrupt(cluster);
}

bool test_cluster_wait(struct test_cluster *cluster, double seconds)
{
    for (double end = loop_clock() + seconds; loop_clock() < end;) {
        loop_wake_by(cluster->client.loop, end);
        if (!test_cluster_poll(cluster))
            return false;
    }
    return true;
}

struct batch_progress {
    struct test_cluster *cluster;
    struct request_batch batch;
    struct text *answer; /* if not NULL, receives the body of the reply */
    VEC(struct batch_item *) retries;
    bool failed;
};

struct batch_item {
    struct batch_progress *progress;
    size_t index;
    unsigned tries;
};

static void on_reply(void *context, const struct reply *reply)
{
    struct batch_item *item = context;
    struct batch_progress *s = item->progress;
    /* Our names are unique, so an object that exists already was created by an earlier try. */
    bool is_done = reply_is_ok(reply) || (reply->status == 409 && item->tries > 1) ||
                   (reply->status == 404 && text_is(s->batch.method, "PATCH"));
    bool may_retry = (reply->was_sent || s->cluster->run_count) && reply->status != 401 &&
                     (reply->retry_after > 0 || reply->error);
    if (is_done && s->answer)
        text_append(s->answer, reply->body, reply->length);
    if (!is_done && may_retry && item->tries < MAX_TRIES)
        must_push(&s->retries, item);
    else if (!is_done && !s->failed)
        s->failed = !test_cluster_fail(s->cluster, "cannot %s: %s", s->batch.what,
                                       reply_describe(reply).text);
}

static bool send_all(struct batch_progress *s)
{
    struct channel *calls = &s->cluster->calls;
    struct batch_item *items = must_array(s->batch.count, struct batch_item);
    struct text path = {0}, body = {0};
    for (size_t next = 0;
         calls->in_flight || (!s->failed && (next < s->batch.count || s->retries.count));) {
        s->failed = s->failed || !check_interrupt(s->cluster);
        while (!s->failed && (next < s->batch.count || s->retries.count) &&
               channel_has_free_slot(calls)) {
            struct batch_item *item =
                s->retries.count ? s->retries.at[--s->retries.count] : &items[next++];
            *item = (struct batch_item){s, (size_t)(item - items), item->tries + 1};
            path.count = body.count = 0;
            s->batch.write(s->batch.context, item->index, &path, &body);
            channel_send(calls,
                         &(struct request){s->batch.method, path.at, body.count ? &body : NULL,
                                           text_is(s->batch.method, "PATCH") ? BODY_STRATEGIC_PATCH
                                                                             : BODY_JSON,
                                           REQUEST_SECONDS, .on_reply = on_reply, item});
        }
        wait_once(s->cluster);
        if (s->retries.count)
            (void)test_cluster_wait(s->cluster, backoff(s->retries.at[0]->tries, 4));
    }
    free(items);
    vec_free(&s->retries);
    vec_free(&path);
    vec_free(&body);
    return !s->failed;
}

bool test_cluster_send(struct test_cluster *cluster, struct request_batch batch)
{
    return send_all(&(struct batch_progress){cluster, batch});
}

static void write_one(void *context, size_t index, struct text *path, struct text *body)
{
    (void)index;
    const struct request *one = context;
    text_add(path, "%s", one->path);
    if (one->body)
        text_append(body, one->body->at, one->body->count);
}

bool test_cluster_call(struct test_cluster *cluster, const char *method, const char *path,
                       const struct text *body, const char *what)
{
    return test_cluster_send(
        cluster,
        (struct request_batch){method, what, 1, write_one, &(struct request){.path = path, body}});
}

struct pages {
    struct list_request *listing;
    struct text next;
    bool has_page;
};

static stow_status on_item(void *context, const char *file, const struct doc *object,
                           const struct doc *list)
{
    (void)file;
    struct list_request *listing = ((struct pages *)context)->listing;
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

bool test_cluster_list(struct test_cluster *cluster, struct list_request *listing)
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
        ok = send_all(&(struct batch_progress){
            cluster, {NULL, what.at, 1, write_one, &(struct request){.path = path.at}}, &page});
        struct doc_sink sink = {on_item, on_page_end,
                                .filter = &(struct doc_filter)ALL_BUT("", object), true,
                                .context = &pages};
        if (ok &&
            (doc_read_text("", text_view(&page), page.count, &sink) != STOW_OK || !pages.has_page))
            ok = test_cluster_fail(cluster, "cannot %s: the reply is not a Kubernetes list",
                                   what.at);
    } while (ok && pages.next.count && (listing->take || !listing->count));
    vec_free(&path);
    vec_free(&page);
    vec_free(&what);
    vec_free(&pages.next);
    return ok;
}

const char *test_cluster_path(struct test_cluster *cluster, const char *plural)
{
    if (text_is(plural, "nodes"))
        return "/api/v1/nodes";
    return arena_format(&cluster->config->arena, "%s/namespaces/%s/%s",
                        text_is(plural, "pods") ? "/api/v1" : "/apis/apps/v1",
                        cluster->config->namespace, plural);
}
