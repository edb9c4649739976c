/* Implements channels on libcurl's multi-socket interface, with one multi handle for each channel
 * and one easy handle for each slot. */
#include "kube/client/channel.h"

#include "base/core/heap.h"
#include "base/parse/doc.h"

#include <assert.h>
#include <fcntl.h>
#include <math.h>
#include <sys/socket.h>

enum {
    CONNECT_SECONDS = 10,
    MAX_BACKOFF_SECONDS = 4,
    MAX_RETRY_AFTER_SECONDS = 60,
    MAX_REPLY_BYTES = 1 << 30,
    KEPT_BUFFER_BYTES = 64 << 10,
};

/* While every slot is busy, the loop sleeps for this fraction of the mean latency, so that it reads
 * several replies at once; see channel_step(). */
static const double reply_wait_fraction = 0.25, max_reply_wait_seconds = 0.015;

/* One slot of a channel. Its handle and headers are reused until the credentials change. */
struct transfer {
    struct request request; /* `on_reply` is NULL unless the request is in flight */
    CURL *easy;
    struct curl_slist *connect_to, *headers[BODY_TYPE_COUNT];
    unsigned generation;
    struct text received;
    double sent_at, backoff_until;
    bool was_sent;
    char error[CURL_ERROR_SIZE];
};

#define EACH_SLOT(t, channel)                                                                      \
    for (struct transfer *t = (channel)->slots; (t) < (channel)->slots + (channel)->slot_count;    \
         (t)++)

static long status_of(const struct transfer *t)
{
    long status = 0;
    curl_easy_getinfo(t->easy, CURLINFO_RESPONSE_CODE, &status);
    return status > 0 && status < STATUS_COUNT ? status : 0;
}

static size_t on_bytes(char *bytes, size_t item_size, size_t count, void *context)
{
    (void)item_size;
    struct transfer *t = context;
    const char *at = bytes, *end = bytes + count, *newline;
    bool has_lines = t->request.on_line && status_of(t) == 200;
    for (; has_lines && (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        text_append(&t->received, at, (size_t)(newline - at));
        size_t length = t->received.count;
        t->received.count = 0;
        if (!t->request.on_line(t->request.context, t->received.at, length))
            return 0;
    }
    text_append(&t->received, at, (size_t)(end - at));
    return t->received.count <= MAX_REPLY_BYTES ? count : 0;
}

/* Stops libcurl from resending a write. libcurl silently resends a request when its connection
 * dies, and the second reply would hide that the first request may have been applied. */
static int before_sending(void *context, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct transfer *t = context;
    bool is_repeat = t->was_sent && t->request.method;
    t->was_sent = true;
    return is_repeat ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* Makes the kernel discard unsent data when the socket closes or this process is killed. */
static int on_new_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
    (void)context, (void)purpose;
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static void transfer_clear(struct transfer *t)
{
    curl_easy_cleanup(t->easy);
    curl_slist_free_all(t->connect_to);
    for (size_t i = 0; i < BODY_TYPE_COUNT; i++)
        curl_slist_free_all(t->headers[i]);
    vec_free(&t->received);
    *t = (struct transfer){0};
}

static void transfer_prepare(struct transfer *t, const struct client *client)
{
    if (t->easy && t->generation == client->credentials.generation)
        return;
    transfer_clear(t);
    CURL *easy = t->easy = must(curl_easy_init());
    t->generation = client->credentials.generation;
    t->connect_to = client_configure(client, easy);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, t);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or a timeout waits for the DNS lookup */
#endif
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, t->error);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, t);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, t);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_new_socket);
    curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
}

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned)
{
    (void)easy, (void)assigned;
    struct channel *channel = context;
    EACH_IN (i, &channel->sockets)
        if (channel->sockets.at[i] == fd)
            channel->sockets.at[i] = channel->sockets.at[--channel->sockets.count];
    if (what == CURL_POLL_REMOVE) {
        loop_unlisten(channel->client->loop, fd);
        return 0;
    }
    must_push(&channel->sockets, fd);
    loop_listen(channel->client->loop, fd,
                (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
                &channel->listener);
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *context)
{
    (void)multi;
    struct channel *channel = context;
    channel->curl_due_at = milliseconds < 0    ? INFINITY
                           : milliseconds == 0 ? 0
                                               : loop_clock() + (double)milliseconds / 1e3;
    return 0;
}

/* Runs libcurl unless the channel is past `valid_until`. Every call that may send goes through
 * here. It reads the clock itself, because the process may have been paused. */
static void run_curl(struct channel *channel, curl_socket_t fd, int events)
{
    int running;
    if (loop_clock() < channel->valid_until)
        curl_multi_socket_action(channel->multi, fd, events, &running);
}

static void on_ready(struct listener *listener, int fd, uint32_t events)
{
    run_curl(CONTAINER_OF(listener, struct channel, listener), fd,
             (events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                 (events & EPOLLOUT ? CURL_CSELECT_OUT : 0));
}

static void create_multi_handle(struct channel *channel)
{
    CURLM *multi = channel->multi = must(curl_multi_init());
    channel->curl_due_at = INFINITY;
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, channel);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(multi, CURLMOPT_TIMERDATA, channel);
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)channel->slot_count);
}

