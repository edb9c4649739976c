/* `stowplan drain` shows whether nodes can be emptied, and where each task goes. With --waves or
 * --consolidate, it searches for nodes to drain together. */
#include "cli/offline/added_nodes.h"
#include "cli/offline/plan_output.h"
#include "cli/offline/proposal.h"
#include "cli/offline/removal_checks.h"
#include "cli/offline/removal_output.h"
#include "cli/offline/workload_output.h"
#include "whatif/questions/drain_plan.h"
#include "whatif/questions/removal_each.h"
#include "whatif/questions/removal_order.h"

#define HEURISTIC                                                                                  \
    "The search is a heuristic, so there may be a better answer. -o wide names every node."

static int show_one(struct offline *offline, const struct plan_view *proposal,
                    const struct removal_result *removal, const struct removal_result_list *losses)
{
    const struct options *options = offline->options;
    size_t count = list_count(removal->nodes);
    struct removal_tally tally = removals_tally(losses);
    enum verdict verdict = proposal_combine_verdict(
        offline, proposal, removal->view.verdict == VERDICT_NO || !count || tally.failed);
    bool is_dependent =
        removal->view.is_order_dependent || proposal->is_order_dependent || tally.order_dependent;
    removal_mark_nodes(offline, removal, MARK_REMOVED);
    if (options->output == OUTPUT_JSON) {
        json_writer *json = offline_begin_json(verdict, is_dependent);
        removal_write(offline, json, removal);
        if (options->survive)
            removals_write(offline, json, "cases", "lost", losses);
        json_bool(json, "heuristic", options->consolidate);
        proposal_write(offline, json, proposal);
        offline_write_notes(offline, json);
        json_end(json);
        return (int)verdict;
    }
    if (!count)
        offline_say_verdict(offline, verdict, "no node was found that can be removed");
    else if (options->consolidate)
        offline_say_verdict(offline, verdict, "%s%zu of %u nodes can be removed together: %s",
                            plan_order_caveat(offline, verdict), count,
                            offline->sim->cluster->node_count, removal_summary(offline, removal));
    else
        offline_say_verdict(offline, verdict, "%s%s %s be drained: %s",
                            verdict == VERDICT_UNKNOWN && !plan_doubts_only_order(offline)
                                ? "apart from the doubts below, "
                                : plan_order_caveat(offline, verdict),
                            removal_node_names(offline, removal),
                            removal->view.verdict == VERDICT_NO ? "cannot" : "can",
                            removal_summary(offline, removal));
    if (options->consolidate && count)
        terminal_say(&offline->terminal, PLAIN, 2, "%s", removal_node_names(offline, removal));
    if (options->consolidate)
        terminal_say(&offline->terminal, FAINT, 0, HEURISTIC);
    removal_print(offline, removal);
    if (count)
        checks_add_removal(
            offline, options->consolidate ? "consolidation" : removal_node_names(offline, removal),
            removal);
    checks_add_removals(offline, losses);
    if (options->survive)
        removals_print_survival(offline, losses, count);
    proposal_print(offline, proposal);
    offline_print_notes(offline);
    return (int)verdict;
}

static void print_waves(const struct offline *offline, const struct removal_result_list *waves)
{
    struct text_table table = table_with("WAVE\tNODES\tMOVES\tNAMES");
    for (size_t i = 0; i < waves->count && offline_may_print_row(offline, i); i++) {
        const struct removal_result *wave = &waves->at[i];
        table_cell(&table, wave->view.is_order_dependent ? UNSURE : PLAIN, "%zu%s", i + 1,
                   wave->view.is_order_dependent ? " (depends on order)" : "");
        table_cell(&table, PLAIN, "%zu", list_count(wave->nodes));
        table_cell(&table, PLAIN, "%zu", wave->view.placed.count);
        table_cell(&table, PLAIN, "%s", removal_node_names(offline, wave));
    }
    if (waves->count)
        terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, waves->count);
}

static void print_unsure(const struct offline *offline, const struct removal_result_list *stuck)
{
    struct name_sample by_order = {0}, others = {0};
    EACH_IN (i, stuck)
        if (stuck->at[i].view.verdict == VERDICT_UNKNOWN)
            sample_add(stuck->at[i].view.is_order_dependent ? &by_order : &others,
                       stuck->at[i].name);
    if (by_order.count)
        offline_say_heading(offline,
                            "Left out of the waves, because only some orders would drain them: %s",
                            offline_names(offline, &by_order));
    if (others.count)
        offline_say_heading(
            offline,
            "Left out of the waves, because it is not known whether they can be drained: %s",
            offline_names(offline, &others));
}

