/* Finds the volumes that match a claim, and adds new claims. Searches are memoized by the claim's
 * spec. */
#include "kube/translate/storage.h"

#include "kube/admission/limit_range.h"
#include "kube/admission/quota.h"
#include "kube/translate/translate.h"

bool storage_can_provision(const struct storage_class *class)
{
    return class && class->provisioner &&
           !text_is(class->provisioner, "kubernetes.io/no-provisioner");
}

static enum volume_scope find_scope(struct kube *kube, const struct storage_class *class)
{
    EACH_OBJECT (struct volume, volume, &kube->store, KIND_VOLUME) {
        if (volume->spec->class_name != class->object.key)
            continue;
        if (!volume->node_affinity)
            return labels_value(volume->labels, kube->names.zone) ? VOLUME_SCOPE_ZONE
                                                                  : VOLUME_SCOPE_CLUSTER;
        const char *key = volume->node_affinity[0][0]->key;
        return text_ends(key, "hostname") || text_ends(key, "/node") || text_ends(key, "nodename")
                   ? VOLUME_SCOPE_NODE
                   : VOLUME_SCOPE_ZONE;
    }
    return strstr(class->provisioner, "local") || strstr(class->provisioner, "lvm")
               ? VOLUME_SCOPE_NODE
           : strstr(class->provisioner, "nfs") ? VOLUME_SCOPE_CLUSTER
                                               : VOLUME_SCOPE_ZONE;
}

enum volume_scope storage_scope_of(struct kube *kube, const struct storage_class *class)
{
    struct map_slot *slot = must_slot(&kube->translate->storage_memos, class->object.key);
    slot->number = slot->number ? slot->number : find_scope(kube, class) + 1;
    return (enum volume_scope)(slot->number - 1);
}

const char *storage_driver_of(const struct kube *kube, const struct claim *claim)
{
    const struct volume *volume = store_get(&kube->store, KIND_VOLUME, claim->volume);
    const struct storage_class *class = storage_class_of(kube, claim);
    return volume ? volume->driver : storage_can_provision(class) ? class->provisioner : NULL;
}

/* The attach controller uses the volume's access modes, not the claim's. */
bool storage_is_single_attach(const struct kube *kube, const struct claim *claim)
{
    const struct volume *volume = store_get(&kube->store, KIND_VOLUME, claim->volume);
    const char *name = storage_driver_of(kube, claim);
    const struct csi_driver *driver = store_get(&kube->store, KIND_CSI_DRIVER, name);
    int64_t modes = volume && volume->spec->access_modes ? volume->spec->access_modes
                                                         : claim->spec->access_modes;
    return name && !(driver && driver->skips_attach) && modes & READ_WRITE_ONCE &&
           !(modes & (READ_ONLY_MANY | READ_WRITE_MANY));
}

static bool is_compatible(const struct volume *volume, const struct claim_spec *wanted)
{
    return volume->spec->bytes >= wanted->bytes && volume->spec->is_block == wanted->is_block &&
           volume->spec->attributes_class == wanted->attributes_class &&
           !volume->object.terminating;
}

static bool is_free_for(const struct volume *volume, const struct claim_spec *wanted)
{
    const char *offered = volume->spec->class_name;
    return !volume->claim && volume->is_available && is_compatible(volume, wanted) &&
           text_is(offered ? offered : "", wanted->class_name ? wanted->class_name : "") &&
           !(wanted->access_modes & ~volume->spec->access_modes) &&
           selector_matches(wanted->volumes, volume->labels);
}

static const struct free_volume *free_volume_of(struct kube *kube, const struct volume *volume)
{
    return ATOM(kube->atoms, struct free_volume, volume->object.key, volume->spec->bytes);
}

struct candidate {
    size_t set;
    const struct volume *volume;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->set != b->set)
        return ORDER(a->set, b->set);
    if (a->volume->spec->bytes != b->volume->spec->bytes)
        return ORDER(a->volume->spec->bytes, b->volume->spec->bytes);
    return strcmp(a->volume->object.key, b->volume->object.key);
}

static LIST(struct free_volume_set) find_free_volumes(struct kube *kube,
                                                      const struct claim_spec *wanted)
{
    struct atoms *atoms = kube->atoms;
    VEC(struct candidate) candidates = {0};
    struct map numbers = {0}; /* node affinity -> the number of its set; set 0 has no affinity */
    EACH_OBJECT (struct volume, volume, &kube->store, KIND_VOLUME) {
        if (!is_free_for(volume, wanted))
            continue;
        struct map_slot *slot =
            volume->node_affinity ? must_slot(&numbers, volume->node_affinity) : NULL;
        if (slot && !slot->number)
            slot->number = (int64_t)numbers.count;
        must_push(&candidates, (struct candidate){slot ? (size_t)slot->number : 0, volume});
    }
    vec_sort(&candidates, compare_candidates);
    size_t sets = list_begin(atoms);
    for (size_t i = 0; i < candidates.count;) {
        struct candidate first = candidates.at[i];
        size_t items = list_begin(atoms);
        for (; i < candidates.count && candidates.at[i].set == first.set; i++)
            list_add(atoms, free_volume_of(kube, candidates.at[i].volume));
        LIST(struct free_volume) list = list_end(atoms, items);
        list_add(atoms, ATOM(atoms, struct free_volume_set, first.volume->node_affinity, list));
    }
    vec_free(&candidates);
    map_free(&numbers);
    return list_end(atoms, sets);
}