void channel_open(struct channel *channel, struct client *client, size_t slot_count)
{
    *channel = (struct channel){.client = client,
                                .listener = {on_ready},
                                .slots = must_array(slot_count, struct transfer),
                                .slot_count = slot_count,
                                .valid_until = INFINITY};
    create_multi_handle(channel);
}

/* Returns how long the slot must back off after a reply with this status, or 0. */
static double retry_delay(struct channel *channel, const struct transfer *t, long status)
{
    if (status && status != 401 && status != 429 && status < 500) {
        channel->failures = 0;
        return 0;
    }
    curl_off_t retry_after = 0;
    if (status)
        curl_easy_getinfo(t->easy, CURLINFO_RETRY_AFTER, &retry_after);
    if (status == 401)
        credentials_note_unauthorized(&channel->client->credentials);
    unsigned rounds = 1 + channel->failures++ / (unsigned)channel->slot_count;
    return fmax(jitter(fmin((double)retry_after, MAX_RETRY_AFTER_SECONDS)),
                backoff(rounds, MAX_BACKOFF_SECONDS));
}

/* Delivers the reply of a transfer that has been removed from the multi handle. The slot becomes
 * free only after the callback returns. */
static void finish(struct channel *channel, struct transfer *t, const char *error)
{
    long status = t->was_sent ? status_of(t) : 0;
    struct reply reply = {status,
                          t->was_sent,
                          error,
                          text_view(&t->received),
                          t->received.count,
                          retry_delay(channel, t, status)};
    struct loop *loop = channel->client->loop;
    if (reply.retry_after > 0)
        loop->now = loop_clock(); /* the delay counts from now, not from the last wait */
    channel->client->reply_counts[status]++;
    t->backoff_until = loop->now + reply.retry_after;
    channel->mean_latency_seconds += (loop->now - t->sent_at - channel->mean_latency_seconds) / 8;
    t->request.on_reply(t->request.context, &reply);
    t->request.on_reply = NULL;
    channel->in_flight--;
    if (t->received.capacity > KEPT_BUFFER_BYTES)
        vec_free(&t->received);
    loop_wake_by(loop, 0); /* so that the steps that ran earlier see this reply */
}

void channel_abort(struct channel *channel, const char *why)
{
    EACH_IN (i, &channel->sockets)
        shutdown(channel->sockets.at[i], SHUT_RDWR);
    EACH_SLOT (t, channel)
        if (t->request.on_reply)
            curl_multi_remove_handle(channel->multi, t->easy);
    curl_multi_cleanup(channel->multi);
    while (channel->sockets.count)
        loop_unlisten(channel->client->loop, channel->sockets.at[--channel->sockets.count]);
    create_multi_handle(channel);
    EACH_SLOT (t, channel)
        if (t->request.on_reply)
            finish(channel, t, why);
}

void channel_close(struct channel *channel)
{
    if (!channel->multi)
        return;
    channel_abort(channel, "stopping");
    curl_multi_cleanup(channel->multi);
    EACH_SLOT (t, channel)
        transfer_clear(t);
    free(channel->slots);
    vec_free(&channel->sockets);
}

static struct transfer *find_free_slot(struct channel *channel)
{
    EACH_SLOT (t, channel)
        if (!t->request.on_reply && loop_is_due(channel->client->loop, t->backoff_until))
            return t;
    return NULL;
}

bool channel_has_free_slot(struct channel *channel)
{
    return channel->in_flight < channel->slot_count && find_free_slot(channel);
}

