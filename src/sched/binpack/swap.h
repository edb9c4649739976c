/* Swaps items between two bins, to gather their free room in one of them. */
#ifndef SCHED_BINPACK_SWAP_H
#define SCHED_BINPACK_SWAP_H

#include "sched/binpack/packer.h"

/* Makes the first swap that it finds between two random bins. The pool stays as it is. */
void swap_between_bins(struct packer *p);

#endif
