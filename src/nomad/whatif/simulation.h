/* A Nomad cluster as a simulation for what-if questions (whatif/questions/simulation.h).
 *
 *   simulation.c  opens the simulation, and formats names and amounts
 *   run_ops.c     places what is pending or proposed
 *   plan_view.c   turns a plan into the answer of `place`
 *   removal.c     drains and loses nodes
 *   workloads.c   tells which groups a removal harms
 *   scaling.c     adds nodes, and allocations of a group
 *   why.c         checks one allocation against every node
 *   lookup.c      resolves the name that `why` is given
 *   fixes.c       changes a job so that it fits */
#ifndef NOMAD_WHATIF_SIMULATION_H
#define NOMAD_WHATIF_SIMULATION_H

#include "nomad/scheduler/plan.h"
#include "whatif/questions/simulation.h"

struct nomad_sim {
    struct simulation sim;
    struct nomad *nomad;
    struct nomad_plan plan;            /* the plan of the last run or node removal */
    size_t displaced;                  /* how many allocations that removal displaced */
    struct alloc_list of_unknown_jobs; /* the displaced allocations whose jobs the input lacks */
    VEC(const char *) unfinished;      /* batch jobs that the drain had to wait for */
    struct nomad_alloc focus;          /* the allocation that `why` last examined */
};

/* Opens a simulation of the cluster. Call it once, after nomad_build(). */
struct simulation *nomad_sim_open(struct nomad *nomad);

static inline struct nomad_sim *nomad_sim_of(struct simulation *sim)
{
    return (struct nomad_sim *)sim;
}

/* The rest is shared only among the files above. */

/* Returns a pointer to the CPU, memory or disk of `size`, by its resource number. */
static inline int64_t *nomad_size_field(const struct nomad *nomad, struct nomad_size *size,
                                        int64_t resource)
{
    return resource == nomad->resources.cpu      ? &size->cpu
           : resource == nomad->resources.memory ? &size->memory
                                                 : &size->disk;
}

/* Adds an allocation of the group with a pending task. It lasts until the trial is undone. */
struct nomad_alloc *nomad_sim_add(struct nomad *nomad, struct nomad_group *group, int64_t index);

/* Returns what happens to a task when its node is removed. */
struct task_impact nomad_impact_on(struct simulation *sim, task_id task, enum removal_mode how);

/* Converts the plan into the view that `place` prints, and records its doubts. In the view, a
 * task's source is a struct nomad_alloc, and a failure is a struct alloc_metric. */
void nomad_plan_view(struct nomad_plan *plan, const struct selection *selection,
                     struct plan_view *out);

/* Fills the outcome from the current plan. */
void nomad_sim_tally(struct nomad_sim *ns, struct outcome *out);

extern const struct run_ops nomad_run_ops;
extern const struct removal_ops nomad_removal_ops;
extern const struct workload_ops nomad_workload_ops;
extern const struct new_node_ops nomad_new_node_ops;
extern const struct replica_ops nomad_replica_ops;
extern const struct fix_ops nomad_fix_ops;

#endif
