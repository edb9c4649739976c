/* Prints and writes the parts that every answer has. */
#include "cli/offline/offline.h"

#include "base/util/clock.h"
#include "cli/offline/unknown_kinds.h"

#define APART_FROM_DOUBTS "apart from the doubts below, "

bool offline_stop_clock(struct offline *offline)
{
    offline->place_seconds = clock_seconds() - offline->loaded_at - offline->sim->rerun_seconds;
    return offline->sim->status == STOW_OK;
}

void offline_mark(struct offline *offline, const char *node, enum node_mark mark)
{
    struct map_slot *slot =
        node && offline->options->output == OUTPUT_HTML ? must_slot(&offline->marks, node) : NULL;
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

/* Returns what the headline must say before the command's own result, or NULL. */
static const char *overriding_clause(const struct offline *offline, enum verdict verdict)
{
    const char *kinds = verdict == VERDICT_UNKNOWN ? unknown_kinds_clause(offline->frontend) : NULL;
    return kinds                                    ? kinds
           : offline->notes->rejected_objects.count ? "part of the proposal would be refused"
                                                    : NULL;
}

static const char *first_doubt_clause(const struct offline *offline, enum verdict verdict)
{
    const struct findings *doubts = &offline->notes->doubts;
    if (verdict != VERDICT_UNKNOWN || !doubts->count)
        return "";
    return atom_format(offline->atoms, "there is a doubt about %s%s", doubts->at->object,
                       doubts->count > 1 ? ", among others" : "");
}

void offline_say_verdict(const struct offline *offline, enum verdict verdict, const char *format,
                         ...)
{
    struct text text = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&text, format, args);
    va_end(args);
    const char *rest = text_view(&text), *first = overriding_clause(offline, verdict);
    const struct selection *selection = offline->sim ? &offline->sim->selection : NULL;
    if (first && text_begins(rest, APART_FROM_DOUBTS))
        rest += strlen(APART_FROM_DOUBTS);
    const char *whole =
        first
            ? atom_format(offline->atoms, "%s%s%s", first, *rest ? ". Apart from that, " : "", rest)
        : offline->proposal_fails
            ? atom_format(offline->atoms,
                          "the proposal fails. With the part of it that is placed, %s", rest)
        : *rest ? rest
                : first_doubt_clause(offline, verdict);
    terminal_say(&offline->terminal, verdict_tone(verdict), 0, "%s%s%s%s%s", verdict_word(verdict),
                 *whole ? ": " : "", whole, text_is(strrchr(whole, '?'), "?") ? "" : ".",
                 selection && selection->is_given && !selection->names.count
                     ? " --only selects no workload, so none is judged."
                     : "");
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
    enum output output = offline->options->output;
    return offline->is_wide            ? SIZE_MAX
           : output == OUTPUT_HTML     ? PAGE_ROWS
           : output == OUTPUT_MARKDOWN ? COMMENT_ROWS
                                       : TABLE_ROWS;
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

const struct manifest *offline_manifest(const struct offline *offline, const char *name,
                                        const char *workload)
{
    const struct manifest *own = manifests_find(&offline->frontend->manifests, name);
    return own ? own : manifests_find(&offline->frontend->manifests, workload);
}

const struct manifest *offline_workload_manifest(const struct offline *offline, const char *kind,
                                                 const char *workload)
{
    return offline_manifest(offline, atom_format(offline->atoms, "%s %s", kind, workload),
                            workload);
}

void offline_say_manifest(const struct offline *offline, size_t indent,
                          const struct manifest *manifest)
{
    if (manifest)
        terminal_say(&offline->terminal, FAINT, indent, MANIFEST_LABEL "%s",
                     manifest_place(offline->atoms, manifest));
}

void offline_write_manifest(json_writer *json, const struct manifest *manifest)
{
    if (!manifest)
        return;
    json_open_map(json, "manifest");
    json_text(json, "object", manifest->object);
    json_text(json, "file", manifest->file);
    if (manifest->line)
        json_integer(json, "line", manifest->line);
    if (manifest->template)
        json_text(json, "template", manifest->template);
    json_close_map(json);
}

void offline_say_failing_manifest(const struct offline *offline, const struct manifest *manifest,
                                  const char *fault, struct map *shown)
{
    if (manifest && offline_may_print_row(offline, shown->count) &&
        !must_slot(shown, manifest)->number++)
        terminal_say(&offline->terminal, FAINT, 0, "%s %s. " MANIFEST_LABEL "%s", manifest->object,
                     fault, manifest_place(offline->atoms, manifest));
}

void offline_say_finding(const struct offline *offline, size_t indent,
                         const struct finding *finding)
{
    terminal_say(&offline->terminal, PLAIN, indent, "%s", finding->reason);
    if (finding->assumption)
        terminal_say(&offline->terminal, FAINT, indent, "To accept this: --assume %s",
                     assumption_name(offline->atoms, (enum assumption)finding->assumption));
}

/* Objects with the same reason share a row, with the manifests of the first few. In a report, each
 * proposed object has its own. */
static void print_findings(const struct offline *offline, const struct findings *findings,
                           const char *heading, enum tone tone)
{
    struct grouping groups = {0};
    EACH_OF (const struct finding, finding, findings->at, findings->count) {
        bool is_alone = offline->is_wide || (offline->terminal.markup &&
                                             offline_manifest(offline, finding->object, NULL));
        grouping_add(&groups, is_alone ? finding : (const void *)finding->reason,
                     (size_t)(finding - findings->at), finding->object);
    }
    offline_say_heading(offline, "%s", heading);
    for (size_t i = 0; i < groups.rows.count && offline_may_print_row(offline, i); i++) {
        const struct name_sample *objects = &groups.rows.at[i].names;
        struct text names = {0};
        sample_write(objects, offline->terminal.width - 2, &names);
        terminal_say(&offline->terminal, tone, 2, "%s", names.at);
        offline_say_finding(offline, 4, &findings->at[groups.rows.at[i].first]);
        for (size_t n = 0; n < objects->count && n < COUNT_OF(objects->first); n++)
            offline_say_manifest(offline, 4, offline_manifest(offline, objects->first[n], NULL));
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
    unknown_kinds_print(offline->frontend, &offline->terminal, offline->is_wide);
    if (notes->assumed.count)
        terminal_begin_details(&offline->terminal,
                               atom_format(offline->atoms, "%zu assumption%s", notes->assumed.count,
                                           plural(notes->assumed.count)));
    else if (offline->options->stats)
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

int offline_answer_not_found(const struct offline *offline, const char *list, const stow_error *err)
{
    if (!offline->frontend->unknown_kinds.count)
        return EXIT_BAD_INPUT;
    enum verdict verdict = notes_verdict(offline->notes, false);
    if (offline->options->output != OUTPUT_JSON) {
        offline_say_verdict(offline, verdict, "%s", "");
        terminal_say(&offline->terminal, verdict_tone(verdict), 0, "Among the known kinds, %s%s",
                     err->message, text_ends(err->message, "?") ? "" : ".");
        offline_print_notes(offline);
        return (int)verdict;
    }
    json_writer *json = offline_begin_json(verdict, false);
    json_text(json, "message", err->message);
    json_texts(json, list, NULL, 0);
    offline_write_notes(offline, json);
    json_end(json);
    return (int)verdict;
}

void offline_write_notes(const struct offline *offline, json_writer *json)
{
    const struct notes *notes = offline->notes;
    json_open_list(json, "refused");
    EACH_IN (i, &notes->rejected_objects) {
        json_open_map(json, NULL);
        json_text(json, "object", notes->rejected_objects.at[i].object);
        json_text(json, "reason", notes->rejected_objects.at[i].reason);
        offline_write_manifest(
            json, offline_manifest(offline, notes->rejected_objects.at[i].object, NULL));
        json_close_map(json);
    }
    json_close_list(json);
    json_open_list(json, "unknown");
    EACH_IN (i, &notes->doubts) {
        json_open_map(json, NULL);
        json_text(json, "object", notes->doubts.at[i].object);
        json_text(json, "reason", notes->doubts.at[i].reason);
        offline_write_manifest(json, offline_manifest(offline, notes->doubts.at[i].object, NULL));
        json_text(json, "assume",
                  assumption_name(offline->atoms, (enum assumption)notes->doubts.at[i].assumption));
        json_close_map(json);
    }
    json_close_list(json);
    unknown_kinds_write(offline->frontend, json);
    json_texts(json, "assumed", notes->assumed.at, notes->assumed.count);
    if (!offline->options->stats)
        return;
    json_open_map(json, "stats");
    json_real(json, "load_seconds", offline->load_seconds);
    json_real(json, "place_seconds", offline->place_seconds);
    json_real(json, "rerun_seconds", offline->sim->rerun_seconds);
    json_close_map(json);
}
