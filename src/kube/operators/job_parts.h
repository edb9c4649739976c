/* Turns the order among the parts of a job into stages, each of which is a set of pods that may all
 * run at once. */
#ifndef KUBE_OPERATORS_JOB_PARTS_H
#define KUBE_OPERATORS_JOB_PARTS_H

#include "kube/operators/creations.h"

/* Sets the first and the last stage of each pod set. A part may wait only for earlier parts. */
void job_parts_assign_stages(struct kube *kube, struct creations *creations);
/* Leaves a job that has not started with only the pods of the stage that needs the most devices, or
 * else the most CPU, or else the most memory. Call it after running_sets_compare(). */
void job_parts_keep_peak(struct kube *kube, const struct creations *creations);

#endif
