/* Implements dropped.h, from the annotations that Helm puts on each object of a release. */
#include "kube/translate/dropped.h"

#include "kube/admission/quota.h"
#include "kube/objects/annotations.h"
#include "kube/objects/deploy_items.h"
#include "kube/objects/kinds.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/device_pools.h"
#include "sched/plugins/clauses.h"

/* Returns the release that has a dumped object, as "namespace/name", or NULL. A ReplicaSet only
 * copies the annotations of its Deployment. */
static const char *release_of(struct kube *kube, const struct object *object)
{
    const char *name =
        object && !object->owner ? kube_label(object->annotations, HELM_RELEASE_NAME) : NULL;
    return name ? kube_key(kube, kube_label(object->annotations, HELM_RELEASE_NAMESPACE), name)
                : NULL;
}

/* Returns the set of the releases that the proposal upgrades. A label counts only if no object that
 * has it is in the dump, since some charts put another name there. */
static struct map upgraded_releases(struct kube *kube)
{
    struct map releases = {0}, settled_labels = {0};
    const struct deploy_item *const *items = kube->proposal.items.at;
    EACH_IN (i, &kube->proposal.items) {
        const struct object *object = items[i]->events ? NULL : items[i]->object;
        const char *release =
            object ? release_of(kube, store_get(&kube->store, object->kind, object->key)) : NULL;
        if (release)
            must_slot(&releases, release);
        if (release && items[i]->release)
            must_slot(&settled_labels, items[i]->release);
    }
    EACH_IN (i, &kube->proposal.items)
        if (items[i]->release && !map_find(&settled_labels, MAP_KEY(items[i]->release)))
            must_slot(&releases,
                      kube_key(kube, deploy_item_namespace(items[i]), items[i]->release));
    map_free(&settled_labels);
    return releases;
}

/* The output of one template may come from `helm template --show-only`. */
static bool has_several_templates(const struct kube *kube)
{
    const char *first = NULL;
    EACH_IN (i, &kube->proposal.items) {
        const char *template = kube->proposal.items.at[i]->template;
        if (first && template && template != first)
            return true;
        first = first ? first : template;
    }
    return false;
}

static const char *key_in_id(struct kube *kube, const char *id)
{
    return atom_text(kube->atoms, strchr(id, ' ') + 1);
}

static bool is_dumped(struct kube *kube, enum checksum_kind kind, const char *key)
{
    if (kind == CHECKSUM_OF_CONFIG_MAP)
        return store_get(&kube->store, KIND_CONFIG_MAP, key);
    return map_find(&kube->input.other_objects,
                    MAP_KEY(kube_other_key(kube, atom_text(kube->atoms, "secrets"), key)));
}

/* A workload that loses a checksum shows that its chart no longer renders some object. If it does
 * not also give up as many references, it may still need that object. */
static void doubt_lost_checksums(struct kube *kube, const struct deploy_item *item,
                                 enum checksum_kind kind, const struct map *rendered)
{
    const struct object *old = store_get(&kube->store, item->object->kind, item->object->key);
    const char *digest =
        release_of(kube, old) ? kube_label(old->annotations, SAVED_REFERENCES) : NULL;
    struct checksum_counts before = references_digest_counts(digest, kind);
    if (before.checksums <= item->checksums[kind])
        return;
    struct map kept = {0};
    VEC(const char *) unseen = {0};
    EACH (i, item->needs) {
        const char *id = item->needs[i];
        if (!text_begins(id, checksum_kind_name(kind)) || !references_digest_has(digest, id) ||
            must_slot(&kept, id)->number++)
            continue;
        before.references--;
        if (!map_find(rendered, MAP_KEY(id)) && !is_dumped(kube, kind, key_in_id(kube, id)))
            must_push(&unseen, id);
    }
    if (before.checksums - item->checksums[kind] > before.references)
        EACH_IN (i, &unseen)
            kube_doubt(
                kube, ASSUME_EXISTING, item->id,
                atom_format(kube->atoms,
                            "loses a checksum annotation but still needs the %s, which -f "
                            "lacks; Helm deletes that if the last version rendered it, so add "
                            "it with -c to show whose it is",
                            unseen.at[i]));
    map_free(&kept);
    vec_free(&unseen);
}

