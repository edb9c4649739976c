/* Lets Kueue's jobs be admitted and end over time, in place of one kueue_admit(). The undo log
 * undoes ends and decisions about pods; only timeline_begin() resets the queues. */
#ifndef KUBE_KUEUE_TIMELINE_H
#define KUBE_KUEUE_TIMELINE_H

#include "kube/kueue/state.h"
#include "sched/queue/job_topology.h"

/* Returns to the dump's state, with every waiting job in its queue. */
void timeline_begin(struct kueue *kueue);
/* Returns whether the job has quota, or waits and could get it or block others. */
bool timeline_includes(struct kueue *kueue, struct kueue_job *job);
/* Returns why the future of the job's queue cannot be predicted, or NULL. */
const char *timeline_doubt(struct kueue *kueue, const struct kueue_job *job);
/* Returns an atom that is equal for jobs that ask alike, apart from their pods' specs. */
const void *timeline_asks(struct kueue *kueue, const struct kueue_job *job);
/* Returns whether the job may be given one of several flavors, whatever room their nodes have. */
bool timeline_may_get_full_flavor(const struct kueue_job *job);

/* Admits what can be admitted now. The pods of all earlier jobs are taken to be on their nodes.
 * Follow it with kueue_decide_pods() for each job that it has admitted. */
void timeline_run(struct kueue *kueue);
/* Returns the job's quota, or takes it out of its queue. */
void timeline_end(struct kueue *kueue, struct kueue_job *job);

/* Decides about the pods of a job as if no other were waiting, and returns whether it would be
 * admitted in full without preempting. It takes no quota. */
bool timeline_admit_alone(struct kueue *kueue, struct kueue_job *job);
/* Returns the quota that would be left beside a job that timeline_admit_alone() has admitted. */
const struct amount *timeline_spare_quota(struct kueue *kueue, const struct kueue_job *job);
/* Returns a topology in which such a job is sure to find domains wherever its pods fit, or NULL.
 * Its pods are then left free of the domains that Kueue has chosen. */
const struct job_topology *timeline_topology(struct kueue *kueue, const struct kueue_job *job);

#endif
