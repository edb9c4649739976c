/* The builder turns a parser's events into trees, and sends each finished object to a sink. It
 * enforces the size limits, and handles repeated keys. Each call returns false once there is an
 * error, which is then in `status`. */
#ifndef BASE_PARSE_BUILDER_H
#define BASE_PARSE_BUILDER_H

#include "base/parse/input.h"
#include "base/util/must.h"

/* A map or list that is still open. */
struct frame {
    struct doc *node, **tail;
    const struct doc_filter *filter;
    bool streams; /* its children are sent to the sink one by one */
    bool has_merge;
};

/* Set `sink`, `file` and `line`, and zero the rest. */
struct builder {
    const struct doc_sink *sink;
    const char *file;
    struct doc_preview *preview; /* if set, the builder fills it in and stops at the first key */
    bool is_yaml;
    stow_status status;
    uint32_t line;          /* the line of the current event, which the parser sets */
    size_t bytes_in_object; /* the parser adds to it through builder_count_bytes() */

    struct frame frames[DOC_MAX_DEPTH];
    size_t depth, values;
    const char *key;
    uint32_t key_length, key_line;
    const struct doc_filter *next_filter;
    struct arena document, items, *arena;
    bool had_items;
    VEC(const struct doc *) kindless; /* items that wait for their list's kind */
    size_t objects;                   /* how many the current document has had so far */
    /* how many were sent, which is more during a second reading */
    size_t objects_sent;
};

static inline bool builder_reads_objects(const struct builder *b)
{
    return b->sink->rules != DOC_RULES_STRICT;
}

static inline bool builder_reads_manifests(const struct builder *b)
{
    return b->sink->rules == DOC_RULES_MANIFESTS;
}

bool builder_fail(struct builder *b, const char *format, ...) PRINTF_LIKE(2, 3);
bool builder_count_bytes(struct builder *b, size_t bytes);
bool builder_fail_too_deep(struct builder *b);
bool builder_fail_too_many_values(struct builder *b);
bool builder_fail_as_repeated(struct builder *b, const struct doc *entry, const char *advice);

/* Returns whether the next scalar is the key of a map's entry. */
static inline bool builder_wants_key(const struct builder *b)
{
    return b->depth && b->frames[b->depth - 1].node->type == DOC_MAP && !b->key;
}

/* Returns what the sink's filter keeps of this key. The parser may skip the rest. */
enum keeping builder_keeps(struct builder *b, const char *key, size_t length);
/* Returns the filter of the next value, or NULL. */
const struct doc_filter *builder_next_filter(const struct builder *b);
/* Returns whether the next value, if it is a list, is sent to the sink an item at a time. */
bool builder_streams(const struct builder *b);
bool builder_key(struct builder *b, const char *key, size_t length);
/* Adds YAML's "<<" key. Its value is a map, or a list of maps, whose entries join the current
 * map. */
bool builder_merge_key(struct builder *b);
bool builder_scalar(struct builder *b, enum doc_type type, const char *text, size_t length);
bool builder_open(struct builder *b, enum doc_type type);
bool builder_close(struct builder *b);
/* Adds a whole value, which the parser built in `arena` and counted in `values`. */
bool builder_tree(struct builder *b, struct doc *tree);
/* Returns whether a map that was parsed without the builder may be the next value. It must be a
 * whole object, which the builder would have sent as it is. */
bool builder_takes_object(const struct builder *b, const struct doc *map);
/* Adds such a map, which need be valid only during the call. */
bool builder_object(struct builder *b, const struct doc *map);
/* Forgets the current document, so that it can be parsed again from its start. No object is sent
 * twice. */
void builder_restart(struct builder *b);
void builder_free(struct builder *b);

#endif
