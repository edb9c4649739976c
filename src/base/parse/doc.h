/* Reads JSON and YAML as a stream of small trees, one for each object.
 *
 * A file holds one or more documents. A document that is a list, or a map with a list under
 * "items", is read one item at a time, so memory does not grow with the file.
 *
 *   input.h     files, folders and pipes, and previews of them
 *   source.h    the bytes of one file, a chunk at a time
 *   json.c      reads JSON, with json_value.h for each object and read_ahead.h for other threads
 *   yaml.c      reads YAML, with scalar.h and helm_sources.h
 *   builder.h   assembles their trees and sends them on, with filter.h and keys.h
 *   field.h     reads typed fields from a tree
 *   csv_rows.h  reads CSV */
#ifndef BASE_PARSE_DOC_H
#define BASE_PARSE_DOC_H

#include "base/core/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <stowplan/status.h>
#include <string.h>

enum {
    DOC_MAX_DEPTH = 200,
    DOC_MAX_OBJECT_BYTES = 16 << 20,
    DOC_MAX_OBJECT_VALUES = 1000000,
};

enum doc_type {
    DOC_NULL,
    DOC_BOOL,
    DOC_NUMBER,
    DOC_TEXT,
    DOC_LIST,
    DOC_MAP,
};

/* One value in a tree. */
struct doc {
    const char *key; /* NULL unless its parent is a map */
    struct doc *next;
    union {
        struct doc *first; /* the first child of a list or map */
        const char *text;  /* a scalar's text, which ends with a NUL and may hold others */
    };
    uint32_t key_length;
    uint32_t length; /* of the text, or the number of children */
    uint32_t line;
    enum doc_type type;
};

/* Returns the child with this key, or NULL. `map` may be NULL, or of another type. */
static inline const struct doc *doc_get(const struct doc *map, const char *key)
{
    size_t length = strlen(key);
    for (const struct doc *child = map && map->type == DOC_MAP ? map->first : NULL; child;
         child = child->next)
        if (child->key_length == length && memcmp(child->key, key, length) == 0)
            return child;
    return NULL;
}

/* Returns the text under a key, or NULL if it is absent, empty or of another type. */
static inline const char *doc_text(const struct doc *map, const char *key)
{
    const struct doc *value = doc_get(map, key);
    return value && value->type == DOC_TEXT && value->length ? value->text : NULL;
}

/* Loops over the list under a key. It does nothing if that is not a list. */
#define EACH_DOC(item, map, key)                                                                   \
    for (const struct doc *                                                                        \
             item##_list = doc_get(map, key),                                                      \
            *item = item##_list && item##_list->type == DOC_LIST ? item##_list->first : NULL;      \
         item; (item) = (item)->next)

bool doc_is_true(const struct doc *boolean);
/* Copies a tree, so that it outlives the sink's callback. */
struct doc *doc_copy(struct arena *arena, const struct doc *doc);

enum keeping {
    KEEPS_ALL,
    KEEPS_KEY, /* the key is kept, with null as its value */
    KEEPS_NOTHING,
};

/* A filter says which keys of a map to keep in the tree. For a list, it applies to each map in it.
 * It is only a hint for speed, and a parser may keep more. */
struct doc_filter {
    const char *key;
    uint32_t key_length;
    bool drop;
    enum keeping unlisted;             /* what to keep of the keys that `children` does not list */
    const struct doc_filter *children; /* ends with a NULL key; NULL keeps everything */
    /* Optional: is given the entries so far, and returns whether to keep all the rest whole. */
    bool (*keeps_rest)(const struct doc *map);
};

/* clang-format off */
#define KEEP(key) {key, sizeof(key) - 1, false, KEEPS_ALL, NULL}
#define DROP(key) {key, sizeof(key) - 1, true, KEEPS_ALL, NULL}
#define ONLY(key, children) {key, sizeof(key) - 1, false, KEEPS_NOTHING, children}
#define ALL_BUT(key, children) {key, sizeof(key) - 1, false, KEEPS_ALL, children}
#define NAMING_OTHERS(key, children) {key, sizeof(key) - 1, false, KEEPS_KEY, children}
/* clang-format on */

/* Which program's rules are followed where JSON and YAML parsers differ. */
enum doc_rules {
    /* A repeated key is an error, and a scalar stays as it is written. */
    DOC_RULES_STRICT,
    /* For Kubernetes objects, kubectl's rules hold: the last of two equal keys counts, a merge key
     * overrides the keys before it, and YAML may follow JSON. */
    DOC_RULES_OBJECTS,
    /* For manifests, the rules above hold, and so do the conversions that kubectl applies to a
     * file: scalars and keys get the types that kubectl gives them, numbers are spelled as in JSON,
     * and a document that begins as JSON may turn out to be YAML. */
    DOC_RULES_MANIFESTS,
};

struct doc_sink;

/* Reads files that are neither JSON nor YAML, by turning them into one of the two. */
struct doc_converter {
    /* Returns whether a file that begins with these bytes has to be converted. */
    bool (*is_needed)(const char *start, size_t length);
    /* Converts a file, of which it gets up to DOC_MAX_OBJECT_BYTES, and gives it to the sink. */
    stow_status (*read)(const struct doc_sink *sink, const char *file, const char *text,
                        size_t length);
    const char *suffixes; /* of the files to consider in a folder, separated by spaces */
};

/* The receiver of the objects in a file, and the settings for parsing it. Other threads may parse a
 * large file, but the calls come in order on the caller's thread, and no thread outlives the read.
 */
struct doc_sink {
    /* Optional: called for each object. The trees are valid only during the call. `list` is the map
     * that the object is an item of, without its items, or NULL. If the object has no "kind", the
     * call waits until the list's "kind" has been read. */
    stow_status (*object)(void *context, const char *file, const struct doc *object,
                          const struct doc *list);
    /* Optional: called at the end of a map with "items". `list` has all its other entries. */
    stow_status (*list_end)(void *context, const char *file, const struct doc *list);
    /* Optional: called as each YAML document begins, with the template that Helm's comment names,
     * or NULL. It is called with NULL once more at the end. */
    void (*helm_source)(void *context, const char *template);
    /* Optional: reports the bytes read. `total` is 0 if it is not known. */
    void (*progress)(const char *file, uint64_t done, uint64_t total);
    enum doc_rules rules;
    const struct doc_filter *filter;
    bool skips_any_depth; /* JSON that the filter drops may nest past the limit */
    bool holds_secrets;   /* an error must not quote the text around it */
    /* Optional: more keys whose lists are read an item at a time, separated by spaces. For their
     * items, `list` is that list itself. */
    const char *streamed;
    const struct doc_converter *converter; /* optional */
    void *context;
    stow_error *err;
};

/* Reads a file, which may be gzipped; a folder, with everything below it; or "-" for standard
 * input. */
stow_status doc_read_path(const char *path, const struct doc_sink *sink);
/* Reads an open file and closes it. `name` is used in errors. */
stow_status doc_read_descriptor(const char *name, int fd, const struct doc_sink *sink);
stow_status doc_read_text(const char *name, const char *text, size_t length,
                          const struct doc_sink *sink);
/* Parses a short text, and returns its last object in `arena`. Returns NULL if there is none, or if
 * the text is malformed. */
const struct doc *doc_parse(struct arena *arena, const char *text, size_t length);

#endif
