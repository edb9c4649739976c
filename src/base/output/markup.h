/* Writes text into HTML, SVG and other XML. All text that came from the input must go through here,
 * to be escaped. */
#ifndef BASE_OUTPUT_MARKUP_H
#define BASE_OUTPUT_MARKUP_H

#include "base/util/text.h"

/* Appends text with escapes in place of its control characters, and of bytes that are not UTF-8. */
void markup_add_visible(struct text *out, const char *text);
/* Does the same, so that the text is also safe in an element and in a quoted attribute. */
void markup_add(struct text *out, const char *text);
/* Appends an element that holds `text`. `open` is the tag's name and attributes, and is not
 * escaped. */
void markup_element(struct text *out, const char *open, const char *text);
/* Begins a plain page for tables and charts, up to its heading. The page runs no script. */
void markup_begin_report(struct text *out, const char *title);

#endif
