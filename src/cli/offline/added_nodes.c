/* Implements added_nodes.h. */
#include "cli/offline/added_nodes.h"

#include "whatif/groups/offered_types.h"
#include "whatif/groups/scale_up.h"
#include "whatif/questions/pools.h"

enum {
    NAMED_IN_CLAUSE = 3
};

void added_nodes_allow(struct offline *offline)
{
    struct simulation *sim = offline->sim;
    struct node_type_list types = {0};
    if (offline->options->no_autoscaler)
        return;
    scale_up_enable(sim);
    if (offline->options->node_types && sim->status == STOW_OK)
        sim->status = node_types_read(sim, offline->options->node_types, &types, sim->err);
    if (types.count && sim->status == STOW_OK)
        scaling_groups_offer_types(sim, &types);
    vec_free(&types);
}

/* A type belongs to one group. */
static struct grouping group_rows(const struct offline *offline, const struct added_rows *added,
                                  bool by_zone)
{
    struct grouping alike = {0};
    EACH_IN (i, added) {
        const void *key[] = {added->at[i].type,
                             by_zone ? labels_value(added->at[i].location, offline->sim->zone_key)
                                     : NULL};
        grouping_add(&alike, atom_bytes(offline->atoms, key, sizeof key), i, added->at[i].node);
    }
    return alike;
}

const char *added_nodes_clause(const struct offline *offline, const struct added_rows *added,
                               enum verdict verdict)
{
    struct grouping alike = group_rows(offline, added, false);
    struct text text = {0};
    bool is_no = verdict == VERDICT_NO;
    const char *last_group = NULL, *start = is_no ? "; " : ", once ";
    if (alike.rows.count > NAMED_IN_CLAUSE)
        text_add(&text, "%sautoscalers %s %zu nodes", start, is_no ? "would add" : "add",
                 added->count);
    for (size_t i = 0; i < alike.rows.count && alike.rows.count <= NAMED_IN_CLAUSE; i++) {
        const struct added_row *row = &added->at[alike.rows.at[i].first];
        const char *type = node_type_identify(offline->sim, row->type).instance_type;
        size_t count = alike.rows.at[i].names.count;
        text_add(&text, "%s", i ? " and " : start);
        if (row->group != last_group)
            text_add(&text, "%s %s ", row->group, is_no ? "would add" : "adds");
        text_add(&text, "%zu %s%s", count, type ? type : "node", type ? "" : plural(count));
        last_group = row->group;
    }
    grouping_free(&alike);
    return text_finish(&text, offline->atoms);
}

void added_nodes_print(const struct offline *offline, const struct added_rows *added)
{
    if (!added->count)
        return;
    struct grouping alike = group_rows(offline, added, true);
    struct text_table table = table_with("ADDED BY\tNODES\tTYPE\tZONE\tNAMES");
    for (size_t i = 0; i < alike.rows.count && offline_may_print_row(offline, i); i++) {
        const struct added_row *row = &added->at[alike.rows.at[i].first];
        const char *zone = labels_value(row->location, offline->sim->zone_key);
        table_cell(&table, PLAIN, "%s", row->group);
        table_cell(&table, PLAIN, "%zu", alike.rows.at[i].names.count);
        table_cell(&table, PLAIN, "%s%s",
                   row->type->like_def && row->type->like_def->name == row->type->name ? "like "
                                                                                       : "",
                   row->type->name);
        table_cell(&table, PLAIN, "%s", zone ? zone : "-");
        table_cell(&table, PLAIN, "%s", offline_names(offline, &alike.rows.at[i].names));
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, alike.rows.count);
    grouping_free(&alike);
}

void added_nodes_write(const struct offline *offline, json_writer *json,
                       const struct added_rows *added)
{
    struct new_node_list nodes = {0};
    EACH_OF (const struct added_row, row, added->at, added->count)
        must_push(&nodes, (struct new_node){row->type, row->node, row->location});
    new_nodes_write(offline, json, "added", &nodes);
    vec_free(&nodes);
}

void new_nodes_write(const struct offline *offline, json_writer *json, const char *key,
                     const struct new_node_list *nodes)
{
    struct simulation *sim = offline->sim;
    json_open_list(json, key);
    EACH_OF (const struct new_node, node, nodes->at, nodes->count) {
        const struct node_type *type = node->type;
        json_open_map(json, NULL);
        json_text(json, "node", node->name);
        json_text(json, "type", type->name);
        json_text(json, "like",
                  type->like_def          ? type->like_def->name
                  : type->like == NO_NODE ? NULL
                                          : sim->ops->node_name(sim, type->like));
        struct node_identity identity = node_type_identify(sim, type);
        json_text(json, "pool", identity.pool);
        json_text(json, "instance_type", identity.instance_type);
        json_text(json, "zone", labels_value(node->location, sim->zone_key));
        json_open_map(json, "resources");
        EACH_AMOUNT (i, type->resources)
            json_integer(json, sim->cluster->resources.at[type->resources[i].resource]->name,
                         type->resources[i].value);
        json_close_map(json);
        json_open_map(json, "labels");
        EACH (i, node->location)
            json_text(json, node->location[i]->key, node->location[i]->value);
        json_close_map(json);
        json_close_map(json);
    }
    json_close_list(json);
}
