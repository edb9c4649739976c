/* Reads typed fields from the tree of an object. A value_*() function takes a value, and a
 * field_*() function takes a parent and a key.
 *
 * As in a server written in Go, a field that is null or "" is absent, and a parent that is absent
 * has no fields. The first error is recorded with its place. Later calls still return something
 * harmless, so a reader runs straight through and its caller checks `failed` once. */
#ifndef BASE_PARSE_FIELD_H
#define BASE_PARSE_FIELD_H

#include "base/parse/doc.h"
#include "base/util/text.h"

struct reader {
    void *target; /* what the objects are read into */
    struct atoms *atoms;
    const char *file; /* NULL for an object from the API server */
    stow_error *err;
    bool failed;
    bool is_strict;            /* unknown fields are recorded */
    const char *unknown_field; /* the first one that was found */
    bool folds_case;           /* keys match in any case, as in Go's JSON decoder */
    /* With this, field_choice() does not fail on an unknown word. It describes the first one in
     * `unknown_value`, and returns its fallback. */
    bool allows_unknown_values;
    const char *unknown_value;
};

const struct doc *field_in_any_case(const struct doc *parent, const char *key);

static inline const struct doc *field_get(const struct reader *r, const struct doc *parent,
                                          const char *key)
{
    const struct doc *value = doc_get(parent, key);
    return value || !r->folds_case ? value : field_in_any_case(parent, key);
}

void field_fail(struct reader *r, const struct doc *at, const char *format, ...) PRINTF_LIKE(3, 4);
/* Returns `value` if it has that type. Otherwise it returns NULL, and records an error unless the
 * value is absent. */
const struct doc *value_of_type(struct reader *r, const struct doc *value, enum doc_type type);

static inline const struct doc *field_of_type(struct reader *r, const struct doc *parent,
                                              const char *key, enum doc_type type)
{
    const struct doc *value = field_get(r, parent, key);
    return !value || value->type == type ? value : value_of_type(r, value, type);
}

static inline const struct doc *field_map(struct reader *r, const struct doc *parent,
                                          const char *key)
{
    return field_of_type(r, parent, key, DOC_MAP);
}

/* Returns the first child of a list or map field. */
static inline const struct doc *field_first(struct reader *r, const struct doc *parent,
                                            const char *key, enum doc_type type)
{
    const struct doc *value = field_of_type(r, parent, key, type);
    return value ? value->first : NULL;
}

/* Loops over a list field, whose items must be maps. */
#define EACH_ITEM(item, r, parent, key)                                                            \
    for (const struct doc *item = field_first(r, parent, key, DOC_LIST);                           \
         (item) && ((item)->type == DOC_MAP || field_wrong_type(r, item, DOC_MAP));                \
         (item) = (item)->next)

/* Loops over the entries of a map field. */
#define EACH_ENTRY(entry, r, parent, key)                                                          \
    for (const struct doc *entry = field_first(r, parent, key, DOC_MAP); entry;                    \
         (entry) = (entry)->next)

/* Records that the value has the wrong type, and returns false. */
bool field_wrong_type(struct reader *r, const struct doc *value, enum doc_type wanted);

/* Returns the text in the tree, without copying it, or NULL if it is absent. */
const char *value_view(struct reader *r, const struct doc *value);
/* Returns the text as an atom, or "" if it is absent. */
const char *value_text(struct reader *r, const struct doc *value);
/* Returns the key of a map's entry as an atom. */
const char *entry_key(struct reader *r, const struct doc *entry);
int64_t value_integer(struct reader *r, const struct doc *value, int64_t fallback, int64_t min,
                      int64_t max);
/* Returns the text of a DOC_NUMBER, with YAML's octal and hexadecimal converted to base ten. */
const char *value_decimal(struct reader *r, const struct doc *value);
/* The next three are for configuration files, in which a value may or may not be in quotes. This
 * one returns any scalar's text, as value_view() does. */
const char *value_scalar(struct reader *r, const struct doc *value);
double value_real(struct reader *r, const struct doc *value, double fallback, double min,
                  double max);
/* Reads a duration, rounded up to whole seconds. */
int64_t value_seconds(struct reader *r, const struct doc *value, int64_t fallback);

static inline const char *field_view(struct reader *r, const struct doc *parent, const char *key)
{
    return value_view(r, field_get(r, parent, key));
}

/* Returns the text as an atom, or NULL if it is absent. */
static inline const char *field_text(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *value = field_get(r, parent, key);
    return value_view(r, value) ? atom_text_of_length(r->atoms, value->text, value->length) : NULL;
}

/* Reads an integer from 0 up to the largest int32. */
static inline int64_t field_count(struct reader *r, const struct doc *parent, const char *key,
                                  int64_t fallback)
{
    return value_integer(r, field_get(r, parent, key), fallback, 0, INT32_MAX);
}

/* Returns the field, and records an error at `parent` if it is absent. */
const struct doc *field_required(struct reader *r, const struct doc *parent, const char *key);
const char *field_required_text(struct reader *r, const struct doc *parent, const char *key);
LIST(char) field_texts(struct reader *r, const struct doc *parent, const char *key);
bool field_bool(struct reader *r, const struct doc *parent, const char *key);
/* Returns the position of the field's value among `words`, which are separated by spaces. */
int field_choice(struct reader *r, const struct doc *parent, const char *key, const char *words,
                 int fallback);
/* Reports that `word` is not among `words`, as field_choice() does. */
void field_unknown_word(struct reader *r, const struct doc *at, const char *key, const char *word,
                        const char *words);
/* Reads a time, in seconds since 1970. */
int64_t field_time(struct reader *r, const struct doc *parent, const char *key, int64_t fallback);

/* Returns the first entry of `map` whose key is not among `known`, or NULL. */
const struct doc *field_not_among(const struct doc *map, const char *known);
/* Records an error if `map` has a key that is not among `known`. */
void field_allow_only(struct reader *r, const struct doc *map, const char *known);
/* Returns the end of a message that suggests the nearest of `known`, or "". */
const char *field_suggest(struct reader *r, const char *typed, const char *known);

#endif
