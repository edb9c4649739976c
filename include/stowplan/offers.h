/* The offer allocator: hands the free resources of agents to frameworks, by dominant resource
 * fairness over a tree of roles, as Mesos's allocator does.
 *
 * The rules of stowplan.h hold: inputs are copied, a call that fails changes nothing, `err` may be
 * NULL, and `size` is a struct's sizeof. Lists end with an entry whose first field is NULL. Times
 * are milliseconds on any clock that does not go back.
 *
 * Resources are text: "cpus:1.5;mem(eng):512;ports:[31000-32000];bugs:{a,b};cpus{REV}:2". A role in
 * brackets reserves an item for that role and those below it, and {REV} marks it revocable. Scalars
 * have three decimals, and go up to 10^12. A role is "*" or a path like "eng/search". */
#ifndef STOWPLAN_OFFERS_H
#define STOWPLAN_OFFERS_H

#include <stdbool.h>
#include <stowplan/stowplan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_allocator stow_allocator;

typedef enum stow_sorter {
    STOW_SORT_DRF = 0, /* a role's share is the plain sum of all below it, as in Mesos */
    STOW_SORT_RANDOM = 1,
    /* For roles only. A role is not held back by what a child has of something else. It must
     * know who is blocked: give each subscription its smallest task as its `minimum`, and suppress
     * those that want nothing. Any other keeps its role first in line. */
    STOW_SORT_HIERARCHICAL_DRF = 2,
} stow_sorter;

typedef struct stow_allocator_options {
    uint32_t size;
    stow_sorter role_sorter, framework_sorter;
    uint64_t seed;
    int64_t interval_ms; /* between cycles, which a filter lasts at least; 0 for a second */
    /* The least worth offering: alternatives like "cpus:0.01|mem:32", which NULL stands for. */
    const char *minimum;
    const char *const *unshared; /* the names of resources that count in no share */
    bool offers_gpus_to_all;     /* or agents with "gpus" are only for STOW_FRAMEWORK_GPUS */
    /* For STOW_ATTRIBUTE_MATCHES. It must give the same answer each time. */
    bool (*matches)(const char *pattern, const char *text, void *context);
    void *context;
} stow_allocator_options;

/* `opts` may be NULL. `*out` is NULL on failure. */
STOW_API stow_status stow_allocator_create(stow_allocator **out, const stow_allocator_options *opts,
                                           stow_error *err);
STOW_API void stow_allocator_free(stow_allocator *allocator);

/* Agents */

typedef struct stow_agent {
    uint32_t size;
    const char *id;
    const char *resources;
    const stow_label *attributes; /* with its hostname, zone and region, if constraints read them */
} stow_agent;

STOW_API stow_status stow_agent_add(stow_allocator *allocator, const stow_agent *agent,
                                    stow_error *err);
/* Nothing is taken back, even if it now has less than is held: answer those offers, and end those
 * tasks. What is held under an old reservation counts against the new one until it is returned.
 * New attributes end its filters. */
STOW_API stow_status stow_agent_update(stow_allocator *allocator, const stow_agent *agent,
                                       stow_error *err);
/* An inactive agent is not offered, but counts in the cluster's total. */
STOW_API stow_status stow_agent_set_active(stow_allocator *allocator, const char *id, bool active,
                                           stow_error *err);
/* With all that frameworks hold on it. */
STOW_API stow_status stow_agent_remove(stow_allocator *allocator, const char *id, stow_error *err);

/* Frameworks */

typedef enum stow_attribute_test {
    STOW_ATTRIBUTE_EXISTS = 0,
    STOW_ATTRIBUTE_EQUALS = 1,
    STOW_ATTRIBUTE_MATCHES = 2,
} stow_attribute_test;

typedef struct stow_offer_constraint {
    const char *attribute, *value;
    stow_attribute_test test;
    bool negated;
    bool or_else; /* it begins another group; an agent must meet all of one group */
} stow_offer_constraint;

typedef struct stow_subscription {
    const char *role;
    bool suppressed;
    const char *minimum; /* NULL for the allocator's; "" for anything */
    const stow_offer_constraint *constraints;
} stow_subscription;

/* What it can be offered beyond the usual. */
typedef enum stow_framework_capability {
    STOW_FRAMEWORK_GPUS = 1,
    STOW_FRAMEWORK_REVOCABLE = 2,
} stow_framework_capability;

typedef struct stow_framework {
    uint32_t size;
    const char *id;
    const stow_subscription *roles;
    uint64_t capabilities; /* a sum of those */
} stow_framework;

STOW_API stow_status stow_framework_add(stow_allocator *allocator, const stow_framework *framework,
                                        stow_error *err);
/* Each role's `suppressed` is set anew. One that it drops is charged until its resources are
 * returned. */
STOW_API stow_status stow_framework_update(stow_allocator *allocator,
                                           const stow_framework *framework, stow_error *err);
