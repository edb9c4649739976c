/* Turns a parser's events into trees for a sink. It enforces the limits, and settles repeated
 * keys. Each call returns false once there is an error, which is then in `status`. */
#ifndef BASE_PARSE_BUILDER_H
#define BASE_PARSE_BUILDER_H

#include "base/parse/doc.h"
#include "base/util/must.h"

struct frame {
    struct doc *node, **tail;
    const struct doc_filter *filter;
    bool streams; /* its children are handed over one by one */
    bool has_merge;
};

/* Set `sink`, `file` and `line`, and zero the rest. */
struct builder {
    const struct doc_sink *sink;
    const char *file;
    bool is_yaml;
    stow_status status;
    uint32_t line;          /* of the event at hand; the parser's to set */
    size_t bytes_in_object; /* the parser adds to it through builder_count_bytes() */

    struct frame frames[DOC_MAX_DEPTH];
    size_t depth, values;
    const char *key;
    uint32_t key_length, key_line;
    const struct doc_filter *next_filter;
    struct arena document, items, *arena;
    bool had_items, had_key;
    VEC(const struct doc *) kindless; /* items that wait for their list's kind */
    size_t objects;                   /* met so far in the present document */
    size_t objects_sent;              /* of those; more, while the document is being read again */
};

/* These two are explained at struct doc_sink. */
static inline bool builder_reads_objects(const struct builder *b)
{
    return b->sink->list_end;
}

static inline bool builder_reads_manifests(const struct builder *b)
{
    return b->sink->list_end && !b->sink->filter;
}

bool builder_fail(struct builder *b, const char *format, ...) PRINTF_LIKE(2, 3);
bool builder_count_bytes(struct builder *b, size_t bytes);
bool builder_fail_too_deep(struct builder *b);

/* Whether the next value is a map's and has no key yet. */
static inline bool builder_wants_key(const struct builder *b)
{
    return b->depth && b->frames[b->depth - 1].node->type == DOC_MAP && !b->key;
}

/* What the filter keeps of this key. The parser may skip the rest. */
enum keeping builder_keeps(struct builder *b, const char *key, size_t length);
bool builder_key(struct builder *b, const char *key, size_t length);
/* YAML's "<<": its value is a map, or a list of them, whose entries join the present one. */
bool builder_merge_key(struct builder *b);
bool builder_scalar(struct builder *b, enum doc_type type, const char *text, size_t length);
bool builder_open(struct builder *b, enum doc_type type);
bool builder_close(struct builder *b);
/* Forgets the present document, to take it again from its start. No object is handed over twice. */
void builder_restart(struct builder *b);
void builder_free(struct builder *b);

#endif
