/* The search for one task's devices on one node. It is private to the allocator.
 *
 * The search is depth first, in the order of kube-scheduler's allocator, and finds the same first
 * solution. It first runs without backtracking, which settles almost every case. Only if that fails
 * does it run again in full, with two rules that never lose a solution:
 *
 *  - Before each pick, counting and matching may prove that the rest cannot be met.
 *  - Once a device has failed for a request, that request tries no device that is interchangeable
 *    with it.
 *
 * A search changes no inventory. It lives in the inventories' scratch arena until the next one. */
#ifndef SCHED_PLUGINS_DEVICE_SEARCH_H
#define SCHED_PLUGINS_DEVICE_SEARCH_H

#include "sched/engine/device_inventory.h"
#include "sched/plugins/device_claims.h"

/* A device that the node can reach. */
struct search_device {
    const struct device_slot *slot;
    uint32_t first_supply; /* of its inventory, in the search's `supplies` */
    uint32_t picks;
    uint32_t last_claim; /* of the latest pick, plus one */
    bool is_in_shared_pool;
    bool is_in_overdrawn_pool;
};

/* What a pick takes from one supply, which must have at least `least_free` left. */
struct draw {
    uint32_t supply;
    int64_t amount, least_free;
};

enum candidate_kind {
    CANDIDATE_SUITS,
    CANDIDATE_REFUSED, /* only for ALL_DEVICES: it is needed, but cannot be had */
    /* The search stops if it gets to one of these. */
    CANDIDATE_SELECTOR_ERROR,
    CANDIDATE_SELECTOR_UNKNOWN,
    CANDIDATE_INVALID_POOL,
};

/* A device, as one option sees it. */
struct candidate {
    uint32_t device;
    enum candidate_kind kind;
    /* The first `share_count` draws are on the device's capacities, and the rest on counters. */
    uint32_t share_count, draw_count;
    const struct draw *draws;
    /* The number of picks, plus one, at which an interchangeable device failed, or else 0. */
    uint32_t banned_at;
};

struct search_constraint {
    const uint32_t *value_of; /* by device: from 1 to `device_count`, or 0 if it has no value */
    uint32_t *picks_of;       /* by value */
    uint32_t picks;
    bool is_distinct;
};

struct search_option {
    const struct device_option *def;
    struct candidate *candidates;
    uint32_t candidate_count;
    int64_t wanted;
    uint64_t constraints;
    int64_t selected, tolerated; /* see struct device_failure */
};

struct search_request {
    const struct claim_request *def;
    struct search_option *options;
    uint32_t option_count;
    struct search_constraint *constraints; /* those of its claim */
    uint32_t claim, index;                 /* its claim, and its place in that claim */
    uint32_t chosen;                       /* the option in use */
    bool may_stop;                         /* getting here may be an error, or undecided */
};

struct device_pick {
    const struct search_request *request;
    const struct candidate *candidate;
};

struct device_search {
    struct cluster *cluster;
    LIST(struct device_claim) claims;
    node_id node;
    bool uses_shared_pools;
    /* `failure.cause` is set when the search stops without an answer. */
    struct device_failure failure;

    struct search_device *devices;
    struct device_supply *supplies; /* a copy, which picks draw on */
    struct search_request *requests;
    uint32_t device_count, supply_count, request_count;

    uint32_t end; /* only the requests before this are solved */
    struct device_pick *picks;
    uint32_t pick_count;
    int64_t *picks_of_claim;
    int64_t steps;
    bool backtracks, needs_backtracking;
    struct device_bounds *bounds;
    struct device_symmetry *symmetry;
};

/* Where a search is: `missing` more devices are needed from the request's chosen option, and
 * candidates before `from` have been tried. If `missing` is negative, no option is chosen yet. */
struct search_position {
    uint32_t request, from;
    int64_t missing;
};

/* Returns zeroed scratch memory. When memory runs out, it returns NULL, and stops the search and
 * invalidates the cache. */
static inline void *search_array(struct device_search *s, size_t count, size_t item_size)
{
    void *array = arena_array(&s->cluster->cache.devices->scratch, count, item_size);
    if (!array) {
        s->cluster->cache.is_invalid = true;
        s->failure.cause = DEVICE_SEARCH_LIMIT;
    }
    return array;
}

static inline const struct device *candidate_device(const struct device_search *s,
                                                    const struct candidate *candidate)
{
    return s->devices[candidate->device].slot->device;
}

/* Returns whether the option may pick the candidate more than once. */
static inline bool candidate_repeats(const struct device_search *s,
                                     const struct search_option *option,
                                     const struct candidate *candidate)
{
    return option->def->may_repeat && option->def->count != ALL_DEVICES &&
           candidate_device(s, candidate)->is_shareable;
}

