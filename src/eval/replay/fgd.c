/* Fragmentation gradient descent: the node and device where fragmentation grows least. */
#include "eval/replay/fragmentation.h"
#include "eval/replay/policy.h"
#include "sched/plugins/device_fit.h"

#include <math.h>

/* The rounding is part of the policy: it makes near ties, which go to the same few nodes. */
static double rate_descent(double saved)
{
    return floor(100 / (1 + exp(-saved / DEVICE_MILLI)));
}

static bool find_typical(struct preparation *p, void *typical)
{
    typical_make(typical, p->cluster, p->config->settings, &p->cluster->cache.arena);
    return true;
}

static void prepare_fgd(struct preparation *p)
{
    const struct typical *typical = must(prepare_shared(p, sizeof *typical, find_typical));
    add_device_fit(
        p, (struct device_scorer){&typical->devices, typical, typical_fragments, rate_descent});
}

const struct plugin fgd_plugin = {prepare_fgd};
