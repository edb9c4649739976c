/* Reads and writes the Lease object. Each update names the resourceVersion last seen, so only one
 * of two competing replicas can succeed. */
#include "kube/informer/lease.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

static struct loop *loop_of(const struct lease *lease)
{
    return lease->channel.client->loop;
}

static void set_text(struct text *text, const char *with)
{
    text->count = 0;
    text_add(text, "%s", with ? with : "");
}

static long number_in(const struct doc *map, const char *key)
{
    const struct doc *value = doc_get(map, key);
    return value && value->type == DOC_NUMBER ? strtol(value->text, NULL, 10) : 0;
}

static bool is_ours(const struct lease *lease)
{
    return text_is(text_view(&lease->holder), lease->identity);
}

/* Records the Lease in a reply. Returns whether the reply held one. */
static bool observe(struct lease *lease, const struct reply *reply)
{
    struct arena arena = {0};
    lease->is_forbidden = reply->status == 403;
    const struct doc *record =
        reply_is_ok(reply) ? doc_parse(&arena, reply->body, reply->length) : NULL;
    const struct doc *spec = doc_get(record, "spec");
    const char *version = doc_text(doc_get(record, "metadata"), "resourceVersion");
    const char *holder = doc_text(spec, "holderIdentity");
    if (version && !text_is(version, text_view(&lease->version))) {
        if (holder && !text_is(holder, lease->identity) &&
            !text_is(holder, text_view(&lease->holder)))
            LOG(LEVEL_INFO, "another replica holds the lease", "holder", holder);
        set_text(&lease->version, version);
        set_text(&lease->holder, holder);
        set_text(&lease->acquire_time, doc_text(spec, "acquireTime"));
        lease->duration = (double)number_in(spec, "leaseDurationSeconds");
        lease->transitions = number_in(spec, "leaseTransitions");
        lease->seen_at = loop_clock();
    }
    if (version && !is_ours(lease)) {
        lease->had_other_holder = true;
        lease->held_until = 0;
    }
    arena_free(&arena);
    return version != NULL;
}

static void note_failure(struct lease *lease, const struct reply *reply)
{
    lease->next_at = loop_of(lease)->now + jitter(lease->settings.retry_period / 4);
    LOG(LEVEL_WARNING, "cannot use the lease", "error", reply_describe(reply).text);
}

static void on_read(void *context, const struct reply *reply)
{
    struct lease *lease = context;
    if (reply->status == 404) { /* the holder of a deleted Lease still gets its full time */
        lease->version.count = 0;
    } else if (!observe(lease, reply)) {
        note_failure(lease, reply);
        return;
    }
    double free_at = lease->holder.count && !is_ours(lease) ? lease->seen_at + lease->duration : 0;
    /* Only a read that was sent after the lease expired proves that no renewal came. */
    lease->may_write = lease->sent_at >= free_at;
    lease->next_at = fmin(free_at, loop_of(lease)->now + jitter(lease->settings.retry_period));
}

static void on_written(void *context, const struct reply *reply)
{
    struct lease *lease = context;
    lease->may_write = observe(lease, reply);
    lease->next_at = 0;
    if (lease->may_write && is_ours(lease)) {
        lease->held_until = lease->sent_at + lease->settings.renew_deadline;
        lease->takeover_at = lease->sent_at + lease->settings.duration;
        lease->next_at = lease->sent_at + lease->settings.retry_period;
    } else if (!lease->may_write && reply->status != 409) {
        note_failure(lease, reply);
    }
}

static void write_record(const struct lease *lease, const char *holder, struct text *body)
{
    struct time_text now = time_format(time_micros());
    json_writer *json = json_begin_line(body);
    json_text(json, "apiVersion", "coordination.k8s.io/v1");
    json_text(json, "kind", "Lease");
    json_open_map(json, "metadata");
    json_text(json, "name", lease->settings.name);
    json_text(json, "resourceVersion", text_view(&lease->version));
    json_close_map(json);
    json_open_map(json, "spec");
    json_text(json, "holderIdentity", holder);
    json_integer(json, "leaseDurationSeconds",
                 *holder ? (int64_t)ceil(lease->settings.duration) : 1);
    json_text(json, "acquireTime",
              is_ours(lease) && lease->acquire_time.count ? lease->acquire_time.at : now.text);
    json_text(json, "renewTime", now.text);
    json_integer(json, "leaseTransitions",
                 lease->transitions + (lease->version.count && !is_ours(lease)));
    json_close_map(json);
    json_end(json);
}

/* Writes the Lease with this holder, or reads it if `holder` is NULL. */
static void send_request(struct lease *lease, const char *holder)
{
    struct text path = {0}, body = {0};
    struct request request = {.timeout_seconds = lease->settings.renew_deadline / 2,
                              .on_reply = holder ? on_written : on_read,
                              .context = lease};
    text_add(&path, "/apis/coordination.k8s.io/v1/namespaces/%s/leases", lease->settings.namespace);
    if (!holder || lease->version.count)
        text_add(&path, "/%s", lease->settings.name);
    if (holder) {
        write_record(lease, holder, &body);
        request.method = lease->version.count ? "PUT" : "POST";
        request.body = &body;
    }
    request.path = path.at;
    lease->sent_at = loop_clock();
    channel_send(&lease->channel, &request);
    vec_free(&path);
    vec_free(&body);
}

void lease_step(struct lease *lease, bool wanted)
{
    channel_step(&lease->channel);
    if (lease->is_releasing && channel_has_free_slot(&lease->channel)) {
        lease->is_releasing = false;
        if (is_ours(lease) && lease->version.count)
            send_request(lease, "");
    } else if (wanted && channel_has_free_slot(&lease->channel) &&
               loop_is_due(loop_of(lease), lease->next_at)) {
        send_request(lease, lease->may_write ? lease->identity : NULL);
    }
}

void lease_release(struct lease *lease)
{
    lease->held_until = 0;
    lease->is_releasing = true;
    loop_wake_by(loop_of(lease), 0);
}

void lease_open(struct lease *lease, struct client *client, struct lease_settings settings)
{
    *lease = (struct lease){.settings = settings};
    channel_open(&lease->channel, client, 1);
    /* A restarted process gets a new identity, since its earlier binds may still be in flight. */
    char host[256] = "";
    uint64_t unique;
    gethostname(host, sizeof host - 1);
    if (getentropy(&unique, sizeof unique) != 0)
        unique = (uint64_t)time_micros();
    (void)snprintf(lease->identity, sizeof lease->identity, "%s_%016" PRIx64, host, unique);
}

void lease_close(struct lease *lease)
{
    channel_close(&lease->channel);
    vec_free(&lease->holder);
    vec_free(&lease->version);
    vec_free(&lease->acquire_time);
}
