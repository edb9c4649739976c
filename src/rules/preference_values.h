/* The sum, for each node, of the weights of the preferences that it matches. */
#ifndef RULES_PREFERENCE_VALUES_H
#define RULES_PREFERENCE_VALUES_H

#include "engine/rule.h"

/* The clause is LIST(struct preference). NULL when memory runs out. */
const struct node_values *preference_values(struct preparation *p);

#endif
