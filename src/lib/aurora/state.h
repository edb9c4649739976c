/* What stands behind stow_aurora, and the calls between its files.
 *
 * Hosts are the engine's nodes, and a configuration is a spec. Offers, modes and reservations
 * change too often to be part of a node's definition, so they are a column of our own that our
 * rules read. */
#ifndef LIB_AURORA_STATE_H
#define LIB_AURORA_STATE_H

#include "base/core/bits.h"
#include "base/core/error.h"
#include "base/core/heap.h"
#include "sched/engine/task_class.h"
#include "sched/plugins/plugins.h"
#include <stowplan/aurora.h>

#define MAX_TIME (INT64_C(1) << 62)

/* The parts of an offer. A task draws on five of them. */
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

/* One cache line. */
struct aurora_host {
    int64_t offer[DIMENSION_COUNT];
    uint32_t reserved_for; /* a group's serial, or 0 */
    uint8_t mode;
};

struct aurora_limit {
    const char *attribute;
    int64_t max_tasks;
};
ATOM_LAYOUT(struct aurora_limit, LINKS(attribute), NUMBERS(max_tasks));

/* An atom. */
struct aurora_config {
    const char *role;
    const void *job;
    LIST(struct requirement) values; /* the value constraints */
    LIST(struct aurora_limit) limits;
    int64_t needs[DIMENSION_COUNT]; /* with the overhead */
    int64_t tier, priority;
};
ATOM_LAYOUT(struct aurora_config, LINKS(role, job, values, limits), NUMBERS(needs, tier, priority));

struct aurora_slot {
    node_id host;
    int64_t expires;
    VEC(stow_aurora_task) victims;
};

/* It lasts as long as any task has its configuration. */
struct aurora_group {
    const struct aurora_config *config;
    const struct spec *spec;
    label_list labels;
    uint32_t serial;
    size_t members;
    task_id first_pending, last_pending;
    struct heap_entry due; /* while any task is pending */
    int64_t penalty;
    VEC(struct aurora_slot) slots;
    node_id reserved;
    struct heap_entry reservation; /* by its end */
};

struct aurora_task {
    struct aurora_group *group;
    int64_t pending_since;
    task_id previous, next; /* among its group's pending ones */
    bool is_preempting;
};

struct stow_aurora {
    struct cluster *cluster;
    struct atoms *atoms;
    stow_aurora_options options;
    const struct profile *profile;
    const char *job_key, *dedicated;
    VEC(struct aurora_host) hosts; /* by node, in whole blocks */
    VEC(uint64_t) offered;         /* the set of hosts with an offer */
    VEC(struct aurora_task) tasks; /* by the engine's id */
    struct map groups;             /* by configuration */
    struct heap due, reservations;
    VEC(stow_aurora_event) events;
    uint32_t group_serial;
    uint64_t draws;
    size_t atoms_after_collection;
};

/* The clauses of a spec, and the reasons of its filters, which begin as stow_aurora_veto_type does.
 */
enum aurora_clause {
    AURORA_CONFIG = 1, /* struct aurora_config */
    AURORA_DEDICATION, /* LIST(struct node_constraint) */
    AURORA_VALUES,     /* LIST(struct node_constraint) */
    AURORA_CLAUSE_COUNT
};

enum {
    AURORA_LACKS_OFFER = STOW_AURORA_VETO_RESERVED, /* or that */
};

static inline stow_aurora_task aurora_task_handle(const stow_aurora *a, task_id id)
{
    return (task_at(a->cluster, id)->arrival % UINT32_MAX + 1) << 32 | id;
}

/* NO_TASK if it is gone. */
static inline task_id aurora_task_from_handle(const stow_aurora *a, stow_aurora_task name)
{
    task_id id = (task_id)name;
    return id < a->cluster->tasks.count && task_at(a->cluster, id)->group &&
                   aurora_task_handle(a, id) == name
               ? id
               : NO_TASK;
}

/* aurora.c. Every public call begins with the first and ends with the second. */
stow_aurora *aurora_enter(stow_aurora *a);
stow_status aurora_leave(stow_aurora *a, stow_status status, stow_error *err);
/* False if one is out of range. */
bool aurora_read_resources(const stow_aurora_resources *from, int64_t *to);
stow_status aurora_check_time(int64_t now, stow_error *err);

/* profile.c */
const struct profile *aurora_profile(stow_aurora *a);
/* The lanes of `live` that no veto but one of resources could refuse. */
uint64_t aurora_pass_constraints(const struct task_class *class, const struct node_block *batch,
                                 uint64_t live);
extern const struct plugin aurora_limit_plugin;

/* hosts.c */
stow_status aurora_find_host(stow_aurora *a, const char *name, node_id *out, stow_error *err);
void aurora_drop_offer(stow_aurora *a, node_id host);

/* tasks.c */
stow_status aurora_find_task(const stow_aurora *a, stow_aurora_task name, bool must_be_pending,
                             task_id *out, stow_error *err);
/* Binds a pending task, which ends its group's reservation if it is there. */
stow_status aurora_assign(stow_aurora *a, task_id id, node_id host);
void aurora_group_release(struct aurora_group *group);

/* config.c */
stow_status aurora_read_config(stow_aurora *a, const stow_aurora_config *config,
                               const struct aurora_config **out, stow_error *err);
/* Fills in the spec and labels. */
stow_status aurora_make_spec(stow_aurora *a, struct aurora_group *group);

/* slots.c */
stow_status aurora_search_slots(stow_aurora *a, int64_t now);
/* For a task that has found no offer. */
stow_status aurora_claim_slot(stow_aurora *a, task_id id, int64_t now);
void aurora_end_reservation(stow_aurora *a, struct aurora_group *group);
void aurora_end_reservation_of_host(stow_aurora *a, node_id host);

#endif
