/* Where the input leaves a few ways open, a question is asked once for each. If all give one
 * verdict, that is the verdict. The ways are the effects that webhooks have been seen to have, and
 * the zones in which a class that binds at once may make its volumes. */
#ifndef KUBE_TRANSLATE_VARIANTS_H
#define KUBE_TRANSLATE_VARIANTS_H

#include "kube/admission/webhooks.h"
#include "kube/translate/translate.h"

enum {
    MAX_ZONES = 8,
    MAX_VARIANTS = MAX_WEBHOOK_VARIANTS * (MAX_ZONES + 1),
};

/* Call once the proposal is applied. Returns whether there may be several. */
bool variants_begin(struct kube *kube);
/* How many there are of what has been asked so far. It never falls. */
size_t variants_count(const struct kube *kube);
/* Later ones are heavier. What was admitted or translated before is then out of date. */
void variants_choose(struct kube *kube, size_t number);
/* Notes what makes the answers differ, if they do. There is an atom for each variant. */
void variants_note_doubts(struct kube *kube, const void *const *answers);

/* Where the volume of a new claim, of a class that binds at once, can be used; NULL for anywhere.
 * Sets `*is_open` if its zone is neither settled nor tried in turn. */
matcher variants_volume_zone(struct kube *kube, const struct claim *claim,
                             const struct storage_class *class, bool *is_open);

#endif
