/* The filter that several rules come down to: a counter must be 0 in the node's domain. */
#ifndef RULES_VACANCY_H
#define RULES_VACANCY_H

#include "engine/rule.h"

/* A node that lacks the counter's key passes. */
void add_vacancy_filter(struct preparation *p, const struct counter *counter, int64_t reason);

#endif
