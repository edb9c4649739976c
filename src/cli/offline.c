/* The parts that all answers have. */
#include "cli/offline.h"

#include "util/clock.h"

void offline_stop_clock(struct offline *offline)
{
    offline->place_seconds = clock_seconds() - offline->loaded_at;
}

const char *verdict_name(enum verdict verdict)
{
    return verdict == VERDICT_YES ? "yes" : verdict == VERDICT_NO ? "no" : "unknown";
}

const char *verdict_word(enum verdict verdict)
{
    return verdict == VERDICT_YES ? "Yes" : verdict == VERDICT_NO ? "No" : "Cannot tell";
}

enum tone verdict_tone(enum verdict verdict)
{
    return verdict == VERDICT_YES ? GOOD : verdict == VERDICT_NO ? BAD : UNSURE;
}

bool offline_has_room(const struct offline *offline, size_t rows)
{
    return offline->is_wide || rows < TABLE_ROWS;
}

void offline_say_more(const struct offline *offline, size_t rows)
{
    if (!offline->is_wide && rows > TABLE_ROWS)
        terminal_say(&offline->terminal, FAINT, 0, "... and %zu more; -o wide lists all",
                     rows - TABLE_ROWS);
}

void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal)
{
    /* Upstream's closing remarks on devices and preemption are for `wide` and JSON. */
    const char *message = refusal.message, *tail = strstr(message, ". no new claims to deallocate");
    if (!tail)
        tail = strstr(message, ". preemption: ");
    int length = tail && !offline->is_wide ? (int)(tail - message) + 1 : (int)strlen(message);
    terminal_say(&offline->terminal, PLAIN, indent, "%.*s", length, message);
    EACH (i, refusal.hints)
        terminal_say(&offline->terminal, UNSURE, indent, "%s", refusal.hints[i]);
}

static void print_unknown(const struct offline *offline)
{
    const struct notes *notes = offline->notes;
    struct grouping groups = {0};
    EACH_IN (i, &notes->unknown)
        grouping_add(&groups,
                     offline->is_wide ? &notes->unknown.at[i]
                                      : (const void *)notes->unknown.at[i].reason,
                     i, notes->unknown.at[i].object);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, BOLD, 0, "Cannot tell:");
    for (size_t i = 0; i < groups.rows.count && offline_has_room(offline, i); i++) {
        struct text names = {0};
        sample_write(&groups.rows.at[i].names, offline->terminal.width - 2, &names);
        terminal_say(&offline->terminal, UNSURE, 2, "%s", names.at);
        terminal_say(&offline->terminal, PLAIN, 4, "%s",
                     notes->unknown.at[groups.rows.at[i].first].reason);
        vec_free(&names);
    }
    offline_say_more(offline, groups.rows.count);
    grouping_free(&groups);
}

void offline_print_notes(const struct offline *offline)
{
    const struct notes *notes = offline->notes;
    if (notes->unknown.count)
        print_unknown(offline);
    if (notes->assumed.count || offline->options->stats)
        terminal_blank_line(&offline->terminal);
    for (size_t i = 0; i < notes->assumed.count && offline_has_room(offline, i); i++)
        terminal_say(&offline->terminal, FAINT, 0, "Assumed: %s", notes->assumed.at[i]);
    offline_say_more(offline, notes->assumed.count);
    if (offline->options->stats)
        terminal_say(&offline->terminal, FAINT, 0, "Loaded in %.3f s; answered in %.6f s (%s).",
                     offline->load_seconds, offline->place_seconds,
                     offline->options->kernels->name);
}

void offline_write_notes(const struct offline *offline, json_writer *json)
{
    const struct notes *notes = offline->notes;
    json_open_list(json, "unknown");
    EACH_IN (i, &notes->unknown) {
        json_open_map(json, NULL);
        json_text(json, "object", notes->unknown.at[i].object);
        json_text(json, "reason", notes->unknown.at[i].reason);
        json_close_map(json);
    }
    json_close_list(json);
    json_texts(json, "assumed", notes->assumed.at, notes->assumed.count);
    if (!offline->options->stats)
        return;
    json_open_map(json, "stats");
    json_real(json, "load_seconds", offline->load_seconds);
    json_real(json, "place_seconds", offline->place_seconds);
    json_close_map(json);
}
