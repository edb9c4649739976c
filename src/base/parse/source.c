/* Opens files and folders, and hands each file to the parser for its syntax. */
#include "base/parse/source.h"

#include "base/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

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
    return code == Z_OK ? NULL : after_name ? after_name + 2 : cause;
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
               builder_fail(b, "cannot read on: %s", source_error(source->file));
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

/* JSON is YAML too, so only speed and concatenated documents ride on this. Text with a byte-order
 * mark goes to libyaml, which decodes it. */
bool source_looks_like_json(struct source *source)
{
    look_ahead(source);
    const char *at = source->next, *end = source->end;
    bool opened = false;
    for (; at < end && (isspace((unsigned char)*at) || *at == '{' || *at == '['); at++)
        opened |= !isspace((unsigned char)*at);
    return opened && (at == end || *at == '"' || *at == '}' || *at == ']');
}

static void convert(struct source *source, struct doc_detour *detour)
{
    struct builder *b = source->builder;
    struct text whole = {0};
    detour->files++;
    for (; whole.count < DOC_MAX_OBJECT_BYTES && source_fill(source); source->next = source->end)
        text_append(&whole, source->next, (size_t)(source->end - source->next));
    if (b->status == STOW_OK)
        b->status = detour->convert(detour->sink, b->file, whole.at, whole.count);
    vec_free(&whole);
}

static stow_status parse(struct source *source, const char *name, const struct doc_sink *sink)
{
    struct builder builder = {.sink = sink, .file = name, .line = 1};
    source->builder = &builder;
    bool has_bytes = source_fill(source);
    if (has_bytes && sink->detour &&
        sink->detour->claims_start(source->next, (size_t)(source->end - source->next))) {
        convert(source, sink->detour);
    } else if (has_bytes && !source->is_only_for_detour) {
        if (source_looks_like_json(source))
            json_parse(source);
        else
            yaml_parse(source);
    }
    source->builder = NULL;
    vec_free(&source->returned);
    builder_free(&builder);
    return builder.status;
}

stow_status doc_read_text(const char *name, const char *text, size_t length,
                          const struct doc_sink *sink)
{
    return parse(&(struct source){.next = text, .end = text + length}, name, sink);
}

static stow_status read_file(const char *name, int fd, const struct doc_sink *sink,
                             bool is_only_for_detour)
{
    if (fd < 0)
        return error_set(sink->err, STOW_ENOENT, "%s: %s", name, strerror(errno));
    struct stat info;
    struct source source = {.file = must(gzdopen(fd, "rb")),
                            .buffer = must(malloc(CHUNK_BYTES)),
                            .is_only_for_detour = is_only_for_detour};
    if (fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
        source.file_bytes = (uint64_t)info.st_size;
    stow_status status = parse(&source, name, sink);
    gzclose(source.file);
    free(source.buffer);
    return status;
}

stow_status doc_read_descriptor(const char *name, int fd, const struct doc_sink *sink)
{
    return read_file(name, fd, sink, false);
}

static bool has_suffix(const char *name, const char *suffixes)
{
    for (size_t length = strlen(name), size; *suffixes;
         suffixes += size + (suffixes[size] == ' ')) {
        size = strcspn(suffixes, " ");
        if (length > size && strncasecmp(name + length - size, suffixes, size) == 0)
            return true;
    }
    return false;
}

static stow_status read_entry(const FTSENT *entry, const struct doc_sink *sink)
{
    bool is_data =
        has_suffix(entry->fts_name, ".json .jsonl .yaml .yml .json.gz .jsonl.gz .yaml.gz .yml.gz");
    if (!is_data && !(sink->detour && has_suffix(entry->fts_name, sink->detour->suffixes)))
        return STOW_OK;
    return read_file(entry->fts_path, open(entry->fts_path, O_RDONLY | O_CLOEXEC), sink, !is_data);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static stow_status read_folder(const char *path, const struct doc_sink *sink)
{
    FTS *walk = must(fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, by_name));
    stow_status status = STOW_OK;
    for (FTSENT *entry; status == STOW_OK && (entry = fts_read(walk));) {
        if (entry->fts_level && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            status = error_set(sink->err, STOW_ENOENT, "%s: %s", entry->fts_path,
                               strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE)
            status = read_entry(entry, sink);
    }
    fts_close(walk);
    return status;
}

stow_status doc_read_path(const char *path, const struct doc_sink *sink)
{
    struct stat info;
    if (text_is(path, "-"))
        return doc_read_descriptor("standard input", dup(STDIN_FILENO), sink);
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return read_folder(path, sink);
    return doc_read_descriptor(path, open(path, O_RDONLY | O_CLOEXEC), sink);
}
