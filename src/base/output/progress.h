/* One line on standard error that tells how long work is going. There is one for the process. */
#ifndef BASE_OUTPUT_PROGRESS_H
#define BASE_OUTPUT_PROGRESS_H

#include <stdbool.h>

/* Returns whether standard error is a terminal that can write over a line. */
bool progress_begin(void);
/* Draws nothing in the first half second, and then at most ten times a second. `subject` is the
 * user's text, which is cut to leave room for what `format` gives. */
__attribute__((format(printf, 3, 4))) void progress_show(const char *verb, const char *subject,
                                                         const char *format, ...);
/* Erases the line, if there is one. */
void progress_end(void);

#endif
