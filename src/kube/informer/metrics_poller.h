/* Asks for every node's load at the configuration's interval, in at most two queries. A query that
 * fails changes nothing: the last samples stay, and grow old. */
#ifndef KUBE_INFORMER_METRICS_POLLER_H
#define KUBE_INFORMER_METRICS_POLLER_H

#include "kube/batch/batch_state.h"
#include "kube/client/channel.h"
#include "kube/informer/live_cache.h"

/* Set the first two, and zero the rest. It must not move. */
struct metrics_poller {
    struct client *api;
    struct batch_state *batch_state;
    const struct metrics_settings *settings; /* those in use; NULL for none */
    struct client prometheus;
    struct channel channel;
    struct metrics_query {
        struct metrics_poller *poller;
        size_t kind;
    } queries[LOAD_KINDS];
    double next_at;
    int64_t stale_at; /* when the next sample is too old */
    bool has_new_samples, has_nodes;
    bool has_tried; /* the first queries have ended, or there are none to make */
    stow_error error;
    uint64_t measured_nodes, failures;
};

/* Follows a change to the configuration, and keeps the engine's nodes and estimates up to date. */
void metrics_poller_step(struct metrics_poller *poller, struct live_cache *cache);
void metrics_poller_close(struct metrics_poller *poller);

/* For a question about a live cluster. A failure is recorded as a doubt. */
void metrics_poller_read_once(struct client *api, struct batch_state *batch_state);

#endif
