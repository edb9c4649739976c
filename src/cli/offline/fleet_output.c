/* Implements fleet_output.h. */
#include "cli/offline/fleet_output.h"

#include "cli/offline/added_nodes.h"
#include "cli/offline/node_names.h"
#include "cli/offline/workload_output.h"
#include "whatif/fleet/steps.h"
#include "whatif/questions/size.h"

enum {
    FEW_STEPS = 3 /* with more, the table leaves the commands to -o wide */
};

struct pool_cost {
    const char *name;
    size_t nodes_before, nodes;
    double price_before, price;
};

struct pool_costs {
    struct pool_cost *at;
    size_t count, capacity;
};

static struct pool_cost *cost_of(struct pool_costs *pools, struct map *rows, const char *name)
{
    size_t row = must_row(rows, name, pools, (struct pool_cost){name});
    return &pools->at[row];
}

static struct pool_costs costs_by_pool(struct simulation *sim, const struct fleet_plan *plan)
{
    struct pool_costs pools = {0};
    struct map rows = {0};
    EACH_IN (i, &plan->known) {
        const struct fleet_node *node = &plan->known.at[i];
        struct pool_cost *pool = cost_of(&pools, &rows, node_pool_name(sim, node->id));
        pool->nodes_before++;
        pool->price_before += node->price;
        pool->nodes += node->why_stays != NULL;
        pool->price += node->why_stays ? node->price : 0;
    }
    EACH_OF (const struct fleet_step, step, plan->steps.at, plan->steps.count) {
        if (!step->added.type)
            continue;
        node_id node = node_find(sim->cluster, step->added.name);
        struct pool_cost *pool = cost_of(&pools, &rows, node_pool_name(sim, node));
        pool->nodes++;
        pool->price += step->added.type->price;
    }
    map_free(&rows);
    vec_sort(&pools, text_order);
    return pools;
}

static struct cluster_choice choice_of(const struct offline *offline)
{
    return (struct cluster_choice){offline->options->kubeconfig, offline->options->context};
}

static void write_nodes(struct simulation *sim, json_writer *json, const char *key,
                        const struct node_list *nodes)
{
    json_open_list(json, key);
    EACH_IN (i, nodes)
        json_text(json, NULL, sim->ops->node_name(sim, nodes->at[i]));
    json_close_list(json);
}

static void write_steps(const struct offline *offline, json_writer *json,
                        const struct fleet_steps *steps, const struct removal_result_list *results)
{
    struct simulation *sim = offline->sim;
    struct node_list cordoned = steps_cordoned_nodes(steps);
    LIST(char) first =
        steps->count ? sim->ops->fleet->first_commands(sim, choice_of(offline), &cordoned) : NULL;
    write_nodes(sim, json, "cordoned", &cordoned);
    json_texts(json, "first_commands", first, list_count(first));
    json_open_list(json, "steps");
    EACH_OF (const struct fleet_step, step, steps->at, steps->count) {
        LIST(char) commands = sim->ops->fleet->step_commands(sim, choice_of(offline), step);
        json_open_map(json, NULL);
        json_text(json, "add", step->added.name);
        json_text(json, "uncordon",
                  step->uncordoned == NO_NODE ? NULL : sim->ops->node_name(sim, step->uncordoned));
        json_open_list(json, "evict");
        EACH_IN (i, &step->moves)
            json_text(json, NULL, step->moves.at[i].task);
        json_close_list(json);
        write_nodes(sim, json, "remove", &step->emptied);
        workloads_write(offline, json, &results->at[step - steps->at].workloads);
        json_texts(json, "commands", commands, list_count(commands));
        json_close_map(json);
    }
    json_close_list(json);
    vec_free(&cordoned);
}

