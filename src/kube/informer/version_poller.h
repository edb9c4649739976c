/* Asks the API server for its version: at the start, whenever the watch of pods has been restored,
 * as it is after an upgrade, and twice a minute. */
#ifndef KUBE_INFORMER_VERSION_POLLER_H
#define KUBE_INFORMER_VERSION_POLLER_H

#include "kube/client/channel.h"
#include "kube/informer/live_cache.h"

struct version_poller {
    struct channel channel;
    int minor; /* the server's last answer, or 0 */
    double next_at;
    bool has_reply;   /* a request has ended since the last step */
    bool was_watched; /* the last step's `is_watched` */
    /* The version is as well known as it will be: the server has told it, or has failed to while it
     * served the watches. */
    bool is_settled;
};

/* `poller` must stay at the same address. */
void version_poller_open(struct version_poller *poller, struct client *client);
void version_poller_close(struct version_poller *poller);
/* Polls if that is due, and translates the cluster again if its version has changed. `is_watched`
 * says whether the pods and nodes are synced. */
void version_poller_step(struct version_poller *poller, struct live_cache *cache, bool is_watched);

/* Asks once. Returns the server's minor version, or 0 if it does not tell. */
int version_poller_read_once(struct client *client);

#endif
