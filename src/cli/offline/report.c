/* Implements report.h. */
#include "cli/offline/report.h"

#include "base/output/markdown.h"
#include "cli/offline/junit.h"
#include "cli/offline/page.h"
#include "whatif/questions/trial.h"

/* Returns the tasks that a run leaves pending. They do not affect the verdict here. */
static struct plan_view find_pending(struct offline *offline)
{
    struct simulation *sim = offline->sim;
    struct plan_view view = {0};
    struct outcome outcome = {0};
    struct notes_mark notes = notes_mark(offline->notes);
    struct trial trial = trial_begin(sim);
    sim->ops->run->place_all(sim, &outcome);
    if (sim->status == STOW_OK)
        sim->ops->run->describe(sim, true, &view);
    trial_undo(sim, trial);
    notes_rewind(offline->notes, offline->atoms, notes);
    outcome_free(&outcome);
    return view;
}

static void write_markdown(const struct report *report)
{
    struct document both = {0}; /* it borrows the sections */
    EACH_IN (i, &report->answer.sections)
        must_push(&both.sections, report->answer.sections.at[i]);
    EACH_IN (i, &report->changes.sections) {
        const struct section *section = &report->changes.sections.at[i];
        must_push(&both.sections, *section);
        both.sections.at[both.sections.count - 1].role = SECTION_SUMMARY;
    }
    struct text comment = markdown_write(report->headline, &both);
    (void)fputs(text_view(&comment), stdout);
    vec_free(&comment);
    vec_free(&both.sections);
}

static void finish_and_write(struct offline *offline, struct report *report)
{
    report->headline = document_take_headline(&report->answer);
    checks_add_notes(offline);
    offline->terminal.markup = &report->changes;
    report->after = node_usages_take(offline->sim->cluster, report->before);
    node_usages_identify(&report->after, offline->sim);
    changes_print(offline, report->before, &report->after);
    if (offline->options->output == OUTPUT_HTML)
        page_write(offline, report);
    else if (offline->options->output == OUTPUT_JUNIT)
        junit_write(offline, report);
    else
        write_markdown(report);
}

int report_answer(struct offline *offline, const struct node_usages *before,
                  int (*answer)(struct offline *, stow_error *), stow_error *err)
{
    enum output output = offline->options->output;
    struct report report = {.checks.has_details = output == OUTPUT_JUNIT, .before = before};
    if (output == OUTPUT_HTML)
        report.pending = find_pending(offline);
    offline->terminal = (struct terminal){NULL, REPORT_COLUMNS, .markup = &report.answer};
    offline->checks = &report.checks;
    int status = offline->sim->status == STOW_OK ? answer(offline, err) : EXIT_BAD_INPUT;
    report.verdict = (enum verdict)status;
    if (status != EXIT_BAD_INPUT)
        finish_and_write(offline, &report);
    offline->terminal.markup = NULL;
    offline->checks = NULL;
    free(report.headline);
    document_free(&report.answer);
    document_free(&report.changes);
    checks_free(&report.checks);
    node_usages_free(&report.after);
    plan_view_free(&report.pending);
    return status;
}
