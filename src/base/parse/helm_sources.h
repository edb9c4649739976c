/* Finds the "# Source: TEMPLATE" comments that `helm template` puts before each document. libyaml
 * drops comments, so they are picked out of the bytes on their way to it. */
#ifndef BASE_PARSE_HELM_SOURCES_H
#define BASE_PARSE_HELM_SOURCES_H

#include "base/util/text.h"

struct helm_source {
    size_t line; /* counted from 0, as libyaml does */
    const char *template;
};

/* A zeroed struct is at the start of a stream. */
struct helm_sources {
    VEC(struct helm_source) found;
    size_t taken; /* how many of them lie before the current document */
    struct arena arena;
    size_t line;
    uint32_t last_bytes;
    char start[512]; /* of the current line; a longer comment is ignored */
    size_t length;
};

void helm_sources_scan(struct helm_sources *sources, const unsigned char *bytes, size_t count);
/* Returns the last template that is named from the line `first` to just before `end`, or NULL. The
 * ranges must come in order. */
const char *helm_sources_take(struct helm_sources *sources, size_t first, size_t end);
void helm_sources_free(struct helm_sources *sources);

#endif
