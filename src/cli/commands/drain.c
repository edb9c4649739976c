/* stowplan drain */
#include "cli/offline/plan_rows.h"
#include "cli/offline/removal_output.h"
#include "whatif/questions/drain_plan.h"
#include "whatif/questions/removal_order.h"

#define HEURISTIC "The search is a heuristic, so there may be a better answer."

static int show_one(struct offline *offline, const struct plan_view *proposal,
                    const struct removal_result *future)
{
    const struct options *options = offline->options;
    size_t count = list_count(future->nodes);
    enum verdict verdict =
        offline_verdict(offline, proposal, future->view.verdict == VERDICT_NO || !count);
    bool is_dependent = future->view.is_order_dependent || proposal->is_order_dependent;
    future_mark(offline, future, MARK_GOES);
    if (options->output == OUTPUT_JSON) {
        json_writer *json = offline_begin_json(verdict, is_dependent);
        future_write(offline, json, future);
        json_bool(json, "heuristic", options->consolidate);
        offline_write_proposal(offline, json, proposal);
        offline_write_notes(offline, json);
        json_end(json);
        return (int)verdict;
    }
    if (!count)
        offline_say_verdict(offline, verdict, "no node was found that can be removed");
    else if (options->consolidate)
        offline_say_verdict(offline, verdict, "%s%zu of %u nodes can be removed together: %s",
                            plan_hedge(offline, verdict), count, offline->sim->cluster->node_count,
                            future_summary(offline, future));
    else
        offline_say_verdict(offline, verdict, "%s%s %s be drained: %s",
                            plan_hedge(offline, verdict), future_nodes(offline, future),
                            future->view.verdict == VERDICT_NO ? "cannot"
                            : verdict == VERDICT_UNKNOWN && !plan_doubts_only_order(offline)
                                ? "might"
                                : "can",
                            future_summary(offline, future));
    if (options->consolidate && count)
        terminal_say(&offline->terminal, PLAIN, 2, "%s", future_nodes(offline, future));
    if (options->consolidate)
        terminal_say(&offline->terminal, FAINT, 0, HEURISTIC);
    future_print(offline, future);
    offline_print_proposal(offline, proposal);
    offline_print_notes(offline);
    return (int)verdict;
}

