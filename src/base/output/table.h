/* A table that is printed to fit its terminal, or kept in a document. The first row is the
 * heading, and cells are added from left to right. */
#ifndef BASE_OUTPUT_TABLE_H
#define BASE_OUTPUT_TABLE_H

#include "base/output/grouping.h"
#include "base/output/terminal.h"

struct text_table {
    size_t column_count;
    VEC(struct cell) cells;
};

struct cell {
    char *text;
    enum tone tone;
};

void table_cell(struct text_table *table, enum tone tone, const char *format, ...)
    PRINTF_LIKE(3, 4);
void table_cell_sample(struct text_table *table, enum tone tone, const struct name_sample *names,
                       size_t width);
/* Starts a table from headings that are separated by tabs. */
struct text_table table_with(const char *headings);
/* Prints the table, if it has any rows, and frees it. With `fit`, the widest columns are shortened
 * to fit the terminal. */
void table_finish(struct text_table *table, const struct terminal *terminal, bool fit);
/* Prints the table to a terminal's file, and keeps it. */
void table_print(const struct text_table *table, const struct terminal *terminal, bool fit);

static inline void table_free(struct text_table *table)
{
    EACH_IN (i, &table->cells)
        free(table->cells.at[i].text);
    vec_free(&table->cells);
}

#endif
