/* `stowplan why` shows, node by node, why a task fits or does not, and which tested changes would
 * let it in. */
#include "cli/offline/added_nodes.h"
#include "cli/offline/causes.h"
#include "cli/offline/checks.h"
#include "cli/offline/fixes_output.h"
#include "cli/offline/node_names.h"
#include "cli/offline/start_output.h"

#include <math.h>

enum {
    BEST_ROWS = 8
};

static void write_scores(const struct why_view *view, const struct node_row *node,
                         json_writer *json)
{
    json_real(json, "score", node->total);
    json_open_map(json, "scores");
    EACH (i, view->score_names)
        if (!isnan(node->scores[i]))
            json_real(json, view->score_names[i], node->scores[i]);
    json_close_map(json);
}

static void write_shortage(const struct device_shortage *shortage, json_writer *json)
{
    json_open_map(json, "devices");
    json_text(json, "message", shortage->text);
    json_text(json, "claim", shortage->claim);
    json_text(json, "request", shortage->request);
    json_text(json, "constraint", shortage->constraint);
    if (shortage->wanted) {
        json_integer(json, "wanted", shortage->wanted);
        json_integer(json, "selected", shortage->selected);
        json_integer(json, "tolerated", shortage->tolerated);
        json_integer(json, "free", shortage->free);
    }
    json_texts(json, "held_by", shortage->holders, list_count(shortage->holders));
    json_close_map(json);
}

static void write_node(const struct why_view *view, const struct node_row *node, json_writer *json)
{
    json_open_map(json, NULL);
    json_text(json, "node", node->node);
    json_bool(json, "feasible", !node->reasons);
    if (node->reasons)
        json_texts(json, "reasons", node->reasons, list_count(node->reasons));
    else
        write_scores(view, node, json);
    if (node->devices.text)
        write_shortage(&node->devices, json);
    if (node->victims) {
        json_open_map(json, "preemption");
        json_texts(json, "victims", node->victims, list_count(node->victims));
        write_scores(view, node, json);
        json_close_map(json);
    }
    json_close_map(json);
}

static void write_json(const struct offline *offline, const struct why_view *view,
                       const struct start_answer *start, const struct fixes *fixes)
{
    json_writer *json = json_begin(stdout);
    json_text(json, "task", view->task);
    json_text(json, "verdict", verdict_name(view->verdict));
    json_text(json, "message", view->refusal.message ? view->refusal.message : "");
    json_texts(json, "hints", view->refusal.hints, list_count(view->refusal.hints));
    offline_write_manifest(json, offline_manifest(offline, view->task, NULL));
    json_text(json, "job", view->job);
    json_text(json, "queue", view->queue);
    json_text(json, "blocked_by", view->blocker);
    if (view->failure)
        offline->frontend->ops->write_failure(view->failure, json);
    json_open_list(json, "nodes");
    EACH_IN (i, &view->nodes)
        write_node(view, &view->nodes.at[i], json);
    json_close_list(json);
    if (!view->preempts_on) {
        json_text(json, "preemption", NULL);
    } else {
        json_open_map(json, "preemption");
        json_text(json, "node", view->preempts_on);
        json_texts(json, "victims", view->victims, list_count(view->victims));
        json_close_map(json);
    }
    added_nodes_write(offline, json, &view->added);
    start_write(offline, json, start);
    fixes_write(offline, json, fixes);
    offline_write_notes(offline, json);
    json_end(json);
}

static void print_verdict(const struct offline *offline, const struct why_view *view)
{
    struct text text = {0};
    bool is_held_back = view->verdict == VERDICT_NO && view->feasible && !view->failure;
    text_add(&text,
             is_held_back ? "%s: %s%s is held back, though it would fit on %zu of %zu node%s%s."
                          : "%s: %s%s fits on %zu of %zu node%s%s.",
             verdict_word(view->verdict),
             view->verdict == VERDICT_UNKNOWN ? "apart from the doubts below, " : "", view->task,
             view->feasible, view->nodes.count, plural(view->nodes.count),
             added_nodes_clause(offline, &view->added, view->verdict));
    if (view->queue)
        text_add(&text, " It is in the queue %s.", view->queue);
    if (view->current_state)
        text_add(&text, " %s", view->current_state);
    terminal_say(&offline->terminal, verdict_tone(view->verdict), 0, "%s", text.at);
    if (view->refusal.message)
        offline_say_refusal(offline, 2, view->refusal);
    if (view->verdict == VERDICT_NO)
        offline_say_manifest(offline, 2, offline_manifest(offline, view->task, NULL));

    text.count = 0;
    EACH (i, view->victims)
        text_add(&text, "%s%s", i ? ", " : "", view->victims[i]);
    if (text.count)
        terminal_say(&offline->terminal, UNSURE, 2,
                     view->job ? "Its job can preempt: it gets %s, by evicting %s."
                               : "It can preempt: on %s, by evicting %s.",
                     view->preempts_on, text.at);
    vec_free(&text);
}

