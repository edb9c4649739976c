/* `stowplan lose` shows whether everything comes back, or stays available, after nodes die. Each
 * set of nodes that is lost is one case. */
#include "cli/offline/added_nodes.h"
#include "cli/offline/node_names.h"
#include "cli/offline/plan_output.h"
#include "cli/offline/proposal.h"
#include "cli/offline/removal_checks.h"
#include "cli/offline/removal_output.h"
#include "cli/offline/workload_output.h"
#include "whatif/questions/outage.h"
#include "whatif/questions/removal_each.h"
#include "whatif/questions/removal_order.h"

struct answer {
    struct plan_view proposal;
    struct removal_result_list cases;
    bool is_yes_if_deleted;
};

static void print_cases(const struct offline *offline, const struct removal_result_list *cases)
{
    struct text_table table = table_with("LOST\tNODES\tDISPLACED\tOUTCOME");
    size_t rows = 0;
    /* If there are many cases, those that are a plain yes are left out. */
    bool lists_all = offline->is_wide || cases->count <= TABLE_ROWS;
    EACH_IN (i, cases) {
        const struct removal_result *own = &cases->at[i];
        const struct plan_view *view = &own->view;
        bool is_plain = view->verdict == VERDICT_YES && !view->is_order_dependent &&
                        !view->evicted.count && !view->added.count;
        if ((is_plain && !lists_all) || !offline_may_print_row(offline, rows++))
            continue;
        const char *with_pool =
            text_is(offline->options->each, "node")
                ? node_names_by_pool(offline, own->nodes, offline->terminal.width)
                : NULL;
        table_cell(&table, PLAIN, "%s", with_pool ? with_pool : own->name);
        table_cell(&table, PLAIN, "%zu", list_count(own->nodes));
        table_cell(&table, PLAIN, "%zu", own->displaced);
        table_cell(&table, view->is_order_dependent ? UNSURE : verdict_tone(view->verdict),
                   "%s: %s%s", verdict_name(view->verdict), removal_summary(offline, own),
                   view->is_order_dependent ? ", depending on order" : "");
    }
    if (rows)
        terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, rows);
}

static const char *growth_caveat(const struct offline *offline,
                                 const struct removal_result_list *cases)
{
    size_t count = 0;
    EACH_IN (i, cases)
        count += cases->at[i].view.added.count > 0;
    return count ? atom_format(offline->atoms, ", once autoscalers add nodes in %zu of them", count)
                 : "";
}

static void print_verdict(const struct offline *offline, const struct removal_result_list *cases,
                          enum verdict verdict)
{
    const char *each = offline->options->each;
    struct removal_tally tally = removals_tally(cases);
    if (!each)
        offline_say_verdict(
            offline, verdict, "%sif %s %s lost, %s", plan_order_caveat(offline, verdict),
            removal_node_names(offline, cases->at),
            list_count(cases->at->nodes) == 1 ? "is" : "are", removal_summary(offline, cases->at));
    else if (tally.failed)
        offline_say_verdict(offline, verdict, "%s in %zu of %zu case%s, losing each %s in turn",
                            removal_requirement(offline, false), tally.failed, cases->count,
                            plural(cases->count), each);
    else if (tally.order_dependent && verdict == VERDICT_UNKNOWN)
        offline_say_verdict(offline, verdict,
                            "what comes back depends on order in %zu of %zu case%s, losing each %s "
                            "in turn",
                            tally.order_dependent, cases->count, plural(cases->count), each);
    else if (offline->sim->selection.is_given && !offline->sim->selection.names.count)
        offline_say_verdict(offline, verdict, "nothing counts against losing each %s in turn",
                            each);
    else
        offline_say_verdict(offline, verdict, "%s in all %zu case%s, losing each %s in turn%s%s",
                            verdict != VERDICT_UNKNOWN ? removal_requirement(offline, true)
                            : offline->sim->requires_availability
                                ? "what could be checked stays available"
                                : "what could be checked comes back",
                            cases->count, plural(cases->count), each, growth_caveat(offline, cases),
                            workloads_caveat(offline, cases));
}

static void print_each(const struct offline *offline, const struct removal_result_list *cases)
{
    workloads_print_by_case(offline, cases, "WITHOUT");
    print_cases(offline, cases);
    removals_print_failures(offline, cases, "Without ", "");
    for (size_t i = 0, shown = 0; i < cases->count && offline_may_print_row(offline, shown); i++) {
        if (cases->at[i].view.verdict == VERDICT_NO || !cases->at[i].view.evicted.count)
            continue;
        offline_say_heading(offline, "Without %s: %s.", cases->at[i].name,
                            removal_summary(offline, &cases->at[i]));
        plan_print_evicted(offline, &cases->at[i].view);
        shown++;
    }
    removals_print_warnings(offline, cases);
}

