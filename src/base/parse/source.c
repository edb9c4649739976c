/* Implements source.h on zlib, which reads plain and gzipped files alike. */
#include "base/parse/source.h"

#include "base/parse/json_token.h"
#include "base/util/cores.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    CHUNK_BYTES = 256 << 10,
    CHUNKS_BEFORE_THREADS = 4,
    /* The sink runs on one thread, which cannot keep up with more than these. */
    MAX_THREADS = 7,
    /* When other threads parse the objects, the buffer needs only what lies between them. */
    BYTES_BETWEEN_OBJECTS = 32,
    MAX_BYTES_BEFORE_FIRST_KEY = 64 << 10,
};

const char *source_error(gzFile file)
{
    int code;
    const char *cause = gzerror(file, &code), *after_name = strstr(cause, ": ");
    if (code == Z_BUF_ERROR)
        return "the gzip data is cut short";
    return code == Z_OK ? NULL : after_name ? after_name + 2 : cause;
}

struct source source_open(int fd)
{
    struct stat info;
    struct source source = {
        .chunk_bytes = CHUNK_BYTES, .threads = SIZE_MAX, .file = must(gzdopen(fd, "rb"))};
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
        source.file_bytes = (uint64_t)info.st_size;
    return source;
}

struct source source_of_text(const char *text, size_t length)
{
    return (struct source){.chunk_bytes = length < CHUNK_BYTES ? length + 1 : CHUNK_BYTES,
                           .text = text,
                           .text_length = length};
}

void source_close(struct source *source)
{
    read_ahead_stop(source->ahead);
    if (source->file)
        gzclose(source->file);
    free(source->buffer);
    *source = (struct source){0};
}

static bool keeps_mark(struct source *source)
{
    source->has_mark &= source_offset(source) - source->mark <= DOC_MAX_OBJECT_BYTES;
    return source->has_mark;
}

/* Drops the bytes that are no longer needed, and returns where `count` more can be written. */
static char *make_room(struct source *source, size_t count)
{
    size_t unread = source_unread(source);
    size_t read = source->buffer ? (size_t)(source->next - source->buffer) : 0;
    size_t kept = SOURCE_HISTORY_BYTES +
                  (keeps_mark(source) ? (size_t)(source_offset(source) - source->mark) : 0);
    if (kept < read)
        memmove(source->buffer, source->next - kept, kept + unread);
    else
        kept = read;
    size_t needed = kept + unread + count + JSON_PADDING;
    if (needed > source->capacity) {
        source->capacity = needed + needed / 8;
        source->buffer = must(realloc(source->buffer, source->capacity));
    }
    source->next = source->buffer + kept;
    source->end = source->next + unread;
    return source->buffer + kept + unread;
}

static size_t read_file(struct source *source, char *out, size_t count)
{
    const struct builder *b = source->builder;
    uint64_t done = 0;
    if (source->ahead) {
        count = read_ahead_take(source->ahead, out, count);
        done = read_ahead_progress(source->ahead);
    } else {
        int got = gzread(source->file, out, (unsigned)count);
        count = got > 0 ? (size_t)got : 0;
        done = (uint64_t)gzoffset(source->file);
    }
    if (b->sink->progress && done > source->reported_bytes)
        b->sink->progress(b->file, source->reported_bytes = done, source->file_bytes);
    return count;
}

static size_t read_text(const struct source *source, char *out, size_t count)
{
    size_t left = source->text_length - (size_t)source->end_offset;
    if (count > left)
        count = left;
    if (count)
        memcpy(out, source->text + source->end_offset, count);
    return count;
}

/* zlib drops the whole of a read that meets corrupt data. It is always asked for one chunk, so that
 * the same bytes are lost with threads as without. */
bool source_peek(struct source *source, size_t count)
{
    while (source_unread(source) < count && !source->has_ended) {
        size_t wanted = source->ahead ? count - source_unread(source) + BYTES_BETWEEN_OBJECTS
                                      : source->chunk_bytes;
        char *out = make_room(source, wanted);
        size_t got = source->file ? read_file(source, out, wanted) : read_text(source, out, wanted);
        memset(out + got, 0, JSON_PADDING);
        source->end += got;
        source->end_offset += got;
        source->has_ended = got < wanted;
    }
    return source_unread(source) >= count;
}

bool source_grow(struct source *source)
{
    size_t before = source_unread(source);
    size_t doubled = 2 * before < DOC_MAX_OBJECT_BYTES ? 2 * before : DOC_MAX_OBJECT_BYTES;
    source_peek(source, (doubled > before ? doubled : before) + 1);
    return source_unread(source) > before;
}

bool source_check(struct source *source)
{
    const char *cause = source->file ? source_error(source->file) : NULL;
    return !cause || builder_fail(source->builder, "cannot read further: %s", cause);
}

void source_skip(struct source *source, size_t count)
{
    size_t copied = source_unread(source) + SOURCE_HISTORY_BYTES;
    if (source->ahead && count > copied && !keeps_mark(source)) {
        source->next = source->end;
        source->end_offset += read_ahead_take(source->ahead, NULL, count - copied);
        count = SOURCE_HISTORY_BYTES;
    }
    source_peek(source, count);
    source->next += count;
}

void source_mark(struct source *source)
{
    source->mark = source_offset(source);
    source->has_mark = true;
}

bool source_rewind(struct source *source)
{
    if (!keeps_mark(source))
        return false;
    source->next -= source_offset(source) - source->mark;
    source->has_mark = false;
    return true;
}

static void start_threads(struct source *source)
{
    if (source->threads == SIZE_MAX) {
        size_t spare = usable_cores() - 1;
        source->threads = spare < MAX_THREADS ? spare : MAX_THREADS;
    }
    if (source->threads)
        source->ahead = read_ahead_start(&(struct read_ahead_options){
            source->file, source->end_offset,
            source->builder->line + count_lines(source->next, source_unread(source)),
            source->chunk_bytes, source->threads, source->builder->sink});
}

const struct parsed_object *source_parsed_object(struct source *source)
{
    if (!source->ahead && source->threads && !source->has_ended &&
        source->end_offset > CHUNKS_BEFORE_THREADS * source->chunk_bytes)
        start_threads(source);
    return source->ahead ? read_ahead_find(source->ahead, source_offset(source)) : NULL;
}

bool source_begins(struct source *source, const char *text)
{
    size_t length = strlen(text);
    return source_peek(source, length) && memcmp(source->next, text, length) == 0;
}

/* JSON is also valid YAML, so this choice matters only for speed and for JSON documents that follow
 * one another. Text with a byte-order mark goes to libyaml, which decodes it. */
bool source_looks_like_json(struct source *source)
{
    bool opened = false;
    for (size_t i = 0; i < MAX_BYTES_BEFORE_FIRST_KEY && source_peek(source, i + 1); i++) {
        char next = source->next[i];
        if (next == '{' || next == '[')
            opened = true;
        else if (!isspace((unsigned char)next))
            return opened && (next == '"' || next == '}' || next == ']');
    }
    return opened;
}
