/* Keeps a whole live cluster in the engine, as client-go's informers keep it in a cache. There is
 * one reflector for each kind that scheduling reads, and all of them update one live cache.
 *
 *   API server -> reflectors -> live cache -> store and engine
 *   Prometheus or the metrics API -> metrics poller -> engine
 *
 *   informers.h        runs the parts below, and says whether they are synced
 *   reflector.h        lists and watches one kind
 *   live_cache.h       applies each changed object to the store and the engine
 *   live_cache_devices.h  does that for devices and their claims
 *   metrics_poller.h   polls the measured load of nodes
 *   version_poller.h   follows the server's version
 *   leader_election.h  decides when this replica may write
 *   lease.h            takes and renews a Lease
 *   fetch.h            lists a cluster once, for the offline commands
 *   dry_run.h          asks the server's admission about proposed pods
 *   paths.h            builds the API paths of objects and lists
 *
 * Only the event loop's thread touches any of them. `struct informers` owns the cache, the
 * reflectors and the pollers; the client and the kube belong to the caller. */
#ifndef KUBE_INFORMER_INFORMERS_H
#define KUBE_INFORMER_INFORMERS_H

#include "kube/informer/metrics_poller.h"
#include "kube/informer/reflector.h"
#include "kube/informer/version_poller.h"

struct informers {
    struct live_cache cache;
    struct reflector reflectors[KIND_COUNT]; /* only the watched kinds and quotas are open */
    struct metrics_poller metrics_poller;
    struct version_poller version_poller;
    /* The cache is recent enough to schedule from. Logs and metrics call this "in step". */
    bool is_synced;
    bool is_logged_as_synced; /* what the log last said */
    double synced_at;         /* when `is_synced` was last true; -INFINITY before the first sync */
    /* The sum of the pod and node reflectors' `stall_count` at the last step. When that sum grows,
     * the other watches are reconnected. */
    uint64_t handled_stall_count;
};

/* Sets up the cache and the reflectors. `informers` must stay at the same address. */
void informers_open(struct informers *informers, struct client *client, struct kube *kube,
                    struct live_cache_hooks hooks);
void informers_close(struct informers *informers);
/* Steps every reflector and brings the engine up to date. It may run the atom collector, which
 * frees every atom that neither the cache nor `hooks.mark` marks. */
void informers_step(struct informers *informers);
/* Returns whether the cache's ResourceQuotas are recent. They are watched only where HAMi runs. */
bool informers_know_quotas(const struct informers *informers);

#endif
