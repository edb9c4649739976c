/* Opens the files of a trace, and detects their formats. */
#include "base/parse/csv_rows.h"
#include "base/parse/source.h"
#include "eval/replay/trace.h"
#include "kube/batch/batch_state.h"
#include "kube/translate/build.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1 << 16
};

/* Returns the text after its UTF-8 byte order mark, if it has one. */
static const char *skip_bom(const struct text *text)
{
    return text_view(text) + (text_begins(text_view(text), "\xef\xbb\xbf") ? 3 : 0);
}

/* Returns whether the file looks like JSON or YAML. */
static bool holds_objects(const char *path, const char *text)
{
    static const char *const starts[] = {"{",           "]",     "---",    "- ",
                                         "apiVersion:", "kind:", "items:", "metadata:"};
    while (*(text += strspn(text, " \t\r\n[")) == '#')
        text = csv_next_line(text);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_begins(text, starts[i]))
            return true;
    return text_ends(path, ".json") || text_ends(path, ".yaml");
}

/* Reads a file into `out`, and sets `*is_whole`. For a directory, or a regular file of Kubernetes
 * objects, it stops early and clears `*is_whole`, so that the caller can stream the input
 * instead. */
static stow_status read_bytes(const char *path, const char *name, struct text *out, bool *is_whole,
                              stow_error *err)
{
    struct stat info;
    bool is_stdin = text_is(path, "-");
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC), count;
    if (fd < 0 || fstat(fd, &info) != 0)
        return error_set(err, STOW_ENOENT, "%s: %s", name, strerror(errno));
    gzFile file = must(gzdopen(fd, "rb"));
    stow_status status = STOW_OK;
    char chunk[CHUNK_BYTES];
    for (*is_whole = !S_ISDIR(info.st_mode);
         *is_whole && status == STOW_OK && (count = gzread(file, chunk, sizeof chunk)) > 0;) {
        bool is_first = !out->count;
        text_append(out, chunk, (size_t)count);
        *is_whole =
            !is_first || is_stdin || !S_ISREG(info.st_mode) || !holds_objects(path, skip_bom(out));
        if (*is_whole && memchr(chunk, '\0', (size_t)count))
            status = error_set(err, STOW_EINVAL,
                               "%s: it is UTF-16, or is not text; save it as CSV in UTF-8", name);
        else if (*is_whole && (out->count >> 20 >= MAX_TRACE_MEBIBYTES ||
                               info.st_size >> 20 >= MAX_TRACE_MEBIBYTES))
            status = error_set(err, STOW_ERANGE, "%s: it is over the limit of %d MiB", name,
                               MAX_TRACE_MEBIBYTES);
    }
    if (status == STOW_OK && source_error(file))
        status =
            error_set(err, STOW_EINVAL, "%s: cannot read further: %s", name, source_error(file));
    gzclose(file);
    return status;
}

stow_status trace_read_text(struct trace *trace, const char *file, const struct text *bytes,
                            bool is_node_file, stow_error *err)
{
    const char *text = skip_bom(bytes);
    if (holds_objects(file, text))
        return read_objects(trace, file, bytes, !is_node_file, err);
    return !is_node_file && swf_is_format_of(text)
               ? read_swf(trace, file, text, err)
               : read_table(trace, file, text, is_node_file, err);
}

static stow_status read_file(struct trace *trace, const char *path, bool is_node_file,
                             stow_error *err)
{
    const char *name = text_is(path, "-") ? "standard input" : path;
    struct text bytes = {0};
    bool is_whole = false;
    stow_status status = read_bytes(path, name, &bytes, &is_whole, err);
    if (status == STOW_OK)
        status = is_whole ? trace_read_text(trace, name, &bytes, is_node_file, err)
                          : read_objects(trace, name, NULL, !is_node_file, err);
    trace->name = name;
    vec_free(&bytes);
    return status;
}

stow_status trace_load(struct trace *out, const struct kernels *kernels,
                       struct trace_request request, stow_error *err)
{
    *out = (struct trace){kube_create(kernels), .skips_bad_rows = request.skips_bad_rows};
    /* A replay gives the same results in every release, so its scores are those of one version. */
    must_succeed(version_set_by_user(&out->kube->version, "1.34", NULL, NULL));
    batch_state_create(out->kube);
    for (size_t i = 0; i < request.node_path_count; i++)
        TRY(read_file(out, request.node_paths[i], true, err));
    TRY(read_file(out, request.path, false, err));
    return trace_finish(out, request, err);
}
