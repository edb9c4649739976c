#include "report/markup.h"

#include "report/terminal.h"

void markup_add(struct text *out, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        unsigned code = 0xfffe;
        size_t length = control_length(text, (size_t)(end - text), &code);
        if (text_begins(text, "\xef\xbf\xbe") ||
            text_begins(text, "\xef\xbf\xbf")) { /* not in XML */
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
