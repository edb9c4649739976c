/* A gang never starts if it needs the followers of an exclusive topology to reach its minimum. They
 * are created only once their leader is bound, and the leader is bound only with its gang. */
#ifndef KUBE_CONTROLLERS_STALLED_GANGS_H
#define KUBE_CONTROLLERS_STALLED_GANGS_H

#include "kube/controllers/reconcile.h"

/* Sets the refusal of each change that has such followers. */
void stalled_gangs_refuse(struct kube *kube, struct workload_change_list *changes);

#endif
