/* One allocation cycle. As in Mesos, it has two stages: the first meets the guarantees of roles,
 * and the second shares out the rest. Each stage visits the agents in a random order.
 *
 *   cycle    choosing the agents, running the two stages, and delivering the offers
 *   sorters  the order by name, and the probabilities for the random sorter
 *   visit    finding, in order, the clients that take resources from one agent
 *   offer    computing what one client would be offered */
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

/* The working state of a cycle. It is kept between cycles to reuse its arrays. */
struct offer_cycle {
    stow_allocator *allocator;
    enum stage stage;
    uint64_t seed; /* the random seed of the stage */
    struct node_list agents, bucket_ends;
    VEC(struct shuffled_agent) order, spare_order;
    /* The roles that have active clients and an unmet guarantee, in sorter order. */
    struct heap below_guarantee;
    VEC(struct offer_role *) visited_roles;
    VEC(struct made_offer) offers;
    VEC(const stow_offer *) delivery;
    VEC(struct recipient) recipients;

    /* The current visit to an agent: */
    node_id node;
    struct offer_agent *agent;
    uint64_t visit;
    VEC(struct offer_client *) offered_clients;
    VEC(struct client_rank *) candidates;
    /* The heap entries that a walk of the tree could take next; see visit.c. */
    VEC(const struct heap_entry *) frontier;
    struct client_set mask;
    VEC(int64_t) values; /* how much of each of the agent's free resources would be offered */
};

struct shuffled_agent {
    uint64_t key;
    node_id node;
};

/* A framework that has `count` offers in this cycle. */
struct recipient {
    const char *id;
    struct offer_framework *framework;
    size_t count;
};

/* Returns the seed of one stage. Random numbers are hashes of the seed, the agent and the role or
 * client, so skipping an agent does not change what happens on the others. */
static inline uint64_t cycle_seed(const stow_allocator *a, uint64_t cycle, enum stage stage)
{
    return mix(a->options.seed, 2 * cycle + stage);
}

/* Returns the agent's random sort key. Agents are visited in ascending order of their keys. */
static inline uint64_t cycle_agent_key(uint64_t seed, const struct offer_agent *agent)
{
    return mix(seed, agent->serial);
}

/* Returns the random sorter's key for a role or a client on this agent. The lowest key goes first,
 * with a probability that is proportional to its weight. */
static inline double cycle_random_key(uint64_t seed, const struct offer_agent *agent,
                                      uint64_t serial, double weight)
{
    return -log(1 - mix_as_fraction(mix(cycle_agent_key(seed, agent), serial))) / weight;
}

/* Updates what the sorters need besides shares: the order by name, and the roles' probabilities. */
stow_status sorters_prepare(stow_allocator *a);

/* Offers the current agent to the clients of one role, or of all roles if `only` is NULL. */
stow_status visit_clients(struct offer_cycle *cycle, const struct offer_role *only);
/* Returns whether any client could still be offered resources from the current agent. */
bool visit_can_offer_more(struct offer_cycle *cycle);

/* Returns what the client would be offered from the current agent. Returns NULL if the client must
 * be skipped, or if memory runs out. */
resource_set offer_for(struct offer_cycle *cycle, const struct offer_client *client);
/* Returns whether the most that any client could be offered meets the allocator's minimum. With
 * `only_plain`, only plain resources count. */
bool offer_could_suffice(struct offer_cycle *cycle, bool only_plain);
/* Allocates the offer to the client, and records it for delivery. */
stow_status offer_make(struct offer_cycle *cycle, struct offer_client *client, resource_set offer);

#endif
