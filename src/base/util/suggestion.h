/* Finds the known name that a mistyped one most likely meant. Set `typed`, pass each known name to
 * suggestion_consider(), and read `best`. */
#ifndef BASE_UTIL_SUGGESTION_H
#define BASE_UTIL_SUGGESTION_H

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#endif
