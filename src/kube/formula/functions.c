/* Implements the operators and the named functions, and holds their table. */
#include "kube/formula/functions.h"

#include "base/output/json.h"
#include "kube/formula/jvm_sizes.h"

#include <ctype.h>

static int64_t number_at(const struct call *call, size_t index)
{
    return tree_as_number(call->e, call->arguments[index]);
}

static const char *text_at(const struct call *call, size_t index)
{
    return tree_as_text(call->e, call->arguments[index]);
}

/* Returns one list of all the arguments, in which a list counts as its items. */
static const struct doc *concatenate(const struct call *call)
{
    struct tree_builder all = tree_begin(call->e, DOC_LIST);
    for (size_t i = 0; i < call->count; i++)
        tree_add_items(&all, call->arguments[i]);
    return all.made;
}

static void report_lookup(struct evaluation *e, const struct doc *map, const char *key,
                          size_t length)
{
    if (e->on_lookup && map->type == DOC_MAP && evaluation_spend(e, map->length / 8))
        e->on_lookup(e, map, key, length);
}

static const struct doc *child_of(const struct call *call)
{
    const struct doc *parent = call->arguments[0], *key = call->arguments[1];
    if (!parent || !key)
        return NULL;
    if (key->type == DOC_TEXT)
        report_lookup(call->e, parent, key->text, key->length);
    if (key->type != DOC_NUMBER || parent->type != DOC_LIST)
        return tree_get(call->e, parent, text_at(call, 1));
    int64_t index = number_at(call, 1);
    index += index < 0 ? parent->length : 0;
    EACH_VALUE (item, tree_as_collection(call->e, parent))
        if (!index--)
            return item;
    return NULL;
}

/* Division rounds down, and a remainder has the sign of the divisor. */
static const struct doc *calculate(const struct call *call)
{
    int64_t a = number_at(call, 0), b = number_at(call, 1), result = 0;
    bool overflows = false;
    if (*call->name == '+')
        overflows = __builtin_add_overflow(a, b, &result);
    else if (*call->name == '-')
        overflows = __builtin_sub_overflow(a, b, &result);
    else if (*call->name == '*')
        overflows = __builtin_mul_overflow(a, b, &result);
    else if (b <= 0)
        evaluation_fail(call->e, call->arguments[1], "a divisor must be more than 0");
    else if (*call->name == '%')
        result = a % b + (a % b < 0 ? b : 0);
    else
        result = *call->name == '/' ? a / b - (a % b < 0) : a / b + (a % b > 0);
    if (overflows)
        evaluation_fail(call->e, NULL, "a number overflows 64 bits");
    return tree_number(call->e->arena, result);
}

static const struct doc *add(const struct call *call)
{
    const struct doc *either = call->arguments[0] ? call->arguments[0] : call->arguments[1];
    if (!either || either->type == DOC_NUMBER)
        return either ? calculate(call) : NULL;
    if (either->type == DOC_LIST)
        return concatenate(call);
    return tree_text(call->e->arena,
                     arena_format(call->e->arena, "%s%s", text_at(call, 0), text_at(call, 1)));
}

static const struct doc *compare(const struct call *call)
{
    int64_t a = number_at(call, 0), b = number_at(call, 1);
    return tree_bool(a == b ? call->name[1] == '=' : (a < b) == (*call->name == '<'));
}

static const struct doc *equal(const struct call *call)
{
    return tree_bool(tree_equal(call->e, call->arguments[0], call->arguments[1]) ==
                     (*call->name == '='));
}

static const struct doc *negate(const struct call *call)
{
    return tree_bool(!tree_is_true(call->arguments[0]));
}

static const struct doc *is_in(const struct call *call)
{
    const struct doc *whole = call->arguments[1];
    if (whole && whole->type == DOC_TEXT) {
        evaluation_spend(call->e, whole->length / 16);
        return tree_bool(strstr(whole->text, text_at(call, 0)));
    }
    if (whole && whole->type == DOC_MAP)
        return tree_bool(tree_get(call->e, whole, text_at(call, 0)));
    EACH_VALUE (item, tree_as_collection(call->e, whole))
        if (tree_equal(call->e, item, call->arguments[0]))
            return tree_bool(true);
    return tree_bool(false);
}

static const struct doc *extreme(const struct call *call)
{
    const struct doc *best = NULL;
    bool wants_least = text_is(call->name, "min");
    EACH_VALUE (item, concatenate(call)) {
        int64_t number = tree_as_number(call->e, item);
        if (!best || (number < tree_as_number(call->e, best)) == wants_least)
            best = item;
    }
    return best;
}

