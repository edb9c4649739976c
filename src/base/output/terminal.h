/* Prints text for people to read, on a terminal or into a document. All text that came from the
 * input must go through here, so that no control character reaches a terminal. */
#ifndef BASE_OUTPUT_TERMINAL_H
#define BASE_OUTPUT_TERMINAL_H

#include "base/util/text.h"

#include <stdio.h>

/* The style of a text: its weight, or its colour. */
enum tone {
    PLAIN,
    BOLD,
    FAINT,
    GOOD,
    BAD,
    UNSURE,
};

/* Returns the name of the tone's class in HTML. */
const char *tone_name(enum tone tone);

struct terminal {
    FILE *file;
    size_t width;
    bool has_colour;
    /* If this is set, the output is kept here to be written as markup, and `file` gets none. */
    struct document *markup;
};

/* Opens a file for printing. Colour is used only on a terminal, and not if NO_COLOR is set. The
 * width is COLUMNS, or else the terminal's own. */
struct terminal terminal_open(FILE *file);

/* Returns how many columns the text takes once its control characters are escaped. */
size_t terminal_measure(const char *text);
/* Writes at most `width` columns, with "..." in the middle of a text that is longer. */
void terminal_put(const struct terminal *terminal, enum tone tone, const char *text, size_t width);
/* Prints a paragraph, wrapped at spaces, with every line indented. */
void terminal_say(const struct terminal *terminal, enum tone tone, size_t indent,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* Prints one line that the user may copy, so it is never wrapped. */
void terminal_show(const struct terminal *terminal, size_t indent, const char *text);
void terminal_blank_line(const struct terminal *terminal);
/* Prints a blank line before something that a short report folds away under `title`. The title must
 * not come from the input, and must outlive the output. */
void terminal_begin_details(const struct terminal *terminal, const char *title);

#endif
