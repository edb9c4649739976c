/* Polls the CPU and memory load of all nodes for Volcano's usage plugin, at the configured interval
 * and with at most two queries. After a failed query the last samples stay in use until they
 * expire. */
#ifndef KUBE_INFORMER_METRICS_POLLER_H
#define KUBE_INFORMER_METRICS_POLLER_H

#include "kube/batch/batch_state.h"
#include "kube/client/channel.h"
#include "kube/informer/live_cache.h"

/* Set `api` and `batch_state`, and zero the rest. The poller must stay at the same address. */
struct metrics_poller {
    struct client *api;
    struct batch_state *batch_state;
    const struct metrics_settings *settings; /* those in use; NULL if nothing is polled */
    struct client prometheus;
    struct channel channel;
    struct metrics_query {
        struct metrics_poller *poller;
        size_t kind;
    } queries[LOAD_KINDS];
    /* When the next poll is due. */
    double next_at;
    int64_t stale_at; /* when the next sample expires, on the cluster's clock */
    bool has_new_samples, has_nodes;
    bool has_tried; /* the first queries have ended, or there are none to make */
    stow_error error;
    uint64_t measured_nodes, failures;
};

/* Applies any change to the configuration, polls if it is time, and updates the engine's nodes and
 * load estimates. */
void metrics_poller_step(struct metrics_poller *poller, struct live_cache *cache);
void metrics_poller_close(struct metrics_poller *poller);

/* Polls once, for an offline command that reads a live cluster. A failure becomes a doubt. */
void metrics_poller_read_once(struct client *api, struct batch_state *batch_state);

#endif