static void print_waves(const struct offline *offline, const struct removal_result_list *waves)
{
    struct text_table table = table_with("WAVE\tNODES\tMOVES\tNAMES");
    for (size_t i = 0; i < waves->count && offline_has_room(offline, i); i++) {
        const struct removal_result *wave = &waves->at[i];
        table_cell(&table, wave->view.is_order_dependent ? UNSURE : PLAIN, "%zu%s", i + 1,
                   wave->view.is_order_dependent ? " (depends on order)" : "");
        table_cell(&table, PLAIN, "%zu", list_count(wave->nodes));
        table_cell(&table, PLAIN, "%zu", wave->view.placed.count);
        table_cell(&table, PLAIN, "%s", future_nodes(offline, wave));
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
        offline_say_heading(offline, "In no wave, since only some orders would drain them: %s",
                            offline_names(offline, &by_order));
    if (others.count)
        offline_say_heading(offline,
                            "In no wave, since it cannot be told if they can be drained: %s",
                            offline_names(offline, &others));
}

static int show_waves(struct offline *offline, const struct plan_view *proposal,
                      const struct wave_results *plan, size_t nodes)
{
    struct futures_tally stuck = futures_count(&plan->stuck);
    enum verdict verdict = offline_verdict(offline, proposal, stuck.failed);
    bool is_dependent = futures_count(&plan->waves).order_dependent || stuck.order_dependent ||
                        proposal->is_order_dependent;
    EACH_IN (i, &plan->stuck)
        future_mark(offline, &plan->stuck.at[i], MARK_FAILS);
    if (offline->options->output == OUTPUT_JSON) {
        json_writer *json = offline_begin_json(verdict, is_dependent);
        futures_write(offline, json, "waves", NULL, &plan->waves);
        futures_write(offline, json, "stuck", "node", &plan->stuck);
        json_bool(json, "heuristic", true);
        offline_write_proposal(offline, json, proposal);
        offline_write_notes(offline, json);
        json_end(json);
        return (int)verdict;
    }
    offline_say_verdict(offline, verdict, "%s%zu of %zu node%s can be drained, in %zu wave%s",
                        verdict == VERDICT_UNKNOWN && !plan_doubts_only_order(offline)
                            ? "by what could be checked, "
                            : "",
                        nodes - plan->stuck.count, nodes, plural(nodes), plan->waves.count,
                        plural(plan->waves.count));
    terminal_say(&offline->terminal, FAINT, 0,
                 "Each wave comes back empty before the next begins. " HEURISTIC);
    print_waves(offline, &plan->waves);
    futures_print_failures(offline, &plan->stuck, "", " cannot be drained");
    print_unsure(offline, &plan->stuck);
    futures_print_call_outs(offline, &plan->waves);
    offline_print_proposal(offline, proposal);
    offline_print_notes(offline);
    return (int)verdict;
}

static struct gist gist_of(const struct offline *offline, const struct removal_result *futures,
                           size_t count)
{
    struct text plan = {0};
    for (size_t f = 0; f < count; f++)
        EACH (i, futures[f].nodes)
            text_add(&plan, "%zu %s,", f, futures[f].nodes[i]);
    return (struct gist){text_finish(&plan, offline->atoms),
                         count ? (int64_t)list_count(futures->nodes) : 0};
}

static int drain_in_waves(struct offline *offline, const struct plan_view *proposal,
                          const struct drain_plan *batches, size_t nodes)
{
    struct wave_results plan = drain_plan_simulate_waves(offline->sim, batches);
    offline->gist = gist_of(offline, plan.waves.at, plan.waves.count);
    int status =
        offline_stop_clock(offline) ? show_waves(offline, proposal, &plan, nodes) : EXIT_BAD_INPUT;
    removal_result_list_free(&plan.waves);
    removal_result_list_free(&plan.stuck);
    return status;
}

/* It takes the future over. */
static int finish_one(struct offline *offline, const struct plan_view *proposal,
                      struct removal_result future)
{
    offline->gist = gist_of(offline, &future, 1);
    int status =
        offline_stop_clock(offline) ? show_one(offline, proposal, &future) : EXIT_BAD_INPUT;
    removal_result_free(&future);
    return status;
}

static int search(struct offline *offline, const struct node_list *nodes,
                  struct plan_view *proposal, stow_error *err)
{
    struct simulation *sim = offline->sim;
    struct drain_plan found = drain_plan_search(sim, nodes, offline->options->waves);
    int status = EXIT_BAD_INPUT;
    if (offline_play_first(offline, proposal, err) == STOW_OK) {
        struct node_list spare =
            found.batches.count ? found.batches.at->nodes : (struct node_list){0};
        sim->ops->removal->prepare(sim, DRAINED);
        status = offline->options->waves
                     ? drain_in_waves(offline, proposal, &found, nodes->count)
                     : finish_one(offline, proposal, drain_plan_simulate_batch(sim, &spare));
    }
    drain_plan_free(&found);
    return status;
}

static int drain(struct offline *offline, const struct node_list *nodes, struct plan_view *proposal,
                 stow_error *err)
{
    struct simulation *sim = offline->sim;
    struct removal_order_check sequels = removal_check_orders(
        sim, &(struct node_group_list){&(struct node_group){NULL, *nodes}, 1}, DRAINED);
    int status = EXIT_BAD_INPUT;
    if (plan_play_first(offline, sequels.rerun, proposal, err) == STOW_OK) {
        sim->ops->removal->prepare(sim, DRAINED);
        struct removal_result future = removal_simulate(sim, nodes, DRAINED);
        removal_mark_order_dependent(sim, &sequels, &future, 1);
        status = finish_one(offline, proposal, future);
    }
    free(sequels.failed);
    return status;
}

static int answer_drain(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    struct plan_view proposal = {0};
    struct node_list nodes = {0};
    int status = EXIT_BAD_INPUT;
    if (nodes_select(offline->sim, options->arguments.at, options->arguments.count,
                     options->selector, &nodes, err) == STOW_OK)
        status = (options->waves || options->consolidate ? search : drain)(offline, &nodes,
                                                                           &proposal, err);
    plan_view_free(&proposal);
    vec_free(&nodes);
    return status;
}

static int run(const struct options *options, stow_error *err)
{
    if (options->waves && options->consolidate)
        error_set(err, STOW_EINVAL, "give --waves or --consolidate, not both");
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
    .flags = OFFLINE_FLAGS " selector force waves consolidate",
    .about = "Plans a drain as kubectl or Nomad would do it, and changes nothing. What belongs to "
             "a node\n"
             "stays, and disruption budgets pace or veto the rest. With --waves or --consolidate "
             "and no\n"
             "nodes named, it considers them all.\n",
    .examples = "  stowplan drain -c cluster.json node-7 node-8\n"
                "  stowplan drain -c cluster.json -l pool=web --waves\n"
                "  stowplan drain -c cluster.json --consolidate\n",
    .run = run,
};
