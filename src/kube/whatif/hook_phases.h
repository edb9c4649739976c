/* Begins and ends the rollouts of each phase of a proposal (kube/translate/hooks.h). */
#ifndef KUBE_WHATIF_HOOK_PHASES_H
#define KUBE_WHATIF_HOOK_PHASES_H

#include "kube/whatif/run.h"

/* Begins the rollouts of a phase. Returns whether the scheduler has anything new to do. */
bool hook_phase_begin(struct kube_run *run, size_t phase);
/* Call this when nothing more can move. It ends the pods of the hooks that finish in this phase,
 * and returns true. If one of those cannot run, the deployment fails: it then adds the later
 * phases' rollouts, which never begin, and returns false. */
bool hook_phase_end(struct kube_run *run, size_t phase);

/* Fills in the run's `dropped_pods`. */
void hook_phases_list_dropped_pods(struct kube_run *run);
/* Returns whether a bare Pod is refused. Helm creates that itself, and then deletes nothing. */
bool hook_phases_has_refused_pod(const struct kube_run *run);
/* Deletes the quotas and stops the pods that the upgrade drops, and returns whether there are any.
 * Helm does that once it has created and updated the release's objects, without waiting for their
 * pods. So those first meet the cluster as it is, and the ones that must wait get another chance.
 */
bool hook_phases_delete_dropped(struct kube_run *run);

#endif
