/* Groups and allocations as the engine's specs and tasks. */
#ifndef NOMAD_SCHEDULER_TRANSLATE_H
#define NOMAD_SCHEDULER_TRANSLATE_H

#include "nomad/scheduler/profile.h"
#include "sched/engine/task_class.h"

/* What a new allocation of the group asks for. `shunned` is as in struct nomad_alloc. */
const struct spec *translate_group(struct nomad *nomad, struct nomad_group *group, int64_t index,
                                   LIST(char) penalty_nodes);

/* Gives an allocation a pending task: of its group's spec, or for one that runs, of its size. */
void translate_planned(struct nomad *nomad, struct nomad_alloc *alloc);
void translate_running(struct nomad *nomad, struct nomad_alloc *alloc);
/* Removes its task, if it has one. */
void translate_remove(struct nomad *nomad, struct nomad_alloc *alloc);

/* Lent as for task_class_of(). */
const struct task_class *translate_task_class(struct nomad *nomad, const struct nomad_alloc *alloc);

#endif
