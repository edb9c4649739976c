/* Implements saved_fields.h. */
#include "kube/operators/saved_fields.h"

#define TRIMMED_ANNOTATION "stowplan/trimmed"

/* Appends a shallow copy of a value, unless it is NULL. */
static void append(struct arena *arena, struct doc *parent, const struct doc *value)
{
    if (!value)
        return;
    struct doc *child = must(arena_take(arena, sizeof *child)), **tail = &parent->first;
    *child = *value;
    child->next = NULL;
    while (*tail)
        tail = &(*tail)->next;
    *tail = child;
    parent->length++;
}

static struct doc *make_empty(struct arena *arena, const char *key, enum doc_type type)
{
    struct doc *made = must(arena_take(arena, sizeof *made));
    *made = (struct doc){.key = key, .key_length = key ? (uint32_t)strlen(key) : 0, .type = type};
    return made;
}

/* `wanted` is a map of the keys to keep, or anything else to keep only a plain value. */
static const struct doc *trim(struct arena *arena, const struct doc *value,
                              const struct doc *wanted)
{
    if (!value || !wanted)
        return NULL;
    if (value->type < DOC_LIST)
        return wanted->type == DOC_MAP ? NULL : value;
    struct doc *kept = make_empty(arena, value->key, value->type);
    EACH_VALUE (child, value) {
        const struct doc *own = child->key ? doc_get(wanted, child->key) : wanted;
        append(arena, kept, trim(arena, child, own ? own : doc_get(wanted, "*")));
    }
    return kept;
}

static const struct doc *trim_metadata(struct arena *arena, const struct doc *metadata,
                                       const struct doc *wanted)
{
    struct doc *kept = make_empty(arena, "metadata", DOC_MAP),
               *annotations = make_empty(arena, "annotations", DOC_MAP),
               *mark = make_empty(arena, TRIMMED_ANNOTATION, DOC_TEXT);
    mark->text = "true";
    mark->length = (uint32_t)strlen(mark->text);
    append(arena, annotations, mark);
    EACH_VALUE (annotation, trim(arena, doc_get(metadata, "annotations"), wanted))
        append(arena, annotations, annotation->key ? annotation : NULL);
    EACH_VALUE (field, metadata)
        append(arena, kept, text_is_one_of(field->key, "name namespace labels") ? field : NULL);
    append(arena, kept, annotations);
    return kept;
}

const struct doc *saved_fields_trim(struct arena *arena, const struct row *row,
                                    const struct doc *object)
{
    struct doc *kept = make_empty(arena, NULL, DOC_MAP);
    append(arena, kept, doc_get(object, "apiVersion"));
    append(arena, kept, doc_get(object, "kind"));
    append(arena, kept,
           trim_metadata(arena, doc_get(object, "metadata"), doc_get(row->saved, "annotations")));
    append(arena, kept, trim(arena, doc_get(object, "spec"), doc_get(row->saved, "spec")));
    append(arena, kept, trim(arena, doc_get(object, "status"), doc_get(row->saved, "status")));
    return kept;
}

bool saved_fields_is_trimmed(const struct doc *object)
{
    return doc_get(doc_get(doc_get(object, "metadata"), "annotations"), TRIMMED_ANNOTATION);
}
