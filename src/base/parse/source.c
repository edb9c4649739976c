/* Implements source.h on zlib, which reads plain and gzipped files alike. */
#include "base/parse/source.h"

#include "base/util/text.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    /* Small chunks leave the processor's cache to the readers. But yajl scans a token again with
     * each chunk that it spans, so chunks grow while one object goes on. */
    SMALL_CHUNK_BYTES = 64 << 10,
    CHUNK_BYTES = 1 << 20,
    LOOKAHEAD_BYTES = 128,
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
    struct source source = {.file = must(gzdopen(fd, "rb")), .buffer = must(malloc(CHUNK_BYTES))};
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
        source.file_bytes = (uint64_t)info.st_size;
    return source;
}

void source_close(struct source *source)
{
    if (source->file)
        gzclose(source->file);
    free(source->buffer);
    vec_free(&source->returned);
    *source = (struct source){0};
}

bool source_fill(struct source *source)
{
    if (source->next < source->end || !source->file)
        return source->next < source->end;
    struct builder *b = source->builder;
    unsigned wanted = b->bytes_in_object > SMALL_CHUNK_BYTES ? CHUNK_BYTES : SMALL_CHUNK_BYTES;
    int count = gzread(source->file, source->buffer, wanted);
    if (count <= 0)
        return source_error(source->file) &&
               builder_fail(b, "cannot read further: %s", source_error(source->file));
    source->next = source->buffer;
    source->end = source->buffer + count;
    if (b->sink->progress)
        b->sink->progress(b->file, (uint64_t)gzoffset(source->file), source->file_bytes);
    return true;
}

void source_put_back(struct source *source, const char *bytes, size_t length)
{
    struct text joined = {0};
    text_append(&joined, length ? bytes : "", length);
    text_append(&joined, source->next, (size_t)(source->end - source->next));
    vec_free(&source->returned);
    source->returned = joined;
    source->next = joined.at;
    source->end = joined.at + joined.count;
}

bool source_extend(struct source *source)
{
    size_t length = (size_t)(source->end - source->next);
    struct text held = {0};
    for (; held.count < 2 * length && source_fill(source); source->next = source->end)
        text_append(&held, source->next, (size_t)(source->end - source->next));
    source_put_back(source, held.at, held.count);
    bool has_grown = held.count > length;
    vec_free(&held);
    return has_grown;
}

/* Joins the end of this chunk to the next, if it is too short to tell what follows. */
static void look_ahead(struct source *source)
{
    char rest[LOOKAHEAD_BYTES];
    size_t length = (size_t)(source->end - source->next);
    if (!source->file || length >= sizeof rest)
        return;
    if (length)
        memcpy(rest, source->next, length);
    source->next = source->end;
    source_fill(source);
    source_put_back(source, rest, length);
}

bool source_begins(struct source *source, const char *text)
{
    look_ahead(source);
    size_t length = strlen(text);
    return (size_t)(source->end - source->next) >= length && !memcmp(source->next, text, length);
}

/* JSON is also valid YAML, so this choice matters only for speed and for JSON documents that follow
 * one another. Text with a byte-order mark goes to libyaml, which decodes it. */
bool source_looks_like_json(struct source *source)
{
    look_ahead(source);
    const char *at = source->next, *end = source->end;
    bool opened = false;
    for (; at < end && (isspace((unsigned char)*at) || *at == '{' || *at == '['); at++)
        opened |= !isspace((unsigned char)*at);
    return opened && (at == end || *at == '"' || *at == '}' || *at == ']');
}
