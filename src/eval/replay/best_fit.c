/* The score plugin of the policy best-fit. It prefers the node with the least CPU and GPU left
 * over, each as a fraction of the most that any node has. */
#include "eval/replay/policy.h"
#include "sched/plugins/devices.h"
#include "sched/plugins/plugins.h"

#include <math.h>

struct scales {
    struct devices devices;
    double most_cpu, most_milli; /* at least 1 */
};

struct leftover {
    const struct scales *scales;
    struct resource_vector size;
};

static bool find_scales(struct preparation *p, void *state)
{
    struct scales *scales = state;
    *scales = (struct scales){devices_find(p->cluster, p->config->settings), 1, 1};
    for (node_id node = 0; node < cluster_slot_count(p->cluster); node++) {
        struct resource_vector all = size_of_node(&scales->devices, node);
        scales->most_cpu = fmax(scales->most_cpu, (double)all.cpu);
        scales->most_milli = fmax(scales->most_milli, (double)all.milli);
    }
    return true;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct leftover *leftover = score->state;
    const struct scales *scales = leftover->scales;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        double cpu = (double)(resource_free_on(scales->devices.cpu, node) - leftover->size.cpu);
        double milli = (double)(devices_free_on(&scales->devices, node) - leftover->size.milli);
        totals[lane] +=
            score->weight *
            floor(100 * (1 - cpu / (2 * scales->most_cpu) - milli / (2 * scales->most_milli)));
    }
}

static void prepare(struct preparation *p)
{
    const struct scales *scales = must(prepare_shared(p, sizeof *scales, find_scales));
    struct leftover *leftover = must(prepare_array(p, 1, sizeof *leftover));
    *leftover = (struct leftover){scales, size_of_spec(&scales->devices, p->spec)};
    device_fit_plugin.prepare(p);
    add_score(p, (struct score){.local = score_nodes, .is_slow = true, .state = leftover});
}

const struct plugin best_fit_plugin = {prepare};
