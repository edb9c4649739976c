/* Filter: no conflicting task may be in the node's domain. Tasks conflict if they use the same host
 * port, the same disk, or the same ReadWriteOncePod claim. */
#include "sched/plugins/conflict.h"
#include "sched/plugins/plugins.h"

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    return candidates & ~block_lanes_with_count(block, filter->state, 1, candidates);
}

static bool limit_copies(const struct filter *filter, const struct cluster *cluster,
                         struct copy_limit *out)
{
    (void)cluster;
    *out = (struct copy_limit){filter->state, 1};
    return true;
}

void add_conflict_filter(struct preparation *p, const struct counter *counter, int64_t reason)
{
    if (!counter)
        return;
    /* If every domain has a single node, the count depends only on that node, so the filter is
     * local. */
    bool relative = counter->topology->shared_domains > 0;
    if (relative)
        reads_counter(p, counter);
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .limit_copies = limit_copies,
                                  .state = counter,
                                  .reason = reason,
                                  .subject = counter->topology->key,
                                  .resolvable = true,
                                  .counter = counter,
                                  .relative = relative});
}

static void prepare(struct preparation *p)
{
    LIST(struct task_conflict) conflicts = p->clause;
    EACH (i, conflicts) {
        struct counter_def conflicting = {.selector = conflicts[i]->conflicting,
                                          .topology = conflicts[i]->topology};
        add_conflict_filter(p, prepare_counter(p, conflicting), conflicts[i]->reason);
    }
}

const struct plugin conflict_plugin = {prepare};
