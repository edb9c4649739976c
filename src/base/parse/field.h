/* Typed access to the fields of an object.
 *
 * As for a server written in Go, a field that is null or "" is absent, and a parent that is absent
 * has no fields. The first fault is recorded with its place; calls after it still return something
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
    bool is_strict;            /* note fields that we do not know */
    const char *unknown_field; /* the first such */
    bool folds_case;           /* in keys, as Go's JSON decoder does */
};

const struct doc *field_in_any_case(const struct doc *parent, const char *key);

static inline const struct doc *field_get(const struct reader *r, const struct doc *parent,
                                          const char *key)
{
    const struct doc *value = doc_get(parent, key);
    return value || !r->folds_case ? value : field_in_any_case(parent, key);
}

void field_fail(struct reader *r, const struct doc *at, const char *format, ...) PRINTF_LIKE(3, 4);
/* `value` if it has that type; otherwise NULL, and a fault unless it is absent. */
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

/* The first child of a list or map field. */
static inline const struct doc *field_first(struct reader *r, const struct doc *parent,
                                            const char *key, enum doc_type type)
{
    const struct doc *value = field_of_type(r, parent, key, type);
    return value ? value->first : NULL;
}

/* The maps of a list field. */
#define EACH_ITEM(item, r, parent, key)                                                            \
    for (const struct doc *item = field_first(r, parent, key, DOC_LIST);                           \
         (item) && ((item)->type == DOC_MAP || field_wrong_type(r, item, DOC_MAP));                \
         (item) = (item)->next)

/* The entries of a map field. */
#define EACH_ENTRY(entry, r, parent, key)                                                          \
    for (const struct doc *entry = field_first(r, parent, key, DOC_MAP); entry;                    \
         (entry) = (entry)->next)

/* Records the fault, and returns false. */
bool field_wrong_type(struct reader *r, const struct doc *value, enum doc_type wanted);

/* The text, lent from the tree; NULL if absent. */
const char *value_view(struct reader *r, const struct doc *value);
/* An atom; "" if absent. */
const char *value_text(struct reader *r, const struct doc *value);
/* An atom of a map entry's key. */
const char *entry_key(struct reader *r, const struct doc *entry);
int64_t value_integer(struct reader *r, const struct doc *value, int64_t fallback, int64_t least,
                      int64_t most);
/* The text of a DOC_NUMBER, with YAML's octal and hexadecimal in base ten. */
const char *value_decimal(struct reader *r, const struct doc *value);
/* For configurations, which take these three with or without quotes. The first is as value_view().
 */
const char *value_scalar(struct reader *r, const struct doc *value);
double value_real(struct reader *r, const struct doc *value, double fallback, double least,
                  double most);
/* A duration, rounded up. */
int64_t value_seconds(struct reader *r, const struct doc *value, int64_t fallback);

static inline const char *field_view(struct reader *r, const struct doc *parent, const char *key)
{
    return value_view(r, field_get(r, parent, key));
}

/* An atom; NULL if absent. */
static inline const char *field_text(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *value = field_get(r, parent, key);
    return value_view(r, value) ? atom_text_of_length(r->atoms, value->text, value->length) : NULL;
}

/* From 0 up to the largest int32. */
static inline int64_t field_count(struct reader *r, const struct doc *parent, const char *key,
                                  int64_t fallback)
{
    return value_integer(r, field_get(r, parent, key), fallback, 0, INT32_MAX);
}

/* Records a fault at `parent` if the field is absent. */
const struct doc *field_required(struct reader *r, const struct doc *parent, const char *key);
const char *field_required_text(struct reader *r, const struct doc *parent, const char *key);
LIST(char) field_texts(struct reader *r, const struct doc *parent, const char *key);
bool field_bool(struct reader *r, const struct doc *parent, const char *key);
/* The position of the field's value among `words`, which are separated by spaces. */
int field_choice(struct reader *r, const struct doc *parent, const char *key, const char *words,
                 int fallback);
/* Seconds since 1970. */
int64_t field_time(struct reader *r, const struct doc *parent, const char *key, int64_t fallback);

/* The first entry of `map` that is not among `known`, or NULL. */
const struct doc *field_not_among(const struct doc *map, const char *known);
/* Records a fault if there is one. */
void field_allow_only(struct reader *r, const struct doc *map, const char *known);
/* "", or the end of a message that offers the nearest of `known`. */
const char *field_suggest(struct reader *r, const char *typed, const char *known);

#endif
