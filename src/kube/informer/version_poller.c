/* Reads /version, which Kubernetes lets every user read. */
#include "kube/informer/version_poller.h"

#include "base/output/log.h"
#include "base/parse/doc.h"
#include "kube/objects/lookups.h"

enum {
    POLL_SECONDS = 30,
    REQUEST_SECONDS = 10,
};

void version_poller_open(struct version_poller *poller, struct client *client)
{
    *poller = (struct version_poller){0};
    channel_open(&poller->channel, client, 1);
}

void version_poller_close(struct version_poller *poller)
{
    channel_close(&poller->channel);
}

/* A server that emulates an older version has that version's gates. */
static stow_status on_version(void *context, const char *file, const struct doc *doc,
                              const struct doc *list)
{
    (void)file, (void)list;
    struct version_poller *poller = context;
    const char *emulation = doc_text(doc, "emulationMinor");
    char emulated[16];
    (void)snprintf(emulated, sizeof emulated, "1.%.8s", emulation ? emulation : "");
    int minor = version_parse(emulated);
    minor = minor ? minor : version_parse(doc_text(doc, "gitVersion"));
    poller->minor = minor ? minor : poller->minor;
    return STOW_OK;
}

static void on_reply(void *context, const struct reply *reply)
{
    struct version_poller *poller = context;
    poller->has_reply = true;
    if (reply_is_ok(reply))
        doc_read_text("", reply->body, reply->length,
                      &(struct doc_sink){.object = on_version, .context = poller});
}

static void poll_if_due(struct version_poller *poller)
{
    struct loop *loop = poller->channel.client->loop;
    if (loop_is_due(loop, poller->next_at) && channel_has_free_slot(&poller->channel)) {
        poller->next_at = loop->now + POLL_SECONDS;
        channel_send(&poller->channel, &(struct request){.path = "/version",
                                                         .timeout_seconds = REQUEST_SECONDS,
                                                         .on_reply = on_reply,
                                                         .context = poller});
    }
    channel_step(&poller->channel);
}

static void log_version(const struct kube_version *version)
{
    char number[16];
    (void)snprintf(number, sizeof number, "1.%d", version->minor);
    if (version->minor > NEWEST_MINOR)
        LOG(LEVEL_WARNING, "the cluster's Kubernetes is newer than any that stowplan knows",
            "kubernetes", number);
    else
        LOG(LEVEL_INFO, "following the rules of the cluster's Kubernetes", "kubernetes", number);
}

void version_poller_step(struct version_poller *poller, struct live_cache *cache, bool is_watched)
{
    if (is_watched && !poller->was_watched)
        poller->next_at = 0;
    poller->was_watched = is_watched;
    poll_if_due(poller);
    if (!poller->has_reply)
        return;
    poller->has_reply = false;
    if (!poller->minor && !is_watched)
        return;
    cache->kube->version.shown[VERSION_FROM_SERVER] = poller->minor;
    bool has_changed = kube_settle_version(cache->kube);
    if (has_changed)
        live_cache_sync_all(cache);
    if (has_changed || !poller->is_settled)
        log_version(&cache->kube->version);
    poller->is_settled = true;
}

int version_poller_read_once(struct client *client)
{
    struct version_poller poller;
    version_poller_open(&poller, client);
    for (poll_if_due(&poller); !poller.has_reply; poll_if_due(&poller)) {
        loop_wait(client->loop);
        credentials_step(&client->credentials);
    }
    version_poller_close(&poller);
    return poller.minor;
}
