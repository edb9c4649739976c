/* Implements html.h. */
#include "base/output/html.h"

#include "base/output/markup.h"

static void add_table(struct text *out, const struct text_table *table)
{
    text_add(out, "<table>\n");
    EACH_IN (i, &table->cells) {
        assert(table->column_count);
        char open[32];
        (void)snprintf(open, sizeof open, "%s class=\"%s\"", i < table->column_count ? "th" : "td",
                       tone_name(table->cells.at[i].tone));
        text_add(out, "%s", i % table->column_count ? "" : "<tr>");
        markup_element(out, open, table->cells.at[i].text);
    }
    text_add(out, "</table>\n");
}

static void add_line(struct text *out, const struct block *block)
{
    const char *tag = block->kind == BLOCK_COMMAND ? "pre" : block_is_heading(block) ? "h3" : "p";
    char open[64];
    (void)snprintf(open, sizeof open, "%s class=\"%s in%zu\"", tag, tone_name(block->tone),
                   block->indent);
    markup_element(out, open, block->text);
}

void html_add_document(struct text *out, const struct document *document, enum section_role role)
{
    EACH_OF (const struct section, section, document->sections.at, document->sections.count) {
        if (section->role != role)
            continue;
        EACH_OF (const struct block, block, section->blocks.at, section->blocks.count) {
            if (block->kind == BLOCK_TABLE)
                add_table(out, &block->table);
            else
                add_line(out, block);
        }
    }
}