static void write_moves(json_writer *json, const struct removal_result_list *results)
{
    json_open_list(json, "moves");
    EACH_OF (const struct removal_result, result, results->at, results->count) {
        EACH_OF (const struct task_row, row, result->view.placed.at, result->view.placed.count) {
            if (!row->from)
                continue;
            json_open_map(json, NULL);
            json_text(json, "task", row->task);
            json_text(json, "from", row->from);
            json_text(json, "node", row->node);
            json_close_map(json);
        }
    }
    json_close_list(json);
}

static void write_pools(struct simulation *sim, json_writer *json, const struct fleet_plan *plan)
{
    struct pool_costs pools = costs_by_pool(sim, plan);
    json_open_list(json, "pools");
    EACH_OF (const struct pool_cost, pool, pools.at, pools.count) {
        json_open_map(json, NULL);
        json_text(json, "pool", pool->name);
        json_integer(json, "nodes_before", (int64_t)pool->nodes_before);
        json_integer(json, "nodes", (int64_t)pool->nodes);
        json_real(json, "price_before", pool->price_before);
        json_real(json, "price", pool->price);
        json_close_map(json);
    }
    json_close_list(json);
    vec_free(&pools);
}

void fleet_write(const struct offline *offline, json_writer *json, const struct fleet_plan *plan,
                 const struct removal_result_list *results)
{
    struct simulation *sim = offline->sim;
    struct node_list removed = steps_removed_nodes(&plan->steps);
    struct new_node_list added = {0};
    EACH_IN (i, &plan->steps)
        if (plan->steps.at[i].added.type)
            must_push(&added, plan->steps.at[i].added);
    json_bool(json, "has_prices", plan->has_prices);
    json_real(json, "price_before", plan->price_before);
    json_real(json, "price", plan->price);
    json_real(json, "price_lower_bound", plan->lower_bound);
    json_bool(json, "heuristic", true);
    write_pools(sim, json, plan);
    new_nodes_write(offline, json, "added", &added);
    write_nodes(sim, json, "removed", &removed);
    write_moves(json, results);
    write_steps(offline, json, &plan->steps, results);
    json_open_list(json, "kept");
    EACH_OF (const struct fleet_node, node, plan->known.at, plan->known.count) {
        if (!node->why_stays)
            continue;
        json_open_map(json, NULL);
        json_text(json, "node", sim->ops->node_name(sim, node->id));
        json_text(json, "reason", node->why_stays);
        json_close_map(json);
    }
    json_close_list(json);
    vec_free(&added);
    vec_free(&removed);
}

static void print_pools(const struct offline *offline, const struct fleet_plan *plan)
{
    struct pool_costs pools = costs_by_pool(offline->sim, plan);
    struct text_table table =
        table_with(plan->has_prices ? "POOL\tNODES BEFORE\tAFTER\tPRICE BEFORE\tAFTER"
                                    : "POOL\tNODES BEFORE\tAFTER");
    for (size_t i = 0; i < pools.count && offline_may_print_row(offline, i); i++) {
        const struct pool_cost *pool = &pools.at[i];
        table_cell(&table, PLAIN, "%s", pool->name);
        table_cell(&table, PLAIN, "%zu", pool->nodes_before);
        table_cell(&table, PLAIN, "%zu", pool->nodes);
        if (!plan->has_prices)
            continue;
        table_cell(&table, PLAIN, "%g", pool->price_before);
        table_cell(&table, pool->price < pool->price_before ? GOOD : PLAIN, "%g", pool->price);
    }
    if (pools.count)
        terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, pools.count);
    vec_free(&pools);
}

/* Returns a text such as "add m6i.large to general in us-east-1a", or "-" if no node is opened. */
static const char *opening_of(const struct offline *offline, const struct fleet_step *step)
{
    struct simulation *sim = offline->sim;
    if (!step->added.type)
        return step->uncordoned == NO_NODE
                   ? "-"
                   : atom_format(offline->atoms, "uncordon %s",
                                 sim->ops->node_name(sim, step->uncordoned));
    node_id node = node_find(sim->cluster, step->added.name);
    struct node_identity identity = node_identify(sim, node);
    struct text text = {0};
    bool is_spot = sim->ops->fleet->platform_of(sim, node).capacity_type == CAPACITY_SPOT;
    text_add(&text, "add %s%s", is_spot ? "spot " : "", step->added.type->name);
    if (identity.pool)
        text_add(&text, " to %s", identity.pool);
    if (identity.zone)
        text_add(&text, " in %s", identity.zone);
    return text_finish(&text, offline->atoms);
}

