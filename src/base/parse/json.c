/* Reads JSON as a stream. This file walks the outside of a document: its root, and the lists that
 * are read an item at a time. Each value in those is parsed whole, by json_value.h, unless another
 * thread has done so already. If a value runs past the buffer, the buffer is doubled until the
 * value can be skipped, and then it is parsed again. */
#include "base/parse/source.h"

#include "base/parse/json_value.h"

#include <ctype.h>

enum {
    BYTES_BEFORE_CACHE = 16 << 10, /* clearing a filter cache costs more than it saves on fewer */
    QUOTED_BYTES = 50,             /* of the text around a syntax error */
    MAX_EXPECTED_BYTES = 1 << 20,
};

struct json {
    struct source *source;
    struct builder *builder;
    struct json_parser parser;
    const char *stop; /* where the parser last stopped */
    struct filter_cache *cache;
    size_t last_item_bytes;
    bool has_syntax_error;
};

/* `distance` is from the source's next byte to the bad one. */
static bool fail_with_syntax_error(struct json *json, size_t distance, const char *cause)
{
    struct source *source = json->source;
    json->has_syntax_error = true;
    if (json->builder->sink->holds_secrets)
        return builder_fail(json->builder, "not valid JSON: %s", cause);
    source_peek(source, distance + QUOTED_BYTES);
    const char *bad = source->next + distance, *near = bad;
    while (near > source->buffer && near[-1] != '\n' && bad - near < SOURCE_HISTORY_BYTES)
        near--;
    while (near < bad && isspace((unsigned char)*near))
        near++;
    int length = 0;
    while (length < QUOTED_BYTES && !strchr("\r\n", near[length]))
        length++;
    return builder_fail(json->builder, "not valid JSON near '%.*s': %s", length, near, cause);
}

static bool fail_as_cut_short(struct json *json)
{
    return source_check(json->source) &&
           builder_fail(json->builder,
                        "the JSON ends in the middle of a value; is the file cut short?");
}

static bool fail_as_parser_did(struct json *json)
{
    const struct json_parser *parser = &json->parser;
    struct builder *b = json->builder;
    b->line = parser->line;
    if (parser->error == JSON_TOO_DEEP)
        return builder_fail_too_deep(b);
    if (parser->error == JSON_TOO_MANY_VALUES)
        return builder_fail_too_many_values(b);
    if (parser->error == JSON_REPEATED_KEY)
        return builder_fail_as_repeated(b, parser->repeated, "");
    return fail_with_syntax_error(json, (size_t)(parser->error_at - json->source->next),
                                  parser->cause);
}

/* Moves to the next token, which must exist. */
static bool find_token(struct json *json)
{
    struct source *source = json->source;
    while ((source->next = json_skip_space(source->next, &json->builder->line)) == source->end)
        if (!source_grow(source))
            return fail_as_cut_short(json);
    return true;
}

static bool take_punctuation(struct json *json, char wanted, const char *cause)
{
    if (*json->source->next != wanted)
        return fail_with_syntax_error(json, 0, cause);
    json->source->next++;
    return find_token(json);
}

/* One of the functions of json_value.h. */
typedef const char *parse_function(struct json_parser *parser, const char *at);

/* Runs the parser on the unread bytes. Returns whether the result is final. It is not if it reaches
 * the end of the buffer within the limit on an object, since even a number may go on. */
static bool try_parse(struct json *json, parse_function *parse)
{
    const struct source *source = json->source;
    const struct builder *b = json->builder;
    if (!json->cache && b->sink->filter && source->end_offset > BYTES_BEFORE_CACHE)
        json->cache = must_new(struct filter_cache);
    json->parser = (struct json_parser){.arena = b->arena,
                                        .cache = json->cache,
                                        .filter = builder_next_filter(b),
                                        .depth = b->depth,
                                        .last_key_wins = builder_reads_objects(b),
                                        .skips_any_depth = b->sink->skips_any_depth,
                                        .line = b->line,
                                        .values = b->values};
    const char *after = parse(&json->parser, source->next);
    json->stop = after ? after : json->parser.error_at;
    return json->stop < source->end ||
           b->bytes_in_object + source_unread(source) > DOC_MAX_OBJECT_BYTES;
}

/* Parses the next value, and moves past it. */
static bool parse_whole(struct json *json, parse_function *parse)
{
    struct source *source = json->source;
    struct builder *b = json->builder;
    if (!try_parse(json, parse)) {
        while (source_grow(source) && !try_parse(json, json_skip_value))
            continue;
        if (!try_parse(json, parse)) {
            b->line = json->parser.line;
            return fail_as_cut_short(json);
        }
    }
    if (!builder_count_bytes(b, (size_t)(json->stop - source->next)))
        return false;
    if (json->parser.error_at)
        return fail_as_parser_did(json);
    source->next = json->stop;
    b->line = json->parser.line;
    b->values = json->parser.values;
    return true;
}

