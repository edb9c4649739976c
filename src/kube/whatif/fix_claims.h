/* The changes to ResourceClaims that a fix can make.
 *
 * The spec of a claim or of a template cannot be changed. So FIX_CLAIM and FIX_DEVICES create a
 * changed copy under a new name, and make the pod use that. Their `subject` is a struct claim_edit.
 * FIX_IDLE_CLAIM deletes an allocated claim that no pod uses, and its `subject` is the key. */
#ifndef KUBE_WHATIF_FIX_CLAIMS_H
#define KUBE_WHATIF_FIX_CLAIMS_H

#include "kube/objects/device_objects.h"
#include "kube/whatif/simulation.h"

enum claim_edit_kind {
    EDIT_TOLERATE,        /* the item is a struct taint */
    EDIT_DROP_CONSTRAINT, /* a struct dra_constraint */
    EDIT_DROP_SELECTOR,   /* an expression */
    EDIT_CLASS,           /* the name of the other class */
    EDIT_COUNT,           /* none */
    EDIT_CAPACITY,        /* the name of a capacity, whose new amount is in whole units */
};

/* An atom. It stays valid when another edit of the same claim comes first. */
struct claim_edit {
    const char *entry; /* in the pod's `resourceClaims` */
    const void *item;
    int64_t kind; /* enum claim_edit_kind */
    int64_t request, alternative;
};
ATOM_LAYOUT(struct claim_edit, LINKS(entry, item), NUMBERS(kind, request, alternative));

/* Lists the changes of all three kinds, for the pod that `why` explained. */
void fix_claims_list(struct kube_sim *ks, struct fix_change_list *out);

/* Returns the claim or the template that an edit changes, or NULL. */
const struct resource_claim *fix_claims_original(struct kube *kube, const struct pod *pod,
                                                 const struct claim_edit *edit);
/* Returns the name of the changed copy, which differs for each change. */
const char *fix_claims_copy_name(struct kube *kube, const struct resource_claim *original,
                                 const struct fix_change *change);
/* Creates the copy until the trial is undone, and makes the fix's targets use it. Returns
 * false if the copy would be refused. */
bool fix_claims_apply(struct kube_sim *ks, const struct fix_change *change);

/* In fix_claim_patches.c: */

/* Describes the copy that a change creates, and appends the command that creates it, unless the
 * original is only proposed. */
struct change_text fix_claims_describe_copy(struct kube *kube, const struct pod *pod,
                                            const struct fix_change *change, struct text *command);
struct change_text fix_claims_describe_deletion(struct kube *kube, const char *key);

#endif
