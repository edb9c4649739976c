/* Prints and writes the parts that every answer has. */
#include "cli/offline/offline.h"

#include "base/util/clock.h"

bool offline_stop_clock(struct offline *offline)
{
    offline->place_seconds = clock_seconds() - offline->loaded_at - offline->sim->rerun_seconds;
    return offline->sim->status == STOW_OK;
}

void offline_mark(struct offline *offline, const char *node, enum node_mark mark)
{
    struct map_slot *slot =
        node && offline->terminal.markup ? must_slot(&offline->marks, node) : NULL;
    if (slot && slot->number < mark)
        slot->number = mark;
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

void offline_say_verdict(const struct offline *offline, enum verdict verdict, const char *format,
                         ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    terminal_say(&offline->terminal, verdict_tone(verdict), 0, "%s%s%s.", verdict_word(verdict),
                 offline->notes->rejected_objects.count
                     ? ": the API server would refuse part of the proposal. Apart from that, "
                 : offline->proposal_fails
                     ? ": the proposal fails. With the part of it that is placed, "
                 : text.count ? ": "
                              : "",
                 text_view(&text));
    vec_free(&text);
}

json_writer *offline_begin_json(enum verdict verdict, bool is_order_dependent)
{
    json_writer *json = json_begin(stdout);
    json_text(json, "verdict", verdict_name(verdict));
    json_bool(json, "order_dependent", is_order_dependent && verdict != VERDICT_NO);
    return json;
}

void offline_say_heading(const struct offline *offline, const char *format, ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, BOLD, 0, "%s", text_view(&text));
    vec_free(&text);
}

const char *offline_tasks(const struct offline *offline, size_t count)
{
    return atom_format(offline->atoms, "%zu %s%s", count, offline->frontend->ops->task_noun,
                       plural(count));
}

const char *offline_names(const struct offline *offline, const struct name_sample *names)
{
    struct text text = {0};
    sample_write(names, offline->terminal.width - 4, &text);
    return text_finish(&text, offline->atoms);
}

static size_t most_rows(const struct offline *offline)
{
    return offline->is_wide ? SIZE_MAX : offline->terminal.markup ? PAGE_ROWS : TABLE_ROWS;
}

bool offline_may_print_row(const struct offline *offline, size_t rows)
{
    return rows < most_rows(offline);
}

void offline_say_more(const struct offline *offline, size_t rows)
{
    if (rows > most_rows(offline))
        terminal_say(&offline->terminal, FAINT, 0, "... and %zu more; -o wide lists all",
                     rows - most_rows(offline));
}

void offline_say_refusal(const struct offline *offline, size_t indent, struct refusal refusal)
{
    /* kube-scheduler's closing remarks on devices and preemption are shown only by -o wide and
     * JSON. */
    const char *message = refusal.message, *tail = strstr(message, ". no new claims to deallocate");
    if (!tail)
        tail = strstr(message, ". preemption: ");
    int length = tail && !offline->is_wide ? (int)(tail - message) + 1 : (int)strlen(message);
    terminal_say(&offline->terminal, PLAIN, indent, "%.*s", length, message);
    EACH (i, refusal.hints)
        terminal_say(&offline->terminal, UNSURE, indent, "%s", refusal.hints[i]);
}

static void print_findings(const struct offline *offline, const struct findings *findings,
                           const char *heading, enum tone tone)
{
    struct grouping groups = {0};
    EACH_IN (i, findings)
        grouping_add(&groups,
                     offline->is_wide ? &findings->at[i] : (const void *)findings->at[i].reason, i,
                     findings->at[i].object);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, BOLD, 0, "%s", heading);
    for (size_t i = 0; i < groups.rows.count && offline_may_print_row(offline, i); i++) {
        struct text names = {0};
        sample_write(&groups.rows.at[i].names, offline->terminal.width - 2, &names);
        terminal_say(&offline->terminal, tone, 2, "%s", names.at);
        const struct finding *first = &findings->at[groups.rows.at[i].first];
        terminal_say(&offline->terminal, PLAIN, 4, "%s", first->reason);
        if (first->assumption)
            terminal_say(&offline->terminal, FAINT, 4, "To accept this: --assume %s",
                         assumption_name(offline->atoms, (enum assumption)first->assumption));
        vec_free(&names);
    }
    offline_say_more(offline, groups.rows.count);
    grouping_free(&groups);
}

void offline_print_notes(const struct offline *offline)
{
    const struct notes *notes = offline->notes;
    if (notes->rejected_objects.count)
        print_findings(offline, &notes->rejected_objects, "Refused:", BAD);
    if (notes->doubts.count)
        print_findings(offline, &notes->doubts, "Cannot tell:", UNSURE);
    if (notes->assumed.count || offline->options->stats)
        terminal_blank_line(&offline->terminal);
    for (size_t i = 0; i < notes->assumed.count && offline_may_print_row(offline, i); i++)
        terminal_say(&offline->terminal, FAINT, 0, "Assumed: %s", notes->assumed.at[i]);
    offline_say_more(offline, notes->assumed.count);
    if (offline->options->stats)
        terminal_say(&offline->terminal, FAINT, 0,
                     "Loaded in %.3f s; answered in %.6f s; reruns took %.6f s (%s).",
                     offline->load_seconds, offline->place_seconds, offline->sim->rerun_seconds,
                     offline->options->kernels->name);
}

void offline_write_notes(const struct offline *offline, json_writer *json)
{
    const struct notes *notes = offline->notes;
    json_open_list(json, "refused");
    EACH_IN (i, &notes->rejected_objects) {
        json_open_map(json, NULL);
        json_text(json, "object", notes->rejected_objects.at[i].object);
        json_text(json, "reason", notes->rejected_objects.at[i].reason);
        json_close_map(json);
    }
    json_close_list(json);
    json_open_list(json, "unknown");
    EACH_IN (i, &notes->doubts) {
        json_open_map(json, NULL);
        json_text(json, "object", notes->doubts.at[i].object);
        json_text(json, "reason", notes->doubts.at[i].reason);
        json_text(json, "assume",
                  assumption_name(offline->atoms, (enum assumption)notes->doubts.at[i].assumption));
        json_close_map(json);
    }
    json_close_list(json);
    json_texts(json, "assumed", notes->assumed.at, notes->assumed.count);
    if (!offline->options->stats)
        return;
    json_open_map(json, "stats");
    json_real(json, "load_seconds", offline->load_seconds);
    json_real(json, "place_seconds", offline->place_seconds);
    json_real(json, "rerun_seconds", offline->sim->rerun_seconds);
    json_close_map(json);
}