static void print_steps(const struct offline *offline, const struct fleet_steps *steps)
{
    struct text_table table = table_with("STEP\tFIRST\tEVICT\tTHEN REMOVE");
    for (size_t i = 0; i < steps->count && offline_may_print_row(offline, i); i++) {
        const struct fleet_step *step = &steps->at[i];
        struct name_sample emptied = {0};
        EACH_IN (n, &step->emptied)
            sample_add(&emptied, offline->sim->ops->node_name(offline->sim, step->emptied.at[n]));
        table_cell(&table, PLAIN, "%zu", i + 1);
        table_cell(&table, PLAIN, "%s", opening_of(offline, step));
        table_cell(&table, PLAIN, "%s", offline_tasks(offline, step->moves.count));
        table_cell(&table, PLAIN, "%s", emptied.count ? offline_names(offline, &emptied) : "-");
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, steps->count);
}

static void show_commands(const struct offline *offline, LIST(char) commands)
{
    EACH (i, commands)
        terminal_show(&offline->terminal, 2, commands[i]);
}

static void print_commands(const struct offline *offline, const struct fleet_steps *steps)
{
    struct simulation *sim = offline->sim;
    struct node_list cordoned = steps_cordoned_nodes(steps);
    if (steps->count > FEW_STEPS && !offline->is_wide) {
        terminal_say(&offline->terminal, FAINT, 0,
                     "Before the first step, %zu nodes are cordoned. -o wide prints the commands.",
                     cordoned.count);
        vec_free(&cordoned);
        return;
    }
    terminal_begin_details(&offline->terminal, "Commands");
    terminal_say(&offline->terminal, BOLD, 0, "Before the first step:");
    show_commands(offline, sim->ops->fleet->first_commands(sim, choice_of(offline), &cordoned));
    EACH_IN (i, steps) {
        const struct fleet_step *step = &steps->at[i];
        if (step->added.type)
            terminal_say(&offline->terminal, BOLD, 0, "Step %zu: %s. Once it is ready:", i + 1,
                         opening_of(offline, step));
        else
            terminal_say(&offline->terminal, BOLD, 0, "Step %zu:", i + 1);
        show_commands(offline, sim->ops->fleet->step_commands(sim, choice_of(offline), step));
    }
    vec_free(&cordoned);
}

static void print_kept(const struct offline *offline, const struct fleet_plan *plan)
{
    struct grouping groups = {0};
    VEC(const char *) reasons = {0};
    EACH_IN (i, &plan->known) {
        const struct fleet_node *node = &plan->known.at[i];
        if (node->why_stays &&
            grouping_add(&groups, offline->is_wide ? (const void *)node : node->why_stays, i,
                         offline->sim->ops->node_name(offline->sim, node->id)) == reasons.count)
            must_push(&reasons, node->why_stays);
    }
    if (reasons.count)
        offline_say_heading(offline, "Nodes that stay:");
    for (size_t i = 0; i < reasons.count && offline_may_print_row(offline, i); i++) {
        terminal_say(&offline->terminal, PLAIN, 2, "%s",
                     offline_names(offline, &groups.rows.at[i].names));
        terminal_say(&offline->terminal, FAINT, 4, "%s", reasons.at[i]);
    }
    offline_say_more(offline, reasons.count);
    grouping_free(&groups);
    vec_free(&reasons);
}

void fleet_print(const struct offline *offline, const struct fleet_plan *plan)
{
    print_pools(offline, plan);
    if (plan->steps.count) {
        print_steps(offline, &plan->steps);
        print_commands(offline, &plan->steps);
    }
    print_kept(offline, plan);
}
