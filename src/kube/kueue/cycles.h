/* Runs Kueue's scheduling cycles. Each cycle tries the first waiting job of every ClusterQueue. */
#ifndef KUBE_KUEUE_CYCLES_H
#define KUBE_KUEUE_CYCLES_H

#include "kube/kueue/state.h"

/* Adds a job to its queue, whose order is by priority and then by age. */
void cycles_enqueue(struct kueue_job *job);
/* Runs cycles until one changes nothing. Victims leave at once, and are queued again. */
void cycles_run(struct kueue *kueue);
/* Gives a refusal to each job that has not been tried because of one ahead of it. */
void cycles_explain_blocked(struct kueue *kueue);

#endif
