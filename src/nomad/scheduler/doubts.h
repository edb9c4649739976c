/* What the input, or our model, leaves open about a group. */
#ifndef NOMAD_SCHEDULER_DOUBTS_H
#define NOMAD_SCHEDULER_DOUBTS_H

#include "nomad/objects/nomad.h"

/* Records why the group might not fit where it was placed. False if there is no reason. */
bool doubts_note_success(struct nomad *nomad, const struct nomad_group *group);
/* Records why it might fit after all. False if there is no reason. */
bool doubts_note_failure(struct nomad *nomad, const struct nomad_group *group);
/* For an entry of a list of jobs that says that some of its allocations wait. */
void doubts_note_queued(struct nomad *nomad, const struct nomad_job *job);
/* Records how Nomad might not place this one, though its group fits. */
void doubts_note_placement(struct nomad *nomad, const struct nomad_alloc *alloc);
/* Records the signs of allocations that the input leaves out. */
void doubts_note_allocs(struct nomad *nomad);
/* Records what keeps the nodes' fill from being known. */
void doubts_note_usage(struct nomad *nomad);

#endif
