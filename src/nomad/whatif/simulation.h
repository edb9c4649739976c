/* A Nomad cluster as a scene for what-if questions (whatif/questions/simulation.h).
 *
 *   simulation.c     plays, moves and names
 *   scaling.c    nodes to add, and one more allocation of a group
 *   fixes.c  changes to a job */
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

/* The rest is between the files above. Those with no comment are in struct sim_ops. */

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

struct task_impact nomad_tenant(struct simulation *sim, task_id task, enum removal_mode how);

const char *nomad_check_type(struct simulation *sim, const struct node_type *type);
node_id nomad_add_node(struct simulation *sim, const struct new_node *wanted);
void nomad_list_scalables(struct simulation *sim, struct scalable_list *out);
task_id nomad_add_replica(struct simulation *sim, const struct scalable_workload *scalable,
                          int64_t serial, struct refusal *why_not);

LIST(char) nomad_subjects(struct simulation *sim);
void nomad_list_remedies(struct simulation *sim, struct fix_change_list *out);
bool nomad_apply(struct simulation *sim, const struct fix_change *change);
struct change_text nomad_word(struct simulation *sim, const struct fix_change *change);
task_id nomad_probe(struct simulation *sim);
bool nomad_is_cordoned(struct simulation *sim, node_id node);
const char *nomad_uncordon(struct simulation *sim, node_id id);
bool nomad_can_move(struct simulation *sim, task_id task);
task_id nomad_lift(struct simulation *sim, task_id task);
void nomad_land(struct simulation *sim, task_id task, node_id node);

#endif
