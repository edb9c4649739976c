/* Nomad's nodes, jobs and allocations, reduced to what scheduling reads. Texts are atoms.
 * CPU is in MHz, and memory and disk in MB. */
#ifndef NOMAD_OBJECTS_H
#define NOMAD_OBJECTS_H

#include "engine/model.h"
#include "nomad/compare.h"

enum {
    MAX_PORT = 65535,
    MAX_HOST_DEVICES = 4096, /* instances on one node */
};
#define NO_ALLOC_LIMIT INT32_MAX
#define MAX_NOMAD_AMOUNT (INT64_C(1) << 40)

struct footprint {
    int64_t cpu, memory, disk;
};

/* Nodes. The records before struct nomad_node are atoms. */

struct port_range {
    int64_t first, last;
};

struct host_address {
    const char *network, *address;
    LIST(struct port_range) reserved;
};

struct host_core {
    int64_t id, speed;
};

struct device_group {
    const char *name; /* vendor/type/model */
    const char *vendor, *type, *model;
    const char *all_ids;   /* joined by commas */
    LIST(char) healthy;    /* the IDs of instances */
    label_list attributes; /* "${device.attr.X}" -> struct reading */
};

struct hardware {
    LIST(struct host_core) cores; /* those that can be reserved, by ID */
    LIST(struct device_group) devices;
    struct footprint capacity; /* less what is reserved */
    struct port_range dynamic_ports;
};

struct host_volume {
    const char *name;
    int64_t is_read_only;
    int64_t is_dynamic; /* its claims are not in the input */
};

/* What many nodes have in common, so that a rule judges it once for all of them. */
struct host_kind {
    const char *datacenter, *pool, *node_class;
    const char *state;  /* NULL if it takes allocations; else "down", "draining" and so on */
    LIST(char) drivers; /* the healthy ones */
    LIST(struct host_volume) volumes;
    LIST(char) network_modes;
    int64_t lacks_attributes, lacks_hardware; /* in the input */
};

struct host {
    const struct host_kind *kind;
    const struct hardware *hardware;
    LIST(struct host_address) addresses;
    label_list targets; /* "${meta.rack}" and the like -> text */
};

/* Lists show a part of each node, so one may be put together from several inputs. */
struct nomad_node {
    const char *id, *name;
    const char *shown; /* its name, with the start of its ID if another has the same */
    struct host_kind kind;
    struct hardware hardware;
    LIST(char) known_drivers;
    LIST(struct host_address) addresses;
    label_list attributes; /* with its meta */
    int64_t max_allocs;
    int64_t version, attributes_version, hardware_version; /* -1 for a part that is not shown */
};

/* Jobs. The records before struct nomad_group are atoms. */

struct port_ask {
    const char *label, *network;
    int64_t number; /* 0 for a dynamic port */
    int64_t ignores_collision;
};

struct device_ask {
    const char *name;
    LIST(struct criterion) constraints;
    LIST(struct criterion) affinities;
    int64_t count;
};

struct spread_target {
    const char *value;
    int64_t percent;
};

struct spread_block {
    const char *attribute;
    LIST(struct spread_target) targets;
    int64_t weight;
};

struct task_size {
    const char *name;
    int64_t cpu, memory;
};

struct nomad_group {
    const struct nomad_job *job;
    const char *name;
    const char *key; /* namespace/job.group */
    int64_t count, canaries;
    int64_t max_count;    /* by its scaling policy; -1 if it has none */
    int64_t max_parallel; /* of its migrations */
    int64_t reschedules;  /* how often a failed allocation is replaced */
    struct footprint size;
    int64_t cores;
    LIST(struct task_size) tasks;
    LIST(struct criterion) constraints; /* its own, the implied ones, then its tasks' */
    LIST(struct criterion) affinities;
    LIST(struct spread_block) spreads;
    LIST(char) drivers;
    const char *network_mode;
    LIST(struct port_ask) ports;
    LIST(struct device_ask) devices;
    LIST(struct host_volume) volumes;
    LIST(struct host_volume) volumes_per_alloc; /* whose names take the allocation's index */
    const char *doubt;                          /* why it may not fit where we say it does */
    uint64_t digest;                            /* of all that cannot be updated in place */
    bool is_sticky, is_rolling;
    bool stays_lost; /* it is not replaced while its node cannot be reached */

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
    const char *pool;
    const char *origin; /* file:line */
    LIST(char) datacenters;
    LIST(struct criterion) constraints;
    struct nomad_group *groups;
    size_t group_count; /* 0 for an entry of a list of jobs */
    int64_t priority, version, modified;
    int64_t queued; /* allocations, as a list of jobs tells */
    /* An atom: a hash of each field that is set, ascending. Only of a job that is proposed. */
    const uint64_t *statements;
    enum job_type type;
    bool is_stopped, is_dead;
    bool is_launcher; /* periodic or parameterized: only its children run */
};

static inline bool job_is_per_node(const struct nomad_job *job)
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

/* Allocations */

enum holding_type {
    HOLDS_PORT,   /* of: the address; number: the port */
    HOLDS_CORE,   /* number: its ID */
    HOLDS_DEVICE, /* of: the device group's name; name: the instance's ID */
};

/* The item of a grant. An atom. */
struct holding {
    const char *of, *name;
    int64_t type, number;
};

enum client_status {
    CLIENT_ACTIVE,
    CLIENT_COMPLETE,
    CLIENT_FAILED,
    CLIENT_LOST,
};

enum fate {
    FATE_STAYS, /* as the input has it, or as the plan has placed it */
    FATE_UPDATED,
    FATE_STOPPED,
    FATE_EVICTED,
    FATE_WAITS,   /* for a node */
    FATE_DROPPED, /* it was planned, and then was not needed */
};

struct nomad_alloc {
    struct roster *roster;
    const char *id; /* NULL for one that the plan makes */
    const char *group_name;
    struct nomad_group *group; /* in the version of the job that it runs; NULL if not shown */
    int64_t index;
    task_id task;
    node_id node; /* where it is or was, or where a system job wants it; else NO_NODE */
    enum fate fate;
    bool is_canary;

    /* Of one in the input: */
    bool is_leaving, is_migrating, has_successor, has_size;
    enum client_status status;
    const char *node_id;
    struct footprint size;
    LIST(struct grant) grants;
    LIST(char) shunned; /* the IDs of nodes where it, or those it replaced, failed */
    int64_t version, job_version;

    /* Of one that the plan makes or evicts: */
    bool counts;                     /* toward the verdict */
    struct nomad_alloc *predecessor; /* whose place it takes */
    struct nomad_alloc *successor, *preemptor;
    const struct shortfall *shortfall; /* why it waits */
};

/* A job, with its allocations of every version. */
struct roster {
    const char *key;
    uint64_t serial;             /* its place among all, by key */
    const struct nomad_job *job; /* the newest version that is known, or NULL */
    bool is_listed;              /* the input has the job itself, and not only its allocations */
    bool is_proposed, is_waiting;
    bool is_complete; /* as the input has it, it lacks nothing */
    VEC(struct nomad_alloc *) allocs;
    VEC(struct nomad_alloc *) agenda; /* what the plan is to place, in order */
    uint64_t tried_at;                /* the plan's count of departures at the last try */
};

#endif
