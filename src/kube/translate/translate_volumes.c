/* Translates a pod's volumes for the four volume plugins: VolumeRestrictions, NodeVolumeLimits,
 * VolumeBinding and VolumeZone. */
#include "kube/objects/lookups.h"
#include "kube/objects/read.h"
#include "kube/translate/storage.h"
#include "kube/translate/translator.h"
#include "kube/translate/variants.h"

/* Failures that rule out every node, in the order in which upstream's plugins find them. */
enum failure {
    CLAIM_ABSENT,
    CLAIM_UNUSABLE,
    CLAIM_UNBOUND,
    VOLUME_ABSENT,
    FAILURE_COUNT
};

/* The volumes that one CSI driver attaches. One may be listed twice. */
struct driver_volumes {
    const char *driver;
    VEC(const char *) ids;
};

/* What has been found so far in one pod's volumes. */
struct volumes {
    struct translator *t;
    const char *failures[FAILURE_COUNT];
    /* The unbound claims that wait for their first consumer. One may be listed twice. */
    VEC(const struct claim *) waiting;
    VEC(struct driver_volumes) attachments;
    VEC(const struct unbound_claim *) unbound;
    bool has_storage_to_score;
};

static void fail(struct volumes *v, enum failure failure, const char *text)
{
    if (!v->failures[failure])
        v->failures[failure] = text;
}

static void require_driver(struct translator *t, const char *name)
{
    struct kube *kube = t->kube;
    const struct csi_driver *driver = store_get(&kube->store, KIND_CSI_DRIVER, name);
    if (driver && driver->must_be_installed && kube_gate_in_use(kube, GATE_VOLUME_LIMIT_SCALING) &&
        translator_need_kind(t, ALL_IS_UNSURE, KIND_CSI_NODE,
                             atom_format(t->atoms, "a node with the CSI driver %s", name)))
        translator_add(t, CLAUSE_CSI_DRIVERS,
                       ATOM(t->atoms, struct node_constraint,
                            kube_nodes_listing(kube, KEY_DRIVERS, name), name, REASON_NO_DRIVER));
}

/* Counts a volume against its driver's limit, if any node has a limit for that driver. */
static void attach(struct volumes *v, const char *driver, const char *volume_id)
{
    struct translator *t = v->t;
    if (driver && !store_was_listed(&t->kube->store, KIND_CSI_NODE) &&
        !store_was_refused(&t->kube->store, KIND_CSI_NODE))
        translator_assume(t, atom_text(t->atoms, "the dump holds no CSINodes, so nodes are assumed "
                                                 "to have no limit on attached volumes"));
    translator_depend_on(t, driver);
    require_driver(t, driver);
    if (!map_get(&t->kube->index->limited_drivers, driver))
        return;
    size_t i = 0;
    while (i < v->attachments.count && v->attachments.at[i].driver != driver)
        i++;
    if (i == v->attachments.count)
        must_push(&v->attachments, (struct driver_volumes){.driver = driver});
    must_push(&v->attachments.at[i].ids, volume_id);
}

/* Keeps the pod out of each domain of `topology` where a pod's private label `label_key` has one of
 * these values. */
static void exclude(struct translator *t, const char *label_key, const void *values,
                    const char *topology, enum reason reason)
{
    selector conflicting = list_of_one(
        t->atoms, require_values(t->atoms, atom_private(t->atoms, label_key), TEST_IN, values));
    translator_add(t, CLAUSE_DISKS,
                   ATOM(t->atoms, struct task_conflict, conflicting, topology, reason));
}

static void use_inline_disk(struct volumes *v, const struct pod_volume *volume)
{
    struct translator *t = v->t;
    attach(v, volume->driver, volume->handle);
    EACH (i, volume->disks) {
        translator_add_label(t, "disk", volume->disks[i]);
        if (!volume->shareable)
            translator_add_label(t, "unshared disk", volume->disks[i]);
    }
    if (volume->disks)
        exclude(t, volume->shareable ? "unshared disk" : "disk", volume->disks, t->kube->names.name,
                REASON_DISK);
}

static const char *const zone_keys[] = {
    "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
    "topology.kubernetes.io/zone", "topology.kubernetes.io/region"};

