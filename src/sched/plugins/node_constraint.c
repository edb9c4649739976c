/* Filter: the node's labels must meet each constraint in the clause. This serves node selectors,
 * required node affinity, and the node affinity and zones of bound volumes. */
#include "sched/plugins/plugins.h"

static void prepare(struct preparation *p)
{
    LIST(struct node_constraint) constraints = p->clause;
    EACH (i, constraints)
        add_matcher_filter(
            p, constraints[i]->nodes,
            (struct filter){.reason = constraints[i]->reason, .subject = constraints[i]->subject});
}

const struct plugin node_constraint_plugin = {prepare};
