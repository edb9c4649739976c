/* Scans the tokens of JSON in memory. The text must be followed by JSON_PADDING zero bytes, so a
 * scan needs no check for the end: no token holds a zero. */
#ifndef BASE_PARSE_JSON_TOKEN_H
#define BASE_PARSE_JSON_TOKEN_H

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    JSON_PADDING = 16
};

/* The result of a scan. */
struct json_token {
    const char *end;   /* just after the token, or at its first bad byte */
    const char *error; /* NULL if the token is valid */
};

typedef signed char byte_vector __attribute__((vector_size(JSON_PADDING)));

static inline byte_vector byte_vector_load(const char *at)
{
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Returns the index of the first lane in which a comparison held, or the number of lanes. */
static inline size_t byte_vector_first(byte_vector matches)
{
#ifdef __SSE2__
    return (size_t)__builtin_ctz((unsigned)_mm_movemask_epi8((__m128i)matches) | 1U << 16);
#else
    uint64_t halves[2];
    memcpy(halves, &matches, sizeof halves);
    if (halves[0])
        return (size_t)__builtin_ctzll(le64toh(halves[0])) / 8;
    return halves[1] ? 8 + (size_t)__builtin_ctzll(le64toh(halves[1])) / 8 : 16;
#endif
}

/* Returns the first byte that is a quote, a backslash, a control character or not ASCII. */
static inline const char *json_skip_plain_text(const char *at)
{
    for (;; at += sizeof(byte_vector)) {
        byte_vector bytes = byte_vector_load(at);
        size_t plain = byte_vector_first((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (plain < sizeof bytes)
            return at + plain;
    }
}

/* Returns the first byte that is not white space, and adds the newlines before it to `line`. */
static inline const char *json_skip_space(const char *at, uint32_t *line)
{
    while (__builtin_expect((unsigned char)*at <= ' ', 0)) {
        if (*at == '\n') {
            ++*line;
            size_t indent;
            for (at++; (indent = byte_vector_first(byte_vector_load(at) != ' ')) == JSON_PADDING;)
                at += JSON_PADDING;
            at += indent;
        } else if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            at++;
        } else {
            break;
        }
    }
    return at;
}

/* Scans the rest of a string, from anywhere after its opening quote. */
struct json_token json_scan_string(const char *at);
/* Scans a number, true, false or null. A number may have any size. */
struct json_token json_scan_unquoted(const char *at);
/* Decodes the escapes in what lies between the quotes of a valid string, and returns the new
 * length, which is never greater. As in Go, half of a surrogate pair becomes U+FFFD. */
size_t json_unescape(char *out, const char *text, size_t length);

#endif
