/* Implements near_misses.h. Only one slip of the keyboard counts, since real fields such as
 * minReplicas and maxReplicas are two apart. */
#include "kube/operators/near_misses.h"

#include <ctype.h>
#include <strings.h>

enum {
    SHORTEST_KEY = 5 /* shorter names, such as cpu and gpu, are too often close to each other */
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Returns whether the texts differ only in case and in one letter that is added, left out, changed
 * or swapped with the next. */
static bool is_one_slip_apart(const char *a, size_t a_length, const char *b, size_t b_length)
{
    if (a_length > b_length + 1 || b_length > a_length + 1)
        return false;
    for (; a_length && b_length && same_letter(*a, *b); a++, b++, a_length--, b_length--)
        continue;
    for (; a_length && b_length && same_letter(a[a_length - 1], b[b_length - 1]); a_length--)
        b_length--;
    return (a_length <= 1 && b_length <= 1) ||
           (a_length == 2 && b_length == 2 && same_letter(a[0], b[1]) && same_letter(a[1], b[0]));
}

void near_misses_note_lookup(struct near_misses *misses, struct atoms *atoms, const struct doc *map,
                             const char *key, size_t length)
{
    EACH_VALUE (field, map) {
        if (field->key_length != length || memcmp(field->key, key, length) != 0)
            continue;
        if (field->line)
            must_slot(&misses->read, field->key);
        return;
    }
    /* Only the values of the user's object have lines. */
    EACH_VALUE (field, length >= SHORTEST_KEY && map->line ? map : NULL)
        if (field->line && is_one_slip_apart(field->key, field->key_length, key, length) &&
            !must_slot(&misses->suspected, field->key)->number++)
            must_push(&misses->suspects,
                      (struct stray_field){field, atom_format(atoms, "%.*s", (int)length, key)});
}

struct stray_field near_misses_first(const struct near_misses *misses)
{
    EACH_OF (const struct stray_field, suspect, misses->suspects.at, misses->suspects.count)
        if (!map_find(&misses->read, MAP_KEY(suspect->field->key)))
            return *suspect;
    return (struct stray_field){0};
}

void near_misses_free(struct near_misses *misses)
{
    vec_free(&misses->suspects);
    map_free(&misses->read);
    map_free(&misses->suspected);
}