/* Returns how many of its draws a candidate makes if it is picked now. A shareable device draws on
 * counters only for its first share. */
static inline uint32_t candidate_draw_count(const struct device_search *s,
                                            const struct candidate *candidate)
{
    const struct search_device *device = &s->devices[candidate->device];
    return device->slot->device->is_shareable && device->picks ? candidate->share_count
                                                               : candidate->draw_count;
}

/* Returns whether earlier picks rule a device out. As in kube-scheduler, an administrator's request
 * may have a device again that another of the task's claims has, but no other request may. */
static inline bool candidate_is_picked(const struct device_search *s,
                                       const struct search_request *request,
                                       const struct search_option *option,
                                       const struct candidate *candidate)
{
    const struct search_device *device = &s->devices[candidate->device];
    if (device->slot->device->is_shareable)
        return option->def->needs_unused && device->picks;
    return option->def->is_admin ? device->last_claim == request->claim + 1 : device->picks;
}

static inline bool candidate_has_room(const struct device_search *s,
                                      const struct candidate *candidate)
{
    for (uint32_t i = 0, count = candidate_draw_count(s, candidate); i < count; i++)
        if (s->supplies[candidate->draws[i].supply].free < candidate->draws[i].least_free)
            return false;
    return true;
}

/* Returns the first constraint that picking the candidate would break, or MAX_CLAIM_CONSTRAINTS. */
static inline size_t candidate_broken_constraint(const struct search_request *request,
                                                 const struct search_option *option,
                                                 const struct candidate *candidate)
{
    EACH_BIT (i, option->constraints) {
        const struct search_constraint *c = &request->constraints[i];
        uint32_t value = c->value_of[candidate->device];
        if (!value || (c->is_distinct ? c->picks_of[value] : c->picks_of[value] != c->picks))
            return i;
    }
    return MAX_CLAIM_CONSTRAINTS;
}

static inline bool candidate_can_be_picked(const struct device_search *s,
                                           const struct search_request *request,
                                           const struct search_option *option,
                                           const struct candidate *candidate)
{
    return candidate->kind == CANDIDATE_SUITS && !candidate->banned_at &&
           !candidate_is_picked(s, request, option, candidate) &&
           candidate_has_room(s, candidate) &&
           candidate_broken_constraint(request, option, candidate) == MAX_CLAIM_CONSTRAINTS;
}

/* device_candidates.c */

/* The first verdict of an option's selectors that is not SELECTOR_TRUE, and whose it is. */
struct judgement {
    enum selector_verdict verdict;
    uint32_t selector;
};

/* Runs each selector at most once for each description, until the cache is cleared. */
struct judgement device_judge(struct cluster *cluster, LIST(struct device_selector) selectors,
                              const void *description);

/* Sets up a search whose first four members are set, for the claims that are not `is_allocated`.
 * Returns false if that alone gives it a `failure`. */
bool device_search_load(struct device_search *s, const bool *is_allocated);

/* Stops the search at a candidate, or at no device if that is NULL. Returns false. */
bool device_search_stop(struct device_search *s, enum device_cause cause,
                        const struct search_request *request, const struct search_option *option,
                        const struct candidate *candidate);
/* Does so at a candidate whose kind stops a search. */
bool device_search_stop_at(struct device_search *s, const struct search_request *request,
                           const struct search_option *option, const struct candidate *candidate);

/* device_search.c */

/* Solves the requests from `begin` up to `end`. If it succeeds, `picks` has the solution. A search
 * can be run again. */
bool device_search_run(struct device_search *s, uint32_t begin, uint32_t end);

/* device_bounds.c and device_symmetry.c. Both are prepared while nothing is picked. */

bool device_bounds_prepare(struct device_search *s);
/* Returns false only if the search would fail from here on, without stopping. */
bool device_bounds_allow(struct device_search *s, struct search_position at);

bool device_symmetry_prepare(struct device_search *s);
/* Bans the option's candidates that are interchangeable with the one at `failed`. */
void device_symmetry_ban(struct device_search *s, struct search_option *option, uint32_t failed);

/* device_packing.c */

/* Sorts each option's candidates. */
bool device_search_order(struct device_search *s, enum device_order order);
/* Returns how much a solution breaks up the node's free devices, in thousandths of a device. */
double device_search_breakage(struct device_search *s);

/* device_grant.c */

/* Returns the grant of one claim of a solution. `name` may be NULL. */
const struct grant *device_search_grant(const struct device_search *s, uint32_t claim,
                                        const char *name);
/* Returns whether a task on `node` could have the devices of its grants now. */
bool device_grants_are_free(const struct cluster *cluster, node_id node, LIST(struct grant) grants);

/* device_failure.c */

/* Finds out why a search that did not stop has failed, and writes its `failure`. */
void device_search_explain(struct device_search *s);

#endif
