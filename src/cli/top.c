/* stowplan top */
#include "cli/top_queues.h"

/* What some nodes hold of one resource. */
struct fill {
    millis requested, allocatable;
    double fullest; /* the highest share on one of them */
};

struct top {
    const struct offline *offline;
    const struct cluster *cluster;
    VEC(const struct resource *) resources; /* CPU, memory and pods first */
    size_t pending;
};

static bool is_anywhere(const struct cluster *cluster, const int64_t *column)
{
    for (node_id node = 0; node < cluster_span(cluster); node++)
        if (column[node])
            return true;
    return false;
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct resource *const *)a)->name,
                  (*(const struct resource *const *)b)->name);
}

/* A table leaves out the built-in resources that nothing asks for. */
static void choose_resources(struct top *top, bool all)
{
    const struct kube *kube = top->offline->kube;
    const char *const first[] = {kube->names.cpu, kube->names.memory, kube->names.pods};
    for (size_t i = 0; i < COUNT_OF(first); i++) {
        int64_t number;
        if (cluster_resource(kube->cluster, first[i], &number) == STOW_OK)
            must_push(&top->resources, top->cluster->resources.at[number]);
    }
    size_t fixed = top->resources.count;
    EACH_IN (i, &top->cluster->resources) {
        const struct resource *resource = top->cluster->resources.at[i];
        if (text_among(resource->name, "cpu memory") || !resource_is_tracked(resource->name))
            continue;
        if (is_anywhere(top->cluster, resource->used) ||
            ((all || strchr(resource->name, '/')) && is_anywhere(top->cluster, resource->capacity)))
            must_push(&top->resources, resource);
    }
    if (top->resources.count > fixed)
        qsort(top->resources.at + fixed, top->resources.count - fixed, sizeof(struct resource *),
              by_name);
}

static void add_node(const struct top *top, struct fill *fills, node_id node)
{
    EACH_IN (i, &top->resources) {
        int64_t used = top->resources.at[i]->used[node],
                capacity = top->resources.at[i]->capacity[node];
        double share = capacity ? (double)used / (double)capacity : used ? 2 : 0;
        fills[i].requested += used;
        fills[i].allocatable += capacity;
        fills[i].fullest = share > fills[i].fullest ? share : fills[i].fullest;
    }
}

static const void *node_label(const struct top *top, node_id node, const char *key)
{
    return labels_value(top->cluster->nodes[node].def->labels, key);
}

static int64_t capped(millis amount)
{
    return amount > INT64_MAX ? INT64_MAX : (int64_t)amount;
}

static void write_fills(const struct top *top, const struct fill *fills, json_writer *json)
{
    for (int allocatable = 0; allocatable <= 1; allocatable++) {
        json_open_map(json, allocatable ? "allocatable" : "requested");
        EACH_IN (i, &top->resources)
            if (fills[i].requested || fills[i].allocatable)
                json_integer(json, top->resources.at[i]->name,
                             capped(allocatable ? fills[i].allocatable : fills[i].requested));
        json_close_map(json);
    }
}

static const char *taint_text(const struct top *top, const struct taint *taint)
{
    return atom_format(top->offline->kube->atoms, "%s%s%s:%s", taint->key, *taint->value ? "=" : "",
                       taint->value, taint->effect);
}

static void write_json(const struct top *top)
{
    const struct kube *kube = top->offline->kube;
    struct fill *total = must_array(top->resources.count, struct fill);
    json_writer *json = json_begin(stdout);
    json_open_list(json, "nodes");
    for (node_id node = 0; node < top->cluster->node_count; node++) {
        struct fill *own = must_array(top->resources.count, struct fill);
        LIST(struct taint) taints = node_label(top, node, kube->names.taints);
        add_node(top, own, node);
        add_node(top, total, node);
        json_open_map(json, NULL);
        json_text(json, "node", world_node_name(kube, node));
        write_fills(top, own, json);
        json_bool(json, "cordoned", node_label(top, node, kube->names.cordon));
        size_t begin = list_begin(kube->atoms);
        EACH (i, taints)
            list_add(kube->atoms, taint_text(top, taints[i]));
        json_texts(json, "taints", list_end(kube->atoms, begin), list_count(taints));
        json_close_map(json);
        free(own);
    }
    json_close_list(json);
    json_open_map(json, "total");
    write_fills(top, total, json);
    json_close_map(json);
    top_write_queues(top->offline, json);
    json_integer(json, "pending", (int64_t)top->pending);
    offline_write_notes(top->offline, json);
    json_end(json);
    free(total);
}

static void add_fill_cells(const struct top *top, struct text_table *table,
                           const struct fill *fills, bool is_group)
{
    EACH_IN (i, &top->resources) {
        const char *name = top->resources.at[i]->name;
        const struct fill *fill = &fills[i];
        struct text text = {0};
        text_add(&text, "%s/%s", amount_format(name, fill->requested).text,
                 amount_format(name, fill->allocatable).text);
        if (fill->allocatable && i < 2)
            text_add(&text, " %.0f%%", 100 * (double)fill->requested / (double)fill->allocatable);
        if (is_group && fill->fullest > 1)
            text_add(&text, "!");
        table_cell(table,
                   fill->fullest > 1                   ? BAD
                   : !is_group && fill->fullest >= 0.9 ? UNSURE
                                                       : PLAIN,
                   "%s", fill->requested || fill->allocatable ? text.at : "-");
        vec_free(&text);
    }
}

