/* What a job asks of the network: that its members, or subgroups of them, lie in one domain of a
 * domain tree. Every record here is an atom, and a job names one in its `job_def`. Each attempt for
 * the job then keeps to it, whether it places, evicts, reserves or books. Bound members pin the
 * domain, and nothing else is remembered, so a dump or a new leader gives the same answer. */
#ifndef SCHED_QUEUE_JOB_TOPOLOGY_H
#define SCHED_QUEUE_JOB_TOPOLOGY_H

#include "sched/engine/domain_tree.h"

/* Splits some members of a job, or of a part, into parts. Each part is a gang of its own.
 *
 * Tiers are tried upwards from `first_tier` to `last_tier`, and the lowest that has room wins. To
 * require a level, set `last_tier` to it. To only prefer closeness, set `last_tier` to ROOT_TIER.
 * If `last_tier` is 0, the members go anywhere in the domain of the enclosing part. */
struct subgroup {
    const char *name;
    /* A member belongs to the first subgroup whose selector it matches and whose keys it all has.
     * Members with equal values of those keys form one part. */
    selector selector;
    LIST(char) keys;
    LIST(struct subgroup) subgroups; /* nested fewer than MAX_DOMAIN_DEPTH deep */
    int64_t min_members;             /* of each part */
    int64_t min_parts;               /* that the enclosing part needs */
    int64_t first_tier, last_tier;
};
ATOM_LAYOUT(struct subgroup, LINKS(name, selector, keys, subgroups),
            NUMBERS(min_members, min_parts, first_tier, last_tier));

/* Which of a tier's domains is tried first. A domain's room is the number of members that it could
 * take. */
enum domain_choice {
    CHOOSE_LEAST_ROOM, /* keeps large domains whole; stowplan's way */
    CHOOSE_MOST_USED,  /* by the weighted mean of used fractions; Volcano's and KAI's way */
    /* Like CHOOSE_LEAST_ROOM, but it ignores the room of the domains around; Kueue's way. */
    CHOOSE_FIRST_TIGHTEST,
};

/* How the members are spread over the domains inside the chosen one. */
enum domain_fill {
    FILL_FEWEST_DOMAINS, /* the roomiest first, and last the tightest that holds the rest */
    /* The same at each level, but the children of all the chosen domains compete; Kueue's way. */
    FILL_LEVEL_BY_LEVEL,
    FILL_FULLEST_FIRST,
    FILL_BY_NODE_SCORE, /* the profile's scores alone decide */
};

struct job_topology {
    const struct domain_layout *layout;
    /* The job as a whole. Only its tiers and its `subgroups` are read. */
    const struct subgroup *whole;
    const struct amount *weights; /* of the resources, for CHOOSE_MOST_USED */
    int64_t choice, fill;
};
ATOM_LAYOUT(struct job_topology, LINKS(layout, whole, weights), NUMBERS(choice, fill));

/* The settings of domain_score.h. */
struct domain_scoring {
    const struct domain_layout *layout;
    const struct amount *weights; /* of the resources */
    int64_t weight;               /* of this score among the node's others */
    int64_t packs_other_tasks;    /* tasks that have no topology are scored too */
    int64_t fading_millionths;    /* for those, the weight of a tier over that of the one below */
};
ATOM_LAYOUT(struct domain_scoring, LINKS(layout, weights),
            NUMBERS(weight, packs_other_tasks, fading_millionths));

/* Why no domain took a job, or one of its parts. */
struct domain_shortage {
    const struct subgroup *subgroup; /* NULL if the topology was not the obstacle */
    task_id member;                  /* a member of the part */
    bool is_pinned;                  /* the part has bound members */
    bool is_allowed;                 /* some domain is allowed for it at all */
    uint32_t domain;                 /* the allowed domain that came closest */
    /* In members, counting those that are bound. `room` reaches `need` only if an emulation has
     * ruled the domain out by its totals. */
    uint32_t room, need;
};

#endif
