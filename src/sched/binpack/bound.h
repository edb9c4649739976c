/* The solver's lower bound, and the values that guide its choices. */
#ifndef SCHED_BINPACK_BOUND_H
#define SCHED_BINPACK_BOUND_H

#include "sched/binpack/packer.h"

/* Returns a price below which the items that are not left out cannot be packed, or INFINITY if they
 * cannot be packed at all. It also sets `values` and `room_values` for those items. */
double bound_and_value_items(struct packer *p);

#endif
