/* Implements tree.h. Shared children can make a small value stand for a huge tree, so every walk
 * over a value counts its steps and its depth. */
#include "kube/formula/tree.h"

#include <inttypes.h>

void evaluation_fail(struct evaluation *e, const struct doc *culprit, const char *format, ...)
{
    if (e->failed)
        return;
    struct text cause = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&cause, format, args);
    va_end(args);
    if (culprit && culprit->line)
        error_set(e->err, STOW_EINVAL, "%s:%u: %s", e->object_file, culprit->line, cause.at);
    else
        error_set(e->err, STOW_EINVAL, "%s:%u: %s, for %s (%s:%u)", e->row_file, e->row_line,
                  cause.at, e->object_name, e->object_file, e->object_line);
    vec_free(&cause);
    e->failed = true;
}

bool evaluation_spend(struct evaluation *e, size_t steps)
{
    if ((e->steps += steps) > MAX_FORMULA_STEPS)
        evaluation_fail(e, NULL, "the row takes more than %d steps", MAX_FORMULA_STEPS);
    return !e->failed;
}

static bool may_descend(struct evaluation *e, int depth)
{
    if (depth > DOC_MAX_DEPTH)
        evaluation_fail(e, NULL, "a value is nested more than %d deep", DOC_MAX_DEPTH);
    return evaluation_spend(e, 1);
}

static struct doc *node_of(struct arena *arena, struct doc value)
{
    struct doc *node = must(arena_take(arena, sizeof *node));
    *node = value;
    return node;
}

const struct doc *tree_bool(bool value)
{
    static const struct doc both[] = {{.text = "false", .length = 5, .type = DOC_BOOL},
                                      {.text = "true", .length = 4, .type = DOC_BOOL}};
    return &both[value];
}

const struct doc *tree_text(struct arena *arena, const char *text)
{
    return node_of(arena,
                   (struct doc){.text = text, .length = (uint32_t)strlen(text), .type = DOC_TEXT});
}

const struct doc *tree_number(struct arena *arena, int64_t value)
{
    struct doc *number = (struct doc *)tree_text(arena, arena_format(arena, "%" PRId64, value));
    number->type = DOC_NUMBER;
    return number;
}

struct tree_builder tree_begin(struct evaluation *e, enum doc_type type)
{
    struct doc *made = node_of(e->arena, (struct doc){.type = type});
    return (struct tree_builder){e, made, &made->first};
}

void tree_add(struct tree_builder *b, const char *key, const struct doc *value)
{
    if (!tree_present(value) || !evaluation_spend(b->e, 1))
        return;
    struct doc *child = *b->tail = node_of(b->e->arena, *value);
    child->key = key;
    child->key_length = key ? (uint32_t)strlen(key) : 0;
    child->next = NULL;
    b->tail = &child->next;
    b->made->length++;
}

void tree_add_items(struct tree_builder *b, const struct doc *value)
{
    if (!value || value->type != DOC_LIST) {
        tree_add(b, NULL, value);
        return;
    }
    EACH_VALUE (item, value)
        tree_add(b, NULL, item);
}

bool tree_is_true(const struct doc *value)
{
    if (!tree_present(value))
        return false;
    return value->type == DOC_BOOL     ? doc_is_true(value)
           : value->type == DOC_NUMBER ? strtod(value->text, NULL) != 0
                                       : value->type == DOC_MAP || value->length;
}

static void fail_type(struct evaluation *e, const struct doc *value, const char *wanted)
{
    const char *name = value->key ? value->key : "a value";
    if (value->type >= DOC_LIST)
        evaluation_fail(e, value, "%.80s is a %s, where %s belongs", name,
                        value->type == DOC_MAP ? "map" : "list", wanted);
    else
        evaluation_fail(e, value, "%.80s is \"%.80s\", where %s belongs", name, value->text,
                        wanted);
}

int64_t tree_as_number(struct evaluation *e, const struct doc *value)
{
    long long number = 0;
    if (tree_present(value) &&
        (value->type != DOC_NUMBER || !text_to_integer(value->text, &number)))
        fail_type(e, value, "a whole number");
    return number;
}

const char *tree_as_text(struct evaluation *e, const struct doc *value)
{
    if (value && value->type >= DOC_LIST)
        fail_type(e, value, "text");
    return tree_present(value) && evaluation_spend(e, value->length / 16) ? value->text : "";
}

