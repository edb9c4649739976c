/* `stowplan headroom` shows how many more replicas fit, and what runs out first. */
#include "whatif/questions/headroom.h"
#include "cli/offline/added_nodes.h"
#include "cli/offline/checks.h"
#include "cli/offline/plan_output.h"
#include "cli/offline/proposal.h"
#include "whatif/groups/scale_up.h"

#include <inttypes.h>

static struct headroom_goal goal_of(const struct offline *offline)
{
    const struct options *options = offline->options;
    return (struct headroom_goal){options->arguments.count ? options->arguments.at[0] : NULL,
                                  offline->frontend->namespace, options->at_least};
}

static int64_t wanted(const struct offline *offline, const struct scalable_workload *scalable)
{
    struct headroom_goal goal = goal_of(offline);
    return headroom_wanted(&goal, scalable);
}

static bool varies(const struct headroom *row)
{
    return row->least < row->more;
}

/* A count that depends on order affects the verdict only if it is too low in some rerun. */
static bool may_fall_short(const struct offline *offline, const struct headroom *row)
{
    int64_t need = wanted(offline, &row->scalable);
    return row->least < need && need <= row->more;
}

static enum verdict verdict_of(const struct offline *offline, const struct headroom *row)
{
    bool is_doubted = row->is_unsure || (may_fall_short(offline, row) &&
                                         !notes_is_accepted(offline->notes, ASSUME_ORDER));
    return verdict_decide(!row->is_unsure && row->more < wanted(offline, &row->scalable),
                          is_doubted);
}

static const struct manifest *manifest_of(const struct offline *offline, const struct headroom *row)
{
    return offline_workload_manifest(offline, row->scalable.kind, row->scalable.name);
}

static void write_row(const struct offline *offline, json_writer *json, const struct headroom *row)
{
    json_open_map(json, NULL);
    json_text(json, "workload", row->scalable.name);
    json_text(json, "kind", row->scalable.kind);
    json_text(json, "verdict", verdict_name(verdict_of(offline, row)));
    json_bool(json, "order_dependent", varies(row));
    json_integer(json, "replicas", row->scalable.replicas);
    json_integer(json, "more", row->more);
    json_integer(json, "least", row->least);
    json_bool(json, "capped", !row->refusal.message);
    if (row->scalable.max_replicas < 0)
        json_text(json, "max_replicas", NULL);
    else
        json_integer(json, "max_replicas", row->scalable.max_replicas);
    json_text(json, "cause", refusal_cause(row->refusal));
    json_text(json, "message", row->refusal.message ? row->refusal.message : "");
    offline_write_manifest(json, manifest_of(offline, row));
    struct added_rows added = scale_up_describe(offline->sim, &row->added);
    added_nodes_write(offline, json, &added);
    vec_free(&added);
    if (offline->options->arguments.count) {
        json_open_list(json, "nodes");
        EACH_IN (i, &row->nodes)
            json_text(json, NULL, offline->sim->ops->node_name(offline->sim, row->nodes.at[i]));
        json_close_list(json);
    }
    json_close_map(json);
}

static const char *growth_of(const struct offline *offline, const struct headroom *row,
                             enum verdict verdict)
{
    struct added_rows added = scale_up_describe(offline->sim, &row->added);
    const char *clause = added_nodes_clause(offline, &added, verdict);
    vec_free(&added);
    return clause;
}

static void print_one(const struct offline *offline, const struct headroom *row,
                      enum verdict verdict)
{
    const struct scalable_workload *own = &row->scalable;
    offline_say_verdict(
        offline, verdict, "%s%s has %" PRId64 " replica%s, and room for %s%" PRId64 " more%s%s",
        row->is_unsure ? "apart from the doubts below, " : plan_order_caveat(offline, verdict),
        own->name, own->replicas, plural((size_t)own->replicas),
        row->refusal.message ? "" : "at least ", row->more,
        row->more < offline->options->at_least
            ? atom_format(offline->atoms, ", not %ld", offline->options->at_least)
            : "",
        growth_of(offline, row, verdict));
    if (varies(row))
        terminal_say(&offline->terminal, UNSURE, 0,
                     "The count depends on order: in one rerun there is room for %" PRId64 ".",
                     row->least);
    if (own->max_replicas >= 0)
        terminal_say(
            &offline->terminal, own->replicas + row->least < own->max_replicas ? UNSURE : PLAIN, 0,
            "Its autoscaler may go up to %" PRId64 ", which is %s reach.", own->max_replicas,
            own->replicas + row->more < own->max_replicas    ? "out of"
            : own->replicas + row->least < own->max_replicas ? "not always within"
                                                             : "within");
    if (!row->refusal.message)
        return;
    offline_say_heading(offline, "What stops the next replica: %s", refusal_cause(row->refusal));
    if (row->refusal.cause &&
        (row->refusal.hints || !text_is(row->refusal.cause, row->refusal.message)))
        offline_say_refusal(offline, 2, row->refusal);
    if (verdict_of(offline, row) == VERDICT_NO)
        offline_say_manifest(offline, 2, manifest_of(offline, row));
    if (offline->sim->adds_nodes && row->more >= wanted(offline, own))
        terminal_say(&offline->terminal, FAINT, 2,
                     "An autoscaler may add nodes for more; ask with --at-least.");
    if (row->could_evict)
        terminal_say(&offline->terminal, FAINT, 2,
                     "More might run by evicting %ss of lower priority.",
                     offline->frontend->ops->task_noun);
}

