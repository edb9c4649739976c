/* Implements builder.h. The items of a list are built in an arena of their own, which is reset
 * after each, so memory does not grow with the list. */
#include "base/parse/builder.h"

#include "base/parse/filter.h"
#include "base/parse/keys.h"
#include "base/util/text.h"

bool builder_fail(struct builder *b, const char *format, ...)
{
    if (b->status != STOW_OK)
        return false;
    struct text cause = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&cause, format, args);
    va_end(args);
    b->status = error_set(b->sink->err, STOW_EINVAL, "%s:%u: %s", b->file, b->line, cause.at);
    vec_free(&cause);
    return false;
}

bool builder_fail_too_deep(struct builder *b)
{
    return builder_fail(b, "nested more than %d deep", DOC_MAX_DEPTH);
}

bool builder_fail_too_many_values(struct builder *b)
{
    return builder_fail(b, "one object has more than %d values", DOC_MAX_OBJECT_VALUES);
}

bool builder_fail_as_repeated(struct builder *b, const struct doc *entry, const char *advice)
{
    b->line = entry->line;
    return builder_fail(b, "the key \"%.80s\" appears twice in one map%s", entry->key, advice);
}

bool builder_count_bytes(struct builder *b, size_t bytes)
{
    b->bytes_in_object += bytes;
    return b->bytes_in_object <= DOC_MAX_OBJECT_BYTES ||
           builder_fail(b, "one object is larger than %d MiB", DOC_MAX_OBJECT_BYTES >> 20);
}

static bool is_items_key(const char *key, size_t length)
{
    return length == 5 && memcmp(key, "items", 5) == 0;
}

static bool opens_items(const struct builder *b)
{
    return b->depth == 1 && b->key && is_items_key(b->key, b->key_length);
}

static bool is_streamed_key(const struct builder *b, const char *key, size_t length)
{
    return is_items_key(key, length) ||
           (b->sink->streamed && text_is_one_of(key, b->sink->streamed));
}

bool builder_streams(const struct builder *b)
{
    return !b->depth || (b->depth == 1 && b->key && is_streamed_key(b, b->key, b->key_length));
}

const struct doc_filter *builder_next_filter(const struct builder *b)
{
    return !b->depth ? b->sink->filter : b->key ? b->next_filter : b->frames[b->depth - 1].filter;
}

enum keeping builder_keeps(struct builder *b, const char *key, size_t length)
{
    const struct doc_filter *filter = b->frames[b->depth - 1].filter;
    b->next_filter = NULL;
    if (!filter || !filter->children ||
        (filter->keeps_rest && filter->keeps_rest(b->frames[b->depth - 1].node)))
        return KEEPS_ALL;
    b->next_filter = filter_find(filter, key, length);
    return filter_keeps(filter, b->next_filter);
}

static bool end_preview(struct builder *b, const char *key, size_t length)
{
    b->preview->first_key = must_copy(b->arena, key, length);
    b->preview->first_key_length = length;
    b->status = STOW_EINVAL; /* which stops the parser */
    return false;
}

bool builder_key(struct builder *b, const char *key, size_t length)
{
    if (b->preview)
        return end_preview(b, key, length);
    b->key = b->next_filter ? b->next_filter->key : must_copy(b->arena, key, length);
    b->key_length = (uint32_t)length;
    b->key_line = b->line;
    return true;
}

bool builder_merge_key(struct builder *b)
{
    b->frames[b->depth - 1].has_merge = true;
    b->key = merge_key;
    b->key_length = 2;
    b->key_line = b->line;
    return true;
}

/* Gives a node the current key, and appends it to the open map or list. */
static inline void attach(struct builder *b, struct doc *node)
{
    /* Go prints an empty typed list's items as null. */
    b->had_items |= (node->type == DOC_LIST || node->type == DOC_NULL) && opens_items(b);
    if (b->key) {
        node->key = b->key;
        node->key_length = b->key_length;
        node->line = b->key_line;
        b->key = NULL;
    }
    struct frame *parent = b->depth ? &b->frames[b->depth - 1] : NULL;
    if (parent && !parent->streams) {
        *parent->tail = node;
        parent->tail = &node->next;
        parent->node->length++;
    }
}

static inline struct doc *add_node(struct builder *b, enum doc_type type)
{
    if (++b->values > DOC_MAX_OBJECT_VALUES) {
        builder_fail_too_many_values(b);
        return NULL;
    }
    if (!b->depth)
        b->arena = &b->document;
    struct doc *node = must(arena_take(b->arena, sizeof *node));
    *node = (struct doc){.line = b->line, .type = type};
    attach(b, node);
    return node;
}

static bool send_object(struct builder *b, const struct doc *object, const struct doc *list)
{
    if (++b->objects <= b->objects_sent)
        return true;
    b->objects_sent++;
    if (object->type != DOC_NULL && b->sink->object)
        b->status = b->sink->object(b->sink->context, b->file, object, list);
    return b->status == STOW_OK;
}

/* `is_borrowed` says that the item is not in the builder's arena. */
static bool finish_item(struct builder *b, const struct doc *item, bool is_borrowed)
{
    const struct doc *list = b->had_items ? b->frames[0].node : NULL;
    b->values = b->bytes_in_object = 0;
    if (b->sink->streamed) {
        list = b->frames[b->depth - 1].node;
    } else if (list && item->type == DOC_MAP && !doc_get(item, "kind") && !doc_get(list, "kind")) {
        must_push(&b->kindless, is_borrowed ? doc_copy(&b->items, item) : item);
        return true;
    }
    bool ok = send_object(b, item, list);
    if (!b->kindless.count)
        arena_reset(&b->items);
    return ok;
}

