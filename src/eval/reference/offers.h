/* The offer allocator's twin: one cycle, agent by agent and role by role, as Mesos runs it.
 *
 * It reads the agents' totals, what each client holds, the filters and the settings, and sums and
 * sorts all else for itself each time. It has the plain DRF and the random sorter. */
#ifndef EVAL_REFERENCE_OFFERS_H
#define EVAL_REFERENCE_OFFERS_H

#include "lib/mesos/state.h"

struct reference_offer {
    const char *framework, *role, *agent;
    resource_set resources;
};

struct reference_offers {
    struct reference_offer *at;
    size_t count, capacity;
};

/* What the next periodic cycle or flush would offer, in no order. It changes nothing. */
struct reference_offers reference_cycle(stow_allocator *allocator, int64_t now, bool is_periodic);

/* Whether anything is held twice, or beyond an agent's total. */
bool reference_is_any_agent_overfilled(stow_allocator *allocator);

/* Whether a cycle's offers, gathered by reference_take_offers(), are the same. Both are sorted. */
bool reference_offers_equal(struct reference_offers *a, struct reference_offers *b);
/* A stow_offer_callback whose context is a struct reference_offers. */
void reference_take_offers(const char *framework, const stow_offer *const *offers, size_t count,
                           void *context);

#endif
