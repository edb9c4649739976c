/* Reads a scenario file, and expands its sweeps into cases. */
#include "eval/bench/scenario.h"

enum {
    FORMAT = 1,
    MAX_CASES = 1000,
    MAX_NAME = 70,
    MAX_VALUES = 2000000, /* in all cases together */
};

struct file_reader {
    struct reader *r;
    struct scenario *scenario;
    const struct suite *suite;
    size_t values;
};

/* Checks a case's sweep, and returns the number of cases that it expands to. The lists of one axis
 * advance together, and the last axis advances fastest. */
static size_t count_sweep_cases(struct reader *r, const struct doc *doc)
{
    size_t count = 1;
    EACH_ITEM (axis, r, doc, "sweep") {
        for (const struct doc *list = axis->first; list; list = list->next)
            if (list->type != DOC_LIST || !list->length || list->length != axis->first->length)
                field_fail(r, list,
                           "%.80s must be a list of values, as long as the others of its axis",
                           list->key);
        if (!axis->first)
            field_fail(r, axis, "an axis of the sweep is empty");
        else if (count <= MAX_CASES)
            count *= axis->first->length;
    }
    return count;
}

/* Returns the parameter values of case `index`, of the sweep's `count` cases, as a map. */
static struct doc parameters_at(struct file_reader *reader, const struct doc *doc, size_t index,
                                size_t count)
{
    struct doc map = {.type = DOC_MAP}, **tail = &map.first;
    EACH_DOC (axis, doc, "sweep") {
        count /= axis->first->length;
        for (const struct doc *list = axis->first; list; list = list->next) {
            const struct doc *value = list->first;
            for (size_t i = index / count % list->length; i; i--)
                value = value->next;
            if (doc_get(&map, list->key) || value->type >= DOC_LIST)
                field_fail(reader->r, value, "%.80s must be in the sweep once, with plain values",
                           list->key);
            *tail = scenario_array(reader->r, 0, sizeof **tail);
            **tail = *value;
            (*tail)->key = list->key;
            (*tail)->key_length = list->key_length;
            (*tail)->next = NULL;
            tail = &(*tail)->next;
        }
    }
    return map;
}

/* Replaces each value of the form "$name" with the value of that parameter. */
static void substitute(struct file_reader *reader, struct doc *doc, const struct doc *parameters)
{
    if (++reader->values > MAX_VALUES)
        field_fail(reader->r, doc, "with its sweeps, the file has more than 2,000,000 values");
    for (struct doc *child = doc->type >= DOC_LIST ? doc->first : NULL; child; child = child->next)
        substitute(reader, child, parameters);
    if (doc->type != DOC_TEXT || *doc->text != '$')
        return;
    const struct doc *value = doc_get(parameters, doc->text + 1);
    if (value)
        *doc = (struct doc){doc->key,      doc->next,   .text = value->text, doc->key_length,
                            value->length, value->line, value->type};
    else
        field_fail(reader->r, doc, "%.80s is not in the case's sweep", doc->text);
}

static const char *describe(struct reader *r, const struct doc *parameters)
{
    struct text text = {0};
    for (const struct doc *value = parameters->first; value; value = value->next) {
        text_separate(&text, ", ");
        text_add(&text, "%s %s", value->key,
                 value->type != DOC_NULL && value->length ? value->text : "none");
    }
    return text.count ? text_finish(&text, r->atoms) : NULL;
}

/* Returns the name with each "{key}" replaced by that parameter's value, or NULL if it has no such
 * key. */
static const char *expand_name(struct reader *r, const char *name, const struct doc *parameters)
{
    struct text text = {0};
    bool has_any = false;
    while (*name) {
        const struct doc *value = parameters->first;
        while (value && !(*name == '{' && text_begins(name + 1, value->key) &&
                          name[strlen(value->key) + 1] == '}'))
            value = value->next;
        text_add(&text, "%.*s", value ? MAX_NAME : 1,
                 !value                    ? name
                 : value->type == DOC_NULL ? "none"
                                           : value->text);
        name += value ? strlen(value->key) + 2 : 1;
        has_any |= value != NULL;
    }
    const char *filled = text_finish(&text, r->atoms);
    return has_any ? filled : NULL;
}

/* Returns whether a case of a sweep runs by default: it is listed under `routine`, or that key is
 * absent. */
static bool is_routine(struct reader *r, const struct doc *doc, size_t index, size_t count)
{
    bool is_listed = !field_of_type(r, doc, "routine", DOC_LIST);
    EACH_DOC (item, doc, "routine")
        is_listed |= value_integer(r, item, -1, 0, (int64_t)count - 1) == (int64_t)index;
    return is_listed;
}

static void read_cases(struct file_reader *reader, const struct doc *doc)
{
    struct reader *r = reader->r;
    struct scenario *scenario = reader->scenario;
    const char *name = field_required_text(r, doc, "name");
    size_t count = count_sweep_cases(r, doc);
    if (strlen(name) > MAX_NAME)
        field_fail(r, doc, "the name is longer than 70 bytes");
    if (scenario->cases.count + count > MAX_CASES)
        field_fail(r, doc, "with this sweep, the file has more than 1,000 cases");
    for (size_t i = 0; !r->failed && i < count; i++) {
        struct doc parameters = parameters_at(reader, doc, i, count),
                   *own = doc_copy(&scenario->arena, doc);
        struct bench_case made = {reader->suite, i, .is_routine = is_routine(r, doc, i, count)};
        made.name = expand_name(r, name, &parameters);
        made.parameters = made.name ? NULL : describe(r, &parameters);
        if (!made.name)
            made.name = made.parameters ? atom_format(r->atoms, "%s/%zu", name, i) : name;
        EACH_IN (other, &scenario->cases)
            if (text_is(scenario->cases.at[other].name, made.name))
                field_fail(r, doc, "there is a case %s already", made.name);
        substitute(reader, own, &parameters);
        if (r->failed)
            return;
        made.repeats = (size_t)value_integer(r, doc_get(own, "repeat"), DEFAULT_REPEATS, 1, 1000);
        reader->suite->read(r, own, &made);
        must_push(&scenario->cases, made);
    }
}

void scenario_read(struct reader *r, const struct doc *object, struct scenario *out)
{
    r->target = out;
    if (!doc_get(object, "format"))
        field_fail(r, object,
                   "this is neither benchmark results nor a scenario, which is one map with a "
                   "format, a suite and cases");
    int64_t format = field_count(r, object, "format", 0);
    if (format != FORMAT)
        field_fail(r, doc_get(object, "format"),
                   "the format is %d, and this stowplan reads format %d", (int)format, FORMAT);
    field_allow_only(r, object, "format suite cases");
    struct file_reader reader = {r, out, suite_named(field_required_text(r, object, "suite"))};
    field_choice(r, object, "suite", SUITE_NAMES, 0);
    EACH_ITEM (item, r, object, "cases")
        read_cases(&reader, item);
}

void scenario_free(struct scenario *scenario)
{
    vec_free(&scenario->cases);
    arena_free(&scenario->arena);
    cluster_free(scenario->scratch);
}
