#include "kube/informer/metrics_poller.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/objects/node_load.h"

enum {
    QUERY_SECONDS = 20
};

static stow_status open_prometheus(struct metrics_poller *g)
{
    const struct metrics_settings *settings = g->settings;
    struct kubeconfig *config = &g->prometheus.config;
    if (!kubeconfig_set_server(config, settings->address))
        return error_set(&g->error, STOW_EINVAL, "the address of Prometheus is not a URL");
    config->skips_tls_verify = settings->skips_tls_verify;
    config->certificate_authority.path = settings->ca_file;
    config->token = (struct text_or_file){settings->token, settings->token_file};
    config->username = settings->username;
    config->password = settings->password;
    return client_open_secondary(&g->prometheus, g->api, &g->error);
}

void metrics_poller_close(struct metrics_poller *g)
{
    channel_close(&g->channel);
    if (g->prometheus.loop)
        client_close(&g->prometheus);
    else
        kubeconfig_free(&g->prometheus.config);
    g->channel = (struct channel){0};
    g->prometheus = (struct client){0};
}

/* A file of secrets that cannot be read yet is tried again, like any failure. */
static void follow_settings(struct metrics_poller *g)
{
    const struct metrics_settings *wanted = g->batch_state->config.metrics;
    wanted = wanted && wanted->source ? wanted : NULL;
    if (wanted == g->settings)
        return;
    g->settings = NULL; /* what is cut short now is no failure */
    metrics_poller_close(g);
    g->settings = wanted;
    g->next_at = 0;
    bool is_prometheus = wanted && wanted->source == FROM_PROMETHEUS;
    if (is_prometheus && open_prometheus(g) != STOW_OK)
        LOG(LEVEL_WARNING, "cannot measure load", "error", g->error.message);
    if (wanted && (!is_prometheus || g->prometheus.loop))
        channel_open(&g->channel, is_prometheus ? &g->prometheus : g->api, LOAD_KINDS);
}

static stow_status on_sample(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    (void)file;
    const struct metrics_query *query = context;
    struct metrics_poller *g = query->poller;
    struct reader r = {g->batch_state->kube, g->batch_state->kube->atoms, NULL, &g->error};
    const char *type = !list                                     ? NULL
                       : g->settings->source == FROM_METRICS_API ? "NodeMetrics"
                                                                 : "MetricValue";
    if (!node_load_read(&r, doc, type, query->kind))
        field_fail(&r, doc, "the reply holds no measures");
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static void on_reply(void *context, const struct reply *reply)
{
    struct metrics_poller *g = ((struct metrics_query *)context)->poller;
    if (!g->settings)
        return;
    struct doc_sink sink = {.object = on_sample, .context = context, .err = &g->error};
    stow_status status = reply_is_ok(reply)
                             ? doc_read_text("the reply", reply->body, reply->length, &sink)
                             : error_set(&g->error, STOW_EINVAL, "%s", reply_describe(reply).text);
    g->has_new_samples = true;
    g->failures += status != STOW_OK;
    if (status != STOW_OK)
        LOG(LEVEL_WARNING, "cannot measure load", "error", g->error.message);
}

/* The mean of ten minutes, or the present value until there is one; and only of a node that is
 * still being scraped, since a mean would outlive its exporter. */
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

static void ask(struct metrics_poller *g)
{
    int64_t source = g->settings->source;
    for (size_t kind = 0;
         kind < (source == FROM_METRICS_API ? 1 : LOAD_KINDS) && channel_has_free_slot(&g->channel);
         kind++) {
        struct text path = {0};
        if (source == FROM_PROMETHEUS)
            add_query(&path, g->settings->node_label, kind);
        else if (source == FROM_METRICS_API)
            text_add(&path, "/apis/metrics.k8s.io/v1beta1/nodes");
        else
            text_add(&path, "/apis/custom.metrics.k8s.io/v1beta2/nodes/*/node_%s_usage_avg",
                     kind == LOAD_CPU ? "cpu" : "memory");
        g->queries[kind] = (struct metrics_query){g, kind};
        channel_send(&g->channel, &(struct request){.path = path.at,
                                                    .timeout_seconds = QUERY_SECONDS,
                                                    .wants_gzip = true,
                                                    .on_reply = on_reply,
                                                    .context = &g->queries[kind]});
        vec_free(&path);
    }
}

static void keep_asking(struct metrics_poller *g)
{
    struct loop *loop = g->api->loop;
    follow_settings(g);
    if (g->prometheus.loop)
        credentials_step(&g->prometheus.credentials);
    if (g->channel.multi) {
        channel_step(&g->channel);
        if (!g->channel.in_flight && loop_is_due(loop, g->next_at) &&
            channel_has_free_slot(&g->channel)) {
            g->next_at = loop->now + (double)g->settings->interval;
            ask(g);
        }
    }
    g->has_tried |= !g->channel.in_flight;
}

static void apply(struct metrics_poller *g, struct live_cache *cache)
{
    struct kube *kube = cache->kube;
    int64_t now = kube->cluster->now;
    uint64_t before = kube->cluster->node_changes;
    node_load_forget_before(kube, now - LOAD_LIFE_SECONDS);
    g->stale_at = NEVER;
    g->measured_nodes = 0;
    g->has_new_samples = false;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const struct node_load *load = node_load_find(kube, node->object.key);
        size_t fresh = 0;
        for (size_t kind = 0; load && kind < LOAD_KINDS; kind++) {
            int64_t stale_at = load->of[kind].taken + LOAD_LIFE_SECONDS + 1;
            fresh += stale_at > now;
            g->stale_at = stale_at > now && stale_at < g->stale_at ? stale_at : g->stale_at;
        }
        g->measured_nodes += fresh == LOAD_KINDS;
        live_cache_sync_node(cache, node->object.key);
    }
    struct pod *pod;
    for (size_t cursor = 0; (pod = map_next_pointer(&kube->store.kinds[KIND_POD].by_key, &cursor));)
        if (pod->task != NO_TASK && pod->enrolment.is_unmeasured &&
            !usage_omits_pod(g->batch_state, pod))
            live_cache_sync_pod(cache, pod);
    cache->generation += kube->cluster->node_changes != before;
}

void metrics_poller_step(struct metrics_poller *g, struct live_cache *cache)
{
    struct loop *loop = g->api->loop;
    int64_t now = cache->kube->cluster->now;
    size_t nodes = cache->kube->cluster->node_count;
    keep_asking(g);
    if (!g->batch_state->config.load)
        return;
    if ((g->has_new_samples && !g->channel.in_flight) || g->stale_at <= now ||
        (nodes && !g->has_nodes))
        apply(g, cache);
    g->has_nodes = nodes;
    if (g->stale_at != NEVER)
        loop_wake_by(loop, loop->now + (double)(g->stale_at - now));
}

void metrics_poller_read_once(struct client *api, struct batch_state *batch_state)
{
    struct metrics_poller g = {api, batch_state};
    log_set_level(LEVEL_ERROR);
    for (keep_asking(&g); !g.has_tried; keep_asking(&g))
        loop_wait(api->loop);
    /* The scheduler may well get the samples that we did not. */
    if (g.error.message[0] && batch_state->config.load)
        kube_doubt(batch_state->kube, ASSUME_UNLISTED, "measured load",
                   atom_format(batch_state->kube->atoms,
                               "the usage plugin needs it, and a query for it failed: %s",
                               g.error.message));
    metrics_poller_close(&g);
}
