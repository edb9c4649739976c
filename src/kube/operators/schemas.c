/* Implements schemas.h. It follows pruning/algorithm.go in k8s.io/apiextensions-apiserver. */
#include "kube/operators/schemas.h"

#include "base/util/suggestion.h"
#include "kube/objects/kinds.h"

void schemas_add(struct schemas *schemas, struct kube *kube, struct row_table *rows,
                 const struct doc *definition)
{
    const struct doc *spec = doc_get(definition, "spec");
    const char *group = doc_text(spec, "group"), *kind = doc_text(doc_get(spec, "names"), "kind");
    EACH_DOC (version, spec, "versions") {
        const char *name = doc_text(version, "name");
        const struct doc *schema = doc_get(
            doc_get(doc_get(doc_get(version, "schema"), "openAPIV3Schema"), "properties"), "spec");
        if (!group || !kind || !name || !schema)
            continue;
        const char *type =
            kind_type(kube->atoms, kind, atom_format(kube->atoms, "%s/%s", group, name));
        const struct row *row = row_table_find(rows, type);
        if (row && row->body)
            must_have_memory(map_put(&schemas->by_type, type, doc_copy(&kube->arena, schema)));
    }
}

const struct doc *schemas_find(const struct schemas *schemas, const char *type)
{
    return map_get(&schemas->by_type, type);
}

void schemas_free(struct schemas *schemas)
{
    map_free(&schemas->by_type);
}

static bool allows_any_key(const struct doc *schema)
{
    return tree_is_true(doc_get(schema, "x-kubernetes-preserve-unknown-fields")) ||
           tree_is_true(doc_get(schema, "additionalProperties"));
}

static const char *nearest_key(const struct doc *properties, const char *typed)
{
    struct suggestion suggestion = {.typed = typed};
    EACH_VALUE (property, properties)
        if (property->key)
            suggestion_consider(&suggestion, property->key);
    return suggestion.best;
}

struct stray_field schema_find_stray_field(const struct doc *schema, const struct doc *value)
{
    const struct doc *properties = doc_get(schema, "properties");
    bool is_open = allows_any_key(schema),
         is_object = tree_is_true(doc_get(schema, "x-kubernetes-embedded-resource"));
    EACH_VALUE (child, schema && schema->type == DOC_MAP ? value : NULL) {
        if (is_object && text_is_one_of(child->key, "apiVersion kind metadata"))
            continue;
        const struct doc *own =
            child->key ? doc_get(properties, child->key) : doc_get(schema, "items");
        if (child->key && !own && !is_open && tree_present(child))
            return (struct stray_field){child, nearest_key(properties, child->key)};
        if (!child->key && is_open)
            continue;
        struct stray_field inner =
            schema_find_stray_field(own ? own : doc_get(schema, "additionalProperties"), child);
        if (inner.field)
            return inner;
    }
    return (struct stray_field){0};
}
