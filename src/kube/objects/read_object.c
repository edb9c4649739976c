/* What all objects have: their metadata. */
#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/opt_in.h"
#include "kube/objects/read.h"

static void read_owner(struct reader *r, const struct doc *metadata, struct object *object)
{
    EACH_ITEM (owner, r, metadata, "ownerReferences") {
        if (!field_bool(r, owner, "controller"))
            continue;
        object->owner_kind =
            (uint8_t)kind_find(field_view(r, owner, "kind"), field_view(r, owner, "apiVersion"));
        const char *name = field_view(r, owner, "name");
        object->owner = kube_key(kube_of(r), object->namespace, name ? name : "");
    }
}

label_list read_annotations(struct reader *r, const struct doc *metadata)
{
    static const struct doc_filter kept[] = {EACH_BATCH_ANNOTATION(KEEP)};
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, metadata, "annotations")
        for (size_t i = 0; i < COUNT_OF(kept); i++)
            if (entry->key_length == kept[i].key_length && text_is(entry->key, kept[i].key) &&
                value_view(r, entry))
                list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end(r->atoms, begin);
}

label_list read_opt_ins(struct reader *r, const struct doc *metadata)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, metadata, "annotations")
        if (entry->type == DOC_TEXT && opt_in_may_be(entry->key, entry->text))
            list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end(r->atoms, begin);
}

static bool is_hook(struct reader *r, const struct doc *metadata)
{
    const struct doc *annotations = field_map(r, metadata, "annotations");
    const char *options = doc_text(annotations, "argocd.argoproj.io/sync-options");
    return doc_get(annotations, "helm.sh/hook") ||
           doc_get(annotations, "argocd.argoproj.io/hook") ||
           (options && strstr(options, "Force=true")) ||
           doc_get(annotations, "kustomize.toolkit.fluxcd.io/force");
}

static struct object read_header(struct reader *r, const struct doc *doc, enum kind kind,
                                 const char *namespace, bool proposed)
{
    const struct doc *metadata = field_map(r, doc, "metadata");
    const char *name = field_view(r, metadata, "name");
    const char *prefix = field_view(r, metadata, "generateName");
    struct object object = {.kind = (uint8_t)kind,
                            .file = atom_text(r->atoms, r->file),
                            .line = doc->line,
                            .proposed = proposed};
    if (!name && prefix && object.proposed)
        name = atom_format(r->atoms, "%s%zu", prefix, kube_of(r)->proposals.count);
    if (!name)
        field_fail(r, metadata ? metadata : doc, "this %s has no metadata.name",
                   kind_info(kind)->name);
    if (kind_info(kind)->namespaced && !(object.namespace = field_text(r, metadata, "namespace")))
        object.namespace = atom_text(r->atoms, namespace ? namespace : "default");
    object.key = kube_key(kube_of(r), object.namespace, name ? name : "");
    object.annotations = read_annotations(r, metadata);
    object.is_recreated_on_apply = proposed && is_hook(r, metadata);
    if (object.proposed)
        return object;
    const char *version = field_view(r, metadata, "resourceVersion");
    object.version = version ? strtoull(version, NULL, 10) : 0;
    object.created = field_time(r, metadata, "creationTimestamp", 0);
    object.terminating = field_view(r, metadata, "deletionTimestamp") != NULL;
    read_owner(r, metadata, &object);
    return object;
}

struct object *read_object(struct reader *r, const struct doc *doc, enum kind kind,
                           const char *namespace, bool proposed)
{
    struct object *object = must(calloc(1, kind_info(kind)->size));
    *object = read_header(r, doc, kind, namespace, proposed);
    if (proposed && kind_runs_pods(kind)) {
        r->is_strict = true;
        field_expect_only(r, doc, "apiVersion kind metadata spec status");
        field_expect_only(r, field_map(r, doc, "metadata"), METADATA_FIELDS);
    }
    if (kind_info(kind)->read)
        kind_info(kind)->read(r, doc, object);
    return object;
}
