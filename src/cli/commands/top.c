/* `stowplan top` shows what each node and queue holds. */
#include "cli/offline/offline.h"
#include "cli/offline/top_queues.h"
#include "whatif/questions/trial.h"

/* The totals of one resource over some nodes. */
struct node_total {
    wide requested, allocatable;
    double fullest; /* the highest fraction in use on any of the nodes */
    bool is_unlimited;
};

static void add_node(const struct top_view *top, struct node_total *usages, node_id node)
{
    EACH_IN (i, &top->resources) {
        int64_t used = top->resources.at[i]->used[node],
                capacity = top->resources.at[i]->capacity[node];
        double share = capacity ? (double)used / (double)capacity : used ? 2 : 0;
        usages[i].requested += used;
        usages[i].allocatable += capacity;
        usages[i].fullest = share > usages[i].fullest ? share : usages[i].fullest;
        usages[i].is_unlimited |=
            top->resources.at[i] == top->may_be_unlimited && capacity == top->no_limit;
    }
}

static int64_t capped(wide amount)
{
    return amount > INT64_MAX ? INT64_MAX : (int64_t)amount;
}

static void write_totals(const struct top_view *top, const struct node_total *usages,
                         json_writer *json)
{
    for (int allocatable = 0; allocatable <= 1; allocatable++) {
        json_open_map(json, allocatable ? "allocatable" : "requested");
        EACH_IN (i, &top->resources)
            if ((usages[i].requested || usages[i].allocatable) &&
                !(allocatable && usages[i].is_unlimited))
                json_integer(json, top->resources.at[i]->name,
                             capped(allocatable ? usages[i].allocatable : usages[i].requested));
        json_close_map(json);
    }
}

static void write_json(const struct offline *offline, const struct top_view *top)
{
    struct node_total *total = must_array(top->resources.count, struct node_total);
    json_writer *json = json_begin(stdout);
    json_open_list(json, "nodes");
    for (node_id node = 0; node < top->cluster->node_count; node++) {
        struct node_total *own = must_array(top->resources.count, struct node_total);
        add_node(top, own, node);
        add_node(top, total, node);
        json_open_map(json, NULL);
        json_text(json, "node", offline->sim->ops->node_name(offline->sim, node));
        write_totals(top, own, json);
        offline->frontend->ops->write_node(offline->frontend, node, json);
        json_close_map(json);
        free(own);
    }
    json_close_list(json);
    json_open_map(json, "total");
    write_totals(top, total, json);
    json_close_map(json);
    top_write_queues(offline, json);
    json_integer(json, "pending_count", (int64_t)top->pending);
    offline_write_notes(offline, json);
    json_end(json);
    free(total);
}

static void add_usage_cells(const struct offline *offline, const struct top_view *top,
                            struct text_table *table, const struct node_total *usages,
                            bool is_group)
{
    EACH_IN (i, &top->resources) {
        const char *name = top->resources.at[i]->name;
        const struct node_total *usage = &usages[i];
        struct text text = {0};
        text_add(&text, "%s", offline_amount(offline, name, usage->requested));
        if (!usage->is_unlimited)
            text_add(&text, "/%s", offline_amount(offline, name, usage->allocatable));
        if (usage->allocatable && i < 2)
            text_add(&text, " %.0f%%", 100 * (double)usage->requested / (double)usage->allocatable);
        if (is_group && usage->fullest > 1)
            text_add(&text, "!");
        table_cell(table,
                   usage->fullest > 1                   ? BAD
                   : !is_group && usage->fullest >= 0.9 ? UNSURE
                                                        : PLAIN,
                   "%s", usage->requested || usage->allocatable ? text.at : "-");
        vec_free(&text);
    }
}

/* Returns a key that is equal for nodes that may share a row. Nodes of one pool differ by a few
 * pages of memory, so sizes are compared as they are printed. */
static const void *similarity_key(const struct offline *offline, const struct top_view *top,
                                  node_id node)
{
    size_t begin = list_begin(offline->atoms);
    EACH_IN (i, &top->resources)
        list_add(offline->atoms, offline_amount(offline, top->resources.at[i]->name,
                                                top->resources.at[i]->capacity[node]));
    list_add(offline->atoms, offline->frontend->ops->node_state(offline->frontend, node, true));
    return list_end(offline->atoms, begin);
}

