/* Sums, for each node, the weights of the node affinity preferences that the node matches. */
#ifndef SCHED_PLUGINS_PREFERENCE_WEIGHTS_H
#define SCHED_PLUGINS_PREFERENCE_WEIGHTS_H

#include "sched/engine/plugin.h"

/* Returns the sums for the plugin's clause, which is a LIST(struct preference). Returns NULL when
 * memory runs out. */
const struct node_values *preference_weights(struct preparation *p);

#endif