static void add_row(const struct offline *offline, struct text_table *table,
                    const struct headroom *row)
{
    enum verdict verdict = verdict_of(offline, row);
    table_cell(table, PLAIN, "%s", row->scalable.name);
    table_cell(table, PLAIN, "%" PRId64, row->scalable.replicas);
    table_cell(table,
               verdict == VERDICT_YES && !varies(row) ? PLAIN
               : verdict == VERDICT_NO                ? BAD
                                                      : UNSURE,
               "%" PRId64 "%s%s%s", row->more, row->refusal.message ? "" : "+",
               row->added.count ? atom_format(offline->atoms, " (with %zu new node%s)",
                                              row->added.count, plural(row->added.count))
                                : "",
               row->is_unsure ? " (cannot tell)"
               : varies(row)
                   ? atom_format(offline->atoms, " (%" PRId64 " in another order)", row->least)
                   : "");
    if (row->scalable.max_replicas < 0)
        table_cell(table, FAINT, "-");
    else
        table_cell(
            table, verdict == VERDICT_NO ? BAD : PLAIN, "%" PRId64 "%s", row->scalable.max_replicas,
            row->scalable.replicas + row->more < row->scalable.max_replicas ? " (out of reach)"
                                                                            : "");
    table_cell(table, row->refusal.message ? PLAIN : FAINT, "%s",
               row->refusal.message ? refusal_cause(row->refusal) : "-");
}

static void print_all(const struct offline *offline, const struct headroom_list *rows,
                      size_t short_count, enum verdict verdict)
{
    long at_least = offline->options->at_least;
    const char *aim = at_least < 0 ? "its autoscaler's maximum"
                                   : atom_format(offline->atoms, "%ld more", at_least);
    bool judged = at_least >= 0;
    EACH_IN (i, rows)
        judged |= rows->at[i].scalable.max_replicas >= 0;
    if (short_count)
        offline_say_verdict(offline, verdict, "%zu of %zu workloads lack%s room for %s",
                            short_count, rows->count, short_count == 1 ? "s" : "", aim);
    else if (judged)
        offline_say_verdict(offline, verdict, "%s has room for %s",
                            verdict == VERDICT_YES ? "each workload"
                            : plan_doubts_only_order(offline)
                                ? "in some orders, each workload"
                                : "each workload that could be checked",
                            aim);
    else
        offline_say_verdict(offline, verdict,
                            "there is no autoscaler to check, among %zu workload%s", rows->count,
                            plural(rows->count));
    struct text_table table = table_with("WORKLOAD\tREPLICAS\tMORE\tMAX\tWHAT STOPS THE NEXT");
    size_t shown = 0;
    static const enum verdict worst_first[] = {VERDICT_NO, VERDICT_UNKNOWN, VERDICT_YES};
    for (size_t v = 0; v < COUNT_OF(worst_first); v++)
        EACH_IN (i, rows)
            if (verdict_of(offline, &rows->at[i]) == worst_first[v] &&
                offline_may_print_row(offline, shown++))
                add_row(offline, &table, &rows->at[i]);
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, shown);
    struct map manifests = {0};
    EACH_OF (const struct headroom, row, rows->at, rows->count)
        if (verdict_of(offline, row) == VERDICT_NO)
            offline_say_failing_manifest(offline, manifest_of(offline, row), "lacks room",
                                         &manifests);
    map_free(&manifests);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, FAINT, 0,
                 "Each workload is scaled on its own, and evicts nothing. A \"+\" after a count "
                 "means at least that many.");
}

static void print_check(const struct offline *offline, const void *subject)
{
    const struct headroom *row = subject;
    if (row->refusal.message)
        offline_say_refusal(offline, 2, row->refusal);
}

