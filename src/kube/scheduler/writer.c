/* Builds write requests, each with a server-side timeout that ends within the lease. */
#include "kube/scheduler/writer.h"

#include "kube/informer/paths.h"
#include "kube/objects/kinds.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_WRITE_SECONDS = 30
};

void writer_open(struct writer *writer, struct client *client)
{
    *writer = (struct writer){0};
    channel_open(&writer->binds, client, BIND_SLOTS);
    channel_open(&writer->background, client, BACKGROUND_SLOTS);
}

void writer_close(struct writer *writer)
{
    channel_close(&writer->binds);
    channel_close(&writer->background);
    vec_free(&writer->path);
    vec_free(&writer->body);
}

void writer_step(struct writer *writer, double send_until, double takeover_at)
{
    writer->binds.valid_until = writer->background.valid_until = send_until;
    writer->takeover_at = takeover_at;
    channel_step(&writer->binds);
    channel_step(&writer->background);
}

json_writer *writer_begin(struct writer *writer, const struct object *object,
                          const char *subresource)
{
    writer->path.count = writer->body.count = 0;
    if (object) {
        path_of_object(&writer->path, object->kind, object->key);
        text_append(&writer->path, subresource, strlen(subresource));
    }
    return json_begin_line(&writer->body);
}

void writer_send(struct writer *writer, json_writer *body, struct write write)
{
    json_end(body);
    writer_send_bytes(writer, &writer->body, write);
}

void writer_send_bytes(struct writer *writer, const struct text *body, struct write write)
{
    /* The server must abandon the request before another replica can begin to lead. */
    double seconds =
        fmin(0.8 * (writer->takeover_at - write.channel->client->loop->now), MAX_WRITE_SECONDS);
    text_add(&writer->path, "%ctimeout=%ldms", strchr(text_view(&writer->path), '?') ? '&' : '?',
             lround(fmax(seconds * 1e3, 1)));
    channel_send(write.channel, &(struct request){.method = write.method,
                                                  .path = writer->path.at,
                                                  .body = body,
                                                  .body_type = write.body_type,
                                                  .timeout_seconds = seconds + 2,
                                                  .on_reply = write.on_reply,
                                                  .context = write.context});
}

void write_version(json_writer *json, const struct object *object)
{
    char version[24];
    (void)snprintf(version, sizeof version, "%" PRIu64, object->version);
    json_text(json, "uid", object->uid);
    json_text(json, "resourceVersion", version);
}

void write_reference(json_writer *json, enum kind kind, const char *key, const char *uid)
{
    char namespace[256];
    int length = (int)strcspn(key, "/");
    (void)snprintf(namespace, sizeof namespace, "%.*s", length, key);
    json_text(json, "apiVersion", kind_info(kind)->api_version);
    json_text(json, "kind", kind_info(kind)->name);
    json_text(json, "namespace", namespace);
    json_text(json, "name", key + length + 1);
    json_text(json, "uid", uid);
}