/* An inactive framework gets no offers, keeps its share, and loses its filters. */
STOW_API stow_status stow_framework_set_active(stow_allocator *allocator, const char *id,
                                               bool active, stow_error *err);
/* Frees all that it holds. */
STOW_API stow_status stow_framework_remove(stow_allocator *allocator, const char *id,
                                           stow_error *err);
/* In one of its roles, or with NULL in all. Reviving also ends its filters there. */
STOW_API stow_status stow_framework_suppress(stow_allocator *allocator, const char *id,
                                             const char *role, stow_error *err);
STOW_API stow_status stow_framework_revive(stow_allocator *allocator, const char *id,
                                           const char *role, stow_error *err);

/* Roles. They exist while they are in use, and nest up to 30 deep. */

/* From 0.001 to 65535; the default is 1. */
STOW_API stow_status stow_allocator_set_weight(stow_allocator *allocator, const char *role,
                                               double weight, stow_error *err);
/* For a top-level role. Each is scalars like "cpus:4;mem:4096", or NULL for none. What guarantees
 * still need is kept from all other roles. Nothing is taken back. A limit binds that role
 * alone: the roles below it count towards it, but are not stopped by it. */
STOW_API stow_status stow_allocator_set_quota(stow_allocator *allocator, const char *role,
                                              const char *guarantees, const char *limits,
                                              stow_error *err);

/* Offers */

typedef struct stow_offer_range {
    uint64_t first, last;
} stow_offer_range;

typedef enum stow_resource_flag {
    STOW_RESOURCE_REVOCABLE = 1,
} stow_resource_flag;

/* Later versions may add fields, here and to stow_offer. */
typedef struct stow_offer_resource {
    const char *name;
    const char *role;               /* NULL if it is not reserved */
    const stow_offer_range *ranges; /* ascending; NULL unless it is ranges */
    const char *const *items;       /* NULL unless it is a set */
    int64_t count;                  /* of ranges or items, or else thousandths of the scalar */
    uint64_t flags;                 /* a sum of stow_resource_flag */
} stow_offer_resource;

/* All that is on offer to a framework in a role on an agent. It replaces any earlier offer there
 * that has not been answered. */
typedef struct stow_offer {
    const char *agent, *role;
    const stow_offer_resource *const *resources;
    size_t resource_count;
    const stow_offer_resource *const *added; /* the part that this cycle gave */
    size_t added_count;
} stow_offer;

/* The offers are lent for the call. It may call anything but a cycle or stow_allocator_free();
 * offers that a removal ends are then not delivered. */
typedef void stow_offer_callback(const char *framework, const stow_offer *const *offers,
                                 size_t count, void *context);

/* The periodic cycle, over all agents. Each framework that gets offers has one call. If memory runs
 * out, the offers made until then stand, and are delivered. */
STOW_API stow_status stow_allocator_cycle(stow_allocator *allocator, int64_t now_ms,
                                          stow_offer_callback *callback, void *context,
                                          stow_error *err);
/* A cycle over the agents that were added or updated since the last; or over all, if a framework
 * was added, activated or revived. Call it after those to make offers without waiting. */
STOW_API stow_status stow_allocator_flush(stow_allocator *allocator, int64_t now_ms,
                                          stow_offer_callback *callback, void *context,
                                          stow_error *err);
/* While it is paused, cycles do nothing, and nothing is noted for stow_allocator_flush(). */
STOW_API void stow_allocator_set_paused(stow_allocator *allocator, bool paused);

/* What one framework holds in one role on one agent. */
typedef struct stow_offer_holder {
    const char *framework, *role, *agent;
} stow_offer_holder;

/* Answers all that is on offer there. `used`, which may be NULL, stays held, and the rest returns.
 * Unless `refuse_ms` is 0, no part of that is offered to the holder again for so long: 5 seconds if
 * it is negative, at most a year, and at least through the next periodic cycle. */
STOW_API stow_status stow_offer_answer(stow_allocator *allocator, stow_offer_holder holder,
                                       const char *used, int64_t now_ms, int64_t refuse_ms,
                                       stow_error *err);
/* Records free resources as in use, such as by the tasks that an agent comes back with. The
 * framework need not have the role any more. */
STOW_API stow_status stow_allocator_claim(stow_allocator *allocator, stow_offer_holder holder,
                                          const char *resources, stow_error *err);
/* Returns resources that were in use. */
STOW_API stow_status stow_allocator_release(stow_allocator *allocator, stow_offer_holder holder,
                                            const char *resources, stow_error *err);

/* The thousandths of a scalar in an offer, reserved or not, that are revocable or are not. */
STOW_API int64_t stow_offer_scalar(const stow_offer *offer, const char *name, bool revocable);
/* Its resources as text. As snprintf(), it returns the length that the whole would have. */
STOW_API size_t stow_offer_format(const stow_offer *offer, char *buffer, size_t size);

#ifdef __cplusplus
}
#endif

#endif
