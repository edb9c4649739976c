/* `stowplan size` shows how many more nodes make everything fit. */
#include "cli/offline/added_nodes.h"
#include "cli/offline/fixes_output.h"
#include "cli/offline/node_names.h"
#include "cli/offline/plan_checks.h"
#include "cli/offline/plan_output.h"
#include "cli/offline/removal_checks.h"
#include "cli/offline/removal_output.h"
#include "cli/offline/workload_output.h"
#include "whatif/questions/removal_each.h"
#include "whatif/questions/removal_order.h"
#include "whatif/questions/size_bound.h"

enum {
    MAX_INFERRED_TYPES = 8
};

struct answer {
    struct size_goal goal;
    struct size_result sizing;
    struct size_bound bound;
    struct plan_view view;
    struct removal_result_list losses;
    size_t unplaceable_tasks, failed_losses; /* counts of what no nodes would help */
    double price;                            /* negative if the types have none */
    bool is_too_many;
    bool is_yes_if_deleted;
    size_t count_if_deleted;
    enum verdict verdict;
};

static stow_status set_goal(struct offline *offline, struct size_goal *goal, stow_error *err)
{
    const struct options *options = offline->options;
    struct simulation *sim = offline->sim;
    *goal = (struct size_goal){.max_inferred_types = MAX_INFERRED_TYPES,
                               .must_survive_loss = options->survive != NULL,
                               .how = options->deleted ? DELETED : UNREACHABLE};
    if (!sim->cluster->node_count && !options->node_types)
        return error_set(err, STOW_EINVAL,
                         "the input holds no nodes to add more of; give --node-types");
    if (options->survive)
        TRY(nodes_parse_grouping(sim, options->survive, &goal->grouping, err));
    EACH_IN (i, &options->like) {
        node_id node;
        TRY(nodes_find_model(sim, options->like.at[i], &node, err));
        must_push(&goal->types, node_type_like(sim, node));
    }
    return options->node_types ? node_types_read(sim, options->node_types, &goal->types, err)
                               : STOW_OK;
}

static void try_losses(struct simulation *sim, struct answer *a,
                       const struct node_group_list *groups,
                       const struct removal_order_check *order_check, const struct node_list *added)
{
    sim->ops->removal->prepare(sim, a->goal.how);
    a->losses = removal_simulate_each(sim, groups, a->goal.how);
    removal_mark_order_dependent(sim, order_check, a->losses.at, a->losses.count);
    struct removal_tally tally = removals_tally(&a->losses);
    a->view.is_order_dependent |= tally.order_dependent > 0;
    if (!(a->failed_losses = tally.failed))
        size_bound_raise_for_losses(&a->bound, added);
}

static bool is_too_many(const struct offline *offline, const struct size_result *sizing)
{
    return offline->options->max_nodes >= 0 &&
           sizing->nodes.count > (size_t)offline->options->max_nodes;
}

/* Simulates the plan that the search found, and fills in the answer. The new nodes and the
 * placements stay in effect. */
static void simulate_plan(struct offline *offline, struct answer *a)
{
    struct simulation *sim = offline->sim;
    struct outcome outcome = {0};
    bool skipped = sim->skips_reruns;
    sim->skips_reruns |= a->sizing.passes_reruns && !a->sizing.failures_left;
    a->bound = size_bound_begin(sim, &a->goal);
    struct node_list added = size_add_nodes(sim, &a->sizing.nodes);
    struct node_group_list groups = nodes_group(sim, a->goal.grouping);
    struct removal_order_check order_check = a->goal.must_survive_loss
                                                 ? removal_check_orders(sim, &groups, a->goal.how)
                                                 : (struct removal_order_check){0};
    sim->cluster->perturbation = run_perturbation(sim, order_check.rerun);
    bool is_dependent = run_with_reruns(sim, &outcome);
    if (sim->status == STOW_OK) {
        sim->ops->run->describe(sim, true, &a->view);
        a->view.is_order_dependent = is_dependent;
        if (is_dependent)
            notes_doubt_order(sim->notes, sim->atoms);
        size_bound_raise_for_run(&a->bound, &outcome, &added);
        if (a->goal.must_survive_loss)
            try_losses(sim, a, &groups, &order_check, &added);
    }
    sim->skips_reruns = skipped;
    free(order_check.failed);
    struct map missed = {0};
    EACH_IN (i, &outcome.unplaced)
        if (!outcome.unplaced.at[i].is_excluded)
            must_slot(&missed, outcome.unplaced.at[i].task);
    EACH_IN (i, &a->view.unplaced) /* here even a task that was already stuck counts */
        a->view.unplaced.at[i].affects_verdict =
            map_find(&missed, MAP_KEY(a->view.unplaced.at[i].task));
    a->unplaceable_tasks = plan_count_unplaced(&a->view) + plan_count_unplaced_victims(&a->view);
    a->price = a->goal.types.count && a->goal.types.at[0].price >= 0 ? 0 : -1;
    EACH_IN (i, &a->sizing.nodes)
        a->price += a->price < 0 ? 0 : a->sizing.nodes.at[i].type->price;
    a->is_too_many = is_too_many(offline, &a->sizing);
    a->verdict =
        notes_verdict(offline->notes, a->unplaceable_tasks || a->failed_losses || a->is_too_many);
    map_free(&missed);
    node_group_list_free(&groups);
    vec_free(&added);
    outcome_free(&outcome);
}

