/* Packs the pool into new bins, one bin after another. */
#ifndef SCHED_BINPACK_GREEDY_H
#define SCHED_BINPACK_GREEDY_H

#include "sched/binpack/packer.h"

struct greedy_options {
    double max_price; /* of all bins, including those that are open already */
    size_t types;     /* how many types are tried for each bin */
    size_t classes;   /* how many classes are considered for each bin */
    double noise;     /* the share by which chance may raise a weight */
};

/* Returns scratch space that lasts as long as the packer. Call it once the items have values. */
struct greedy *greedy_create(struct packer *p);
/* Items that get no bin stay in the pool. */
void greedy_pack(struct greedy *g, struct greedy_options options);

#endif
