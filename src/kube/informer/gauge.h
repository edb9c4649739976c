/* Asks for every node's load at the configuration's interval, in at most two queries. A query that
 * fails changes nothing: the last samples stay, and grow old. */
#ifndef KUBE_INFORMER_GAUGE_H
#define KUBE_INFORMER_GAUGE_H

#include "kube/batch/batcher.h"
#include "kube/client/channel.h"
#include "kube/informer/follow.h"

/* Set the first two, and zero the rest. It must not move. */
struct gauge {
    struct client *api;
    struct batcher *batcher;
    const struct metrics_settings *settings; /* those in use; NULL for none */
    struct client prometheus;
    struct channel channel;
    struct gauge_query {
        struct gauge *gauge;
        size_t kind;
    } queries[LOAD_KINDS];
    double next_at;
    int64_t stale_at; /* when the next sample is too old */
    bool has_news, has_nodes;
    bool has_tried; /* the first queries have ended, or there are none to make */
    stow_error trouble;
    uint64_t measured, failures;
};

/* Follows a change to the configuration, and keeps the engine's nodes and estimates up to date. */
void gauge_step(struct gauge *gauge, struct follower *follower);
void gauge_close(struct gauge *gauge);

/* For a question about a live cluster. A failure is recorded as a doubt. */
void gauge_read_once(struct client *api, struct batcher *batcher);

#endif