/* A score that is the same on every node explains nothing, so only -o wide shows it. */
static bool is_shown(const struct offline *offline, const struct why_view *view, size_t score)
{
    double first = view->nodes.at[0].scores[score];
    for (size_t i = 1; i < view->feasible; i++)
        if (view->nodes.at[i].scores[score] != first &&
            !(isnan(first) && isnan(view->nodes.at[i].scores[score])))
            return true;
    return offline->is_wide && !isnan(first);
}

static const char *short_name(const char *plugin)
{
    static const char *const names[][2] = {
        {"TaintToleration", "TAINTS"},
        {"NodeAffinity", "NODE-AFF"},
        {"NodeResourcesFit", "FIT"},
        {"PodTopologySpread", "SPREAD"},
        {"InterPodAffinity", "POD-AFF"},
        {"NodeResourcesBalancedAllocation", "BALANCE"},
        {"ImageLocality", "IMAGES"},
        {"VolumeBinding", "STORAGE"},
        {"MostAllocated", "PACK"},
        {"binpack", "BINPACK"},
        {"usage", "USAGE"},
        {"devices", "DEVICES"},
        {"DynamicResources", "CLAIMS"},
        {"job-anti-affinity", "ANTI-AFF"},
        {"node-reschedule-penalty", "PENALTY"},
        {"node-affinity", "AFFINITY"},
        {"allocation-spread", "SPREAD"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_is(plugin, names[i][0]))
            return names[i][1];
    return plugin;
}

/* Describes the nodes of one row. `row_of` has the row of each of the view's nodes, plus one. */
static const char *nodes_of_row(const struct offline *offline, const struct why_view *view,
                                const size_t *row_of, size_t row, size_t width)
{
    struct name_sample sample = {0};
    struct text text = {0};
    size_t begin = list_begin(offline->atoms);
    EACH_IN (i, &view->nodes) {
        if (row_of[i] != row + 1)
            continue;
        list_add(offline->atoms, view->nodes.at[i].node);
        sample_add(&sample, view->nodes.at[i].node);
    }
    const char *pools = node_names_by_pool(offline, list_end(offline->atoms, begin), width);
    if (pools)
        return pools;
    sample_write(&sample, width, &text);
    return text_finish(&text, offline->atoms);
}

static void print_feasible(const struct offline *offline, const struct why_view *view)
{
    struct text_table table = table_with("FITS ON\tSCORE");
    VEC(size_t) shown = {0};
    EACH (i, view->score_names) {
        if (!is_shown(offline, view, i))
            continue;
        must_push(&shown, i);
        table_cell(&table, BOLD, "%s", short_name(view->score_names[i]));
        table.column_count++;
    }

    struct grouping alike = {0};
    size_t *row_of = must_array(view->nodes.count, size_t);
    double *scores = must_array(shown.count + 1, double);
    for (size_t i = 0; i < view->feasible; i++) {
        const struct node_row *node = &view->nodes.at[i];
        EACH_IN (j, &shown)
            scores[j] = node->scores[shown.at[j]];
        const void *key = atom_bytes(offline->atoms, scores, (shown.count + 1) * sizeof *scores);
        row_of[i] = 1 + grouping_add(&alike, offline->is_wide ? node : key, i, node->node);
    }

    size_t left = view->feasible;
    for (size_t i = 0; i < alike.rows.count && (offline->is_wide || i < BEST_ROWS); i++) {
        const struct node_row *node = &view->nodes.at[alike.rows.at[i].first];
        table_cell(&table, i ? PLAIN : GOOD, "%s",
                   offline->is_wide
                       ? node->node
                       : nodes_of_row(offline, view, row_of, i, offline->terminal.width / 2));
        table_cell(&table, PLAIN, "%g", node->total);
        EACH_IN (j, &shown) {
            if (isnan(node->scores[shown.at[j]]))
                table_cell(&table, FAINT, "-");
            else
                table_cell(&table, PLAIN, "%g", node->scores[shown.at[j]]);
        }
        left -= alike.rows.at[i].names.count;
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    if (left)
        terminal_say(&offline->terminal, FAINT, 0, "... and %zu more node%s; -o wide lists all",
                     left, plural(left));
    grouping_free(&alike);
    vec_free(&shown);
    free(scores);
    free(row_of);
}

/* `node` is the first of its row. */
static void print_shortage(const struct offline *offline, const struct node_row *node,
                           bool is_alone)
{
    struct name_sample holders = {0};
    EACH (i, node->devices.holders)
        sample_add(&holders, node->devices.holders[i]);
    terminal_say(&offline->terminal, PLAIN, 6, "%s", node->devices.text);
    if (holders.count)
        terminal_say(&offline->terminal, FAINT, 6, "held by %s%s%s",
                     offline_names(offline, &holders), is_alone ? "" : ", on ",
                     is_alone ? "" : node->node);
}

/* Returns a key that is equal for nodes that share a row. */
static const void *row_key(const struct offline *offline, const struct node_row *node)
{
    if (offline->is_wide)
        return node;
    return node->devices.text ? list_join(offline->atoms, node->reasons,
                                          list_of_one(offline->atoms, node->devices.text))
                              : node->reasons;
}

/* Prints the nodes that reject the task. Those with the fewest reasons come first, since they are
 * the nearest to fitting. */
static void print_refusing(const struct offline *offline, const struct why_view *view)
{
    struct grouping alike = {0};
    size_t left = view->nodes.count - view->feasible;
    size_t *row_of = must_array(view->nodes.count, size_t);
    for (size_t reasons = 1; left; reasons++) {
        for (size_t i = view->feasible; i < view->nodes.count; i++) {
            const struct node_row *node = &view->nodes.at[i];
            if (list_count(node->reasons) != reasons)
                continue;
            row_of[i] = 1 + grouping_add(&alike, row_key(offline, node), i, node->node);
            left--;
        }
    }
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, BOLD, 0, "Does not fit on:");
    for (size_t i = 0; i < alike.rows.count && offline_may_print_row(offline, i); i++) {
        const struct node_row *first = &view->nodes.at[alike.rows.at[i].first];
        LIST(char) reasons = first->reasons;
        terminal_say(&offline->terminal, BAD, 2, "%s",
                     offline->is_wide
                         ? alike.rows.at[i].names.first[0]
                         : nodes_of_row(offline, view, row_of, i, offline->terminal.width - 2));
        EACH (j, reasons)
            terminal_say(&offline->terminal, PLAIN, 4, "%s",
                         reasons[j] +
                             (text_begins(reasons[j], "node(s) ") ? strlen("node(s) ") : 0));
        if (first->devices.text)
            print_shortage(offline, first, alike.rows.at[i].names.count == 1);
    }
    offline_say_more(offline, alike.rows.count);
    free(row_of);
    grouping_free(&alike);
}

static void print_check(const struct offline *offline, const void *view)
{
    print_verdict(offline, view);
}

static void print_tables(const struct offline *offline, const struct why_view *view,
                         const struct start_answer *start, const struct fixes *fixes)
{
    print_verdict(offline, view);
    start_print(offline, start);
    fixes_print(offline, fixes);
    if (view->feasible)
        print_feasible(offline, view);
    if (view->feasible < view->nodes.count)
        print_refusing(offline, view);
    offline_print_notes(offline);
    checks_add(
        offline,
        (struct check){
            "tasks", view->task, check_result_of(view->verdict),
            view->refusal.message
                ? refusal_cause(view->refusal)
                : atom_format(offline->atoms, "fits on %zu node%s%s", view->feasible,
                              plural(view->feasible),
                              view->verdict == VERDICT_UNKNOWN ? ", apart from the doubts" : ""),
            offline_manifest(offline, view->task, NULL)},
        print_check, view);
}

static int answer_why(struct offline *offline, stow_error *err)
{
    struct why_view view = {0};
    added_nodes_allow(offline);
    struct trial trial = trial_begin(offline->sim);
    stow_status status = offline->frontend->ops->why(offline->frontend, offline->sim,
                                                     offline->options->arguments.at[0], &view, err);
    trial_undo(offline->sim, trial);
    offline->sim->adds_nodes = false; /* a start time or a fix holds on the nodes as they are */
    bool waits = status == STOW_OK && view.verdict == VERDICT_NO && !view.preempts_on;
    struct start_answer start = waits ? start_find(offline->sim) : (struct start_answer){0};
    struct fixes fixes = status == STOW_OK && view.verdict == VERDICT_NO ? fixes_find(offline->sim)
                                                                         : (struct fixes){0};
    bool is_ok = offline_stop_clock(offline) && status == STOW_OK;
    if (is_ok)
        (offline->options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &view,
                                                                              &start, &fixes);
    for (size_t i = 0; i < view.feasible; i++)
        offline_mark(offline, view.nodes.at[i].node, MARK_FITS);
    fixes_free(&fixes);
    start_answer_free(&start);
    why_view_free(&view);
    if (status == STOW_ENOENT)
        return offline_answer_not_found(offline, "nodes", err);
    return is_ok ? (int)view.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    struct options own = *options;
    own.explained = options->arguments.count ? options->arguments.at[0] : "";
    return offline_run(&own, options->arguments.count ? answer_why : causes_answer, err);
}

const struct command why_command = {
    .name = "why",
    .summary = "Why is this pending, node by node, and which tested change fixes it?",
    .argument = "[TASK]",
    .flags = OFFLINE_FLAGS " node-types/autoscaler no-autoscaler",
    .about =
        "Checks one task on every node, beside the tasks that are running. It shows the scores\n"
        "where the task fits, and the reasons where it does not. Then it says when the task will\n"
        "start, and tests changes that would let it in now. With no TASK, it groups everything "
        "that\n"
        "stays pending by cause.\n\n"
        "TASK is [NAMESPACE/]NAME or KIND/NAME. The name of a workload stands for one of its\n"
        "pods, a pending one if there is any. For Nomad it is JOB, JOB.GROUP, JOB.GROUP[INDEX]\n"
        "or the ID of an allocation.\n",
    .examples = "  stowplan why -c cluster.json\n"
                "  stowplan why -c cluster.json ml/train-7\n"
                "  stowplan why -c cluster.json -f deployment.yaml shop/cart -o wide\n"
                "  stowplan why -c state.snap -f web.nomad.hcl web.frontend\n",
    .run = run,
};
