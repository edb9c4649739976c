/* Opens files and folders, and hands each file to the parser for its syntax. */
#include "base/parse/input.h"

#include "base/parse/source.h"
#include "base/util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

/* In a folder, these files are always read. */
#define DATA_SUFFIXES ".json .jsonl .yaml .yml .json.gz .jsonl.gz .yaml.gz .yml.gz"

struct doc_input {
    const char *path;
    bool is_folder;
    struct source source; /* the open file, unless the input is a folder */
};

static void parse_either_syntax(struct source *source)
{
    if (source_looks_like_json(source))
        json_parse(source);
    else
        yaml_parse(source);
}

static void convert(struct source *source)
{
    struct builder *b = source->builder;
    if (source_peek(source, DOC_MAX_OBJECT_BYTES) || source_check(source))
        b->status = b->sink->converter->read(b->sink, b->file, source->next, source_unread(source));
}

/* Reads a source to its end. If `is_data` is false, it is skipped unless the converter wants it. */
static stow_status read_source(struct source *source, const char *name, bool is_data,
                               const struct doc_sink *sink)
{
    struct builder builder = {.sink = sink, .file = name, .line = 1};
    source->builder = &builder;
    bool has_bytes = source_fill(source);
    if (has_bytes && sink->converter &&
        sink->converter->is_needed(source->next, source_unread(source)))
        convert(source);
    else if (has_bytes && is_data)
        parse_either_syntax(source);
    builder_free(&builder);
    source_close(source);
    return builder.status;
}

stow_status doc_read_text(const char *name, const char *text, size_t length,
                          const struct doc_sink *sink)
{
    struct source source = source_of_text(text, length);
    return read_source(&source, name, true, sink);
}

stow_status doc_read_descriptor(const char *name, int fd, const struct doc_sink *sink)
{
    struct source source = source_open(fd);
    return read_source(&source, name, true, sink);
}

struct kept {
    struct arena *arena;
    const struct doc *doc;
};

static stow_status keep(void *context, const char *file, const struct doc *object,
                        const struct doc *list)
{
    (void)file, (void)list;
    struct kept *kept = context;
    kept->doc = doc_copy(kept->arena, object);
    return STOW_OK;
}

const struct doc *doc_parse(struct arena *arena, const char *text, size_t length)
{
    struct kept kept = {arena, NULL};
    struct doc_sink sink = {.object = keep, .context = &kept};
    return doc_read_text("", text, length, &sink) == STOW_OK ? kept.doc : NULL;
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

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static stow_status open_file(const char *path, struct source *out, stow_error *err)
{
    int fd = text_is(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, STOW_ENOENT, "%s: %s", doc_path_name(path), strerror(errno));
    *out = source_open(fd);
    return STOW_OK;
}

/* What to do with each file of an input. */
struct file_visitor {
    const char *suffixes; /* optional: of the files to visit in a folder, besides DATA_SUFFIXES */
    stow_status (*visit)(struct source *source, const char *name, bool is_data,
                         const void *context);
    const void *context;
    stow_error *err;
};

static stow_status visit_entry(const FTSENT *entry, const struct file_visitor *visitor)
{
    bool is_data = has_suffix(entry->fts_name, DATA_SUFFIXES);
    if (!is_data && !(visitor->suffixes && has_suffix(entry->fts_name, visitor->suffixes)))
        return STOW_OK;
    struct source source = {0};
    TRY(open_file(entry->fts_path, &source, visitor->err));
    stow_status status = visitor->visit(&source, entry->fts_path, is_data, visitor->context);
    source_close(&source);
    return status;
}

static stow_status visit_files(struct doc_input *input, const struct file_visitor *visitor)
{
    if (!input->is_folder)
        return visitor->visit(&input->source, doc_path_name(input->path), true, visitor->context);
    FTS *walk = must(fts_open((char *[]){(char *)input->path, NULL}, FTS_LOGICAL, by_name));
    stow_status status = STOW_OK;
    for (FTSENT *entry; status == STOW_OK && (entry = fts_read(walk));) {
        if (entry->fts_level && entry->fts_name[0] == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR)
            status = error_set(visitor->err, STOW_ENOENT, "%s: %s", entry->fts_path,
                               strerror(entry->fts_errno));
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SLNONE)
            status = visit_entry(entry, visitor);
    }
    fts_close(walk);
    return status;
}

stow_status doc_input_open(struct doc_input **out, const char *path, stow_error *err)
{
    struct stat info;
    struct doc_input input = {path};
    *out = NULL;
    input.is_folder = !text_is(path, "-") && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    if (!input.is_folder)
        TRY(open_file(path, &input.source, err));
    *out = must(malloc(sizeof input));
    **out = input;
    return STOW_OK;
}

void doc_input_close(struct doc_input *input)
{
    if (input)
        source_close(&input->source);
    free(input);
}

const char *doc_input_name(const struct doc_input *input)
{
    return doc_path_name(input->path);
}

bool doc_input_is_folder(const struct doc_input *input)
{
    return input->is_folder;
}

static stow_status note_content(void *preview, const char *file, const struct doc *object,
                                const struct doc *list)
{
    (void)file, (void)object, (void)list;
    ((struct doc_preview *)preview)->has_content = true;
    return STOW_OK;
}

/* Parses the source's unread bytes as far as the first key, and leaves them unread. */
static void preview_chunk(const struct source *source, struct builder *builder)
{
    struct source chunk = source_of_text(source->next, source_unread(source));
    chunk.builder = builder;
    builder_restart(builder);
    builder->is_yaml = false;
    parse_either_syntax(&chunk);
    source_close(&chunk);
}

static stow_status preview_file(struct source *source, const char *name, bool is_data,
                                const void *context)
{
    const struct doc_previewer *previewer = context;
    struct doc_preview preview = {.name = name, .is_data = is_data};
    struct doc_sink sink = {
        .object = note_content, .rules = DOC_RULES_OBJECTS, .context = &preview};
    struct builder builder = {.sink = &sink, .file = name, .preview = &preview};
    source->builder = &builder;
    /* Comments or blank lines may fill the first chunk. */
    for (bool has_more = source_fill(source); has_more;) {
        preview_chunk(source, &builder);
        has_more = !preview.first_key && !preview.has_content &&
                   source_unread(source) < DOC_MAX_OBJECT_BYTES && source_grow(source);
    }
    preview.start = source_unread(source) ? source->next : NULL;
    preview.length = source_unread(source);
    /* An error counts as content, so that whoever reads the file reports it. */
    preview.has_content |= builder.status != STOW_OK || !source->has_ended || !source_check(source);
    source->builder = NULL;
    stow_status status = previewer->on_file(previewer->context, &preview);
    builder_free(&builder);
    return status;
}

stow_status doc_input_preview(struct doc_input *input, const struct doc_previewer *previewer)
{
    return visit_files(input, &(struct file_visitor){previewer->suffixes, preview_file, previewer,
                                                     previewer->err});
}

static stow_status read_file(struct source *source, const char *name, bool is_data,
                             const void *sink)
{
    return read_source(source, name, is_data, sink);
}

stow_status doc_input_read(struct doc_input *input, const struct doc_sink *sink)
{
    const char *suffixes = sink->converter ? sink->converter->suffixes : NULL;
    return visit_files(input, &(struct file_visitor){suffixes, read_file, sink, sink->err});
}

stow_status doc_read_path(const char *path, const struct doc_sink *sink)
{
    struct doc_input *input;
    stow_status status = doc_input_open(&input, path, sink->err);
    if (input)
        status = doc_input_read(input, sink);
    doc_input_close(input);
    return status;
}
