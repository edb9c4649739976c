/* Nomad's nodes, jobs and allocations, reduced to what scheduling reads. Texts are atoms.
 * CPU is in MHz, memory and disk in MB, and times in nanoseconds. */
#ifndef NOMAD_OBJECTS_OBJECTS_H
#define NOMAD_OBJECTS_OBJECTS_H

#include "base/util/text.h"
#include "nomad/objects/compare.h"
#include "sched/engine/model.h"

enum {
    MAX_PORT = 65535,
    MAX_HOST_DEVICES = 4096, /* instances on one node */
};
#define NO_ALLOC_LIMIT INT32_MAX
#define MAX_NOMAD_AMOUNT (INT64_C(1) << 40)

struct nomad_size {
    int64_t cpu, memory, disk;
};

/* Nodes. The records before struct nomad_node are atoms. */

struct port_range {
    int64_t first, last;
};
ATOM_LAYOUT(struct port_range, NUMBERS(first, last));

struct host_address {
    const char *network, *address;
    LIST(struct port_range) reserved;
};
ATOM_LAYOUT(struct host_address, LINKS(network, address, reserved));

struct host_core {
    int64_t id, speed;
};
ATOM_LAYOUT(struct host_core, NUMBERS(id, speed));

struct device_group {
    const char *name; /* vendor/type/model */
    const char *vendor, *type, *model;
    const char *all_ids;   /* joined by commas */
    LIST(char) healthy;    /* the IDs of instances */
    label_list attributes; /* "${device.attr.X}" -> struct reading */
};
ATOM_LAYOUT(struct device_group, LINKS(name, vendor, type, model, all_ids, healthy, attributes));

struct hardware {
    LIST(struct host_core) cores; /* those that can be reserved, by ID */
    LIST(struct device_group) devices;
    struct nomad_size capacity; /* less what is reserved */
    struct port_range dynamic_ports;
};
ATOM_LAYOUT(struct hardware, LINKS(cores, devices),
            NUMBERS(capacity.cpu, capacity.memory, capacity.disk, dynamic_ports.first,
                    dynamic_ports.last));

struct host_volume {
    const char *name;
    int64_t is_read_only;
    int64_t is_dynamic; /* its claims are not in the input */
};
ATOM_LAYOUT(struct host_volume, LINKS(name), NUMBERS(is_read_only, is_dynamic));

/* What many nodes have in common, so that a rule judges it once for all of them. */
struct node_traits {
    const char *datacenter, *pool, *node_class;
    const char *state;  /* NULL if it takes allocations; else "down", "draining" and so on */
    LIST(char) drivers; /* the healthy ones */
    LIST(struct host_volume) volumes;
    LIST(char) network_modes;
    int64_t lacks_attributes, lacks_hardware; /* in the input */
};
ATOM_LAYOUT(struct node_traits,
            LINKS(datacenter, pool, node_class, state, drivers, volumes, network_modes),
            NUMBERS(lacks_attributes, lacks_hardware));

struct host {
    const struct node_traits *traits;
    const struct hardware *hardware;
    LIST(struct host_address) addresses;
    label_list targets; /* "${meta.rack}" and the like -> text */
};
ATOM_LAYOUT(struct host, LINKS(traits, hardware, addresses, targets));

/* Lists show a part of each node, so one may be put together from several inputs. */
struct nomad_node {
    const char *id, *name;
    const char *display_name; /* its name, with the start of its ID if another has the same */
    struct node_traits traits;
    struct hardware hardware;
    LIST(char) known_drivers;
    LIST(struct host_address) addresses;
    label_list attributes; /* with its meta */
    int64_t max_allocs;
    int64_t modify_index, attributes_index, hardware_index; /* -1 for a part that is not shown */
};

static inline bool node_is_lost(const struct nomad_node *node)
{
    return node->traits.state && text_is_one_of(node->traits.state, "down disconnected");
}

/* Jobs. The records before struct nomad_group are atoms. */

