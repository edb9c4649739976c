/* When this replica may act: while it holds the lease, and has seen all that its predecessor did.
 *
 *   standby -> asking (the lease is ours; what is the newest version of the pods?)
 *           -> catching up (to that version) -> leading -> standby (the lease has run out)
 */
#ifndef KUBE_INFORMER_LEAD_H
#define KUBE_INFORMER_LEAD_H

#include "kube/informer/lease.h"
#include "kube/informer/mirror.h"

enum lead_state {
    LEAD_STANDBY,
    LEAD_ASKING,
    LEAD_CATCHING_UP,
    LEAD_LEADING,
};

struct lead {
    struct mirror *mirror;
    struct lease lease;
    struct channel channel;
    bool is_elected; /* if not, there is no lease and nobody else */
    enum lead_state state;
    uint64_t version;
    double next_at;
    double acts_until; /* no request may leave after this */
    double passes_at;  /* and none may take effect after this */
};

/* `election` is NULL for a replica that runs alone. `lead` must not move. */
void lead_open(struct lead *lead, struct client *client, struct mirror *mirror,
               const struct lease_settings *election);
void lead_close(struct lead *lead);
/* `has_work` says that a delay would keep a pod waiting. */
void lead_step(struct lead *lead, bool campaigns, bool has_work);

#endif
