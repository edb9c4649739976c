/* Implements presence.h. */
#include "kube/translate/presence.h"

#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/references.h"
#include "kube/translate/dropped.h"

/* Returns whether the dump would have the item's object if it existed. Dumps seldom hold Secrets,
 * and a snapshot has only the schedulers' ConfigMaps. */
static bool would_be_in_dump(struct kube *kube, const struct deploy_item *item)
{
    const struct other_object *other = item->other;
    if (other)
        return map_find(&kube->input.other_objects,
                        MAP_KEY(kube_other_key(
                            kube, kind_resource(kube->atoms, other->kind, other->api_version),
                            other->namespace)));
    if (item->object->kind == KIND_CONFIG_MAP)
        return store_get(&kube->store, KIND_CONFIG_MAP,
                         kube_key(kube, item->object->namespace, "kube-root-ca.crt"));
    return store_was_listed(&kube->store, item->object->kind);
}

enum presence presence_at_start(struct kube *kube, const struct releases *releases,
                                const struct deploy_item *item)
{
    if (deploy_item_is_in_dump(kube, item))
        return PRESENT;
    return would_be_in_dump(kube, item) || item->is_deleted_after ||
                   release_state_of(releases, item) != RELEASE_EXISTS
               ? NOT_CREATED
               : MAY_BE_LEFT;
}

/* A pod stays in the phase Pending for as long as it lacks an object. */
static bool has_started_all_pods(struct kube *kube, const struct workload *workload)
{
    bool has_pods = false;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (pod->object.namespace != workload->object.namespace ||
            !selector_matches(workload->pods, pod->labels))
            continue;
        if (!pod->node || pod->is_phase_pending)
            return false;
        has_pods = true;
    }
    return has_pods;
}

/* Returns whether a dumped workload runs that could not run without the object. */
static bool is_in_use(struct kube *kube, const char *namespace, const char *id)
{
    EACH_KIND_WITH (kind, KIND_IS_WORKLOAD) {
        EACH_OBJECT (struct workload, workload, &kube->store, kind)
            if (workload->object.namespace == namespace &&
                references_digest_has(kube_label(workload->object.annotations, SAVED_REFERENCES),
                                      id) &&
                has_started_all_pods(kube, workload))
                return true;
    }
    return false;
}

static void doubt_if_new(struct kube *kube, struct map_slot *slot, const struct deploy_step *step,
                         const char *id)
{
    if (is_in_use(kube, deploy_item_namespace(step->item), id))
        slot->number = PRESENT;
    else
        kube_doubt(kube, ASSUME_EXISTING, step->item->id,
                   atom_format(kube->atoms,
                               "needs the %s before this upgrade creates it, and no running "
                               "workload shows that it exists already",
                               id));
}

static const char *why_absent(struct kube *kube, enum presence presence,
                              const struct deploy_step *step)
{
    return presence == DELETED_BY_POLICY ? "is a hook, and is deleted before then"
           : presence == DROPPED         ? "Helm deletes, since the release no longer has it"
           : step->event ? atom_format(kube->atoms, "is not created before this %s hook",
                                       hook_event_name(step->event))
                         : "is not created before the release";
}

/* Admission refuses a pod that lacks its account, or a class, which has no namespace. */
void presence_check_needs(struct kube *kube, struct map *presence, const struct deploy_step *step,
                          struct hook_timing *out)
{
    LIST(char) needs = step->item->needs;
    EACH (i, needs) {
        struct map_slot *slot = map_find(presence, MAP_KEY(needs[i]));
        enum presence state = slot ? (enum presence)slot->number : PRESENT;
        bool is_admitted = !text_begins(needs[i], "ServiceAccount ") && strchr(needs[i], '/');
        const char **why = is_admitted ? &out->start_error : &out->refusal;
        if (state == MAY_BE_LEFT)
            doubt_if_new(kube, slot, step, needs[i]);
        else if (state == MAY_BE_DROPPED)
            dropped_note_doubt(kube, needs[i]);
        else if (state != PRESENT && !*why)
            *why = atom_format(kube->atoms, "it needs the %s, which %s", needs[i],
                               why_absent(kube, state, step));
    }
}
