/* Decides whether a gang of a few kinds of members fits in a domain, however many members it has.
 * The usual case is a launcher and many workers.
 *
 * It is a dynamic program over the nodes. A state is a count of each kind but the commonest, and
 * its value is the most members of the commonest kind that fit beside those. It sees every filter
 * that depends only on a node's own tasks, and ignores the others and the subgroups. So its "no" is
 * always right, and its assignment has to be checked. */
#ifndef SCHED_QUEUE_KIND_PACKING_H
#define SCHED_QUEUE_KIND_PACKING_H

#include "sched/queue/parts.h"

enum {
    MAX_KINDS = 16,
    PACKING_STEPS = 16000000, /* for one search, over all its domains */
};

/* Members that schedule alike and have the same role. */
struct member_kind {
    VEC(uint32_t) members; /* indexes in the attempt's */
};

struct member_kinds {
    struct member_kind at[MAX_KINDS]; /* the commonest is first */
    size_t count;                     /* 0 if there are too many */
};

enum packing {
    PACKING_FOUND,
    PACKING_IMPOSSIBLE,
    PACKING_TOO_LARGE,
};

/* Call member_kinds_free() even after a failure. */
stow_status member_kinds_find(const struct attempt *a, struct member_kinds *out);
void member_kinds_free(struct member_kinds *kinds);

/* Looks for nodes in the domain for at least `need` members, and for each role's minimum. With
 * PACKING_FOUND, `nodes` has a node or NO_NODE for each member. The cluster is left as it was. */
stow_status kind_packing_find(const struct parts *parts, const struct member_kinds *kinds,
                              uint32_t domain, uint32_t need, int64_t *steps_left, node_id *nodes,
                              enum packing *out);

#endif
