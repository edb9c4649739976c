/* Implements the event loop with epoll. */
#include "kube/client/loop.h"

#include <errno.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_WAIT_SECONDS = 60
};

double loop_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

stow_status loop_open(struct loop *loop, stow_error *err)
{
    *loop = (struct loop){.epoll = epoll_create1(EPOLL_CLOEXEC), .now = loop_clock()};
    srand48((long)(loop->now * 1e9));
    return loop->epoll >= 0 ? STOW_OK
                            : error_set(err, STOW_EINVAL, "cannot use epoll: %s", strerror(errno));
}

void loop_close(struct loop *loop)
{
    if (loop->epoll >= 0)
        close(loop->epoll);
    map_free(&loop->listeners);
}

void loop_listen(struct loop *loop, int fd, uint32_t events, struct listener *listener)
{
    struct map_slot *slot = must(map_slot(&loop->listeners, (uint64_t)fd + 1));
    int operation = slot->pointer ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    slot->pointer = listener;
    struct epoll_event event = {.events = events, .data.fd = fd};
    /* A descriptor that was closed has left epoll, and its number may have been reused. */
    must_have_memory(epoll_ctl(loop->epoll, operation, fd, &event) == 0 ||
                     epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event) == 0);
}

void loop_unlisten(struct loop *loop, int fd)
{
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
    map_remove(&loop->listeners, (uint64_t)fd + 1);
}

void loop_wait(struct loop *loop)
{
    struct epoll_event events[64];
    if (loop->min_wait_seconds > 0)
        nanosleep(&(struct timespec){.tv_nsec = lround(loop->min_wait_seconds * 1e9)}, NULL);
    loop->min_wait_seconds = 0;
    double milliseconds = ceil(fmax(loop->wake_at - loop_clock(), 0) * 1e3);
    int count = epoll_wait(loop->epoll, events, COUNT_OF(events), (int)milliseconds);
    loop->now = loop_clock();
    loop->wake_at = loop->now + MAX_WAIT_SECONDS;
    for (int i = 0; i < count; i++) {
        const struct map_slot *slot = map_find(&loop->listeners, (uint64_t)events[i].data.fd + 1);
        struct listener *listener = slot ? slot->pointer : NULL;
        if (listener)
            listener->on_ready(listener, events[i].data.fd, events[i].events);
    }
}

double jitter(double seconds)
{
    return seconds * (1 + drand48() / 3);
}

double backoff(unsigned failures, double max_seconds)
{
    return jitter(fmin(ldexp(0.05, failures < 20 ? (int)failures : 20), max_seconds));
}