static void add_state_cell(const struct top *top, struct text_table *table, node_id node)
{
    const struct kube *kube = top->offline->kube;
    LIST(struct taint) taints = node_label(top, node, kube->names.taints);
    struct text text = {0};
    if (node_label(top, node, kube->names.cordon))
        text_add(&text, "cordoned");
    EACH (i, taints) {
        const char *slash = strrchr(taints[i]->key, '/');
        if (text.count && text_is(taints[i]->key, "node.kubernetes.io/unschedulable"))
            continue;
        text_separate(&text, ",");
        text_add(&text, "%s",
                 top->offline->is_wide ? taint_text(top, taints[i])
                 : slash               ? slash + 1
                                       : taints[i]->key);
    }
    table_cell(table, FAINT, "%s", text_view(&text));
    vec_free(&text);
}

/* Nodes of one pool differ by a few pages of memory, so sizes are compared as they print. */
static const void *likeness(const struct top *top, node_id node)
{
    const struct kube *kube = top->offline->kube;
    size_t begin = list_begin(kube->atoms);
    EACH_IN (i, &top->resources) {
        const struct resource *resource = top->resources.at[i];
        list_add(
            kube->atoms,
            atom_text(kube->atoms, amount_format(resource->name, resource->capacity[node]).text));
    }
    list_add(kube->atoms, node_label(top, node, kube->names.taints));
    list_add(kube->atoms, node_label(top, node, kube->names.cordon));
    return list_end(kube->atoms, begin);
}

static void print_table(const struct top *top)
{
    const struct offline *offline = top->offline;
    size_t columns = top->resources.count, nodes = top->cluster->node_count;
    bool groups = !offline->is_wide && nodes > TABLE_ROWS, any_over = false;
    struct grouping alike = {0};
    struct fill *fills = must_array((nodes + 1) * columns, struct fill),
                *total = fills + nodes * columns;
    for (node_id node = 0; node < nodes; node++) {
        const char *name = world_node_name(offline->kube, node);
        add_node(top,
                 fills + columns *
                             grouping_add(&alike, groups ? likeness(top, node) : name, node, name),
                 node);
        add_node(top, total, node);
    }
    struct text_table table =
        table_with(groups ? "NODES\tCPU\tMEMORY\tPODS" : "NODE\tCPU\tMEMORY\tPODS");
    EACH_IN (i, &top->resources) {
        any_over |= total[i].fullest > 1;
        if (i >= 3)
            table_cell(&table, BOLD, "%s", top->resources.at[i]->name);
    }
    table_cell(&table, BOLD, "TAINTS");
    table.column_count = columns + 2;
    for (size_t i = 0; i < alike.rows.count && offline_has_room(offline, i); i++) {
        const struct name_sample *names = &alike.rows.at[i].names;
        if (names->count > 1)
            table_cell(&table, PLAIN, "%zu like %s", names->count, names->first[0]);
        else
            table_cell(&table, PLAIN, "%s", names->first[0]);
        add_fill_cells(top, &table, fills + i * columns, names->count > 1);
        add_state_cell(top, &table, (node_id)alike.rows.at[i].first);
    }
    table_cell(&table, BOLD, "All %zu", nodes);
    add_fill_cells(top, &table, total, true);
    table_cell(&table, PLAIN, "%s", "");
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, alike.rows.count);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, PLAIN, 0, "Requested/allocatable%s. %zu pod%s pending.%s",
                 offline->kube->has_proposals ? ", once the proposal is placed" : "", top->pending,
                 plural(top->pending),
                 any_over ? " A \"!\" marks nodes of which some are over capacity." : "");
    top_print_queues(offline);
    offline_print_notes(offline);
    grouping_free(&alike);
    free(fills);
}

static int answer_top(struct offline *offline, stow_error *err)
{
    struct kube *kube = offline->kube;
    struct top top = {offline, kube->cluster, .pending = kube->pending.count};
    if (kube->has_proposals) {
        struct answer answer;
        stow_status status = ask_place(kube, &answer, err);
        top.pending = answer.unplaced.count;
        answer_free(&answer);
        if (status != STOW_OK)
            return EXIT_BAD_INPUT;
    } else if (ask_demand(kube, err) != STOW_OK) {
        return EXIT_BAD_INPUT;
    }
    share_refresh(&kube->share);
    if (!kube->cluster->node_count && !store_shows(&kube->store, KIND_NODE))
        kube_note_unknown(kube, atom_text(kube->atoms, "NodeList"),
                          atom_format(kube->atoms, "the dump holds no nodes; %s",
                                      kube_how_to_add(kube, KIND_NODE)));
    offline_stop_clock(offline);
    choose_resources(&top, offline->options->output != OUTPUT_TABLE);
    (offline->options->output == OUTPUT_JSON ? write_json : print_table)(&top);
    vec_free(&top.resources);
    return kube->notes.unknown.count ? VERDICT_UNKNOWN : VERDICT_YES;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_top, err);
}

const struct command top_command = {
    .name = "top",
    .summary = "What does each node and queue hold?",
    .flags = OFFLINE_FLAGS,
    .about = "Shows what the pods on each node request, as the scheduler counts it, against what\n"
             "the node can give. Like nodes share a row when there are many. Queues follow,\n"
             "with their use against their guarantees and limits. With -f, it shows the cluster\n"
             "once the proposal and the pending pods are placed.\n",
    .examples = "  stowplan top -c cluster.json\n"
                "  stowplan top -c cluster.json -f deployment.yaml -o wide\n",
    .run = run,
};
