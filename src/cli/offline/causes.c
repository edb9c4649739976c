/* Implements causes.h. The most common cause comes first. */
#include "cli/offline/causes.h"

#include "cli/offline/added_nodes.h"
#include "cli/offline/plan_checks.h"
#include "cli/offline/plan_output.h"
#include "whatif/questions/rerun.h"

#include <assert.h>

struct cause {
    const char *text;
    VEC(const struct unplaced_row *) rows;
};

struct cause_list {
    struct cause *at;
    size_t count, capacity;
};

static int commonest_first(const void *left, const void *right)
{
    const struct cause *a = left, *b = right;
    return a->rows.count != b->rows.count ? ORDER(b->rows.count, a->rows.count)
                                          : strcmp(a->text, b->text);
}

static struct cause_list group_by_cause(const struct plan_view *view)
{
    struct cause_list causes = {0};
    struct grouping alike = {0};
    EACH_IN (i, &view->unplaced) {
        const char *text = refusal_cause(view->unplaced.at[i].refusal);
        size_t row = grouping_add(&alike, text, i, text);
        if (row == causes.count)
            must_push(&causes, (struct cause){text});
        assert(causes.at);
        must_push(&causes.at[row].rows, &view->unplaced.at[i]);
    }
    grouping_free(&alike);
    vec_sort(&causes, commonest_first);
    return causes;
}

static void causes_free(struct cause_list *causes)
{
    EACH_IN (i, causes)
        vec_free(&causes->at[i].rows);
    vec_free(causes);
}

static void print_cause(const struct offline *offline, const struct cause *cause)
{
    struct grouping workloads = {0};
    struct name_sample sample = {0};
    offline_say_heading(offline, "%s: %s", offline_tasks(offline, cause->rows.count), cause->text);
    EACH_IN (i, &cause->rows)
        grouping_add(&workloads,
                     offline->is_wide ? cause->rows.at[i]->task : cause->rows.at[i]->workload, i,
                     cause->rows.at[i]->task);
    EACH_IN (i, &workloads.rows) {
        const struct group_row *row = &workloads.rows.at[i];
        const char *name = row->names.count == 1 ? row->names.first[0]
                                                 : atom_format(offline->atoms, "%s (%zu)",
                                                               cause->rows.at[row->first]->workload,
                                                               row->names.count);
        const struct unplaced_row *first = cause->rows.at[row->first];
        const struct manifest *manifest =
            plan_manifest(offline, first->creator, first->task, first->workload);
        if (offline->is_wide ||
            ((manifest || offline->options->output == OUTPUT_HTML) && i < TABLE_ROWS)) {
            terminal_say(&offline->terminal, BAD, 2, "%s", name);
            offline_say_manifest(offline, 4, manifest);
        } else {
            sample_add(&sample, name);
        }
    }
    if (sample.count)
        terminal_say(&offline->terminal, BAD, 2, "%s", offline_names(offline, &sample));
    if (cause->rows.at[0]->refusal.message != cause->text)
        offline_say_refusal(offline, 4, cause->rows.at[0]->refusal);
    grouping_free(&workloads);
}

void causes_print(const struct offline *offline, const struct plan_view *view)
{
    struct cause_list causes = group_by_cause(view);
    for (size_t i = 0; i < causes.count && offline_may_print_row(offline, i); i++)
        print_cause(offline, &causes.at[i]);
    offline_say_more(offline, causes.count);
    causes_free(&causes);
}

static void write_json(const struct offline *offline, const struct plan_view *view)
{
    struct cause_list causes = group_by_cause(view);
    json_writer *json = offline_begin_json(view->verdict, view->is_order_dependent);
    json_open_list(json, "causes");
    EACH_IN (i, &causes) {
        const struct cause *cause = &causes.at[i];
        json_open_map(json, NULL);
        json_text(json, "cause", cause->text);
        json_open_list(json, "tasks");
        EACH_IN (t, &cause->rows)
            json_text(json, NULL, cause->rows.at[t]->task);
        json_close_list(json);
        json_close_map(json);
    }
    json_close_list(json);
    plan_write_run(offline, json, view);
    offline_write_notes(offline, json);
    json_end(json);
    causes_free(&causes);
}

static void print_tables(const struct offline *offline, const struct plan_view *view)
{
    size_t stuck = view->unplaced.count;
    if (!stuck && !view->placed.count)
        offline_say_verdict(offline, view->verdict, "nothing is pending");
    else
        offline_say_verdict(
            offline, view->verdict, "%s%s stay%s pending, and %zu would be placed%s%s",
            plan_order_caveat(offline, view->verdict), offline_tasks(offline, stuck),
            stuck == 1 ? "s" : "", view->placed.count,
            added_nodes_clause(offline, &view->added, view->verdict),
            stuck && view->verdict == VERDICT_YES
                ? "; those that stay are gated, or would be stuck without the proposal too"
                : "");
    added_nodes_print(offline, &view->added);
    causes_print(offline, view);
    plan_print_evicted(offline, view);
    if (stuck) {
        terminal_blank_line(&offline->terminal);
        terminal_say(&offline->terminal, FAINT, 0,
                     "To see tested fixes, name a task: stowplan why %s",
                     view->unplaced.at[0].task);
    }
    offline_print_notes(offline);
    checks_add_plan(offline, "workloads", view);
}

int causes_answer(struct offline *offline, stow_error *err)
{
    (void)err;
    struct plan_view view = {0};
    added_nodes_allow(offline);
    run_and_describe(offline->sim, &view);
    bool is_ok = offline->shows_pending = offline_stop_clock(offline);
    if (is_ok)
        (offline->options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &view);
    plan_view_free(&view);
    return is_ok ? (int)view.verdict : EXIT_BAD_INPUT;
}
