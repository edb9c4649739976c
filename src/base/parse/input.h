/* An input that a user names: a file, which may be gzipped; a folder, with everything below it; or
 * "-" for standard input.
 *
 * An input can be previewed before it is read, even if it is a pipe. That is how the format of a
 * file is detected before a reader is chosen for it. */
#ifndef BASE_PARSE_INPUT_H
#define BASE_PARSE_INPUT_H

#include "base/parse/doc.h"

struct doc_input;

/* How one file begins. The pointers are valid only during the call that passes it. */
struct doc_preview {
    const char *name;
    const char *start; /* the first bytes, after any decompression; NULL if there are none */
    size_t length;
    const char *first_key; /* the first key of a JSON or YAML map, or NULL if there is none */
    size_t first_key_length;
    bool has_content;    /* false if the file holds only comments, white space and empty lists */
    bool has_empty_list; /* a document is "[]" */
    bool is_data;        /* false for a file in a folder that is not named as JSON or YAML */
};

struct doc_previewer {
    stow_status (*on_file)(void *context, const struct doc_preview *preview);
    /* Optional: the suffixes of more files to preview in a folder, separated by spaces. */
    const char *suffixes;
    void *context;
    stow_error *err;
};

/* Returns the name of a path in messages. */
static inline const char *doc_path_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* Opens an input. `path` must outlive it. `*out` is NULL after a failure. */
stow_status doc_input_open(struct doc_input **out, const char *path, stow_error *err);
/* Accepts NULL. */
void doc_input_close(struct doc_input *input);
const char *doc_input_name(const struct doc_input *input);
bool doc_input_is_folder(const struct doc_input *input);
/* Shows the previewer how each file begins. It consumes nothing. */
stow_status doc_input_preview(struct doc_input *input, const struct doc_previewer *previewer);
/* Gives every object to the sink. An input can be read only once. */
stow_status doc_input_read(struct doc_input *input, const struct doc_sink *sink);

#endif