static const struct doc *sum(const struct call *call)
{
    int64_t total = 0;
    EACH_VALUE (item, concatenate(call))
        if (__builtin_add_overflow(total, tree_as_number(call->e, item), &total))
            evaluation_fail(call->e, item, "a sum overflows 64 bits");
    return tree_number(call->e->arena, total);
}

static const struct doc *size(const struct call *call)
{
    return tree_number(call->e->arena, call->arguments[0] ? call->arguments[0]->length : 0);
}

static const struct doc *range(const struct call *call)
{
    struct tree_builder list = tree_begin(call->e, DOC_LIST);
    for (int64_t i = 0, count = number_at(call, 0); i < count && !call->e->failed; i++)
        tree_add(&list, NULL, tree_number(call->e->arena, i));
    return list.made;
}

static const struct doc *merge(const struct call *call)
{
    const struct doc *merged = NULL;
    EACH_VALUE (item, concatenate(call))
        merged = tree_merge(call->e, merged, item);
    return merged;
}

/* Implements `only` and `without`. */
static const struct doc *select_keys(const struct call *call)
{
    const struct doc *map = call->arguments[0];
    tree_get(call->e, map, "");
    if (!map || call->e->failed)
        return NULL;
    struct tree_builder kept = tree_begin(call->e, DOC_MAP);
    const char *keys = text_at(call, 1);
    kept.made->line = map->line;
    for (const char *key = keys; *key && !call->e->failed; key += strspn(key, " ")) {
        size_t length = strcspn(key, " ");
        report_lookup(call->e, map, key, length);
        key += length;
    }
    EACH_VALUE (entry, map)
        if (evaluation_spend(call->e, 1 + strlen(keys) / 64) &&
            text_is_one_of(entry->key, keys) == text_is(call->name, "only"))
            tree_add(&kept, entry->key, entry);
    return kept.made;
}

static const struct doc *with_prefix(const struct call *call)
{
    const struct doc *map = call->arguments[0];
    tree_get(call->e, map, "");
    if (!map || call->e->failed)
        return NULL;
    struct tree_builder kept = tree_begin(call->e, DOC_MAP);
    const char *prefix = text_at(call, 1);
    EACH_VALUE (entry, map)
        if (evaluation_spend(call->e, 1) && text_begins(entry->key, prefix))
            tree_add(&kept, entry->key + strlen(prefix), entry);
    return kept.made;
}

static const struct doc *named(const struct call *call)
{
    const char *name = text_at(call, 1);
    EACH_VALUE (item, tree_as_collection(call->e, call->arguments[0]))
        if (text_is(doc_text(item, "name"), name) ||
            text_is(doc_text(doc_get(item, "metadata"), "name"), name))
            return item;
    return NULL;
}

static const struct doc *to_text(const struct call *call)
{
    return call->arguments[0] ? tree_text(call->e->arena, text_at(call, 0)) : NULL;
}

static const struct doc *to_json(const struct call *call)
{
    tree_get(call->e, call->arguments[0], "");
    const struct doc *map = tree_finish(call->e, call->e->arena, call->arguments[0]);
    if (!map || call->e->failed)
        return NULL;
    struct text written = {0};
    json_writer *json = json_begin_line(&written);
    EACH_VALUE (entry, map)
        json_doc(json, entry->key, entry);
    json_end(json);
    evaluation_spend(call->e, written.count / 16);
    const char *text = must_copy(call->e->arena, text_view(&written), written.count);
    vec_free(&written);
    return tree_text(call->e->arena, text);
}

static const struct doc *to_number(const struct call *call)
{
    if (!call->arguments[0])
        return NULL;
    struct doc number = *call->arguments[0];
    number.type = number.type == DOC_TEXT ? DOC_NUMBER : number.type;
    return tree_number(call->e->arena, tree_as_number(call->e, &number));
}

static const struct doc *lower(const struct call *call)
{
    char *text = arena_format(call->e->arena, "%s", text_at(call, 0));
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return call->arguments[0] ? tree_text(call->e->arena, text) : NULL;
}

static const struct doc *split(const struct call *call)
{
    struct tree_builder parts = tree_begin(call->e, DOC_LIST);
    const char *separator = text_at(call, 1);
    for (const char *at = text_at(call, 0); call->arguments[0] && at && !call->e->failed;) {
        const char *end = *separator ? strstr(at, separator) : NULL;
        size_t length = end ? (size_t)(end - at) : strlen(at);
        tree_add(&parts, NULL, tree_text(call->e->arena, must_copy(call->e->arena, at, length)));
        at = end ? end + strlen(separator) : NULL;
    }
    return parts.made;
}

