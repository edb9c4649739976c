/* Implements csv_rows.h on libcsv. */
#include "base/parse/csv_rows.h"

#include <csv.h>

enum {
    LAST_HEADING_LINE = 100
};

struct parse {
    const struct csv_sink *sink;
    struct arena arena;
    VEC(const char *) cells;
    struct row row;
    bool has_text;
    stow_status status;
};

/* Returns the separator of a heading, or 0 if the line is not one. */
static char separator_of(const struct csv_sink *sink, const char *line)
{
    for (const char *separator = ",;\t|"; *separator; separator++) {
        const char ends[] = {*separator, '\r', '\n', '\0'};
        size_t names = 0;
        for (const char *cell = line; cell;) {
            size_t length = strcspn(cell, ends);
            names += sink->is_heading(sink->context, cell, length);
            cell = cell[length] == *separator ? cell + length + 1 : NULL;
        }
        if (names >= 2)
            return *separator;
    }
    return sink->is_heading(sink->context, line, strcspn(line, "\r\n")) ? ',' : 0;
}

static void on_cell(void *bytes, size_t length, void *context)
{
    struct parse *p = context;
    const char *cell = length ? bytes : "";
    for (; length && *cell == ' '; length--)
        cell++;
    while (length && cell[length - 1] == ' ')
        length--;
    p->has_text |= length > 0;
    must_push(&p->cells, must_copy(&p->arena, cell, length));
}

static void on_row(int end, void *context)
{
    (void)end;
    struct parse *p = context;
    p->row.cells = p->cells.at;
    p->row.count = p->cells.count;
    if (p->has_text && p->status == STOW_OK)
        p->status = p->sink->row(p->sink->context, &p->row);
    p->has_text = false;
    p->cells.count = p->row.line = 0;
    arena_reset(&p->arena);
}

stow_status csv_read_rows(const char *name, const char *text, const struct csv_sink *sink)
{
    struct parse p = {sink};
    size_t line = 1;
    for (; !(p.row.separator = separator_of(sink, text)); line++, text = csv_next_line(text))
        if (line == LAST_HEADING_LINE)
            return STOW_ENOENT;
    struct csv_parser parser;
    must_have_memory(csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL) == 0);
    csv_set_delim(&parser, (unsigned char)p.row.separator);
    bool is_valid = true;
    for (const char *next; is_valid && p.status == STOW_OK && *text; text = next, line++) {
        size_t length = (size_t)((next = csv_next_line(text)) - text);
        p.row.line = p.row.line ? p.row.line : line;
        is_valid = csv_parse(&parser, text, length, on_cell, on_row, &p) == length;
    }
    if (p.status == STOW_OK && !(is_valid && csv_fini(&parser, on_cell, on_row, &p) == 0))
        p.status = error_set(
            sink->err, STOW_EINVAL,
            "%s:%zu: a quote is out of place or never closed; in a quoted cell, write it twice",
            name, p.row.line);
    csv_free(&parser);
    vec_free(&p.cells);
    arena_free(&p.arena);
    return p.status;
}
