/* Predicts the next pod that a controller would create, from one of its existing pods. */
#ifndef KUBE_WHATIF_REPLACEMENT_H
#define KUBE_WHATIF_REPLACEMENT_H

#include "kube/admission/admission.h"
#include "kube/whatif/run_state.h"

/* Returns a new pod like `pod`, which has no node and is not in the engine. */
struct pod replacement_copy(const struct kube *kube, const struct pod *pod);
/* Returns the next pod's spec after admission, or why admission rejects it. It does not check
 * quotas. */
const struct admission_result *replacement_admit(struct run_state *state, const struct pod *pod);
/* Does what kube_translate_pod() does, for a copy of `old`. It reuses the work that was done for a
 * replica. */
stow_status replacement_translate(struct run_state *state, const struct pod *old, struct pod *pod,
                                  stow_error *err);
/* Returns why the controller would not replace the pod once it is gone, or NULL. For a Job's pod,
 * each call counts one more failure of the Job, until the undo log is rolled back. */
const char *replacement_why_not_created(struct run_state *state, const struct pod *pod);
/* Returns whether the pod belongs to a Job that has lost more pods than its backoffLimit allows. */
bool replacement_job_has_failed(const struct kube *kube, const struct pod *pod);
/* Notes what the input leaves open about whether the pod is replaced. */
void replacement_note_doubts(struct run_state *state, const struct pod *pod);

/* Returns why the pod that would really replace a victim of preemption would not run on the
 * victim's new node, or NULL. The engine moves the victim's own task, so this has not been checked
 * yet. */
const char *replacement_why_victim_fails(struct run_state *state, const struct pod *victim);
/* Notes the doubts about a victim's replacement, such as that it may request more than the
 * victim. */
void replacement_note_victim_doubts(struct run_state *state, const struct pod *victim);

#endif
