/* When this replica may act: while it holds the lease, and has seen all that its predecessor did.
 *
 *   standby -> asking (the lease is ours; what is the newest version of the pods?)
 *           -> catching up (to that version) -> leading -> standby (the lease has run out)
 */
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

struct lead {
    struct informers *informers;
    struct lease lease;
    struct channel channel;
    bool uses_lease; /* if not, there is no lease and nobody else */
    enum leader_state state;
    uint64_t target_version;
    double next_at;
    double send_until;  /* no request may leave after this */
    double takeover_at; /* and none may take effect after this */
};

/* `election` is NULL for a replica that runs alone. `lead` must not move. */
void leader_election_open(struct lead *lead, struct client *client, struct informers *informers,
                          const struct lease_settings *election);
void leader_election_close(struct lead *lead);
/* `has_work` says that a delay would keep a pod waiting. */
void leader_election_step(struct lead *lead, bool campaigns, bool has_work);

#endif
