/* Finds what the dump already runs of a custom object's pod sets, and whether the proposal changes
 * it. A row knows only the fields that affect scheduling, so its template seldom equals the real
 * one. The best evidence that the input has decides:
 *
 *  1. The dump has the custom object: its row is evaluated too, and the results are compared. The
 *     operator may not have acted on that object yet, so a difference under 2 still counts. So does
 *     one under 3, if the object is paused or asks for more than what runs.
 *  2. The operator passes the template on as it is: the fingerprints are compared.
 *  3. Otherwise the images and the scheduling fields are compared.
 *
 * An unchanged set takes the real template, so that any further pods are like those that run. */
#ifndef KUBE_OPERATORS_RUNNING_SETS_H
#define KUBE_OPERATORS_RUNNING_SETS_H

#include "kube/operators/creations.h"

/* The live pods that may belong to an operator. A zeroed struct is ready for use. */
struct operator_pods {
    struct map by_namespace; /* the values are struct pod_list */
    bool is_built;
};

/* `before` is what the dump's version of the object creates, or NULL if the dump lacks it. */
void running_sets_compare(struct kube *kube, struct operator_pods *pods, struct creations *proposed,
                          const struct creations *before);
void operator_pods_free(struct operator_pods *pods);

#endif
