/* Polls the configuration file with stat() once a second. */
#include "kube/scheduler/reload.h"

#include "base/output/log.h"
#include "kube/batch/batch_state.h"

#include <sys/stat.h>

static const double check_seconds = 1;

/* Returns the file's stamp, or zeros if it is missing. It follows symbolic links, because a mounted
 * ConfigMap is updated by changing one. */
static struct file_stamp stamp_of(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return (struct file_stamp){0};
    return (struct file_stamp){(int64_t)info.st_ino, info.st_size, info.st_mtim.tv_sec,
                               info.st_mtim.tv_nsec};
}

void reload_open(struct reload *reload, struct config_request request)
{
    *reload = (struct reload){request};
    if (text_is(request.path, "-"))
        reload->request.path = NULL;
    if (reload->request.path)
        reload->loaded = reload->seen = stamp_of(request.path);
}

void reload_step(struct reload *reload, struct live_cache *cache, struct loop *loop)
{
    if (!reload->request.path || !(reload->is_requested || loop_is_due(loop, reload->next_at)))
        return;
    struct file_stamp stamp = stamp_of(reload->request.path);
    /* A file that has changed since the last check may be only half written, so wait for the
     * next. */
    bool is_due = reload->is_requested || (memcmp(&stamp, &reload->seen, sizeof stamp) == 0 &&
                                           memcmp(&stamp, &reload->loaded, sizeof stamp) != 0);
    reload->seen = stamp;
    reload->is_requested = false;
    loop_wake_by(loop, reload->next_at = loop->now + check_seconds);
    if (!is_due)
        return;
    stow_error err;
    reload->loaded = stamp;
    if (batch_state_configure(cache->kube->batch, reload->request, &err) != STOW_OK) {
        reload->refused++;
        LOG(LEVEL_ERROR, "the new configuration is invalid, so the old one stays in use", "error",
            err.message);
        return;
    }
    live_cache_sync_all(cache);
    reload->applied++;
    LOG(LEVEL_INFO, "reloaded the configuration", "path", reload->request.path);
}
