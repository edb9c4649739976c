/* Implements running_sets.h. */
#include "kube/operators/running_sets.h"

#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

enum evidence {
    NOTHING_RUNS,
    IS_CHANGED,
    LOOKS_UNCHANGED,
    IS_UNCHANGED,
};

static const struct pod_list *pods_in(struct kube *kube, struct operator_pods *pods,
                                      const char *namespace)
{
    static const struct pod_list none;
    if (!pods->is_built) {
        EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
            const struct object *top = object_top_known_owner(kube, &pod->object);
            if (!top->owner || pod->finished || pod->object.terminating)
                continue;
            struct map_slot *slot = must_slot(&pods->by_namespace, pod->object.namespace);
            slot->pointer = slot->pointer ? slot->pointer : must_new(struct pod_list);
            must_push((struct pod_list *)slot->pointer, pod);
        }
    }
    pods->is_built = true;
    const struct pod_list *list = map_get(&pods->by_namespace, namespace);
    return list ? list : &none;
}

void operator_pods_free(struct operator_pods *pods)
{
    struct pod_list *list;
    for (size_t cursor = 0; (list = map_next_pointer(&pods->by_namespace, &cursor));) {
        vec_free(list);
        free(list);
    }
    map_free(&pods->by_namespace);
}

static bool has_generated_name(const char *key, LIST(char) prefixes)
{
    enum {
        SUFFIX_LENGTH = 5
    };
    const char *slash = strchr(key, '/'), *name = slash ? slash + 1 : key;
    EACH (i, prefixes)
        if (text_begins(name, prefixes[i]) && strlen(name) == strlen(prefixes[i]) + SUFFIX_LENGTH)
            return true;
    return false;
}

/* Where the dump's chain of owners ends before it reaches a custom object, the names decide. */
static bool belongs_to(struct kube *kube, const struct pod *pod, const struct workload *workload)
{
    const struct object *set = &workload->object;
    if (!workload->set->is_stand_in && pod->object.owner == set->key)
        return pod->object.owner_kind == set->kind;
    if (!selector_matches(workload->pods, pod->labels))
        return false;
    const struct object *top = object_top_known_owner(kube, &pod->object);
    if (workload->set->owner_prefixes)
        return has_generated_name(top->owner, workload->set->owner_prefixes);
    const char *hash = kube_label(pod->labels, "pod-template-hash");
    if (!top->owner_type && workload->set->is_stand_in && hash &&
        top->owner == atom_format(kube->atoms, "%s-%s", set->key, hash))
        return false; /* it belongs to a real Deployment of the same name */
    if (!top->owner_type)
        return text_begins(top->owner, set->owner) || text_begins(top->owner, set->key);
    return top->owner == set->owner ||
           kind_of_type(kube->atoms, top->owner_type) != kind_of_type(kube->atoms, set->owner_type);
}

static void find_pods(struct kube *kube, struct operator_pods *pods, const struct creation *made)
{
    const struct pod_list *all = pods_in(kube, pods, made->object->namespace);
    struct pod_list own = {0};
    EACH_IN (i, all)
        if (belongs_to(kube, all->at[i], (const struct workload *)made->object))
            must_push(&own, all->at[i]);
    made->set->pods = must(arena_array(&kube->arena, own.count + 1, sizeof(struct pod *)));
    EACH_IN (i, &own)
        made->set->pods[made->set->pod_count++] = own.at[i];
    vec_free(&own);
}

/* Returns whether `actual` has all of `wanted`, and unless `may_have_more`, nothing else. */
static bool covers(const void *actual, const void *wanted, bool may_have_more)
{
    const void *const *items = wanted;
    EACH (i, items)
        if (!list_has(actual, items[i]))
            return false;
    return may_have_more || list_count(actual) == list_count(wanted);
}

static bool has_containers(const struct pod_set *set, const struct pod_spec *actual,
                           const struct pod_spec *wanted, bool has_defaults)
{
    EACH (i, wanted->containers) {
        const struct container *own = wanted->containers[i],
                               *found = containers_find(actual->containers, own->name);
        if (list_has(set->configured_containers, own->name))
            continue;
        if (!found || (*own->image && found->image != own->image) ||
            !covers(found->requests, own->requests, has_defaults) ||
            !covers(found->limits, own->limits, has_defaults))
            return false;
    }
    return true;
}

static bool has_named_claims(const struct pod_spec *actual, const struct pod_spec *wanted)
{
    EACH (i, wanted->volumes)
        if (!wanted->volumes[i]->ephemeral && !list_has(actual->volumes, wanted->volumes[i]))
            return false;
    return true;
}

