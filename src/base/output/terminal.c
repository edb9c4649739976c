/* Implements terminal.h. */
#include "base/output/terminal.h"

#include "base/output/control_chars.h"
#include "base/output/document.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 100,
    NARROWEST = 40,
    ESCAPE_COLUMNS = 6, /* \u001b */
};

const char *tone_name(enum tone tone)
{
    static const char *const names[] = {"plain", "bold", "faint", "good", "bad", "unsure"};
    return names[tone];
}

struct terminal terminal_open(FILE *file)
{
    struct terminal terminal = {file, DEFAULT_WIDTH, false};
    struct winsize size;
    const char *columns = getenv("COLUMNS"), *no_colour = getenv("NO_COLOR");
    if (isatty(fileno(file))) {
        terminal.has_colour = !(no_colour && *no_colour) && !text_is(getenv("TERM"), "dumb");
        if (ioctl(fileno(file), TIOCGWINSZ, &size) == 0 && size.ws_col)
            terminal.width = size.ws_col;
    }
    if (columns && strtol(columns, NULL, 10) > 0)
        terminal.width = strtoul(columns, NULL, 10);
    if (terminal.width < NARROWEST)
        terminal.width = NARROWEST;
    return terminal;
}

/* Writes the characters that lie in the columns from `from` up to `to`, if `file` is given.
 * Returns the columns of the whole text. */
static size_t walk(FILE *file, const char *text, size_t length, size_t from, size_t to)
{
    size_t column = 0;
    for (size_t at = 0; at < length;) {
        unsigned code;
        size_t control = control_length(text + at, length - at, &code),
               bytes = control ? control : 1;
        while (!control && at + bytes < length && (text[at] & 0xc0) == 0xc0 &&
               (text[at + bytes] & 0xc0) == 0x80)
            bytes++;
        size_t end = column + (control ? ESCAPE_COLUMNS : 1);
        if (file && column >= from && end <= to) {
            if (control)
                (void)fprintf(file, "\\u%04x", code);
            else
                (void)fwrite((text[at] & 0xc0) == 0x80 ? "?" : text + at, 1, bytes, file);
        }
        column = end;
        at += bytes;
    }
    return column;
}

size_t terminal_measure(const char *text)
{
    return walk(NULL, text, strlen(text), 0, 0);
}

static void set_tone(const struct terminal *terminal, enum tone tone, bool on)
{
    static const char *const codes[] = {"", "1", "2", "32", "31", "33"};
    if (terminal->has_colour && tone != PLAIN)
        (void)fprintf(terminal->file, "\033[%sm", on ? codes[tone] : "0");
}

void terminal_put(const struct terminal *terminal, enum tone tone, const char *text, size_t width)
{
    size_t length = strlen(text), columns = terminal_measure(text);
    set_tone(terminal, tone, true);
    if (columns <= width) {
        walk(terminal->file, text, length, 0, columns);
    } else {
        size_t tail = (width - 3) / 2;
        walk(terminal->file, text, length, 0, width - 3 - tail);
        (void)fputs("...", terminal->file);
        walk(terminal->file, text, length, columns - tail, columns);
    }
    set_tone(terminal, tone, false);
}

static void wrap(const struct terminal *terminal, enum tone tone, size_t indent, const char *text)
{
    size_t column = 0;
    set_tone(terminal, tone, true);
    for (const char *word = text; *word; word += strspn(word, " ")) {
        /* A command is kept on one line, so that it can be copied. */
        size_t length = text_begins(word, "kubectl get ") ? strlen(word) : strcspn(word, " ");
        size_t columns = walk(NULL, word, length, 0, 0);
        if (column && column + 1 + columns > terminal->width) {
            (void)fputc('\n', terminal->file);
            column = 0;
        }
        size_t gap = column ? 1 : indent;
        (void)fprintf(terminal->file, "%*s", (int)gap, "");
        walk(terminal->file, word, length, 0, columns);
        column += gap + columns;
        word += length;
    }
    set_tone(terminal, tone, false);
    (void)fputc('\n', terminal->file);
}

void terminal_say(const struct terminal *terminal, enum tone tone, size_t indent,
                  const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    if (terminal->markup)
        document_add(terminal->markup,
                     (struct block){BLOCK_PARAGRAPH, tone, indent, must(strdup(text_view(&text)))});
    else
        wrap(terminal, tone, indent, text_view(&text));
    vec_free(&text);
}

void terminal_show(const struct terminal *terminal, size_t indent, const char *text)
{
    if (terminal->markup) {
        document_add(terminal->markup,
                     (struct block){BLOCK_COMMAND, PLAIN, indent, must(strdup(text))});
        return;
    }
    (void)fprintf(terminal->file, "%*s", (int)indent, "");
    terminal_put(terminal, FAINT, text, SIZE_MAX);
    terminal_blank_line(terminal);
}

void terminal_blank_line(const struct terminal *terminal)
{
    if (terminal->markup)
        document_begin_section(terminal->markup, SECTION_MAIN, NULL);
    else
        (void)fputc('\n', terminal->file);
}

void terminal_begin_details(const struct terminal *terminal, const char *title)
{
    if (terminal->markup)
        document_begin_section(terminal->markup, SECTION_DETAILS, title);
    else
        terminal_blank_line(terminal);
}
