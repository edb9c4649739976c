/* Implements json_token.h. */
#include "base/parse/json_token.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

static struct json_token scan_escape(const char *at)
{
    if (*at == '"' || memchr(escape_letters, *at, sizeof escape_letters - 1))
        return (struct json_token){at + 1};
    if (*at != 'u')
        return (struct json_token){at, "a backslash in a string begins no known escape"};
    for (size_t i = 1; i <= 4; i++)
        if (!isxdigit((unsigned char)at[i]))
            return (struct json_token){at + i, "\\u needs four hexadecimal digits"};
    return (struct json_token){at + 5};
}

/* Checks that a leading byte of UTF-8 has as many continuation bytes as it announces. */
static struct json_token scan_multibyte(const char *at)
{
    static const char error[] = "a string is not UTF-8";
    unsigned char lead = (unsigned char)*at;
    if (lead < 0xC0 || lead >= 0xF8)
        return (struct json_token){at, error};
    size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xC0) != 0x80)
            return (struct json_token){at + i, error};
    return (struct json_token){at + length};
}

struct json_token json_scan_string(const char *at)
{
    struct json_token part = {at};
    while (!part.error) {
        at = json_skip_plain_text(part.end);
        if (*at == '"')
            return (struct json_token){at + 1};
        if ((unsigned char)*at < ' ')
            return (struct json_token){
                at, "a string holds a line break or a control character; is a quote missing?"};
        part = *at == '\\' ? scan_escape(at + 1) : scan_multibyte(at);
    }
    return part;
}

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline struct json_token scan_digits(const char *at)
{
    if (!is_digit(*at))
        return (struct json_token){at, "a number lacks a digit"};
    while (is_digit(*at))
        at++;
    return (struct json_token){at};
}

static struct json_token scan_number(const char *at)
{
    at += *at == '-';
    struct json_token token = *at == '0' ? (struct json_token){at + 1} : scan_digits(at);
    if (!token.error && *token.end == '.')
        token = scan_digits(token.end + 1);
    if (!token.error && (*token.end == 'e' || *token.end == 'E'))
        token = scan_digits(token.end + 1 + (token.end[1] == '+' || token.end[1] == '-'));
    return token;
}

struct json_token json_scan_unquoted(const char *at)
{
    if (is_digit(*at) || *at == '-')
        return scan_number(at);
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    while (*word && *at == *word)
        at++, word++;
    return (struct json_token){at, *word ? "expected a value, such as text in quotes" : NULL};
}

static uint32_t read_code_unit(const char *escape)
{
    char digits[5] = {0};
    memcpy(digits, escape + 2, 4);
    return (uint32_t)strtoul(digits, NULL, 16);
}

/* Reads the \u escape at `*at`, or the two of a surrogate pair, and moves past it. */
static uint32_t read_code_point(const char **at)
{
    uint32_t high = read_code_unit(*at);
    *at += 6;
    if (high < 0xD800 || high > 0xDFFF)
        return high;
    uint32_t low = (*at)[0] == '\\' && (*at)[1] == 'u' ? read_code_unit(*at) : 0;
    if (high > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return 0xFFFD;
    *at += 6;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

static char *write_utf8(char *out, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xC0, 0xE0, 0xF0};
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return out;
}

size_t json_unescape(char *out, const char *text, size_t length)
{
    char *next = out;
    for (const char *end = text + length; text < end;) {
        if (*text != '\\') {
            *next++ = *text++;
        } else if (text[1] == 'u') {
            next = write_utf8(next, read_code_point(&text));
        } else {
            *next++ = escaped_bytes[strchr(escape_letters, text[1]) - escape_letters];
            text += 2;
        }
    }
    return (size_t)(next - out);
}
