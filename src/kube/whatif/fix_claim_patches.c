/* Describes the changes of fix_claims.h. A copy is made by patching the original as it is stored,
 * so it keeps the parameters for the driver, which stowplan does not read. */
#include "kube/whatif/fix_claims.h"

#include "base/output/json.h"
#include "base/util/list_map.h"
#include "kube/objects/kinds.h"
#include "kube/whatif/patch_path.h"

#include <inttypes.h>

struct claim_patcher {
    struct kube *kube;
    const struct resource_claim *original;
    const struct claim_edit *edit;
    const char *path; /* of the edit's alternative, or of the claim's `devices` for a constraint */
    struct text patch;
    struct change_text out;
};

/* Every cluster with the gate for DRA serves one of these two versions. */
static const char *version_of(struct kube *kube, const struct resource_claim *claim)
{
    return claim->base.api_version      ? strrchr(claim->base.api_version, '/') + 1
           : kube_is_at_least(kube, 34) ? "v1"
                                        : "v1beta1";
}

static const char *path_of(const struct claim_patcher *p)
{
    const struct claim_edit *edit = p->edit;
    struct text path = {0};
    text_add(&path, "%s/spec/devices",
             p->original->base.object.kind == KIND_RESOURCE_CLAIM ? "" : "/spec");
    if (edit->kind == EDIT_DROP_CONSTRAINT)
        return text_finish(&path, p->kube->atoms);
    text_add(&path, "/requests/%" PRId64, edit->request);
    if (p->original->spec->requests[edit->request]->is_prioritized)
        text_add(&path, "/firstAvailable/%" PRId64, edit->alternative);
    else if (!text_is(version_of(p->kube, p->original), "v1beta1"))
        text_add(&path, "/exactly");
    return text_finish(&path, p->kube->atoms);
}

static json_writer *begin_op(struct claim_patcher *p, const char *op, const char *field)
{
    return patch_begin_op(&p->patch, op, atom_format(p->kube->atoms, "%s/%s", p->path, field));
}

static void set_text(struct claim_patcher *p, const char *field, const char *value)
{
    json_writer *json = begin_op(p, "replace", field);
    json_text(json, "value", value);
    json_end(json);
}

static void remove_item(struct claim_patcher *p, const char *field, const void *list)
{
    json_end(
        begin_op(p, "remove",
                 atom_format(p->kube->atoms, "%s/%zu", field, list_index_of(list, p->edit->item))));
}

/* Returns the beginning of the summary. */
static const char *lower_capacity(struct claim_patcher *p, const struct fix_change *change)
{
    struct text field = {0};
    const char *name = p->out.subject = p->edit->item, *unit = change->step > 1 ? "memory" : "";
    struct amount_text amount = quantity_format(unit, (millis)change->value * 1000);
    text_add(&field, "capacity/requests");
    patch_path_add_key(&field, name);
    set_text(p, text_finish(&field, p->kube->atoms), amount.text);
    return atom_format(p->kube->atoms, "Ask for %s of %s, not %s,", amount.text, name,
                       quantity_format(unit, (millis)change->current * 1000).text);
}

/* Returns the beginning of the summary. */
static const char *edit_alternative(struct claim_patcher *p, const struct dra_alternative *old,
                                    const struct fix_change *change)
{
    struct atoms *atoms = p->kube->atoms;
    const struct taint *taint = p->edit->item;
    json_writer *json;
    switch (p->edit->kind) {
    case EDIT_TOLERATE:
        patch_end_with_toleration(
            begin_op(p, "add", old->tolerations ? "tolerations/-" : "tolerations"), taint,
            old->tolerations);
        p->out.subject = taint->key;
        return atom_format(atoms, "Tolerate the device taint %s%s%s:%s", taint->key,
                           *taint->value ? "=" : "", taint->value, taint->effect);
    case EDIT_DROP_SELECTOR:
        remove_item(p, "selectors", old->selectors);
        p->out.subject = p->edit->item;
        return atom_format(atoms, "Drop the selector #%zu (%.*s%s)",
                           list_index_of(old->selectors, p->edit->item),
                           (int)text_clip(p->out.subject, 80), p->out.subject,
                           p->out.subject[text_clip(p->out.subject, 80)] ? "..." : "");
    case EDIT_CLASS:
        set_text(p, "deviceClassName", p->out.subject = p->edit->item);
        return atom_format(atoms, "Use the class %s, not %s,", p->out.subject, old->class_name);
    case EDIT_COUNT:
        json = begin_op(p, "replace", "count");
        json_integer(json, "value", change->value);
        json_end(json);
        p->out.subject = old->class_name;
        return atom_format(atoms, "Ask for %" PRId64 " device%s, not %" PRId64 ",", change->value,
                           plural((size_t)change->value), change->current);
    default:
        return lower_capacity(p, change);
    }
}

static void add_name(struct text *command, const struct object *object)
{
    text_add_word(command, object_name(object));
    text_add(command, " -n ");
    text_add_word(command, object->namespace);
}

struct change_text fix_claims_describe_copy(struct kube *kube, const struct pod *pod,
                                            const struct fix_change *change, struct text *command)
{
    const struct claim_edit *edit = change->subject;
    struct claim_patcher p = {kube, fix_claims_original(kube, pod, edit), edit};
    const struct object *object = &p.original->base.object;
    p.path = path_of(&p);
    p.out.copy_of = kube_describe(kube, object);
    if (edit->kind == EDIT_DROP_CONSTRAINT) {
        remove_item(&p, "constraints", p.original->spec->constraints);
        p.out.subject = ((const struct dra_constraint *)edit->item)->attribute;
        p.out.summary = atom_format(kube->atoms, "Drop the constraint on %s from its claim %s",
                                    p.out.subject, edit->entry);
    } else {
        const struct dra_alternative *old =
            p.original->spec->requests[edit->request]->alternatives[edit->alternative];
        p.out.summary = atom_format(kube->atoms, "%s in the request %s of its claim %s",
                                    edit_alternative(&p, old, change), old->name, edit->entry);
    }
    json_writer *json = patch_begin_op(&p.patch, "replace", "/metadata");
    json_open_map(json, "value");
    json_text(json, "name", fix_claims_copy_name(kube, p.original, change));
    json_text(json, "namespace", object->namespace);
    json_close_map(json);
    json_end(json);
    text_add(&p.patch, "]");
    p.out.copy_patch = text_finish(&p.patch, kube->atoms);
    if (object->proposed)
        return p.out;
    text_add(command, "kubectl get %s.%s.resource.k8s.io ", kind_info(object->kind)->plural,
             version_of(kube, p.original));
    add_name(command, object);
    text_add(command, " -o json | kubectl patch --local -f - -o json --type json -p ");
    text_add_word(command, p.out.copy_patch);
    text_add(command, " | kubectl create -f - && ");
    return p.out;
}

struct change_text fix_claims_describe_deletion(struct kube *kube, const char *key)
{
    const struct object *claim = store_get(&kube->store, KIND_RESOURCE_CLAIM, key);
    struct text command = {0};
    text_add(&command, "kubectl delete resourceclaim ");
    add_name(&command, claim);
    return (struct change_text){
        atom_format(kube->atoms, "Delete the ResourceClaim %s, which holds devices for no pod",
                    key),
        key, kube_describe(kube, claim), .command = text_finish(&command, kube->atoms)};
}
