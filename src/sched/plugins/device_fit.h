/* The filter for shared devices, and scores that weigh what a placement leaves of a node's room. */
#ifndef SCHED_PLUGINS_DEVICE_FIT_H
#define SCHED_PLUGINS_DEVICE_FIT_H

#include "sched/plugins/devices.h"

/* A score from 0 to 100, for so many thousandths of a device that are saved, or if negative lost.
 * It is rounded so that sums of scores are exact, and cannot level what a ranking has told apart.
 */
static inline double score_of_savings(double saved)
{
    double exact = 50 + 50 * saved / (4 * DEVICE_MILLI + (saved < 0 ? -saved : saved));
    return (double)(int64_t)(exact * 0x1p32) * 0x1p-32;
}

/* How to choose among nodes, and among the devices of one. */
struct device_scorer {
    const struct devices *devices;
    const void *model;
    /* Optional: how much of the room is likely to go unused. Without it, a share goes to the
     * fullest device that holds it. */
    double (*waste)(const void *model, node_id node, const struct free_resources *room);
    /* The score for this much less waste. Of a node's devices, the first with the best wins. */
    double (*score)(double saved);
};

/* Adds the filter for devices, if they are shared; and with `waste`, the score. */
void add_device_fit(struct preparation *p, struct device_scorer appraiser);

#endif
