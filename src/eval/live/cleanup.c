/* Deletes the objects that have BENCH_LABEL, and nothing else. */
#include "eval/live/cleanup.h"
#include "kube/informer/paths.h"

#include <math.h>

enum {
    /* How long kubelets get to stop their pods before the pods are deleted by force. */
    FORCE_AFTER_SECONDS = 10,
    /* The gracePeriodSeconds of a deletion until then. */
    GRACE_PERIOD_SECONDS = 1,
    MIN_TIMEOUT_SECONDS = 300,
};

/* Deletes the labelled objects of one resource, such as "pods". Sets `*found` if any exist. */
static bool remove_all(struct test_cluster *cluster, const char *plural, const char *bench_id,
                       int grace_period_seconds, bool *found)
{
    struct arena *arena = &cluster->config->arena;
    struct list_request listing = {test_cluster_path(cluster, plural),
                                   bench_id ? arena_format(arena, BENCH_LABEL "=%s", bench_id)
                                            : BENCH_LABEL};
    if (!test_cluster_list(cluster, &listing))
        return false;
    if (!listing.count)
        return true;
    *found = true;
    struct text path = {0}, body = {0};
    /* A forced deletion takes one page at a time, so that the server does not time out. */
    text_add(&path, "%s?%slabelSelector=", listing.path, grace_period_seconds ? "" : "limit=2000&");
    path_add_escaped(&path, listing.selector, strlen(listing.selector));
    text_add(&body, "{\"gracePeriodSeconds\":%d,\"propagationPolicy\":\"Background\"}",
             grace_period_seconds);
    bool ok = test_cluster_call(cluster, "DELETE", path.at, &body,
                                arena_format(arena, "delete %s", plural));
    vec_free(&path);
    vec_free(&body);
    return ok;
}

/* Deletes the objects until none is left. A controller may still be creating some, so two lists in
 * a row must be empty. From the time `forced_at`, deletions have no grace period. */
static bool remove_until_gone(struct test_cluster *cluster, const char *const *plurals,
                              const char *bench_id, double forced_at)
{
    double end = loop_clock() + fmax(cluster->config->max_wait_seconds, MIN_TIMEOUT_SECONDS);
    bool ok = cluster->is_cleaning_up = true;
    for (int empty_lists = 0; ok && empty_lists < 2;) {
        bool found = false;
        for (const char *const *plural = plurals; ok && *plural; plural++) {
            int grace_period_seconds = loop_clock() < forced_at ? GRACE_PERIOD_SECONDS : 0;
            ok = remove_all(cluster, *plural, bench_id, grace_period_seconds, &found);
        }
        empty_lists = found ? 0 : empty_lists + 1;
        if (ok && found && loop_clock() > end)
            ok = test_cluster_fail(cluster, "some objects remain, perhaps because of a finalizer");
        if (ok && empty_lists < 2)
            test_cluster_wait(cluster, found ? 0.1 : 0.4);
    }
    cluster->is_cleaning_up = false;
    return ok ||
           test_cluster_fail(cluster, "%s; to remove what is left, run this again with --cleanup",
                             cluster->error.message);
}

bool cleanup_pods(struct test_cluster *cluster, const char *bench_id, bool has_kubelets)
{
    return remove_until_gone(cluster,
                             (const char *const[]){"deployments", "replicasets", "pods", NULL},
                             bench_id, has_kubelets ? loop_clock() + FORCE_AFTER_SECONDS : 0);
}

bool cleanup_nodes(struct test_cluster *cluster, const char *bench_id)
{
    return remove_until_gone(cluster, (const char *const[]){"nodes", NULL}, bench_id, 0);
}
