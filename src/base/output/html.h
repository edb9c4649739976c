/* Writes a document as HTML. */
#ifndef BASE_OUTPUT_HTML_H
#define BASE_OUTPUT_HTML_H

#include "base/output/document.h"

/* Appends the blocks of the sections that have this role. An element's classes name the
 * tone and the indent, as in "bad in2". */
void html_add_document(struct text *out, const struct document *document, enum section_role role);

#endif
