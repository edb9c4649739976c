/* Reads quantities and notes unknown fields, with messages that say what to write instead. */
#include "kube/objects/field.h"

millis value_quantity(struct reader *r, const struct doc *value)
{
    if (!value || value->type == DOC_NULL)
        return 0;
    const char *name = value->key ? value->key : "the item";
    bool is_cpu = text_is(value->key, "cpu");
    const char *text = value->type == DOC_NUMBER ? value_decimal(r, value) : value_view(r, value);
    millis parsed = 0;
    stow_status status = quantity_parse(text ? text : "", &parsed);
    if (status == STOW_EINVAL)
        field_fail(r, value, "%.80s \"%.80s\" is not a quantity; try %s", name, text ? text : "",
                   is_cpu ? "\"2\" or \"500m\"" : "\"2\", \"512Mi\" or \"1G\"");
    else if (status != STOW_OK || (is_cpu && parsed > INT64_MAX))
        field_fail(r, value, "%.80s \"%.80s\" is %s", name, text,
                   text && *text == '-' ? "negative" : "too large: it overflows 64 bits");
    return r->failed ? 0 : parsed;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct quantity *const *)a)->name,
                  (*(const struct quantity *const *)b)->name);
}

quantities field_quantities(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, parent, key)
        list_add(r->atoms, quantity_make(r->atoms, entry_key(r, entry), value_quantity(r, entry)));
    return list_end_sorted(r->atoms, begin, by_name);
}

int64_t field_bytes(struct reader *r, const struct doc *parent, const char *key)
{
    return (int64_t)((value_quantity(r, doc_get(parent, key)) + 999) / 1000);
}

const struct doc *field_find_item(struct reader *r, const struct doc *parent, const char *list,
                                  const char *key, const char *wanted)
{
    EACH_ITEM (item, r, parent, list)
        if (text_is(field_view(r, item, key), wanted))
            return item;
    return NULL;
}

int field_known_choice(struct reader *r, const struct doc *parent, const char *key,
                       const char *words, int fallback)
{
    const char *earlier = field_take_unknown(r);
    int choice = field_choice(r, parent, key, words, fallback);
    choice = r->unknown_value ? -1 : choice;
    r->unknown_value = earlier ? earlier : r->unknown_value;
    return choice;
}

void field_note_unknown(struct reader *r, const struct doc *entry, const char *known)
{
    if (!r->is_strict || r->unknown_field)
        return;
    struct text reason = {0};
    text_add(&reason, "has the field \"%.80s\"", entry->key);
    if (r->file)
        text_add(&reason, " (%s:%u)", r->file, entry->line);
    text_add(&reason, ", which Kubernetes 1.%d does not have there%s", NEWEST_MINOR,
             field_suggest(r, entry->key, known));
    r->unknown_field = text_finish(&reason, r->atoms);
}

void field_expect_only(struct reader *r, const struct doc *map, const char *known)
{
    const struct doc *entry = r->is_strict ? field_not_among(map, known) : NULL;
    if (entry)
        field_note_unknown(r, entry, known);
}
