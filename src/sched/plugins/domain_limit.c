/* A domain may hold only so many matching tasks. Evicting is no cure: they are the task's kin. */
#include "sched/plugins/plugins.h"

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    const struct counter *counter = filter->state;
    if (counter->total < filter->amount)
        return live;
    uint64_t full = 0;
    EACH_BIT (lane, live)
        full |= (uint64_t)(counter_at_node(counter, block_node(block, lane)) >= filter->amount)
                << lane;
    return live & ~full;
}

void add_domain_limit_filter(struct preparation *p, const struct domain_limit *cap)
{
    const struct counter *counter =
        prepare_counter(p, (struct counter_def){cap->counted, cap->topology});
    bool relative = counter && counter->topology->shared_domains;
    if (relative)
        reads_counter(p, counter);
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .state = counter,
                                  .reason = cap->reason,
                                  .subject = cap->topology,
                                  .amount = cap->max_tasks,
                                  .relative = relative});
}

static void prepare(struct preparation *p)
{
    LIST(struct domain_limit) caps = p->clause;
    EACH (i, caps)
        add_domain_limit_filter(p, caps[i]);
}

const struct plugin domain_limit_plugin = {prepare};
