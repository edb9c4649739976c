/* Parses JSON with yajl. Dumps of a gigabyte come through here, and most of a pod is of no use to a
 * scheduler, so the callbacks' first job is to skip a value as cheaply as they can. */
#include "base/parse/source.h"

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
    if (json->skipping)
        return true;
    enum keeping keeping = builder_keeps(json->builder, (const char *)key, length);
    json->skipping = keeping != KEEPS_ALL;
    if (keeping == KEEPS_NOTHING)
        return true;
    note_line(json);
    return builder_key(json->builder, (const char *)key, length) &&
           (keeping == KEEPS_ALL ||
            builder_scalar(json->builder, DOC_NULL, "null", strlen("null")));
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

/* kubectl falls back to YAML for text that is not valid JSON, such as a trailing comma, a comment
 * or a word without quotes. If the text is not valid YAML either, the JSON error is reported. */
static void parse_again_as_yaml(struct source *source, const struct text *taken, uint32_t line)
{
    struct builder *b = source->builder;
    stow_error json_error = b->sink->err ? *b->sink->err : (stow_error){0};
    builder_restart(b);
    b->line = line;
    source_put_back(source, taken->at, taken->count);
    if (!yaml_parse(source) && b->sink->err)
        *b->sink->err = json_error;
}

static void parse_document(struct source *source)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,    NULL,
                                             on_number, on_string,  on_map,  on_key,
                                             on_close,  on_list,    on_close};
    struct builder *b = source->builder;
    struct json json = {.builder = b};
    json.parser = must(yajl_alloc(&callbacks, NULL, &json));
    struct text taken = {0}; /* the document so far, in case it is YAML */
    uint32_t first_line = b->line;
    bool may_be_yaml = true;
    while (!json.document_done && !b->is_yaml && b->status == STOW_OK) {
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
        may_be_yaml &= builder_reads_manifests(b) && taken.count < DOC_MAX_OBJECT_BYTES;
        if (may_be_yaml && !json.document_done)
            text_append(&taken, json.chunk, (size_t)(source->next - json.chunk));
        if (status == yajl_status_error) {
            fail_with_syntax_error(&json, source);
            if (may_be_yaml)
                parse_again_as_yaml(source, &taken, first_line);
        } else if (b->bytes_in_object == bytes_before) { /* no object ended in this chunk */
            builder_count_bytes(b, length);
        }
    }
    vec_free(&taken);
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

static void parse_rest_as_yaml(struct source *source, size_t indent)
{
    struct text blanks = {0};
    text_add(&blanks, "%*s", (int)indent, "");
    source_put_back(source, blanks.at, blanks.count);
    vec_free(&blanks);
    yaml_parse(source);
}

void json_parse(struct source *source)
{
    struct builder *b = source->builder;
    size_t indent = 0; /* of the current line */
    while (b->status == STOW_OK && !b->is_yaml && source_fill(source)) {
        char next = *source->next;
        if (isspace((unsigned char)next)) {
            b->line += next == '\n';
            indent = next == ' ' && indent < DOC_MAX_OBJECT_BYTES ? indent + 1 : 0;
            source->next++;
        } else if (builder_reads_objects(b) ? source_looks_like_json(source)
                                            : next == '{' || next == '[') {
            parse_document(source);
        } else if (source_begins(source, "---")) {
            source->next += 3;
        } else if (source_begins(source, "==== START logs for ")) {
            /* `kubectl cluster-info dump` puts containers' logs between its lists. */
            if (!skip_past(source, "END logs for container") || !skip_past(source, "\n"))
                builder_fail(b, "a container's log does not end; is the file cut short?");
        } else if (builder_reads_objects(b)) {
            parse_rest_as_yaml(source, indent);
        } else {
            builder_fail(b, "text that is not JSON follows the last object");
        }
    }
}
