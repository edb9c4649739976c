/* The state of the Aurora scheduler (stowplan/aurora.h), and the functions that its files share.
 *
 * Hosts are the engine's nodes, and a task's configuration becomes a spec. Offers, maintenance
 * modes and reservations change too often to be part of a node's definition. They are kept in an
 * array here, which the profile's plugins read.
 *
 *   aurora    creating and freeing a scheduler
 *   call      the steps that all public calls share
 *   hosts     the public calls on hosts and offers
 *   tasks     the public calls on tasks, and the groups of pending tasks
 *   config    checking a task's configuration and making its spec
 *   profile   Aurora's filters and its order of offers, as plugins of the engine
 *   limit     the plugin for limit constraints
 *   schedule  attempts to launch tasks, and their backoff
 *   slots     preemption: finding and claiming slots, and reserving hosts
 *   vetoes    explaining why a task does not fit */
#ifndef LIB_AURORA_STATE_H
#define LIB_AURORA_STATE_H

#include "base/core/bits.h"
#include "base/core/error.h"
#include "base/core/heap.h"
#include "sched/engine/task_class.h"
#include "sched/plugins/plugins.h"
#include <stowplan/aurora.h>

#define MAX_TIME (INT64_C(1) << 62)

/* The resources in an offer. A task uses five of them: a revocable task may use the revocable CPU
 * and RAM instead of the ordinary ones. */
enum dimension {
    DIMENSION_CPU,
    DIMENSION_RAM,
    DIMENSION_DISK,
    DIMENSION_PORTS,
    DIMENSION_GPUS,
    DIMENSION_REVOCABLE_CPU,
    DIMENSION_REVOCABLE_RAM,
    DIMENSION_COUNT
};

/* The fast-changing state of a host. It fits in one cache line. */
struct aurora_host {
    int64_t offer[DIMENSION_COUNT];
    uint32_t reserved_for; /* the serial of the group that it is reserved for, or 0 */
    uint8_t mode;
};

/* A limit constraint. It is an atom. */
struct aurora_limit {
    const char *attribute;
    int64_t max_tasks;
};
ATOM_LAYOUT(struct aurora_limit, LINKS(attribute), NUMBERS(max_tasks));

/* A task's configuration. It is an atom, so equal configurations are the same pointer. */
struct aurora_config {
    const char *role;
    const void *job;
    LIST(struct requirement) values; /* the value constraints */
    LIST(struct aurora_limit) limits;
    int64_t needs[DIMENSION_COUNT]; /* including the executor's overhead */
    int64_t tier, priority;
};
ATOM_LAYOUT(struct aurora_config, LINKS(role, job, values, limits),
            NUMBERS(needs[0], needs[1], needs[2], needs[3], needs[4], needs[5], needs[6], tier,
                    priority));

/* A host, and the tasks there that a group could preempt. */
struct aurora_slot {
    node_id host;
    int64_t expires;
    VEC(stow_aurora_task) victims;
};

/* The tasks that have one configuration. A group exists for as long as it has any task. */
struct aurora_group {
    const struct aurora_config *config;
    const struct spec *spec;
    label_list labels;
    uint32_t serial;
    size_t members;
    task_id first_pending, last_pending;
    struct heap_entry due; /* in the heap by its next attempt, while any task is pending */
    /* The current backoff after failed attempts, in milliseconds. */
    int64_t penalty;
    VEC(struct aurora_slot) slots;
    node_id reserved_host;
    /* It is in the heap `reservations`, by its expiry, while `reserved_host` is reserved. */
    struct heap_entry reservation;
};

struct aurora_task {
    struct aurora_group *group;
    int64_t pending_since;
    task_id previous, next; /* in the list of its group's pending tasks */
    /* The task has been chosen as a victim, like Aurora's state PREEMPTING. */
    bool is_preempting;
};

