/* Implements manifests.h. */
#include "whatif/answer/manifests.h"

void manifests_add(struct manifests *manifests, struct manifest manifest)
{
    size_t row = must_row(&manifests->by_name, manifest.object, &manifests->list, manifest);
    manifests->list.at[row] = manifest;
}

void manifests_add_task(struct manifests *manifests, const char *object, const char *name)
{
    const struct map_slot *slot = map_find(&manifests->by_name, MAP_KEY(object));
    int64_t number = slot ? slot->number : 0;
    if (number)
        manifests->list.at[number - 1].runs_tasks = true;
    if (number && name)
        must_slot(&manifests->by_name, name)->number = number;
}

const struct manifest *manifests_find(const struct manifests *manifests, const char *name)
{
    const struct map_slot *slot = name ? map_find(&manifests->by_name, MAP_KEY(name)) : NULL;
    return slot ? &manifests->list.at[slot->number - 1] : NULL;
}

const char *manifest_place(struct atoms *atoms, const struct manifest *manifest)
{
    struct text text = {0};
    text_add(&text, "%s", manifest->file);
    if (manifest->line)
        text_add(&text, ":%u", manifest->line);
    if (manifest->template)
        text_add(&text, ", from %s", manifest->template);
    return text_finish(&text, atoms);
}

void manifests_free(struct manifests *manifests)
{
    vec_free(&manifests->list);
    map_free(&manifests->by_name);
}
