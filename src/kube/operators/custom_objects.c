/* Implements custom_objects.h. */
#include "kube/operators/custom_objects.h"

#include "kube/objects/kinds.h"
#include "kube/operators/saved_fields.h"

static void list_under(struct custom_objects *all, const struct row *row, const char *scope,
                       struct custom_object *object)
{
    struct map_slot *slot =
        must_slot(&all->by_namespace, kube_other_key(all->kube, row->type, scope));
    slot->pointer = slot->pointer ? slot->pointer : must_new(struct custom_list);
    must_push((struct custom_list *)slot->pointer, object);
}

const char *custom_objects_add(struct custom_objects *all, struct reader *r, const struct doc *doc,
                               const char *type, const char *namespace, bool is_proposed)
{
    struct kube *kube = all->kube;
    if (is_proposed && text_is(type, "CustomResourceDefinition.apiextensions.k8s.io/v1"))
        schemas_add(&all->schemas, kube, &all->rows, doc);
    const struct row *row = row_table_find(&all->rows, type);
    if (!row)
        return NULL;
    const struct doc *metadata = field_map(r, doc, "metadata");
    const char *name = field_view(r, metadata, "name"),
               *prefix = field_view(r, metadata, "generateName"),
               *stated = field_text(r, metadata, "namespace");
    if (!row->body)
        return kube_key(kube, stated, name ? name : "");
    if (!name && prefix && is_proposed)
        name = atom_format(r->atoms, "%.58s%05zu", prefix, all->proposed.count); /* a real length */
    if (!name) {
        field_fail(r, metadata ? metadata : doc, "this %s has no metadata.name",
                   kind_of_type(r->atoms, type));
        return NULL;
    }
    namespace = row->is_cluster_scoped ? NULL : stated ? stated : atom_text(r->atoms, namespace);
    const char *key = kube_key(kube, namespace, name);
    bool is_trimmed = !is_proposed && saved_fields_is_trimmed(doc);
    struct map_slot *slot = must_slot(is_trimmed ? &all->trimmed : &all->by_key[is_proposed],
                                      kube_other_key(kube, row->type, key));
    struct custom_object *object = slot->pointer;
    if (!object) {
        object = slot->pointer = must(arena_take(&kube->arena, sizeof *object));
        list_under(all, row, namespace, object);
        list_under(all, row, atom_text(r->atoms, ANY_NAMESPACE), object);
        if (is_proposed)
            must_push(&all->proposed, object);
    }
    *object = (struct custom_object){row,
                                     type,
                                     namespace,
                                     key,
                                     atom_text(r->atoms, r->file),
                                     doc_copy(&kube->arena, doc),
                                     is_proposed,
                                     is_trimmed};
    return key;
}

static void load_if_live(struct custom_objects *all, const struct row *row, const char *type)
{
    if (all->load_live && !must_slot(&all->loaded_types, row->type)->number++)
        all->load_live(all->context, type);
}

const struct custom_object *custom_objects_find(struct custom_objects *all,
                                                const struct custom_object *like, bool is_proposed)
{
    if (!is_proposed)
        load_if_live(all, like->row, like->type);
    return map_get(&all->by_key[is_proposed],
                   kube_other_key(all->kube, like->row->type, like->key));
}

const struct custom_object *custom_objects_find_any_dumped(struct custom_objects *all,
                                                           const struct custom_object *like)
{
    const struct custom_object *whole = custom_objects_find(all, like, false);
    return whole ? whole
                 : map_get(&all->trimmed, kube_other_key(all->kube, like->row->type, like->key));
}

struct custom_list custom_objects_unproposed(const struct custom_objects *all)
{
    struct custom_list list = {0};
    struct custom_object *object;
    for (size_t cursor = 0; (object = map_next_pointer(&all->by_key[false], &cursor));)
        if (!map_get(&all->by_key[true], kube_other_key(all->kube, object->row->type, object->key)))
            must_push(&list, object);
    return list;
}

void custom_objects_free(struct custom_objects *all)
{
    struct custom_list *list;
    for (size_t cursor = 0; (list = map_next_pointer(&all->by_namespace, &cursor));) {
        vec_free(list);
        free(list);
    }
    map_free(&all->by_namespace);
    map_free(&all->by_key[false]);
    map_free(&all->by_key[true]);
    map_free(&all->trimmed);
    map_free(&all->loaded_types);
    schemas_free(&all->schemas);
    vec_free(&all->proposed);
    row_table_free(&all->rows);
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct custom_object *const *)a)->key,
                  (*(struct custom_object *const *)b)->key);
}

void custom_list_sort(struct custom_list *list)
{
    vec_sort(list, by_key);
}

const struct custom_list *custom_objects_list(struct custom_objects *all, const struct row *row,
                                              const char *type, const char *scope)
{
    static const struct custom_list none;
    load_if_live(all, row, type);
    struct custom_list *list =
        map_get(&all->by_namespace, kube_other_key(all->kube, row->type, scope));
    if (list)
        custom_list_sort(list);
    return list ? list : &none;
}
