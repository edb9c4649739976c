/* Implements junit.h. The first test case is the verdict, and each check is one more. A no is a
 * failure. "Cannot tell" is an error, because readers take a skipped test as no obstacle. */
#include "cli/offline/junit.h"

#include "base/output/markup.h"

static void add_attribute(struct text *out, const char *name, const char *value)
{
    text_add(out, " %s=\"", name);
    markup_add(out, value);
    text_add(out, "\"");
}

/* Appends a text in which the line breaks are ours. */
static void add_lines(struct text *out, const char *text)
{
    struct text line = {0};
    for (; *text; text += line.count + (text[line.count] == '\n')) {
        line.count = 0;
        text_append(&line, text, strcspn(text, "\n"));
        markup_add(out, text_view(&line));
        text_add(out, "\n");
    }
    vec_free(&line);
}

static void print_document(const struct terminal *terminal, const struct document *document)
{
    EACH_OF (const struct section, section, document->sections.at, document->sections.count) {
        if (section->blocks.count)
            terminal_blank_line(terminal);
        EACH_OF (const struct block, block, section->blocks.at, section->blocks.count) {
            if (block->kind == BLOCK_TABLE)
                table_print(&block->table, terminal, false);
            else if (block->kind == BLOCK_COMMAND)
                terminal_show(terminal, block->indent, block->text);
            else
                terminal_say(terminal, block->tone, block->indent, "%s", block->text);
        }
    }
}

/* Returns the answer and the changes as plain text, for the caller to free. */
static char *whole_text(const struct report *report)
{
    char *text = NULL;
    size_t length = 0;
    struct terminal terminal = {must(open_memstream(&text, &length)), REPORT_COLUMNS};
    print_document(&terminal, &report->answer);
    print_document(&terminal, &report->changes);
    must_have_memory(fclose(terminal.file) == 0);
    return text;
}

/* Some readers show only the message, and some only the text, so the text repeats it. */
static void add_result(const struct offline *offline, struct text *out, const struct check *check)
{
    static const char *const tags[] = {"system-out", "skipped", "error", "failure"};
    text_add(out, "      <%s", tags[check->result]);
    if (check->result != CHECK_PASSES)
        add_attribute(out, "message", check->summary);
    if (check->result >= CHECK_IS_IN_DOUBT)
        add_attribute(out, "type", check->result == CHECK_FAILS ? "no" : "cannot tell");
    text_add(out, ">");
    markup_add(out, check->summary);
    text_add(out, "\n");
    add_lines(out, check->details ? check->details : "");
    if (check->manifest && !(check->details && strstr(check->details, MANIFEST_LABEL))) {
        text_add(out, MANIFEST_LABEL);
        markup_add(out, manifest_place(offline->atoms, check->manifest));
        text_add(out, "\n");
    }
    text_add(out, "</%s>\n", tags[check->result]);
}

static void add_case(const struct offline *offline, struct text *out, const struct check *check)
{
    const struct manifest *manifest = check->manifest;
    text_add(out, "    <testcase classname=\"stowplan.%s.%s\"", offline->options->command_name,
             check->group);
    add_attribute(out, "name", check->name);
    if (manifest && !text_is(manifest->file, doc_path_name("-"))) {
        add_attribute(out, "file", manifest->file);
        if (manifest->line)
            text_add(out, " line=\"%u\"", manifest->line);
    }
    text_add(out, " time=\"0\">\n");
    add_result(offline, out, check);
    text_add(out, "    </testcase>\n");
}

void junit_write(const struct offline *offline, const struct report *report)
{
    const struct checks *checks = &report->checks;
    char *whole = whole_text(report);
    const struct check verdict = {"verdict", "verdict", check_result_of(report->verdict),
                                  report->headline, .details = whole};
    size_t counts[CHECK_FAILS + 1] = {0};
    counts[verdict.result]++;
    EACH_IN (i, &checks->list)
        counts[checks->list.at[i].result]++;
    const char *totals =
        atom_format(offline->atoms, "tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"0\"",
                    checks->list.count + 1, counts[CHECK_FAILS], counts[CHECK_IS_IN_DOUBT]);

    struct text out = {0};
    text_add(&out,
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"stowplan\" %s>\n"
             "  <testsuite name=\"stowplan %s\" %s skipped=\"%zu\">\n",
             totals, offline->options->command_name, totals, counts[CHECK_IS_NOT_COUNTED]);
    add_case(offline, &out, &verdict);
    EACH_IN (i, &checks->list)
        add_case(offline, &out, &checks->list.at[i]);
    text_add(&out, "  </testsuite>\n</testsuites>\n");
    (void)fputs(text_view(&out), stdout);
    vec_free(&out);
    free(whole);
}
