/* Divides a proposal that has hooks into phases, in the order in which Helm or Argo CD deploys it.
 * Each Helm hook is a phase, and so is each wave of Argo CD hooks. The release, which is everything
 * that is no hook, is one phase between them. A proposal without hooks has only that phase.
 *
 * The whole proposal is still applied to the store at once. For the objects that admission reads,
 * hooks_show_phase() then puts back the versions that exist during one phase. */
#ifndef KUBE_TRANSLATE_HOOKS_H
#define KUBE_TRANSLATE_HOOKS_H

#include "kube/objects/kube.h"

#define AFTER_ALL_PHASES SIZE_MAX

/* When the pods of a proposed object run. */
struct hook_timing {
    size_t phase, last_phase; /* the second is AFTER_ALL_PHASES if the pods stay */
    const char *hook; /* such as "the pre-install hook Job shop/migrate"; NULL in the release */
    /* Why its pods are not created, or do not start, for lack of an object that the proposal makes
     * only at another time. Each may be NULL. */
    const char *refusal, *start_error;
};

/* Takes the hooks that do not run out of the proposal, and gives the rest their phases. Call it
 * once the cluster and the proposal are loaded, and before anything is applied. */
void hooks_plan(struct kube *kube);
/* Call this once the proposal is applied to the store. */
void hooks_note_applied(struct kube *kube);
void hooks_free(struct kube *kube);

size_t hooks_phase_count(const struct kube *kube);
size_t hooks_release_phase(const struct kube *kube);
/* Returns the timing of a proposed pod or workload. Any other pointer gets that of the release. */
const struct hook_timing *hooks_timing(const struct kube *kube, const struct object *object);
/* Makes admission see the cluster as it is during a phase, or AFTER_ALL_PHASES. */
void hooks_show_phase(struct kube *kube, size_t phase);

#endif