static int show(struct offline *offline, const struct answer *a)
{
    const struct removal_result_list *cases = &a->cases;
    struct removal_tally tally = removals_tally(cases);
    enum verdict verdict = proposal_combine_verdict(offline, &a->proposal, tally.failed);
    bool is_dependent = tally.order_dependent || a->proposal.is_order_dependent;
    EACH_IN (i, cases)
        removal_mark_nodes(offline, &cases->at[i], offline->options->each ? NO_MARK : MARK_REMOVED);
    if (offline->options->output == OUTPUT_JSON) {
        json_writer *json = offline_begin_json(verdict, is_dependent);
        json_bool(json, "yes_if_deleted", a->is_yes_if_deleted);
        removals_write(offline, json, "cases", "lost", cases);
        proposal_write(offline, json, &a->proposal);
        offline_write_notes(offline, json);
        json_end(json);
        return (int)verdict;
    }
    print_verdict(offline, cases, verdict);
    if (a->is_yes_if_deleted)
        terminal_say(&offline->terminal, UNSURE, 0, YES_IF_DELETED ".");
    if (offline->options->each) {
        print_each(offline, cases);
        checks_add_removals(offline, cases);
    } else {
        removal_print(offline, cases->at);
        checks_add_removal(offline, removal_node_names(offline, cases->at), cases->at);
    }
    proposal_print(offline, &a->proposal);
    offline_print_notes(offline);
    return (int)verdict;
}

static stow_status find_each(struct offline *offline, struct node_group_list *out, stow_error *err)
{
    struct node_grouping grouping;
    TRY(nodes_parse_grouping(offline->sim, offline->options->each, &grouping, err));
    *out = nodes_group(offline->sim, grouping);
    offline->sim->outage = (struct outage){grouping.key, grouping.is_by_pool};
    size_t left_out = offline->sim->cluster->node_count;
    EACH_IN (i, out)
        left_out -= out->at[i].nodes.count;
    if (left_out)
        notes_assume(offline->notes,
                     atom_format(offline->atoms, "%zu node%s without the label %s cannot be lost",
                                 left_out, plural(left_out), grouping.key));
    return STOW_OK;
}

static stow_status find_named(struct offline *offline, struct node_group_list *out, stow_error *err)
{
    const struct options *options = offline->options;
    struct simulation *sim = offline->sim;
    struct text name = {0};
    must_push(out, (struct node_group){0});
    TRY(nodes_select(sim, options->arguments.at, options->arguments.count, options->selector,
                     &out->at->nodes, err));
    if (options->selector)
        TRY(nodes_parse_selector(sim, options->selector, &sim->outage.matching, err));
    EACH_IN (i, &out->at->nodes)
        text_add(&name, "%s%s", i ? "," : "", sim->ops->node_name(sim, out->at->nodes.at[i]));
    out->at->name = text_finish(&name, offline->atoms);
    return STOW_OK;
}

/* Returns whether every case passes if the lost nodes are deleted. Call it after the run. The cases
 * that have failed are tried first, since they are the most likely to fail again. */
static bool all_pass_if_deleted(struct simulation *sim, const struct node_group_list *groups,
                                const struct removal_result_list *cases)
{
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    struct node_group_list sorted = {0};
    for (size_t i = 0; i < 2 * groups->count; i++) {
        size_t own = i < groups->count ? i : i - groups->count;
        if ((cases->at[own].view.verdict == VERDICT_NO) == (i < groups->count))
            must_push(&sorted, groups->at[own]);
    }
    sim->ops->removal->prepare(sim, DELETED);
    bool all_pass = removal_each_passes(sim, &sorted, DELETED);
    vec_free(&sorted);
    trial_undo(sim, trial);
    notes_rewind(sim->notes, sim->atoms, notes);
    sim->ops->removal->prepare(sim, UNREACHABLE);
    return all_pass;
}

/* Returns whether every case passes in every rerun if the lost nodes are deleted. Call it before
 * the run. */
static bool passes_reruns_if_deleted(struct simulation *sim, const struct node_group_list *groups)
{
    struct notes_mark notes = notes_mark(sim->notes);
    bool holds = notes_is_accepted(sim->notes, ASSUME_ORDER) ||
                 removal_passes_in_all_orders(sim, groups, DELETED);
    notes_rewind(sim->notes, sim->atoms, notes);
    return holds;
}

