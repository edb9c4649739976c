/* The rows of a table in CSV, as programs and spreadsheets save it. */
#ifndef BASE_PARSE_CSV_ROWS_H
#define BASE_PARSE_CSV_ROWS_H

#include "base/util/text.h"

struct row {
    const char *const *cells; /* without the spaces around them */
    size_t count, line;
    char separator;
};

struct csv_sink {
    /* Whether a cell could be the name of a column. The heading is the first line with two, or
     * with nothing but one. */
    bool (*is_heading)(void *context, const char *cell, size_t length);
    /* For the heading, and each row after it that is not empty. The row is lent. */
    stow_status (*row)(void *context, const struct row *row);
    void *context;
    stow_error *err;
};

/* The heading tells whether commas, semicolons, tabs or bars separate the cells. STOW_ENOENT, with
 * no message, if there is none. `text` ends with a NUL, and has no other. */
stow_status csv_read_rows(const char *name, const char *text, const struct csv_sink *sink);

/* Where the next line begins. Lines end with LF, CRLF or CR. */
static inline const char *csv_next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    return text + (text[0] == '\r' && text[1] == '\n' ? 2 : *text != '\0');
}

#endif
