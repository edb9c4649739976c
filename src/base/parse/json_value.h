/* Parses one JSON value in memory, straight into a tree. It checks the syntax of what the filter
 * drops, but copies none of it. It touches nothing but its struct and its arena, so each thread can
 * have a parser.
 *
 * The text must be padded as json_token.h says. A text that ends too soon looks like any other
 * error, except that `error_at` is its end. */
#ifndef BASE_PARSE_JSON_VALUE_H
#define BASE_PARSE_JSON_VALUE_H

#include "base/parse/filter.h"
#include "base/parse/json_token.h"

#define JSON_EXPECTED_COLON "expected ':' after the key"
#define JSON_EXPECTED_COMMA(closer)                                                                \
    ((closer) == '}' ? "expected ',' or '}'" : "expected ',' or ']'")

enum json_error {
    JSON_SYNTAX,
    JSON_TOO_DEEP,
    JSON_TOO_MANY_VALUES,
    JSON_REPEATED_KEY,
};

struct json_parser {
    /* The caller sets these. */
    struct arena *arena;
    struct filter_cache *cache;      /* optional */
    const struct doc_filter *filter; /* optional: of the value */
    size_t depth;                    /* how many maps and lists enclose the value */
    bool last_key_wins;              /* otherwise a repeated key is an error */
    bool skips_any_depth;

    /* The caller sets these, and the parser adds to them. */
    uint32_t line;
    size_t values;

    /* These are the results. */
    struct doc *tree;
    const char *key; /* it may lie in the text, and has no NUL at its end */
    size_t key_length;
    enum json_error error;
    const char *error_at;
    const char *cause;          /* of JSON_SYNTAX */
    const struct doc *repeated; /* the entry, for JSON_REPEATED_KEY */
};

/* Each of these takes the first byte of a value, and returns the byte after it, or NULL after an
 * error. The first sets `tree`, and the second sets `key`. */
const char *json_read_tree(struct json_parser *parser, const char *at);
const char *json_read_key(struct json_parser *parser, const char *at);
const char *json_skip_value(struct json_parser *parser, const char *at);

#endif
