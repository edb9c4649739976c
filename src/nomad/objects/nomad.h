/* A Nomad cluster: its objects, its scheduler's configuration, and the engine's view of it. This
 * folder reads the objects, nomad/scheduler places them (see plan.h there), and nomad/whatif
 * answers questions about them. All three exit if memory runs out.
 *
 *   objects.h               the types of nodes, jobs and allocations
 *   load.c                  recognizes the objects in a file
 *   convert.c               turns HCL jobs and snapshots into JSON
 *   read_*.c                read one kind of object, or one part of a job (read.h)
 *   check_group.c           validates a proposed task group
 *   implicit_constraints.c  adds the constraints that a server would
 *   lifecycle.c             computes a group's size from its tasks
 *   digest.c                hashes groups and jobs, to detect changes
 *   operator.c, compare.c   name and evaluate the operators of constraints
 *   version.c               evaluates version constraints */
#ifndef NOMAD_OBJECTS_NOMAD_H
#define NOMAD_OBJECTS_NOMAD_H

#include "base/util/undo_log.h"
#include "nomad/objects/objects.h"
#include "sched/engine/cluster.h"
#include "whatif/answer/answer.h"

/* The scheduler's configuration. `spreads` selects the spread algorithm instead of binpack. */
struct nomad_config {
    bool is_given, spreads;
    bool is_final; /* any configuration that is read later is ignored */
    bool preempts[JOB_TYPE_COUNT];
};

struct nomad {
    struct cluster *cluster;
    struct atoms *atoms; /* the cluster's table */
    struct arena arena;
    struct notes notes;
    struct undo_log undo_log;
    /* The state to report for a node that a what-if question removes. */
    const char *disabled_node_state;
    struct nomad_config config;

    VEC(struct nomad_node *) nodes;   /* after nomad_build(), indexed by node_id */
    VEC(struct nomad_alloc *) allocs; /* the allocations in the input */
    VEC(struct job_record *) job_records;
    VEC(const struct nomad_job *) proposals;
    struct map node_by_id, alloc_by_id, job_record_by_key;
    struct map proposed;     /* the set of the proposed jobs' keys */
    struct map job_versions; /* the versions of jobs that allocations carry */
    struct map pools;        /* the set of node pools that the input mentions */
    struct map namespaces;   /* name -> struct nomad_namespace */
    int64_t now;             /* the time of the latest change to any allocation */
    /* Whether the input has any nodes or allocations, and whether it is known to have all of them,
     * as a snapshot does. */
    bool shows_nodes, shows_allocs;
    bool shows_all_nodes, shows_all_allocs, shows_all_deployments;
    bool has_preempted[JOB_TYPE_COUNT]; /* whether an allocation of each job type has preempted */
    size_t allocs_without_node;         /* active allocations on nodes that the input lacks */
    bool has_alloc_limits;              /* some node sets node_max_allocs */
    bool has_new_nodes;                 /* a what-if question has added nodes */
    bool has_nodes_without_attributes;
    /* Active allocations whose size or priority the input does not show. */
    size_t allocs_without_size, allocs_without_priority;

    const struct profile *profile;
    /* The engine's resource numbers. `slots` counts allocations, for node_max_allocs. */
    struct {
        int64_t cpu, memory, disk, cores, slots, ports;
    } resources;
    struct {
        /* The keys of the node labels whose values are a struct host and a struct node_traits. */
        const char *host, *traits;
        /* The keys of task labels. An allocation that is stopping lacks the last two. */
        const char *job, *group, *desired_job, *desired_group;
    } keys;
    VEC(struct nomad_alloc *) alloc_of_task;
};

struct nomad *nomad_create(const struct kernels *kernels);
void nomad_free(struct nomad *nomad);

/* Returns the record of the job with this key, and creates it if necessary. */
struct job_record *nomad_job_record(struct nomad *nomad, const char *key);

/* Returns "namespace/job.group[index]", followed by "@node" for a system job. */
const char *nomad_alloc_name(struct nomad *nomad, const struct nomad_alloc *alloc);

/* Returns a node's display name, or NULL for NO_NODE. */
static inline const char *nomad_node_name(const struct nomad *nomad, node_id node)
{
    return node == NO_NODE ? NULL : nomad->nodes.at[node]->display_name;
}

static inline const struct host *host_at(const struct cluster *cluster, node_id node)
{
    return cluster->nodes[node].def->labels[0]->value;
}

/* Allocates a zeroed object that lasts as long as the cluster. */
#define NOMAD_NEW(nomad, type) ((type *)must(arena_array(&(nomad)->arena, 1, sizeof(type))))

/* Adds a grant of the item to the atom list that is being built. `charges` are the resources that
 * the item uses. */
void assigned_item_grant(struct atoms *atoms, struct assigned_item item,
                         const struct amount *charges, size_t charge_count);

#endif
