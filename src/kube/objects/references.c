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

const char *checksum_kind_name(enum checksum_kind kind)
{
    return kind == CHECKSUM_OF_SECRET ? "Secret" : "ConfigMap";
}

long references_count_checksums(const struct doc *spec, enum checksum_kind kind)
{
    const struct doc *annotations =
        doc_get(doc_get(doc_get(spec, "template"), "metadata"), "annotations");
    long count = 0;
    for (const struct doc *at = annotations && annotations->type == DOC_MAP ? annotations->first
                                                                            : NULL;
         at; at = at->next)
        count +=
            strstr(at->key, "checksum") &&
            (kind == CHECKSUM_OF_SECRET ? strstr(at->key, "secret") != NULL
                                        : strstr(at->key, "config") && !strstr(at->key, "secret"));
    return count;
}

struct digest {
    struct text *text;
    struct checksum_counts counts[CHECKSUM_KIND_COUNT];
};

static void add_hash(void *context, const struct reference *reference, const char *name)
{
    struct digest *digest = context;
    struct hash_text hash = hash_of(reference->kind, name);
    for (enum checksum_kind kind = 0; kind < CHECKSUM_KIND_COUNT; kind++)
        digest->counts[kind].references += digest->counts[kind].checksums &&
                                           text_is(reference->kind, checksum_kind_name(kind)) &&
                                           !strstr(text_view(digest->text), hash.text);
    text_separate(digest->text, " ");
    text_add(digest->text, "%s", hash.text);
}

void references_digest(const struct doc *doc, struct text *out)
{
    struct digest digest = {out};
    for (enum checksum_kind kind = 0; kind < CHECKSUM_KIND_COUNT; kind++)
        digest.counts[kind].checksums = references_count_checksums(doc, kind);
    if (doc)
        visit_all(doc, add_hash, &digest);
    for (enum checksum_kind kind = 0; kind < CHECKSUM_KIND_COUNT; kind++)
        if (digest.counts[kind].references)
            text_add(out, " %s:%ld:%ld", checksum_kind_name(kind), digest.counts[kind].checksums,
                     digest.counts[kind].references);
}

struct checksum_counts references_digest_counts(const char *digest, enum checksum_kind kind)
{
    const char *at = digest ? strstr(digest, checksum_kind_name(kind)) : NULL;
    char *end = NULL;
    at = at ? strchr(at, ':') : NULL;
    long checksums = at ? strtol(at + 1, &end, 10) : 0;
    long count = at && *end == ':' ? strtol(end + 1, NULL, 10) : 0;
    return checksums > 0 && count > 0 ? (struct checksum_counts){checksums, count}
                                      : (struct checksum_counts){0};
}

bool references_digest_has(const char *digest, const char *id)
{
    const char *slash = strchr(id, '/');
    return digest && strstr(digest, hash_of(id, (slash ? slash : strchr(id, ' ')) + 1).text);
}
