/* Reads the rows of a CSV table, as programs and spreadsheets save it. */
#ifndef BASE_PARSE_CSV_ROWS_H
#define BASE_PARSE_CSV_ROWS_H

#include "base/util/text.h"

struct row {
    const char *const *cells; /* without the spaces around them */
    size_t count, line;
    char separator;
};

struct csv_sink {
    /* Returns whether a cell could be the name of a column. The heading is the first line that has
     * two such cells, or that consists of one. */
    bool (*is_heading)(void *context, const char *cell, size_t length);
    /* Is called for the heading, and for each later row that is not empty. The row is valid only
     * during the call. */
    stow_status (*row)(void *context, const struct row *row);
    void *context;
    stow_error *err;
};

/* Reads a table. Its heading shows whether commas, semicolons, tabs or bars separate the cells.
 * Returns STOW_ENOENT, with no message, if there is no heading. `text` must hold no NUL but its
 * last. */
stow_status csv_read_rows(const char *name, const char *text, const struct csv_sink *sink);

/* Returns the start of the next line. Lines end with LF, CRLF or CR. */
static inline const char *csv_next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    return text + (text[0] == '\r' && text[1] == '\n' ? 2 : *text != '\0');
}

#endif