static LIST(char) split_zones(struct atoms *atoms, const char *text)
{
    size_t begin = list_begin(atoms);
    for (const char *end; (end = strstr(text, "__")); text = end + 2)
        list_add(atoms, atom_format(atoms, "%.*s", (int)(end - text), text));
    list_add(atoms, atom_text(atoms, text));
    return list_end(atoms, begin);
}

/* Requires a node to be in one of the volume's zones, under the same label key or its newer name. A
 * node that has none of the four keys also passes. */
static void require_zones(struct translator *t, const struct volume *volume)
{
    struct atoms *atoms = t->atoms;
    for (size_t i = 0; volume->labels && i < COUNT_OF(zone_keys); i++) {
        const char *key = atom_text(atoms, zone_keys[i]),
                   *newer = atom_text(atoms, zone_keys[i | 2]);
        const char *value = labels_value(volume->labels, key);
        LIST(char) zones = value ? split_zones(atoms, value) : NULL;
        if (!zones || list_has(zones, atom_text(atoms, "")))
            continue;
        size_t alternatives = list_begin(atoms);
        list_add(atoms, list_of_one(atoms, require_values(atoms, key, TEST_IN, zones)));
        list_add(atoms,
                 list_join(atoms,
                           list_of_one(atoms, require_test(atoms, key, TEST_NOT_ANY, NULL, NULL)),
                           list_of_one(atoms, require_values(atoms, newer, TEST_IN, zones))));
        size_t none = list_begin(atoms);
        for (size_t k = 0; k < COUNT_OF(zone_keys); k++)
            list_add(atoms,
                     require_test(atoms, atom_text(atoms, zone_keys[k]), TEST_NOT_ANY, NULL, NULL));
        list_add(atoms, list_end(atoms, none));
        translator_require(t, CLAUSE_VOLUME_ZONE, list_end(atoms, alternatives),
                           REASON_VOLUME_ZONE);
    }
}

static void use_bound_claim(struct volumes *v, const struct claim *claim, bool is_ephemeral)
{
    struct translator *t = v->t;
    const struct volume *volume = store_get(&t->kube->store, KIND_VOLUME, claim->volume);
    if (volume) {
        translator_require(t, CLAUSE_VOLUME_AFFINITY, volume->node_affinity,
                           REASON_VOLUME_AFFINITY);
        if (!is_ephemeral)
            require_zones(t, volume);
    } else if (translator_need_kind(t, ALL_IS_UNSURE, KIND_VOLUME,
                                    atom_format(t->atoms, "the volume %s", claim->volume))) {
        fail(v, VOLUME_ABSENT,
             atom_format(t->atoms, "persistentvolume \"%s\" not found", claim->volume));
    }
}

static void use_unbound_claim(struct volumes *v, const struct claim *claim)
{
    struct translator *t = v->t;
    const struct storage_class *class = storage_class_of(t->kube, claim);
    const char *class_name = claim->spec->class_name;
    if (class && class->waits_for_consumer && !claim->volume) {
        must_push(&v->waiting, claim);
        if (t->pod->node_name && !claim->selected_node)
            translator_doubt(t, YES_IS_UNSURE,
                             atom_format(t->atoms,
                                         "sets nodeName, so no scheduler binds its claim %s, which "
                                         "waits for a first consumer",
                                         claim->object.key));
    } else if (class && claim->object.proposed && !claim->volume && storage_can_provision(class)) {
        translator_require(t, CLAUSE_VOLUME_AFFINITY, class->allowed_nodes, REASON_VOLUME_AFFINITY);
        bool is_zone_untried;
        translator_require(t, CLAUSE_VOLUME_AFFINITY,
                           variants_volume_zone(t->kube, claim, class, &is_zone_untried),
                           REASON_VOLUME_AFFINITY);
        if (is_zone_untried)
            translator_doubt_unless(t, ASSUME_VOLUMES,
                                    atom_format(t->atoms,
                                                "needs a volume of the class %s, which may create "
                                                "it in any zone before the pod is placed",
                                                class_name));
    } else if (class || claim->volume || (class_name ? !*class_name : !claim->object.proposed) ||
               translator_need_kind(t, ALL_IS_UNSURE, KIND_STORAGE_CLASS,
                                    class_name
                                        ? atom_format(t->atoms, "the storage class %s", class_name)
                                        : "the default storage class")) {
        fail(v, CLAIM_UNBOUND,
             atom_text(t->atoms, "pod has unbound immediate PersistentVolumeClaims"));
    }
}

