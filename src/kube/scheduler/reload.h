/* Reloads the configuration when its file changes, or on SIGHUP. An invalid configuration is
 * rejected, and the old one stays in use. */
#ifndef KUBE_SCHEDULER_RELOAD_H
#define KUBE_SCHEDULER_RELOAD_H

#include "kube/batch/config.h"
#include "kube/client/loop.h"
#include "kube/informer/live_cache.h"

struct reload {
    struct config_request request;
    /* The file as it was when it was last loaded, and when it was last checked. */
    struct file_stamp {
        int64_t inode, size, seconds, nanoseconds;
    } loaded, seen;
    double next_at;
    bool is_requested; /* the owner sets this to force a reload */
    uint64_t applied, refused;
};

/* Starts watching the file of `request`, which has just been loaded. */
void reload_open(struct reload *reload, struct config_request request);
void reload_step(struct reload *reload, struct live_cache *cache, struct loop *loop);

#endif