/* Lists the dumped Secrets that an item needs and the upgrade drops, and adds them to `settled`. */
static void list_dropped_secrets(struct kube *kube, const struct deploy_item *item,
                                 const struct map *releases, struct map *settled)
{
    EACH (i, item->needs) {
        const char *id = item->needs[i], *key = key_in_id(kube, id);
        if (!text_begins(id, "Secret ") || map_find(settled, MAP_KEY(id)) ||
            !map_find(releases, MAP_KEY(deploy_item_release_of_secret(kube, key))))
            continue;
        must_slot(settled, id);
        must_push(&kube->proposal.dropped, (struct dropped_object){KIND_OTHER, key, id});
    }
}

/* An object that has become a hook is no longer part of the release. */
static void list_dropped(struct kube *kube, const struct map *releases)
{
    struct map rendered = {0};
    EACH_IN (i, &kube->proposal.items)
        if (!(kube->proposal.items.at[i]->events & HELM_EVENTS))
            must_slot(&rendered, kube->proposal.items.at[i]->id);
    EACH_KIND (kind) {
        EACH_OBJECT (struct object, object, &kube->store, kind) {
            if (!object->annotations || !map_find(releases, MAP_KEY(release_of(kube, object))) ||
                text_is(kube_label(object->annotations, HELM_RESOURCE_POLICY), "keep"))
                continue;
            const char *id = kube_describe(kube, object);
            if (!map_find(&rendered, MAP_KEY(id)))
                must_push(&kube->proposal.dropped, (struct dropped_object){kind, object->key, id});
        }
    }
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        list_dropped_secrets(kube, item, releases, &rendered);
        for (enum checksum_kind kind = 0; kind < CHECKSUM_KIND_COUNT; kind++)
            if (item->needs && !item->events && !item->creator)
                doubt_lost_checksums(kube, item, kind, &rendered);
    }
    map_free(&rendered);
}

struct object *dropped_get(struct kube *kube, const struct dropped_object *dropped)
{
    return dropped->kind == KIND_OTHER ? NULL
                                       : store_get(&kube->store, dropped->kind, dropped->key);
}

void dropped_note_doubt(struct kube *kube, const char *id)
{
    kube_doubt(kube, ASSUME_PARTIAL, id,
               atom_text(kube->atoms,
                         "is in the release but not in -f; if -f is the whole release, "
                         "Helm deletes it, so pass --assume helm"));
}

static bool is_proposed(struct kube *kube, const char *key)
{
    EACH_IN (i, &kube->proposal.objects)
        if (kube->proposal.objects.at[i]->key == key)
            return true;
    return false;
}

/* Returns whether an object changes pods that need not name it. */
static bool acts_on_proposal(struct kube *kube, const struct object *object)
{
    switch (object->kind) {
    case KIND_AUTOSCALER:
        return is_proposed(kube, ((const struct autoscaler *)object)->target);
    case KIND_VERTICAL_AUTOSCALER:
        return is_proposed(kube, ((const struct vertical_autoscaler *)object)->target);
    default:
        return object->kind == KIND_LIMIT_RANGE || object->kind == KIND_STORAGE_CLASS ||
               object->kind == KIND_WEBHOOK_CONFIG || object->kind == KIND_QUEUE ||
               object->kind == KIND_HYPER_NODE || object->kind == KIND_KAI_QUEUE ||
               object->kind == KIND_KAI_TOPOLOGY ||
               kind_has(object->kind, KIND_IS_FOR_DEVICES | KIND_IS_FOR_AUTOSCALERS);
    }
}

static bool has_affinity_to(const struct workload *workload, label_list labels)
{
    LIST(struct pod_term) terms = workload->spec ? workload->spec->terms : NULL;
    EACH (i, terms)
        if (terms[i]->kind == TERM_REQUIRED_AFFINITY && selector_matches(terms[i]->pods, labels) &&
            !selector_matches(terms[i]->pods, workload->labels))
            return true;
    return false;
}

/* Returns whether the proposal could rely on the pods of a dropped workload. They run while
 * the rollout begins, so they would satisfy an affinity, and count as ready in a budget that they
 * share. */