static void add_check(const struct offline *offline, const struct headroom *row)
{
    const struct scalable_workload *own = &row->scalable;
    struct text summary = {0};
    text_add(&summary, "room for %s%" PRId64 " more", row->refusal.message ? "" : "at least ",
             row->more);
    if (varies(row))
        text_add(&summary, ", or %" PRId64 " in another order", row->least);
    if (row->least < wanted(offline, own))
        text_add(&summary, ", of %" PRId64 " wanted", wanted(offline, own));
    if (row->is_unsure)
        text_add(&summary, ", apart from the doubts");
    checks_add(offline,
               (struct check){"headroom",
                              atom_format(offline->atoms, "%s %s", own->kind, own->name),
                              check_result_of(verdict_of(offline, row)),
                              text_finish(&summary, offline->atoms), manifest_of(offline, row)},
               print_check, row);
}

static int show(struct offline *offline, const struct plan_view *proposal,
                const struct headroom_list *rows)
{
    size_t short_count = 0;
    bool is_dependent = proposal->is_order_dependent;
    EACH_IN (i, rows) {
        offline->summary.spare_capacity += rows->at[i].more;
        short_count += verdict_of(offline, &rows->at[i]) == VERDICT_NO;
        is_dependent |= may_fall_short(offline, &rows->at[i]);
        EACH_IN (n, &rows->at[i].nodes)
            offline_mark(offline,
                         offline->sim->ops->node_name(offline->sim, rows->at[i].nodes.at[n]),
                         MARK_GETS_TASKS);
    }
    if (is_dependent)
        notes_doubt_order(offline->notes, offline->atoms);
    enum verdict verdict = proposal_combine_verdict(offline, proposal, short_count);
    if (offline->options->output == OUTPUT_JSON) {
        json_writer *json = offline_begin_json(verdict, is_dependent);
        json_open_list(json, "workloads");
        EACH_IN (i, rows)
            write_row(offline, json, &rows->at[i]);
        json_close_list(json);
        proposal_write(offline, json, proposal);
        offline_write_notes(offline, json);
        json_end(json);
        return (int)verdict;
    }
    if (offline->options->arguments.count && rows->count)
        print_one(offline, rows->at, verdict);
    else
        print_all(offline, rows, short_count, verdict);
    for (size_t i = 0; offline->checks && i < rows->count; i++)
        add_check(offline, &rows->at[i]);
    proposal_print(offline, proposal);
    offline_print_notes(offline);
    return (int)verdict;
}

static stow_status measure(struct offline *offline, const struct scalable_list *all,
                           struct headroom_list *out, stow_error *err)
{
    const struct options *options = offline->options;
    if (options->arguments.count) {
        const struct scalable_workload *named;
        TRY(headroom_find(offline->sim, all, options->arguments.at[0], offline->frontend->namespace,
                          &named, err));
        must_push(
            out, headroom_measure(offline->sim, named, wanted(offline, named), MAX_HEADROOM, true));
        return STOW_OK;
    }
    struct headroom_goal goal = goal_of(offline);
    *out = headroom_measure_all(offline->sim, &goal, all);
    return STOW_OK;
}

static int answer_headroom(struct offline *offline, stow_error *err)
{
    struct plan_view proposal;
    struct headroom_list rows = {0};
    struct headroom_goal goal = goal_of(offline);
    added_nodes_allow(offline);
    struct headroom_order_check order_check = headroom_check_orders(offline->sim, &goal);
    stow_status status = proposal_run_in_order(offline, order_check.rerun, &proposal, err);
    struct scalable_list all =
        status == STOW_OK ? headroom_list(offline->sim, &goal) : (struct scalable_list){0};
    if (status == STOW_OK)
        status = measure(offline, &all, &rows, err);
    EACH_IN (i, &rows)
        headroom_apply_order_check(offline->sim, &order_check, &rows.at[i]);
    map_free(&order_check.least);
    int exit_status = offline_stop_clock(offline) && status == STOW_OK
                          ? show(offline, &proposal, &rows)
                      : status == STOW_ENOENT ? offline_answer_not_found(offline, "workloads", err)
                                              : EXIT_BAD_INPUT;
    EACH_IN (i, &rows) {
        vec_free(&rows.at[i].nodes);
        vec_free(&rows.at[i].added);
    }
    vec_free(&rows);
    vec_free(&all);
    plan_view_free(&proposal);
    return exit_status;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_headroom, err);
}

const struct command headroom_command = {
    .name = "headroom",
    .summary = "How many more replicas fit, and what runs out first?",
    .argument = "[WORKLOAD]",
    .flags = OFFLINE_FLAGS " only node-types/autoscaler no-autoscaler at-least",
    .about =
        "Adds replicas of a workload until one does not fit, evicting nothing. The verdict is\n"
        "yes if one more fits. With no WORKLOAD it checks each workload on its own, and the\n"
        "verdict is yes if every autoscaler could reach its maximum.\n\n"
        "WORKLOAD is [NAMESPACE/]NAME or KIND/NAME. For Nomad it is JOB[.GROUP].\n",
    .examples = "  stowplan headroom -c cluster.json\n"
                "  stowplan headroom -c cluster.json shop/web --at-least 20\n",
    .run = run,
};