const struct doc *tree_as_collection(struct evaluation *e, const struct doc *value)
{
    if (tree_present(value) && value->type < DOC_LIST)
        fail_type(e, value, "a list or a map");
    return tree_present(value) && evaluation_spend(e, value->length) ? value : NULL;
}

const struct doc *tree_get(struct evaluation *e, const struct doc *map, const char *key)
{
    if (tree_present(map) && map->type != DOC_MAP)
        fail_type(e, map, "a map");
    return map && evaluation_spend(e, map->length / 8) ? tree_present(doc_get(map, key)) : NULL;
}

static bool equal_at(struct evaluation *e, const struct doc *a, const struct doc *b, int depth)
{
    a = tree_present(a);
    b = tree_present(b);
    if (!a || !b || a->type != b->type || !may_descend(e, depth))
        return a == b;
    if (a->type == DOC_BOOL)
        return doc_is_true(a) == doc_is_true(b);
    if (a->type < DOC_LIST)
        return text_is(tree_as_text(e, a), b->text);
    const struct doc *other = b->first;
    for (const struct doc *child = a->first; child && other; child = child->next) {
        if (!equal_at(e, child, child->key ? tree_get(e, b, child->key) : other, depth + 1))
            return false;
        other = other->next;
    }
    return a->length == b->length;
}

bool tree_equal(struct evaluation *e, const struct doc *a, const struct doc *b)
{
    return equal_at(e, a, b, 0);
}

/* Returns the field that identifies the items of the list under this key, or NULL. */
static const char *merge_key_of(const char *list)
{
    return text_is(list, "topologySpreadConstraints") ? "topologyKey"
           : text_is_one_of(list, "containers initContainers volumes env schedulingGates "
                                  "imagePullSecrets resourceClaims replicatedJobs")
               ? "name"
               : NULL;
}

/* Returns the child of `parent` that `child` merges with, or NULL. */
static const struct doc *counterpart(struct evaluation *e, const struct doc *parent,
                                     const struct doc *child, const char *merge_key)
{
    if (!merge_key)
        return tree_get(e, parent, child->key);
    const char *name = doc_text(child, merge_key);
    EACH_VALUE (item, name ? tree_as_collection(e, parent) : NULL)
        if (text_is(doc_text(item, merge_key), name))
            return item;
    return NULL;
}

static const struct doc *merge_at(struct evaluation *e, const struct doc *base,
                                  const struct doc *over, int depth)
{
    if (!tree_present(base) || !tree_present(over))
        return tree_present(over) ? over : tree_present(base);
    if (base->type == DOC_MAP && over->type != DOC_MAP)
        fail_type(e, over, "a map");
    else if (base->type != DOC_MAP && over->type == DOC_MAP)
        fail_type(e, base, "a map");
    const char *merge_key = depth && over->type == DOC_LIST ? merge_key_of(over->key) : NULL;
    if (base->type != over->type || (over->type != DOC_MAP && !merge_key) || !may_descend(e, depth))
        return over;
    struct tree_builder merged = tree_begin(e, over->type);
    merged.made->line = over->line ? over->line : base->line;
    EACH_VALUE (child, base)
        tree_add(&merged, child->key,
                 merge_at(e, child, counterpart(e, over, child, merge_key), depth + 1));
    EACH_VALUE (child, over)
        if (!counterpart(e, base, child, merge_key))
            tree_add(&merged, child->key, child);
    return merged.made;
}

const struct doc *tree_merge(struct evaluation *e, const struct doc *base, const struct doc *over)
{
    return merge_at(e, base, over, 0);
}

static struct doc *finish_at(struct evaluation *e, struct arena *arena, const struct doc *value,
                             int depth)
{
    struct doc *copy = node_of(arena, *value), **tail = &copy->first;
    copy->next = NULL;
    copy->line = value->line ? value->line : e->object_line;
    if (value->type < DOC_LIST) {
        evaluation_spend(e, value->length / 1024);
        return copy;
    }
    copy->first = NULL;
    for (const struct doc *child = value->first; child && may_descend(e, depth);
         child = child->next) {
        *tail = finish_at(e, arena, child, depth + 1);
        tail = &(*tail)->next;
    }
    return copy;
}

const struct doc *tree_finish(struct evaluation *e, struct arena *arena, const struct doc *value)
{
    return value ? finish_at(e, arena, value, 0) : NULL;
}

void tree_clear_lines(struct doc *value)
{
    value->line = 0;
    EACH_VALUE (child, value)
        tree_clear_lines((struct doc *)child);
}
