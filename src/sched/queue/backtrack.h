/* Placing members one after another is exact only if they are all alike. For a small gang of mixed
 * members or parts, this tries every assignment to the nodes of a domain, up to a limit. */
#ifndef SCHED_QUEUE_BACKTRACK_H
#define SCHED_QUEUE_BACKTRACK_H

#include "sched/queue/parts.h"

enum {
    MAX_BACKTRACKED_MEMBERS = 64,
    BACKTRACK_STEPS = 20000, /* for one search, over all its domains */
};

/* Places the job inside the domain without evicting, and sets `*placed`, or changes nothing. It
 * spends one of `*steps_left` on each pair of a member and a node. */
stow_status backtrack_in_domain(struct parts *parts, uint32_t domain, uint32_t *steps_left,
                                bool *placed);

#endif
