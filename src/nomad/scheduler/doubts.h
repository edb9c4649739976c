/* Records doubts: the reasons why an answer about a group is uncertain, because the input is
 * incomplete or a feature is not modelled. */
#ifndef NOMAD_SCHEDULER_DOUBTS_H
#define NOMAD_SCHEDULER_DOUBTS_H

#include "nomad/objects/nomad.h"

/* Records why a group that was placed might not really fit. Returns whether there is any such
 * doubt. */
bool doubts_note_success(struct nomad *nomad, const struct nomad_group *group);
/* Records why a group that was not placed might really fit. Returns whether there is any such
 * doubt. */
bool doubts_note_failure(struct nomad *nomad, const struct nomad_group *group);
/* Records that a job has queued allocations, of which a list of jobs gives only the number. */
void doubts_note_queued(struct nomad *nomad, const struct nomad_job *job);
/* Records why Nomad might not place this allocation, although its group fits. */
void doubts_note_placement(struct nomad *nomad, const struct nomad_alloc *alloc);
/* Records any sign that the input leaves out some allocations. */
void doubts_note_allocs(struct nomad *nomad);
/* Records why the nodes' resource usage is not fully known. */
void doubts_note_usage(struct nomad *nomad);

#endif
