/* `stowplan place` shows where everything pending and everything proposed would go. */
#include "cli/offline/added_nodes.h"
#include "cli/offline/plan_checks.h"
#include "cli/offline/plan_output.h"
#include "whatif/questions/rerun.h"

static void write_json(const struct offline *offline, const struct plan_view *view)
{
    json_writer *json = offline_begin_json(view->verdict, view->is_order_dependent);
    plan_write_run(offline, json, view);
    offline_write_notes(offline, json);
    json_end(json);
}

/* Returns how many victims get no other node, and are excused by `--only`. */
static size_t count_excused_victims(const struct offline *offline, const struct plan_view *view)
{
    size_t count = 0;
    EACH_OF (const struct evicted_row, row, view->evicted.at, view->evicted.count)
        count += !row->moved_to && !row->affects_verdict &&
                 !text_is(row->why_not_moved, "leaving anyway");
    return offline->sim->selection.is_given ? count : 0;
}

static void print_verdict(const struct offline *offline, const struct plan_view *view)
{
    size_t failed = plan_count_unplaced(view), unplaced_victims = plan_count_unplaced_victims(view);
    size_t excused = count_excused_victims(offline, view);
    const struct plan_part parts[] = {
        {failed, "cannot be placed"},
        {unplaced_victims, "evicted with nowhere to go"},
        {view->placed.count, "placed"},
        {excused, "evicted with nowhere to go (not counted)"},
        {view->evicted.count - unplaced_victims - excused,
         unplaced_victims || excused ? "more evicted" : "evicted"},
        {view->updated.count, "updated in place"},
        {view->stopped.count, "replaced or scaled away"},
        {view->unplaced.count - failed, "not counted"},
    };
    bool is_idle = view->verdict == VERDICT_YES && !view->placed.count && !view->evicted.count &&
                   !view->updated.count && !view->stopped.count;
    if (is_idle && view->unplaced.count)
        offline_say_verdict(offline, VERDICT_YES, "there is nothing to place, %zu not counted",
                            view->unplaced.count);
    else
        offline_say_verdict(
            offline, view->verdict, "%s%s%s", plan_order_caveat(offline, view->verdict),
            is_idle ? "there is nothing to place" : plan_summary(offline, parts, COUNT_OF(parts)),
            added_nodes_clause(offline, &view->added, view->verdict));
}

static void print_tables(const struct offline *offline, const struct plan_view *view)
{
    print_verdict(offline, view);
    added_nodes_print(offline, &view->added);
    plan_print_placed(offline, view, "PLACED\tON");
    plan_print_evicted(offline, view);
    plan_print_unplaced(offline, view, true, "Not placed:");
    plan_print_stalled(offline, view);
    plan_print_unplaced(offline, view, false, offline->frontend->ops->uncounted_heading);
    offline_print_notes(offline);
    checks_add_plan(offline, "workloads", view);
}

static int answer_place(struct offline *offline, stow_error *err)
{
    (void)err;
    struct plan_view view = {0};
    added_nodes_allow(offline);
    run_and_describe(offline->sim, &view);
    bool is_ok = offline_stop_clock(offline);
    if (is_ok)
        (offline->options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &view);
    EACH_IN (i, &view.placed)
        offline_mark(offline, view.placed.at[i].node, MARK_GETS_TASKS);
    plan_view_free(&view);
    return is_ok ? (int)view.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_place, err);
}

const struct command place_command = {
    .name = "place",
    .summary = "Where does everything pending, and everything I propose, go?",
    .flags = OFFLINE_FLAGS " only node-types/autoscaler no-autoscaler",
    .about =
        "Places the cluster's pending pods or allocations, and those of what -f proposes. With\n"
        "-f the verdict is about the proposal, its rollout, and whatever it makes worse.\n",
    .examples = "  stowplan place -c cluster.json\n"
                "  stowplan place -c cluster.json -f deployment.yaml -n shop\n"
                "  helm template ./chart | stowplan place -c cluster.json -f - -o json\n"
                "  stowplan place -c state.snap -f web.nomad.hcl\n",
    .run = run,
};
