/* The nodes that count in a race, with what they have and have given out of one resource. */
#ifndef EVAL_LIVE_NODE_USAGE_H
#define EVAL_LIVE_NODE_USAGE_H

#include "eval/live/test_cluster.h"

struct census_node {
    double allocatable, requested; /* in the engine's units */
};

struct census {
    struct atoms atoms;
    struct map by_name;
    VEC(struct census_node) nodes;
    const char *resource;
};

/* Those of the plan's selector that can take its pods. With a `resource`, also its sums. */
bool census_take(struct census *census, struct venue *venue, const char *resource);
/* False if that node does not count. */
bool census_charge(struct census *census, const char *node, double amount);
void census_free(struct census *census);

#endif
