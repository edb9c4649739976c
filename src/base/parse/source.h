/* A source supplies the bytes of one file or text to a parser, a chunk at a time. */
#ifndef BASE_PARSE_SOURCE_H
#define BASE_PARSE_SOURCE_H

#include "base/parse/builder.h"
#include "base/util/text.h"

#include <zlib.h>

struct source {
    const char *next, *end; /* what is left of the current chunk */
    struct builder *builder;
    gzFile file; /* NULL for a text */
    char *buffer;
    struct text returned; /* holds the current chunk after source_put_back() */
    uint64_t file_bytes;
};

/* Makes a source of a file descriptor, which source_close() then closes. */
struct source source_open(int fd);
/* Frees the source and zeroes it, so that closing it again is harmless. */
void source_close(struct source *source);

/* Reads the next chunk if the current one is used up. Returns false at the end, or after an error,
 * which goes to the builder. */
bool source_fill(struct source *source);
/* Reads on until the current chunk is twice as long. Returns false if there is no more to read. */
bool source_extend(struct source *source);
/* Puts bytes in front of those that are still unread. */
void source_put_back(struct source *source, const char *bytes, size_t length);
/* Returns whether the next bytes are `text`, without consuming them. */
bool source_begins(struct source *source, const char *text);
/* Returns whether the next document begins as JSON does. */
bool source_looks_like_json(struct source *source);
/* Returns why zlib cannot read any further, or NULL. */
const char *source_error(gzFile file);

/* Parses the source to its end as JSON. If it meets YAML, it passes that and the rest to
 * yaml_parse(). */
void json_parse(struct source *source);
/* Parses the source to its end as YAML. Returns false if the first document is not valid YAML. */
bool yaml_parse(struct source *source);

#endif