/* Returns whether a real template, or a pod if `pod` is set, could have come from the set's. */
static bool looks_like(struct kube *kube, const struct workload *workload,
                       const struct pod_spec *actual, const struct pod *pod)
{
    const struct pod_spec *wanted =
        pod ? pod_spec_merge_label_keys(kube->atoms, workload->spec, pod->labels) : workload->spec;
    return has_containers(workload->set, actual, wanted, pod && pod->has_limit_range_defaults) &&
           covers(actual->node_selector, wanted->node_selector, pod && actual->runtime_class) &&
           covers(actual->tolerations, wanted->tolerations, pod) &&
           covers(actual->terms, wanted->terms, false) &&
           covers(actual->spreads, wanted->spreads, false) &&
           (pod ? has_named_claims(actual, wanted)
                : covers(actual->volumes, wanted->volumes, false)) &&
           actual->required_nodes == wanted->required_nodes &&
           actual->runtime_class == wanted->runtime_class &&
           (actual->priority_class == wanted->priority_class || (pod && !wanted->priority_class));
}

static enum evidence compare_template(struct kube *kube, const struct workload *workload,
                                      const struct workload *real)
{
    if (workload->set->is_verbatim)
        return real->fingerprint == workload->fingerprint ? IS_UNCHANGED : IS_CHANGED;
    return looks_like(kube, workload, real->spec, NULL) ? LOOKS_UNCHANGED : IS_CHANGED;
}

/* Compares a set with what runs. Sets `*real` to the workload whose template is the best match, or
 * else the newest, if the dump has any. */
static enum evidence compare_with_dump(struct kube *kube, const struct workload *workload,
                                       const struct workload **real)
{
    if (*real && (*real)->spec)
        return compare_template(kube, workload, *real);
    enum evidence best = NOTHING_RUNS;
    bool has_other_pod = false;
    *real = NULL;
    for (size_t i = 0; i < workload->set->pod_count; i++) {
        const struct pod *pod = workload->set->pods[i];
        const struct workload *owner = pod_controller(kube, pod);
        if (!owner || !owner->spec) {
            has_other_pod |= !looks_like(kube, workload, pod->spec, pod);
            continue;
        }
        enum evidence own = compare_template(kube, workload, owner);
        if (!*real || own > best ||
            (own == best && owner->object.created > (*real)->object.created)) {
            *real = owner;
            best = own;
        }
    }
    return best || !workload->set->pod_count ? best : has_other_pod ? IS_CHANGED : LOOKS_UNCHANGED;
}

static void take_template(struct workload *workload, const struct workload *real)
{
    workload->spec = real->spec;
    workload->labels = real->labels;
    workload->pod_annotations = real->pod_annotations;
    workload->fingerprint = real->fingerprint;
    workload->restarted_at = NULL;
}

/* The real template shows what the operator's settings are. */
static void take_configured_containers(struct kube *kube, struct workload *workload,
                                       const struct pod_spec *real)
{
    struct pod_spec spec = *workload->spec;
    size_t begin = list_begin(kube->atoms);
    EACH (i, spec.containers) {
        const struct container *own = spec.containers[i],
                               *found = containers_find(real->containers, own->name);
        list_add(kube->atoms,
                 found && list_has(workload->set->configured_containers, own->name) ? found : own);
    }
    spec.containers = list_end(kube->atoms, begin);
    workload->spec = pod_spec_make(kube->atoms, &spec);
}

/* Notes that a set is taken to be unchanged. A change that does not show would replace the pods
 * with ones of the same size, which needs more room only if the update surges. */
static void note_unseen_changes(struct kube *kube, const struct workload *workload)
{
    const char *name = kube_describe(kube, &workload->object);
    if (workload->set->step_count || (workload->object.kind == KIND_DEPLOYMENT &&
                                      workload->strategy != RECREATE && workload->max_surge.value))
        kube_doubt(kube, ASSUME_UNLISTED, name,
                   atom_text(kube->atoms,
                             "is not in the dump, so it may have changed, although its pods have "
                             "the same images and scheduling fields; add it to the dump"));
    else
        ASSUME(kube,
               "%s is not in the dump, and is assumed not to replace pods that have its images and "
               "scheduling fields",
               name);
}

/* Returns whether the set requests more than `actual`, or has a hard constraint that it lacks.
 * `pod` is set if `actual` is a pod's. */
static bool asks_for_more(struct kube *kube, struct workload set, const struct pod_spec *actual,
                          const struct pod *pod)
{
    take_configured_containers(kube, &set, actual);
    const struct pod_spec *wanted =
        pod ? pod_spec_merge_label_keys(kube->atoms, set.spec, pod->labels) : set.spec;
    quantities needs = pod_spec_total(kube->atoms, wanted, false, NULL),
               has = pod_spec_total(kube->atoms, actual, false, NULL);
    EACH (i, needs)
        if (quantity_millis(needs[i]) > quantity_millis(quantities_find(has, needs[i]->name)))
            return true;
    EACH (i, wanted->terms)
        if (!wanted->terms[i]->weight && !list_has(actual->terms, wanted->terms[i]))
            return true;
    EACH (i, wanted->spreads)
        if (wanted->spreads[i]->is_hard && !list_has(actual->spreads, wanted->spreads[i]))
            return true;
    return !covers(actual->node_selector, wanted->node_selector, true) ||
           (wanted->required_nodes && actual->required_nodes != wanted->required_nodes);
}

