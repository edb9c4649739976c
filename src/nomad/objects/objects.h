/* Nomad's nodes, jobs and allocations, reduced to what scheduling reads. A "group" is a task group.
 * Strings are atoms. CPU is in MHz, memory and disk are in MB, and times are in nanoseconds. */
#ifndef NOMAD_OBJECTS_OBJECTS_H
#define NOMAD_OBJECTS_OBJECTS_H

#include "base/util/text.h"
#include "nomad/objects/compare.h"
#include "sched/engine/model.h"

enum {
    MAX_PORT = 65535,
    MAX_HOST_DEVICES = 4096, /* device instances on one node */
};
#define NO_ALLOC_LIMIT INT32_MAX
#define MAX_NOMAD_AMOUNT (INT64_C(1) << 40)

struct nomad_size {
    int64_t cpu, memory, disk;
};

/* Nodes */

struct port_range {
    int64_t first, last;
};
ATOM_LAYOUT(struct port_range, NUMBERS(first, last));

/* An IP address of a node, in one host network. */
struct host_address {
    const char *network, *address;
    LIST(struct port_range) reserved;
};
ATOM_LAYOUT(struct host_address, LINKS(network, address, reserved));

struct host_core {
    int64_t id, speed;
};
ATOM_LAYOUT(struct host_core, NUMBERS(id, speed));

/* The devices of one model on a node. */
struct device_group {
    const char *name; /* vendor/type/model */
    const char *vendor, *type, *model;
    const char *all_ids;   /* the IDs of all instances, joined by commas */
    LIST(char) healthy;    /* the IDs of the healthy instances */
    label_list attributes; /* "${device.attr.X}" -> struct device_attribute */
};
ATOM_LAYOUT(struct device_group, LINKS(name, vendor, type, model, all_ids, healthy, attributes));

struct hardware {
    LIST(struct host_core) cores; /* the reservable cores, sorted by ID */
    LIST(struct device_group) devices;
    struct nomad_size capacity; /* excluding the client's reserved resources */
    struct port_range dynamic_ports;
};
ATOM_LAYOUT(struct hardware, LINKS(cores, devices),
            NUMBERS(capacity.cpu, capacity.memory, capacity.disk, dynamic_ports.first,
                    dynamic_ports.last));

struct host_volume {
    const char *name;
    int64_t is_read_only;
    int64_t is_dynamic; /* the input does not show the claims on a dynamic volume */
};
ATOM_LAYOUT(struct host_volume, LINKS(name), NUMBERS(is_read_only, is_dynamic));

/* The properties that many nodes have in common. Such nodes share one atom, so a filter checks it
 * once for all of them. */
struct node_traits {
    const char *datacenter, *pool, *node_class;
    /* NULL if the node accepts allocations; else "down", "draining" and so on. */
    const char *state;
    LIST(char) drivers; /* the healthy drivers */
    LIST(struct host_volume) volumes;
    LIST(char) network_modes;
    int64_t lacks_attributes, lacks_hardware; /* the input does not show them */
};
ATOM_LAYOUT(struct node_traits,
            LINKS(datacenter, pool, node_class, state, drivers, volumes, network_modes),
            NUMBERS(lacks_attributes, lacks_hardware));

/* Everything that the plugins read about a node. It is the value of the node's first label. */
struct host {
    const struct node_traits *traits;
    const struct hardware *hardware;
    LIST(struct host_address) addresses;
    label_list targets; /* "${meta.rack}" and the like -> text */
};
ATOM_LAYOUT(struct host, LINKS(traits, hardware, addresses, targets));

/* A node as it was read. Each of Nomad's lists shows only a part of a node, so a node may be merged
 * from several inputs. */
struct nomad_node {
    const char *id, *name;
    const char *display_name; /* the name, plus the start of the ID if the name is not unique */
    struct node_traits traits;
    struct hardware hardware;
    /* All the drivers that the node reports, healthy or not. */
    LIST(char) known_drivers;
    LIST(struct host_address) addresses;
    label_list attributes; /* including the meta */
    int64_t max_allocs;
    /* The ModifyIndex of the copy that each part came from, or -1 if no copy had that part.
     * `hardware_index` is twice that, plus 1 if the copy had the processor topology, so that the
     * more detailed of two equally new copies wins. */
    int64_t modify_index, attributes_index, hardware_index;
};

