/* Score: preferred node affinity. It prefers nodes that match more of the task's weighted
 * selectors. */
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"
#include "sched/plugins/preference_weights.h"

static void prepare(struct preparation *p)
{
    if (p->clause)
        add_normalized_score(p, preference_weights(p), false);
}

const struct plugin node_affinity_score_plugin = {prepare};
