/* Implements markdown_text.h. */
#include "base/output/markdown_text.h"

#include "base/output/markup.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    MAX_TEXT_BYTES = 2000,
    SHORTEST_COMMIT = 7, /* hexadecimal digits */
};

static bool may_name_commit(const char *word, size_t length)
{
    for (size_t at = 0; at < length; at++)
        if (strspn(word + at, DIGITS "abcdefABCDEF") >= SHORTEST_COMMIT)
            return true;
    return false;
}

/* Plain words are such as "pod's", "add-on" and "node(s)". Plain numbers are such as "0/4", "1.5Gi"
 * and "80%". */
static bool is_plain(const char *word, size_t length)
{
    size_t plain = 0;
    if (strspn(word, LETTERS)) {
        plain = strspn(word, LETTERS "-'()");
    } else if (strspn(word, DIGITS)) {
        plain = strspn(word, DIGITS "./");
        plain += word[plain] == '%' || word[plain] == '+' ? 1 : strspn(word + plain, LETTERS);
    } else if (text_begins(word, "→")) {
        plain = strlen("→");
    }
    return plain >= length && !may_name_commit(word, length);
}

/* Backticks are escaped outside the code, since parsers limit the length of a delimiter. */
static void add_code(struct text *out, const char *word, size_t length, bool is_in_table)
{
    bool is_open = false;
    for (size_t at = 0; at < length; at++) {
        if (is_open == (word[at] == '`')) {
            text_append(out, "`", 1);
            is_open = !is_open;
        }
        if (word[at] == '`' || (word[at] == '|' && is_in_table))
            text_append(out, "\\", 1);
        text_append(out, word + at, 1);
    }
    if (is_open)
        text_append(out, "`", 1);
}

/* The punctuation around a word stays outside the code. None of it is markup beside a space. */
static void add_word(struct text *out, const char *word, size_t length, bool is_in_table)
{
    size_t begin = strspn(word, "(\""), end = length;
    bool has_bracket = memchr(word + begin, '(', length - begin);
    while (end > begin && strchr(has_bracket ? ".,:;\"" : ".,:;\")", word[end - 1]))
        end--;
    text_append(out, word, begin);
    if (end == begin + 1 && word[begin] == '-')
        text_add(out, "\\-");
    else if (is_plain(word + begin, end - begin))
        text_append(out, word + begin, end - begin);
    else
        add_code(out, word + begin, end - begin, is_in_table);
    text_append(out, word + end, length - end);
}

void markdown_add_text(struct text *out, const char *text, bool is_in_table)
{
    struct text line = {0};
    markup_add_visible(&line, text);
    if (line.count > MAX_TEXT_BYTES) {
        line.count = text_clip(line.at, MAX_TEXT_BYTES);
        text_add(&line, " ...");
    }
    const char *at = text_view(&line);
    for (; *at == ' '; at++)
        text_add(out, "&nbsp;");
    size_t digits = strspn(at, DIGITS);
    if (digits && digits < SHORTEST_COMMIT && (at[digits] == '.' || at[digits] == ')') &&
        (at[digits + 1] == ' ' || !at[digits + 1])) { /* this would begin a numbered list */
        text_add(out, "%.*s\\", (int)digits, at);
        at += digits;
    }
    while (*at) {
        size_t length = strcspn(at, " ");
        add_word(out, at, length, is_in_table);
        at += length + strspn(at + length, " ");
        if (*at)
            text_append(out, " ", 1);
    }
    vec_free(&line);
}