static int show_waves(struct offline *offline, const struct plan_view *proposal,
                      const struct wave_results *plan, size_t nodes)
{
    struct removal_tally stuck = removals_tally(&plan->stuck);
    enum verdict verdict = proposal_combine_verdict(offline, proposal, stuck.failed);
    bool is_dependent = removals_tally(&plan->waves).order_dependent || stuck.order_dependent ||
                        proposal->is_order_dependent;
    EACH_IN (i, &plan->stuck)
        removal_mark_nodes(offline, &plan->stuck.at[i], MARK_FAILS);
    if (offline->options->output == OUTPUT_JSON) {
        json_writer *json = offline_begin_json(verdict, is_dependent);
        removals_write(offline, json, "waves", NULL, &plan->waves);
        removals_write(offline, json, "stuck", "node", &plan->stuck);
        json_bool(json, "heuristic", true);
        proposal_write(offline, json, proposal);
        offline_write_notes(offline, json);
        json_end(json);
        return (int)verdict;
    }
    offline_say_verdict(
        offline, verdict, "%s%zu of %zu node%s can be drained, in %zu wave%s%s",
        verdict == VERDICT_UNKNOWN && !plan_doubts_only_order(offline)
            ? "apart from the doubts below, "
            : "",
        nodes - plan->stuck.count, nodes, plural(nodes), plan->waves.count,
        plural(plan->waves.count),
        plan->waves.count ? added_nodes_clause(
                                offline, &plan->waves.at[plan->waves.count - 1].view.added, verdict)
                          : "");
    terminal_say(&offline->terminal, FAINT, 0,
                 "Each wave's nodes return, empty, before the next wave begins. " HEURISTIC);
    print_waves(offline, &plan->waves);
    removals_print_failures(offline, &plan->stuck, "", " cannot be drained");
    print_unsure(offline, &plan->stuck);
    EACH_IN (i, &plan->waves)
        checks_add_removal(offline, atom_format(offline->atoms, "wave %zu", i + 1),
                           &plan->waves.at[i]);
    checks_add_removals(offline, &plan->stuck);
    removals_print_warnings(offline, &plan->waves);
    proposal_print(offline, proposal);
    offline_print_notes(offline);
    return (int)verdict;
}

static struct answer_summary summary_of(const struct offline *offline,
                                        const struct removal_result *removals, size_t count)
{
    struct text plan = {0};
    for (size_t f = 0; f < count; f++)
        EACH (i, removals[f].nodes)
            text_add(&plan, "%zu %s,", f, removals[f].nodes[i]);
    return (struct answer_summary){text_finish(&plan, offline->atoms),
                                   count ? (int64_t)list_count(removals->nodes) : 0};
}

/* The run that a plan builds on. */
struct first_run {
    struct offline *offline;
    struct plan_view *proposal;
    stow_error *err;
};

static bool run_and_prepare(void *context)
{
    const struct first_run *first = context;
    struct simulation *sim = first->offline->sim;
    if (proposal_run(first->offline, first->proposal, first->err) != STOW_OK)
        return false;
    sim->ops->removal->prepare(sim, DRAINED);
    return true;
}

static int drain_in_waves(struct offline *offline, const struct node_list *nodes,
                          struct plan_view *proposal, stow_error *err)
{
    struct wave_results plan;
    added_nodes_allow(offline);
    if (!drain_plan_waves(offline->sim, nodes, run_and_prepare,
                          &(struct first_run){offline, proposal, err}, &plan))
        return EXIT_BAD_INPUT;
    offline->summary = summary_of(offline, plan.waves.at, plan.waves.count);
    int status = offline_stop_clock(offline) ? show_waves(offline, proposal, &plan, nodes->count)
                                             : EXIT_BAD_INPUT;
    removal_result_list_free(&plan.waves);
    removal_result_list_free(&plan.stuck);
    return status;
}

/* Shows the result of one drain, and of the losses after it, and frees both. Returns the exit
 * status. */
static int finish_one(struct offline *offline, const struct plan_view *proposal,
                      struct removal_result removal, struct removal_result_list losses)
{
    offline->summary = summary_of(offline, &removal, 1);
    int status = offline_stop_clock(offline) ? show_one(offline, proposal, &removal, &losses)
                                             : EXIT_BAD_INPUT;
    removal_result_free(&removal);
    removal_result_list_free(&losses);
    return status;
}

