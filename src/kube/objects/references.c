/* Implements references.h, with a table of the fields that name another object. */
#include "kube/objects/references.h"

#include "base/core/mix.h"

#include <inttypes.h>
#include <stdio.h>

/* The fields of a PodSpec that name another object. */
static const struct reference {
    const char *field, *name_field; /* the second is NULL if the field is itself the name */
    const char *kind;
    bool is_cluster_scoped;
} references[] = {
    {"serviceAccountName", NULL, "ServiceAccount"},
    {"serviceAccount", NULL, "ServiceAccount"},
    {"priorityClassName", NULL, "PriorityClass", true},
    {"runtimeClassName", NULL, "RuntimeClass", true},
    {"persistentVolumeClaim", "claimName", "PersistentVolumeClaim"},
    {"configMap", "name", "ConfigMap"},
    {"configMapRef", "name", "ConfigMap"},
    {"configMapKeyRef", "name", "ConfigMap"},
    {"secret", "secretName", "Secret"},
    {"secret", "name", "Secret"},
    {"secretRef", "name", "Secret"},
    {"secretKeyRef", "name", "Secret"},
};

typedef void reference_visitor(void *context, const struct reference *reference, const char *name);

static bool is_optional(const struct doc *doc)
{
    const struct doc *optional = doc_get(doc, "optional");
    return optional && optional->type == DOC_BOOL && text_is(optional->text, "true");
}

static void visit_all(const struct doc *doc, reference_visitor *visit, void *context)
{
    EACH_OF (const struct reference, reference, references, doc->key ? COUNT_OF(references) : 0) {
        if (*doc->key != *reference->field || !text_is(doc->key, reference->field))
            continue;
        const char *name = reference->name_field   ? doc_text(doc, reference->name_field)
                           : doc->type == DOC_TEXT ? doc->text
                                                   : NULL;
        if (name && !is_optional(doc))
            visit(context, reference, name);
    }
    for (const struct doc *child = doc->type >= DOC_LIST ? doc->first : NULL; child;
         child = child->next)
        visit_all(child, visit, context);
}

struct id_list {
    struct atoms *atoms;
    const char *namespace;
};

static void add_id(void *context, const struct reference *reference, const char *name)
{
    const struct id_list *ids = context;
    list_add(ids->atoms,
             reference->is_cluster_scoped
                 ? atom_format(ids->atoms, "%s %s", reference->kind, name)
                 : atom_format(ids->atoms, "%s %s/%s", reference->kind, ids->namespace, name));
}

void references_add(struct atoms *atoms, const struct doc *doc, const char *namespace)
{
    visit_all(doc, add_id, &(struct id_list){atoms, namespace});
}

struct hash_text {
    char text[sizeof "0123456789abcdef"];
};

/* Snapshots store this hash. `kind` ends at a space. */
static struct hash_text hash_of(const char *kind, const char *name)
{
    uint64_t hash = 0;
    for (; *kind && *kind != ' '; kind++)
        hash = mix(hash, (unsigned char)*kind);
    for (; *name; name++)
        hash = mix(hash, (unsigned char)*name);
    struct hash_text out;
    (void)snprintf(out.text, sizeof out.text, "%016" PRIx64, hash);
    return out;
}

static void add_hash(void *digest, const struct reference *reference, const char *name)
{
    text_separate(digest, " ");
    text_add(digest, "%s", hash_of(reference->kind, name).text);
}

void references_digest(const struct doc *doc, struct text *out)
{
    if (doc)
        visit_all(doc, add_hash, out);
}

bool references_digest_has(const char *digest, const char *id)
{
    const char *slash = strchr(id, '/');
    return digest && strstr(digest, hash_of(id, (slash ? slash : strchr(id, ' ')) + 1).text);
}
