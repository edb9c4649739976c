/* Needs that are met along with the choice of node, such as volumes that wait for their first
 * consumer. Each takes the smallest free item that the node can reach, or else has one made.
 *
 * Taking an item changes the answer on every node that reaches it, so these shapes are not ranked.
 * An index from each node to the stocks that it reaches keeps their pass linear. */
#include "sched/engine/nodeset.h"
#include "sched/plugins/plugins.h"

/* Items go smallest first, so those that are taken pile up at the front. */
struct shelf {
    const struct stock *stock;
    size_t first_free;
    uint64_t as_of; /* the cluster's `grant_changes` */
};

struct stock_link {
    struct shelf *shelf;
    const struct stock_link *next;
};

struct prepared_need {
    const struct unbound_claim *need;
    const struct stock_link **stocks_at; /* by node; NULL if there are no stocks */
    const uint64_t *can_make, *has_room;
    /* The outcome for the node that was solved last. */
    const struct stock *stock;
    const struct free_volume *item;
};

struct supply {
    size_t count;
    struct prepared_need *needs;
};

static bool is_free(const struct cluster *cluster, const struct supply *supply, size_t solved,
                    const struct free_volume *item)
{
    for (size_t i = 0; i < solved; i++)
        if (supply->needs[i].item && supply->needs[i].item->name == item->name)
            return false;
    return !grant_find(cluster, item->name);
}

static bool is_smaller(const struct free_volume *a, const struct free_volume *b)
{
    return a->size != b->size ? a->size < b->size : strcmp(a->name, b->name) < 0;
}

static size_t first_free(const struct cluster *cluster, struct shelf *shelf)
{
    LIST(struct free_volume) items = shelf->stock->volumes;
    if (shelf->as_of == cluster->grant_changes)
        return shelf->first_free;
    shelf->as_of = cluster->grant_changes;
    shelf->first_free = 0;
    while (shelf->first_free < list_count(items) &&
           grant_find(cluster, items[shelf->first_free]->name))
        shelf->first_free++;
    return shelf->first_free;
}

static void pick_item(const struct cluster *cluster, const struct supply *supply, size_t index,
                      node_id node)
{
    struct prepared_need *need = &supply->needs[index];
    const struct stock_link *link = need->stocks_at ? need->stocks_at[node] : NULL;
    for (; link; link = link->next) {
        const struct stock *stock = link->shelf->stock;
        for (size_t i = first_free(cluster, link->shelf); i < list_count(stock->volumes); i++) {
            const struct free_volume *item = stock->volumes[i];
            if (need->item && !is_smaller(item, need->item))
                break;
            if (is_free(cluster, supply, index, item)) {
                need->item = item;
                need->stock = stock;
            }
        }
    }
}

static enum reason solve(const struct cluster *cluster, const struct supply *supply, node_id node)
{
    enum reason first_failure = REASON_NONE;
    for (size_t i = 0; i < supply->count; i++) {
        struct prepared_need *need = &supply->needs[i];
        need->item = NULL;
        const struct grant *granted = grant_find(cluster, need->need->name);
        matcher reach = granted ? granted->usable_on : need->need->selected_node;
        if (reach && !matcher_matches(reach, cluster->nodes[node].def->labels))
            return REASON_NO_VOLUME;
        if (granted)
            continue;
        pick_item(cluster, supply, i, node);
        if (need->item || first_failure != REASON_NONE)
            continue;
        if (!bits_has(need->can_make, node))
            first_failure = REASON_NO_VOLUME;
        else if (!bits_has(need->has_room, node))
            first_failure = REASON_NO_STORAGE;
    }
    return first_failure;
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    EACH_BIT (lane, live)
        if (solve(block->cluster, filter->state, block_node(block, lane)) == filter->reason)
            live &= ~BIT(lane);
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    struct atoms *atoms = &cluster->atoms;
    const struct supply *supply = filter->state;
    solve(cluster, supply, node);
    for (size_t i = 0; i < supply->count; i++) {
        const struct prepared_need *need = &supply->needs[i];
        const struct grant *grant = grant_find(cluster, need->need->name);
        if (!grant && need->item) {
            grant = ATOM(atoms, struct grant, need->need->name, need->item->name,
                         need->stock->usable_on);
        } else if (!grant && need->need->is_shared) {
            grant = ATOM(atoms, struct grant, need->need->name, NULL, need->need->can_provision);
        } else if (!grant) {
            matcher here = matcher_of(atoms, require_value(atoms, atom_private(atoms, KEY_NAME),
                                                           cluster->nodes[node].def->name));
            grant = ATOM(atoms, struct grant, need->need->name, NULL, here);
        }
        list_add(atoms, grant);
    }
}

static const struct stock_link **index_stocks(struct preparation *p, LIST(struct stock) stocks)
{
    struct cluster *cluster = p->cluster;
    const void *key = cache_key(&cluster->atoms, &volume_binding_plugin, stocks);
    const struct stock_link **stocks_at = map_get(&cluster->cache.entries, key);
    if (stocks_at || !key)
        return stocks_at;
    stocks_at = prepare_array(p, cluster_slot_count(cluster), sizeof(struct stock_link *));
    uint64_t *reach = prepare_array(p, cluster->block_count, sizeof *reach);
    EACH (i, stocks) {
        struct shelf *shelf = prepare_array(p, 1, sizeof *shelf);
        if (!stocks_at || !reach || !shelf ||
            !nodeset_compute(cluster, stocks[i]->usable_on, reach))
            return NULL;
        shelf->stock = stocks[i];
        for (size_t block = 0; block < cluster->block_count; block++) {
            EACH_BIT (lane, reach[block]) {
                struct stock_link *link = prepare_array(p, 1, sizeof *link);
                if (!link)
                    return NULL;
                *link = (struct stock_link){shelf, stocks_at[block * BLOCK_NODES + lane]};
                stocks_at[block * BLOCK_NODES + lane] = link;
            }
        }
    }
    return map_put(&cluster->cache.entries, key, stocks_at) ? stocks_at : NULL;
}

static void prepare(struct preparation *p)
{
    LIST(struct unbound_claim) needs = p->clause;
    if (!needs)
        return;
    struct supply *supply = prepare_array(p, 1, sizeof *supply);
    if (!supply || !(supply->needs = prepare_array(p, list_count(needs), sizeof *supply->needs)))
        return;
    supply->count = list_count(needs);
    EACH (i, needs) {
        struct prepared_need *need = &supply->needs[i];
        need->need = needs[i];
        need->can_make = prepare_nodes(p, needs[i]->can_provision);
        need->has_room = prepare_nodes(p, needs[i]->has_capacity);
        if (needs[i]->free_volumes)
            prepare_checked(p, need->stocks_at = index_stocks(p, needs[i]->free_volumes));
    }
    reads_everything(p);
    struct filter filter = {
        .test = filter_nodes, .state = supply, .reports_with_previous = true, .relative = true};
    filter.reason = REASON_NO_VOLUME;
    add_filter(p, filter);
    filter.reason = REASON_NO_STORAGE;
    filter.assign = assign;
    add_filter(p, filter);
}

const struct plugin volume_binding_plugin = {prepare};
