/* Queries Prometheus, the metrics API or the custom metrics API, and applies the samples. */
#include "kube/informer/metrics_poller.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/objects/node_load.h"

enum {
    QUERY_SECONDS = 20
};

static stow_status open_prometheus(struct metrics_poller *poller)
{
    const struct metrics_settings *settings = poller->settings;
    struct kubeconfig *config = &poller->prometheus.config;
    if (!kubeconfig_set_server(config, settings->address))
        return error_set(&poller->error, STOW_EINVAL, "the address of Prometheus is not a URL");
    config->skips_tls_verify = settings->skips_tls_verify;
    config->certificate_authority.path = settings->ca_file;
    config->token = (struct text_or_file){settings->token, settings->token_file};
    config->username = settings->username;
    config->password = settings->password;
    return client_open_secondary(&poller->prometheus, poller->api, &poller->error);
}

void metrics_poller_close(struct metrics_poller *poller)
{
    channel_close(&poller->channel);
    if (poller->prometheus.loop)
        client_close(&poller->prometheus);
    else
        kubeconfig_free(&poller->prometheus.config);
    poller->channel = (struct channel){0};
    poller->prometheus = (struct client){0};
}

/* Reopens the channel if the settings have changed. If a file of credentials cannot be read yet,
 * the client keeps retrying it. */
static void apply_settings(struct metrics_poller *poller)
{
    const struct metrics_settings *wanted = poller->batch_state->config.metrics;
    wanted = wanted && wanted->source ? wanted : NULL;
    if (wanted == poller->settings)
        return;
    poller->settings = NULL; /* so that aborted queries do not count as failures */
    metrics_poller_close(poller);
    poller->settings = wanted;
    poller->next_at = 0;
    bool is_prometheus = wanted && wanted->source == FROM_PROMETHEUS;
    if (is_prometheus && open_prometheus(poller) != STOW_OK)
        LOG(LEVEL_WARNING, "cannot measure load", "error", poller->error.message);
    if (wanted && (!is_prometheus || poller->prometheus.loop))
        channel_open(&poller->channel, is_prometheus ? &poller->prometheus : poller->api,
                     LOAD_KINDS);
}

