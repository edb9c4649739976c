/* Numbers the variants, as pairs of a webhook variant and a zone variant. */
#include "kube/translate/variants.h"

#include "kube/admission/webhooks.h"
#include "kube/objects/kinds.h"
#include "kube/translate/index.h"
#include "kube/translate/storage.h"

/* Returns the zones in which the class may create a volume, or NULL if its volumes have no zone. */
static LIST(char) zones_of(struct kube *kube, const struct storage_class *class)
{
    const struct map_slot *known = map_find(&kube->translate->storage_memos, MAP_KEY(class));
    if (known)
        return known->constant;
    size_t begin = list_begin(kube->atoms);
    if (storage_scope_of(kube, class) != VOLUME_SCOPE_CLUSTER) {
        EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
            const char *zone = labels_value(node->labels, kube->names.zone);
            if (zone && matcher_matches(class->allowed_nodes, node->labels))
                list_add_once(kube->atoms, begin, zone);
        }
    }
    return must_slot(&kube->translate->storage_memos, class)->constant =
               list_end_sorted(kube->atoms, begin, text_order);
}

static bool proposes_claims(struct kube *kube)
{
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        const struct workload *workload =
            kind_is_workload(object->kind) ? (const void *)object : NULL;
        if (!workload || workload->claim_templates || workload->spec->volumes)
            return true;
    }
    return false;
}

/* Returns the number of zone variants. In the first, each volume is created wherever its pod goes.
 * Each of the others puts all volumes in one zone. */
static size_t count_zone_variants(struct kube *kube)
{
    size_t most = 0;
    if (!proposes_claims(kube))
        return 1;
    EACH_OBJECT (struct storage_class, class, &kube->store, KIND_STORAGE_CLASS) {
        size_t count = !class->waits_for_consumer && storage_can_provision(class)
                           ? list_count(zones_of(kube, class))
                           : 0;
        most = count > most && count <= MAX_ZONES ? count : most;
    }
    return most > 1 ? most + 1 : 1;
}

bool variants_begin(struct kube *kube)
{
    kube->translate->zone_variant.count = count_zone_variants(kube);
    return kube->translate->zone_variant.count > 1 || webhooks_may_vary(kube);
}

size_t variants_count(const struct kube *kube)
{
    const struct variant_choice *webhooks = &kube->admission->webhook_variant,
                                *zones = &kube->translate->zone_variant;
    return webhooks->cause || zones->cause ? (webhooks->cause ? webhooks->count : 1) * zones->count
                                           : 1;
}

void variants_choose(struct kube *kube, size_t number)
{
    kube->admission->webhook_variant.chosen = number / kube->translate->zone_variant.count;
    kube->translate->zone_variant.chosen = number % kube->translate->zone_variant.count;
    index_forget_memos(kube);
}

void variants_note_doubts(struct kube *kube, const void *const *answers)
{
    size_t zones = kube->translate->zone_variant.count, count = variants_count(kube);
    for (size_t i = 0; i < count; i++) {
        if (answers[i] != answers[i % zones])
            kube_doubt(kube, ASSUME_WEBHOOKS, atom_text(kube->atoms, "New pods"),
                       atom_format(kube->atoms,
                                   "pass through %s, whose effect differs among running pods, and "
                                   "the answer differs with it",
                                   kube->admission->webhook_variant.cause));
        if (answers[i] != answers[i - i % zones])
            kube_doubt(
                kube, ASSUME_VOLUMES,
                atom_format(kube->atoms, "StorageClass %s", kube->translate->zone_variant.cause),
                atom_text(kube->atoms, "may create a volume in any zone before its pod is "
                                       "placed, and the answer differs with the zone"));
    }
}

matcher variants_volume_zone(struct kube *kube, const struct claim *claim,
                             const struct storage_class *class, bool *is_zone_untried)
{
    LIST(char) zones = claim->spec->access_modes & (READ_ONLY_MANY | READ_WRITE_MANY)
                           ? NULL
                           : zones_of(kube, class);
    size_t count = list_count(zones), chosen = kube->translate->zone_variant.chosen;
    *is_zone_untried = count > 1 && count >= kube->translate->zone_variant.count;
    if (count < 2 || *is_zone_untried)
        return NULL;
    kube->translate->zone_variant.cause = class->object.key;
    return chosen ? matcher_of(kube->atoms, require_value(kube->atoms, kube->names.zone,
                                                          zones[(chosen - 1) % count]))
                  : NULL;
}
