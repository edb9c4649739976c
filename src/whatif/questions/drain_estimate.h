/* Estimates which nodes of a large cluster can be removed for good. */
#ifndef WHATIF_QUESTIONS_DRAIN_ESTIMATE_H
#define WHATIF_QUESTIONS_DRAIN_ESTIMATE_H

#include "whatif/questions/drainer.h"

/* Returns the candidates that can be drained one after another. That is cheap to find out, and
 * slightly overestimates the nodes that can be drained together. It changes nothing. */
struct node_list drain_estimate(struct drainer *d, const struct node_list *candidates);

#endif
