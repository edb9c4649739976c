/* A task scheduler that places tasks on offers, with tiers and preemption, as Apache Aurora does.
 *
 * Tell the scheduler about hosts, their offers and tasks, then call stow_aurora_schedule() and act
 * on the events that it returns. Pending tasks that have the same configuration form a group, and
 * are scheduled together. Preemption takes two steps. A periodic search finds slots: a slot is a
 * host, with the tasks there whose eviction would make room for a pending task. When a group later
 * finds no offer, it claims one of its slots, which preempts those tasks and reserves the host for
 * the group.
 *
 * The conventions of stowplan.h apply: inputs are copied, a call that fails changes nothing, `err`
 * may be NULL, and `size` is a struct's sizeof. A list ends with an entry whose first field is
 * NULL. A call that names an unknown host or task fails with STOW_ENOENT. Times are in milliseconds
 * from 0 to 2^62, on any clock that does not go back. Structs that have no `size` field, including
 * results, will never change. */
#ifndef STOWPLAN_AURORA_H
#define STOWPLAN_AURORA_H

#include <stdbool.h>
#include <stowplan/stowplan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_aurora stow_aurora;

/* Amounts of resources, each from 0 to 2^40. */
typedef struct stow_aurora_resources {
    int64_t cpu_milli, ram_mb, disk_mb, ports, gpus;
} stow_aurora_resources;

/* Which offer is tried first, among hosts that have the same maintenance mode. STOW_AURORA_BY_HOST
 * takes the hosts in the order in which they were added; a host that is added after a removal takes
 * the removed host's place. The other orders take first the offer that has the least of the named
 * resource. */
typedef enum stow_aurora_order {
    STOW_AURORA_BY_HOST = 0,
    STOW_AURORA_BY_CPU = 1,
    STOW_AURORA_BY_RAM = 2,
    STOW_AURORA_BY_DISK = 3,
    STOW_AURORA_BY_REVOCABLE_CPU = 4,
} stow_aurora_order;

/* The scheduler's settings. A batch size or a duration of 0 means its default. */
typedef struct stow_aurora_options {
    uint32_t size;
    stow_aurora_order offer_order;
    stow_aurora_resources overhead; /* what the executor adds to each task's resources */
    bool has_revocable_ram;         /* revocable tasks use revocable RAM as well as revocable CPU */
    /* Seeds the random part of the delay after a failed attempt. */
    uint64_t seed;
    uint32_t batch_size; /* the most tasks that one attempt launches; default 5 */
    /* How long a task must be pending before a slot is sought for it. The default is 3 minutes. */
    int64_t preemption_delay_ms;
    int64_t slot_hold_ms;   /* how long a slot can be claimed; default 5 minutes */
    int64_t reservation_ms; /* how long a claimed host stays reserved; default 3 minutes */
} stow_aurora_options;

/* Creates a scheduler with no hosts or tasks. `opts` may be NULL for the defaults. `*out` is NULL
 * on failure. */
STOW_API stow_status stow_aurora_create(stow_aurora **out, const stow_aurora_options *opts,
                                        stow_error *err);
/* Frees a scheduler, which may be NULL. */
STOW_API void stow_aurora_free(stow_aurora *aurora);

/* Hosts and offers */

/* A host's maintenance mode. Hosts that are scheduled for maintenance are tried last, and hosts
 * that are draining or drained take no tasks. */
typedef enum stow_aurora_mode {
    STOW_AURORA_MODE_NONE = 0,
    STOW_AURORA_MODE_SCHEDULED = 1,
    STOW_AURORA_MODE_DRAINING = 2,
    STOW_AURORA_MODE_DRAINED = 3,
} stow_aurora_mode;

typedef struct stow_aurora_host {
    uint32_t size;
    const char *name;
    const stow_label *attributes; /* a key may have several values */
    stow_aurora_mode mode;
} stow_aurora_host;

/* Adds a host, or replaces the host of the same name. A replaced host keeps its tasks and its
 * offer. */
STOW_API stow_status stow_aurora_host_put(stow_aurora *aurora, const stow_aurora_host *host,
                                          stow_error *err);
/* Removes a host. Fails with STOW_EBUSY while the host has tasks. */
STOW_API stow_status stow_aurora_host_remove(stow_aurora *aurora, const char *name,
                                             stow_error *err);

typedef struct stow_aurora_offer {
    stow_aurora_resources resources;
    int64_t revocable_cpu_milli, revocable_ram_mb;
} stow_aurora_offer;

/* Replaces a host's offer, or withdraws it if `offer` is NULL. A host has at most one offer, and
 * launching one task uses up the whole offer. */
STOW_API stow_status stow_aurora_offer_put(stow_aurora *aurora, const char *host,
                                           const stow_aurora_offer *offer, stow_error *err);

/* Tasks */

/* A preferred task may preempt any task that is not preferred. If two tasks are both preferred, or
 * neither is, one may preempt the other only if it has the same role and a higher priority. */
typedef enum stow_aurora_tier {
    STOW_AURORA_TIER_PREEMPTIBLE = 0,
    STOW_AURORA_TIER_PREFERRED = 1,
    STOW_AURORA_TIER_REVOCABLE = 2, /* preemptible, and runs on revocable resources */
} stow_aurora_tier;

/* A constraint on an attribute of the host, of one of two kinds.
 *
 * A value constraint has `values`, which end with NULL. The host must have one of the values, or
 * none of them if `negated` is set. The attribute "dedicated" takes exactly one value: the job's
 * role or "*", optionally followed by "/" and a name.
 *
 * A limit constraint has NULL for `values`. At most `limit` of the job's tasks may run on the hosts
 * that share one value of the attribute. */
typedef struct stow_aurora_constraint {
    const char *attribute;
    const char *const *values;
    bool negated;
    uint32_t limit;
} stow_aurora_constraint;

