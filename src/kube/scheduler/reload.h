/* Reads the configuration again when its file changes, or on request. One that is bad is refused,
 * and the old one stays. */
#ifndef KUBE_SCHEDULER_RELOAD_H
#define KUBE_SCHEDULER_RELOAD_H

#include "kube/batch/config.h"
#include "kube/client/loop.h"
#include "kube/informer/live_cache.h"

struct reload {
    struct config_request request;
    struct file_stamp {
        int64_t inode, size, seconds, nanoseconds;
    } loaded, seen;
    double next_at;
    bool is_requested; /* the owner's to set */
    uint64_t applied, refused;
};

/* `request` has just been loaded. */
void reload_open(struct reload *reload, struct config_request request);
void reload_step(struct reload *reload, struct live_cache *cache, struct loop *loop);

#endif
