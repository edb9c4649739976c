/* A single-threaded event loop that waits for sockets and deadlines.
 *
 * There are no timer objects. Each part of a program has a step function that runs after every wait
 * and asks loop_is_due() about its own deadlines. Those calls also set the length of the next
 * wait. */
#ifndef KUBE_CLIENT_LOOP_H
#define KUBE_CLIENT_LOOP_H

#include "base/util/must.h"

#include <sys/epoll.h>

/* The callback for a file descriptor. The descriptor's owner embeds this struct. */
struct listener {
    void (*on_ready)(struct listener *listener, int fd, uint32_t events);
};

struct loop {
    int epoll;
    struct map listeners; /* descriptor + 1 -> struct listener */
    double now;           /* when the last wait ended */
    double wake_at;
    double min_wait_seconds; /* for the next wait only; under one second */
};

/* Returns the time in seconds. The clock keeps running while the machine is suspended, because a
 * lease expires during a suspension too. */
double loop_clock(void);

stow_status loop_open(struct loop *loop, stow_error *err);
void loop_close(struct loop *loop);

/* Starts listening for epoll's `events` on a descriptor, or changes the events. */
void loop_listen(struct loop *loop, int fd, uint32_t events, struct listener *listener);
void loop_unlisten(struct loop *loop, int fd);

/* Makes the next wait end no later than `time`. */
static inline void loop_wake_by(struct loop *loop, double time)
{
    if (time < loop->wake_at)
        loop->wake_at = time;
}

/* Returns whether `time` has come. If it has not, the next wait ends by then. */
static inline bool loop_is_due(struct loop *loop, double time)
{
    if (time > loop->now)
        loop_wake_by(loop, time);
    return time <= loop->now;
}

/* Waits for a descriptor or the earliest deadline, and calls the listeners that are ready. */
void loop_wait(struct loop *loop);

/* Returns a random time between `seconds` and a third more. */
double jitter(double seconds);
/* Returns a jittered delay: 0.1 s after the first consecutive failure, doubling up to
 * `max_seconds`. */
double backoff(unsigned failures, double max_seconds);

#endif