static bool read_value(struct json *json);

static bool read_entry(struct json *json)
{
    struct builder *b = json->builder;
    const struct json_parser *parser = &json->parser;
    if (!parse_whole(json, json_read_key))
        return false;
    enum keeping keeping = builder_keeps(b, parser->key, parser->key_length);
    if (keeping != KEEPS_NOTHING && !builder_key(b, parser->key, parser->key_length))
        return false;
    if (keeping == KEEPS_KEY && !builder_scalar(b, DOC_NULL, "null", strlen("null")))
        return false;
    if (!find_token(json) || !take_punctuation(json, ':', JSON_EXPECTED_COLON))
        return false;
    return keeping == KEEPS_ALL ? read_value(json) : parse_whole(json, json_skip_value);
}

/* Gives a map or list to the builder one child at a time. */
static bool read_children(struct json *json, enum doc_type type)
{
    struct source *source = json->source;
    char closer = type == DOC_MAP ? '}' : ']';
    source->next++;
    if (!builder_open(json->builder, type) || !find_token(json))
        return false;
    for (bool is_first = true; *source->next != closer; is_first = false) {
        if (!is_first && !take_punctuation(json, ',', JSON_EXPECTED_COMMA(closer)))
            return false;
        if (!(type == DOC_MAP ? read_entry(json) : read_value(json)) || !find_token(json))
            return false;
    }
    source->next++;
    return builder_close(json->builder);
}

static bool read_tree(struct json *json)
{
    struct source *source = json->source;
    uint64_t start = source_offset(source);
    /* Items are alike in size, so this spares most of them a second parse. */
    size_t expected = 2 * json->last_item_bytes;
    source_peek(source, expected < MAX_EXPECTED_BYTES ? expected : MAX_EXPECTED_BYTES);
    if (!parse_whole(json, json_read_tree))
        return false;
    json->last_item_bytes = (size_t)(source_offset(source) - start);
    return builder_tree(json->builder, json->parser.tree);
}

static bool read_value(struct json *json)
{
    struct source *source = json->source;
    struct builder *b = json->builder;
    const struct parsed_object *parsed = source_parsed_object(source);
    if (parsed && builder_takes_object(b, parsed->tree)) {
        if (!builder_object(b, parsed->tree))
            return false;
        b->line = parsed->last_line;
        source_skip(source, json->last_item_bytes = parsed->length);
        return true;
    }
    enum doc_type type = *source->next == '{'   ? DOC_MAP
                         : *source->next == '[' ? DOC_LIST
                                                : DOC_NULL;
    /* A preview needs the first key, even of an object that does not end within its text. */
    if (type != DOC_NULL && (!b->depth || b->preview || (type == DOC_LIST && builder_streams(b))))
        return read_children(json, type);
    return read_tree(json);
}

/* kubectl falls back to YAML for a manifest that is not valid JSON, as with a trailing comma, a
 * comment or a word without quotes. If it is not valid YAML either, the JSON error is reported. */
static void read_document(struct json *json)
{
    struct source *source = json->source;
    struct builder *b = json->builder;
    uint32_t first_line = b->line;
    source_mark(source);
    source->has_mark = builder_reads_manifests(b);
    if (read_value(json) || !json->has_syntax_error || !source_rewind(source))
        return;
    stow_error json_error = b->sink->err ? *b->sink->err : (stow_error){0};
    builder_restart(b);
    b->line = first_line;
    if (!yaml_parse(source) && b->sink->err)
        *b->sink->err = json_error;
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

/* Skips white space, and marks where the indentation of what follows begins, since that matters if
 * it is YAML. Returns false at the end. */
static bool find_document(struct source *source)
{
    source_mark(source);
    while (source_fill(source) && isspace((unsigned char)*source->next)) {
        char next = *source->next++;
        source->builder->line += next == '\n';
        if (next != ' ')
            source_mark(source);
    }
    return source->next < source->end;
}

void json_parse(struct source *source)
{
    struct builder *b = source->builder;
    struct json json = {source, b};
    while (b->status == STOW_OK && !b->is_yaml && find_document(source)) {
        if (builder_reads_objects(b) ? source_looks_like_json(source)
                                     : *source->next == '{' || *source->next == '[') {
            read_document(&json);
        } else if (source_begins(source, "---")) {
            source->next += 3;
        } else if (source_begins(source, "==== START logs for ")) {
            /* `kubectl cluster-info dump` puts containers' logs between its lists. */
            source->has_mark = false;
            if (!skip_past(source, "END logs for container") || !skip_past(source, "\n"))
                builder_fail(b, "a container's log does not end; is the file cut short?");
        } else if (builder_reads_objects(b)) {
            source_rewind(source);
            yaml_parse(source);
        } else {
            builder_fail(b, "text that is not JSON follows the last object");
        }
    }
    free(json.cache);
}
