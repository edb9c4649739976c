/* Placing members one after another is exact only if they are all alike. After that has failed in a
 * domain, this either places a gang of mixed members or parts there, or proves that it cannot fit,
 * or gives up. It tries, from the cheapest:
 *
 *   1. bounds, which only rule the domain out
 *   2. kind_packing.h, for a few kinds of members in any number
 *   3. backtrack.h, for a few members of any kinds */
#ifndef SCHED_QUEUE_MIXED_GANG_H
#define SCHED_QUEUE_MIXED_GANG_H

#include "sched/queue/kind_packing.h"

/* The state of one search, over all its domains. Set `parts`, and zero the rest. */
struct mixed_gang {
    struct parts *parts;
    struct member_kinds kinds;
    node_id *nodes; /* by member; NULL until the first domain */
    int64_t packing_steps;
    uint32_t backtrack_steps;
};

/* Places the job inside the domain without evicting, and sets `*placed`, or changes nothing. If it
 * gives up, it sets the attempt's `is_undecided`. `among` is the set of the domain's nodes, or NULL
 * for all nodes. */
stow_status mixed_gang_place(struct mixed_gang *gang, uint32_t domain, const uint64_t *among,
                             bool *placed);
void mixed_gang_free(struct mixed_gang *gang);

#endif
