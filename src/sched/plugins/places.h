/* The places that nodes have for tasks that take several devices. A task that needs none can spoil
 * one too, by its CPU. */
#ifndef SCHED_PLUGINS_PLACES_H
#define SCHED_PLUGINS_PLACES_H

#include "sched/plugins/room.h"

enum {
    MAX_LARGE_KINDS = 32 /* those that ask for the most */
};

struct places {
    size_t count;
    struct large_kind {
        struct size size;
        const uint64_t *nodes; /* that it may use */
        double worth; /* from 0 to 1: high if it needs most of its places, and they are rare */
    } kinds[MAX_LARGE_KINDS];
};

/* For the cluster's forecast, which asks for `milli` in all. False when memory runs out. */
bool places_find(struct places *out, struct cluster *cluster, const struct devices *devices,
                 double milli);
/* The thousandths of a device in the room's places, each times its worth. */
double places_kept(const struct places *places, node_id node, const struct room *room);

#endif
