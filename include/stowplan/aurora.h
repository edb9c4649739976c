/* A task scheduler that lives on offers, with tiers and preemption, as Aurora's does.
 *
 * The rules of stowplan.h hold: inputs are copied, a call that fails changes nothing, `err` may be
 * NULL, and `size` is a struct's sizeof. Lists end with an entry whose first field is NULL. Times
 * are milliseconds from 0 to 2^62, on any clock that does not go back. Structs with no `size`,
 * results too, never change. */
#ifndef STOWPLAN_AURORA_H
#define STOWPLAN_AURORA_H

#include <stdbool.h>
#include <stowplan/stowplan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_aurora stow_aurora;

/* Each from 0 to 2^40. */
typedef struct stow_aurora_resources {
    int64_t cpu_milli, ram_mb, disk_mb, ports, gpus;
} stow_aurora_resources;

/* Among offers of one mode, which is tried first: the one on the host in the lowest slot, which is
 * the order of adding until a host is removed; or the one with the least of something. */
typedef enum stow_aurora_order {
    STOW_AURORA_BY_HOST = 0,
    STOW_AURORA_BY_CPU = 1,
    STOW_AURORA_BY_RAM = 2,
    STOW_AURORA_BY_DISK = 3,
    STOW_AURORA_BY_REVOCABLE_CPU = 4,
} stow_aurora_order;

/* For the numbers, 0 stands for the default. */
typedef struct stow_aurora_options {
    uint32_t size;
    stow_aurora_order offer_order;
    stow_aurora_resources overhead; /* of the executor, on top of each task */
    bool has_revocable_ram;         /* revocable tasks draw on that too, and not only on CPU */
    uint64_t seed;
    uint32_t batch_size;         /* tasks in one attempt: 5 */
    int64_t preemption_delay_ms; /* how long a task is pending before a slot is sought: 3 minutes */
    int64_t slot_hold_ms;        /* 5 minutes */
    int64_t reservation_ms;      /* 3 minutes */
} stow_aurora_options;

/* `opts` may be NULL. `*out` is NULL on failure. */
STOW_API stow_status stow_aurora_create(stow_aurora **out, const stow_aurora_options *opts,
                                        stow_error *err);
STOW_API void stow_aurora_free(stow_aurora *aurora);

/* Hosts and offers */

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

/* Adds a host, or replaces the one of the same name, which keeps its tasks and its offer. */
STOW_API stow_status stow_aurora_host_put(stow_aurora *aurora, const stow_aurora_host *host,
                                          stow_error *err);
/* STOW_EBUSY while it has tasks. */
STOW_API stow_status stow_aurora_host_remove(stow_aurora *aurora, const char *name,
                                             stow_error *err);

typedef struct stow_aurora_offer {
    stow_aurora_resources resources;
    int64_t revocable_cpu_milli, revocable_ram_mb;
} stow_aurora_offer;

/* A host has one offer, which this replaces; NULL withdraws it. One launch uses it up. */
STOW_API stow_status stow_aurora_offer_put(stow_aurora *aurora, const char *host,
                                           const stow_aurora_offer *offer, stow_error *err);

/* Tasks */

typedef enum stow_aurora_tier {
    STOW_AURORA_TIER_PREEMPTIBLE = 0,
    STOW_AURORA_TIER_PREFERRED = 1,
    STOW_AURORA_TIER_REVOCABLE = 2, /* also preemptible */
} stow_aurora_tier;

/* With `values`, which end with NULL, the host must have one of them, or if `negated`, none. The
 * attribute "dedicated" takes one value: the job's role or "*", and optionally "/" and more.
 * If `values` is NULL it is a limit on the job's tasks for each value of the attribute. */
typedef struct stow_aurora_constraint {
    const char *attribute;
    const char *const *values;
    bool negated;
    uint32_t limit;
} stow_aurora_constraint;

/* Pending tasks with the same configuration are a group. */
typedef struct stow_aurora_config {
    uint32_t size;
    const char *role, *environment, *name; /* the job's key */
    stow_aurora_resources resources;
    const stow_aurora_constraint *constraints;
    stow_aurora_tier tier;
    int32_t priority;
} stow_aurora_config;

/* Never 0. */
typedef uint64_t stow_aurora_task;

