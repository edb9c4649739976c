/* A Nomad cluster as a simulation for what-if questions (whatif/questions/simulation.h).
 *
 *   simulation.c  opens it; names and amounts
 *   run_ops.c     places what is pending or proposed
 *   removal.c     drains and loses nodes
 *   scaling.c     adds nodes, and allocations of a group
 *   fixes.c       changes a job so that it fits */
#ifndef NOMAD_WHATIF_SIMULATION_H
#define NOMAD_WHATIF_SIMULATION_H

#include "nomad/scheduler/plan.h"
#include "whatif/questions/simulation.h"

struct nomad_sim {
    struct simulation sim;
    struct nomad *nomad;
    struct nomad_plan plan;         /* of the last play or move */
    size_t displaced;               /* in that move */
    VEC(const char *) unknown_jobs; /* whose allocations it could not replace */
    VEC(const char *) unfinished;   /* the batch jobs that it had to wait for */
    struct nomad_alloc focus;       /* of `why` */
};

/* Call once, after nomad_build(). */
struct simulation *nomad_sim_open(struct nomad *nomad);

static inline struct nomad_sim *nomad_sim_of(struct simulation *sim)
{
    return (struct nomad_sim *)sim;
}

/* The rest is shared only among the files above. */

/* Its CPU, memory or disk. */
static inline int64_t *nomad_part_of(const struct nomad *nomad, struct nomad_size *size,
                                     int64_t resource)
{
    return resource == nomad->resources.cpu      ? &size->cpu
           : resource == nomad->resources.memory ? &size->memory
                                                 : &size->disk;
}

/* One more of a group, as a pending task. It lasts until the trial is undone. */
struct nomad_alloc *nomad_sim_add(struct nomad *nomad, struct nomad_group *group, int64_t index);

struct task_impact nomad_impact_on(struct simulation *sim, task_id task, enum removal_mode how);

/* Fills the outcome from the current plan. */
void nomad_sim_tally(struct nomad_sim *ns, struct outcome *out);

extern const struct run_ops nomad_run_ops;
extern const struct removal_ops nomad_removal_ops;
extern const struct new_node_ops nomad_new_node_ops;
extern const struct replica_ops nomad_replica_ops;
extern const struct fix_ops nomad_fix_ops;

#endif
