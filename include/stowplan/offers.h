/* The offer allocator shares out resources as Mesos's allocator does.
 *
 * An agent is a machine, and a framework is a scheduler that wants resources. A framework
 * subscribes to one or more roles, which form a tree. Each allocation cycle offers the agents' free
 * resources to the frameworks, by dominant resource fairness (DRF) over that tree. A framework
 * answers an offer with what it will use, and the rest becomes free again. It may also leave a
 * filter, which keeps the declined resources from being offered to it for a while.
 *
 * The conventions of stowplan.h apply: inputs are copied, a call that fails changes nothing, `err`
 * may be NULL, and `size` is a struct's sizeof. A list ends with an entry whose first field is
 * NULL. A call that names an unknown agent or framework fails with STOW_ENOENT. Times are in
 * milliseconds, on any clock that does not go back.
 *
 * Resources are written as text:
 * "cpus:1.5;mem(eng):512;ports:[31000-32000];bugs:{a,b};cpus{REV}:2".
 * A role in parentheses reserves an item for that role and the roles below it, and {REV} marks an
 * item as revocable. Scalars have three decimals, and go up to 10^12. A role's name is "*" or a
 * path like "eng/search". */
#ifndef STOWPLAN_OFFERS_H
#define STOWPLAN_OFFERS_H

#include <stdbool.h>
#include <stowplan/stowplan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_allocator stow_allocator;

/* The order in which roles, or the frameworks of one role, receive offers. */
typedef enum stow_sorter {
    /* The lowest dominant share goes first. As in Mesos, a role's share counts everything that is
     * allocated below the role. */
    STOW_SORT_DRF = 0,
    /* The order is random for each agent, and follows the roles' weights. */
    STOW_SORT_RANDOM = 1,
    /* Hierarchical DRF, for roles only. A child role that holds much of one resource does not
     * starve its siblings of another resource. This sorter must know which frameworks cannot use
     * more. So give each subscription its smallest task as its `minimum`, and suppress the
     * subscriptions that want nothing. Otherwise such a subscription keeps its role at the front of
     * the order. */
    STOW_SORT_HIERARCHICAL_DRF = 2,
} stow_sorter;

typedef struct stow_allocator_options {
    uint32_t size;
    stow_sorter role_sorter, framework_sorter;
    /* Seeds the order of the agents and the random sorter. */
    uint64_t seed;
    /* The time between your calls of stow_allocator_cycle(). A filter lasts at least this long. 0
     * means one second. */
    int64_t interval_ms;
    /* The smallest offer worth making, as alternatives separated by "|". NULL means
     * "cpus:0.01|mem:32". */
    const char *minimum;
    /* The names of the resources that do not count towards any share. The list ends with NULL. */
    const char *const *unshared;
    /* If false, agents that have "gpus" are offered only to frameworks with STOW_FRAMEWORK_GPUS. */
    bool offers_gpus_to_all;
    /* Returns whether an attribute's text matches a pattern. Only STOW_ATTRIBUTE_MATCHES needs this
     * function. It receives `context`, and must always give the same answer for the same
     * arguments. */
    bool (*matches)(const char *pattern, const char *text, void *context);
    void *context;
} stow_allocator_options;

/* Creates an allocator with no agents or frameworks. `opts` may be NULL for the defaults. `*out` is
 * NULL on failure. */
STOW_API stow_status stow_allocator_create(stow_allocator **out, const stow_allocator_options *opts,
                                           stow_error *err);
/* Frees an allocator, which may be NULL. */
STOW_API void stow_allocator_free(stow_allocator *allocator);

/* Agents */

typedef struct stow_agent {
    uint32_t size;
    const char *id;
    const char *resources;
    /* Include the agent's hostname, zone and region here if constraints refer to them. */
    const stow_label *attributes;
} stow_agent;

/* Adds an active agent. Fails with STOW_EEXIST if the id is taken. */
STOW_API stow_status stow_agent_add(stow_allocator *allocator, const stow_agent *agent,
                                    stow_error *err);
/* Replaces an agent's resources and attributes. Nothing is taken back from frameworks, even if they
 * now hold more than the agent has: you must answer those offers and end those tasks. Resources
 * that are held under an old reservation count against the new reservation until they are returned.
 * A change of attributes removes the agent's filters. */
STOW_API stow_status stow_agent_update(stow_allocator *allocator, const stow_agent *agent,
                                       stow_error *err);
