/* The values that formulas compute with, which are documents, and the state of one evaluation.
 *
 * NULL stands for null. A value is never changed once it is built, so values share their children.
 * Only a value that comes from the user's object has a line. The first error ends the evaluation:
 * later calls return something harmless, and the caller checks `failed` once. */
#ifndef KUBE_FORMULA_TREE_H
#define KUBE_FORMULA_TREE_H

#include "base/parse/doc.h"
#include "base/util/text.h"

enum {
    MAX_FORMULA_STEPS = 5000000, /* for one object */
};

struct evaluation {
    struct arena *arena;
    const char *row_file, *object_file;
    const char *object_name; /* its kind and key */
    uint32_t row_line, object_line;
    /* Returns the list of the input's objects of a kind, such as "Kafka.kafka.strimzi.io". */
    const struct doc *(*list_objects)(struct evaluation *e, const char *type,
                                      bool in_any_namespace);
    /* Reads a quantity in thousandths, and returns whether it is valid. */
    bool (*parse_quantity)(const char *text, int64_t *out);
    /* Optional: is called with each key that a formula looks for in a map. */
    void (*on_lookup)(struct evaluation *e, const struct doc *map, const char *key, size_t length);
    void *context;
    size_t steps;
    bool failed;
    stow_error *err;
};

/* Records an error at the line of `culprit` if that is in the user's object, or else in the row. */
void evaluation_fail(struct evaluation *e, const struct doc *culprit, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Counts work towards MAX_FORMULA_STEPS. Returns whether the evaluation may go on. */
bool evaluation_spend(struct evaluation *e, size_t steps);

#define EACH_VALUE(child, parent)                                                                  \
    for (const struct doc *child = tree_first(parent); child; (child) = (child)->next)

static inline const struct doc *tree_first(const struct doc *value)
{
    return value && value->type >= DOC_LIST ? value->first : NULL;
}

/* Returns NULL for a null. */
static inline const struct doc *tree_present(const struct doc *value)
{
    return value && value->type != DOC_NULL ? value : NULL;
}

const struct doc *tree_bool(bool value);
const struct doc *tree_number(struct arena *arena, int64_t value);
/* The text is not copied. */
const struct doc *tree_text(struct arena *arena, const char *text);

/* A list or a map that is being built. */
struct tree_builder {
    struct evaluation *e;
    struct doc *made, **tail;
};

struct tree_builder tree_begin(struct evaluation *e, enum doc_type type);
/* Appends a value, unless it is null. `key` is NULL for a list. */
void tree_add(struct tree_builder *b, const char *key, const struct doc *value);
/* Appends a value to a list. If it is a list itself, appends its items. */
void tree_add_items(struct tree_builder *b, const struct doc *value);

/* Null, false, 0, an empty text and an empty list are false. An empty map is true, since in
 * Kubernetes it often turns a feature on. */
bool tree_is_true(const struct doc *value);
/* These two record an error if the value has another type. A null is 0, or "". */
int64_t tree_as_number(struct evaluation *e, const struct doc *value);
const char *tree_as_text(struct evaluation *e, const struct doc *value);
/* Returns the value if it is a list or a map. Anything else but null is an error. */
const struct doc *tree_as_collection(struct evaluation *e, const struct doc *value);
/* Returns a map's entry, or NULL. Anything but a map or null is an error. */
const struct doc *tree_get(struct evaluation *e, const struct doc *map, const char *key);

bool tree_equal(struct evaluation *e, const struct doc *a, const struct doc *b);
/* Merges `over` into `base` as a strategic merge patch does: maps key by key, and lists such as
 * `containers` by name. Any other value replaces the one before. */
const struct doc *tree_merge(struct evaluation *e, const struct doc *base, const struct doc *over);
/* Returns a copy that shares no children, and in which a value with no line has the object's. It
 * fails if the value is larger or deeper than a document may be. */
const struct doc *tree_finish(struct evaluation *e, struct arena *arena, const struct doc *value);
/* Sets the line of every value to 0. */
void tree_clear_lines(struct doc *value);

#endif
