/* A filter that several plugins share: a counter must be 0 in the node's domain. */
#ifndef SCHED_PLUGINS_CONFLICT_H
#define SCHED_PLUGINS_CONFLICT_H

#include "sched/engine/plugin.h"

/* Adds the filter. A node that lacks the counter's topology key passes. `counter` may be NULL. */
void add_conflict_filter(struct preparation *p, const struct counter *counter, int64_t reason);

#endif
