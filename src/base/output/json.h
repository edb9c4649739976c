/* Writes JSON. In each function, `key` is NULL for an item of a list and for the outermost
 * value. */
#ifndef BASE_OUTPUT_JSON_H
#define BASE_OUTPUT_JSON_H

#include "base/parse/doc.h"
#include "base/util/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct yajl_gen_t json_writer;

/* Opens the outermost map. */
json_writer *json_begin(FILE *file);
/* Opens the outermost map, to be written on one line at the end of `text`. */
json_writer *json_begin_line(struct text *text);
void json_end(json_writer *json);

void json_open_map(json_writer *json, const char *key);
void json_close_map(json_writer *json);
void json_open_list(json_writer *json, const char *key);
void json_close_list(json_writer *json);
/* Writes a string, or null if `text` is NULL. */
void json_text(json_writer *json, const char *key, const char *text);
void json_texts(json_writer *json, const char *key, const char *const *texts, size_t count);
void json_integer(json_writer *json, const char *key, int64_t value);
void json_real(json_writer *json, const char *key, double value);
/* Writes text that is JSON already, such as a number as it was read. */
void json_literal(json_writer *json, const char *key, const char *literal);
void json_bool(json_writer *json, const char *key, bool value);
/* Writes a whole tree, or null if `doc` is NULL. */
void json_doc(json_writer *json, const char *key, const struct doc *doc);

#endif