static stow_status on_sample(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    (void)file;
    const struct metrics_query *query = context;
    struct metrics_poller *poller = query->poller;
    struct reader r = {poller->batch_state->kube, poller->batch_state->kube->atoms, NULL,
                       &poller->error};
    const char *type = !list                                          ? NULL
                       : poller->settings->source == FROM_METRICS_API ? "NodeMetrics"
                                                                      : "MetricValue";
    if (!node_load_read(&r, doc, type, query->kind))
        field_fail(&r, doc, "the reply holds no metrics");
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static void on_reply(void *context, const struct reply *reply)
{
    struct metrics_poller *poller = ((struct metrics_query *)context)->poller;
    if (!poller->settings)
        return;
    struct doc_sink sink = {.object = on_sample, .context = context, .err = &poller->error};
    stow_status status =
        reply_is_ok(reply)
            ? doc_read_text("the reply", reply->body, reply->length, &sink)
            : error_set(&poller->error, STOW_EINVAL, "%s", reply_describe(reply).text);
    poller->has_new_samples = true;
    poller->failures += status != STOW_OK;
    if (status != STOW_OK)
        LOG(LEVEL_WARNING, "cannot measure load", "error", poller->error.message);
}

/* Adds the path of a PromQL query for the ten-minute mean, or for the current value until there is
 * a mean. It only matches nodes that are still scraped, since a mean outlives its exporter. */
static void add_query(struct text *path, const char *label, size_t kind)
{
    struct text now = {0}, query = {0};
    if (kind == LOAD_CPU)
        text_add(&now,
                 "clamp_min(100 - 100 * avg by (%s) "
                 "(rate(node_cpu_seconds_total{mode=\"idle\"}[5m])), 0)",
                 label);
    else
        text_add(
            &now,
            "(100 * max by (%s) (1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes))",
            label);
    text_add(&query, "(avg_over_time(%s[10m:30s]) or %s) and on (%s) node_memory_MemTotal_bytes",
             now.at, now.at, label);
    text_add(path, "/api/v1/query?query=");
    path_add_escaped(path, query.at, query.count);
    vec_free(&now);
    vec_free(&query);
}

static void send_queries(struct metrics_poller *poller)
{
    int64_t source = poller->settings->source;
    for (size_t kind = 0; kind < (source == FROM_METRICS_API ? 1 : LOAD_KINDS) &&
                          channel_has_free_slot(&poller->channel);
         kind++) {
        struct text path = {0};
        if (source == FROM_PROMETHEUS)
            add_query(&path, poller->settings->node_label, kind);
        else if (source == FROM_METRICS_API)
            text_add(&path, "/apis/metrics.k8s.io/v1beta1/nodes");
        else
            text_add(&path, "/apis/custom.metrics.k8s.io/v1beta2/nodes/*/node_%s_usage_avg",
                     kind == LOAD_CPU ? "cpu" : "memory");
        poller->queries[kind] = (struct metrics_query){poller, kind};
        channel_send(&poller->channel, &(struct request){.path = path.at,
                                                         .timeout_seconds = QUERY_SECONDS,
                                                         .wants_gzip = true,
                                                         .on_reply = on_reply,
                                                         .context = &poller->queries[kind]});
        vec_free(&path);
    }
}

static void poll_if_due(struct metrics_poller *poller)
{
    struct loop *loop = poller->api->loop;
    apply_settings(poller);
    if (poller->prometheus.loop)
        credentials_step(&poller->prometheus.credentials);
    if (poller->channel.multi) {
        channel_step(&poller->channel);
        if (!poller->channel.in_flight && loop_is_due(loop, poller->next_at) &&
            channel_has_free_slot(&poller->channel)) {
            poller->next_at = loop->now + (double)poller->settings->interval;
            send_queries(poller);
        }
    }
    poller->has_tried |= !poller->channel.in_flight;
}

static void apply_samples(struct metrics_poller *poller, struct live_cache *cache)
{
    struct kube *kube = cache->kube;
    int64_t now = kube->cluster->now;
    uint64_t before = kube->cluster->node_changes;
    node_load_forget_before(kube, now - LOAD_LIFE_SECONDS);
    poller->stale_at = NEVER;
    poller->measured_nodes = 0;
    poller->has_new_samples = false;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const struct node_load *load = node_load_find(kube, node->object.key);
        size_t fresh = 0;
        for (size_t kind = 0; load && kind < LOAD_KINDS; kind++) {
            int64_t stale_at = load->of[kind].taken + LOAD_LIFE_SECONDS + 1;
            fresh += stale_at > now;
            poller->stale_at =
                stale_at > now && stale_at < poller->stale_at ? stale_at : poller->stale_at;
        }
        poller->measured_nodes += fresh == LOAD_KINDS;
        live_cache_sync_node(cache, node->object.key);
    }
    struct pod *pod;
    for (size_t cursor = 0; (pod = map_next_pointer(&kube->store.kinds[KIND_POD].by_key, &cursor));)
        if (pod->engine.task != NO_TASK && pod->batch.is_unmeasured &&
            !usage_omits_pod(poller->batch_state, pod))
            live_cache_sync_pod(cache, pod);
    cache->generation += kube->cluster->node_changes != before;
}

void metrics_poller_step(struct metrics_poller *poller, struct live_cache *cache)
{
    struct loop *loop = poller->api->loop;
    int64_t now = cache->kube->cluster->now;
    size_t nodes = cache->kube->cluster->node_count;
    poll_if_due(poller);
    if (!poller->batch_state->config.load)
        return;
    if ((poller->has_new_samples && !poller->channel.in_flight) || poller->stale_at <= now ||
        (nodes && !poller->has_nodes))
        apply_samples(poller, cache);
    poller->has_nodes = nodes;
    if (poller->stale_at != NEVER)
        loop_wake_by(loop, loop->now + (double)(poller->stale_at - now));
}

void metrics_poller_read_once(struct client *api, struct batch_state *batch_state)
{
    struct metrics_poller poller = {api, batch_state};
    log_set_level(LEVEL_ERROR);
    for (poll_if_due(&poller); !poller.has_tried; poll_if_due(&poller))
        loop_wait(api->loop);
    /* The real scheduler may well have the samples that we failed to get. */
    if (poller.error.message[0] && batch_state->config.load)
        kube_doubt(
            batch_state->kube, ASSUME_UNLISTED, "measured load",
            atom_format(batch_state->kube->atoms,
                        "the usage plugin needs the nodes' load, and a query for it failed: %s",
                        poller.error.message));
    metrics_poller_close(&poller);
}
