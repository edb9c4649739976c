/* Text for people. Everything that came from input goes out through here, so that no control
 * character reaches a terminal. */
#ifndef BASE_OUTPUT_TERMINAL_H
#define BASE_OUTPUT_TERMINAL_H

#include "base/util/text.h"

#include <stdio.h>

enum tone {
    PLAIN,
    BOLD,
    FAINT,
    GOOD,
    BAD,
    UNSURE,
};

/* For a class in HTML. */
const char *tone_name(enum tone tone);

struct terminal {
    FILE *file;
    size_t width;
    bool has_colour;
    struct text *markup; /* if it is set, paragraphs and tables go there instead, as HTML */
};

/* Colour only on a terminal, and not with NO_COLOR. The width is the terminal's, or COLUMNS. */
struct terminal terminal_open(FILE *file);

/* If `text` begins with a character that controls or reorders a display, its length in bytes. */
size_t control_length(const char *text, size_t length, unsigned *code);

/* The columns that the text takes once its control characters are spelled out. */
size_t terminal_measure(const char *text);
/* Writes at most `room` columns, with "..." in the middle of a text that is longer. */
void terminal_put(const struct terminal *terminal, enum tone tone, const char *text, size_t room);
/* A paragraph, wrapped at spaces, with every line indented. */
void terminal_say(const struct terminal *terminal, enum tone tone, size_t indent,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* One line to be copied, however long. */
void terminal_show(const struct terminal *terminal, size_t indent, const char *text);
void terminal_blank_line(const struct terminal *terminal);

#endif
