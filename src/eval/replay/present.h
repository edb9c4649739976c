/* Starts the replay of a dump from the present. The running pods stay on their nodes, with what is
 * left of their time, and the pending pods wait from the first moment. */
#ifndef EVAL_REPLAY_PRESENT_H
#define EVAL_REPLAY_PRESENT_H

#include "eval/replay/active_job.h"

/* Sets the trace's `present`, drops the pods that have finished, and gives the others the time that
 * their deadlines leave. */
void present_prepare(struct trace *trace);
/* Binds a job that has just been created to the node that it runs on, if any. Returns whether it
 * did. */
bool present_bind(struct trace *trace, struct active_job *active);
/* Returns when a job that starts now will end, or NEVER. Call it before noting that it started. */
int64_t present_end_of(const struct trace *trace, const struct active_job *active, int64_t now);

#endif
