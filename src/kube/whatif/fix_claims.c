/* Lists and applies the changes of fix_claims.h. */
#include "kube/whatif/fix_claims.h"

#include "base/core/mix.h"
#include "base/util/list_map.h"
#include "kube/admission/quota.h"
#include "kube/objects/kinds.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/device_selectors.h"
#include "kube/translate/pod_claims.h"
#include "kube/whatif/template.h"
#include "sched/plugins/device_counts.h"

enum {
    MAX_TAINTS = 4,
    MAX_CLASSES = 8,
    MAX_IDLE_CLAIMS = 32,
    MEBIBYTE = 1 << 20,
    MAX_NAME_STEM = 240,
};

/* Returns the claim or the template that an entry names, or NULL. */
static const struct resource_claim *object_of(struct kube *kube, const struct pod *pod,
                                              const struct pod_claim *entry)
{
    return entry->claim ? store_get(&kube->store, KIND_RESOURCE_CLAIM,
                                    kube_key(kube, pod->object.namespace, entry->claim))
                        : pod_claim_template(kube, pod, entry);
}

struct lister {
    struct kube *kube;
    struct fix_change_list *out;
    VEC(const struct device *) devices; /* all that slices list */
    struct claim_edit edit;             /* has the entry, request and alternative at hand */
};

static void add_edit(struct lister *l, enum claim_edit_kind kind, const void *item, int64_t step,
                     int64_t current)
{
    l->edit.kind = kind;
    l->edit.item = item;
    must_push(l->out, (struct fix_change){step ? FIX_DEVICES : FIX_CLAIM,
                                          ATOM_OF(l->kube->atoms, struct claim_edit, &l->edit),
                                          .value = step, current, step});
}

static void list_devices(struct lister *l)
{
    EACH_OBJECT (struct resource_slice, slice, &l->kube->store, KIND_RESOURCE_SLICE) {
        const struct placed_pool *placed =
            slice->devices
                ? device_pool_of(l->kube, &(struct device_id){slice->driver, slice->pool})
                : NULL;
        if (placed && placed->sources && list_has(slice->devices, placed->sources[0]))
            EACH (i, placed->pool->devices)
                must_push(&l->devices, placed->pool->devices[i]);
    }
}

static LIST(struct device_selector) selectors_of(struct kube *kube,
                                                 const struct device_class *class)
{
    size_t begin = list_begin(kube->atoms);
    EACH (i, class->selectors)
        list_add(kube->atoms, device_selector_of(kube, class->selectors[i]));
    return list_end(kube->atoms, begin);
}

/* Returns the drivers of a class's devices. */
static LIST(char) drivers_of(struct lister *l, const struct device_class *class)
{
    LIST(struct device_selector) selectors = selectors_of(l->kube, class);
    LIST(char) drivers = NULL;
    EACH_IN (i, &l->devices) {
        const char *driver = ((const struct device_id *)l->devices.at[i]->id)->driver;
        if (!list_has(drivers, driver) &&
            device_may_be_selected(l->kube->cluster, selectors, l->devices.at[i]))
            drivers = list_join(l->kube->atoms, drivers, list_of_one(l->kube->atoms, driver));
    }
    return drivers;
}

/* Another driver's devices are no substitute, so a class must share a driver with the request's
 * own. Any class will do in place of one that does not exist. */
static void list_classes(struct lister *l, const struct device_class *own)
{
    LIST(char) wanted = own ? drivers_of(l, own) : NULL;
    size_t count = 0;
    EACH_OBJECT (struct device_class, class, &l->kube->store, KIND_DEVICE_CLASS) {
        LIST(char) drivers = class == own || count == MAX_CLASSES ? NULL : drivers_of(l, class);
        bool is_alike = drivers && !own;
        EACH (i, drivers)
            is_alike |= list_has(wanted, drivers[i]);
        if (is_alike)
            add_edit(l, EDIT_CLASS, class->base.object.key, 0, 0);
        count += is_alike;
    }
}

static void list_taints(struct lister *l, const struct device_class *class,
                        const struct dra_alternative *alternative)
{
    LIST(struct device_selector) selectors = selectors_of(l->kube, class);
    LIST(struct taint) seen = NULL;
    for (size_t i = 0; i < l->devices.count && list_count(seen) < MAX_TAINTS; i++) {
        const struct device *device = l->devices.at[i];
        const struct taint *taint =
            taint_first_untolerated(device->taints, alternative->tolerations);
        if (!taint || list_has(seen, taint) ||
            !device_may_be_selected(l->kube->cluster, selectors, device))
            continue;
        seen = list_join(l->kube->atoms, seen, list_of_one(l->kube->atoms, taint));
        add_edit(l, EDIT_TOLERATE, taint, 0, 0);
    }
}