/* Activates or deactivates an agent. An inactive agent is not offered, but still counts in the
 * cluster's total. */
STOW_API stow_status stow_agent_set_active(stow_allocator *allocator, const char *id, bool active,
                                           stow_error *err);
/* Removes an agent, along with everything that frameworks hold on it. */
STOW_API stow_status stow_agent_remove(stow_allocator *allocator, const char *id, stow_error *err);

/* Frameworks */

typedef enum stow_attribute_test {
    STOW_ATTRIBUTE_EXISTS = 0,
    STOW_ATTRIBUTE_EQUALS = 1,
    STOW_ATTRIBUTE_MATCHES = 2,
} stow_attribute_test;

/* A test on an attribute of an agent. A list of constraints is divided into groups, and an agent is
 * offered only if it passes every constraint of at least one group. `value` is the text to equal or
 * the pattern to match; STOW_ATTRIBUTE_EXISTS ignores it. */
typedef struct stow_offer_constraint {
    const char *attribute, *value;
    stow_attribute_test test;
    bool negated;
    bool or_else; /* this constraint begins a new group */
} stow_offer_constraint;

/* A framework's membership of one role. A suppressed subscription receives no offers. */
typedef struct stow_subscription {
    const char *role;
    bool suppressed;
    /* The smallest offer to make. NULL means the allocator's minimum, and "" accepts any offer. */
    const char *minimum;
    const stow_offer_constraint *constraints;
} stow_subscription;

/* The special resources that a framework can be offered: agents with GPUs, and revocable
 * resources. */
typedef enum stow_framework_capability {
    STOW_FRAMEWORK_GPUS = 1,
    STOW_FRAMEWORK_REVOCABLE = 2,
} stow_framework_capability;

typedef struct stow_framework {
    uint32_t size;
    const char *id;
    const stow_subscription *roles;
    uint64_t capabilities; /* stow_framework_capability values, combined with | */
} stow_framework;

/* Adds an active framework. Fails with STOW_EEXIST if the id is taken. */
STOW_API stow_status stow_framework_add(stow_allocator *allocator, const stow_framework *framework,
                                        stow_error *err);
/* Replaces a framework's subscriptions and capabilities, including each `suppressed` flag. If the
 * framework leaves a role, what it holds there counts towards that role until the resources are
 * returned. */
STOW_API stow_status stow_framework_update(stow_allocator *allocator,
                                           const stow_framework *framework, stow_error *err);
/* Activates or deactivates a framework. An inactive framework receives no offers and loses its
 * filters, but keeps what it holds. */
STOW_API stow_status stow_framework_set_active(stow_allocator *allocator, const char *id,
                                               bool active, stow_error *err);
/* Removes a framework, and frees all the resources that it holds. */
STOW_API stow_status stow_framework_remove(stow_allocator *allocator, const char *id,
                                           stow_error *err);
/* Stops offers to a framework in one of its roles, or in all of them if `role` is NULL. Fails with
 * STOW_ENOENT if the framework is not subscribed to the role. */
STOW_API stow_status stow_framework_suppress(stow_allocator *allocator, const char *id,
                                             const char *role, stow_error *err);
/* Resumes offers to a framework in one of its roles, or in all of them if `role` is NULL. It also
 * removes the framework's filters in those roles. */
STOW_API stow_status stow_framework_revive(stow_allocator *allocator, const char *id,
                                           const char *role, stow_error *err);

/* Roles. A role exists for as long as something refers to it. Roles nest up to 30 deep. */

/* Sets a role's weight, from 0.001 to 65535. The default is 1. */
STOW_API stow_status stow_allocator_set_weight(stow_allocator *allocator, const char *role,
                                               double weight, stow_error *err);
/* Sets the quota of a top-level role other than "*". `guarantees` and `limits` are each scalars
 * like "cpus:4;mem:4096", or NULL for none. The resources that unmet guarantees need are withheld
 * from all other roles, but nothing is taken back. A limit stops offers only to the role itself:
 * the roles below it count towards the limit, but are not stopped by it. */
STOW_API stow_status stow_allocator_set_quota(stow_allocator *allocator, const char *role,
                                              const char *guarantees, const char *limits,
                                              stow_error *err);

/* Offers */

/* A range of numbers, such as ports. It includes both ends. */
typedef struct stow_offer_range {
    uint64_t first, last;
} stow_offer_range;

