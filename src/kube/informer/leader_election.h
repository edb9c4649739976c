/* Decides when this replica may write: while it holds the lease, and once its cache has seen
 * everything that the previous leader did.
 *
 *   standby -> reading version (we hold the lease, and read the latest version of the pods)
 *           -> catching up (until the watch of pods reaches that version)
 *           -> leading -> standby (the lease has expired)
 *
 * If no other replica has held the lease, standby leads straight to leading. */
#ifndef KUBE_INFORMER_LEADER_ELECTION_H
#define KUBE_INFORMER_LEADER_ELECTION_H

#include "kube/informer/informers.h"
#include "kube/informer/lease.h"

enum leader_state {
    LEADER_STANDBY,
    LEADER_READING_VERSION,
    LEADER_CATCHING_UP,
    LEADER_LEADING,
};

struct leader_election {
    struct informers *informers;
    struct lease lease;
    struct channel channel;
    bool uses_lease; /* false if this replica runs alone */
    enum leader_state state;
    uint64_t target_version;
    /* When the current state's wait ends. */
    double next_at;
    double send_until;  /* no write may be sent after this time */
    double takeover_at; /* another replica may lead from this time on */
};

/* Starts in standby. `lease_settings` is NULL for a replica that runs alone. `election` must stay
 * at the same address. */
void leader_election_open(struct leader_election *election, struct client *client,
                          struct informers *informers, const struct lease_settings *lease_settings);
void leader_election_close(struct leader_election *election);
/* Advances the states. The lease is taken and renewed only while `wants_to_lead` is true. With
 * `has_pending_pods`, catching up falls back on a relist sooner. */
void leader_election_step(struct leader_election *election, bool wants_to_lead,
                          bool has_pending_pods);

#endif
