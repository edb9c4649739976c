/* Exchanges items between one bin and the pool. */
#ifndef SCHED_BINPACK_EXCHANGE_H
#define SCHED_BINPACK_EXCHANGE_H

#include "sched/binpack/packer.h"

enum {
    MAX_OFFERED = 12
};

/* The pooled classes that a bin may take, the heaviest first. */
struct offered_items {
    uint32_t classes[MAX_OFFERED];
    size_t count;
    double weight;
    int64_t *scratch; /* twice the dimensions; the caller sets it */
};

/* Offers the pool, or a sample if it is large. Call it again when the pool or the weights change.
 */
void exchange_offer(struct packer *p, struct offered_items *offered);
/* Makes the exchange that adds the most weight to the bin. Returns false if none adds any. */
bool exchange_with_bin(struct packer *p, const struct offered_items *offered, uint32_t slot);

#endif
