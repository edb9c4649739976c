/* Implements object_versions.h. */
#include "kube/translate/object_versions.h"

#include "kube/objects/kinds.h"

static const struct object *copy_from_store(struct kube *kube, enum kind kind, const char *key)
{
    const struct object *stored = store_get(&kube->store, kind, key);
    size_t size = kind_info(kind)->size;
    return stored ? memcpy(must(arena_array(&kube->arena, 1, size)), stored, size) : NULL;
}

/* A namespace that the dump lacks is taken to be created first, since Helm needs it to record the
 * release. */
static bool has_versions(struct kube *kube, enum kind kind, const char *key)
{
    return kind == KIND_SERVICE_ACCOUNT || kind == KIND_PRIORITY_CLASS ||
           kind == KIND_RUNTIME_CLASS || kind == KIND_LIMIT_RANGE || kind == KIND_WEBHOOK_CONFIG ||
           (kind == KIND_NAMESPACE && store_get(&kube->store, kind, key));
}

void object_versions_add(struct kube *kube, struct object_versions *versions,
                         struct object_version version)
{
    if (!has_versions(kube, version.kind, version.key))
        return;
    if (version.origin == AS_IN_DUMP)
        version.object = copy_from_store(kube, version.kind, version.key);
    must_push(&versions->list, version);
}

void object_versions_note_applied(struct kube *kube, struct object_versions *versions)
{
    EACH_OF (struct object_version, version, versions->list.at, versions->list.count)
        if (version->origin == AS_PROPOSED)
            version->object = copy_from_store(kube, version->kind, version->key);
}

void object_versions_show(struct kube *kube, struct object_versions *versions, size_t phase)
{
    size_t next = phase < versions->shown_phase ? 0 : versions->shown_count;
    for (; next < versions->list.count && versions->list.at[next].phase <= phase; next++) {
        const struct object_version *version = &versions->list.at[next];
        size_t size = kind_info(version->kind)->size;
        if (version->object)
            store_put(&kube->store, memcpy(must(malloc(size)), version->object, size));
        else
            store_remove(&kube->store, version->kind, version->key);
    }
    versions->shown_phase = phase;
    versions->shown_count = next;
}
