/* The record is written by server-side apply. That creates a missing ConfigMap, and unlike a POST
 * it can be allowed for one name only. */
#include "kube/scheduler/share_keeper.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/batch/share_record.h"
#include "kube/objects/field_table.h"
#include "sched/queue/share_history.h"

#include <math.h>

enum {
    READ_WAIT_SECONDS = 2,
    SAMPLES_PER_HALF_LIFE = 100,
    MAX_SAMPLE_SECONDS = 10,
    WRITES_PER_HALF_LIFE = 10,
    MAX_WRITE_SECONDS = 300,
};

static struct loop *loop_of(const struct share_keeper *k)
{
    return k->writer->background.client->loop;
}

static double half_life_of(const struct share_keeper *k)
{
    return (double)k->kube->queue_tree.history.half_life;
}

static double period(const struct share_keeper *k, double per_half_life, double longest)
{
    return fmin(fmax(half_life_of(k) / per_half_life, 1), longest);
}

static void sample_now(struct share_keeper *k)
{
    double now = loop_of(k)->now;
    if (k->sampled_at > 0)
        must_succeed(share_history_advance(&k->kube->queue_tree, now - k->sampled_at));
    k->sampled_at = now;
}

void share_keeper_sample(struct share_keeper *k)
{
    double seconds = period(k, SAMPLES_PER_HALF_LIFE, MAX_SAMPLE_SECONDS);
    if (half_life_of(k) > 0 && loop_is_due(loop_of(k), k->sampled_at + seconds)) {
        sample_now(k);
        loop_wake_by(loop_of(k), k->sampled_at + seconds);
    }
}

void share_keeper_begin_leading(struct share_keeper *k)
{
    k->has_read = false;
    k->next_request_at = 0;
    k->waits_until = INFINITY;
}

static void back_off(struct share_keeper *k, const char *what, const struct reply *reply)
{
    LOG(LEVEL_WARNING, what, "error", reply_describe(reply).text);
    k->next_request_at =
        loop_of(k)->now + fmax(reply->retry_after, backoff(++k->failures, MAX_WRITE_SECONDS));
}

/* The queues are taken to have used, since the record, what they use now. Two machines' clocks
 * measure that time, so it counts as one half-life at most. */
static void load(struct share_keeper *k, const char *text)
{
    struct share_record record;
    const char *fault = share_record_read(k->kube, text, &record);
    if (fault) {
        LOG(LEVEL_WARNING, "the stored use of the queues is corrupt, and will be replaced", "error",
            fault);
        return;
    }
    double age = (double)time_micros() / 1e6 - (double)record.time;
    must_succeed(share_history_advance(&k->kube->queue_tree, fmin(age, half_life_of(k))));
    k->sampled_at = loop_of(k)->now;
    LOG(LEVEL_INFO, "read the stored use of the queues");
}

static void on_read(void *context, const struct reply *reply)
{
    struct share_keeper *k = context;
    struct arena arena = {0};
    const struct doc *map =
        reply_is_ok(reply) ? doc_parse(&arena, reply->body, reply->length) : NULL;
    const char *text = doc_text(doc_get(map, "data"), SHARE_RECORD_KEY);
    k->is_sending = false;
    k->waits_until = 0;
    k->has_read = map || reply->status == 404;
    if (text)
        load(k, text);
    if (!k->has_read)
        back_off(k, "cannot read the stored use of the queues", reply);
    arena_free(&arena);
}

static void on_written(void *context, const struct reply *reply)
{
    struct share_keeper *k = context;
    k->is_sending = false;
    if (reply_is_ok(reply))
        k->failures = 0;
    else
        back_off(k, "cannot store the use of the queues", reply);
}

static void write_record(const struct queue_tree *tree, struct text *out)
{
    json_writer *json = json_begin_line(out);
    json_integer(json, "version", 1);
    json_text(json, "time", time_format(time_micros()).text);
    json_integer(json, "halfLifeSeconds", tree->history.half_life);
    json_open_map(json, "queues");
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&tree->history.by_queue, &cursor));) {
        const struct recent_uses *uses = slot->pointer;
        json_open_map(json, map_key_pointer(slot));
        EACH_IN (i, uses)
            json_real(json, uses->at[i].resource, uses->at[i].amount);
        json_close_map(json);
    }
    json_close_map(json);
    json_end(json);
}

static void send_request(struct share_keeper *k)
{
    struct writer *writer = k->writer;
    struct text record = {0};
    json_writer *json = writer_begin(writer, NULL, NULL);
    text_add(&writer->path, "/api/v1/namespaces/%s/configmaps/" SHARE_RECORD_NAME, k->namespace);
    k->is_sending = true;
    if (!k->has_read) {
        json_end(json);
        writer_send_bytes(writer, NULL,
                          (struct write){&writer->background, NULL, BODY_JSON, on_read, k});
        return;
    }
    sample_now(k);
    write_record(&k->kube->queue_tree, &record);
    text_add(&writer->path, "?fieldManager=stowplan&force=true");
    json_text(json, "apiVersion", "v1");
    json_text(json, "kind", "ConfigMap");
    json_open_map(json, "metadata");
    json_text(json, "name", SHARE_RECORD_NAME);
    json_close_map(json);
    json_open_map(json, "data");
    json_text(json, SHARE_RECORD_KEY, text_view(&record));
    json_close_map(json);
    writer_send(writer, json,
                (struct write){&writer->background, "PATCH", BODY_APPLY_PATCH, on_written, k});
    k->next_request_at = loop_of(k)->now + period(k, WRITES_PER_HALF_LIFE, MAX_WRITE_SECONDS);
    vec_free(&record);
}

bool share_keeper_step(struct share_keeper *k, bool is_stopping)
{
    struct loop *loop = loop_of(k);
    if (half_life_of(k) <= 0)
        return true;
    k->waits_until = fmin(k->waits_until, loop->now + READ_WAIT_SECONDS);
    bool writes_last = is_stopping && k->has_read && !k->has_written_last;
    if (!k->is_sending && (writes_last || loop_is_due(loop, k->next_request_at)) &&
        channel_has_free_slot(&k->writer->background)) {
        k->has_written_last |= writes_last;
        send_request(k);
        loop_wake_by(loop, 0);
    }
    return loop_is_due(loop, k->waits_until);
}