static void answer_release(struct answer *a)
{
    vec_free(&a->goal.types);
    vec_free(&a->sizing.nodes);
    free(a->bound.free_capacity);
    plan_view_free(&a->view);
    removal_result_list_free(&a->losses);
}

/* Finds out whether --deleted would make the answer yes. It searches again, since tasks that then
 * come back may need more nodes. */
static void try_deleting(struct offline *offline, struct answer *a)
{
    struct simulation *sim = offline->sim;
    struct answer other = {a->goal};
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    other.goal.how = DELETED;
    other.goal.is_all_or_nothing = true;
    other.goal.types = (struct node_type_list){0};
    for (size_t i = 0;
         (offline->options->like.count || offline->options->node_types) && i < a->goal.types.count;
         i++)
        must_push(&other.goal.types, a->goal.types.at[i]);
    other.sizing = size_search(sim, &other.goal);
    if (!other.sizing.failures_left && !other.sizing.loses_tasks &&
        !is_too_many(offline, &other.sizing)) {
        simulate_plan(offline, &other);
        a->is_yes_if_deleted = other.verdict == VERDICT_YES;
        a->count_if_deleted = other.sizing.nodes.count;
    }
    run_undo(sim, trial);
    notes_rewind(sim->notes, sim->atoms, notes);
    answer_release(&other);
}

static void search(struct offline *offline, struct answer *a)
{
    struct simulation *sim = offline->sim;
    sim->skips_reruns = simulation_uses_pack(sim);
    a->sizing = size_search(sim, &a->goal);
    if (a->goal.must_survive_loss && a->goal.how != DELETED &&
        (a->sizing.failures_left || a->sizing.loses_tasks || is_too_many(offline, &a->sizing)))
        try_deleting(offline, a);
    simulate_plan(offline, a);
    a->is_yes_if_deleted &= a->verdict == VERDICT_NO;
    EACH_IN (i, &a->sizing.nodes)
        offline_mark(offline, a->sizing.nodes.at[i].name, MARK_NEW);
}

static void write_json(const struct offline *offline, const struct answer *a)
{
    json_writer *json = offline_begin_json(a->verdict, a->view.is_order_dependent);
    json_bool(json, "yes_if_deleted", a->is_yes_if_deleted);
    json_integer(json, "added_count", (int64_t)a->sizing.nodes.count);
    json_integer(json, "lower_bound", (int64_t)a->bound.nodes);
    if (a->price >= 0) {
        json_real(json, "price", a->price);
        json_real(json, "price_lower_bound", a->bound.price);
    }
    json_bool(json, "heuristic", true);
    new_nodes_write(offline, json, "added", &a->sizing.nodes);
    plan_write(offline, json, &a->view);
    removals_write(offline, json, "cases", "lost", &a->losses);
    offline_write_notes(offline, json);
    json_end(json);
}

static const char *size_of(const struct offline *offline, node_id node)
{
    struct simulation *sim = offline->sim;
    const struct amount *capacity = sim->cluster->nodes[node].def->capacity;
    struct text text = {0};
    EACH_AMOUNT (i, capacity) {
        const char *name = sim->cluster->resources.at[capacity[i].resource]->name;
        if (!text_is_one_of(name, "cpu memory") && !(strchr(name, '/') && capacity[i].value))
            continue;
        text_separate(&text, ", ");
        text_add(&text, "%s %s", sim->ops->amount_text(sim, capacity[i]), name);
    }
    LIST(struct device_pool) pools =
        offline->frontend->ops->name_device ? sim->cluster->nodes[node].def->device_pools : NULL;
    size_t devices = 0;
    EACH (i, pools)
        devices += list_count(pools[i]->devices);
    if (devices)
        text_add(&text, ", %zu device%s", devices, plural(devices));
    return text_finish(&text, offline->atoms);
}

