/* Formats the result tree and the boxed tables, both as plain text and as HTML. */
#include "eval/live/result_tree.h"

#include "base/output/folder.h"
#include "base/output/markup.h"

void result_tree_add(struct result_tree *tree, int depth, const char *name, const char *description)
{
    must_push(&tree->entries, (struct result_entry){depth, arena_format(&tree->arena, "%s", name),
                                                    arena_format(&tree->arena, "%s",
                                                                 description ? description : "")});
}

void result_tree_fail(struct result_tree *tree, int depth, const char *name, const char *why)
{
    result_tree_add(tree, depth, name, why);
    for (size_t i = tree->entries.count; i-- && depth >= 0;) {
        tree->entries.at[i].failed |= tree->entries.at[i].depth == depth;
        depth -= tree->entries.at[i].depth == depth;
    }
}

void result_tree_add_text(struct result_tree *tree, int depth, const char *name, const char *file,
                          const struct text *content)
{
    if (folder_save(tree->report->folder, file, content, &tree->error) == STOW_OK)
        result_tree_add(tree, depth, name,
                        arena_format(&tree->arena, "%s/%s", tree->report->folder, file));
    else
        result_tree_fail(tree, depth, name, tree->error.message);
}

void result_tree_add_chart(struct result_tree *tree, int depth, const char *name, const char *file,
                           const struct chart *chart)
{
    struct text svg = {0};
    chart_lines(&svg, chart);
    markup_element(&tree->report->markup, "h2", file);
    text_add(&tree->report->markup, "%s", svg.at);
    result_tree_add_text(tree, depth, name, file, &svg);
    vec_free(&svg);
}

/* Appends text with its control characters escaped. */
static void add_plain(struct text *out, const char *text)
{
    struct text spelled = {0};
    FILE *file = must(open_memstream(&spelled.at, &spelled.count));
    terminal_put(&(struct terminal){file}, PLAIN, text, SIZE_MAX);
    must_have_memory(fclose(file) == 0);
    text_add(out, "%s", text_view(&spelled));
    free(spelled.at);
}

void result_tree_print(struct result_tree *tree, const char *text)
{
    struct text line = {0};
    text_add(&tree->report->markup, "<pre>");
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        line.count = 0;
        text_append(&line, text, length = strcspn(text, "\n"));
        markup_add(&tree->report->markup, text_view(&line));
        add_plain(&tree->report->text, text_view(&line));
        text_add(&tree->report->markup, "\n");
        text_add(&tree->report->text, "\n");
    }
    text_add(&tree->report->markup, "</pre>\n");
    text_add(&tree->report->text, "\n");
    vec_free(&line);
}

void result_tree_finish(struct result_tree *tree)
{
    struct text text = {0};
    EACH_IN (i, &tree->entries) {
        const struct result_entry *entry = &tree->entries.at[i];
        text_add(&text, "%*s%s%s [%s]%s", 4 * entry->depth, "",
                 entry->depth ? "" : "Scenario: ", entry->name,
                 entry->failed ? "FAILED" : "SUCCEEDED", *entry->description ? " (" : "");
        add_plain(&text, entry->description);
        text_add(&text, "%s\n", *entry->description ? ")" : "");
    }
    result_tree_print(tree, text_view(&text));
    vec_free(&text);
    vec_free(&tree->entries);
    arena_free(&tree->arena);
}

static void add_border(struct text *out, const size_t *widths, size_t count)
{
    for (size_t column = 0; column < count; column++)
        for (size_t i = 0; i < widths[column] + 3; i++)
            text_add(out, "%c", i ? '-' : '+');
    text_add(out, "+\n");
}

void box_table(struct text *out, const char *title, struct text_table table)
{
    size_t count = table.column_count, *widths = must_array(count, size_t);
    EACH_IN (i, &table.cells)
        if (widths[i % count] < strlen(table.cells.at[i].text))
            widths[i % count] = strlen(table.cells.at[i].text);
    text_add(out, "%s\n", title);
    EACH_IN (i, &table.cells) {
        if (i == 0 || i == count)
            add_border(out, widths, count);
        text_add(out, "| %-*s %s", (int)widths[i % count], table.cells.at[i].text,
                 (i + 1) % count ? "" : "|\n");
    }
    add_border(out, widths, count);
    free(widths);
    table_free(&table);
}
