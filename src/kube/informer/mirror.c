#include "kube/informer/mirror.h"

#include "base/output/log.h"
#include "base/util/timestamp.h"

#include <math.h>

enum {
    LONGEST_LAPSE_SECONDS = 30
};

void mirror_open(struct mirror *mirror, struct client *client, struct kube *kube,
                 struct follow_hooks hooks)
{
    *mirror = (struct mirror){.current_at = -INFINITY};
    follow_begin(&mirror->follower, kube, hooks);
    mirror->gauge = (struct gauge){client, batcher_of(kube)};
    EACH_KIND (kind)
        feed_open(&mirror->feeds[*kind], client, &mirror->follower, *kind);
}

void mirror_close(struct mirror *mirror)
{
    EACH_KIND (kind)
        feed_close(&mirror->feeds[*kind]);
    gauge_close(&mirror->gauge);
    follow_free(&mirror->follower);
}

/* The busy kinds are the first to find a dead path to the server, and the others share it. */
static void share_silence(struct mirror *mirror)
{
    uint64_t silences = mirror->feeds[KIND_POD].silences + mirror->feeds[KIND_NODE].silences;
    if (silences == mirror->silences)
        return;
    mirror->silences = silences;
    EACH_KIND (kind)
        if (*kind != KIND_POD && mirror->feeds[*kind].is_current)
            feed_reconnect(&mirror->feeds[*kind], "another watch went silent");
}

/* A gang's members count when they have succeeded. Until there is a gang, such pods are only
 * weight. */
static void ask_for_finished(struct mirror *mirror)
{
    const struct kube *kube = mirror->follower.kube;
    struct feed *pods = &mirror->feeds[KIND_POD];
    if (pods->wants_finished || pods->state != FEED_WATCHING ||
        batcher_of(kube)->config.flavour == FLAVOUR_YUNIKORN ||
        !(kube->share.gang_count || kube->store.shelves[KIND_VOLCANO_GROUP].by_key.count))
        return;
    pods->wants_finished = true;
    feed_list_again(pods);
}

/* What jobs' objects say of their pods reaches those here. */
static void refresh_jobs(struct mirror *mirror)
{
    struct batcher *b = batcher_of(mirror->follower.kube);
    struct pod_list pods = {0};
    batcher_refresh(b);
    while (b->stale_jobs.count) {
        struct batch_job *job = map_get(&b->jobs, b->stale_jobs.at[--b->stale_jobs.count]);
        if (!job)
            continue;
        job->is_stale = false;
        EACH_MEMBER (id, job->job)
            if (world_pod(b->kube, id))
                must_push(&pods, world_pod(b->kube, id));
    }
    EACH_IN (i, &pods)
        follow_sync(&mirror->follower, pods.at[i]);
    vec_free(&pods);
    if (b->orphans.count)
        loop_wake_by(mirror->gauge.api->loop, mirror->gauge.api->loop->now + 0.5);
}

/* A healthy mirror lapses for moments, as when a new leader catches up. */
static const double quiet_seconds = 0.5;

static void say_change(const struct mirror *mirror)
{
    const struct shelf *shelves = mirror->follower.kube->store.shelves;
    json_writer *json = mirror->is_current
                            ? log_begin(LEVEL_INFO, "in step with the cluster")
                            : log_begin(LEVEL_WARNING, "out of step with the cluster");
    if (!json)
        return;
    json_integer(json, "nodes", (int64_t)shelves[KIND_NODE].by_key.count);
    json_integer(json, "pods", (int64_t)shelves[KIND_POD].by_key.count);
    log_end(json);
}

void mirror_step(struct mirror *mirror)
{
    double now = mirror->feeds[KIND_POD].channel.client->loop->now;
    struct feed *pods = &mirror->feeds[KIND_POD];
    mirror->follower.kube->cluster->now = time_micros() / 1000000;
    feed_step(pods);
    pods->trusted_at = pods->is_current ? fmin(pods->trusted_at, now) : INFINITY;
    bool is_unsure = false; /* of a kind that the server may or may not have */
    EACH_KIND (kind) {
        struct feed *feed = &mirror->feeds[*kind];
        feed->trusted_at = pods->trusted_at;
        if (feed != pods)
            feed_step(feed);
        is_unsure |= feed->was_absent && !feed->is_current;
    }
    share_silence(mirror);
    ask_for_finished(mirror);
    gauge_step(&mirror->gauge, &mirror->follower);
    /* Pods and nodes say what room there is. A short lapse in another kind is like any watch's lag.
     */
    bool is_current = pods->is_current && mirror->feeds[KIND_NODE].is_current && !is_unsure &&
                      mirror->gauge.has_tried;
    EACH_KIND (kind)
        is_current &= now - mirror->feeds[*kind].current_at < LONGEST_LAPSE_SECONDS;
    if (is_current)
        mirror->current_at = now;
    mirror->is_current = is_current;
    if (is_current != mirror->is_said_current &&
        (is_current ||
         loop_is_due(pods->channel.client->loop, mirror->current_at + quiet_seconds))) {
        mirror->is_said_current = is_current;
        say_change(mirror);
    }
    refresh_jobs(mirror);
    follow_refresh(&mirror->follower);
    if (follow_collection_is_due(&mirror->follower))
        follow_collect(&mirror->follower);
}
