/* The sum, for each node, of the weights of the preferences that it matches. */
#ifndef SCHED_PLUGINS_PREFERENCE_WEIGHTS_H
#define SCHED_PLUGINS_PREFERENCE_WEIGHTS_H

#include "sched/engine/plugin.h"

/* The clause is LIST(struct preference). NULL when memory runs out. */
const struct node_values *preference_weights(struct preparation *p);

#endif
