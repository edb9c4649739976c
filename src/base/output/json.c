/* Implements json.h on yajl's generator. */
#include "base/output/json.h"

#include "base/output/control_chars.h"

#include <yajl/yajl_gen.h>

/* yajl escapes only what JSON requires. JSON is often printed to a terminal, so this escapes the
 * other control characters too. */
static void escape(yajl_print_t put, void *out, const char *text, size_t length)
{
    size_t start = 0;
    for (size_t at = 0; at < length; at++) {
        unsigned code;
        size_t bytes =
            (unsigned char)text[at] >= 0x7f ? control_length(text + at, length - at, &code) : 0;
        if (!bytes)
            continue;
        char spelled[16];
        put(out, text + start, at - start);
        put(out, spelled, (size_t)snprintf(spelled, sizeof spelled, "\\u%04x", code));
        start = at + bytes;
    }
    put(out, text + start, length - start);
}

static void put_in_file(void *file, const char *text, size_t length)
{
    (void)fwrite(text, 1, length, file);
}

static void put_in_text(void *buffer, const char *text, size_t length)
{
    text_append(buffer, text, length);
}

static void print_to_file(void *file, const char *text, size_t length)
{
    escape(put_in_file, file, text, length);
}

static void print_to_text(void *buffer, const char *text, size_t length)
{
    escape(put_in_text, buffer, text, length);
}

static void put_text(json_writer *json, const char *text)
{
    if (text)
        yajl_gen_string(json, (const unsigned char *)text, strlen(text));
}

json_writer *json_begin(FILE *file)
{
    json_writer *json = must(yajl_gen_alloc(NULL));
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    yajl_gen_config(json, yajl_gen_print_callback, print_to_file, file);
    yajl_gen_map_open(json);
    return json;
}

json_writer *json_begin_line(struct text *text)
{
    json_writer *json = must(yajl_gen_alloc(NULL));
    yajl_gen_config(json, yajl_gen_print_callback, print_to_text, text);
    yajl_gen_map_open(json);
    return json;
}

void json_end(json_writer *json)
{
    yajl_gen_map_close(json);
    yajl_gen_free(json);
}

void json_open_map(json_writer *json, const char *key)
{
    put_text(json, key);
    yajl_gen_map_open(json);
}

void json_close_map(json_writer *json)
{
    yajl_gen_map_close(json);
}

void json_open_list(json_writer *json, const char *key)
{
    put_text(json, key);
    yajl_gen_array_open(json);
}

void json_close_list(json_writer *json)
{
    yajl_gen_array_close(json);
}

void json_text(json_writer *json, const char *key, const char *text)
{
    put_text(json, key);
    if (text)
        put_text(json, text);
    else
        yajl_gen_null(json);
}

void json_texts(json_writer *json, const char *key, const char *const *texts, size_t count)
{
    if (!count) { /* yajl would spread an empty list over three lines */
        json_literal(json, key, "[]");
        return;
    }
    json_open_list(json, key);
    for (size_t i = 0; i < count; i++)
        put_text(json, texts[i]);
    json_close_list(json);
}

void json_integer(json_writer *json, const char *key, int64_t value)
{
    put_text(json, key);
    yajl_gen_integer(json, value);
}

void json_real(json_writer *json, const char *key, double value)
{
    char text[32];
    (void)snprintf(text, sizeof text, "%.15g", value);
    json_literal(json, key, text);
}

void json_literal(json_writer *json, const char *key, const char *literal)
{
    put_text(json, key);
    yajl_gen_number(json, literal, strlen(literal));
}

void json_bool(json_writer *json, const char *key, bool value)
{
    put_text(json, key);
    yajl_gen_bool(json, value);
}

void json_doc(json_writer *json, const char *key, const struct doc *doc)
{
    if (!doc || doc->type == DOC_NULL) {
        json_text(json, key, NULL);
    } else if (doc->type == DOC_BOOL) {
        json_bool(json, key, doc_is_true(doc));
    } else if (doc->type == DOC_NUMBER) {
        json_literal(json, key, doc->text);
    } else if (doc->type == DOC_TEXT) {
        put_text(json, key);
        yajl_gen_string(json, (const unsigned char *)doc->text, doc->length);
    } else {
        (doc->type == DOC_MAP ? json_open_map : json_open_list)(json, key);
        for (const struct doc *child = doc->first; child; child = child->next)
            json_doc(json, child->key, child);
        (doc->type == DOC_MAP ? json_close_map : json_close_list)(json);
    }
}
