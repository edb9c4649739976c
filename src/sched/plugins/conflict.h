/* The filter that several rules come down to: a counter must be 0 in the node's domain. */
#ifndef SCHED_PLUGINS_CONFLICT_H
#define SCHED_PLUGINS_CONFLICT_H

#include "sched/engine/plugin.h"

/* A node that lacks the counter's key passes. */
void add_conflict_filter(struct preparation *p, const struct counter *counter, int64_t reason);

#endif
