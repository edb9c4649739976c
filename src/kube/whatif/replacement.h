/* The next pod that a controller would make, as far as one of its pods shows it. */
#ifndef KUBE_WHATIF_REPLACEMENT_H
#define KUBE_WHATIF_REPLACEMENT_H

#include "kube/translate/admission.h"
#include "kube/whatif/run_state.h"

/* The spec of that pod after admission, or why it is refused. Quotas are not asked. */
const struct admission_result *replacement_admit(struct run_state *state, const struct pod *pod);
/* Why the controller would not replace the pod once it is gone, or NULL. Each call counts as one
 * more loss of the pod's Job, until the kube's trail is undone. */
const char *replacement_why_not_created(struct run_state *state, const struct pod *pod);
/* Notes what that leaves open. */
void replacement_note_doubts(struct run_state *state, const struct pod *pod);

/* A victim of preemption moves as the task that it is. Returns why the pod that would really take
 * its place would not run where it has moved to, or NULL. */
const char *replacement_why_victim_fails(struct run_state *state, const struct pod *victim);
void replacement_note_victim_doubts(struct run_state *state, const struct pod *victim);

#endif
