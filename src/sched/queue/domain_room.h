/* Counts how many of a part's pending members each domain could take, and orders the domains by
 * that. The counts read only requests, holds and the filters that depend on no task. They are
 * therefore upper bounds, which rule a domain out but never in. */
#ifndef SCHED_QUEUE_DOMAIN_ROOM_H
#define SCHED_QUEUE_DOMAIN_ROOM_H

#include "sched/queue/parts.h"

/* Pending members that have the same requests. */
struct member_size {
    task_id task; /* one of them */
    uint32_t count;
    bool has_one_spec;
    bool meet_holds_alike; /* they also have one time limit, and none of them holds a node */
};

struct domain_count {
    int64_t room;  /* for any number of members of the commonest size, without evicting */
    uint32_t fits; /* of the pending members; with `evicts`, if the nodes were empty */
};

struct domain_candidate {
    uint32_t domain;
    double keys[7]; /* the lowest is tried first */
};

/* Set the first four members and zero the rest. Release it with domain_room_free(). */
struct domain_room {
    const struct parts *parts;
    uint32_t part;
    uint32_t top; /* only this domain and its descendants are counted */
    bool evicts;
    VEC(struct member_size) sizes;
    VEC(struct domain_count) counts; /* by domain, less `top` */
    VEC(struct domain_candidate) candidates;
    /* The allowed domain that takes the most members, or UNPINNED if none is allowed. */
    uint32_t roomiest;
};

struct node_ranges {
    struct node_range *at;
    size_t count, capacity;
};

/* Lists the allowed domains that might take the part, in the order in which to try them. With
 * `evicts` they are only the widest, since a wider domain never needs more victims. */
stow_status domain_room_find_candidates(struct domain_room *room);
/* Adds the ranges of nodes in which to look first for `count` members inside a candidate. */
stow_status domain_room_plan_fill(const struct domain_room *room, uint32_t domain, int64_t count,
                                  struct node_ranges *out);
void domain_room_free(struct domain_room *room);

#endif
