/* What the input leaves open about a controller's next steps. */
#ifndef KUBE_CONTROLLERS_CHANGE_DOUBTS_H
#define KUBE_CONTROLLERS_CHANGE_DOUBTS_H

#include "kube/controllers/reconcile.h"

/* `existing` may be NULL. */
void change_note_doubts(struct kube *kube, const struct workload *workload,
                        const struct workload *existing, const struct workload_change *change);

#endif