static bool finish_list(struct builder *b, const struct doc *list)
{
    /* kubectl prints "kind" after the items, and YAML has no closing bracket to miss. */
    const struct doc *kind = doc_get(list, "kind");
    if (b->is_yaml && doc_get(list, "apiVersion") &&
        !(kind && kind->type == DOC_TEXT && text_ends(kind->text, "List")))
        return builder_fail(b, "the list ends without its \"kind: List\"; is the file cut short?");
    EACH_IN (i, &b->kindless)
        if (!send_object(b, b->kindless.at[i], list))
            return false;
    if (b->sink->list_end)
        b->status = b->sink->list_end(b->sink->context, b->file, list);
    return b->status == STOW_OK;
}

static void forget_document(struct builder *b)
{
    b->values = b->bytes_in_object = b->kindless.count = b->objects = 0;
    b->had_items = false;
    arena_reset(&b->document);
    arena_reset(&b->items);
}

static bool finish_document(struct builder *b, const struct doc *root)
{
    if (b->preview && root->type == DOC_LIST && b->values)
        b->preview->has_empty_list = true;
    bool ok =
        b->had_items ? finish_list(b, root) : root->type == DOC_LIST || send_object(b, root, NULL);
    forget_document(b);
    b->objects_sent = 0;
    return ok;
}

static inline bool finish_node(struct builder *b, const struct doc *node)
{
    if (!b->depth)
        return finish_document(b, node);
    return !b->frames[b->depth - 1].streams || finish_item(b, node, false);
}

bool builder_scalar(struct builder *b, enum doc_type type, const char *text, size_t length)
{
    struct doc *node = add_node(b, type);
    if (!node)
        return false;
    node->text = must_copy(b->arena, text, length);
    node->length = (uint32_t)length;
    return finish_node(b, node);
}

bool builder_open(struct builder *b, enum doc_type type)
{
    if (b->depth == DOC_MAX_DEPTH)
        return builder_fail_too_deep(b);
    bool streams = type == DOC_LIST && builder_streams(b);
    const struct doc_filter *filter = streams ? b->sink->filter : builder_next_filter(b);
    struct doc *node = add_node(b, type);
    if (!node)
        return false;
    b->frames[b->depth++] = (struct frame){node, &node->first, filter, streams, false};
    if (streams)
        b->arena = &b->items;
    return true;
}

/* Returns the second entry that has this key, or NULL. */
static const struct doc *second_with(const struct doc *map, const char *key)
{
    const struct doc *entry = doc_get(map, key);
    return entry ? doc_get(&(struct doc){.first = entry->next, .type = DOC_MAP}, key) : NULL;
}

/* Returns the repeated key that shows that two files were joined with no "---", or NULL. They make
 * one map, and kubectl silently drops the first. We cannot take back items that were sent, and a
 * dump that lost objects would show free capacity that is really in use. */
static const struct doc *sign_of_joined_files(const struct builder *b, const struct doc *root)
{
    const struct doc *items = second_with(root, "items");
    if (items && b->had_items)
        return items;
    return b->had_items || !builder_reads_manifests(b) ? second_with(root, "kind") : NULL;
}

static bool resolve_keys(struct builder *b, const struct frame *frame)
{
    struct doc *map = frame->node;
    const struct doc *repeat = keys_find_repeat(map);
    if (!repeat && !frame->has_merge)
        return true;
    if (repeat && !builder_reads_objects(b))
        return builder_fail_as_repeated(b, repeat, "");
    if (!b->depth && (repeat = sign_of_joined_files(b, map)))
        return builder_fail_as_repeated(b, repeat,
                                        "; if two files were joined, put \"---\" between them");
    if (!keys_expand_merges(map, !builder_reads_objects(b)))
        return builder_fail(b, "\"<<\" needs a map or a list of maps");
    if (!b->depth && b->had_items && (repeat = second_with(map, "items")))
        return builder_fail_as_repeated(b, repeat, ", once through \"<<\"");
    keys_keep_last(map);
    return true;
}

bool builder_close(struct builder *b)
{
    const struct frame *frame = &b->frames[--b->depth];
    if (frame->node->type == DOC_MAP && !resolve_keys(b, frame))
        return false;
    if (frame->streams)
        b->arena = &b->document;
    return finish_node(b, frame->node);
}

bool builder_tree(struct builder *b, struct doc *tree)
{
    attach(b, tree);
    return finish_node(b, tree);
}

bool builder_takes_object(const struct builder *b, const struct doc *map)
{
    /* What comes before the first item counts toward that item's limits. */
    if (b->depth)
        return b->frames[b->depth - 1].streams && !b->values;
    for (const struct doc *entry = map->first; entry; entry = entry->next)
        if (is_streamed_key(b, entry->key, entry->key_length))
            return false;
    return true;
}

bool builder_object(struct builder *b, const struct doc *map)
{
    return b->depth ? finish_item(b, map, true) : finish_document(b, map);
}

void builder_restart(struct builder *b)
{
    forget_document(b);
    b->depth = 0;
    b->key = NULL;
    b->status = STOW_OK;
}

void builder_free(struct builder *b)
{
    arena_free(&b->document);
    arena_free(&b->items);
    vec_free(&b->kindless);
}
