#include "kube/informer/informers.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"

#include <math.h>

enum {
    LONGEST_LAPSE_SECONDS = 30
};

void informers_open(struct informers *informers, struct client *client, struct kube *kube,
                    struct live_cache_hooks hooks)
{
    *informers = (struct informers){.synced_at = -INFINITY};
    live_cache_init(&informers->cache, kube, hooks);
    informers->metrics_poller = (struct metrics_poller){client, batch_state_of(kube)};
    EACH_WATCHED_KIND(kind)
    reflector_open(&informers->reflectors[*kind], client, &informers->cache, *kind);
}

void informers_close(struct informers *informers)
{
    EACH_WATCHED_KIND(kind)
    reflector_close(&informers->reflectors[*kind]);
    metrics_poller_close(&informers->metrics_poller);
    live_cache_free(&informers->cache);
}

/* The busy kinds are the first to find a dead path to the server, and the others share it. */
static void share_silence(struct informers *informers)
{
    uint64_t silences =
        informers->reflectors[KIND_POD].stall_count + informers->reflectors[KIND_NODE].stall_count;
    if (silences == informers->stall_count)
        return;
    informers->stall_count = silences;
    EACH_WATCHED_KIND(kind)
    if (*kind != KIND_POD && informers->reflectors[*kind].is_synced)
        reflector_reconnect(&informers->reflectors[*kind], "another watch went silent");
}

/* A gang's members count when they have succeeded. Until there is a gang, such pods are only
 * weight. */
static void ask_for_finished(struct informers *informers)
{
    const struct kube *kube = informers->cache.kube;
    struct reflector *pods = &informers->reflectors[KIND_POD];
    if (pods->includes_finished_pods || pods->state != REFLECTOR_WATCHING ||
        batch_state_of(kube)->config.scheduler == SCHEDULER_YUNIKORN ||
        !(kube->share.gang_count || kube->store.kinds[KIND_VOLCANO_GROUP].by_key.count))
        return;
    pods->includes_finished_pods = true;
    reflector_relist(pods);
}

/* What jobs' objects say of their pods reaches those here. */
static void refresh_jobs(struct informers *informers)
{
    struct batch_state *b = batch_state_of(informers->cache.kube);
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

/* A healthy mirror lapses for moments, as when a new leader catches up. */
static const double quiet_seconds = 0.5;

static void say_change(const struct informers *informers)
{
    const struct shelf *shelves = informers->cache.kube->store.kinds;
    json_writer *json = informers->is_synced
                            ? log_begin(LEVEL_INFO, "in step with the cluster")
                            : log_begin(LEVEL_WARNING, "out of step with the cluster");
    if (!json)
        return;
    json_integer(json, "nodes", (int64_t)shelves[KIND_NODE].by_key.count);
    json_integer(json, "pods", (int64_t)shelves[KIND_POD].by_key.count);
    log_end(json);
}

void informers_step(struct informers *informers)
{
    double now = informers->reflectors[KIND_POD].channel.client->loop->now;
    struct reflector *pods = &informers->reflectors[KIND_POD];
    informers->cache.kube->cluster->now = time_micros() / 1000000;
    reflector_step(pods);
    pods->pods_synced_since = pods->is_synced ? fmin(pods->pods_synced_since, now) : INFINITY;
    bool is_unsure = false; /* of a kind that the server may or may not have */
    EACH_WATCHED_KIND(kind)
    {
        struct reflector *reflector = &informers->reflectors[*kind];
        reflector->pods_synced_since = pods->pods_synced_since;
        if (reflector != pods)
            reflector_step(reflector);
        is_unsure |= reflector->was_not_served && !reflector->is_synced;
    }
    share_silence(informers);
    ask_for_finished(informers);
    metrics_poller_step(&informers->metrics_poller, &informers->cache);
    /* Pods and nodes say what room there is. A short lapse in another kind is like any watch's lag.
     */
    bool is_current = pods->is_synced && informers->reflectors[KIND_NODE].is_synced && !is_unsure &&
                      informers->metrics_poller.has_tried;
    EACH_WATCHED_KIND(kind)
    is_current &= now - informers->reflectors[*kind].synced_at < LONGEST_LAPSE_SECONDS;
    if (is_current)
        informers->synced_at = now;
    informers->is_synced = is_current;
    if (is_current != informers->is_logged_as_synced &&
        (is_current ||
         loop_is_due(pods->channel.client->loop, informers->synced_at + quiet_seconds))) {
        informers->is_logged_as_synced = is_current;
        say_change(informers);
    }
    refresh_jobs(informers);
    live_cache_refresh(&informers->cache);
    if (live_cache_collection_is_due(&informers->cache))
        live_cache_collect(&informers->cache);
}
