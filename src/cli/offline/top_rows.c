/* Implements top_rows.h. */
#include "cli/offline/top_rows.h"

#include "cli/offline/node_names.h"

static int by_name(const void *left, const void *right)
{
    const struct node_group *a = left, *b = right;
    return a->name && b->name && a->name != b->name ? strcmp(a->name, b->name)
           : a->name != b->name                     ? ORDER(!a->name, !b->name)
                                                    : ORDER(a->nodes.at[0], b->nodes.at[0]);
}

static void add_to_group(struct node_group_list *groups, struct map *numbers, const void *key,
                         const char *name, node_id node)
{
    size_t row = must_row(numbers, key, groups, (struct node_group){name});
    must_push(&groups->at[row].nodes, node);
}

/* "pool" and "instance-type" stand for whichever label each node's provider uses. */
static stow_status group_by_label(struct simulation *sim, const char *typed, struct top_rows *rows,
                                  stow_error *err)
{
    bool is_pool = text_is(typed, "pool"), is_type = text_is(typed, "instance-type");
    struct node_grouping grouping = {0};
    struct map numbers = {0};
    if (!is_pool && !is_type)
        TRY(nodes_parse_grouping(sim, typed, &grouping, err));
    EACH_OF (const node_id, node, rows->nodes.at, rows->nodes.count) {
        const char *value = is_pool   ? node_identify(sim, *node).pool
                            : is_type ? node_identify(sim, *node).instance_type
                            : grouping.key
                                ? labels_value(sim->cluster->nodes[*node].def->labels, grouping.key)
                                : sim->ops->node_name(sim, *node);
        add_to_group(&rows->groups, &numbers, value ? (const void *)value : rows, value, *node);
    }
    map_free(&numbers);
    vec_sort(&rows->groups, by_name);
    return STOW_OK;
}

/* Returns a key that is equal for nodes that may share a row. Nodes of one instance type differ by
 * a few pages of memory, so sizes are compared as they are printed. */
static const void *similarity_key(const struct offline *offline, const struct top_view *top,
                                  node_id node)
{
    const char *instance_type = node_identify(offline->sim, node).instance_type;
    size_t begin = list_begin(offline->atoms);
    list_add(offline->atoms, node_pool_name(offline->sim, node));
    EACH_IN (i, &top->resources)
        list_add(offline->atoms, offline_amount(offline, top->resources.at[i]->name,
                                                top->resources.at[i]->capacity[node]));
    list_add(offline->atoms, offline->frontend->ops->node_state(offline->frontend, node, true));
    if (instance_type)
        list_add(offline->atoms, instance_type);
    return list_end(offline->atoms, begin);
}

static void group_similar(const struct offline *offline, const struct top_view *top,
                          struct top_rows *rows)
{
    struct simulation *sim = offline->sim;
    struct map numbers = {0};
    EACH_OF (const node_id, node, rows->nodes.at, rows->nodes.count)
        add_to_group(&rows->groups, &numbers, similarity_key(offline, top, *node),
                     node_pool_name(sim, *node), *node);
    map_free(&numbers);
    vec_sort(&rows->groups, by_name);
    EACH_OF (struct node_group, group, rows->groups.at, rows->groups.count) {
        struct node_identity identity = node_identify(sim, group->nodes.at[0]);
        size_t count = group->nodes.count;
        group->name = sim->ops->node_name(sim, group->nodes.at[0]);
        rows->names_pools |= identity.pool || identity.instance_type;
        if (identity.pool || identity.instance_type)
            group->name = node_names_count(offline, count, identity);
        else if (count > 1)
            group->name = atom_format(sim->atoms, "%zu like %s", count, group->name);
    }
}

stow_status top_rows_choose(const struct offline *offline, const struct top_view *top,
                            struct top_rows *out, stow_error *err)
{
    struct simulation *sim = offline->sim;
    TRY(nodes_select(sim, NULL, 0, offline->options->selector, &out->nodes, err));
    if (offline->options->by)
        return group_by_label(sim, offline->options->by, out, err);
    if (offline->options->output == OUTPUT_JSON)
        return STOW_OK;
    out->joins_similar = !offline->is_wide && out->nodes.count > TABLE_ROWS;
    if (out->joins_similar)
        group_similar(offline, top, out);
    for (size_t i = 0; !out->joins_similar && i < out->nodes.count; i++) {
        struct node_group row = {sim->ops->node_name(sim, out->nodes.at[i])};
        must_push(&row.nodes, out->nodes.at[i]);
        must_push(&out->groups, row);
    }
    return STOW_OK;
}

void top_rows_free(struct top_rows *rows)
{
    vec_free(&rows->nodes);
    node_group_list_free(&rows->groups);
}
