/* Checks that the scheduler finds nodes for the replacements of some evicted tasks, and leaves the
 * probes their room. */
#ifndef WHATIF_QUESTIONS_RELOCATION_LANDING_H
#define WHATIF_QUESTIONS_RELOCATION_LANDING_H

#include "whatif/questions/relocation.h"

/* A task that has left its node. */
struct departure {
    task_id task;
    task_id replacement; /* pending */
    node_id from;
    bool has_landed; /* see struct landing */
};

struct departure_list {
    struct departure *at;
    size_t count, capacity;
};

struct landing {
    struct simulation *sim;
    const struct probe_group *group; /* its probes are bound */
    struct departure_list *departures;
    /* After a failure: a replacement that got no node, or NO_TASK. Each departure's `has_landed`
     * then says whether it got one before that. */
    task_id homeless;
    size_t placements; /* how many were tried */
};

/* Returns whether the moves hold, and if so fills in `out` but for its `at_least`. Unless the user
 * accepts the order, they must hold in reruns too. It changes nothing in the simulation. */
bool landing_find(struct landing *landing, struct relocations *out);

#endif