static bool is_relied_on(struct kube *kube, const struct workload *old)
{
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        if (object->kind == KIND_DISRUPTION_BUDGET
                ? object->namespace == old->object.namespace &&
                      selector_matches(((const struct disruption_budget *)object)->pods,
                                       old->labels)
                : kind_is_workload(object->kind) &&
                      has_affinity_to((const struct workload *)object, old->labels))
            return true;
    }
    return false;
}

static void note_effects(struct kube *kube, const struct dropped_object *dropped)
{
    const struct object *object = dropped_get(kube, dropped);
    bool has_needed_pods = object && kind_is_workload(object->kind) &&
                           is_relied_on(kube, (const struct workload *)object);
    if (!kube->proposal.is_whole) {
        if (has_needed_pods || (object && acts_on_proposal(kube, object)))
            dropped_note_doubt(kube, dropped->id);
    } else if (has_needed_pods) {
        kube_doubt(kube, ASSUME_PARTIAL, dropped->id,
                   atom_text(kube->atoms, "is deleted by the upgrade, but an affinity or a budget "
                                          "of the proposal counts its pods"));
    } else {
        ASSUME(kube, "-f is the whole release, so Helm deletes the %s", dropped->id);
    }
}

void dropped_find(struct kube *kube)
{
    bool is_stated = notes_is_accepted(&kube->notes, ASSUME_HELM);
    if (!(is_stated || kube->proposal.is_from_helm) ||
        notes_is_accepted(&kube->notes, ASSUME_PARTIAL) ||
        notes_is_accepted(&kube->notes, ASSUME_ARGO_CD))
        return;
    struct map releases = upgraded_releases(kube);
    kube->proposal.is_whole = is_stated || has_several_templates(kube);
    list_dropped(kube, &releases);
    map_free(&releases);
    EACH_IN (i, &kube->proposal.dropped)
        note_effects(kube, &kube->proposal.dropped.at[i]);
}

void dropped_apply(struct kube *kube)
{
    for (size_t i = 0; kube->proposal.is_whole && i < kube->proposal.dropped.count; i++) {
        struct dropped_object dropped = kube->proposal.dropped.at[i];
        struct object *object = dropped_get(kube, &dropped);
        if (!object)
            continue;
        if (dropped.kind == KIND_CLAIM || dropped.kind == KIND_RESOURCE_CLAIM) {
            object->terminating = true;
        } else if (dropped.kind == KIND_AUTOSCALER || dropped.kind == KIND_VERTICAL_AUTOSCALER ||
                   dropped.kind == KIND_STORAGE_CLASS || dropped.kind == KIND_SERVICE ||
                   dropped.kind == KIND_QUEUE || dropped.kind == KIND_HYPER_NODE ||
                   dropped.kind == KIND_KAI_QUEUE || dropped.kind == KIND_KAI_TOPOLOGY ||
                   kind_has(dropped.kind, KIND_IS_FOR_DEVICES)) {
            device_pools_note(kube, object, false);
            store_remove(&kube->store, dropped.kind, dropped.key);
            batch_hooks_object_changed(kube, dropped.kind, dropped.key);
        }
    }
}

bool dropped_set_quotas_deleted(struct kube *kube, bool are_deleted)
{
    bool has_any = false;
    EACH_OF (struct dropped_object, each, kube->proposal.dropped.at, kube->proposal.dropped.count) {
        const struct object *quota =
            each->kind == KIND_RESOURCE_QUOTA ? dropped_get(kube, each) : NULL;
        if (!quota || !dropped_is_deleted(kube, quota))
            continue;
        quota_set_deleted(kube, quota, are_deleted);
        has_any = true;
    }
    return has_any;
}

bool dropped_is_deleted(const struct kube *kube, const struct object *object)
{
    const struct kube_proposal *proposal = &kube->proposal;
    for (size_t i = 0; proposal->is_given && proposal->is_whole && i < proposal->dropped.count; i++)
        if (proposal->dropped.at[i].key == object->key &&
            proposal->dropped.at[i].kind == object->kind)
            return !object->proposed;
    return false;
}

void dropped_doubt_budgets(struct kube *kube)
{
    for (size_t i = 0; !kube->proposal.is_whole && i < kube->proposal.dropped.count; i++)
        if (kube->proposal.dropped.at[i].kind == KIND_DISRUPTION_BUDGET)
            dropped_note_doubt(kube, kube->proposal.dropped.at[i].id);
}
