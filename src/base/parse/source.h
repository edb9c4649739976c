/* The bytes of one file or text, a chunk at a time, and the parsers that take them. */
#ifndef BASE_PARSE_SOURCE_H
#define BASE_PARSE_SOURCE_H

#include "base/parse/builder.h"
#include "base/util/text.h"

#include <zlib.h>

struct source {
    const char *next, *end; /* what is left of the present chunk */
    struct builder *builder;
    gzFile file; /* NULL for a text */
    char *buffer;
    struct text returned; /* the present chunk, after source_put_back() */
    uint64_t file_bytes;
    bool is_only_for_detour;
};

/* Makes sure that a byte is at hand. False at the end, or on an error, which the builder gets. */
bool source_fill(struct source *source);
/* Makes these the next bytes. */
void source_put_back(struct source *source, const char *bytes, size_t length);
/* Whether the next bytes are these. They are not taken. */
bool source_begins(struct source *source, const char *text);
/* Whether the next document begins as JSON does. */
bool source_looks_like_json(struct source *source);
/* Why zlib cannot read on, or NULL. */
const char *source_error(gzFile file);

/* Each reads to the end. The first hands YAML that it meets, with all after it, to the second. */
void json_parse(struct source *source);
/* False if the first document that it meets is not YAML. */
bool yaml_parse(struct source *source);

#endif