static int consolidate(struct offline *offline, const struct node_list *nodes,
                       struct plan_view *proposal, stow_error *err)
{
    struct simulation *sim = offline->sim;
    const char *survive = offline->options->survive;
    struct survival survival = {.how = offline->options->deleted ? DELETED : UNREACHABLE};
    if (survive && nodes_parse_grouping(sim, survive, &survival.grouping, err) != STOW_OK)
        return EXIT_BAD_INPUT;
    struct drain_plan found = drain_plan_search(sim, nodes, false, survive ? &survival : NULL);
    struct node_list removable =
        found.batches.count ? found.batches.at->nodes : (struct node_list){0};
    int status = EXIT_BAD_INPUT;
    if (run_and_prepare(&(struct first_run){offline, proposal, err})) {
        struct removal_result removal = drain_plan_simulate_batch(sim, &removable);
        status = finish_one(offline, proposal, removal,
                            survive ? survival_simulate(sim, &survival, &removable)
                                    : (struct removal_result_list){0});
    }
    drain_plan_free(&found);
    return status;
}

static int drain(struct offline *offline, const struct node_list *nodes, struct plan_view *proposal,
                 stow_error *err)
{
    struct simulation *sim = offline->sim;
    struct node_group_list groups = {&(struct node_group){NULL, *nodes}, 1};
    added_nodes_allow(offline);
    struct removal_result_list without_proposal =
        removal_simulate_without_proposal(sim, &groups, DRAINED);
    struct removal_order_check order_check = removal_check_orders(sim, &groups, DRAINED);
    int status = EXIT_BAD_INPUT;
    if (proposal_run_in_order(offline, order_check.rerun, proposal, err) == STOW_OK) {
        sim->ops->removal->prepare(sim, DRAINED);
        struct removal_result removal = removal_simulate(sim, nodes, DRAINED);
        removal_mark_order_dependent(sim, &order_check, &removal, 1);
        if (without_proposal.count)
            workload_view_mark_worse(&removal.workloads, &without_proposal.at->workloads);
        status = finish_one(offline, proposal, removal, (struct removal_result_list){0});
    }
    removal_result_list_free(&without_proposal);
    free(order_check.failed);
    return status;
}

static int answer_drain(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    struct plan_view proposal = {0};
    struct node_list nodes = {0};
    int status = EXIT_BAD_INPUT;
    offline->sim->drains_must_replace_all = options->waves || options->consolidate;
    if (nodes_select(offline->sim, options->arguments.at, options->arguments.count,
                     options->selector, &nodes, err) == STOW_OK)
        status = (options->waves         ? drain_in_waves
                  : options->consolidate ? consolidate
                                         : drain)(offline, &nodes, &proposal, err);
    plan_view_free(&proposal);
    vec_free(&nodes);
    return status;
}

static int run(const struct options *options, stow_error *err)
{
    if (options->waves && options->consolidate)
        error_set(err, STOW_EINVAL, "give --waves or --consolidate, not both");
    else if (options->survive && !options->consolidate)
        error_set(err, STOW_EINVAL, "--survive goes with --consolidate");
    else if (options->deleted && !options->survive)
        error_set(err, STOW_EINVAL, "--deleted goes with --survive");
    else if (!options->arguments.count && !options->selector && !options->waves &&
             !options->consolidate)
        error_set(err, STOW_EINVAL,
                  "drain needs nodes: their names, or -l SELECTOR; see: stowplan drain --help");
    else
        return offline_run(options, answer_drain, err);
    return EXIT_BAD_INPUT;
}

const struct command drain_command = {
    .name = "drain",
    .summary = "Can these nodes be emptied, and where does each task go?",
    .argument = "[NODE...]",
    .flags = OFFLINE_FLAGS " only node-types/autoscaler no-autoscaler selector force waves "
                           "consolidate survive deleted require",
    .about =
        "Plans a drain as kubectl or Nomad would do it, and changes nothing. Pods that belong to\n"
        "their node, such as those of DaemonSets, stay. Disruption budgets can slow or block the\n"
        "eviction of the rest. With --waves or --consolidate and no names, it considers all "
        "nodes.\n",
    .examples = "  stowplan drain -c cluster.json node-7 node-8\n"
                "  stowplan drain -c cluster.json -l pool=web --waves\n"
                "  stowplan drain -c cluster.json --consolidate --survive zone\n",
    .run = run,
};
