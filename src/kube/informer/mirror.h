/* A whole live cluster in the engine: a follower, and a feed for each kind that the rules read. */
#ifndef KUBE_INFORMER_MIRROR_H
#define KUBE_INFORMER_MIRROR_H

#include "kube/informer/feed.h"
#include "kube/informer/gauge.h"

struct mirror {
    struct follower follower;
    struct feed feeds[KIND_COUNT]; /* only those of `kinds_that_rules_read` are open */
    struct gauge gauge;
    bool is_current;      /* enough to decide by */
    bool is_said_current; /* in the log */
    double current_at;    /* when that was last so; -INFINITY until every kind has synced */
    uint64_t silences;
};

/* `mirror` must not move. */
void mirror_open(struct mirror *mirror, struct client *client, struct kube *kube,
                 struct follow_hooks hooks);
void mirror_close(struct mirror *mirror);
/* Leaves the engine ready for questions. It may free every atom that the hooks do not mark. */
void mirror_step(struct mirror *mirror);

#endif
