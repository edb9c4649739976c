/* Nomad's scheduler as a profile of the engine, and the plugins that only Nomad has. */
#ifndef NOMAD_SCHEDULER_PROFILE_H
#define NOMAD_SCHEDULER_PROFILE_H

#include "nomad/objects/nomad.h"
#include "sched/engine/eviction.h"
#include "sched/plugins/plugins.h"

/* The clauses of a spec under this profile, each with the type of its value. */
enum nomad_clause {
    NOMAD_FEASIBILITY = 1,   /* LIST(struct node_constraint) */
    NOMAD_DISTINCT_HOSTS,    /* LIST(struct domain_limit) */
    NOMAD_PROPERTIES,        /* LIST(struct node_constraint) */
    NOMAD_PROPERTY_LIMITS,   /* LIST(struct domain_limit) */
    NOMAD_PORTS,             /* LIST(struct port_request) */
    NOMAD_DEVICES,           /* LIST(struct device_request) */
    NOMAD_CORES,             /* struct extra_request, whose argument is the number of cores */
    NOMAD_ALLOC_LIMIT,       /* amounts */
    NOMAD_JOB_ANTI_AFFINITY, /* struct job_anti_affinity */
    NOMAD_PENALTY_NODES,     /* a matcher */
    NOMAD_AFFINITIES,        /* LIST(struct preference) */
    NOMAD_SPREADS,           /* LIST(struct target_spread) */
    NOMAD_CLAUSE_COUNT
};

/* Why a node refuses, in the order in which Nomad checks. The engine's REASON_RESOURCE comes last.
 * OUTSIDE nodes are not evaluated, FILTERED nodes are infeasible, and EXHAUSTED nodes lack
 * capacity. The comments name what the refusing filter holds. */
enum nomad_reason {
    OUTSIDE_BY_STATE = REASON_COUNT,
    OUTSIDE_BY_POOL,
    OUTSIDE_BY_DATACENTER,
    FILTERED_BY_JOB, /* subject: the constraint */
    FILTERED_BY_DRIVERS,
    FILTERED_BY_GROUP, /* subject: the constraint */
    FILTERED_BY_DEVICES,
    FILTERED_BY_NETWORK,
    FILTERED_BY_HOST_NETWORK, /* subject: the port_request */
    FILTERED_BY_VOLUMES,
    FILTERED_BY_DISTINCT_HOSTS,
    FILTERED_BY_NO_PROPERTY, /* subject: the constraint */
    FILTERED_BY_PROPERTY,    /* state: the counter */
    EXHAUSTED_OF_PORT,       /* subject: the port_request */
    EXHAUSTED_OF_DYNAMIC_PORTS,
    EXHAUSTED_OF_DEVICES,
    EXHAUSTED_OF_CORES,
    EXHAUSTED_OF_CPU, /* including the CPU of the reserved cores */
};

static inline bool reason_is_outside(int64_t reason)
{
    return reason >= OUTSIDE_BY_STATE && reason <= OUTSIDE_BY_DATACENTER;
}

static inline bool reason_is_exhaustion(int64_t reason)
{
    return reason == REASON_RESOURCE || reason >= EXHAUSTED_OF_PORT;
}

const struct profile *nomad_profile(struct nomad *nomad);

extern const struct plugin ports_plugin; /* settings: the amount that one port uses */
extern const struct plugin devices_plugin, devices_score_plugin;
/* The settings of these two are a list of two amounts, which name the resources CPU and cores. */
extern const struct plugin cores_plugin, cores_cpu_plugin;

/* Returns a pool for each device group. A device's id is its struct assigned_item. */
LIST(struct device_pool) devices_as_pools(struct atoms *atoms, const struct hardware *hardware);
/* Returns whether the hardware could satisfy the device requests if it were idle. */
bool devices_suffice(const struct hardware *hardware, LIST(struct device_request) requests);
/* An allocation that may be evicted. */
struct victim_candidate {
    struct victim victim;
    uint64_t rank; /* among candidates of equal priority, the highest is evicted first */
    bool is_shortlisted, is_chosen;
};

/* Sets `is_chosen` on the candidates that Nomad would evict for the device requests. The candidates
 * must be sorted by ascending priority. Returns false if Nomad would not free enough. */
bool devices_choose_victims(const struct cluster *cluster, node_id node,
                            LIST(struct device_request) requests,
                            struct victim_candidate *candidates, size_t count);
/* Returns the host's first address in the port's host network, or NULL. */
const struct host_address *ports_address(const struct host *host,
                                         const struct port_request *request);
/* Returns the total speed of the node's `count` lowest free cores, which counts as CPU. */
int64_t cores_speed(const struct cluster *cluster, node_id node, int64_t count);

/* Loops over the items assigned to the tasks on a node. A `break` does not end the loop. */
#define EACH_ASSIGNED_ITEM(held, cluster, node)                                                    \
    EACH_TASK_ON (held##_task, cluster, node)                                                      \
        EACH (held##_at, task_grants(cluster, held##_task))                                        \
            for (const struct assigned_item *held =                                                \
                     task_grants(cluster, held##_task)[held##_at]->item;                           \
                 held; (held) = NULL)

#endif
