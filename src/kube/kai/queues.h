/* Puts KAI's Queues into the queue tree. */
#ifndef KUBE_KAI_QUEUES_H
#define KUBE_KAI_QUEUES_H

#include "kube/kai/state.h"

void kai_define_queues(struct kai_state *kai);
/* Sets the queue and the caps in `def`, or the job's refusal if that queue does not accept it. */
void kai_join_queue(struct kai_state *kai, struct batch_job *job, const char *name,
                    struct job_def *def);
/* Returns a quota or a limit in the engine's whole units, or UNSET if it is unlimited. */
int64_t kai_bound_amount(double bound);
/* Returns UNSET if there is none. A fix that is being tried may have raised the Queue's own. */
int64_t kai_limit_of(const struct queue *queue, int64_t resource);

#endif
