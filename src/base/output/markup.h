/* Text in SVG and HTML. Everything that came from input goes in through here. */
#ifndef BASE_OUTPUT_MARKUP_H
#define BASE_OUTPUT_MARKUP_H

#include "base/util/text.h"

/* Safe in an element and in a quoted attribute. Control characters are spelled out. */
void markup_add(struct text *out, const char *text);
/* `open` is a tag's name and attributes, and is not escaped. */
void markup_element(struct text *out, const char *open, const char *text);
/* A plain page for tables and charts, up to its heading. It runs no script. */
void markup_begin_report(struct text *out, const char *title);

#endif