static void list_edits_of(struct lister *l, const struct dra_alternative *alternative)
{
    const struct device_class *class =
        store_get(&l->kube->store, KIND_DEVICE_CLASS, alternative->class_name);
    if (class)
        list_taints(l, class, alternative);
    EACH (i, alternative->selectors)
        add_edit(l, EDIT_DROP_SELECTOR, alternative->selectors[i], 0, 0);
    list_classes(l, class);
    if (alternative->count > 1)
        add_edit(l, EDIT_COUNT, NULL, 1, alternative->count);
    EACH (i, alternative->capacity) {
        int64_t units = device_amount_of(alternative->capacity[i]) / 1000;
        int64_t step = units > MEBIBYTE && units % MEBIBYTE == 0 ? MEBIBYTE : 1;
        if (units > step)
            add_edit(l, EDIT_CAPACITY, alternative->capacity[i]->name, step, units);
    }
}

static void list_edits(struct lister *l, const struct pod_claim *entry,
                       const struct dra_claim_spec *spec)
{
    l->edit = (struct claim_edit){entry->name};
    EACH (i, spec->constraints)
        add_edit(l, EDIT_DROP_CONSTRAINT, spec->constraints[i], 0, 0);
    EACH (r, spec->requests) {
        EACH (i, spec->requests[r]->alternatives) {
            l->edit = (struct claim_edit){entry->name, .request = (int64_t)r, (int64_t)i};
            list_edits_of(l, spec->requests[r]->alternatives[i]);
        }
    }
}

static void note_named_claims(struct kube *kube, const struct object *user,
                              const struct pod_spec *spec, struct map *named)
{
    EACH (i, spec ? spec->device_claims : NULL)
        if (spec->device_claims[i]->claim)
            must_slot(named, kube_key(kube, user->namespace, spec->device_claims[i]->claim));
}

/* Lists the allocated claims that nothing reserves, owns or names. */
static void list_idle_claims(struct kube_sim *ks, struct fix_change_list *out)
{
    struct kube *kube = ks->kube;
    struct map named = {0};
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        note_named_claims(kube, &pod->object, pod->finished ? NULL : pod->spec, &named);
    EACH_KIND_WITH (kind, KIND_IS_WORKLOAD)
        EACH_OBJECT (struct workload, workload, &kube->store, kind)
            note_named_claims(kube, &workload->object, workload->spec, &named);
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count)
        EACH_OF (struct pod *const, pod, change->new_pods.at, change->new_pods.count)
            note_named_claims(kube, &(*pod)->object, (*pod)->spec, &named);
    size_t count = 0;
    EACH_OBJECT (struct resource_claim, claim, &kube->store, KIND_RESOURCE_CLAIM) {
        const struct object *object = &claim->base.object;
        if (claim_is_allocated(claim) && !claim->reserved_pods && !claim->other_reservations &&
            !object->owner && !map_find(&named, MAP_KEY(object->key)) && count++ < MAX_IDLE_CLAIMS)
            must_push(out, (struct fix_change){FIX_IDLE_CLAIM, object->key});
    }
    map_free(&named);
}

void fix_claims_list(struct kube_sim *ks, struct fix_change_list *out)
{
    struct kube *kube = ks->kube;
    const struct pod *pod = ks->explained_pod;
    const struct pod_spec *template = template_of(kube, pod);
    if (!spec_clause(pod->engine.translation->spec, CLAUSE_DEVICES))
        return;
    struct lister l = {kube, out};
    list_devices(&l);
    EACH (i, pod->spec->device_claims) {
        const struct pod_claim *entry = pod->spec->device_claims[i];
        const struct resource_claim *claim = object_of(kube, pod, entry);
        if (claim && claim->spec && !claim->allocation && !claim->base.unmodelled &&
            (!template || list_has(template->device_claims, entry)))
            list_edits(&l, entry, claim->spec);
    }
    vec_free(&l.devices);
    if (kube->translate->devices.has_pinned_claims)
        list_idle_claims(ks, out);
}

const struct resource_claim *fix_claims_original(struct kube *kube, const struct pod *pod,
                                                 const struct claim_edit *edit)
{
    size_t at = list_find(pod->spec->device_claims, edit->entry);
    return at < list_count(pod->spec->device_claims)
               ? object_of(kube, pod, pod->spec->device_claims[at])
               : NULL;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return mix(hash, 0);
}

