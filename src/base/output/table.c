/* Implements table.h. */
#include "base/output/table.h"

#include "base/output/document.h"

enum {
    GAP = 2,
    NARROWEST_COLUMN = 12,
};

void table_cell(struct text_table *table, enum tone tone, const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    must_push(&table->cells, (struct cell){text.at, tone});
}

void table_cell_sample(struct text_table *table, enum tone tone, const struct name_sample *names,
                       size_t width)
{
    struct text text = {0};
    sample_write(names, width, &text);
    must_push(&table->cells, (struct cell){text.at, tone});
}

struct text_table table_with(const char *headings)
{
    struct text_table table = {0};
    for (; *headings; table.column_count++) {
        size_t length = strcspn(headings, "\t");
        table_cell(&table, BOLD, "%.*s", (int)length, headings);
        headings += length + (headings[length] == '\t');
    }
    return table;
}

static void narrow_to(size_t *widths, size_t count, size_t width)
{
    size_t total = GAP * (count - 1);
    for (size_t i = 0; i < count; i++)
        total += widths[i];
    for (; total > width; total--) {
        size_t widest = 0;
        for (size_t i = 1; i < count; i++)
            widest = widths[i] >= widths[widest] ? i : widest;
        if (widths[widest] <= NARROWEST_COLUMN)
            return;
        widths[widest]--;
    }
}

static void print_row(const struct terminal *terminal, const struct cell *cells,
                      const size_t *widths, size_t count)
{
    while (count && !*cells[count - 1].text)
        count--;
    for (size_t i = 0; i < count; i++) {
        size_t columns = terminal_measure(cells[i].text);
        terminal_put(terminal, cells[i].tone, cells[i].text, widths[i]);
        if (i + 1 < count)
            (void)fprintf(terminal->file, "%*s",
                          (int)(GAP + (columns < widths[i] ? widths[i] - columns : 0)), "");
    }
    terminal_blank_line(terminal);
}

void table_print(const struct text_table *table, const struct terminal *terminal, bool fit)
{
    size_t count = table->column_count, *widths = must_array(count, size_t);
    EACH_IN (i, &table->cells) {
        size_t columns = terminal_measure(table->cells.at[i].text);
        widths[i % count] = columns > widths[i % count] ? columns : widths[i % count];
    }
    if (fit)
        narrow_to(widths, count, terminal->width);
    for (size_t i = 0; i < table->cells.count; i += count)
        print_row(terminal, &table->cells.at[i], widths, count);
    free(widths);
}

void table_finish(struct text_table *table, const struct terminal *terminal, bool fit)
{
    bool has_rows = table->cells.count > table->column_count;
    if (has_rows && terminal->markup) {
        document_add(terminal->markup, (struct block){BLOCK_TABLE, .table = *table});
        *table = (struct text_table){0};
    } else if (has_rows) {
        table_print(table, terminal, fit);
    }
    table_free(table);
}
