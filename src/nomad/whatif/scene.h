/* A Nomad cluster as a scene for what-if questions (whatif/questions/scene.h).
 *
 *   scene.c     plays, moves and names
 *   growth.c    nodes to add, and one more allocation of a group
 *   remedies.c  changes to a job */
#ifndef NOMAD_WHATIF_SCENE_H
#define NOMAD_WHATIF_SCENE_H

#include "nomad/scheduler/plan.h"
#include "whatif/questions/scene.h"

struct nomad_scene {
    struct scene scene;
    struct nomad *nomad;
    struct nomad_plan plan;         /* of the last play or move */
    size_t displaced;               /* in that move */
    VEC(const char *) unknown_jobs; /* whose allocations it could not replace */
    VEC(const char *) unfinished;   /* the batch jobs that it had to wait for */
    struct nomad_alloc focus;       /* of `why` */
};

/* Call once, after nomad_build(). */
struct scene *nomad_scene_open(struct nomad *nomad);

static inline struct nomad_scene *nomad_scene_of(struct scene *scene)
{
    return (struct nomad_scene *)scene;
}

/* The rest is between the files above. Those with no comment are in struct scene_ops. */

/* Its CPU, memory or disk. */
static inline int64_t *nomad_part_of(const struct nomad *nomad, struct footprint *size,
                                     int64_t resource)
{
    return resource == nomad->resources.cpu      ? &size->cpu
           : resource == nomad->resources.memory ? &size->memory
                                                 : &size->disk;
}

/* One more of a group, as a pending task. It lasts until the trial is undone. */
struct nomad_alloc *nomad_scene_add(struct nomad *nomad, struct nomad_group *group, int64_t index);

struct tenant nomad_tenant(struct scene *scene, task_id task, enum leaving how);

const char *nomad_check_type(struct scene *scene, const struct node_type *type);
node_id nomad_add_node(struct scene *scene, const struct new_node *wanted);
void nomad_list_scalables(struct scene *scene, struct scalable_list *out);
task_id nomad_add_replica(struct scene *scene, const struct scalable *scalable, int64_t serial,
                          struct refusal *why_not);

LIST(char) nomad_subjects(struct scene *scene);
void nomad_list_remedies(struct scene *scene, struct remedy_list *out);
bool nomad_apply(struct scene *scene, const struct remedy *remedy);
struct wording nomad_word(struct scene *scene, const struct remedy *remedy);
task_id nomad_probe(struct scene *scene);
bool nomad_is_cordoned(struct scene *scene, node_id node);
const char *nomad_uncordon(struct scene *scene, node_id id);
bool nomad_can_move(struct scene *scene, task_id task);
task_id nomad_lift(struct scene *scene, task_id task);
void nomad_land(struct scene *scene, task_id task, node_id node);

#endif
