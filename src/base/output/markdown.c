/* Implements markdown.h. A section is a series of items: paragraphs, entries of a list with the
 * lines indented under them, and rows of a table. Neighbours of one sort are a run, which is folded
 * or cut if it is long. If the comment is too large, it is written again with half as many items in
 * each run, and half as many sections. */
#include "base/output/markdown.h"

#include "base/output/markdown_text.h"
#include "base/output/markup.h"

enum {
    VISIBLE_ITEMS = 10, /* the rest of a run is folded */
    VISIBLE_LINES = 30, /* the main sections that begin after so many lines are folded */
    NESTED_INDENT = 4,  /* a block that is indented this far belongs to the entry above it */
    MAX_COLUMNS = 16,
    MAX_COMMAND_BYTES = 4000,
};

/* An item is the blocks from `first` up to `end`, or one row of the table `first`. */
struct item {
    const struct block *first, *end;
    size_t row;
};

struct item_list {
    struct item *at;
    size_t count, capacity;
};

struct writer {
    struct text out;
    size_t most;  /* the limit on sections of one role, on a run's items, and on an item's lines */
    size_t folds; /* how many are open */
    size_t visible_lines;
};

static void end_block(struct writer *w)
{
    if (!text_is(w->out.at + w->out.count - 2, "\n\n"))
        text_add(&w->out, "\n");
}

static void end_line(struct writer *w)
{
    text_add(&w->out, "\n");
    w->visible_lines += !w->folds;
}

/* Without a title, the fold is named by the `count` of things in it. */
static void open_fold(struct writer *w, const char *title, size_t count)
{
    end_block(w);
    text_add(&w->out, "<details><summary>");
    if (title)
        markup_add(&w->out, title);
    else
        text_add(&w->out, "%zu more", count);
    text_add(&w->out, "</summary>\n\n");
    w->folds++;
}

static void close_fold(struct writer *w)
{
    end_block(w);
    text_add(&w->out, "</details>\n\n");
    w->folds--;
}

static void say_left_out(struct writer *w, size_t count)
{
    end_block(w);
    text_add(&w->out, "_%zu more %s left out to keep this comment short._\n\n", count,
             count == 1 ? "is" : "are");
}

static void add_text(struct writer *w, const char *text, enum tone tone, bool is_in_table)
{
    const char *stress = tone == BAD && *text && *text != ' ' ? "**" : "";
    text_add(&w->out, "%s", stress);
    markdown_add_text(&w->out, text, is_in_table);
    text_add(&w->out, "%s", stress);
}

static size_t shown_columns(const struct text_table *table)
{
    return table->column_count < MAX_COLUMNS ? table->column_count : MAX_COLUMNS;
}

static void add_row(struct writer *w, const struct text_table *table, size_t row)
{
    const struct cell *cells = &table->cells.at[row * table->column_count];
    EACH_OF (const struct cell, cell, cells, shown_columns(table)) {
        text_add(&w->out, "| ");
        add_text(w, cell->text, cell->tone, true);
        text_add(&w->out, " ");
    }
    text_add(&w->out, shown_columns(table) < table->column_count ? "| ... |" : "|");
    end_line(w);
}

static void add_table_head(struct writer *w, const struct text_table *table)
{
    add_row(w, table, 0);
    for (size_t i = 0; i < table->column_count && i <= MAX_COLUMNS; i++)
        text_add(&w->out, "|---");
    text_add(&w->out, "|\n");
}

static void add_command(struct writer *w, const char *margin, const char *command)
{
    if (strlen(command) > MAX_COMMAND_BYTES)
        command = "# This is too long for a comment; -o wide shows it.";
    size_t spaces = strspn(command, " ");
    bool may_close_fence = command[spaces] == '`';
    text_add(&w->out, "%s%*s%s", margin, (int)spaces, "", may_close_fence ? "\\u0060" : "");
    markup_add_visible(&w->out, command + spaces + may_close_fence);
}

/* Commands in a row share one fence. `first` and `end` are the bounds of the item. */
static void add_block(struct writer *w, const struct block *block, const struct block *first,
                      const struct block *end)
{
    const char *margin = block > first && first->kind != BLOCK_COMMAND ? "  " : "";
    if (block->kind == BLOCK_COMMAND) {
        if (block == first || block[-1].kind != BLOCK_COMMAND)
            text_add(&w->out, "%s```\n", margin);
        add_command(w, margin, block->text);
        if (block + 1 == end || block[1].kind != BLOCK_COMMAND)
            text_add(&w->out, "\n%s```", margin);
    } else {
        text_add(&w->out, "%s%s", margin,
                 block_is_heading(block) ? "#### "
                 : block->indent         ? "- "
                                         : "");
        add_text(w, block->text, block->tone, false);
    }
    end_line(w);
}