struct port_request {
    const char *label, *network;
    int64_t number; /* 0 for a dynamic port */
    int64_t ignores_collision;
};
ATOM_LAYOUT(struct port_request, LINKS(label, network), NUMBERS(number, ignores_collision));

struct device_request {
    const char *name;
    LIST(struct nomad_constraint) constraints;
    LIST(struct nomad_constraint) affinities;
    int64_t count;
};
ATOM_LAYOUT(struct device_request, LINKS(name, constraints, affinities), NUMBERS(count));

struct spread_target {
    const char *value;
    int64_t percent;
};
ATOM_LAYOUT(struct spread_target, LINKS(value), NUMBERS(percent));

struct spread_block {
    const char *attribute;
    LIST(struct spread_target) targets;
    int64_t weight;
};
ATOM_LAYOUT(struct spread_block, LINKS(attribute, targets), NUMBERS(weight));

struct task_size {
    const char *name;
    int64_t cpu, memory;
};
ATOM_LAYOUT(struct task_size, LINKS(name), NUMBERS(cpu, memory));

/* From a group's update, migrate, reschedule and disconnect blocks. It has no padding, so that two
 * can be compared whole. */
struct policies {
    int64_t update_parallel; /* 0 unless it is updated by a deployment */
    int64_t canaries, migrate_parallel;
    int64_t reschedules; /* in any interval; INT64_MAX if they are unlimited */
    int64_t reschedule_interval;
    int64_t has_lost_after, has_stop_after, replaces_disconnected;
};

struct nomad_group {
    const struct nomad_job *job;
    const char *name;
    const char *key; /* namespace/job.group */
    int64_t count;
    int64_t max_count; /* by its scaling policy; -1 if it has none */
    struct policies policies;
    struct nomad_size size;
    int64_t cores;
    LIST(struct task_size) tasks;
    LIST(struct nomad_constraint) constraints; /* its own, the implied ones, then its tasks' */
    LIST(struct nomad_constraint) affinities;
    LIST(struct spread_block) spreads;
    LIST(char) drivers;
    const char *network_mode;
    LIST(struct port_request) ports;
    LIST(struct device_request) devices;
    LIST(struct host_volume) volumes;
    LIST(struct host_volume) volumes_per_alloc; /* whose names take the allocation's index */
    const char *doubt;                          /* why it may not fit where we say it does */
    uint64_t digest;                            /* of all that cannot be updated in place */
    bool is_sticky, has_network, has_csi_volume;
    bool has_older_disconnect; /* a field that would keep an older server from replacing it */

    /* Memos */
    const struct spec *spec;
    label_list labels;
};

enum job_type {
    JOB_SERVICE,
    JOB_BATCH,
    JOB_SYSTEM,
    JOB_SYSBATCH,
    JOB_TYPE_COUNT
};

struct nomad_job {
    const char *key; /* namespace/job */
    const char *namespace, *pool;
    const char *region; /* or NULL */
    const char *origin; /* file:line */
    LIST(char) datacenters;
    LIST(struct nomad_constraint) constraints;
    struct nomad_group *groups;
    size_t group_count; /* 0 for an entry of a list of jobs */
    int64_t priority, version, modify_index;
    int64_t queued, running; /* allocations, as a list of jobs tells */
    /* An atom: a hash of each field that is set, ascending. Only of a job that is proposed. */
    const uint64_t *field_hashes;
    enum job_type type;
    bool is_stopped, is_dead;
    bool is_periodic, is_parameterized, is_dispatched;
};

/* Only its children run. */
static inline bool job_is_parent(const struct nomad_job *job)
{
    return job->is_periodic || job->is_parameterized;
}

static inline bool job_is_system(const struct nomad_job *job)
{
    return job->type == JOB_SYSTEM || job->type == JOB_SYSBATCH;
}

static inline bool job_is_batch(const struct nomad_job *job)
{
    return job->type == JOB_BATCH || job->type == JOB_SYSBATCH;
}

/* NULL if it has none of that name. `job` may be NULL. */
static inline struct nomad_group *job_group(const struct nomad_job *job, const char *name)
{
    for (size_t i = 0; job && i < job->group_count; i++)
        if (job->groups[i].name == name)
            return &job->groups[i];
    return NULL;
}

