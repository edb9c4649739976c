/* Removing what has our label, and nothing else. */
#include "eval/live/test_cluster.h"
#include "kube/informer/paths.h"

#include <math.h>

enum {
    GRACE_SECONDS = 10, /* for kubelets to stop their pods, before those are simply struck out */
    LEAST_PATIENCE_SECONDS = 300,
};

/* Writes whether there were any. */
static bool remove_all(struct venue *venue, const char *plural, const char *run, int grace,
                       bool *found)
{
    struct arena *arena = &venue->plan->arena;
    struct listing listing = {venue_path(venue, plural),
                              run ? arena_format(arena, RUN_LABEL "=%s", run) : RUN_LABEL};
    if (!venue_list(venue, &listing))
        return false;
    if (!listing.count)
        return true;
    *found = true;
    struct text path = {0}, body = {0};
    /* A page at a time, so that no request outlasts the server's patience. */
    text_add(&path, "%s?%slabelSelector=", listing.path, grace ? "" : "limit=2000&");
    path_add_escaped(&path, listing.selector, strlen(listing.selector));
    text_add(&body, "{\"gracePeriodSeconds\":%d,\"propagationPolicy\":\"Background\"}", grace);
    bool ok = venue_call(venue, "DELETE", path.at, &body, arena_format(arena, "delete %s", plural));
    vec_free(&path);
    vec_free(&body);
    return ok;
}

/* A controller may still be creating some, so it takes two looks in a row that find none. */
static bool sweep(struct venue *venue, const char *const *plurals, const char *run,
                  double forced_at)
{
    double end = loop_clock() + fmax(venue->plan->longest_wait, LEAST_PATIENCE_SECONDS);
    bool ok = venue->is_sweeping = true;
    for (int clean = 0; ok && clean < 2;) {
        bool found = false;
        for (const char *const *plural = plurals; ok && *plural; plural++)
            ok = remove_all(venue, *plural, run, loop_clock() < forced_at, &found);
        clean = found ? 0 : clean + 1;
        if (ok && found && loop_clock() > end)
            ok = venue_fail(venue, "some are still there, perhaps for a finalizer");
        if (ok && clean < 2)
            venue_pause(venue, found ? 0.1 : 0.4);
    }
    venue->is_sweeping = false;
    return ok || venue_fail(venue, "%s; to remove what is left, run this again with --cleanup",
                            venue->trouble.message);
}

bool sweep_pods(struct venue *venue, const char *run, bool has_kubelets)
{
    return sweep(venue, (const char *const[]){"deployments", "replicasets", "pods", NULL}, run,
                 has_kubelets ? loop_clock() + GRACE_SECONDS : 0);
}

bool sweep_nodes(struct venue *venue, const char *run)
{
    return sweep(venue, (const char *const[]){"nodes", NULL}, run, 0);
}
