/* Filter: a domain may have only a limited number of matching tasks, as with Nomad's distinct_hosts
 * and distinct_property, and Aurora's limit constraint. Preemption cannot help, because the counted
 * tasks belong to the task's own job. */
#include "sched/plugins/plugins.h"

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    if (filter->amount < 1)
        return 0;
    return candidates & ~block_lanes_with_count(block, filter->state, filter->amount, candidates);
}

void add_domain_limit_filter(struct preparation *p, const struct domain_limit *limit)
{
    const struct counter *counter =
        prepare_counter(p, (struct counter_def){limit->counted, limit->topology});
    /* If every domain has a single node, the count depends only on that node, so the filter is
     * local. */
    bool relative = counter && counter->topology->shared_domains;
    if (relative)
        reads_counter(p, counter);
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .state = counter,
                                  .reason = limit->reason,
                                  .subject = limit->topology,
                                  .amount = limit->max_tasks,
                                  .counter = counter,
                                  .relative = relative});
}

static void prepare(struct preparation *p)
{
    LIST(struct domain_limit) limits = p->clause;
    EACH (i, limits)
        add_domain_limit_filter(p, limits[i]);
}

const struct plugin domain_limit_plugin = {prepare};
