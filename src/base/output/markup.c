/* Implements markup.h. */
#include "base/output/markup.h"

#include "base/output/control_chars.h"

/* Returns the length of the character that `text` begins with, or 0 if it is not UTF-8. */
static size_t character_length(const unsigned char *text)
{
    if (*text < 0x80)
        return 1;
    size_t length = *text < 0xc2 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : *text < 0xf5 ? 4 : 0;
    for (size_t i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    bool is_overlong = (*text == 0xe0 && text[1] < 0xa0) || (*text == 0xf0 && text[1] < 0x90);
    return is_overlong || (*text == 0xf4 && text[1] >= 0x90) ? 0 : length;
}

/* `reserved` lists the characters to write as references. */
static void add_escaped(struct text *out, const char *text, const char *reserved)
{
    for (size_t length; *text; text += length ? length : 1) {
        unsigned code;
        length = character_length((const unsigned char *)text);
        if (!length)
            text_add(out, "\\x%02x", (unsigned char)*text);
        else if (control_length(text, length, &code))
            text_add(out, "\\u%04x", code);
        else if (text_begins(text, "\xef\xbf\xbe") || text_begins(text, "\xef\xbf\xbf"))
            text_add(out, "\\u%04x", 0xfffe + ((unsigned char)text[2] & 1U)); /* XML forbids them */
        else if (strchr(reserved, *text))
            text_add(out, "&#%d;", *text);
        else
            text_append(out, text, length);
    }
}

void markup_add_visible(struct text *out, const char *text)
{
    add_escaped(out, text, "");
}

void markup_add(struct text *out, const char *text)
{
    add_escaped(out, text, "<>&\"'");
}

void markup_element(struct text *out, const char *open, const char *text)
{
    text_add(out, "<%s>", open);
    markup_add(out, text);
    text_add(out, "</%.*s>\n", (int)strcspn(open, " "), open);
}

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src "
    "'unsafe-inline'\">\n"
    "<style>\n"
    "body{font:15px/1.45 sans-serif;max-width:62em;margin:2em auto;padding:0 "
    "1em;color:#222;background:#fff}\n"
    "table{border-collapse:collapse;margin:1em 0;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.25em .7em;text-align:right;border-bottom:1px solid #ddd}\n"
    "th{font-size:80%}th:first-child,td:first-child{text-align:left}\n"
    "svg{max-width:100%;height:auto}pre{overflow-x:auto}.bad{color:#b03a00;font-weight:bold}\n"
    "</style>\n";

void markup_begin_report(struct text *out, const char *title)
{
    text_add(out, "%s", head);
    markup_element(out, "title", title);
    markup_element(out, "h1", title);
}
