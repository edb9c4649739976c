/* A whole live cluster in the engine: a follower, and a feed for each kind that the rules read. */
#ifndef KUBE_INFORMER_INFORMERS_H
#define KUBE_INFORMER_INFORMERS_H

#include "kube/informer/metrics_poller.h"
#include "kube/informer/reflector.h"

struct informers {
    struct live_cache cache;
    struct reflector reflectors[KIND_COUNT]; /* only those of `watched_kinds` are open */
    struct metrics_poller metrics_poller;
    bool is_synced;           /* enough to decide by */
    bool is_logged_as_synced; /* in the log */
    double synced_at;         /* when that was last so; -INFINITY until every kind has synced */
    uint64_t stall_count;
};

/* `mirror` must not move. */
void informers_open(struct informers *informers, struct client *client, struct kube *kube,
                    struct live_cache_hooks hooks);
void informers_close(struct informers *informers);
/* Leaves the engine ready for questions. It may free every atom that the hooks do not mark. */
void informers_step(struct informers *informers);

#endif
