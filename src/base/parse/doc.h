/* JSON and YAML as a stream of small trees, one for each object.
 *
 * A file holds one or more documents. A document that is a list, or a map with a list under
 * "items", is taken apart, so memory does not grow with the file. */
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

struct doc {
    const char *key; /* NULL unless its parent is a map */
    struct doc *next;
    union {
        struct doc *first; /* of a list or map */
        const char *text;  /* of a scalar; ends with a NUL, and may hold others */
    };
    uint32_t key_length;
    uint32_t length; /* of the text, or the number of children */
    uint32_t line;
    enum doc_type type;
};

/* The child of a map, or NULL. `map` may be NULL or no map. */
static inline const struct doc *doc_get(const struct doc *map, const char *key)
{
    size_t length = strlen(key);
    for (const struct doc *child = map && map->type == DOC_MAP ? map->first : NULL; child;
         child = child->next)
        if (child->key_length == length && memcmp(child->key, key, length) == 0)
            return child;
    return NULL;
}

/* The text under a key; NULL if it is absent, empty or no text. */
static inline const char *doc_text(const struct doc *map, const char *key)
{
    const struct doc *value = doc_get(map, key);
    return value && value->type == DOC_TEXT && value->length ? value->text : NULL;
}

/* The items of the list under a key; none if it is no list. */
#define EACH_DOC(item, map, key)                                                                   \
    for (const struct doc *                                                                        \
             item##_list = doc_get(map, key),                                                      \
            *item = item##_list && item##_list->type == DOC_LIST ? item##_list->first : NULL;      \
         item; (item) = (item)->next)

bool doc_is_true(const struct doc *boolean);
/* A tree that outlives the call that lent it. */
struct doc *doc_copy(struct arena *arena, const struct doc *doc);

enum keeping {
    KEEPS_ALL,
    KEEPS_KEY, /* with a null for its value */
    KEEPS_NOTHING,
};

/* Which keys of a map are worth a place in the tree; for a list, of the maps in it. This is only a
 * hint for speed: a reader may keep more. */
struct doc_filter {
    const char *key;
    uint32_t key_length;
    bool drop;
    enum keeping unlisted;             /* among its children */
    const struct doc_filter *children; /* ends with a NULL key; NULL keeps everything */
};

/* clang-format off */
#define KEEP(key) {key, sizeof(key) - 1, false, KEEPS_ALL, NULL}
#define DROP(key) {key, sizeof(key) - 1, true, KEEPS_ALL, NULL}
#define ONLY(key, children) {key, sizeof(key) - 1, false, KEEPS_NOTHING, children}
#define ALL_BUT(key, children) {key, sizeof(key) - 1, false, KEEPS_ALL, children}
#define NAMING_OTHERS(key, children) {key, sizeof(key) - 1, false, KEEPS_KEY, children}
/* clang-format on */

/* A reader for the files that are not meant for a sink, told by how they begin. */
struct doc_detour {
    const struct doc_sink *sink;
    /* Whether `sink` takes a file whose first key is this. */
    bool (*claims_key)(const char *key, size_t length);
    /* Whether a file that begins so is for `convert`, which gets up to DOC_MAX_OBJECT_BYTES of it.
     * In a folder, files with one of `suffixes` are read if it is. */
    bool (*claims_start)(const char *start, size_t length);
    stow_status (*convert)(const struct doc_sink *sink, const char *file, const char *text,
                           size_t length);
    const char *suffixes;
    size_t files;       /* taken so far */
    size_t empty_lists; /* files that hold only "[]", and might be either's */
};

static inline size_t doc_detour_count(const struct doc_detour *detour)
{
    return detour ? detour->files + detour->empty_lists : 0;
}

/* What a sink asks for also decides how its files are read.
 *
 * One with a `list_end` takes Kubernetes objects, so kubectl's rules hold: the last of two equal
 * keys counts, a merge key overrides the keys before it, and YAML may follow JSON. For any other, a
 * repeated key is an error.
 *
 * With no `filter` besides, the objects are manifests, which kubectl is yet to read. Scalars and
 * keys are then typed exactly as it types them, numbers are spelled as in JSON, and a document that
 * begins as JSON may turn out to be YAML. In other files a scalar stays as it is written. */
struct doc_sink {
    /* Optional: called for each object; the trees are lent. `list` is the map that it is an item
     * of, without its items, or NULL. It has its "kind" unless the file gives none or the item has
     * its own. */
    stow_status (*object)(void *context, const char *file, const struct doc *object,
                          const struct doc *list);
    /* Optional: a map's items are over. `list` is whole, apart from them. */
    stow_status (*list_end)(void *context, const char *file, const struct doc *list);
    /* Optional. `total` is 0 when it is not known. */
    void (*progress)(const char *file, uint64_t done, uint64_t total);
    const struct doc_filter *filter;
    bool skips_any_depth; /* what the filter drops from JSON may nest past the limit */
    bool holds_secrets;   /* no error may quote the text around a fault */
    /* Optional: more keys like "items", separated by spaces. For their items `list` is the list. */
    const char *streamed;
    struct doc_detour *detour; /* optional */
    void *context;
    stow_error *err;
};

/* Reads a file, which may be gzipped; a folder, with all below it; or "-" for standard input. */
stow_status doc_read_path(const char *path, const struct doc_sink *sink);
/* `name` stands for the file in errors. The descriptor is closed. */
stow_status doc_read_descriptor(const char *name, int fd, const struct doc_sink *sink);
stow_status doc_read_text(const char *name, const char *text, size_t length,
                          const struct doc_sink *sink);
/* The last object of a short text, in `arena`; NULL if there is none, or the text is malformed. */
const struct doc *doc_parse(struct arena *arena, const char *text, size_t length);

#endif
