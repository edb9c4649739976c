/* Chooses the admitted jobs that a waiting job preempts, by Kueue's classic algorithm. */
#ifndef KUBE_KUEUE_PREEMPTION_H
#define KUBE_KUEUE_PREEMPTION_H

#include "kube/kueue/state.h"

/* Orders pointers to the admitted jobs of one queue, with the first to be preempted first. */
int preemption_compare_victims(const void *left, const void *right);
/* Sets `out` to the jobs without which `uses` fit, and with `with_domains` the job's pods too. It
 * is left empty if there are none. The usage ends as it began. */
void preemption_choose_jobs(struct kueue *kueue, struct kueue_job *job,
                            const struct kueue_use_list *uses, bool with_domains,
                            struct kueue_job_list *out);

#endif
