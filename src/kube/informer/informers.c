/* Steps the reflectors, and decides whether the cache as a whole is synced. */
#include "kube/informer/informers.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"

#include <math.h>

enum {
    MAX_UNSYNCED_SECONDS = 30
};

void informers_open(struct informers *informers, struct client *client, struct kube *kube,
                    struct live_cache_hooks hooks)
{
    *informers = (struct informers){.synced_at = -INFINITY};
    live_cache_init(&informers->cache, kube, hooks);
    informers->metrics_poller = (struct metrics_poller){client, kube->batch};
    version_poller_open(&informers->version_poller, client);
    EACH_WATCHED_KIND (kind)
        reflector_open(&informers->reflectors[*kind], client, &informers->cache, *kind);
    reflector_open(&informers->reflectors[KIND_RESOURCE_QUOTA], client, &informers->cache,
                   KIND_RESOURCE_QUOTA);
}

void informers_close(struct informers *informers)
{
    EACH_WATCHED_KIND (kind)
        reflector_close(&informers->reflectors[*kind]);
    reflector_close(&informers->reflectors[KIND_RESOURCE_QUOTA]);
    metrics_poller_close(&informers->metrics_poller);
    version_poller_close(&informers->version_poller);
    live_cache_free(&informers->cache);
}

/* Reconnects the other watches when the watch of pods or nodes has stalled. Those two are the first
 * to notice a dead network path, which all the watches share. */
static void reconnect_after_stall(struct informers *informers)
{
    uint64_t stalls =
        informers->reflectors[KIND_POD].stall_count + informers->reflectors[KIND_NODE].stall_count;
    if (stalls == informers->handled_stall_count)
        return;
    informers->handled_stall_count = stalls;
    EACH_WATCHED_KIND (kind)
        if (*kind != KIND_POD && informers->reflectors[*kind].is_synced)
            reflector_reconnect(&informers->reflectors[*kind], "another watch went silent");
}

/* Starts watching finished pods once the cluster has a gang, because a member that has succeeded
 * counts towards its gang's minimum. Until then, finished pods would only waste memory. */
static void watch_finished_pods_if_needed(struct informers *informers)
{
    const struct kube *kube = informers->cache.kube;
    struct reflector *pods = &informers->reflectors[KIND_POD];
    if (pods->includes_finished_pods || pods->state != REFLECTOR_WATCHING ||
        kube->batch->config.scheduler == SCHEDULER_YUNIKORN ||
        !(kube->queue_tree.gang_count || kube->store.kinds[KIND_VOLCANO_GROUP].by_key.count))
        return;
    pods->includes_finished_pods = true;
    reflector_relist(pods);
}

/* Only HAMi's quotas are a scheduler's to enforce, so other clusters need neither this watch nor
 * the permission for it. Returns whether the first list has yet to succeed or fail. */
static bool watch_quotas_if_needed(struct informers *informers)
{
    struct reflector *quotas = &informers->reflectors[KIND_RESOURCE_QUOTA];
    quotas->pods_synced_since = informers->reflectors[KIND_POD].pods_synced_since;
    if (!informers->cache.kube->input.cards.has_hami_nodes)
        return false;
    reflector_step(quotas);
    return isinf(quotas->synced_at) && !quotas->failures;
}

bool informers_know_quotas(const struct informers *informers)
{
    const struct reflector *quotas = &informers->reflectors[KIND_RESOURCE_QUOTA];
    return quotas->channel.client->loop->now - quotas->synced_at < MAX_UNSYNCED_SECONDS;
}

/* Translates again the pods of each job whose PodGroup, owner or queue has changed. */
static void refresh_jobs(struct informers *informers)
{
    struct batch_state *b = informers->cache.kube->batch;
    struct pod_list pods = {0};
    batch_state_refresh(b);
    while (b->stale_jobs.count) {
        struct batch_job *job = map_get(&b->jobs, b->stale_jobs.at[--b->stale_jobs.count]);
        if (!job)
            continue;
        job->is_stale = false;
        EACH_MEMBER (id, job->job)
            if (kube_pod_of_task(b->kube, id))
                must_push(&pods, kube_pod_of_task(b->kube, id));
    }
    EACH_IN (i, &pods)
        live_cache_sync_pod(&informers->cache, pods.at[i]);
    vec_free(&pods);
    if (b->jobs_awaiting_owner.count)
        loop_wake_by(informers->metrics_poller.api->loop,
                     informers->metrics_poller.api->loop->now + 0.5);
}

/* A loss of sync is logged only after this long. Brief ones are normal, as when a new leader
 * catches up. */
static const double log_delay_seconds = 0.5;

static void log_sync_change(const struct informers *informers)
{
    const struct stored_kind *kinds = informers->cache.kube->store.kinds;
    json_writer *json = informers->is_synced
                            ? log_begin(LEVEL_INFO, "in step with the cluster")
                            : log_begin(LEVEL_WARNING, "out of step with the cluster");
    if (!json)
        return;
    json_integer(json, "nodes", (int64_t)kinds[KIND_NODE].by_key.count);
    json_integer(json, "pods", (int64_t)kinds[KIND_POD].by_key.count);
    log_end(json);
}

void informers_step(struct informers *informers)
{
    double now = informers->reflectors[KIND_POD].channel.client->loop->now;
    struct reflector *pods = &informers->reflectors[KIND_POD];
    informers->cache.kube->cluster->now = time_micros() / 1000000;
    reflector_step(pods);
    pods->pods_synced_since = pods->is_synced ? fmin(pods->pods_synced_since, now) : INFINITY;
    bool is_any_kind_unknown = false; /* the server may have begun to serve a kind */
    EACH_WATCHED_KIND (kind) {
        struct reflector *reflector = &informers->reflectors[*kind];
        reflector->pods_synced_since = pods->pods_synced_since;
        if (reflector != pods)
            reflector_step(reflector);
        is_any_kind_unknown |= reflector->was_not_served && !reflector->is_synced;
    }
    reconnect_after_stall(informers);
    watch_finished_pods_if_needed(informers);
    is_any_kind_unknown |= watch_quotas_if_needed(informers);
    metrics_poller_step(&informers->metrics_poller, &informers->cache);
    /* Pods and nodes determine the free resources, so they must be synced now. A short gap in
     * another kind is no worse than the usual lag of a watch. */
    bool is_watched = pods->is_synced && informers->reflectors[KIND_NODE].is_synced;
    version_poller_step(&informers->version_poller, &informers->cache, is_watched);
    bool is_synced = is_watched && informers->version_poller.is_settled && !is_any_kind_unknown &&
                     informers->metrics_poller.has_tried;
    EACH_WATCHED_KIND (kind)
        is_synced &= now - informers->reflectors[*kind].synced_at < MAX_UNSYNCED_SECONDS;
    if (is_synced)
        informers->synced_at = now;
    informers->is_synced = is_synced;
    if (is_synced != informers->is_logged_as_synced &&
        (is_synced ||
         loop_is_due(pods->channel.client->loop, informers->synced_at + log_delay_seconds))) {
        informers->is_logged_as_synced = is_synced;
        log_sync_change(informers);
    }
    refresh_jobs(informers);
    live_cache_refresh(&informers->cache);
    if (live_cache_collection_is_due(&informers->cache))
        live_cache_collect(&informers->cache);
}
