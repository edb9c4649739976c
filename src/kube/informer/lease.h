/* Leadership by a Lease, in the protocol of client-go's leader election.
 *
 * No two clocks are compared. The holder counts from when it sent its last renewal, and stops after
 * the renew deadline. The others count from when they first saw that renewal, which is later, and
 * wait for the lease's whole duration, which is longer. */
#ifndef KUBE_INFORMER_LEASE_H
#define KUBE_INFORMER_LEASE_H

#include "kube/client/channel.h"

struct lease_settings {
    const char *namespace, *name;
    double duration, renew_deadline, retry_period; /* in seconds, each less than the one before */
};

struct lease {
    struct lease_settings settings;
    struct channel channel;
    char identity[320];

    /* The record as last seen: */
    struct text holder, version, acquire_time;
    double seen_at, duration;
    long transitions;
    bool may_write; /* just read or written, so a write may follow */

    double held_until;     /* 0 if it has never been ours */
    double takeover_at;    /* the earliest that another can take it from us */
    bool had_other_holder; /* somebody else has held it, or may have */
    bool is_forbidden;     /* by the server's last answer */
    bool is_releasing;
    double sent_at, next_at;
};

/* `lease` must not move. */
void lease_open(struct lease *lease, struct client *client, struct lease_settings settings);
void lease_close(struct lease *lease);
/* While it is not `wanted` the lease is neither taken nor renewed. */
void lease_step(struct lease *lease, bool wanted);
/* Hands it to whoever asks next. It is done when lease_is_idle(). */
void lease_release(struct lease *lease);

static inline bool lease_is_idle(const struct lease *lease)
{
    return !lease->channel.in_flight && !lease->is_releasing;
}

#endif
