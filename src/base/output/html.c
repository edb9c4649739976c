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

/* Commands in a row share one element, so that they can be copied together. */
static void add_line(struct text *out, const struct block *block, bool follows_command,
                     bool precedes_command)
{
    bool is_command = block->kind == BLOCK_COMMAND;
    const char *tag = is_command ? "pre" : block_is_heading(block) ? "h3" : "p";
    if (!is_command || !follows_command)
        text_add(out, "<%s class=\"%s in%zu\">", tag, tone_name(block->tone), block->indent);
    markup_add(out, block->text);
    if (!is_command || !precedes_command)
        text_add(out, "</%s>", tag);
    text_add(out, "\n");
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
                add_line(out, block, block > section->blocks.at && block[-1].kind == BLOCK_COMMAND,
                         block + 1 < section->blocks.at + section->blocks.count &&
                             block[1].kind == BLOCK_COMMAND);
        }
    }
}
