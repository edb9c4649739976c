#include "report/json.h"

#include "report/terminal.h"

#include <yajl/yajl_gen.h>

/* yajl escapes what JSON requires. JSON is often printed, so the other controls go too. */
static void print(void *file, const char *text, size_t length)
{
    size_t start = 0;
    for (size_t at = 0; at < length; at++) {
        unsigned code;
        size_t bytes =
            (unsigned char)text[at] >= 0x7f ? control_length(text + at, length - at, &code) : 0;
        if (!bytes)
            continue;
        (void)fprintf(file, "%.*s\\u%04x", (int)(at - start), text + start, code);
        start = at + bytes;
    }
    (void)fwrite(text + start, 1, length - start, file);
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
    yajl_gen_config(json, yajl_gen_print_callback, print, file);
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
        put_text(json, key);
        yajl_gen_number(json, "[]", 2);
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
    int length = snprintf(text, sizeof text, "%.9g", value);
    put_text(json, key);
    yajl_gen_number(json, text, (size_t)length);
}

void json_bool(json_writer *json, const char *key, bool value)
{
    put_text(json, key);
    yajl_gen_bool(json, value);
}