static void attach_claim(struct volumes *v, const struct claim *claim)
{
    const struct volume *volume = store_get(&v->t->kube->store, KIND_VOLUME, claim->volume);
    const struct storage_class *class = storage_class_of(v->t->kube, claim);
    if (volume)
        attach(v, volume->driver, volume->handle);
    else if (storage_can_provision(class))
        attach(v, csi_driver_of(v->t->atoms, class->provisioner), claim->object.key);
}

static void use_claim(struct volumes *v, const char *name, bool is_ephemeral)
{
    struct translator *t = v->t;
    struct atoms *atoms = t->atoms;
    const char *key = kube_key(t->kube, t->namespace, name);
    const struct claim *claim = store_get(&t->kube->store, KIND_CLAIM, key);
    translator_depend_on(t, key);
    if (!claim) {
        if (!translator_need_kind(t, ALL_IS_UNSURE, KIND_CLAIM,
                                  atom_format(atoms, "the claim %s", key)))
            return;
        if (is_ephemeral)
            fail(v, CLAIM_UNUSABLE,
                 atom_format(atoms,
                             "waiting for ephemeral volume controller to create the "
                             "persistentvolumeclaim \"%s\"",
                             name));
        else
            fail(v, CLAIM_ABSENT,
                 atom_format(atoms, "persistentvolumeclaim \"%s\" not found", name));
        return;
    }
    translator_depend_on(t, claim->volume);
    if (!claim->is_bound || !store_get(&t->kube->store, KIND_VOLUME, claim->volume))
        translator_depend_on(t, claim->spec->class_name);
    if (claim->refusal) {
        fail(v, CLAIM_ABSENT,
             atom_format(atoms, "persistentvolumeclaim \"%s\" is forbidden: %s", name,
                         claim->refusal));
        return;
    }
    if (claim->is_lost)
        fail(v, CLAIM_UNUSABLE,
             atom_format(
                 atoms,
                 "persistentvolumeclaim \"%s\" bound to non-existent persistentvolume \"%s\"", name,
                 claim->volume ? claim->volume : ""));
    else if (claim->object.terminating)
        fail(v, CLAIM_UNUSABLE,
             atom_format(atoms, "persistentvolumeclaim \"%s\" is being deleted", name));
    if (!is_ephemeral && claim->spec->access_modes & READ_WRITE_ONCE_POD) {
        translator_add_label(t, "sole use", key);
        exclude(t, "sole use", list_of_one(atoms, key), NULL, REASON_READ_WRITE_ONCE_POD);
    }
    attach_claim(v, claim);
    if (claim->is_bound)
        use_bound_claim(v, claim, is_ephemeral);
    else
        use_unbound_claim(v, claim);
}

/* Adds an unbound claim that the scheduler must find or provision a volume for. */
static void add_unbound_claim(struct volumes *v, const struct claim *claim)
{
    struct translator *t = v->t;
    struct kube *kube = t->kube;
    const struct storage_class *class = storage_class_of(kube, claim);
    struct unbound_claim unbound = {.name = claim->object.key,
                                    .can_provision = list_of_one(t->atoms, kube->match_nothing)};
    translator_depend_on(t, class->provisioner);
    translator_depend_on(t, kube_any_key(kube, KIND_VOLUME));
    translator_depend_on(t, kube_any_key(kube, KIND_STORAGE_CAPACITY));
    if (claim->selected_node)
        unbound.selected_node =
            matcher_of(t->atoms, require_value(t->atoms, kube->names.name, claim->selected_node));
    else
        unbound.free_volumes = storage_free_volumes(kube, claim);
    if (storage_can_provision(class)) {
        unbound.can_provision = class->allowed_nodes;
        unbound.has_capacity = storage_nodes_with_capacity(kube, claim, class);
    } else if (!unbound.free_volumes) {
        translator_need_kind(t, ALL_IS_UNSURE, KIND_VOLUME,
                             atom_format(t->atoms, "a volume of the class %s", class->object.key));
    }
    if (unbound.has_capacity)
        translator_need_kind(
            t, ALL_IS_UNSURE, KIND_STORAGE_CAPACITY,
            atom_format(t->atoms, "storage capacity in the class %s", class->object.key));
    unbound.is_shared = (claim->spec->access_modes & (READ_ONLY_MANY | READ_WRITE_MANY)) != 0;
    if (t->result.profile->follows_version && kube_gate(kube, GATE_STORAGE_CAPACITY_SCORING)) {
        unbound.class_name = class->object.key;
        unbound.bytes = claim->spec->bytes;
        unbound.rooms = unbound.has_capacity ? storage_rooms(kube, claim, class) : NULL;
        v->has_storage_to_score |= unbound.rooms || unbound.free_volumes;
    }
    must_push(&v->unbound, ATOM_OF(t->atoms, struct unbound_claim, &unbound));
}

