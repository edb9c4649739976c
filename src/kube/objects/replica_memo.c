/* Compares two pods' trees exactly, except at the fields that are listed here. A difference
 * anywhere else, even in a field that nothing reads, makes the pod be read in full. */
#include "kube/objects/replica_memo.h"

#include "base/core/bytes.h"
#include "kube/objects/read.h"

/* DROP marks a field whose value may differ, although its type may not. read_pod_spec() either does
 * not read such a value, or reads it only into a member that the caller reads again. */
/* clang-format off */
#define FIELDS(name, ...) static const struct doc_filter name[] = {__VA_ARGS__, {0}}
FIELDS(metadata,
    DROP("name"), DROP("uid"), DROP("resourceVersion"), DROP("creationTimestamp"), DROP("labels"));
FIELDS(claim, DROP("claimName"));
FIELDS(volume, DROP("name"), ALL_BUT("persistentVolumeClaim", claim));
FIELDS(node_affinity, DROP(REQUIRED_AFFINITY));
FIELDS(affinity, ALL_BUT("nodeAffinity", node_affinity));
FIELDS(spec, DROP("nodeName"), ALL_BUT("volumes", volume), ALL_BUT("affinity", affinity));
FIELDS(condition, DROP("lastTransitionTime"));
FIELDS(status, DROP("startTime"), DROP("resourceClaimStatuses"), DROP("extendedResourceClaimStatus"),
    ALL_BUT("conditions", condition));
FIELDS(own_fields, ALL_BUT("metadata", metadata), ALL_BUT("spec", spec), ALL_BUT("status", status));
/* clang-format on */

/* Most texts are short, and a call to memcmp() would cost more than comparing them. */
static inline bool texts_are_equal(const char *a, const char *b, size_t length)
{
    if (length < 4)
        return !length ||
               (a[0] == b[0] && a[length / 2] == b[length / 2] && a[length - 1] == b[length - 1]);
    if (length > 16 && length <= 32)
        return memcmp(a, b, 16) == 0 && memcmp(a + length - 16, b + length - 16, 16) == 0;
    return bytes_equal(a, b, length);
}

static const struct doc_filter *find_field(const struct doc_filter *fields, const struct doc *entry)
{
    for (; fields->key; fields++)
        if (fields->key_length == entry->key_length &&
            texts_are_equal(fields->key, entry->key, entry->key_length))
            return fields;
    return NULL;
}

static inline bool have_equal_key_and_type(const struct doc *a, const struct doc *b)
{
    return a->type == b->type && a->key_length == b->key_length &&
           texts_are_equal(a->key, b->key, a->key_length);
}

static inline bool have_equal_text(const struct doc *a, const struct doc *b)
{
    return a->length == b->length && texts_are_equal(a->text, b->text, a->length);
}

/* Compares two lists or two maps. */
static bool have_equal_children(const struct doc *a, const struct doc *b)
{
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if (!have_equal_key_and_type(a, b) ||
            !(a->type >= DOC_LIST ? have_equal_children(a, b) : have_equal_text(a, b)))
            return false;
    return !a && !b;
}

/* Does the same, with exceptions. In a list, they apply to each item. */
static bool have_equal_children_except(const struct doc *a, const struct doc *b,
                                       const struct doc_filter *except)
{
    bool is_map = a->type == DOC_MAP;
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next) {
        if (!have_equal_key_and_type(a, b))
            return false;
        const struct doc_filter *field = is_map ? find_field(except, a) : NULL;
        if (field && field->drop)
            continue;
        const struct doc_filter *inner = !is_map ? except : field ? field->children : NULL;
        if (a->type < DOC_LIST ? !have_equal_text(a, b)
            : inner            ? !have_equal_children_except(a, b, inner)
                               : !have_equal_children(a, b))
            return false;
    }
    return !a && !b;
}

void remembered_pod_set(struct remembered_pod *pod, const struct doc *doc,
                        const struct pod_spec *its_spec, label_list labels)
{
    arena_reset(&pod->arena);
    pod->doc = doc_copy(&pod->arena, doc);
    pod->spec = *its_spec;
    pod->labels = labels;
}

bool remembered_pod_has_spec_of(const struct remembered_pod *pod, const struct doc *doc)
{
    return pod->doc && have_equal_children_except(pod->doc, doc, own_fields);
}

bool remembered_pod_has_labels_of(const struct remembered_pod *pod, const struct doc *doc)
{
    const struct doc *a = doc_get(doc_get(pod->doc, "metadata"), "labels");
    const struct doc *b = doc_get(doc_get(doc, "metadata"), "labels");
    return a && a->type == DOC_MAP && have_equal_children(a, b);
}

void replica_memo_free(struct replica_memo *memo)
{
    arena_free(&memo->pending.arena);
    arena_free(&memo->bound.arena);
    *memo = (struct replica_memo){0};
}
