/* Translates groups into the engine's specs, and allocations into its tasks. */
#ifndef NOMAD_SCHEDULER_TRANSLATE_H
#define NOMAD_SCHEDULER_TRANSLATE_H

#include "nomad/scheduler/profile.h"
#include "sched/engine/task_class.h"

/* Returns the spec of a new allocation of the group. `penalty_nodes` is as in struct
 * nomad_alloc. */
const struct spec *translate_group(struct nomad *nomad, struct nomad_group *group, int64_t index,
                                   LIST(char) penalty_nodes);

/* Each gives an allocation a pending task. The first uses the group's full spec. The second is for
 * an allocation that already runs, and uses only its size and priority. */
void translate_planned(struct nomad *nomad, struct nomad_alloc *alloc);
void translate_running(struct nomad *nomad, struct nomad_alloc *alloc);
/* Removes the allocation's task, if it has one. */
void translate_remove(struct nomad *nomad, struct nomad_alloc *alloc);

/* Returns the class of the allocation's task. It is in the engine's cache, so do not keep it across
 * changes to the cluster. */
const struct task_class *translate_task_class(struct nomad *nomad, const struct nomad_alloc *alloc);

#endif
