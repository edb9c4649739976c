/* Chooses a flavor for each resource group of each of a job's pod sets. */
#ifndef KUBE_KUEUE_FLAVORS_H
#define KUBE_KUEUE_FLAVORS_H

#include "kube/kueue/state.h"

/* From the worst to the best. */
enum flavor_fit {
    FLAVOR_NEVER_FITS,
    FLAVOR_LACKS_VICTIMS, /* it would fit after a preemption, but no job may be preempted for it */
    FLAVOR_PREEMPTS,
    FLAVOR_RECLAIMS, /* it preempts only in other queues */
    FLAVOR_FITS,
};

struct flavor_rank {
    enum flavor_fit fit;
    size_t borrowing; /* the height of the cohort that it borrows from, or 0 */
};

/* Sets the job's `uses`, and its sets' `flavors` and `next_flavor`. Unless the job fits, it also
 * sets `refusal`. Returns the worst fit and the highest borrowing of any of its resources. */
struct flavor_rank flavors_assign(struct kueue *kueue, struct kueue_job *job);

/* Adds the flavor's labels and tolerations to a pod's spec, as admission does. */
void flavor_add_to_spec(struct atoms *atoms, const struct kueue_flavor *flavor,
                        struct pod_spec *spec);

#endif
