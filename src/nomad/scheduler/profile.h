/* Nomad's scheduler as a profile of the engine, and the rules that only it has. */
#ifndef NOMAD_SCHEDULER_PROFILE_H
#define NOMAD_SCHEDULER_PROFILE_H

#include "nomad/objects/nomad.h"
#include "sched/engine/eviction.h"
#include "sched/plugins/plugins.h"

enum nomad_clause {
    NOMAD_FEASIBILITY = 1,   /* LIST(struct node_constraint) */
    NOMAD_DISTINCT_HOSTS,    /* LIST(struct domain_limit) */
    NOMAD_PROPERTIES,        /* LIST(struct node_constraint) */
    NOMAD_PROPERTY_CAPS,     /* LIST(struct domain_limit) */
    NOMAD_PORTS,             /* LIST(struct port_request) */
    NOMAD_DEVICES,           /* LIST(struct device_request) */
    NOMAD_CORES,             /* struct extra_request, whose argument is their number */
    NOMAD_SLOT,              /* amounts */
    NOMAD_JOB_ANTI_AFFINITY, /* struct job_anti_affinity */
    NOMAD_PENALTY_NODES,     /* a matcher */
    NOMAD_AFFINITIES,        /* LIST(struct preference) */
    NOMAD_SPREADS,           /* LIST(struct target_spread) */
    NOMAD_CLAUSE_COUNT
};

/* In the order in which Nomad tries them. The engine's REASON_RESOURCE comes last. */
enum nomad_reason {
    OUTSIDE_BY_STATE = REASON_COUNT,
    OUTSIDE_BY_POOL,
    OUTSIDE_BY_DATACENTER,
    FILTERED_BY_JOB, /* subject: the criterion */
    FILTERED_BY_DRIVERS,
    FILTERED_BY_GROUP, /* subject: the criterion */
    FILTERED_BY_DEVICES,
    FILTERED_BY_NETWORK,
    FILTERED_BY_HOST_NETWORK, /* subject: the port_ask */
    FILTERED_BY_VOLUMES,
    FILTERED_BY_DISTINCT_HOSTS,
    FILTERED_BY_NO_PROPERTY, /* subject: the criterion */
    FILTERED_BY_PROPERTY,    /* state: the counter */
    EXHAUSTED_OF_PORT,       /* subject: the port_ask */
    EXHAUSTED_OF_DYNAMIC_PORTS,
    EXHAUSTED_OF_DEVICES,
    EXHAUSTED_OF_CORES,
    EXHAUSTED_OF_CPU, /* with that of the cores */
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

extern const struct plugin ports_plugin; /* settings: what one port is charged */
extern const struct plugin devices_plugin, devices_score_plugin;
extern const struct plugin cores_plugin,
    cores_cpu_plugin; /* settings: amounts of CPU, then of cores */

/* Whether it could serve them if it were idle. */
bool devices_suffice(const struct hardware *hardware, LIST(struct device_request) asks);
/* An allocation that may be evicted. */
struct candidate {
    struct victim victim;
    uint64_t rank; /* among those of its priority, the highest goes first */
    bool is_shortlisted, goes;
};

/* Marks those that Nomad would evict for the requests, of candidates that come by priority. False
 * if it would find none. */
bool devices_choose_victims(const struct cluster *cluster, node_id node,
                            LIST(struct device_request) asks, struct candidate *candidates,
                            size_t count);
/* The host's first address in the port's network, or NULL. */
const struct host_address *ports_address(const struct host *host, const struct port_request *ask);
/* For struct extra_request: the speed of the node's lowest `count` free cores. */
int64_t cores_speed(const struct cluster *cluster, node_id node, int64_t count);

/* The holdings of the tasks on a node. A `break` does not leave it. */
#define EACH_HOLDING(held, cluster, node)                                                          \
    EACH_TASK_ON (held##_task, cluster, node)                                                      \
        EACH (held##_at, task_at(cluster, held##_task)->grants)                                    \
            for (const struct holding *held =                                                      \
                     task_at(cluster, held##_task)->grants[held##_at]->item;                       \
                 held; (held) = NULL)

#endif
