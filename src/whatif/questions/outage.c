/* Implements outage.h. */
#include "whatif/questions/outage.h"

#include "whatif/questions/pools.h"

/* Returns the name of the case that loses a node with these labels, or NULL. */
static const char *case_of(struct simulation *sim, label_list labels)
{
    const struct outage *outage = &sim->outage;
    return outage->is_by_pool ? labels_pool_name(sim, labels)
           : outage->key      ? labels_value(labels, outage->key)
                              : NULL;
}

bool outage_covers(struct simulation *sim, const struct node_def *lost, label_list labels)
{
    const char *name = case_of(sim, labels);
    return (sim->outage.matching && selector_matches(sim->outage.matching, labels)) ||
           (name && name == case_of(sim, lost->labels));
}

struct node_group_list outage_add_new_nodes(struct simulation *sim,
                                            const struct node_group_list *groups, bool lists_all)
{
    const struct node *nodes = sim->cluster->nodes;
    struct node_group_list all = {0};
    EACH_OF (const struct node_group, group, groups->at, groups->count) {
        struct node_group copy = {group->name};
        EACH_IN (i, &group->nodes)
            must_push(&copy.nodes, group->nodes.at[i]);
        must_push(&all, copy);
    }
    bool is_by_node = !sim->outage.key && !sim->outage.is_by_pool;
    EACH_OF (const struct added_node, added, sim->added.at, sim->added.count) {
        node_id node = node_find(sim->cluster, added->name);
        label_list labels = nodes[node].def->labels;
        size_t own = is_by_node && !sim->outage.matching ? all.count : 0;
        while (own < all.count && !outage_covers(sim, nodes[all.at[own].nodes.at[0]].def, labels))
            own++;
        const char *name = is_by_node ? added->name : case_of(sim, labels);
        if (own == all.count && lists_all && name)
            must_push(&all, (struct node_group){name});
        if (own < all.count)
            must_push(&all.at[own].nodes, node);
    }
    return all;
}