static bool is_entry(const struct block *block)
{
    return block->kind == BLOCK_PARAGRAPH && block->indent;
}

static void add_item(struct writer *w, const struct item *item, bool is_first)
{
    const struct block *first = item->first;
    if (is_first || (first->kind != BLOCK_TABLE && !is_entry(first)))
        end_block(w);
    if (first->kind == BLOCK_TABLE) {
        if (is_first)
            add_table_head(w, &first->table);
        add_row(w, &first->table, item->row);
        return;
    }
    size_t lines = (size_t)(item->end - first), most = w->most + VISIBLE_ITEMS;
    const struct block *end = lines > most ? first + most : item->end;
    for (const struct block *block = first; block < end; block++)
        add_block(w, block, first, end);
    if (lines > most)
        text_add(&w->out, "  - ... and %zu more\n", lines - most);
}

/* Returns whether a block is one more line of the item that begins with `first`. */
static bool continues_item(const struct block *first, const struct block *block)
{
    if (first->kind == BLOCK_COMMAND)
        return block->kind == BLOCK_COMMAND;
    return is_entry(first) && block->indent >= NESTED_INDENT && block->indent > first->indent;
}

static struct item_list list_items(const struct section *section)
{
    struct item_list items = {0};
    EACH_OF (const struct block, block, section->blocks.at, section->blocks.count) {
        struct item *last = items.count ? &items.at[items.count - 1] : NULL;
        if (block->kind == BLOCK_TABLE)
            for (size_t row = 1; row * block->table.column_count < block->table.cells.count; row++)
                must_push(&items, (struct item){block, block + 1, row});
        else if (last && continues_item(last->first, block))
            last->end++;
        else
            must_push(&items, (struct item){block, block + 1});
    }
    return items;
}

static void add_run(struct writer *w, const struct item *items, size_t count)
{
    size_t shown = count < w->most ? count : w->most;
    bool folds = !w->folds && shown > VISIBLE_ITEMS + 2;
    for (size_t i = 0; i < shown; i++) {
        bool begins_fold = folds && i == VISIBLE_ITEMS;
        if (begins_fold)
            open_fold(w, NULL, count - i);
        add_item(w, &items[i], !i || begins_fold);
    }
    if (shown < count)
        say_left_out(w, count - shown);
    if (folds)
        close_fold(w);
}

static bool is_same_run(const struct block *a, const struct block *b)
{
    return a == b || (a->kind == b->kind && a->kind != BLOCK_TABLE && is_entry(a) == is_entry(b));
}

static void add_section(struct writer *w, const struct section *section)
{
    struct item_list items = list_items(section);
    if (section->role == SECTION_DETAILS)
        open_fold(w, section->title, items.count);
    for (size_t first = 0, end = 0; first < items.count; first = end) {
        while (end < items.count && is_same_run(items.at[first].first, items.at[end].first))
            end++;
        add_run(w, &items.at[first], end - first);
    }
    if (section->role == SECTION_DETAILS)
        close_fold(w);
    vec_free(&items);
}

static void add_sections(struct writer *w, const struct document *document, enum section_role role)
{
    VEC(const struct section *) sections = {0};
    EACH_OF (const struct section, section, document->sections.at, document->sections.count)
        if (section->role == role && section->blocks.count)
            must_push(&sections, section);
    for (size_t i = 0; i < sections.count && i < w->most; i++) {
        if (role == SECTION_MAIN && !w->folds && w->visible_lines > VISIBLE_LINES)
            open_fold(w, "The rest of the answer", 0);
        add_section(w, sections.at[i]);
    }
    if (sections.count > w->most)
        say_left_out(w, sections.count - w->most);
    if (w->folds)
        close_fold(w);
    vec_free(&sections);
}

struct text markdown_write(const char *headline, const struct document *document)
{
    for (size_t most = MARKDOWN_MAX_ITEMS;; most /= 2) {
        struct writer w = {.most = most};
        text_add(&w.out, "### ");
        markdown_add_text(&w.out, headline, false);
        end_line(&w);
        for (enum section_role role = 0; role < SECTION_ROLE_COUNT; role++)
            add_sections(&w, document, role);
        end_block(&w);
        w.out.at[--w.out.count] = '\0';
        if (w.out.count <= MARKDOWN_MAX_BYTES || !most)
            return w.out;
        vec_free(&w.out);
    }
}
