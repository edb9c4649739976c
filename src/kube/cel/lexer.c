/* Implements the lexical rules of cel-go's CEL.g4. */
#include "kube/cel/lexer.h"

#include <ctype.h>
#include <math.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *skip_space(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n\f");
        if (!text_begins(at, "//"))
            return at;
        at += strcspn(at, "\n");
    }
}

/* Returns a number past UINT64_MAX if the digits are too many. */
static cel_integer value_of_digits(const char *at, size_t length, int base)
{
    cel_integer number = 0;
    for (size_t i = 0; i < length && number <= UINT64_MAX; i++)
        number = number * base + (is_digit(at[i]) ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return number;
}

static const char *skip_fraction_and_exponent(const char *at)
{
    if (*at == '.' && is_digit(at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    if (*at != 'e' && *at != 'E')
        return at;
    const char *digits = at + 1 + (at[1] == '+' || at[1] == '-');
    return is_digit(*digits) ? digits + strspn(digits, DIGITS) : at;
}

static const char *read_number(struct cel_tree *tree, const char *at, struct cel_value *out)
{
    bool hex = text_begins(at, "0x") && isxdigit((unsigned char)at[2]);
    const char *digits = hex ? at + 2 : at;
    size_t length = strspn(digits, hex ? HEX_DIGITS : DIGITS);
    const char *end = hex ? digits + length : skip_fraction_and_exponent(digits + length);
    bool fits;
    if (end != digits + length) {
        *out = cel_double(strtod(at, NULL));
        fits = !isinf(out->real);
    } else {
        bool is_unsigned = *end == 'u' || *end == 'U';
        *out = cel_number(is_unsigned ? KIND_UINT : KIND_INT,
                          value_of_digits(digits, length, hex ? 16 : 10));
        fits = out->number <= (is_unsigned ? UINT64_MAX : (uint64_t)INT64_MAX + 1);
        end += is_unsigned;
    }
    if (!fits)
        cel_refuse(tree, at, "the number is too large");
    return end;
}

static void add_utf8(struct text *text, uint32_t code)
{
    static const unsigned char first_bits[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text_append(text, &(char){(char)(first_bits[more] | code >> 6 * more)}, 1);
    while (more--)
        text_append(text, &(char){(char)(0x80 | (code >> 6 * more & 0x3f))}, 1);
}

/* `at` is just past the backslash. */
static const char *read_escape(struct cel_tree *tree, const char *at, struct text *text)
{
    static const char letters[] = "abfnrtv\\'\"`?", meanings[] = "\a\b\f\n\r\t\v\\'\"`?";
    if (*at && strchr(letters, *at)) {
        text_append(text, &meanings[strchr(letters, *at) - letters], 1);
        return at + 1;
    }
    bool octal = *at >= '0' && *at <= '3';
    size_t length = octal ? 3 : *at == 'U' ? 8 : *at == 'u' ? 4 : (*at | 0x20) == 'x' ? 2 : 0;
    const char *digits = at + !octal;
    if (!length || strspn(digits, octal ? "01234567" : HEX_DIGITS) < length) {
        cel_refuse(tree, at - 1, "invalid escape sequence");
        return at;
    }
    cel_integer code = value_of_digits(digits, length, octal ? 8 : 16);
    if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        cel_give_up(tree, "an escape that is a NUL or no character");
    else
        add_utf8(text, (uint32_t)code);
    return digits + length;
}

/* `start` is at the first quote. */
static const char *read_string(struct cel_tree *tree, const char *start, bool raw,
                               struct cel_value *out)
{
    size_t quotes = start[1] == *start && start[2] == *start ? 3 : 1;
    struct text text = {0};
    const char *at = start + quotes;
    while (!cel_stopped(tree) && strncmp(at, start, quotes) != 0) {
        if (!*at || (quotes == 1 && (*at == '\n' || *at == '\r'))) {
            cel_refuse(tree, start, "the string has no closing quote");
        } else if (*at == '\\' && !raw) {
            at = read_escape(tree, at + 1, &text);
        } else {
            text_append(&text, *at == '\r' ? "\n" : at, 1);
            at += text_begins(at, "\r\n") ? 2 : 1;
        }
    }
    *out = cel_text(KIND_STRING, must_copy(&tree->constants.arena, text_view(&text), text.count));
    vec_free(&text);
    return cel_stopped(tree) ? at : at + quotes;
}

static const char *read_word(struct cel_token *token)
{
    size_t length =
        strspn(token->at, DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (length == 4 && text_begins(token->at, "null"))
        token->value.kind = KIND_NULL;
    else if (text_begins(token->at, length == 4 ? "true" : "false") && length <= 5)
        token->value = cel_bool(length == 4);
    else
        token->kind = length == 2 && text_begins(token->at, "in") ? TOKEN_SYMBOL : TOKEN_NAME;
    return token->at + length;
}

static const char *read_symbol(struct cel_tree *tree, const char *at)
{
    if ((strchr("=!<>", *at) && at[1] == '=') || (strchr("&|", *at) && at[1] == *at))
        return at + 2;
    if (*at == '`')
        cel_give_up(tree, "a name in backquotes");
    else if (!strchr("<>[]{}().,-!?:+*/%", *at))
        cel_refuse(tree, at, "unexpected character");
    return at + 1;
}

struct cel_token cel_next_token(struct cel_tree *tree, const char *at)
{
    at = skip_space(at);
    struct cel_token token = {TOKEN_LITERAL, at}, none = {TOKEN_END, at};
    if (!*at || cel_stopped(tree))
        return none;
    bool bytes = *at == 'b' || *at == 'B', raw = at[bytes] == 'r' || at[bytes] == 'R';
    const char *quote = at + bytes + raw, *end;
    if (*quote == '"' || *quote == '\'') {
        token.kind = bytes ? TOKEN_BYTES : TOKEN_LITERAL;
        end = read_string(tree, quote, raw, &token.value);
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        end = read_number(tree, at, &token.value);
    } else if (*at == '_' || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z')) {
        end = read_word(&token);
    } else {
        token.kind = TOKEN_SYMBOL;
        end = read_symbol(tree, at);
    }
    token.length = (size_t)(end - at);
    return cel_stopped(tree) ? none : token;
}
