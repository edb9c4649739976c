/* Notes what the input leaves open about a controller's next steps, such as whether a paused
 * workload is resumed. */
#ifndef KUBE_CONTROLLERS_CHANGE_DOUBTS_H
#define KUBE_CONTROLLERS_CHANGE_DOUBTS_H

#include "kube/controllers/reconcile.h"

/* Notes the doubts about a change to `workload`. `existing` is the dump's version of it, or
 * NULL. */
void change_note_doubts(struct kube *kube, const struct workload *workload,
                        const struct workload *existing, const struct workload_change *change);

#endif
