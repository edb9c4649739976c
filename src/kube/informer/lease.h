/* Takes and renews a Lease, with the protocol of client-go's leader election.
 *
 * Clocks of different machines are never compared. The holder counts from when it sent its last
 * renewal, and stops after the renew deadline. The other replicas count from when they first saw
 * that renewal, which is later, and wait for the whole lease duration, which is longer. */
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

    /* The Lease as it was last seen: */
    struct text holder, version, acquire_time;
    double seen_at, duration;
    long transitions;
    bool may_write; /* the next request may be a write; otherwise it is a read */

    double held_until;     /* our renew deadline; 0 if we do not hold the lease */
    double takeover_at;    /* the earliest time at which another replica can take it */
    bool had_other_holder; /* another replica has held the lease, or may have */
    bool is_forbidden;     /* the server's last answer was 403 */
    bool is_releasing;
    double sent_at, next_at;
};

/* Chooses a unique identity, and sends nothing yet. `lease` must stay at the same address. */
void lease_open(struct lease *lease, struct client *client, struct lease_settings settings);
void lease_close(struct lease *lease);
/* Sends the next read or write if one is due. The lease is only taken or renewed while `wanted`. */
void lease_step(struct lease *lease, bool wanted);
/* Starts to give up the lease. The release is complete when lease_is_idle() returns true. */
void lease_release(struct lease *lease);

static inline bool lease_is_idle(const struct lease *lease)
{
    return !lease->channel.in_flight && !lease->is_releasing;
}

#endif
