/* Writes any text so that Markdown shows it as it is. GitHub and GitLab find mentions, issue
 * numbers, commits and addresses even in escaped text, but never in code. So each word that is not
 * a plain word or a plain number is written as code. */
#ifndef BASE_OUTPUT_MARKDOWN_TEXT_H
#define BASE_OUTPUT_MARKDOWN_TEXT_H

#include "base/util/text.h"

/* Appends the text on one line, and cuts it short if it is very long. */
void markdown_add_text(struct text *out, const char *text, bool is_in_table);

#endif
