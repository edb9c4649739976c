/* The node's labels must meet each condition: selectors, affinity, the reach of bound volumes. */
#include "sched/plugins/plugins.h"

static void prepare(struct preparation *p)
{
    LIST(struct node_constraint) conditions = p->clause;
    EACH (i, conditions)
        add_set_filter(
            p, prepare_nodes(p, conditions[i]->nodes),
            (struct filter){.reason = conditions[i]->reason, .subject = conditions[i]->subject});
}

const struct plugin node_constraint_plugin = {prepare};
