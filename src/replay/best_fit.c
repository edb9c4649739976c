/* The least CPU and GPU left over, each as a part of the most that any node has. */
#include "base/error.h"
#include "replay/fragments.h"
#include "rules/rules.h"

#include <math.h>

struct leftover {
    const struct resource *resources[2]; /* each may be NULL */
    int64_t asked[2];
};

static void score_nodes(const struct score *score, const struct batch *batch, double *totals)
{
    const struct leftover *leftover = score->state;
    for (size_t lane = 0; lane < batch->lanes; lane++) {
        node_id node = batch_node(batch, lane);
        double full = 1;
        for (size_t i = 0; i < COUNT_OF(leftover->resources); i++) {
            const struct resource *r = leftover->resources[i];
            if (r && r->largest)
                full -= ((double)(r->capacity[node] - r->used[node]) - (double)leftover->asked[i]) /
                        (2 * (double)r->largest);
        }
        totals[lane] += score->weight * floor(100 * full);
    }
}

static void prepare(struct preparation *p)
{
    struct devices devices = devices_find(p->cluster, p->use->settings);
    struct leftover *leftover = prepare_array(p, 1, sizeof *leftover);
    if (!leftover)
        return;
    struct size size = size_of_spec(&devices, p->spec);
    *leftover = (struct leftover){{devices.cpu, devices.device},
                                  {size.cpu, size.milli / devices.milli_per_unit}};
    device_rule.prepare(p);
    add_score(p, (struct score){.local = score_nodes, .is_slow = true, .state = leftover});
}

const struct rule best_fit_rule = {prepare};