struct stow_aurora {
    struct cluster *cluster;
    struct atoms *atoms;
    stow_aurora_options options;
    const struct profile *profile;
    /* Label keys: the one that names a task's job, and the hosts' attribute "dedicated". */
    const char *job_key, *dedicated;
    VEC(struct aurora_host) hosts; /* by node, in whole blocks */
    VEC(uint64_t) offered;         /* the set of hosts with an offer */
    VEC(struct aurora_task) tasks; /* by task id */
    struct map groups;             /* by configuration */
    struct heap due, reservations;
    VEC(stow_aurora_event) events;
    uint32_t group_serial;
    /* Counts the random numbers drawn, and breaks ties between groups that are due together. */
    uint64_t draws;
    size_t atoms_after_collection;
};

/* The indexes of a spec's clauses, which are the inputs of the profile's plugins. */
enum aurora_clause {
    AURORA_CONFIG = 1, /* struct aurora_config */
    AURORA_DEDICATION, /* LIST(struct node_constraint) */
    AURORA_VALUES,     /* LIST(struct node_constraint) */
    AURORA_CLAUSE_COUNT
};

enum {
    /* The filters' reasons are values of stow_aurora_veto_type. This one means that the host has no
     * offer, or is reserved for another group. */
    AURORA_LACKS_OFFER = STOW_AURORA_VETO_RESERVED,
};

/* Returns the public id of a task. It includes the task's arrival, so that it differs from the
 * public ids of earlier tasks that had the same task_id. */
static inline stow_aurora_task aurora_task_handle(const stow_aurora *a, task_id id)
{
    return (task_at(a->cluster, id)->arrival % UINT32_MAX + 1) << 32 | id;
}

/* Returns the task that has this public id, or NO_TASK if it is gone. */
static inline task_id aurora_task_from_handle(const stow_aurora *a, stow_aurora_task handle)
{
    task_id id = (task_id)handle;
    return id < a->cluster->tasks.count && task_at(a->cluster, id)->group &&
                   aurora_task_handle(a, id) == handle
               ? id
               : NO_TASK;
}

/* call.c. A public call begins with aurora_enter(), which frees unused atoms if a collection is
 * due. It ends with aurora_leave(), which writes the message if memory ran out. */
stow_aurora *aurora_enter(stow_aurora *a);
stow_status aurora_leave(stow_aurora *a, stow_status status, stow_error *err);
/* Copies the amounts to an array by dimension. Returns false if any of them is out of range. */
bool aurora_read_resources(const stow_aurora_resources *from, int64_t *to);
stow_status aurora_check_time(int64_t now, stow_error *err);

/* profile.c */
const struct profile *aurora_profile(stow_aurora *a);
/* Returns the nodes of `live` that pass the checks of dedication, constraints, limits and
 * maintenance. It ignores offers and reservations. */
uint64_t aurora_pass_constraints(const struct task_class *class, const struct node_block *block,
                                 uint64_t live);
extern const struct plugin aurora_limit_plugin;

/* hosts.c */
stow_status aurora_find_host(stow_aurora *a, const char *name, node_id *out, stow_error *err);
void aurora_drop_offer(stow_aurora *a, node_id host);

/* tasks.c */
stow_status aurora_find_task(const stow_aurora *a, stow_aurora_task handle, bool must_be_pending,
                             task_id *out, stow_error *err);
/* Binds a pending task. If the host is reserved for the task's group, the reservation ends. */
stow_status aurora_assign(stow_aurora *a, task_id id, node_id host);
void aurora_group_free(struct aurora_group *group);

/* Checks a public configuration, and makes it an atom. */
stow_status aurora_read_config(stow_aurora *a, const stow_aurora_config *config,
                               const struct aurora_config **out, stow_error *err);
/* Fills in the group's spec and labels from its configuration. */
stow_status aurora_make_spec(stow_aurora *a, struct aurora_group *group);

/* Finds slots for the groups that have none, and whose tasks have waited long enough. */
stow_status aurora_search_slots(stow_aurora *a, int64_t now);
/* Claims one of the group's slots, if any is still valid, for a task that has found no offer. */
stow_status aurora_claim_slot(stow_aurora *a, task_id id, int64_t now);
/* These end the reservation of a group or of a host, if there is one. */
void aurora_end_reservation(stow_aurora *a, struct aurora_group *group);
void aurora_end_reservation_of_host(stow_aurora *a, node_id host);

#endif
