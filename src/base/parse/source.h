/* A source supplies the bytes of one file or text to a parser, through a buffer that holds as many
 * of them as the parser asks for. */
#ifndef BASE_PARSE_SOURCE_H
#define BASE_PARSE_SOURCE_H

#include "base/parse/builder.h"
#include "base/parse/read_ahead.h"

enum {
    SOURCE_HISTORY_BYTES = 30
};

struct source {
    /* The unread bytes in the buffer. They are followed by JSON_PADDING zeros, and preceded by the
     * last SOURCE_HISTORY_BYTES that were read. Any call that reads may move them. */
    const char *next, *end;
    struct builder *builder;

    size_t chunk_bytes; /* how many are read at a time */
    size_t threads;     /* how many may read ahead; SIZE_MAX for one on each spare core */

    char *buffer;
    size_t capacity;
    uint64_t end_offset; /* how many bytes of the input lie before `end` */
    uint64_t mark;
    bool has_mark, has_ended;

    gzFile file; /* NULL for a text */
    uint64_t file_bytes, reported_bytes;
    struct read_ahead *ahead; /* NULL unless it has started */
    const char *text;
    size_t text_length;
};

/* Makes a source of a file descriptor, which source_close() then closes. */
struct source source_open(int fd);
/* Makes a source of a text, which must outlive it. */
struct source source_of_text(const char *text, size_t length);
/* Ends any threads, frees the source and zeroes it, so that closing it again is harmless. */
void source_close(struct source *source);

static inline size_t source_unread(const struct source *source)
{
    return (size_t)(source->end - source->next);
}

/* Returns how many bytes of the input lie before `next`. */
static inline uint64_t source_offset(const struct source *source)
{
    return source->end_offset - source_unread(source);
}

/* Reads until `count` bytes are unread, and returns whether there are that many. It reports no
 * error, so looking ahead never changes which error comes first. */
bool source_peek(struct source *source, size_t count);
/* Peeks at twice as many bytes as are unread, but not far past the limit on an object. Returns
 * false if there are no more. */
bool source_grow(struct source *source);
/* Call this once there are no more bytes. If an error is the reason, it reports that to the builder
 * and returns false. */
bool source_check(struct source *source);

/* Reads more if no bytes are unread. Returns false at the end, or after an error, which goes to the
 * builder. */
static inline bool source_fill(struct source *source)
{
    if (source->next < source->end || source_grow(source))
        return true;
    source_check(source);
    return false;
}

/* Moves past `count` bytes, which must exist but need not be in the buffer. */
void source_skip(struct source *source, size_t count);

/* Keeps the bytes from here on in the buffer, until `has_mark` is cleared. */
void source_mark(struct source *source);
/* Goes back to the mark, and clears it. Returns false if there is none, or if it lies further back
 * than the limit on an object. */
bool source_rewind(struct source *source);

/* Returns the object that another thread has parsed at `next`, or NULL. It is valid until the next
 * call that reads. In a large file, this starts the threads. */
const struct parsed_object *source_parsed_object(struct source *source);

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
