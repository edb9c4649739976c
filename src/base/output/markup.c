/* Implements markup.h. */
#include "base/output/markup.h"

#include "base/output/control_chars.h"

void markup_add(struct text *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        unsigned code = 0xfffe;
        size_t length = control_length(text, (size_t)(end - text), &code);
        if (text_begins(text, "\xef\xbf\xbe") ||
            text_begins(text, "\xef\xbf\xbf")) { /* XML forbids these two */
            code = 0xfffe + ((unsigned char)text[2] & 1U);
            length = 3;
        }
        if (length)
            text_add(out, "\\u%04x", code);
        else if (strchr("<>&\"'", *text))
            text_add(out, "&#%d;", *text);
        else
            text_append(out, text, 1);
        text += length ? length : 1;
    }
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
