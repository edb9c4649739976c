/* The bytes of one file or text, a chunk at a time, and the parsers that take them. */
#ifndef DOC_SOURCE_H
#define DOC_SOURCE_H

#include "doc/builder.h"

#include <zlib.h>

struct source {
    const char *next, *end; /* what is left of the present chunk */
    struct builder *builder;
    gzFile file; /* NULL for a text */
    char *buffer;
    uint64_t file_bytes;
    bool is_only_for_detour;
};

/* Makes sure that a byte is at hand. False at the end, or on an error, which the builder gets. */
bool source_fill(struct source *source);
/* Why zlib cannot read on, or NULL. */
const char *source_fault(gzFile file);

void json_parse(struct source *source);
void yaml_parse(struct source *source);

#endif