static const struct doc *join(const struct call *call)
{
    struct text joined = {0};
    const struct doc *list = tree_as_collection(call->e, call->arguments[0]);
    EACH_VALUE (item, list)
        text_add(&joined, "%s%s", item == list->first ? "" : text_at(call, 1),
                 tree_as_text(call->e, item));
    const char *text = must_copy(call->e->arena, text_view(&joined), joined.count);
    vec_free(&joined);
    return tree_text(call->e->arena, text);
}

static const struct doc *has_affix(const struct call *call)
{
    return tree_bool(
        (*call->name == 's' ? text_begins : text_ends)(text_at(call, 0), text_at(call, 1)));
}

/* Follows IsDNS1035Label in k8s.io/apimachinery. */
static const struct doc *is_dns_label(const struct call *call)
{
    const char *text = text_at(call, 0);
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return tree_bool(*text >= 'a' && length && !text[length] && text[length - 1] != '-' &&
                     length <= 63);
}

static const struct doc *to_millis(const struct call *call)
{
    int64_t value = 0;
    if (!call->arguments[0])
        return NULL;
    if (!call->e->parse_quantity(text_at(call, 0), &value))
        evaluation_fail(call->e, call->arguments[0], "\"%.80s\" is not a quantity, such as 500m",
                        text_at(call, 0));
    return tree_number(call->e->arena, value);
}

/* Follows ParseDuration in prometheus/common: each unit comes at most once, the largest first. */
static const struct doc *duration_millis(const struct call *call)
{
    static const struct unit {
        const char *name;
        int64_t length;
    } units[] = {{"y", 31536000000}, {"w", 604800000}, {"d", 86400000}, {"h", 3600000},
                 {"m", 60000},       {"s", 1000},      {"ms", 1}};
    const char *text = text_at(call, 0), *at = text;
    int64_t total = 0, part;
    EACH_OF (const struct unit, unit, units, COUNT_OF(units)) {
        const char *name = at + strspn(at, "0123456789");
        size_t length = strcspn(name, "0123456789");
        if (name == at || length != strlen(unit->name) || !text_begins(name, unit->name))
            continue;
        if (__builtin_mul_overflow(strtoll(at, NULL, 10), unit->length, &part) ||
            __builtin_add_overflow(total, part, &total))
            return NULL;
        at = name + length;
    }
    return (at != text && !*at) || text_is(text, "0") ? tree_number(call->e->arena, total) : NULL;
}

static const struct doc *objects(const struct call *call)
{
    return call->e->list_objects(call->e, text_at(call, 0), !text_is(call->name, "objects"));
}

static const struct function functions[] = {
    {"[]", 2, 2, child_of},
    {"+", 2, 2, add},
    {"-", 2, 2, calculate},
    {"*", 2, 2, calculate},
    {"/", 2, 2, calculate},
    {"%", 2, 2, calculate},
    {"<", 2, 2, compare},
    {"<=", 2, 2, compare},
    {">", 2, 2, compare},
    {">=", 2, 2, compare},
    {"==", 2, 2, equal},
    {"!=", 2, 2, equal},
    {"in", 2, 2, is_in},
    {"not", 1, 1, negate},
    {"divideUp", 2, 2, calculate},
    {"min", 1, MAX_ARGUMENTS, extreme},
    {"max", 1, MAX_ARGUMENTS, extreme},
    {"sum", 1, MAX_ARGUMENTS, sum},
    {"size", 1, 1, size},
    {"range", 1, 1, range},
    {"merge", 1, MAX_ARGUMENTS, merge},
    {"only", 2, 2, select_keys},
    {"without", 2, 2, select_keys},
    {"withPrefix", 2, 2, with_prefix},
    {"jvmBytes", 2, 2, jvm_bytes},
    {"times", 2, 2, jvm_times},
    {"named", 2, 2, named},
    {"text", 1, 1, to_text},
    {"json", 1, 1, to_json},
    {"number", 1, 1, to_number},
    {"lower", 1, 1, lower},
    {"split", 2, 2, split},
    {"join", 2, 2, join},
    {"startsWith", 2, 2, has_affix},
    {"endsWith", 2, 2, has_affix},
    {"isDnsLabel", 1, 1, is_dns_label},
    {"millis", 1, 1, to_millis},
    {"durationMillis", 1, 1, duration_millis},
    {"objects", 1, 1, objects},
    {"objectsAnywhere", 1, 1, objects},
};

const struct function *function_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (text_is(name, functions[i].name))
            return &functions[i];
    return NULL;
}

void function_add_names(struct text *names)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        text_add(names, "%s ", functions[i].name);
}