struct permissions {
    LIST(char) enabled; /* NULL for all */
    LIST(char) disabled;
};

struct nomad_namespace {
    const char *quota; /* or NULL */
    struct permissions drivers, network_modes;
};

enum deployment_status {
    DEPLOYMENT_RUNNING,
    DEPLOYMENT_PAUSED,
    DEPLOYMENT_FAILED,
    DEPLOYMENT_ENDED,
    DEPLOYMENT_UNKNOWN, /* the input shows only that it may have failed */
};

struct deployment {
    const char *id;
    LIST(char) unpromoted; /* the names of the groups that have canaries */
    int64_t create_index, modify_index, job_modify_index;
    enum deployment_status status;
};

/* Allocations */

enum item_type {
    ITEM_PORT,   /* of: the address; number: the port */
    ITEM_CORE,   /* number: its ID */
    ITEM_DEVICE, /* of: the device group's name; name: the instance's ID */
};

/* The item of a grant. An atom. */
struct holding {
    const char *of, *name;
    int64_t type, number;
};
ATOM_LAYOUT(struct holding, LINKS(of, name), NUMBERS(type, number));

enum client_status {
    CLIENT_ACTIVE,
    CLIENT_COMPLETE,
    CLIENT_FAILED,
    CLIENT_LOST,
};

enum plan_status {
    ALLOC_KEPT, /* as the input has it, or as the plan has placed it */
    ALLOC_UPDATED,
    ALLOC_STOPPED,
    ALLOC_EVICTED,
    ALLOC_UNPLACED, /* for a node */
    ALLOC_DROPPED,  /* it was planned, and then was not needed */
};

struct nomad_alloc {
    struct job_record *job_record;
    const char *id; /* NULL for one that the plan makes */
    const char *group_name;
    struct nomad_group *group; /* in the version of the job that it runs; NULL if not shown */
    int64_t index;
    task_id task;
    node_id node; /* where it is or was, or where a system job wants it; else NO_NODE */
    enum plan_status plan_status;
    bool is_canary;

    /* Of one in the input: */
    bool is_stopping, is_migrating, has_successor, has_size;
    bool is_pending, is_disconnected; /* two kinds of CLIENT_ACTIVE */
    bool is_unhealthy, has_preempted;
    bool found_no_node; /* at the last try to reschedule it */
    enum client_status status;
    const char *node_id, *deployment_id;
    LIST(int64_t) rescheduled_at; /* those that it replaced */
    int64_t modified_at;
    struct nomad_size size;
    LIST(struct grant) grants;
    LIST(char) penalty_nodes; /* the IDs of nodes where it, or those it replaced, failed */
    int64_t modify_index, job_version;

    /* Of one that the plan makes or evicts: */
    bool affects_verdict;      /* toward the verdict */
    bool needs_our_preemption; /* only our own preemption finds it a node */
    bool nomad_may_overfill;   /* Nomad may keep choosing a node that it would overfill */
    const struct obstacle *obstacle;
    struct nomad_alloc *predecessor; /* whose place it takes */
    struct nomad_alloc *successor, *preemptor;
    const struct alloc_metric *metric; /* why it waits */
};

/* A job, with its allocations of every version. */
struct job_record {
    const char *key;
    uint64_t sort_index;                 /* its place among all, by key */
    const struct nomad_job *job;         /* the newest version that is known, or NULL */
    const struct nomad_job *stored;      /* the same, before any proposal */
    const struct deployment *deployment; /* once the world is built: of `job`, and not ended */
    bool has_disconnected, has_failed;   /* some of its allocations in the input */
    bool has_own_entry; /* the input has the job itself, and not only its allocations */
    bool is_proposed, is_waiting;
    bool is_complete; /* as the input has it, it lacks nothing */
    VEC(struct nomad_alloc *) allocs;
    VEC(struct nomad_alloc *) to_place; /* what the plan is to place, in order */
    uint64_t departures_at_last_try;    /* the plan's count of departures at the last try */
};

#endif
