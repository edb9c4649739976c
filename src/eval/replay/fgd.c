/* The score plugin of the policy fgd (fragmentation gradient descent). It prefers the node and GPU
 * where fragmentation grows least. */
#include "eval/replay/fragmentation.h"
#include "eval/replay/policy.h"
#include "sched/plugins/device_fit.h"

#include <math.h>

/* Turns a drop in fragmentation into a score. The rounding is part of the published policy: it
 * turns near ties into ties, which then go to the same few nodes. */
static double score_of_drop(double drop)
{
    return floor(100 / (1 + exp(-drop / DEVICE_MILLI)));
}

static bool find_typical(struct preparation *p, void *typical)
{
    typical_workload_make(typical, p->cluster, p->config->settings, &p->cluster->cache.arena);
    return true;
}

static void prepare_fgd(struct preparation *p)
{
    const struct typical_workload *typical = must(prepare_shared(p, sizeof *typical, find_typical));
    add_device_fit(
        p, (struct device_scorer){&typical->devices, typical, node_fragmentation, score_of_drop});
}

const struct plugin fgd_plugin = {prepare_fgd};
