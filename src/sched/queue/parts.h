/* The parts of a job during one search for domains: the job as a whole, and the parts into which
 * its subgroups split it. They are derived from the members' labels for each search. */
#ifndef SCHED_QUEUE_PARTS_H
#define SCHED_QUEUE_PARTS_H

#include "sched/engine/transaction.h"
#include "sched/queue/attempt.h"

#define NONE_LISTED UINT32_MAX /* ends a list of parts or of members */
#define UNPINNED UINT32_MAX

enum {
    WHOLE_JOB = 0 /* the first part */
};

struct part {
    const struct subgroup *subgroup;
    const void *key; /* an atom that tells it from all other parts */
    uint32_t parent, first_child, last_child, next_sibling;
    /* Its own members, which are in none of its children, as indexes in the attempt's `members`. */
    uint32_t first_member, last_member;
    /* These count its descendants' members too. */
    uint32_t bound, pending;
    uint32_t was_bound; /* when the search began */
    uint32_t pin;       /* the lowest domain that has all its bound members, or UNPINNED */
};

struct part_member {
    uint32_t part, next;
};

struct part_change {
    uint32_t part, pin;
};

struct parts {
    struct attempt *attempt;
    const struct domain_tree *domains;
    VEC(struct part) all;
    VEC(struct part_member) members; /* parallel to the attempt's */
    struct map by_key;
    VEC(struct part_change) changes;
};

/* Positions in the domain tree's `nodes`. */
struct node_range {
    uint32_t first, end;
};

/* A point that the parts, the attempt and the cluster can be rolled back to. */
struct parts_mark {
    struct transaction transaction;
    size_t changes, placed, evicted, displaced;
    unsigned voters;
};

#define EACH_CHILD_PART(child, parts, part)                                                        \
    for (uint32_t child = (parts)->all.at[part].first_child; (child) != NONE_LISTED;               \
         (child) = (parts)->all.at[child].next_sibling)

#define EACH_OWN_MEMBER(member, parts, part)                                                       \
    for (uint32_t member = (parts)->all.at[part].first_member; (member) != NONE_LISTED;            \
         (member) = (parts)->members.at[member].next)

/* Returns the topology that allows any nodes. Check the atoms afterwards. */
const struct job_topology *job_topology_anywhere(struct atoms *atoms);
/* Returns the highest tier that a member with these labels may share with the rest of its
 * innermost part. */
int64_t member_last_tier(const struct subgroup *whole, label_list labels);
/* Returns whether members with these labels have the same innermost part. */
bool members_share_part(const struct subgroup *whole, label_list a, label_list b);

/* Splits the job of an attempt that has a topology. Call parts_free() even after a failure. */
stow_status parts_init(struct parts *parts, struct attempt *a);
void parts_free(struct parts *parts);
/* Writes the innermost part of a member with these labels, adding the part if it is new. */
stow_status parts_find(struct parts *parts, label_list labels, uint32_t *part);

/* Begins a transaction. End it with transaction_commit() or parts_roll_back(). */
struct parts_mark parts_begin(const struct parts *parts);
void parts_roll_back(struct parts *parts, struct parts_mark mark);
/* Records that one of the attempt's members has been bound. */
stow_status parts_note_placed(struct parts *parts, uint32_t member);

/* Returns whether members of the part may be bound in the domain, given those that are bound. */
bool parts_allow_domain(const struct parts *parts, uint32_t part, uint32_t domain);
/* Writes the range's nodes to `set` and returns it, or returns NULL if they are all the nodes. */
const uint64_t *parts_node_set(const struct parts *parts, struct node_range range, uint64_t *set);

/* Returns a lower bound on the members that the part still needs. It is 0 only if the part has its
 * minimum of members and of parts. */
uint32_t part_need(const struct parts *parts, uint32_t id);
/* Returns how many more complete parts of one of its subgroups the part needs. */
uint32_t part_missing_parts(const struct parts *parts, uint32_t part,
                            const struct subgroup *subgroup);
/* Returns a member of the part or of its descendants that is pending, or NO_TASK. */
task_id part_first_pending(const struct parts *parts, uint32_t part);

#endif
