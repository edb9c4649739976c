/* JSON through yajl. This is the path of gigabyte dumps: most of a pod is of no use to a
 * scheduler, so the callbacks' first job is to skip a value as cheaply as they can. */
#include "doc/source.h"

#include <ctype.h>
#include <yajl/yajl_parse.h>

struct json {
    struct builder *builder;
    yajl_handle parser;
    const char *chunk, *counted; /* lines are counted up to `counted` */
    bool skipping;
    size_t skip_depth;
    bool document_done;
};

static uint32_t count_lines(const char *at, const char *end)
{
    uint32_t lines = 0;
    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lines++;
    return lines;
}

static void count_lines_to(struct json *json, const char *position)
{
    json->builder->line += count_lines(json->counted, position);
    json->counted = position;
}

/* A map's value takes the line of its key. */
static inline void note_line(struct json *json)
{
    if (!json->builder->key)
        count_lines_to(json, json->chunk + yajl_get_bytes_consumed(json->parser));
}

static inline int on_scalar(struct json *json, enum doc_type type, const char *text, size_t length)
{
    if (json->skipping) {
        json->skipping = json->skip_depth > 0;
        return true;
    }
    note_line(json);
    return builder_scalar(json->builder, type, text, length);
}

static int on_null(void *json)
{
    return on_scalar(json, DOC_NULL, "null", 4);
}

static int on_boolean(void *json, int value)
{
    return on_scalar(json, DOC_BOOL, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *json, const char *text, size_t length)
{
    return on_scalar(json, DOC_NUMBER, text, length);
}

static int on_string(void *json, const unsigned char *text, size_t length)
{
    return on_scalar(json, DOC_TEXT, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct json *json = context;
    if (json->skipping ||
        (json->skipping = !builder_keeps(json->builder, (const char *)key, length)))
        return true;
    note_line(json);
    return builder_key(json->builder, (const char *)key, length);
}

static inline int on_open(struct json *json, enum doc_type type)
{
    if (json->skipping && (++json->skip_depth + json->builder->depth <= DOC_MAX_DEPTH ||
                           json->builder->sink->skips_any_depth))
        return true;
    note_line(json);
    return json->skipping ? builder_fail_too_deep(json->builder)
                          : builder_open(json->builder, type);
}

static int on_map(void *json)
{
    return on_open(json, DOC_MAP);
}

static int on_list(void *json)
{
    return on_open(json, DOC_LIST);
}

static int on_close(void *context)
{
    struct json *json = context;
    if (json->skipping) {
        json->skipping = --json->skip_depth > 0;
        return true;
    }
    bool ok = builder_close(json->builder);
    json->document_done = ok && !json->builder->depth;
    return ok && !json->document_done; /* stop yajl: what follows may not be JSON */
}

static void fail_with_syntax_error(struct json *json, const struct source *source)
{
    unsigned char *message = yajl_get_error(json->parser, 0, NULL, 0);
    const char *cause = (const char *)message, *near = source->next;
    while (near > json->chunk && near[-1] != '\n' && source->next - near < 30)
        near--;
    while (near < source->next && isspace((unsigned char)*near))
        near++;
    int length = 0;
    while (near + length < source->end && length < 50 && !strchr("\r\n", near[length]))
        length++;
    int cause_length = (int)strcspn(cause, "\n");
    if (json->builder->sink->holds_secrets)
        builder_fail(json->builder, "not valid JSON: %.*s", cause_length, cause);
    else
        builder_fail(json->builder, "not valid JSON near '%.*s': %.*s", length, near, cause_length,
                     cause);
    yajl_free_error(json->parser, message);
}

static void parse_document(struct source *source)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,    NULL,
                                             on_number, on_string,  on_map,  on_key,
                                             on_close,  on_list,    on_close};
    struct builder *b = source->builder;
    struct json json = {.builder = b};
    json.parser = must(yajl_alloc(&callbacks, NULL, &json));
    while (!json.document_done && b->status == STOW_OK) {
        if (!source_fill(source)) {
            builder_fail(b, "the JSON ends in the middle of a value; is the file cut short?");
            break;
        }
        size_t length = (size_t)(source->end - source->next);
        size_t bytes_before = b->bytes_in_object = b->bytes_in_object + 1;
        json.chunk = json.counted = source->next;
        yajl_status status = yajl_parse(json.parser, (const unsigned char *)json.chunk, length);
        source->next += status == yajl_status_ok ? length : yajl_get_bytes_consumed(json.parser);
        count_lines_to(&json, source->next);
        if (status == yajl_status_error)
            fail_with_syntax_error(&json, source);
        else if (b->bytes_in_object == bytes_before) /* no object ended in this chunk */
            builder_count_bytes(b, length);
    }
    yajl_free(json.parser);
}

/* Moves past the next occurrence of `marker`, whose first character appears nowhere else in it. */
static bool skip_past(struct source *source, const char *marker)
{
    size_t matched = 0;
    while (marker[matched] && source_fill(source)) {
        char next = *source->next++;
        source->builder->line += next == '\n';
        matched = next == marker[matched] ? matched + 1 : next == marker[0];
    }
    return !marker[matched];
}

static bool skip_exactly(struct source *source, const char *text)
{
    for (; *text && source_fill(source) && *source->next == *text; text++)
        source->next++;
    return !*text;
}

void json_parse(struct source *source)
{
    struct builder *b = source->builder;
    while (b->status == STOW_OK && source_fill(source)) {
        char next = *source->next;
        if (isspace((unsigned char)next)) {
            b->line += next == '\n';
            source->next++;
        } else if (next == '{' || next == '[') {
            parse_document(source);
        } else if (next == '-' && skip_exactly(source, "---")) {
            continue;
        } else if (!skip_exactly(source, "==== START logs for ")) {
            builder_fail(b, "text that is not JSON follows the last object");
        } else if (!skip_past(source, "END logs for container") || !skip_past(source, "\n")) {
            /* `kubectl cluster-info dump` puts containers' logs between its lists. */
            builder_fail(b, "a container's log does not end; is the file cut short?");
        }
    }
}
