/* Implements suggestion.h by edit distance. */
#include "base/util/suggestion.h"

#include <string.h>

enum {
    LONGEST = 320 /* a namespace, a slash and a name */
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Returns the number of insertions, deletions and substitutions between the texts, or `limit` as
 * soon as it must be at least that. */
static size_t edit_distance(const char *a, const char *b, size_t limit)
{
    size_t row[LONGEST + 1], length = strlen(b);
    if (length > LONGEST)
        return limit;
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++, lowest = row[0];
        for (size_t j = 1; j <= length; j++) {
            size_t cost = least(diagonal + (*a != b[j - 1]), least(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            lowest = least(lowest, row[j] = cost);
        }
        if (lowest >= limit)
            return limit;
    }
    return least(row[length], limit);
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t too_far = strlen(suggestion->typed) / 3 + 2;
    size_t distance = edit_distance(suggestion->typed, candidate, too_far);
    /* Part of a name counts as a near miss: pods' names end in characters that nobody types. */
    if (distance > 1 && strlen(suggestion->typed) > 2 && strstr(candidate, suggestion->typed))
        distance = 2;
    else if (distance == too_far)
        return;
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
