/* Finds the dump's custom objects that take their template from a Deployment which the proposal
 * changes. */
#ifndef KUBE_OPERATORS_BORROWERS_H
#define KUBE_OPERATORS_BORROWERS_H

#include "kube/operators/custom_objects.h"

/* Appends those objects. Notes a doubt where only a ReplicaSet suggests that there is one. */
void borrowers_find(struct custom_objects *all, struct custom_list *out);

#endif
