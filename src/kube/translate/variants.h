/* Where the input allows a few possibilities, a question is asked once for each of these variants.
 * If all give the same verdict, that is the verdict.
 *
 * Variants have two causes: the different effects that webhooks have had on running pods, and the
 * zones in which a StorageClass with Immediate binding may create its volumes. */
#ifndef KUBE_TRANSLATE_VARIANTS_H
#define KUBE_TRANSLATE_VARIANTS_H

#include "kube/admission/webhooks.h"
#include "kube/translate/translate.h"

enum {
    MAX_ZONES = 8,
    MAX_VARIANTS = MAX_WEBHOOK_VARIANTS * (MAX_ZONES + 1),
};

/* Returns whether there may be several variants. Call it after the proposal is applied. */
bool variants_begin(struct kube *kube);
/* Returns the number of variants that the questions so far have met. The number never falls. */
size_t variants_count(const struct kube *kube);
/* Switches to a variant. In later variants, webhooks add more to a pod. Earlier results of
 * admission and translation are out of date afterwards. */
void variants_choose(struct kube *kube, size_t number);
/* Notes a doubt for each cause that makes the answers differ. `answers` has one atom for each
 * variant. */
void variants_note_doubts(struct kube *kube, const void *const *answers);

/* Returns the nodes that can use the volume of a new claim with Immediate binding, or NULL for all
 * nodes. Sets `*is_zone_untried` if the volume could be in several zones, and the variants do not
 * try each of them. */
matcher variants_volume_zone(struct kube *kube, const struct claim *claim,
                             const struct storage_class *class, bool *is_zone_untried);

#endif
