/* One thread's wait for sockets and for time.
 *
 * There are no timer objects. Each part of a program has a step that runs after every wait and
 * asks loop_is_due() about its own deadlines, which is also how the next wait learns its length. */
#ifndef KUBE_CLIENT_LOOP_H
#define KUBE_CLIENT_LOOP_H

#include "base/util/must.h"

#include <sys/epoll.h>

/* Embedded in whatever owns a descriptor. */
struct listener {
    void (*on_ready)(struct listener *listener, int fd, uint32_t events);
};

struct loop {
    int epoll;
    struct map listeners; /* descriptor + 1 -> struct listener */
    double now;           /* when the last wait ended */
    double wake_at;
    double min_wait_seconds; /* the next wait lasts at least this long; under a second */
};

/* Seconds, on a clock that also runs while the machine is suspended, as a lease does. */
double loop_clock(void);

stow_status loop_open(struct loop *loop, stow_error *err);
void loop_close(struct loop *loop);

/* Starts or changes the wait for epoll's `events` on a descriptor. */
void loop_listen(struct loop *loop, int fd, uint32_t events, struct listener *listener);
void loop_unlisten(struct loop *loop, int fd);

/* The next wait ends no later than this. */
static inline void loop_wake_by(struct loop *loop, double time)
{
    if (time < loop->wake_at)
        loop->wake_at = time;
}

static inline bool loop_is_due(struct loop *loop, double time)
{
    if (time > loop->now)
        loop_wake_by(loop, time);
    return time <= loop->now;
}

/* Waits, and calls the listeners that are ready. */
void loop_wait(struct loop *loop);

/* From `seconds` to one and a third times as much, at random. */
double jitter(double seconds);
/* With jitter: 0.1 s after the first failure in a row, doubling up to `longest`. */
double backoff(unsigned failures, double longest);

#endif
