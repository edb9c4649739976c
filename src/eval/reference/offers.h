/* The reference implementation of an allocation cycle, for tests and benchmarks to compare with. It
 * goes agent by agent and role by role, as Mesos does.
 *
 * It reads only the agents' totals, what each client holds, the filters and the settings. It
 * computes every sum and order again each time. It implements the DRF and random sorters, but not
 * hierarchical DRF. */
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

/* Returns what the next periodic cycle or flush would offer, in no particular order. It changes
 * nothing. */
struct reference_offers reference_cycle(stow_allocator *allocator, int64_t now, bool is_periodic);

/* Returns whether any resource is held twice, or beyond its agent's total. */
bool reference_is_any_agent_overfilled(stow_allocator *allocator);

/* Returns whether two lists have the same offers. It sorts both lists. */
bool reference_offers_equal(struct reference_offers *a, struct reference_offers *b);
/* Collects a real cycle's offers. It is a stow_offer_callback whose context is a struct
 * reference_offers. */
void reference_take_offers(const char *framework, const stow_offer *const *offers, size_t count,
                           void *context);

#endif