static const struct volume *reserved_for(struct kube *kube, const struct claim *claim)
{
    const struct volume *volume = map_get(&kube->index->reserved_volumes, claim->object.key);
    return volume && is_compatible(volume, claim->spec) ? volume : NULL;
}

LIST(struct free_volume_set) storage_free_volumes(struct kube *kube, const struct claim *claim)
{
    const struct volume *reserved = reserved_for(kube, claim);
    if (reserved)
        return list_of_one(kube->atoms,
                           ATOM(kube->atoms, struct free_volume_set, reserved->node_affinity,
                                list_of_one(kube->atoms, free_volume_of(kube, reserved))));
    const struct map_slot *known = map_find(&kube->translate->storage_memos, MAP_KEY(claim->spec));
    if (known)
        return known->constant;
    LIST(struct free_volume_set) sets = find_free_volumes(kube, claim->spec);
    must_have_memory(map_put(&kube->translate->storage_memos, claim->spec, sets));
    return sets;
}

matcher storage_nodes_with_capacity(struct kube *kube, const struct claim *claim,
                                    const struct storage_class *class)
{
    const struct csi_driver *driver = store_get(&kube->store, KIND_CSI_DRIVER, class->provisioner);
    if (!driver || !driver->tracks_capacity || !claim->spec->bytes)
        return NULL;
    size_t begin = list_begin(kube->atoms);
    list_add(kube->atoms, kube->match_nothing);
    EACH_OBJECT (struct storage_capacity, capacity, &kube->store, KIND_STORAGE_CAPACITY)
        if (capacity->class_name == class->object.key &&
            capacity->largest_volume >= claim->spec->bytes)
            list_add(kube->atoms, capacity->nodes);
    return list_end(kube->atoms, begin);
}

LIST(struct storage_room) storage_rooms(struct kube *kube, const struct claim *claim,
                                        const struct storage_class *class)
{
    size_t begin = list_begin(kube->atoms);
    EACH_OBJECT (struct storage_capacity, capacity, &kube->store, KIND_STORAGE_CAPACITY)
        if (capacity->class_name == class->object.key &&
            capacity->largest_volume >= claim->spec->bytes)
            list_add(kube->atoms,
                     ATOM(kube->atoms, struct storage_room,
                          capacity->nodes ? list_of_one(kube->atoms, capacity->nodes) : NULL,
                          capacity->free_bytes));
    return list_end(kube->atoms, begin);
}

/* Gives the claim the default StorageClass. If there are several, the newest wins. */
static void set_default_class(struct kube *kube, struct claim *claim)
{
    const struct storage_class *newest = NULL;
    EACH_OBJECT (struct storage_class, class, &kube->store, KIND_STORAGE_CLASS)
        if (class->is_default &&
            (!newest || class->object.proposed || class->object.created > newest->object.created) &&
            !(newest && newest->object.proposed))
            newest = class;
    struct claim_spec spec = *claim->spec;
    spec.class_name = newest ? newest->object.key : NULL;
    claim->spec = ATOM_OF(kube->atoms, struct claim_spec, &spec);
}

static struct volume *smallest_match(struct kube *kube, const struct claim *claim)
{
    LIST(struct free_volume_set) sets = storage_free_volumes(kube, claim);
    const struct free_volume *best = NULL;
    EACH (i, sets)
        if (!best || sets[i]->volumes[0]->size < best->size)
            best = sets[i]->volumes[0];
    return best ? store_get(&kube->store, KIND_VOLUME, best->name) : NULL;
}

static void undo_add_claim(void *context, const void *key)
{
    struct kube *kube = context;
    if (((const struct claim *)store_get(&kube->store, KIND_CLAIM, key))->is_bound)
        map_free(&kube->translate->storage_memos);
    store_remove(&kube->store, KIND_CLAIM, key);
}

void storage_add_claim(struct kube *kube, struct claim *claim)
{
    if (store_get(&kube->store, KIND_CLAIM, claim->object.key)) {
        free(claim);
        return;
    }
    if (!claim->spec->class_name)
        set_default_class(kube, claim);
    if (!(claim->refusal = limit_range_check_claim(kube, claim)))
        claim->refusal = quota_admit_claim(kube, claim);
    if (claim->refusal && !claim->object.owner)
        notes_reject_object(&kube->notes, kube_describe(kube, &claim->object), claim->refusal);
    const struct storage_class *class = storage_class_of(kube, claim);
    struct volume *volume = store_get(&kube->store, KIND_VOLUME, claim->volume);
    if (!claim->volume && !(class && class->waits_for_consumer))
        volume = smallest_match(kube, claim);
    claim->is_bound = claim->volume && !volume; /* translation reports the missing volume */
    if (volume && (!volume->claim || volume->claim == claim->object.key) && !volume->is_released) {
        claim->volume = volume->object.key;
        claim->is_bound = true;
        UNDO_SAVE(&kube->undo_log, volume->claim);
        volume->claim = claim->object.key;
        map_free(&kube->translate->storage_memos);
    }
    undo_log_add_action(&kube->undo_log, undo_add_claim, kube, claim->object.key);
    store_put(&kube->store, &claim->object);
}