static void print_table(const struct offline *offline, const struct top_view *top)
{
    size_t columns = top->resources.count, nodes = top->cluster->node_count;
    bool groups = !offline->is_wide && nodes > TABLE_ROWS, any_over = false;
    struct grouping alike = {0};
    struct node_total *usages = must_array((nodes + 1) * columns, struct node_total),
                      *total = usages + nodes * columns;
    for (node_id node = 0; node < nodes; node++) {
        const char *name = offline->sim->ops->node_name(offline->sim, node);
        size_t row =
            grouping_add(&alike, groups ? similarity_key(offline, top, node) : name, node, name);
        add_node(top, usages + columns * row, node);
        add_node(top, total, node);
    }

    if (offline->terminal.markup) /* a page begins with a headline */
        terminal_say(&offline->terminal, PLAIN, 0, "%zu node%s, and %s pending.", nodes,
                     plural(nodes), offline_tasks(offline, top->pending));
    struct text_table table =
        table_with(atom_format(offline->atoms, "NODE%s\t%s", groups ? "S" : "", top->headings));
    EACH_IN (i, &top->resources) {
        any_over |= total[i].fullest > 1;
        if (i + 1 >= table.column_count)
            table_cell(&table, BOLD, "%s", top->resources.at[i]->name);
    }
    table_cell(&table, BOLD, "%s", top->state_heading);
    table.column_count = columns + 2;
    for (size_t i = 0; i < alike.rows.count && offline_may_print_row(offline, i); i++) {
        const struct name_sample *names = &alike.rows.at[i].names;
        if (names->count > 1)
            table_cell(&table, PLAIN, "%zu like %s", names->count, names->first[0]);
        else
            table_cell(&table, PLAIN, "%s", names->first[0]);
        add_usage_cells(offline, top, &table, usages + i * columns, names->count > 1);
        table_cell(&table, FAINT, "%s",
                   offline->frontend->ops->node_state(
                       offline->frontend, (node_id)alike.rows.at[i].first, offline->is_wide));
    }
    table_cell(&table, BOLD, "All %zu", nodes);
    add_usage_cells(offline, top, &table, total, true);
    table_cell(&table, PLAIN, "%s", "");
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, alike.rows.count);

    terminal_blank_line(&offline->terminal);
    terminal_say(
        &offline->terminal, PLAIN, 0, "%s%s. %zu %s%s pending.%s", top->legend,
        offline->frontend->has_proposals ? ", after placing as much of the proposal as fits" : "",
        top->pending, offline->frontend->ops->task_noun, plural(top->pending),
        any_over ? " A \"!\" marks nodes of which some are over capacity." : "");
    if (!offline->terminal.markup) /* the page has its own section for them */
        top_print_queues(offline);
    offline_print_notes(offline);
    grouping_free(&alike);
    free(usages);
}

static int answer_top(struct offline *offline, stow_error *err)
{
    (void)err; /* the simulation reports errors there */
    bool shows_all = offline->is_wide || offline->options->output == OUTPUT_JSON;
    struct top_view top = {0};
    struct simulation *sim = offline->sim;
    struct outcome outcome = {0};
    struct plan_view view = {0};
    if (offline->frontend->has_proposals)
        sim->ops->run->place_all(sim, &outcome);
    if (offline->frontend->has_proposals && sim->status == STOW_OK)
        sim->ops->run->describe(sim, false, &view);
    stow_status status = sim->status == STOW_OK
                             ? offline->frontend->ops->top(offline->frontend, sim, shows_all, &top)
                             : sim->status;
    offline_stop_clock(offline);
    top.pending = offline->frontend->has_proposals ? view.unplaced.count : top.pending;
    outcome_free(&outcome);
    plan_view_free(&view);
    if (status == STOW_OK)
        (offline->options->output == OUTPUT_JSON ? write_json : print_table)(offline, &top);
    vec_free(&top.resources);
    return status == STOW_OK ? (int)notes_verdict(offline->notes, false) : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_top, err);
}

const struct command top_command = {
    .name = "top",
    .summary = "What does each node and queue hold?",
    .flags = OFFLINE_FLAGS,
    .about = "Shows what the tasks on each node request, as the scheduler counts it, against what\n"
             "the node can give. Similar nodes share a row when there are many. Queues follow,\n"
             "with their use against their guarantees and limits. With -f, it shows the cluster\n"
             "once the proposal and the pending tasks are placed.\n",
    .examples = "  stowplan top -c cluster.json\n"
                "  stowplan top -c cluster.json -f deployment.yaml -o wide\n",
    .run = run,
    .statuses = "0 for success, 2 for bad input or usage, 3 if the input leaves doubt",
};