/* Returns whether the set asks for more than its real template does, or else than one of its pods.
 * Smaller differences may come from the operator's settings, or from a webhook. */
static bool has_yet_to_grow(struct kube *kube, const struct workload *workload,
                            const struct workload *real)
{
    if (real)
        return asks_for_more(kube, *workload, real->spec, NULL);
    EACH_OF (struct pod *, pod, workload->set->pods, workload->set->pod_count)
        if (asks_for_more(kube, *workload, (*pod)->spec, *pod))
            return true;
    return false;
}

struct comparison {
    enum evidence evidence;
    const struct workload *real; /* or NULL */
};

static struct comparison compare(struct kube *kube, struct operator_pods *pods,
                                 const struct creation *made, const struct map *before)
{
    const struct workload *workload = (const struct workload *)made->object;
    struct comparison result = {
        .real = made->set->is_stand_in
                    ? NULL
                    : store_get(&kube->store, made->object->kind, made->object->key)};
    if (!result.real || !result.real->spec)
        find_pods(kube, pods, made);
    result.evidence = compare_with_dump(kube, workload, &result.real);
    const struct workload *old = map_get(before, made->object->key);
    if (!result.evidence || !old)
        return result;
    bool is_waiting =
        result.evidence == IS_CHANGED &&
        (old->is_paused || made->set->is_verbatim || has_yet_to_grow(kube, workload, result.real));
    result.evidence =
        old->set->revision == made->set->revision && !is_waiting ? IS_UNCHANGED : IS_CHANGED;
    return result;
}

static void apply(struct kube *kube, const struct creation *made, struct comparison found)
{
    struct workload *workload = (struct workload *)made->object;
    bool is_fixed = made->set->keeps_old_pods && made->object->kind == KIND_JOB;
    made->set->is_unchanged = found.evidence >= LOOKS_UNCHANGED;
    if (found.evidence == LOOKS_UNCHANGED && !made->set->keeps_old_pods)
        note_unseen_changes(kube, workload);
    if (found.real && (made->set->is_unchanged || is_fixed))
        take_template(workload, found.real);
    else if (found.real)
        take_configured_containers(kube, workload, found.real->spec);
    /* The fingerprints must differ even if only the `revision` has changed. */
    if (found.real && !made->set->is_unchanged && !is_fixed &&
        workload->fingerprint == found.real->fingerprint)
        workload->fingerprint += 2;
}

/* Returns how many replicas the set has in the dump, or -1 if the dump has nothing of it. */
static int64_t running_count(const struct creation *made, struct comparison found)
{
    if (found.real && !made->set->is_stand_in)
        return found.real->replicas < 0 ? 1 : found.real->replicas;
    return made->set->pod_count ? (int64_t)made->set->pod_count : -1;
}

static void check_growth(struct kube *kube, struct creations *all, const struct creation *made,
                         bool has_old)
{
    int32_t wanted = ((const struct workload *)made->object)->replicas;
    if (!made->set->only_grows || wanted <= 0 || all->refused.count)
        return;
    if (wanted < made->running)
        must_push(&all->refused, atom_format(kube->atoms,
                                             "cannot shrink from %d to %d replicas, since the "
                                             "operator does not scale down",
                                             (int)made->running, wanted));
    else if (!made->running && !has_old)
        must_push(&all->unknown,
                  atom_text(kube->atoms, "is scaled to 0, and the dump does not show how many "
                                         "replicas it must return to; add it to the dump"));
}

void running_sets_compare(struct kube *kube, struct operator_pods *pods, struct creations *proposed,
                          const struct creations *before)
{
    struct map old_sets = {0};
    for (size_t i = 0; before && i < before->count; i++)
        if (before->at[i].set)
            must_have_memory(map_put(&old_sets, before->at[i].object->key, before->at[i].object));
    struct comparison *found = must_array(proposed->count, struct comparison);
    bool takes_steps = false;
    EACH_IN (i, proposed) {
        if (!proposed->at[i].set)
            continue;
        found[i] = compare(kube, pods, &proposed->at[i], &old_sets);
        proposed->at[i].running = running_count(&proposed->at[i], found[i]);
        check_growth(kube, proposed, &proposed->at[i], before);
        takes_steps |= found[i].evidence == IS_CHANGED && proposed->at[i].set->step_count;
    }
    /* The sets that have steps are updated together. */
    EACH_IN (i, proposed) {
        if (!proposed->at[i].set)
            continue;
        if (takes_steps && proposed->at[i].set->step_count)
            found[i].evidence = IS_CHANGED;
        apply(kube, &proposed->at[i], found[i]);
    }
    free(found);
    map_free(&old_sets);
}
