/* Marks pods and Jobs with what the custom object that owns them does when they are lost. */
#ifndef KUBE_OPERATORS_OWNERS_H
#define KUBE_OPERATORS_OWNERS_H

#include "kube/operators/row_evaluation.h"

/* Marks the dump's pods and Jobs. */
stow_status owners_mark_dump(struct custom_objects *all, stow_error *err);
/* Marks a workload that the object creates. */
void owners_mark_created(struct row_evaluation *run, const struct custom_object *object,
                         struct workload *workload);

#endif
