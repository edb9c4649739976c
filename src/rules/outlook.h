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
    /* By node, from 0 to 1: how much of its like is needed by tasks that can go nowhere else. */
    double *scarcity;
    size_t large_count;
    struct large_kind large[MAX_LARGE_KINDS];
};

/* NULL when memory runs out. With no device in the cluster, only `devices` is set. */
const struct outlook *prepare_outlook(struct preparation *p);

/* The nodes that the spec's selectors and affinity allow. NULL when memory runs out. */
const uint64_t *spec_nodes(struct cluster *cluster, const struct spec *spec);

#endif
