/* The slow twin of the queue tree's sums and order. It reads the tasks and the definitions, and of
 * what the tree derives only which jobs are parked and what queues deserve. */
#ifndef EVAL_REFERENCE_TREE_H
#define EVAL_REFERENCE_TREE_H

#include "sched/queue/tree.h"

/* What the bound tasks at or under the account request; with `staying`, less those that leave. */
wide naive_use(const struct share *share, const struct account *account, int64_t resource,
               bool staying);
/* Whether there is a job with something to try at or under it. */
bool naive_is_open(const struct share *share, const struct account *account);
/* For every measure but OF_GUARANTEE. */
double naive_share(const struct share *share, const struct account *account);

#endif
