/* Implements unknown_kinds.h. */
#include "cli/offline/unknown_kinds.h"

enum {
    MOST_NAMED = 3,
};

const char *unknown_kinds_clause(const struct frontend *frontend)
{
    size_t count = frontend->unknown_kinds.count;
    if (!count)
        return NULL;
    struct text text = {0};
    text_add(&text, "the kind%s ", plural(count));
    for (size_t i = 0; i < count && i < MOST_NAMED; i++)
        text_add(&text, "%s%s",
                 !i               ? ""
                 : i + 1 == count ? " and "
                                  : ", ",
                 frontend->unknown_kinds.at[i].name);
    if (count > MOST_NAMED)
        text_add(&text, " and %zu more", count - MOST_NAMED);
    text_add(&text, " %s not known", count == 1 ? "is" : "are");
    return text_finish(&text, frontend->atoms);
}

void unknown_kinds_print(const struct frontend *frontend, const struct terminal *terminal,
                         bool is_wide)
{
    size_t count = frontend->unknown_kinds.count;
    for (size_t i = 0; i < count && (is_wide || !i); i++) {
        terminal_blank_line(terminal);
        terminal_say(terminal, BOLD, 0,
                     "If a %s makes pods, correct this guess at its row, and pass it with --kinds:",
                     frontend->unknown_kinds.at[i].name);
        for (const char *line = frontend->unknown_kinds.at[i].row; *line;) {
            size_t length = strcspn(line, "\n");
            terminal_show(terminal, 2, atom_format(frontend->atoms, "%.*s", (int)length, line));
            line += length + (line[length] != '\0');
        }
    }
    if (count > 1 && !is_wide)
        terminal_say(terminal, FAINT, 0, "... and %zu more; -o wide lists all", count - 1);
}

void unknown_kinds_write(const struct frontend *frontend, json_writer *json)
{
    if (!frontend->unknown_kinds.count)
        return;
    json_open_list(json, "unknown_kinds");
    EACH_IN (i, &frontend->unknown_kinds) {
        json_open_map(json, NULL);
        json_text(json, "kind", frontend->unknown_kinds.at[i].name);
        json_text(json, "row", frontend->unknown_kinds.at[i].row);
        json_close_map(json);
    }
    json_close_list(json);
}