static inline bool node_is_lost(const struct nomad_node *node)
{
    return node->traits.state && text_is_one_of(node->traits.state, "down disconnected");
}

/* Jobs */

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

/* The settings of a group's update, migrate, reschedule and disconnect blocks. The struct has no
 * padding, so that memcmp() can compare two. */
struct group_policies {
    int64_t update_parallel; /* max_parallel; 0 if updates use no deployment */
    int64_t canaries, migrate_parallel;
    int64_t reschedules; /* attempts in each interval; INT64_MAX if unlimited */
    int64_t reschedule_interval;
    int64_t has_lost_after, has_stop_after, replaces_disconnected;
};

struct nomad_group {
    const struct nomad_job *job;
    const char *name;
    const char *key; /* namespace/job.group */
    int64_t count;
    int64_t max_count; /* from the scaling policy; -1 if there is none */
    struct group_policies policies;
    struct nomad_size size;
    int64_t cores;
    LIST(struct task_size) tasks;
    LIST(struct nomad_constraint) constraints; /* the group's, the implicit ones, then the tasks' */
    LIST(struct nomad_constraint) affinities;
    LIST(struct spread_block) spreads;
    LIST(char) drivers;
    const char *network_mode;
    LIST(struct port_request) ports;
    LIST(struct device_request) devices;
    LIST(struct host_volume) volumes;
    LIST(struct host_volume) volumes_per_alloc; /* the allocation's index is added to their names */
    /* Why a placement of this group is uncertain, or NULL. */
    const char *doubt;
    /* A hash of the fields that cannot be updated in place. */
    uint64_t digest;
    bool is_sticky, has_network, has_csi_volume;
    bool has_legacy_disconnect; /* has a field that stops a server before 1.10 from replacing it */

    /* Cached by translate.c. */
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
    size_t group_count; /* 0 if the job is known only from a list of jobs */
    int64_t priority, version, modify_index;
    int64_t queued, running; /* numbers of allocations, from a list of jobs */
    /* A sorted array, as an atom, with a hash of each field that is set. Only a proposed job and
     * the other versions of it have one. */
    const uint64_t *field_hashes;
    enum job_type type;
    bool is_stopped, is_dead;
    bool is_periodic, is_parameterized, is_dispatched;
};

/* Returns whether the job only launches child jobs, and has no allocations itself. */
static inline bool job_is_parent(const struct nomad_job *job)
{
    return job->is_periodic || job->is_parameterized;
}

/* Returns whether the job runs once on each node, as system and sysbatch jobs do. */
static inline bool job_is_system(const struct nomad_job *job)
{
    return job->type == JOB_SYSTEM || job->type == JOB_SYSBATCH;
}

static inline bool job_is_batch(const struct nomad_job *job)
{
    return job->type == JOB_BATCH || job->type == JOB_SYSBATCH;
}

/* Returns the job's group with this name, or NULL. `job` may be NULL. */
static inline struct nomad_group *job_group(const struct nomad_job *job, const char *name)
{
    for (size_t i = 0; job && i < job->group_count; i++)
        if (job->groups[i].name == name)
            return &job->groups[i];
    return NULL;
}

struct allow_list {
    LIST(char) enabled; /* NULL allows everything that is not disabled */
    LIST(char) disabled;
};

struct nomad_namespace {
    const char *quota; /* or NULL */
    struct allow_list drivers, network_modes;
};

enum deployment_status {
    DEPLOYMENT_RUNNING,
    DEPLOYMENT_PAUSED,
    DEPLOYMENT_FAILED,
    DEPLOYMENT_ENDED,
    DEPLOYMENT_UNKNOWN, /* the input lacks the deployment, but suggests that it may have failed */
};

struct deployment {
    const char *id;
    LIST(char) unpromoted; /* the names of the groups whose canaries are not yet promoted */
    int64_t create_index, modify_index, job_modify_index;
    enum deployment_status status;
};

/* Allocations */

