/* A Nomad cluster: its objects, its scheduler's configuration, and the engine's view of it.
 *
 *   load.h       files -> objects
 *   world.h      nodes and allocations -> the engine's nodes and tasks
 *   translate.h  a task group -> a spec, under the profile of profile.h
 *   reconcile.h  a job and its allocations -> what to stop, update and place
 *   obstacles.h  what it would not place, though there is room
 *   evaluate.h   placing those, and preempting (eviction.h)
 *   plan.h       both in turn, for every job and victim
 *   explain.h    the engine's verdicts -> Nomad's metrics and words
 *   why.h        one allocation on every node
 *   scene.h      what-if questions
 *
 * Running out of memory ends the program here. */
#ifndef NOMAD_OBJECTS_NOMAD_H
#define NOMAD_OBJECTS_NOMAD_H

#include "base/util/undo_log.h"
#include "nomad/objects/objects.h"
#include "sched/engine/cluster.h"
#include "whatif/answer/answer.h"

struct nomad_config {
    bool is_given, spreads;
    bool is_final; /* any other that is read is ignored */
    bool preempts[JOB_TYPE_COUNT];
};

struct nomad {
    struct cluster *cluster;
    struct atoms *atoms; /* the cluster's */
    struct arena arena;
    struct notes notes;
    struct undo_log undo_log;
    const char *shut_state; /* what a node that is shut is said to be */
    struct nomad_config config;

    VEC(struct nomad_node *) nodes;   /* once the world is built, by the engine's node id */
    VEC(struct nomad_alloc *) allocs; /* of the input */
    VEC(struct job_record *) job_records;
    VEC(const struct nomad_job *) proposals;
    struct map node_by_id, alloc_by_id, job_record_by_key;
    struct map proposed;     /* the keys of the proposals */
    struct map job_versions; /* those that allocations run */
    struct map pools;        /* the names of all that the input shows */
    struct map namespaces;   /* name -> struct nomad_namespace */
    int64_t now;             /* the latest change to an allocation */
    bool shows_nodes, shows_allocs;
    bool shows_all_nodes, shows_all_allocs, shows_all_deployments; /* as a snapshot does */
    bool has_preempted[JOB_TYPE_COUNT]; /* some allocation of such a job has */
    size_t allocs_without_node;         /* which run on nodes that the input leaves out */
    bool has_alloc_limits;              /* some node limits its number of allocations */
    bool has_new_nodes;                 /* some are only imagined */
    bool has_nodes_without_attributes;  /* some lack attributes */
    size_t allocs_without_size,
        allocs_without_priority; /* which hold room, with no size or priority shown */

    const struct profile *profile;
    struct {
        int64_t cpu, memory, disk, cores, slots, ports;
    } resources;
    struct {
        const char *host, *kind;                             /* of nodes */
        const char *job, *group, *wanted_job, *wanted_group; /* of tasks */
    } keys;
    VEC(struct nomad_alloc *) alloc_of_task;
};

struct nomad *nomad_create(const struct kernels *kernels);
void nomad_free(struct nomad *nomad);

/* Made if it is new. */
struct job_record *nomad_job_record(struct nomad *nomad, const char *key);

/* "namespace/job.group[index]", with "@node" for a system job. */
const char *nomad_alloc_name(struct nomad *nomad, const struct nomad_alloc *alloc);

/* NULL for NO_NODE. */
static inline const char *nomad_node_name(const struct nomad *nomad, node_id node)
{
    return node == NO_NODE ? NULL : nomad->nodes.at[node]->display_name;
}

static inline const struct host *host_at(const struct cluster *cluster, node_id node)
{
    return cluster->nodes[node].def->labels[0]->value;
}

#define NOMAD_NEW(nomad, type) ((type *)must(arena_array(&(nomad)->arena, 1, sizeof(type))))

/* Adds a grant to the open list. */
void assigned_item_grant(struct atoms *atoms, struct holding holding, const struct amount *charges,
                         size_t charge_count);

#endif