/* Orders claims with a selected node first, and then the smallest first. */
static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = *(const struct claim *const *)left,
                       *b = *(const struct claim *const *)right;
    if (!a->selected_node != !b->selected_node)
        return a->selected_node ? -1 : 1;
    return a->spec->bytes != b->spec->bytes ? ORDER(a->spec->bytes, b->spec->bytes)
                                            : strcmp(a->object.key, b->object.key);
}

static void add_attachment(struct translator *t, const struct driver_volumes *volumes)
{
    size_t begin = list_begin(t->atoms);
    EACH_IN (i, &volumes->ids)
        list_add(t->atoms, volumes->ids.at[i]);
    struct attachment attachment = {.driver = volumes->driver,
                                    .volumes = list_end_distinct(t->atoms, begin)};
    /* The space keeps this resource's name apart from any that a pod could request. */
    const char *uses = atom_format(t->atoms, "uses of %s", attachment.driver);
    if (t->status == STOW_OK)
        t->status = translate_amount(t->kube, uses, (millis)list_count(attachment.volumes) * 1000,
                                     &t->charges);
    if (t->status != STOW_OK)
        return;
    attachment.resource = t->charges.at[t->charges.count - 1].resource;
    translator_add(t, CLAUSE_ATTACHMENTS, ATOM_OF(t->atoms, struct attachment, &attachment));
}

static void finish(struct volumes *v)
{
    struct translator *t = v->t;
    vec_sort(&v->waiting, compare_claims);
    EACH_IN (i, &v->waiting)
        if (!i || v->waiting.at[i] != v->waiting.at[i - 1])
            add_unbound_claim(v, v->waiting.at[i]);
    EACH_IN (i, &v->unbound) {
        translator_add(t, CLAUSE_UNBOUND_CLAIMS, v->unbound.at[i]);
        if (v->has_storage_to_score)
            translator_add(t, CLAUSE_SCORED_CLAIMS, v->unbound.at[i]);
    }
    vec_free(&v->unbound);
    EACH_IN (i, &v->attachments) {
        add_attachment(t, &v->attachments.at[i]);
        vec_free(&v->attachments.at[i].ids);
    }
    for (size_t i = 0; i < FAILURE_COUNT && !t->precondition; i++)
        if (i == CLAIM_ABSENT ||
            kube_profile_has_filter(t->result.profile,
                                    i == VOLUME_ABSENT ? "VolumeZone" : "VolumeBinding"))
            t->precondition = v->failures[i];
    vec_free(&v->waiting);
    vec_free(&v->attachments);
}

void translate_volumes(struct translator *t, const char *pod_name)
{
    LIST(struct pod_volume) volumes = t->pod->volumes;
    struct volumes v = {.t = t};
    EACH (i, volumes)
        use_inline_disk(&v, volumes[i]);
    EACH (i, volumes) {
        if (volumes[i]->claim)
            use_claim(&v, volumes[i]->claim, false);
        else if (volumes[i]->ephemeral)
            use_claim(&v, atom_format(t->atoms, "%s-%s", pod_name, volumes[i]->name), true);
    }
    if (volumes)
        finish(&v);
}