static void print_nodes(const struct offline *offline, const struct answer *a)
{
    const struct new_node_list *nodes = &a->sizing.nodes;
    struct text_table table =
        table_with(a->price < 0 ? "ADD\tTYPE\tEACH\tWHERE" : "ADD\tTYPE\tEACH\tWHERE\tPRICE");
    for (size_t first = 0, end = 0; first < nodes->count; first = end) {
        const struct node_type *type = nodes->at[first].type;
        struct text where = {0};
        for (size_t run = end; end < nodes->count && nodes->at[end].type == type; run = end) {
            while (end < nodes->count && nodes->at[end].type == type &&
                   nodes->at[end].location == nodes->at[run].location)
                end++;
            text_separate(&where, ", ");
            if (nodes->at[run].location)
                text_add(&where, "%zu in %s", end - run,
                         (const char *)nodes->at[run].location[0]->value);
        }
        table_cell(&table, GOOD, "%zu", end - first);
        table_cell(&table, PLAIN, "%s",
                   offline->options->node_types ? type->name : node_names_of_type(offline, type));
        table_cell(&table, PLAIN, "%s",
                   size_of(offline, node_find(offline->sim->cluster, nodes->at[first].name)));
        table_cell(&table, PLAIN, "%s", where.count ? where.at : "-");
        if (a->price >= 0)
            table_cell(&table, PLAIN, "%g", type->price * (double)(end - first));
        vec_free(&where);
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
}

static bool survives_no_loss(const struct answer *a)
{
    return a->failed_losses && a->failed_losses == a->losses.count;
}

/* A count of nodes is no answer while every loss still fails, so this headline has none. */
static void print_hopeless_verdict(const struct offline *offline, const struct answer *a)
{
    offline_say_verdict(offline, a->verdict,
                        "adding these nodes cannot make the cluster survive the loss of any %s%s",
                        offline->options->survive,
                        a->unplaceable_tasks
                            ? atom_format(offline->atoms, ", and would not help %s",
                                          offline_tasks(offline, a->unplaceable_tasks))
                            : "");
}

/* Counts the victims that get no node, and that --only leaves out of the verdict. */
static size_t count_stranded(const struct plan_view *view)
{
    size_t count = 0;
    EACH_OF (const struct evicted_row, row, view->evicted.at, view->evicted.count)
        count += !row->moved_to && !row->affects_verdict;
    return count;
}

static void print_verdict(const struct offline *offline, const struct answer *a)
{
    size_t count = a->sizing.nodes.count;
    const char *survive = offline->options->survive;
    struct text text = {0};
    if (a->unplaceable_tasks)
        text_add(&text, "no number of these nodes would help %s; ",
                 offline_tasks(offline, a->unplaceable_tasks));
    if (a->failed_losses)
        text_add(&text, "adding these nodes cannot make the cluster survive %zu of the losses; ",
                 a->failed_losses);
    const char *what = text.count                         ? "the rest"
                       : offline->sim->selection.is_given ? "what --only selects"
                                                          : "everything";
    if (count)
        text_add(&text, "%zu more node%s make%s %s fit", count, plural(count),
                 count == 1 ? "s" : "", what);
    else
        text_add(&text, "%s fits with no more nodes", what);
    if (survive && !a->failed_losses)
        text_add(&text, ", and survive%s the loss of any one %s", count > 1 ? "" : "s", survive);
    if (offline->sim->selection.is_given && count_stranded(&a->view))
        text_add(&text, ", by evicting %s with nowhere to go",
                 offline_tasks(offline, count_stranded(&a->view)));
    if (a->price > 0)
        text_add(&text, ", at a price of %g", a->price);
    if (a->is_too_many)
        text_add(&text, ", but --max-nodes is %ld", offline->options->max_nodes);
    offline_say_verdict(offline, a->verdict, "%s%s", plan_order_caveat(offline, a->verdict),
                        text.at);
    vec_free(&text);
}

/* The bound is 0 if the nodes are needed for something other than room, such as an anti-affinity.
 */
static void print_bound(const struct offline *offline, const struct answer *a)
{
    bool is_best = a->price < 0 ? a->bound.nodes == a->sizing.nodes.count
                                : a->bound.price >= a->price * (1 - 1e-9);
    const char *quality = is_best ? "This plan is optimal."
                                  : "The search is a heuristic, so a better plan may exist.";
    if (!a->bound.nodes)
        terminal_say(&offline->terminal, PLAIN, 0, "%s", quality);
    else
        terminal_say(
            &offline->terminal, PLAIN, 0, "Any plan needs at least %zu node%s%s. %s",
            a->bound.nodes, plural(a->bound.nodes),
            a->price < 0 ? "" : atom_format(offline->atoms, ", and a price of %g", a->bound.price),
            quality);
}

static void print_tables(const struct offline *offline, const struct answer *a)
{
    (survives_no_loss(a) ? print_hopeless_verdict : print_verdict)(offline, a);
    if (a->is_yes_if_deleted)
        terminal_say(&offline->terminal, UNSURE, 0,
                     YES_IF_DELETED ". It then takes %zu more node%s.", a->count_if_deleted,
                     plural(a->count_if_deleted));
    if (!survives_no_loss(a) && a->sizing.default_order_nodes < a->sizing.nodes.count)
        terminal_say(&offline->terminal, PLAIN, 0,
                     "This plan works in every rerun. With --assume order, %zu would be enough.",
                     a->sizing.default_order_nodes);
    if (a->sizing.nodes.count && survives_no_loss(a)) {
        offline_say_heading(offline, "These nodes would help, but every case would still fail:");
        print_nodes(offline, a);
    } else if (a->sizing.nodes.count) {
        print_bound(offline, a);
        print_nodes(offline, a);
    }
    plan_print_unplaced(offline, &a->view, true, "More nodes of these types would not help:");
    plan_print_evicted(offline, &a->view);
    workloads_print_by_case(offline, &a->losses, "WITHOUT");
    removals_print_failures(offline, &a->losses, "Even so, without ", "");
    removals_print_warnings(offline, &a->losses);
    plan_print_placed(offline, &a->view, "PLACED\tON");
    offline_print_notes(offline);
    checks_add_plan(offline, "workloads", &a->view);
    checks_add_removals(offline, &a->losses);
}

static struct answer_summary summary_of(const struct offline *offline,
                                        const struct new_node_list *nodes)
{
    struct text plan = {0};
    EACH_OF (const struct new_node, node, nodes->at, nodes->count)
        text_add(&plan, "%s %s,", node->type->name,
                 node->location ? (const char *)node->location[0]->value : "");
    return (struct answer_summary){text_finish(&plan, offline->atoms), -(int64_t)nodes->count};
}

static int answer_size(struct offline *offline, stow_error *err)
{
    struct answer a = {0};
    stow_status status = set_goal(offline, &a.goal, err);
    if (status == STOW_OK)
        search(offline, &a);
    offline->summary = summary_of(offline, &a.sizing.nodes);
    bool is_ok = offline_stop_clock(offline) && status == STOW_OK;
    if (is_ok)
        (offline->options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &a);
    answer_release(&a);
    return is_ok ? (int)a.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    if (options->like.count && options->node_types)
        error_set(err, STOW_EINVAL,
                  "give --like or --node-types, not both; a type can be like a node");
    else if (options->like.count > MAX_NODE_TYPES)
        error_set(err, STOW_EINVAL, "--like can be given %d times at most", MAX_NODE_TYPES);
    else if ((options->deleted || options->require) && !options->survive)
        error_set(err, STOW_EINVAL, "--%s goes with --survive",
                  options->deleted ? "deleted" : "require");
    else
        return offline_run(options, answer_size, err);
    return EXIT_BAD_INPUT;
}

const struct command size_command = {
    .name = "size",
    .summary = "How many more nodes make everything fit?",
    .flags = OFFLINE_FLAGS " only like node-types survive deleted require max-nodes",
    .about =
        "Searches for the fewest nodes, or the cheapest, that let everything pending or proposed\n"
        "be placed. New nodes run the cluster's DaemonSets or system jobs, and are spread over\n"
        "the zones. If no type is given, it tries the kinds of node that the cluster has.\n",
    .examples = "  stowplan size -c cluster.json -f launch.yaml --like general\n"
                "  stowplan size -c cluster.json --node-types types.yaml --survive zone\n",
    .run = run,
};
