/* `stowplan optimize` shows a cheaper fleet for what runs now, and the steps that lead to it. */
#include "cli/offline/fleet_output.h"
#include "cli/offline/removal_checks.h"
#include "cli/offline/removal_output.h"
#include "cli/offline/workload_output.h"
#include "whatif/fleet/play.h"
#include "whatif/fleet/steps.h"

struct answer {
    struct fleet_plan plan;
    struct removal_result_list steps, losses;
    struct node_list removed;
    enum verdict verdict;
};

static void mark_nodes(struct offline *offline, const struct answer *a)
{
    EACH_OF (const struct removal_result, step, a->steps.at, a->steps.count)
        EACH_IN (i, &step->view.placed)
            offline_mark(offline, step->view.placed.at[i].node, MARK_GETS_TASKS);
    EACH_OF (const struct fleet_step, step, a->plan.steps.at, a->plan.steps.count)
        if (step->added.type)
            offline_mark(offline, step->added.name, MARK_NEW);
    EACH_IN (i, &a->removed)
        offline_mark(offline, offline->sim->ops->node_name(offline->sim, a->removed.at[i]),
                     MARK_REMOVED);
}

static void search(struct offline *offline, const struct fleet_goal *goal, struct answer *a)
{
    struct simulation *sim = offline->sim;
    sim->drains_must_replace_all = true;
    a->plan = fleet_optimize(sim, goal);
    a->removed = steps_removed_nodes(&a->plan.steps);
    if (sim->status != STOW_OK)
        return;
    a->steps = play_and_describe(sim, &a->plan.steps);
    if (goal->survival && sim->status == STOW_OK)
        a->losses = survival_simulate(sim, goal->survival, &a->removed);
    const struct finding *doubt = a->removed.count ? NULL : a->plan.doubt;
    if (doubt)
        notes_doubt(sim->notes, sim->atoms, (enum assumption)doubt->assumption, doubt->object,
                    doubt->reason);
    a->verdict = notes_verdict(offline->notes, (!a->removed.count && !doubt) ||
                                                   removals_tally(&a->steps).failed ||
                                                   removals_tally(&a->losses).failed);
    offline->summary = (struct answer_summary){
        atom_format(offline->atoms, "%zu %.9g", a->removed.count, a->plan.price),
        (int64_t)a->removed.count};
    mark_nodes(offline, a);
}

static void write_json(const struct offline *offline, const struct answer *a)
{
    json_writer *json = offline_begin_json(a->verdict, removals_tally(&a->losses).order_dependent);
    fleet_write(offline, json, &a->plan, &a->steps);
    removals_write_warnings(offline, json, &a->steps);
    if (offline->options->survive)
        removals_write(offline, json, "cases", "lost", &a->losses);
    offline_write_notes(offline, json);
    json_end(json);
}

static void print_verdict(const struct offline *offline, const struct answer *a)
{
    const struct fleet_plan *plan = &a->plan;
    size_t added = 0;
    EACH_IN (i, &plan->steps)
        added += plan->steps.at[i].added.type != NULL;
    const char *what = plan->has_prices ? "the price" : "the number of nodes";
    if (!plan->steps.count) {
        offline_say_verdict(offline, a->verdict, "no way was found to lower %s from %g", what,
                            plan->price_before);
        return;
    }
    offline_say_verdict(offline, a->verdict,
                        "%s%s can fall by %.0f%%, from %g to %g. The plan removes %zu node%s, adds "
                        "%zu and moves %s",
                        a->verdict == VERDICT_UNKNOWN ? "apart from the doubts below, " : "", what,
                        100 * (1 - plan->price / plan->price_before), plan->price_before,
                        plan->price, a->removed.count, plural(a->removed.count), added,
                        offline_tasks(offline, steps_count_moves(&plan->steps)));
}

static void print_tables(const struct offline *offline, const struct answer *a)
{
    const struct fleet_plan *plan = &a->plan;
    print_verdict(offline, a);
    if (plan->lower_bound >= plan->price * (1 - 1e-6))
        terminal_say(&offline->terminal, PLAIN, 0, "No fleet of these types does better.");
    else
        terminal_say(&offline->terminal, PLAIN, 0,
                     "The search is a heuristic. No fleet of these types %s than %g%s.",
                     plan->has_prices ? "costs less" : "has fewer", plan->lower_bound,
                     plan->has_prices ? "" : " nodes");
    workloads_print_by_case(offline, &a->steps, "IN STEP");
    fleet_print(offline, plan);
    removals_print_failures(offline, &a->steps, "In step ", "");
    removals_print_warnings(offline, &a->steps);
    if (offline->options->survive)
        removals_print_survival(offline, &a->losses, a->removed.count);
    offline_print_notes(offline);
    EACH_IN (i, &a->steps)
        checks_add_removal(offline, atom_format(offline->atoms, "step %zu", i + 1),
                           &a->steps.at[i]);
    checks_add_removals(offline, &a->losses);
}

static stow_status set_goal(struct offline *offline, struct fleet_goal *goal, stow_error *err)
{
    const struct options *options = offline->options;
    struct simulation *sim = offline->sim;
    if (!sim->ops->fleet)
        return error_set(err, STOW_EINVAL,
                         "optimize works only with Kubernetes; try: stowplan drain --consolidate");
    if (goal->survival)
        TRY(nodes_parse_grouping(sim, options->survive, &goal->survival->grouping, err));
    return options->node_types ? node_types_read(sim, options->node_types, &goal->types, err)
                               : STOW_OK;
}

static int answer_optimize(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    struct survival survival = {.how = options->deleted ? DELETED : UNREACHABLE};
    struct fleet_goal goal = {.max_moves =
                                  options->max_moves < 0 ? SIZE_MAX : (size_t)options->max_moves,
                              .survival = options->survive ? &survival : NULL};
    struct answer a = {0};
    stow_status status = set_goal(offline, &goal, err);
    if (status == STOW_OK)
        search(offline, &goal, &a);
    EACH_IN (i, &a.steps)
        a.steps.at[i].name = atom_format(offline->atoms, "%zu", i + 1);
    bool is_ok = offline_stop_clock(offline) && status == STOW_OK;
    if (is_ok)
        (options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &a);
    fleet_plan_free(&a.plan);
    removal_result_list_free(&a.steps);
    removal_result_list_free(&a.losses);
    vec_free(&a.removed);
    vec_free(&goal.types);
    return is_ok ? (int)a.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    if ((options->deleted || options->require) && !options->survive)
        error_set(err, STOW_EINVAL, "--%s goes with --survive",
                  options->deleted ? "deleted" : "require");
    else
        return offline_run(options, answer_optimize, err);
    return EXIT_BAD_INPUT;
}

const struct command optimize_command = {
    .name = "optimize",
    .summary = "Which cheaper nodes would do for what runs now?",
    .flags =
        "cluster kubeconfig context config profile reserve-after ignore-kind kubernetes-version "
        "feature-gates kinds assume output now stats node-types max-moves survive deleted require",
    .about =
        "Searches for the cheapest fleet that holds the running pods, by removing, swapping,\n"
        "splitting and merging nodes. It prints steps that work whichever nodes the scheduler\n"
        "picks, and changes nothing itself. Without prices, it lowers the number of nodes.\n",
    .examples = "  stowplan optimize -c cluster.json --node-types instances.csv\n"
                "  stowplan optimize -c cluster.json --max-moves 50 --survive zone -o wide\n",
    .run = run,
};
