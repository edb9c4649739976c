/* Parses YAML from libyaml's events.
 *
 * An anchor records its events, and an alias replays them. What aliases add is limited to a
 * multiple of what the file really holds, so a file that expands exponentially is refused at
 * once. */
#include "base/parse/source.h"

#include "base/core/map.h"
#include "base/parse/helm_sources.h"
#include "base/parse/keys.h"
#include "base/parse/scalar.h"

#include <yaml.h>

#define MERGE_TAG "tag:yaml.org,2002:merge"

enum {
    ALIAS_ALLOWANCE = 500000, /* values */
    ALIAS_RATIO = 20,
    BYTES_PER_VALUE = 32,
};

struct event {
    enum {
        SCALAR,
        OPEN,
        CLOSE,
        ALIAS,
    } kind;
    enum doc_type type;
    bool is_merge_key;
    uint32_t line;
    const char *text;
    size_t length; /* of the text; for an alias, where its anchor's events begin */
};

struct yaml {
    struct source *source;
    struct builder *builder;
    struct atoms names;
    struct map anchors; /* name -> where its events begin */
    VEC(struct event) recorded;
    struct open_anchor {
        const char *name;
        size_t depth, first_event;
    } open_anchors[DOC_MAX_DEPTH + 1];
    size_t open_anchor_count;
    size_t real_values, aliased_values;
    uint32_t first_line; /* the line of the file at which libyaml starts */
    struct text spelling;
    struct helm_sources helm_sources;
    size_t document_line; /* the line of the last "---", as libyaml counts */
};

static const struct {
    const char *tag;
    enum doc_type type;
} typed_tags[] = {{YAML_NULL_TAG, DOC_NULL},
                  {YAML_BOOL_TAG, DOC_BOOL},
                  {YAML_INT_TAG, DOC_NUMBER},
                  {YAML_FLOAT_TAG, DOC_NUMBER}};

/* Returns the type that a tag names. Any tag that is not listed means text. */
static enum doc_type type_of_tag(const char *tag)
{
    for (size_t i = 0; i < COUNT_OF(typed_tags); i++)
        if (text_is(tag, typed_tags[i].tag))
            return typed_tags[i].type;
    return DOC_TEXT;
}

static bool resolve_as_kubectl(struct yaml *yaml, struct event *event, const char *tag)
{
    struct builder *b = yaml->builder;
    bool is_key = builder_wants_key(b);
    struct scalar scalar = scalar_resolve(event->text, event->length, is_key, &yaml->spelling);
    b->line = event->line;
    if (tag && (scalar.type != type_of_tag(tag) || (scalar.is_float && text_is(tag, YAML_INT_TAG))))
        return builder_fail(b, "\"%.80s\" is not a !!%s", event->text, strrchr(tag, ':') + 1);
    if (is_key ? scalar.type == DOC_NULL : !scalar.is_finite)
        return builder_fail(b, "kubectl takes no \"%.80s\" as a %s; put it in quotes", event->text,
                            is_key ? "key" : "value");
    event->type = scalar.type;
    if (yaml->spelling.count) {
        event->text = yaml->spelling.at;
        event->length = yaml->spelling.count;
    }
    return true;
}

