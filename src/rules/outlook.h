/* What `pack` derives from a cluster's nodes and its forecast. It lives in the cache. */
#ifndef RULES_OUTLOOK_H
#define RULES_OUTLOOK_H

#include "rules/room.h"

enum {
    MAX_LARGE_KINDS = 32 /* those that ask for the most */
};

/* Tasks of one size that take several devices. */
struct large_kind {
    struct size size;
    const uint64_t *nodes; /* that they may use */
    double demand;         /* their part of all the devices asked for */
    double supply;         /* the part of all devices that they could fill, were every node empty */
};

struct outlook {
    struct devices devices;
    double milli_per_cpu, milli_per_memory; /* of a device, that the mix takes with each unit */
    double remainder_waste[DEVICE_MILLI];
    size_t large_count;
    struct large_kind large[MAX_LARGE_KINDS];
};

/* NULL when memory runs out. With no device in the cluster, only `devices` is set. */
const struct outlook *prepare_outlook(struct preparation *p);

/* From 0 to 100, for so many thousandths of a device that are saved, or if negative lost. It is
 * rounded so that sums of scores are exact, and cannot level what a ranking has told apart. */
static inline double outlook_rate(double saved)
{
    double exact = 50 + 50 * saved / (4 * DEVICE_MILLI + (saved < 0 ? -saved : saved));
    return (double)(int64_t)(exact * 0x1p32) * 0x1p-32;
}

/* The nodes that the spec's selectors and affinity allow. NULL when memory runs out. */
const uint64_t *spec_nodes(struct cluster *cluster, const struct spec *spec);

#endif