/* Simulates the cases. A single case is not undone, so that the HTML page can show its result. */
static struct removal_result_list
try_cases(struct offline *offline, const struct node_group_list *groups, enum removal_mode how)
{
    struct removal_result_list cases = {0};
    if (offline->options->each)
        return removal_simulate_each(offline->sim, groups, how);
    must_push(&cases, removal_simulate(offline->sim, &groups->at->nodes, how));
    cases.at->name = groups->at->name;
    return cases;
}

static stow_status lose(struct offline *offline, const struct node_group_list *groups,
                        struct answer *out, stow_error *err)
{
    struct simulation *sim = offline->sim;
    enum removal_mode how = offline->options->deleted ? DELETED : UNREACHABLE;
    struct removal_result_list without_proposal =
        removal_simulate_without_proposal(sim, groups, how);
    struct removal_order_check order_check = removal_check_orders(sim, groups, how);
    bool deletion_may_help = how != DELETED && (!order_check.fails_in_default_order ||
                                                passes_reruns_if_deleted(sim, groups));
    stow_status status = proposal_run_in_order(offline, order_check.rerun, &out->proposal, err);
    if (status == STOW_OK) {
        deletion_may_help &=
            proposal_combine_verdict(offline, &out->proposal, false) == VERDICT_YES;
        sim->ops->removal->prepare(sim, how);
        struct node_group_list all = outage_add_new_nodes(sim, groups, offline->options->each);
        struct trial trial = trial_begin(sim);
        out->cases = try_cases(offline, &all, how);
        if (deletion_may_help && removals_tally(&out->cases).failed) {
            trial_undo(sim, trial);
            out->is_yes_if_deleted = all_pass_if_deleted(sim, &all, &out->cases);
            if (!offline->options->each) {
                removal_result_list_free(&out->cases);
                out->cases = try_cases(offline, &all, how);
            }
        } else {
            trial_keep(sim);
        }
        node_group_list_free(&all);
        removal_mark_order_dependent(sim, &order_check, out->cases.at, groups->count);
        EACH_IN (i, &without_proposal)
            workload_view_mark_worse(&out->cases.at[i].workloads,
                                     &without_proposal.at[i].workloads);
    }
    removal_result_list_free(&without_proposal);
    free(order_check.failed);
    return status;
}

static int answer_lose(struct offline *offline, stow_error *err)
{
    struct answer a = {0};
    struct node_group_list groups = {0};
    added_nodes_allow(offline);
    stow_status status = (offline->options->each ? find_each : find_named)(offline, &groups, err);
    if (status == STOW_OK)
        status = lose(offline, &groups, &a, err);
    int exit_status =
        offline_stop_clock(offline) && status == STOW_OK ? show(offline, &a) : EXIT_BAD_INPUT;
    plan_view_free(&a.proposal);
    removal_result_list_free(&a.cases);
    node_group_list_free(&groups);
    return exit_status;
}

static int run(const struct options *options, stow_error *err)
{
    if (!options->each != (options->arguments.count || options->selector)) {
        error_set(err, STOW_EINVAL,
                  "lose needs either nodes, by name or with -l, or --each node|LABEL; see: "
                  "stowplan lose --help");
        return EXIT_BAD_INPUT;
    }
    return offline_run(options, answer_lose, err);
}

const struct command lose_command = {
    .name = "lose",
    .summary = "Does everything come back if these nodes, or any one zone, die?",
    .argument = "[NODE...]",
    .flags =
        OFFLINE_FLAGS " only node-types/autoscaler no-autoscaler selector each deleted require",
    .about =
        "Removes nodes, lets controllers replace their tasks, and places the replacements, with\n"
        "preemption. Unless --deleted is given, the lost nodes remain as unreachable objects, so\n"
        "their zone still counts in a topology spread. The LABEL \"zone\" is short for the zone\n"
        "label, or for Nomad's datacenter, and \"pool\" groups the nodes as top does.\n\n"
        "With --require available, not every task has to come back. Each workload must keep a\n"
        "ready task, unless it has a single replica, and must end within its disruption budget.\n",
    .examples = "  stowplan lose -c cluster.json node-7\n"
                "  stowplan lose -c cluster.json --each topology.kubernetes.io/zone\n"
                "  stowplan lose -c cluster.json -f app.yaml --each zone --require available\n"
                "  stowplan lose -c state.snap --each meta.rack -o json\n",
    .run = run,
};