enum item_type {
    ITEM_PORT,   /* `owner` is the IP address, and `number` is the port */
    ITEM_CORE,   /* `number` is the core's ID */
    ITEM_DEVICE, /* `owner` is the device group's name, and `name` is the instance's ID */
};

/* A port, core or device that is assigned to an allocation. It is the item of a struct grant. */
struct assigned_item {
    const char *owner, *name;
    int64_t type, number;
};
ATOM_LAYOUT(struct assigned_item, LINKS(owner, name), NUMBERS(type, number));

/* An allocation's ClientStatus. CLIENT_ACTIVE covers pending, running and unknown. */
enum client_status {
    CLIENT_ACTIVE,
    CLIENT_COMPLETE,
    CLIENT_FAILED,
    CLIENT_LOST,
};

/* What the plan has done with an allocation. */
enum plan_status {
    ALLOC_KEPT, /* unchanged from the input, or placed by the plan */
    ALLOC_UPDATED,
    ALLOC_STOPPED,
    ALLOC_EVICTED,
    ALLOC_UNPLACED, /* still needs a node */
    ALLOC_DROPPED,  /* was added by the plan, and then was not needed */
};

struct nomad_alloc {
    struct job_record *job_record;
    const char *id; /* NULL for an allocation that the plan adds */
    const char *group_name;
    struct nomad_group *group; /* from the job version that it runs; NULL if the input lacks that */
    int64_t index;
    task_id task;
    node_id node; /* its current or last node, or a system job's target; else NO_NODE */
    enum plan_status plan_status;
    bool is_canary;

    /* The members from here to `job_version` are read from the input. `is_stopping` means that the
     * DesiredStatus is stop or evict, and `has_successor` that there is a NextAllocation. */
    bool is_stopping, is_migrating, has_successor, has_size;
    bool is_pending, is_disconnected; /* two kinds of CLIENT_ACTIVE */
    bool is_unhealthy, has_preempted;
    /* Some task waits to be restarted, or has yet to start. Any other that runs, such as a sidecar,
     * makes the ClientStatus "running". */
    bool has_restarting_task, has_unstarted_task;
    bool found_no_node; /* the last attempt to reschedule it found no node */
    enum client_status status;
    const char *node_id, *deployment_id;
    LIST(int64_t) rescheduled_at; /* when each of its predecessors was rescheduled */
    int64_t modified_at;
    struct nomad_size size;
    LIST(struct grant) grants;
    LIST(char) penalty_nodes; /* the IDs of the nodes where it or its predecessors failed */
    int64_t modify_index, job_version;

    /* These are set only for an allocation that the plan adds or evicts. */
    bool affects_verdict;      /* the question is about it; it is not just another job's backlog */
    bool needs_our_preemption; /* stowplan can preempt for it, but Nomad would not */
    /* Nomad may keep choosing a node that the allocation would overfill. */
    bool nomad_may_overfill;
    const struct obstacle *obstacle;
    struct nomad_alloc *predecessor; /* the allocation that it replaces */
    struct nomad_alloc *successor, *preemptor;
    const struct alloc_metric *metric; /* why it could not be placed */
};

/* Everything that is known about one job: its newest version, and its allocations of every
 * version. */
struct job_record {
    const char *key;
    uint64_t sort_index;            /* the position among all records, sorted by key */
    const struct nomad_job *job;    /* the newest known version, or NULL */
    const struct nomad_job *stored; /* the newest version before any proposal */
    /* After nomad_build(), the unfinished deployment of `job`, or NULL. */
    const struct deployment *deployment;
    bool has_disconnected, has_failed; /* whether any allocation in the input is in that state */
    bool has_own_entry; /* the input has the job itself, not only copies inside allocations */
    /* `is_waiting` is set while the record is in the plan's `waiting` list. */
    bool is_proposed, is_waiting;
    bool is_complete; /* the job lacks no allocation in the input */
    VEC(struct nomad_alloc *) allocs;
    VEC(struct nomad_alloc *) to_place; /* the allocations still to place, in order */
    uint64_t departures_at_last_try;    /* the plan's `departures` at the job's last evaluation */
};

#endif