void channel_send(struct channel *channel, const struct request *request)
{
    struct transfer *t = find_free_slot(channel);
    assert(t);
    transfer_prepare(t, channel->client);
    t->request = *request;
    t->was_sent = false;
    t->sent_at = channel->client->loop->now;
    t->error[0] = '\0';
    if (!t->headers[request->body_type])
        t->headers[request->body_type] = client_headers(channel->client, request->body_type);
    t->received.count = 0;
    /* The reply's buffer is borrowed to build the URL, which libcurl copies. */
    text_add(&t->received, "%s%s", channel->client->config.base_url, request->path);
    curl_easy_setopt(t->easy, CURLOPT_URL, t->received.at);
    t->received.count = 0;
    curl_easy_setopt(t->easy, CURLOPT_HTTPHEADER, t->headers[request->body_type]);
    curl_easy_setopt(t->easy, CURLOPT_TIMEOUT_MS, (long)ceil(request->timeout_seconds * 1e3));
    curl_easy_setopt(t->easy, CURLOPT_ACCEPT_ENCODING, request->wants_gzip ? "gzip" : NULL);
    curl_easy_setopt(t->easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(t->easy, CURLOPT_HTTPGET, 1L);
    if (request->body) {
        curl_easy_setopt(t->easy, CURLOPT_POSTFIELDSIZE, (long)request->body->count);
        curl_easy_setopt(t->easy, CURLOPT_COPYPOSTFIELDS, request->body->at);
    }
    must_have_memory(curl_multi_add_handle(channel->multi, t->easy) == CURLM_OK);
    channel->in_flight++;
    loop_wake_by(channel->client->loop, 0);
}

static const char *describe_error(const struct transfer *t, CURLcode code)
{
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return "the connection was lost";
    if (code == CURLE_SSL_CACERT_BADFILE)
        return "the certificate-authority is not a certificate in PEM";
    if (code == CURLE_SSL_CERTPROBLEM)
        return "the client-certificate and client-key are not a matching pair in PEM";
    /* libcurl's message would quote the unusable proxy URL, including its password. */
    if (strchr(t->error, '@') || text_begins(t->error, "Unsupported proxy"))
        return "the proxy's URL is not like http://user:password@host:port; escape @, / and # in "
               "the password";
    return t->error[0] ? t->error : curl_easy_strerror(code);
}

static void collect_replies(struct channel *channel)
{
    bool timed_out = false;
    int left;
    for (const CURLMsg *done; (done = curl_multi_info_read(channel->multi, &left));) {
        struct transfer *t;
        CURLcode code = done->data.result;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &t);
        curl_multi_remove_handle(channel->multi, t->easy);
        timed_out |= code == CURLE_OPERATION_TIMEDOUT;
        finish(channel, t, code == CURLE_OK ? NULL : describe_error(t, code));
    }
    if (timed_out)
        channel_abort(channel, "another request on its connection timed out");
}

void channel_step(struct channel *channel)
{
    if (!channel->in_flight)
        return;
    struct loop *loop = channel->client->loop;
    if (loop_is_due(loop, channel->curl_due_at)) {
        channel->curl_due_at = INFINITY;
        run_curl(channel, CURL_SOCKET_TIMEOUT, 0);
        long milliseconds;
        curl_multi_timeout(channel->multi, &milliseconds);
        on_timer(channel->multi, milliseconds, channel);
    }
    collect_replies(channel);
    if (channel->in_flight && loop_clock() >= channel->valid_until)
        channel_abort(channel, "the lease has expired");
    if (channel->in_flight)
        loop_wake_by(loop, fmin(channel->curl_due_at, channel->valid_until));
    /* Each read makes libcurl visit every request of the connection. When all slots are busy the
     * server has enough work, so it is cheaper to let a few replies accumulate. */
    if (channel->in_flight == channel->slot_count && channel->slot_count > 1)
        loop->min_wait_seconds =
            fmin(channel->mean_latency_seconds * reply_wait_fraction, max_reply_wait_seconds);
}

struct reply_text reply_describe(const struct reply *reply)
{
    struct reply_text out;
    struct arena arena = {0};
    const char *message = *reply->body == '{'
                              ? doc_text(doc_parse(&arena, reply->body, reply->length), "message")
                              : NULL;
    if (!message)
        message = reply->body;
    if (reply->error)
        (void)snprintf(out.text, sizeof out.text, "%s", reply->error);
    else
        (void)snprintf(out.text, sizeof out.text, "%ld %.*s", reply->status,
                       (int)text_clip(message, 480), message);
    arena_free(&arena);
    return out;
}
