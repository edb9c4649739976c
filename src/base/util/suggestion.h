/* The known name that a mistyped one most likely meant. Offer each candidate in turn. */
#ifndef BASE_UTIL_SUGGESTION_H
#define BASE_UTIL_SUGGESTION_H

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL while none is close enough */
    size_t distance;
};

void suggestion_consider(struct suggestion *nearest, const char *candidate);

#endif