static bool read_scalar(struct yaml *yaml, const yaml_event_t *from, struct event *event)
{
    const char *tag = (const char *)from->data.scalar.tag;
    event->text = (const char *)from->data.scalar.value;
    event->length = from->data.scalar.length;
    event->type = DOC_TEXT;
    event->is_merge_key = event->length == 2 && text_is(event->text, "<<") &&
                          (from->data.scalar.plain_implicit || text_is(tag, MERGE_TAG));
    if (tag ? type_of_tag(tag) == DOC_TEXT : from->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return true;
    if (builder_reads_manifests(yaml->builder))
        return resolve_as_kubectl(yaml, event, tag);
    if (!builder_wants_key(yaml->builder) || from->data.scalar.anchor)
        event->type = scalar_type(event->text, event->length);
    return true;
}

static bool replay(struct yaml *yaml, size_t at);

static bool deliver(struct yaml *yaml, const struct event *event)
{
    struct builder *b = yaml->builder;
    b->line = event->line;
    if (event->kind == ALIAS)
        return replay(yaml, event->length);
    if (event->kind == CLOSE)
        return builder_close(b);
    if (!builder_wants_key(b))
        return event->kind == OPEN ? builder_open(b, event->type)
                                   : builder_scalar(b, event->type, event->text, event->length);
    if (event->kind == OPEN)
        return builder_fail(b, "a key is a list or map; is this a template that was not rendered?");
    return event->is_merge_key ? builder_merge_key(b) : builder_key(b, event->text, event->length);
}

static bool replay(struct yaml *yaml, size_t at)
{
    size_t depth = 0;
    do {
        const struct event *event = &yaml->recorded.at[at++];
        size_t bytes = event->kind == SCALAR ? event->length : 0;
        yaml->aliased_values += 1 + bytes / BYTES_PER_VALUE;
        if (yaml->aliased_values > ALIAS_ALLOWANCE + ALIAS_RATIO * yaml->real_values)
            return builder_fail(yaml->builder,
                                "aliases expand to more than %d times the size of the file",
                                ALIAS_RATIO);
        if (!builder_count_bytes(yaml->builder, bytes) || !deliver(yaml, event))
            return false;
        depth = depth + (event->kind == OPEN) - (event->kind == CLOSE);
    } while (depth);
    return true;
}

/* An anchor's name is defined only once its node is complete, so no alias can contain itself. */
static bool record_and_deliver(struct yaml *yaml, struct event event, const yaml_char_t *anchor)
{
    struct builder *b = yaml->builder;
    yaml->real_values++;
    if (anchor)
        yaml->open_anchors[yaml->open_anchor_count++] = (struct open_anchor){
            atom_text(&yaml->names, (const char *)anchor), b->depth, yaml->recorded.count};
    if (yaml->open_anchor_count) {
        if (event.kind == SCALAR)
            event.text = atom_bytes(&yaml->names, event.text, event.length + 1);
        must_push(&yaml->recorded, event);
    }
    if (!deliver(yaml, &event))
        return false;
    if (!yaml->open_anchor_count)
        return true;
    const struct open_anchor *open = &yaml->open_anchors[yaml->open_anchor_count - 1];
    if (open->depth == b->depth) {
        struct map_slot *slot = must_slot(&yaml->anchors, open->name);
        slot->number = (int64_t)open->first_event;
        yaml->open_anchor_count--;
    }
    return true;
}

static bool take(struct yaml *yaml, const yaml_event_t *from)
{
    struct event event = {.line = (uint32_t)from->start_mark.line + yaml->first_line};
    const yaml_char_t *anchor = NULL;
    if (from->type == YAML_SCALAR_EVENT) {
        if (!read_scalar(yaml, from, &event))
            return false;
        anchor = from->data.scalar.anchor;
    } else if (from->type == YAML_MAPPING_START_EVENT || from->type == YAML_SEQUENCE_START_EVENT) {
        bool is_map = from->type == YAML_MAPPING_START_EVENT;
        event.kind = OPEN;
        event.type = is_map ? DOC_MAP : DOC_LIST;
        anchor = is_map ? from->data.mapping_start.anchor : from->data.sequence_start.anchor;
    } else if (from->type == YAML_MAPPING_END_EVENT || from->type == YAML_SEQUENCE_END_EVENT) {
        event.kind = CLOSE;
    } else if (from->type == YAML_ALIAS_EVENT) {
        const char *name = atom_text(&yaml->names, (const char *)from->data.alias.anchor);
        const struct map_slot *slot = map_find(&yaml->anchors, MAP_KEY(name));
        yaml->builder->line = event.line;
        if (!slot)
            return builder_fail(yaml->builder,
                                "the alias *%.80s has no anchor before it in its document", name);
        event.kind = ALIAS;
        event.length = (size_t)slot->number;
        if (builder_reads_manifests(yaml->builder) && yaml->builder->key == merge_key &&
            yaml->recorded.at[event.length].type != DOC_MAP)
            return builder_fail(yaml->builder,
                                "for kubectl, an alias after \"<<\" must be of a map");
    } else {
        if (from->type == YAML_DOCUMENT_END_EVENT && builder_reads_manifests(yaml->builder))
            map_free(&yaml->anchors); /* kubectl reads each document alone */
        return true;
    }
    return record_and_deliver(yaml, event, anchor);
}

/* Tells the sink which template a document is from, as its first value begins. */
static void report_helm_source(struct yaml *yaml, const yaml_event_t *event)
{
    const struct doc_sink *sink = yaml->builder->sink;
    if (event->type == YAML_DOCUMENT_START_EVENT && !event->data.document_start.implicit)
        yaml->document_line = event->start_mark.line;
    else if (!yaml->builder->depth &&
             (event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT))
        sink->helm_source(sink->context, helm_sources_take(&yaml->helm_sources, yaml->document_line,
                                                           event->start_mark.line));
}

static int read_bytes(void *context, unsigned char *buffer, size_t size, size_t *count)
{
    struct yaml *yaml = context;
    struct source *source = yaml->source;
    *count = source_fill(source) ? source_unread(source) : 0;
    if (*count > size)
        *count = size;
    if (*count)
        memcpy(buffer, source->next, *count);
    source->next += *count;
    if (yaml->builder->sink->helm_source)
        helm_sources_scan(&yaml->helm_sources, buffer, *count);
    return source->builder->status == STOW_OK && builder_count_bytes(source->builder, *count);
}

static void fail_with_syntax_error(const struct yaml *yaml, const yaml_parser_t *parser)
{
    struct builder *b = yaml->builder;
    must_have_memory(parser->error != YAML_MEMORY_ERROR);
    if (parser->error == YAML_READER_ERROR) {
        builder_fail(b, "not text in UTF-8 or UTF-16: %s at byte %zu", parser->problem,
                     parser->problem_offset);
        return;
    }
    b->line = (uint32_t)parser->problem_mark.line + yaml->first_line;
    if (parser->context)
        builder_fail(b, "not valid YAML or JSON at column %zu: %s %s that begins on line %zu",
                     parser->problem_mark.column + 1, parser->problem, parser->context,
                     parser->context_mark.line + yaml->first_line);
    else
        builder_fail(b, "not valid YAML or JSON at column %zu: %s", parser->problem_mark.column + 1,
                     parser->problem);
}

bool yaml_parse(struct source *source)
{
    struct yaml yaml = {.source = source,
                        .builder = source->builder,
                        .names.on_failure = out_of_memory,
                        .first_line = source->builder->line};
    yaml.builder->is_yaml = true;
    yaml.builder->next_filter = NULL;
    yaml_parser_t parser;
    must_have_memory(yaml_parser_initialize(&parser));
    yaml_parser_set_input(&parser, read_bytes, &yaml);
    const struct doc_sink *sink = yaml.builder->sink;
    bool is_braced = false, has_document = false;
    for (bool more = true; more;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            fail_with_syntax_error(&yaml, &parser);
            break;
        }
        if (event.type == YAML_MAPPING_START_EVENT && !yaml.builder->depth)
            is_braced = event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
        /* JSON documents follow one another with no "---" between them. */
        if (event.type == YAML_DOCUMENT_END_EVENT && is_braced && event.data.document_end.implicit)
            parser.state = YAML_PARSE_IMPLICIT_DOCUMENT_START_STATE;
        has_document |= event.type == YAML_DOCUMENT_END_EVENT;
        if (sink->helm_source)
            report_helm_source(&yaml, &event);
        more = take(&yaml, &event) && event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    bool is_yaml = has_document || parser.error == YAML_NO_ERROR;
    if (sink->helm_source)
        sink->helm_source(sink->context, NULL);
    helm_sources_free(&yaml.helm_sources);
    yaml_parser_delete(&parser);
    atoms_free(&yaml.names);
    map_free(&yaml.anchors);
    vec_free(&yaml.recorded);
    vec_free(&yaml.spelling);
    return is_yaml;
}
