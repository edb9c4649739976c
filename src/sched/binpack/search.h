/* Improves a packing. Both calls begin and end with an empty pool. */
#ifndef SCHED_BINPACK_SEARCH_H
#define SCHED_BINPACK_SEARCH_H

#include "sched/binpack/greedy.h"

/* Finds bins for the items that are left out, until only `work_to_leave` is left. */
void search_place_more(struct packer *p, struct greedy *g, int64_t work_to_leave);
/* Lowers the price, until it meets the bound or the work is done. */
void search_lower_price(struct packer *p, struct greedy *g, double bound);

#endif
