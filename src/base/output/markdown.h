/* Writes a document as GitHub's Markdown, to be a comment on a pull request. What is long or minor
 * is folded, and what would make the comment too large is left out. */
#ifndef BASE_OUTPUT_MARKDOWN_H
#define BASE_OUTPUT_MARKDOWN_H

#include "base/output/document.h"

enum {
    /* GitHub takes 65,536 characters, and a pipeline may add a few lines of its own. */
    MARKDOWN_MAX_BYTES = 60000,
    MARKDOWN_MAX_ITEMS = 128, /* in one list or table */
};

/* Returns the comment, for the caller to free. */
struct text markdown_write(const char *headline, const struct document *document);

#endif