/* Adds `count` pending tasks, and writes their ids to `out`, which may be NULL. */
STOW_API stow_status stow_aurora_tasks_add(stow_aurora *aurora, const stow_aurora_config *config,
                                           size_t count, int64_t now_ms, stow_aurora_task *out,
                                           stow_error *err);
/* Records that a pending task runs on the host already. The offer there is left alone. */
STOW_API stow_status stow_aurora_task_bind(stow_aurora *aurora, stow_aurora_task task,
                                           const char *host, stow_error *err);
/* Call when it has ended, or is no longer wanted. */
STOW_API stow_status stow_aurora_task_remove(stow_aurora *aurora, stow_aurora_task task,
                                             stow_error *err);

/* Scheduling */

typedef enum stow_aurora_action {
    STOW_AURORA_LAUNCH = 0,     /* accept the host's offer for the task */
    STOW_AURORA_PREEMPT = 1,    /* kill the task; its host is now reserved for another group */
    STOW_AURORA_SLOT_FOUND = 2, /* nothing to do yet: the task's group could preempt on the host */
} stow_aurora_action;

typedef struct stow_aurora_event {
    stow_aurora_action action;
    stow_aurora_task task;
    const char *host;
    stow_aurora_task preemptor; /* for STOW_AURORA_PREEMPT, a task of that group; otherwise 0 */
} stow_aurora_event;

/* Lent until the next of the three calls below, or until a host is removed. If memory runs out in
 * one of them, it has what was done until then. */
typedef struct stow_aurora_events {
    const stow_aurora_event *at;
    size_t count;
} stow_aurora_events;

/* Makes at most `max_attempts` attempts, for the groups that are due. An attempt puts a batch of a
 * group's tasks on the first offers that fit, and with any that is left, claims a slot. A group is
 * due 1 ms after it begins or has a success, and after a failure waits from 1 to 60 seconds. */
STOW_API stow_status stow_aurora_schedule(stow_aurora *aurora, int64_t now_ms, size_t max_attempts,
                                          stow_aurora_events *out, stow_error *err);
/* One attempt for the group of a pending task, due or not. */
STOW_API stow_status stow_aurora_attempt(stow_aurora *aurora, stow_aurora_task task, int64_t now_ms,
                                         stow_aurora_events *out, stow_error *err);
/* Seeks hosts where tasks that have waited long enough could preempt. Aurora does it once a minute.
 */
STOW_API stow_status stow_aurora_search_slots(stow_aurora *aurora, int64_t now_ms,
                                              stow_aurora_events *out, stow_error *err);
/* When the next group is due; INT64_MAX if no task is pending. */
STOW_API int64_t stow_aurora_next_due(const stow_aurora *aurora);

/* Vetoes */

typedef enum stow_aurora_veto_type {
    STOW_AURORA_VETO_DEDICATED = 0,
    STOW_AURORA_VETO_MAINTENANCE = 1,
    STOW_AURORA_VETO_CONSTRAINT = 2,
    STOW_AURORA_VETO_LIMIT = 3,
    STOW_AURORA_VETO_RESOURCES = 4,
    STOW_AURORA_VETO_RESERVED = 5, /* the task would fit, but another group has preempted here */
} stow_aurora_veto_type;

/* A static veto holds for as long as the offer and the host stay as they are. */
typedef enum stow_aurora_veto_group {
    STOW_AURORA_VETOES_EMPTY = 0,
    STOW_AURORA_VETOES_STATIC = 1,
    STOW_AURORA_VETOES_DYNAMIC = 2,
} stow_aurora_veto_group;

typedef struct stow_aurora_veto {
    stow_aurora_veto_type type;
    int32_t score;
    const char *subject; /* the attribute, the mode, the resource or the host */
} stow_aurora_veto;

/* Only the first step that objects is reported, and only that of resources can object twice. */
typedef struct stow_aurora_veto_list {
    const char *host; /* NULL if no host has an offer. The texts are lent until the next call. */
    stow_aurora_veto_group group;
    size_t count;
    stow_aurora_veto at[5];
} stow_aurora_veto_list;

/* Why a task cannot have the host's offer, which is empty if there is none. With a NULL host, the
 * nearest fit: of all offers, that with the lowest sum of scores. */
STOW_API stow_status stow_aurora_vetoes(stow_aurora *aurora, stow_aurora_task task,
                                        const char *host, stow_aurora_veto_list *out,
                                        stow_error *err);

#ifdef __cplusplus
}
#endif

#endif
