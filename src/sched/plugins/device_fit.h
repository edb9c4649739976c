/* The filter for devices that tasks can share, and the common part of the scores that rate a
 * placement by how much it adds to a node's wasted devices. */
#ifndef SCHED_PLUGINS_DEVICE_FIT_H
#define SCHED_PLUGINS_DEVICE_FIT_H

#include "sched/plugins/devices.h"

/* Converts the thousandths of a device that a placement saves (or, if negative, wastes) to a score
 * from 0 to 100. The score is rounded so that sums of scores are exact. Otherwise rounding could
 * make two totals equal that a ranking has told apart. */
static inline double score_of_savings(double saved)
{
    double exact = 50 + 50 * saved / (4 * DEVICE_MILLI + (saved < 0 ? -saved : saved));
    return (double)(int64_t)(exact * 0x1p32) * 0x1p-32;
}

/* A policy for choosing among nodes, and among the devices of one node. `model` is passed to
 * `waste`. */
struct device_scorer {
    const struct devices *devices;
    const void *model;
    /* Optional: returns how much of `available` is likely to go unused. Without this function there
     * is no score, and a fraction goes to the fullest device that can take it. */
    double (*waste)(const void *model, node_id node, const struct free_resources *available);
    /* Returns the score for reducing the waste by `saved`. Of a node's devices, the first with the
     * best score is chosen. */
    double (*score)(double saved);
};

/* Adds the filter for devices if they can be shared, and adds a score if `scorer` has `waste`. */
void add_device_fit(struct preparation *p, struct device_scorer scorer);

#endif
