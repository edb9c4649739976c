/* Implements releases.h. */
#include "kube/translate/releases.h"

#include "kube/objects/kinds.h"

/* What the input says of one release. */
enum {
    HAS_OBJECT_IN_DUMP = 1 << 0,
    HAS_WORKLOAD = 1 << 1,    /* if the release existed, any dump would show pods of it */
    MAY_BE_RENAMED = 1 << 2,  /* the dump has a workload that its last version may have made */
    LABELS_ITS_PODS = 1 << 3, /* some workload puts the release's name on its pods */
    HAS_UNLABELLED_NEIGHBOURS = 1 << 4, /* its namespaces run pods that name no release */
};

struct evidence {
    struct kube *kube;
    struct map namespaces; /* the set of those that the proposal uses */
    struct map hooks;      /* the set of the hooks' ids */
    struct map owners;     /* the set of the ids of the owners of dumped pods and workloads */
    struct map running;    /* the set of the release names on those pods */
    bool has_unlabelled_pods;
};

bool deploy_item_is_in_dump(struct kube *kube, const struct deploy_item *item)
{
    const struct other_object *other = item->other;
    if (item->object)
        return store_get(&kube->store, item->object->kind, item->object->key);
    assert(other);
    const char *resource = kind_resource(kube->atoms, other->kind, other->api_version),
               *key = kube_key(kube, other->namespace, item->name);
    return map_find(&kube->input.other_objects, MAP_KEY(kube_other_key(kube, resource, key)));
}

/* Returns the release that the labels of a pod, or of a workload's pods, name. It may be NULL. */
static const char *release_on_pods(const struct object *object)
{
    return release_named_by(object->kind == KIND_POD ? ((const struct pod *)object)->labels
                                                     : ((const struct workload *)object)->labels);
}

/* Jobs are passed over, since hooks leave them behind. */
static void note_dumped(struct evidence *e, const struct object *object)
{
    struct kube *kube = e->kube;
    if (!map_find(&e->namespaces, MAP_KEY(object->namespace)))
        return;
    if (object->owner && object->owner_type)
        must_slot(&e->owners, kube_describe_custom(kube, object->owner_type, object->owner));
    if (object->kind == KIND_JOB || (object->owner && object->owner_kind == KIND_JOB) ||
        map_find(&e->hooks, MAP_KEY(kube_describe(kube, object))))
        return;
    const char *release = release_on_pods(object);
    if (release)
        must_slot(&e->running, release);
    else
        e->has_unlabelled_pods = true;
}

static struct evidence gather_evidence(struct kube *kube)
{
    struct evidence e = {kube};
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        const char *namespace = deploy_item_namespace(item);
        if (namespace)
            must_slot(&e.namespaces, namespace);
        if (item->events)
            must_slot(&e.hooks, item->id);
    }
    EACH_KIND (kind)
        if (kind == KIND_POD || kind_is_workload(kind))
            EACH_OBJECT (struct object, object, &kube->store, kind)
                note_dumped(&e, object);
    return e;
}

/* Claims often outlive their release, and objects outside a namespace are often shared. Kubernetes
 * itself puts an account and a ConfigMap in every namespace. */
static bool may_exist_without_release(const struct deploy_item *item)
{
    const struct object *object = item->object;
    return item->outlives_release || item->creator ||
           (object && (!object->namespace || object->kind == KIND_CLAIM)) ||
           (text_begins(item->id, "ServiceAccount ") && text_is(item->name, "default")) ||
           (text_begins(item->id, "ConfigMap ") && text_is(item->name, "kube-root-ca.crt"));
}

/* A new Job or Pod shows nothing, since its name often changes, and it is removed once it ends. */
static unsigned facts_of(struct evidence *e, const struct deploy_item *item)
{
    bool is_in_dump =
        deploy_item_is_in_dump(e->kube, item) || map_find(&e->owners, MAP_KEY(item->id));
    bool is_workload =
        item->object && kind_is_workload(item->object->kind) && item->object->kind != KIND_JOB;
    const char *on_pods = is_workload ? release_on_pods(item->object) : NULL;
    bool may_be_renamed =
        map_find(&e->running, MAP_KEY(item->release)) || map_find(&e->running, MAP_KEY(on_pods));
    return (is_in_dump && !may_exist_without_release(item) ? HAS_OBJECT_IN_DUMP : 0) |
           (is_workload ? HAS_WORKLOAD : 0) | (on_pods ? LABELS_ITS_PODS : 0) |
           (e->has_unlabelled_pods ? HAS_UNLABELLED_NEIGHBOURS : 0) |
           (may_be_renamed || (is_workload && is_in_dump) ? MAY_BE_RENAMED : 0);
}

/* Pods that name no release are no sign of a release that names itself on its pods. */
static enum release_state state_from(int64_t facts)
{
    if (facts & LABELS_ITS_PODS)
        facts &= ~(LABELS_ITS_PODS | HAS_UNLABELLED_NEIGHBOURS);
    return facts & HAS_OBJECT_IN_DUMP ? RELEASE_EXISTS
           : facts == HAS_WORKLOAD    ? RELEASE_IS_NEW
                                      : RELEASE_MAY_EXIST;
}

/* Labels tell the releases of one proposal apart. An object without such a label may belong to any
 * of them. */
struct releases releases_find(struct kube *kube)
{
    struct evidence e = gather_evidence(kube);
    struct map facts = {0}; /* by a release's name */
    VEC(const char *) names = {0};
    unsigned unlabelled = 0;
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        if (item->events)
            continue;
        if (item->release && !map_find(&facts, MAP_KEY(item->release)))
            must_push(&names, item->release);
        if (item->release)
            must_slot(&facts, item->release)->number |= facts_of(&e, item);
        else
            unlabelled |= facts_of(&e, item);
    }
    struct releases releases = {.unlabelled = state_from(unlabelled)};
    unsigned shared = names.count == 1                  ? unlabelled
                      : unlabelled & HAS_OBJECT_IN_DUMP ? MAY_BE_RENAMED
                                                        : 0;
    EACH_IN (i, &names) {
        enum release_state state = state_from(must_slot(&facts, names.at[i])->number | shared);
        must_slot(&releases.states, names.at[i])->number = state;
        releases.unlabelled = !i || releases.unlabelled == state ? state : RELEASE_MAY_EXIST;
    }
    vec_free(&names);
    map_free(&facts);
    map_free(&e.namespaces);
    map_free(&e.hooks);
    map_free(&e.owners);
    map_free(&e.running);
    return releases;
}

enum release_state release_state_of(const struct releases *releases, const struct deploy_item *item)
{
    const struct map_slot *own = map_find(&releases->states, MAP_KEY(item->release));
    return own ? (enum release_state)own->number : releases->unlabelled;
}

void releases_free(struct releases *releases)
{
    map_free(&releases->states);
}
