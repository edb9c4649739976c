/* A row shares the values that it takes from the custom object, and does not copy them. So a value
 * is found in the object by its address. A map or a list that the row has rebuilt is found through
 * one of its children. */
#include "kube/whatif/patch_path.h"

#include "base/parse/doc.h"

enum {
    MOST_REBUILT_LEVELS = 2,
    MOST_CHILDREN_TRIED = 8,
};

void patch_path_add_key(struct text *path, const char *key)
{
    text_append(path, "/", 1);
    for (; *key; key++)
        text_append(path,
                    *key == '/'   ? "~1"
                    : *key == '~' ? "~0"
                                  : key,
                    *key == '/' || *key == '~' ? 2 : 1);
}

json_writer *patch_begin_op(struct text *patch, const char *op, const char *path)
{
    text_add(patch, "%s", patch->count ? "," : "[");
    json_writer *json = json_begin_line(patch);
    json_text(json, "op", op);
    json_text(json, "path", path);
    return json;
}

void patch_end_with_toleration(json_writer *json, const struct taint *taint, bool has_list)
{
    if (!has_list)
        json_open_list(json, "value");
    json_open_map(json, has_list ? "value" : NULL);
    json_text(json, "key", taint->key);
    if (*taint->value)
        json_text(json, "value", taint->value);
    json_text(json, "effect", taint->effect);
    json_close_map(json);
    if (!has_list)
        json_close_list(json);
    json_end(json);
}

static void add_step(struct text *path, const struct doc *child, size_t index)
{
    if (child->key)
        patch_path_add_key(path, child->key);
    else
        text_add(path, "/%zu", index);
}

static const struct doc *first_child(const struct doc *value)
{
    return value->type >= DOC_LIST ? value->first : NULL;
}

/* Appends the path from `at` to the value that `wanted` is shared with, if there is one. */
static bool find_shared(const struct doc *at, const struct doc *wanted, struct text *path)
{
    if (at->type == wanted->type && at->first && at->first == wanted->first)
        return true;
    size_t index = 0, length = path->count;
    for (const struct doc *child = first_child(at); child; child = child->next) {
        add_step(path, child, index++);
        if (find_shared(child, wanted, path))
            return true;
        path->count = length;
    }
    return false;
}

/* Returns the value's path in the source, or NULL. A container is found only by its name, since its
 * other fields may come from anywhere. */
static const char *locate(struct atoms *atoms, const struct doc *source, const struct doc *value,
                          int levels)
{
    struct text path = {0};
    const char *found = find_shared(source, value, &path)
                            ? atom_format(atoms, "%.*s", (int)path.count, text_view(&path))
                            : NULL;
    vec_free(&path);
    const struct doc *name = value->key ? NULL : doc_get(value, "name");
    const struct doc *child = name ? name : first_child(value);
    for (int tries = name ? 1 : MOST_CHILDREN_TRIED; !found && levels && child && tries--;
         child = child->next) {
        const char *inner = locate(atoms, source, child, levels - 1),
                   *last = inner ? strrchr(inner, '/') : NULL;
        add_step(&path, child, 0);
        if (last &&
            (child->key ? text_is(last, path.at) : !last[1 + strspn(last + 1, "0123456789")]))
            found = atom_format(atoms, "%.*s", (int)(last - inner), inner);
        vec_free(&path);
    }
    return found;
}

/* Returns the child that the first step of `*path` names, and removes that step. */
static const struct doc *take_step(const struct doc *parent, const char **path)
{
    size_t length = 1 + strcspn(*path + 1, "/"), index = 0;
    for (const struct doc *child = first_child(parent); child; child = child->next) {
        struct text step = {0};
        add_step(&step, child, index++);
        bool is_named = step.count == length && memcmp(step.at, *path, length) == 0;
        vec_free(&step);
        if (is_named) {
            *path += length;
            return child;
        }
    }
    return NULL;
}

const char *patch_path_in_source(struct atoms *atoms, const struct pod_set *set, const char *path,
                                 bool must_exist)
{
    const struct doc *value = set->pod_spec, *child;
    /* The pods may have another template than the row's. */
    if (!value || (set->is_unchanged && !set->is_verbatim))
        return NULL;
    while (*path && (child = take_step(value, &path)))
        value = child;
    if (*path && must_exist)
        return NULL;
    const char *found = value == set->pod_spec
                            ? set->patch_path
                            : locate(atoms, set->source, value, MOST_REBUILT_LEVELS);
    return found ? atom_format(atoms, "%s%s", found, path) : NULL;
}
