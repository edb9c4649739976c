/* Prefers nodes that match more of the task's weighted selectors. */
#include "rules/preference_values.h"
#include "rules/rules.h"
#include "rules/scaled_values.h"

static void prepare(struct preparation *p)
{
    if (p->clause)
        add_scaled_score(p, preference_values(p), false);
}

const struct rule preference_score_rule = {prepare};
