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

#endif
