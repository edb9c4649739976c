/* Reads a large JSON file on other threads, and parses its objects before they are asked for.
 *
 * The file is cut into blocks of one size. A thread that parses a block cannot know what encloses
 * it, so it guesses: it parses each map that follows another map, and notes where it lies. A wrong
 * guess is harmless, because the reader asks only at an offset where it knows that an object
 * begins, and the same bytes always give the same tree. The reader itself parses whatever is
 * missing: an object that spans two blocks, and one that has an error or a repeated key. Results
 * and errors are therefore the same for any number of threads.
 *
 * Only the thread that started it may call these functions. */
#ifndef BASE_PARSE_READ_AHEAD_H
#define BASE_PARSE_READ_AHEAD_H

#include "base/parse/doc.h"

#include <zlib.h>

struct read_ahead;

struct read_ahead_options {
    gzFile file;     /* it must not be used until read_ahead_stop() */
    uint64_t offset; /* of the file's next byte */
    uint32_t line;   /* of that byte */
    size_t block_bytes, threads;
    const struct doc_sink *sink; /* for its filter and its limit on depth */
};

struct parsed_object {
    uint64_t offset;
    size_t length;
    uint32_t last_line;
    const struct doc *tree;
    struct parsed_object *next;
};

/* Starts as many of the threads as the system allows. Without any, the caller does their work. */
struct read_ahead *read_ahead_start(const struct read_ahead_options *options);
/* Waits until every thread has ended, and frees everything. Accepts NULL. */
void read_ahead_stop(struct read_ahead *ahead);

/* Copies the file's next bytes to `out`, or skips them if that is NULL. Returns their number, which
 * is less than `count` only if the file cannot be read further. The threads then leave the file
 * alone, so the caller may ask zlib why. */
size_t read_ahead_take(struct read_ahead *ahead, char *out, size_t count);
/* Returns the object that begins at this offset, or NULL. Its first byte must have been taken, and
 * offsets must ascend. The object is valid until the next read_ahead_take(). */
const struct parsed_object *read_ahead_find(struct read_ahead *ahead, uint64_t offset);
/* Returns about how far the bytes that were taken reach in the file, which may be compressed. */
uint64_t read_ahead_progress(const struct read_ahead *ahead);

/* Returns how many newlines there are in the bytes. */
uint32_t count_lines(const char *bytes, size_t length);

#endif
