/* Shows the progress of long work in one line on standard error. The process has only one such
 * line. */
#ifndef BASE_OUTPUT_PROGRESS_H
#define BASE_OUTPUT_PROGRESS_H

#include <stdbool.h>

/* Returns whether standard error is a terminal that can write over a line. */
bool progress_begin(void);
/* Updates the line. It draws nothing in the first half second, and then at most ten times a second.
 * `subject` is the user's text, which is shortened to leave space for what `format` gives. */
__attribute__((format(printf, 3, 4))) void progress_show(const char *verb, const char *subject,
                                                         const char *format, ...);
/* Erases the line, if there is one. */
void progress_end(void);

#endif
