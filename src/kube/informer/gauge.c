#include "kube/informer/gauge.h"

#include "base/output/log.h"
#include "kube/informer/paths.h"
#include "kube/objects/measured.h"

enum {
    QUERY_SECONDS = 20
};

static stow_status open_prometheus(struct gauge *g)
{
    const struct metrics_settings *settings = g->settings;
    struct kubeconfig *config = &g->prometheus.config;
    if (!kubeconfig_set_server(config, settings->address))
        return error_set(&g->trouble, STOW_EINVAL, "the address of Prometheus is not a URL");
    config->skips_verifying = settings->skips_verifying;
    config->authority.path = settings->authority_file;
    config->token = (struct material){settings->token, settings->token_file};
    config->username = settings->username;
    config->password = settings->password;
    return client_open_beside(&g->prometheus, g->api, &g->trouble);
}

void gauge_close(struct gauge *g)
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
static void follow_settings(struct gauge *g)
{
    const struct metrics_settings *wanted = g->batcher->config.metrics;
    wanted = wanted && wanted->source ? wanted : NULL;
    if (wanted == g->settings)
        return;
    g->settings = NULL; /* what is cut short now is no failure */
    gauge_close(g);
    g->settings = wanted;
    g->next_at = 0;
    bool is_prometheus = wanted && wanted->source == FROM_PROMETHEUS;
    if (is_prometheus && open_prometheus(g) != STOW_OK)
        LOG(LEVEL_WARNING, "cannot measure load", "error", g->trouble.message);
    if (wanted && (!is_prometheus || g->prometheus.loop))
        channel_open(&g->channel, is_prometheus ? &g->prometheus : g->api, LOAD_KINDS);
}

static stow_status on_sample(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    (void)file;
    const struct gauge_query *query = context;
    struct gauge *g = query->gauge;
    struct reader r = {g->batcher->kube, g->batcher->kube->atoms, NULL, &g->trouble};
    const char *type = !list                                     ? NULL
                       : g->settings->source == FROM_METRICS_API ? "NodeMetrics"
                                                                 : "MetricValue";
    if (!measured_take(&r, doc, type, query->kind))
        field_fail(&r, doc, "the reply holds no measures");
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static void on_reply(void *context, const struct reply *reply)
{
    struct gauge *g = ((struct gauge_query *)context)->gauge;
    if (!g->settings)
        return;
    struct doc_sink sink = {.object = on_sample, .context = context, .err = &g->trouble};
    stow_status status =
        reply_is_ok(reply) ? doc_read_text("the reply", reply->body, reply->length, &sink)
                           : error_set(&g->trouble, STOW_EINVAL, "%s", reply_describe(reply).text);
    g->has_news = true;
    g->failures += status != STOW_OK;
    if (status != STOW_OK)
        LOG(LEVEL_WARNING, "cannot measure load", "error", g->trouble.message);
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

static void ask(struct gauge *g)
{
    int64_t source = g->settings->source;
    for (size_t kind = 0;
         kind < (source == FROM_METRICS_API ? 1 : LOAD_KINDS) && channel_has_room(&g->channel);
         kind++) {
        struct text path = {0};
        if (source == FROM_PROMETHEUS)
            add_query(&path, g->settings->node_label, kind);
        else if (source == FROM_METRICS_API)
            text_add(&path, "/apis/metrics.k8s.io/v1beta1/nodes");
        else
            text_add(&path, "/apis/custom.metrics.k8s.io/v1beta2/nodes/*/node_%s_usage_avg",
                     kind == LOAD_CPU ? "cpu" : "memory");
        g->queries[kind] = (struct gauge_query){g, kind};
        channel_send(&g->channel, &(struct request){.path = path.at,
                                                    .timeout_seconds = QUERY_SECONDS,
                                                    .wants_gzip = true,
                                                    .on_reply = on_reply,
                                                    .context = &g->queries[kind]});
        vec_free(&path);
    }
}

static void keep_asking(struct gauge *g)
{
    struct loop *loop = g->api->loop;
    follow_settings(g);
    if (g->prometheus.loop)
        credentials_step(&g->prometheus.credentials);
    if (g->channel.multi) {
        channel_step(&g->channel);
        if (!g->channel.in_flight && loop_is_due(loop, g->next_at) &&
            channel_has_room(&g->channel)) {
            g->next_at = loop->now + (double)g->settings->interval;
            ask(g);
        }
    }
    g->has_tried |= !g->channel.in_flight;
}

static void apply(struct gauge *g, struct follower *follower)
{
    struct kube *kube = follower->kube;
    int64_t now = kube->cluster->now;
    uint64_t before = kube->cluster->node_changes;
    measured_forget_before(kube, now - LOAD_LIFE_SECONDS);
    g->stale_at = NEVER;
    g->measured = 0;
    g->has_news = false;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const struct load *load = measured_find(kube, node->object.key);
        size_t fresh = 0;
        for (size_t kind = 0; load && kind < LOAD_KINDS; kind++) {
            int64_t stale_at = load->of[kind].taken + LOAD_LIFE_SECONDS + 1;
            fresh += stale_at > now;
            g->stale_at = stale_at > now && stale_at < g->stale_at ? stale_at : g->stale_at;
        }
        g->measured += fresh == LOAD_KINDS;
        follow_sync_node(follower, node->object.key);
    }
    struct pod *pod;
    for (size_t cursor = 0;
         (pod = map_next_pointer(&kube->store.shelves[KIND_POD].by_key, &cursor));)
        if (pod->task != NO_TASK && pod->enrolment.is_unmeasured && !usage_misses(g->batcher, pod))
            follow_sync(follower, pod);
    follower->changes += kube->cluster->node_changes != before;
}

void gauge_step(struct gauge *g, struct follower *follower)
{
    struct loop *loop = g->api->loop;
    int64_t now = follower->kube->cluster->now;
    size_t nodes = follower->kube->cluster->node_count;
    keep_asking(g);
    if (!g->batcher->config.load)
        return;
    if ((g->has_news && !g->channel.in_flight) || g->stale_at <= now || (nodes && !g->has_nodes))
        apply(g, follower);
    g->has_nodes = nodes;
    if (g->stale_at != NEVER)
        loop_wake_by(loop, loop->now + (double)(g->stale_at - now));
}

void gauge_read_once(struct client *api, struct batcher *batcher)
{
    struct gauge g = {api, batcher};
    log_set_level(LEVEL_ERROR);
    for (keep_asking(&g); !g.has_tried; keep_asking(&g))
        loop_wait(api->loop);
    /* The scheduler may well get the samples that we did not. */
    if (g.trouble.message[0] && batcher->config.load)
        kube_doubt(batcher->kube, ASSUME_UNLISTED, "measured load",
                   atom_format(batcher->kube->atoms,
                               "the usage plugin needs it, and a query for it failed: %s",
                               g.trouble.message));
    gauge_close(&g);
}