typedef enum stow_resource_flag {
    STOW_RESOURCE_REVOCABLE = 1,
} stow_resource_flag;

/* One resource in an offer: a scalar, ranges or a set. Later versions may add fields to this struct
 * and to stow_offer. */
typedef struct stow_offer_resource {
    const char *name;
    const char *role;               /* the role that it is reserved for, or NULL */
    const stow_offer_range *ranges; /* in ascending order; NULL for a scalar or a set */
    const char *const *items;       /* NULL for a scalar or ranges */
    /* the number of ranges or items, or a scalar's value in thousandths */
    int64_t count;
    uint64_t flags; /* stow_resource_flag values, combined with | */
} stow_offer_resource;

/* Everything that is on offer to one framework in one role on one agent. It replaces any earlier,
 * unanswered offer to that framework in that role on that agent. */
typedef struct stow_offer {
    const char *agent, *role;
    const stow_offer_resource *const *resources;
    size_t resource_count;
    const stow_offer_resource *const *added; /* the part that this cycle added */
    size_t added_count;
} stow_offer;

/* Receives one framework's offers, which are valid only until the callback returns. The callback
 * may call any function except stow_allocator_cycle(), stow_allocator_flush() and
 * stow_allocator_free(). If it removes an agent or a framework, the remaining offers of that agent
 * or to that framework are not delivered. */
typedef void stow_offer_callback(const char *framework, const stow_offer *const *offers,
                                 size_t count, void *context);

/* Runs the periodic allocation cycle over all agents, and calls `callback` once for each framework
 * that gets offers. If memory runs out, the offers that were already made stay valid and are
 * delivered. Fails with STOW_EBUSY inside a callback. */
STOW_API stow_status stow_allocator_cycle(stow_allocator *allocator, int64_t now_ms,
                                          stow_offer_callback *callback, void *context,
                                          stow_error *err);
/* Runs a cycle over the agents that were added or updated since the last cycle. The cycle covers
 * all agents if a framework was added, activated or revived. Call it after such changes to make
 * offers without waiting for the periodic cycle. */
STOW_API stow_status stow_allocator_flush(stow_allocator *allocator, int64_t now_ms,
                                          stow_offer_callback *callback, void *context,
                                          stow_error *err);
/* Pauses or resumes the allocator. While it is paused, cycles do nothing, and changes are not
 * recorded for stow_allocator_flush(). */
STOW_API void stow_allocator_set_paused(stow_allocator *allocator, bool paused);

/* Identifies what one framework holds in one role on one agent. */
typedef struct stow_offer_holder {
    const char *framework, *role, *agent;
} stow_offer_holder;

/* Answers the holder's whole offer. The framework keeps `used`, which may be NULL to decline
 * everything, and the rest becomes free.
 *
 * Unless `refuse_ms` is 0, no part of the rest is offered to the holder again for that long. A
 * negative value means 5 seconds. The filter lasts at most a year, and at least until the next
 * periodic cycle has ended.
 *
 * Fails with STOW_ENOENT if the holder has no offer, and with STOW_EINVAL if `used` exceeds the
 * offer. */
STOW_API stow_status stow_offer_answer(stow_allocator *allocator, stow_offer_holder holder,
                                       const char *used, int64_t now_ms, int64_t refuse_ms,
                                       stow_error *err);
/* Records that the holder uses resources without an offer, for example when an agent reconnects
 * with running tasks. The framework need not still be subscribed to the role. Fails with
 * STOW_EINVAL if the resources are not free, or are reserved for another role. */
STOW_API stow_status stow_allocator_claim(stow_allocator *allocator, stow_offer_holder holder,
                                          const char *resources, stow_error *err);
/* Frees resources that the holder was using. Fails with STOW_EINVAL if they exceed what it uses. */
STOW_API stow_status stow_allocator_release(stow_allocator *allocator, stow_offer_holder holder,
                                            const char *resources, stow_error *err);

/* Returns how much of a scalar resource an offer has, in thousandths, whether reserved or not. It
 * counts only revocable resources if `revocable` is true, and only the others if it is false. */
STOW_API int64_t stow_offer_scalar(const stow_offer *offer, const char *name, bool revocable);
/* Writes an offer's resources to `buffer` as text. Like snprintf(), it truncates the text to fit
 * `size` and returns the full length. */
STOW_API size_t stow_offer_format(const stow_offer *offer, char *buffer, size_t size);

#ifdef __cplusplus
}
#endif

#endif
