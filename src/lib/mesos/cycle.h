/* One allocation cycle, and the calls between its files.
 *
 *   cycle.c  the agents and the two stages, and delivery
 *   sorters.c  names as the last tie-break, and chances
 *   visit.c  finding, in order, the clients that take something of one agent
 *   offer.c  what one client would be offered */
#ifndef LIB_MESOS_CYCLE_H
#define LIB_MESOS_CYCLE_H

#include "base/core/mix.h"
#include "lib/mesos/state.h"
#include <math.h>

enum stage {
    STAGE_GUARANTEES,
    STAGE_FAIR_SHARE,
};

struct made_offer {
    struct offer_framework *framework;
    stow_offer offer;
};

/* It is kept from one cycle to the next, for its arrays. */
struct offer_cycle {
    stow_allocator *allocator;
    enum stage stage;
    uint64_t seed; /* of the stage */
    struct node_list agents, bucket_ends;
    VEC(struct shuffled_agent) order, spare_order;
    struct heap
        below_guarantee; /* the roles that have clients, and lack some of their guarantees */
    VEC(struct offer_role *) visited_roles;
    VEC(struct made_offer) made;
    VEC(const stow_offer *) delivery;
    VEC(struct recipient) recipients;

    /* The present visit: */
    node_id node;
    struct offer_agent *agent;
    uint64_t visit;
    VEC(struct offer_client *) granted;
    VEC(struct standing *) candidates;
    VEC(const struct heap_entry *) frontier;
    struct client_set mask;
    VEC(int64_t) values; /* by portion of what is free */
};

struct shuffled_agent {
    uint64_t key;
    node_id node;
};

struct recipient {
    const char *id;
    struct offer_framework *framework;
    size_t count;
};

/* Randomness is a function of who is where, so that skipping an agent changes no other's turn. */
static inline uint64_t cycle_seed(const stow_allocator *a, uint64_t cycle, enum stage stage)
{
    return mix(a->options.seed, 2 * cycle + stage);
}

/* Agents go in ascending order of this. */
static inline uint64_t cycle_agent_key(uint64_t seed, const struct offer_agent *agent)
{
    return mix(seed, agent->serial);
}

/* The random sorter takes the lowest first. */
static inline double cycle_draw(uint64_t seed, const struct offer_agent *agent, uint64_t birth,
                                double weight)
{
    return -log(1 - mix_as_fraction(mix(cycle_agent_key(seed, agent), birth))) / weight;
}

/* Brings up to date what the sorters read besides shares. */
stow_status sorters_prepare(stow_allocator *a);

/* Offers the agent to the clients of one role, or with NULL to those of all. */
stow_status visit_clients(struct offer_cycle *cycle, const struct offer_role *only);
/* Whether anybody could still be offered some of the agent. */
bool visit_can_offer_more(struct offer_cycle *cycle);

/* NULL if the client is to be skipped, or if memory runs out. */
resource_set offer_for(struct offer_cycle *cycle, const struct offer_client *client);
/* Whether the allocator's minimum is met by the most that any client could be offered: of plain
 * resources alone, or of all. */
bool offer_could_suffice(struct offer_cycle *cycle, bool only_plain);
stow_status offer_make(struct offer_cycle *cycle, struct offer_client *client, resource_set offer);

#endif
