/* Racks in a replay: which nodes are in which rack and block, and what each job asks of them. */
#ifndef EVAL_REPLAY_RACKS_H
#define EVAL_REPLAY_RACKS_H

#include "eval/replay/active_job.h"

/* Sets the trace's levels, and checks its jobs against them. `rack` and `block` are each a count, a
 * label's key, or NULL for the nodes' column of that name. */
stow_status racks_define(struct trace *trace, const char *rack, const char *block, stow_error *err);

/* Gives the scheduler's job the topology of the trace's job, in a policy's way. */
void racks_confine(struct trace *trace, const struct trace_job *job, enum rack_choice choice,
                   struct job *scheduled);
/* Works like replay_place_tasks(), inside any one domain of the level that the job requires. */
bool racks_place_tasks(struct replay_run *run, size_t job, const task_id *tasks);
/* Returns whether all the pods of a running job are in one rack. */
bool racks_hold_in_one(struct trace *trace, const struct active_job *active);

#endif
