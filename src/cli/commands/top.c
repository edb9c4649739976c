/* `stowplan top` shows what each node and queue holds. */
#include "cli/offline/top_devices.h"
#include "cli/offline/top_queues.h"
#include "cli/offline/top_quotas.h"
#include "cli/offline/top_rows.h"
#include "whatif/questions/pools.h"
#include "whatif/questions/trial.h"

#include <ctype.h>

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

/* Returns the totals of each resource, in an array that the caller frees. */
static struct node_total *sum_of(const struct top_view *top, const struct node_list *nodes)
{
    struct node_total *sum = must_array(top->resources.count, struct node_total);
    EACH_IN (i, nodes)
        add_node(top, sum, nodes->at[i]);
    return sum;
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

static void write_node(const struct offline *offline, const struct top_view *top, node_id node,
                       bool has_devices, json_writer *json)
{
    struct node_total *own = must_array(top->resources.count, struct node_total);
    struct node_identity identity = node_identify(offline->sim, node);
    add_node(top, own, node);
    json_open_map(json, NULL);
    json_text(json, "node", offline->sim->ops->node_name(offline->sim, node));
    json_text(json, "pool", identity.pool);
    json_text(json, "instance_type", identity.instance_type);
    json_text(json, "zone", identity.zone);
    write_totals(top, own, json);
    if (has_devices)
        top_write_devices(offline, &(struct node_list){&node, 1}, false, json);
    offline->frontend->ops->write_node(offline->frontend, node, json);
    json_close_map(json);
    free(own);
}

static void write_sum(const struct top_view *top, const struct node_list *nodes, json_writer *json)
{
    struct node_total *sum = sum_of(top, nodes);
    write_totals(top, sum, json);
    free(sum);
}

static void write_json(const struct offline *offline, const struct top_view *top,
                       const struct top_rows *rows)
{
    bool has_devices = top_has_devices(offline);
    json_writer *json = json_begin(stdout);
    json_open_list(json, "nodes");
    EACH_IN (i, &rows->nodes)
        write_node(offline, top, rows->nodes.at[i], has_devices, json);
    json_close_list(json);
    if (offline->options->by) {
        json_open_list(json, "groups");
        EACH_OF (const struct node_group, group, rows->groups.at, rows->groups.count) {
            json_open_map(json, NULL);
            json_text(json, "value", group->name);
            json_integer(json, "node_count", (int64_t)group->nodes.count);
            write_sum(top, &group->nodes, json);
            if (has_devices)
                top_write_devices(offline, &group->nodes, false, json);
            json_close_map(json);
        }
        json_close_list(json);
    }
    json_open_map(json, "total");
    write_sum(top, &rows->nodes, json);
    if (has_devices)
        top_write_devices(offline, &rows->nodes, true, json);
    json_close_map(json);
    top_write_queues(offline, json);
    top_write_quotas(top, json);
    json_integer(json, "pending_count", (int64_t)top->pending);
    offline_write_notes(offline, json);
    json_end(json);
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

/* Returns whether the rows are single nodes that need a column for their pools. */
static bool has_pool_column(const struct offline *offline, const struct top_view *top,
                            const struct top_rows *rows)
{
    if (offline->options->by || rows->joins_similar || strstr(top->state_heading, "POOL"))
        return false;
    struct simulation *sim = offline->sim;
    bool pools_differ = false, names_hide_pools = false;
    EACH_OF (const node_id, node, rows->nodes.at, rows->nodes.count) {
        const char *pool = node_identify(sim, *node).pool;
        pools_differ |= pool != node_identify(sim, rows->nodes.at[0]).pool;
        names_hide_pools |= pool && !strstr(sim->ops->node_name(sim, *node), pool);
    }
    return pools_differ && names_hide_pools;
}

static void add_row(const struct offline *offline, const struct top_view *top,
                    struct text_table *table, const struct node_group *row, bool shows_pool)
{
    struct node_total *sum = sum_of(top, &row->nodes);
    table_cell(table, PLAIN, "%s", row->name ? row->name : "(none)");
    if (offline->options->by)
        table_cell(table, PLAIN, "%zu", row->nodes.count);
    if (shows_pool)
        table_cell(table, PLAIN, "%s", node_pool_name(offline->sim, row->nodes.at[0]));
    add_usage_cells(offline, top, table, sum, row->nodes.count > 1);
    if (!offline->options->by)
        table_cell(table, FAINT, "%s",
                   offline->frontend->ops->node_state(offline->frontend, row->nodes.at[0],
                                                      offline->is_wide));
    free(sum);
}

static struct text_table table_for(const struct offline *offline, const struct top_view *top,
                                   const struct top_rows *rows, bool shows_pool)
{
    const char *by = offline->options->by, *slash = by ? strrchr(by, '/') : NULL;
    struct text first = {0};
    text_add(&first, "%s", slash ? slash + 1 : by ? by : rows->joins_similar ? "nodes" : "node");
    EACH_IN (i, &first)
        first.at[i] = (char)toupper((unsigned char)first.at[i]);
    struct text_table table = table_with(atom_format(offline->atoms, "%s\t%s%s", text_view(&first),
                                                     by           ? "NODES\t"
                                                     : shows_pool ? "POOL\t"
                                                                  : "",
                                                     top->headings));
    vec_free(&first);
    size_t leading = by || shows_pool ? 2 : 1;
    for (size_t i = table.column_count - leading; i < top->resources.count; i++)
        table_cell(&table, BOLD, "%s", top->resources.at[i]->name);
    if (!by)
        table_cell(&table, BOLD, "%s", top->state_heading);
    table.column_count = leading + top->resources.count + !by;
    return table;
}

static void print_table(const struct offline *offline, const struct top_view *top,
                        const struct top_rows *rows)
{
    size_t nodes = rows->nodes.count;
    bool shows_pool = has_pool_column(offline, top, rows), any_over = false;
    if (offline->terminal.markup) /* a report begins with a headline */
        terminal_say(&offline->terminal, PLAIN, 0, "%zu node%s, and %s pending.", nodes,
                     plural(nodes), offline_tasks(offline, top->pending));
    struct text_table table = table_for(offline, top, rows, shows_pool);
    for (size_t i = 0; i < rows->groups.count && offline_may_print_row(offline, i); i++)
        add_row(offline, top, &table, &rows->groups.at[i], shows_pool);

    struct node_total *total = sum_of(top, &rows->nodes);
    EACH_IN (i, &top->resources)
        any_over |= total[i].fullest > 1;
    if (offline->options->by)
        table_cell(&table, BOLD, "All");
    table_cell(&table, BOLD, "%s%zu", offline->options->by ? "" : "All ", nodes);
    if (shows_pool)
        table_cell(&table, PLAIN, "%s", "");
    add_usage_cells(offline, top, &table, total, true);
    if (!offline->options->by)
        table_cell(&table, PLAIN, "%s", "");
    /* Shortening a table with pools in it would cut into the amounts too. */
    table_finish(&table, &offline->terminal,
                 !offline->is_wide && !shows_pool && !rows->names_pools);
    offline_say_more(offline, rows->groups.count);
    free(total);

    terminal_blank_line(&offline->terminal);
    terminal_say(
        &offline->terminal, PLAIN, 0, "%s%s. %zu %s%s pending.%s", top->legend,
        offline->frontend->has_proposals ? ", after placing as much of the proposal as fits" : "",
        top->pending, offline->frontend->ops->task_noun, plural(top->pending),
        any_over ? " A \"!\" marks nodes of which some are over capacity." : "");
    if (top_has_devices(offline))
        top_print_devices(offline, rows);
    if (offline->options->output != OUTPUT_HTML) /* the page has its own section for them */
        top_print_queues(offline);
    top_print_quotas(offline, top);
    offline_print_notes(offline);
}

static int answer_top(struct offline *offline, stow_error *err)
{
    bool shows_all = offline->is_wide || offline->options->output == OUTPUT_JSON;
    struct top_view top = {0};
    struct top_rows rows = {0};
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
        status = top_rows_choose(offline, &top, &rows, err);
    if (status == STOW_OK)
        (offline->options->output == OUTPUT_JSON ? write_json : print_table)(offline, &top, &rows);
    top_rows_free(&rows);
    vec_free(&top.resources);
    return status == STOW_OK ? (int)notes_verdict(offline->notes, false) : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    struct options own = *options;
    own.shows_peak = true;
    return offline_run(&own, answer_top, err);
}

const struct command top_command = {
    .name = "top",
    .summary = "What does each node and queue hold?",
    .flags = OFFLINE_FLAGS " selector by",
    .about = "Shows what the tasks on each node request, as the scheduler counts it, against what\n"
             "the node can give. Similar nodes share a row when there are many. Devices follow,\n"
             "by driver and model, and then queues, with their use against their guarantees and\n"
             "limits. With -f, it shows the cluster once the proposal and the pending tasks are\n"
             "placed.\n",
    .examples = "  stowplan top -c cluster.json\n"
                "  stowplan top -c cluster.json --by pool\n"
                "  stowplan top -c cluster.json -l karpenter.sh/capacity-type=spot --by zone\n"
                "  stowplan top -c cluster.json -f deployment.yaml -o wide\n",
    .run = run,
    .statuses = "0 for success, 2 for bad input or usage, 3 if the input leaves doubt",
};
