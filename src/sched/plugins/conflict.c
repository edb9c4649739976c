/* No rival may be near: a task with the same host port or disk, or with a volume for sole use. */
#include "sched/plugins/conflict.h"
#include "sched/plugins/plugins.h"

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    const struct counter *counter = filter->state;
    if (!counter->total)
        return live;
    uint64_t taken = 0;
    EACH_BIT (lane, live)
        taken |= (uint64_t)(counter_at_node(counter, block_node(block, lane)) > 0) << lane;
    return live & ~taken;
}

void add_conflict_filter(struct preparation *p, const struct counter *counter, int64_t reason)
{
    if (!counter)
        return;
    bool relative = counter->topology->shared_domains > 0;
    if (relative)
        reads_counter(p, counter);
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .state = counter,
                                  .reason = reason,
                                  .subject = counter->topology->key,
                                  .resolvable = true,
                                  .relative = relative});
}

static void prepare(struct preparation *p)
{
    LIST(struct task_conflict) exclusions = p->clause;
    EACH (i, exclusions) {
        struct counter_def rivals = {.selector = exclusions[i]->conflicting,
                                     .topology = exclusions[i]->topology};
        add_conflict_filter(p, prepare_counter(p, rivals), exclusions[i]->reason);
    }
}

const struct plugin conflict_plugin = {prepare};
