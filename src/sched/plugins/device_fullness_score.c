/* Score: how full the node's own shareable devices are. It is the mean, over the names of their
 * capacities, of the percentage in use, times the weight in the task's clause. HAMi ranks nodes so.
 */
#include "sched/engine/device_inventory.h"
#include "sched/plugins/plugins.h"

enum {
    MAX_NAMES = 8
};

static double fullness_of(const struct device_inventory *inventory)
{
    struct {
        const char *name;
        double free, total;
    } sums[MAX_NAMES] = {{0}};
    EACH_OF (const struct device_supply, supply, inventory->supplies, inventory->supply_count) {
        size_t i = 0;
        while (i < MAX_NAMES && sums[i].name && sums[i].name != supply->capacity_name)
            i++;
        if (i == MAX_NAMES || !supply->capacity_name || !supply->total)
            continue;
        sums[i].name = supply->capacity_name;
        sums[i].free += wide_to_double(supply->free);
        sums[i].total += (double)supply->total;
    }
    double used = 0;
    size_t count = 0;
    for (; count < MAX_NAMES && sums[count].name; count++)
        used += 1 - sums[count].free / sums[count].total;
    return count ? 100 * used / (double)count : 0;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct fullness_preference *preference = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        const struct device_inventory *inventory =
            block->cluster->nodes[node].def ? block->cluster->cache.devices->nodes[node].inventory
                                            : NULL;
        double fullness = inventory ? fullness_of(inventory) : 0;
        totals[lane] += score->weight * (double)preference->weight *
                        (preference->weight < 0 ? fullness - 100 : fullness);
    }
}

static void prepare(struct preparation *p)
{
    if (p->clause && prepare_checked(p, device_inventories_get(p->cluster)))
        add_score(p, (struct score){.local = score_nodes, .is_slow = true, .state = p->clause});
}

const struct plugin device_fullness_score_plugin = {prepare};