const char *fix_claims_copy_name(struct kube *kube, const struct resource_claim *original,
                                 const struct fix_change *change)
{
    const struct claim_edit *edit = change->subject;
    const struct taint *taint = edit->item;
    const int64_t numbers[] = {edit->kind, edit->request, edit->alternative, change->value};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        hash = mix(hash, (uint64_t)numbers[i]);
    if (edit->kind == EDIT_TOLERATE)
        hash = mix_text(mix_text(mix_text(hash, taint->key), taint->value), taint->effect);
    else if (edit->kind == EDIT_DROP_CONSTRAINT)
        hash = mix(hash, list_index_of(original->spec->constraints, edit->item));
    else
        hash = mix_text(hash, edit->item);
    return atom_format(kube->atoms, "%.*s-%08x", MAX_NAME_STEM, object_name(&original->base.object),
                       (unsigned)(uint32_t)hash);
}

static const struct dra_alternative *edited_alternative(struct atoms *atoms,
                                                        struct dra_alternative alternative,
                                                        const struct fix_change *change)
{
    const struct claim_edit *edit = change->subject;
    const struct taint *taint = edit->item;
    if (edit->kind == EDIT_TOLERATE)
        alternative.tolerations =
            list_join(atoms, alternative.tolerations,
                      list_of_one(atoms, ATOM(atoms, struct toleration, taint->key, taint->value,
                                              taint->effect)));
    else if (edit->kind == EDIT_DROP_SELECTOR)
        alternative.selectors = list_with_item(
            atoms, alternative.selectors, list_index_of(alternative.selectors, edit->item), NULL);
    else if (edit->kind == EDIT_CLASS)
        alternative.class_name = edit->item;
    else if (edit->kind == EDIT_COUNT)
        alternative.count = change->value;
    else
        alternative.capacity = quantities_merge(
            atoms,
            list_of_one(atoms, quantity_make(atoms, edit->item, (millis)change->value * 1000)),
            alternative.capacity, KEEP_FIRST);
    return ATOM_OF(atoms, struct dra_alternative, &alternative);
}

static const struct dra_claim_spec *edited_spec(struct atoms *atoms, struct dra_claim_spec spec,
                                                const struct fix_change *change)
{
    const struct claim_edit *edit = change->subject;
    if (edit->kind == EDIT_DROP_CONSTRAINT) {
        spec.constraints = list_with_item(atoms, spec.constraints,
                                          list_index_of(spec.constraints, edit->item), NULL);
    } else {
        struct dra_request request = *spec.requests[edit->request];
        request.alternatives = list_with_item(
            atoms, request.alternatives, (size_t)edit->alternative,
            edited_alternative(atoms, *request.alternatives[edit->alternative], change));
        spec.requests = list_with_item(atoms, spec.requests, (size_t)edit->request,
                                       ATOM_OF(atoms, struct dra_request, &request));
    }
    return ATOM_OF(atoms, struct dra_claim_spec, &spec);
}

/* Returns false if a quota refuses the copy. */
static bool create_copy(struct kube *kube, struct resource_claim claim, const char *key,
                        const struct fix_change *change)
{
    enum kind kind = (enum kind)claim.base.object.kind;
    claim.spec = edited_spec(kube->atoms, *claim.spec, change);
    /* The quotas count what is in the store when they are first needed, so they must come first. */
    if (quota_exists_in(kube, claim.base.object.namespace) && kind == KIND_RESOURCE_CLAIM &&
        quota_admit_devices(kube, &claim))
        return false;
    kube_sim_add_claim(kube, &claim, kind, key);
    return true;
}

bool fix_claims_apply(struct kube_sim *ks, const struct fix_change *change)
{
    struct kube *kube = ks->kube;
    const struct claim_edit *edit = change->subject;
    const struct resource_claim *original = fix_claims_original(kube, ks->explained_pod, edit);
    const char *name = fix_claims_copy_name(kube, original, change),
               *key = kube_key(kube, original->base.object.namespace, name);
    enum kind kind = (enum kind)original->base.object.kind;
    if (store_get(&kube->store, kind, key) || !create_copy(kube, *original, key, change))
        return false;
    const struct pod_claim *entry =
        ATOM(kube->atoms, struct pod_claim, edit->entry, kind == KIND_RESOURCE_CLAIM ? name : NULL,
             kind == KIND_RESOURCE_CLAIM ? NULL : name);
    EACH_IN (i, &ks->targets) {
        struct pod *pod = ks->targets.at[i];
        struct pod_spec spec = *pod->spec;
        if (fix_claims_original(kube, pod, edit) != original)
            continue;
        spec.device_claims = list_with_item(kube->atoms, spec.device_claims,
                                            list_find(spec.device_claims, edit->entry), entry);
        UNDO_SAVE(&kube->undo_log, pod->spec);
        UNDO_SAVE(&kube->undo_log, pod->generated_claims);
        pod->spec = pod_spec_make(kube->atoms, &spec);
        pod->generated_claims = NULL; /* the pod is created again, and gets new ones */
    }
    return true;
}