/* The configuration of a task. Pending tasks that have the same configuration form a group. */
typedef struct stow_aurora_config {
    uint32_t size;
    const char *role, *environment, *name; /* together they identify the job */
    stow_aurora_resources resources;
    const stow_aurora_constraint *constraints;
    stow_aurora_tier tier;
    int32_t priority;
} stow_aurora_config;

/* The id of a task. It is never 0. */
typedef uint64_t stow_aurora_task;

/* Adds `count` pending tasks, and writes their ids to `out`, which may be NULL. */
STOW_API stow_status stow_aurora_tasks_add(stow_aurora *aurora, const stow_aurora_config *config,
                                           size_t count, int64_t now_ms, stow_aurora_task *out,
                                           stow_error *err);
/* Records that a pending task already runs on the host. The host's offer does not change. Fails
 * with STOW_EINVAL if the task is not pending. */
STOW_API stow_status stow_aurora_task_bind(stow_aurora *aurora, stow_aurora_task task,
                                           const char *host, stow_error *err);
/* Removes a task. Call it when the task has ended or is no longer wanted. */
STOW_API stow_status stow_aurora_task_remove(stow_aurora *aurora, stow_aurora_task task,
                                             stow_error *err);

/* Scheduling */

/* What the caller must do about an event. */
typedef enum stow_aurora_action {
    STOW_AURORA_LAUNCH = 0,     /* accept the host's offer for the task */
    STOW_AURORA_PREEMPT = 1,    /* kill the task; its host is now reserved for another group */
    STOW_AURORA_SLOT_FOUND = 2, /* nothing to do yet: the task's group could preempt on the host */
} stow_aurora_action;

typedef struct stow_aurora_event {
    stow_aurora_action action;
    stow_aurora_task task;
    const char *host;
    /* For STOW_AURORA_PREEMPT, a task of the group that the host is reserved for. Otherwise 0. */
    stow_aurora_task preemptor;
} stow_aurora_event;

/* The events of one call. They are valid until the next call of stow_aurora_schedule(),
 * stow_aurora_attempt() or stow_aurora_search_slots(), or until a host is removed. If one of those
 * calls runs out of memory, the events describe what it had done by then. */
typedef struct stow_aurora_events {
    const stow_aurora_event *at;
    size_t count;
} stow_aurora_events;

/* Makes at most `max_attempts` attempts for the groups that are due. An attempt launches a batch of
 * one group's tasks on the first offers that fit. If a task finds no offer, the group claims one of
 * its slots.
 *
 * A group is due 1 ms after its first task is added, and 1 ms after an attempt that launches a
 * task. After a failed attempt it backs off for 1 to 60 seconds. */
STOW_API stow_status stow_aurora_schedule(stow_aurora *aurora, int64_t now_ms, size_t max_attempts,
                                          stow_aurora_events *out, stow_error *err);
/* Makes one attempt for the group of a pending task, whether or not the group is due. */
STOW_API stow_status stow_aurora_attempt(stow_aurora *aurora, stow_aurora_task task, int64_t now_ms,
                                         stow_aurora_events *out, stow_error *err);
/* Searches for slots for the tasks that have been pending long enough. Aurora runs this search once
 * a minute. */
STOW_API stow_status stow_aurora_search_slots(stow_aurora *aurora, int64_t now_ms,
                                              stow_aurora_events *out, stow_error *err);
/* Returns the time at which the next group is due, or INT64_MAX if no task is pending. */
STOW_API int64_t stow_aurora_next_due(const stow_aurora *aurora);

/* Vetoes */

/* A veto is a reason why a task cannot use a host's offer. */
typedef enum stow_aurora_veto_type {
    STOW_AURORA_VETO_DEDICATED = 0,
    STOW_AURORA_VETO_MAINTENANCE = 1,
    STOW_AURORA_VETO_CONSTRAINT = 2,
    STOW_AURORA_VETO_LIMIT = 3,
    STOW_AURORA_VETO_RESOURCES = 4,
    STOW_AURORA_VETO_RESERVED = 5, /* the task would fit, but another group has preempted here */
} stow_aurora_veto_type;

/* The kind of a list of vetoes. A static veto holds for as long as the offer and the host stay
 * unchanged. A dynamic veto (a limit or a reservation) also depends on other tasks. */
typedef enum stow_aurora_veto_group {
    STOW_AURORA_VETOES_EMPTY = 0,
    STOW_AURORA_VETOES_STATIC = 1,
    STOW_AURORA_VETOES_DYNAMIC = 2,
} stow_aurora_veto_group;

typedef struct stow_aurora_veto {
    stow_aurora_veto_type type;
    /* The higher the score, the farther the task is from fitting. */
    int32_t score;
    const char *subject; /* the attribute, the mode, the resource or the host */
} stow_aurora_veto;

/* The vetoes of one host. The checks run in the order of stow_aurora_veto_type, and only the first
 * check that fails is reported. Only the check of resources can give several vetoes, one for each
 * resource. The strings are valid until the next call on the scheduler. */
typedef struct stow_aurora_veto_list {
    const char *host; /* NULL if no host has an offer */
    stow_aurora_veto_group group;
    size_t count;
    stow_aurora_veto at[5];
} stow_aurora_veto_list;

/* Reports why a pending task cannot use the host's offer. A host that has no offer counts as
 * offering nothing. If `host` is NULL, it reports the nearest fit: the offer whose vetoes have the
 * lowest sum of scores. */
STOW_API stow_status stow_aurora_vetoes(stow_aurora *aurora, stow_aurora_task task,
                                        const char *host, stow_aurora_veto_list *out,
                                        stow_error *err);

#ifdef __cplusplus
}
#endif

#endif
