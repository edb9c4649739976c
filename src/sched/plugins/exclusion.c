/* No rival may be near: a task with the same host port or disk, or with a volume for sole use. */
#include "sched/plugins/rules.h"
#include "sched/plugins/vacancy.h"

static uint64_t narrow(const struct filter *filter, const struct batch *batch, uint64_t live)
{
    const struct counter *counter = filter->state;
    if (!counter->total)
        return live;
    uint64_t taken = 0;
    EACH_BIT (lane, live)
        taken |= (uint64_t)(counter_at(counter, batch_node(batch, lane)) > 0) << lane;
    return live & ~taken;
}

void add_vacancy_filter(struct preparation *p, const struct counter *counter, int64_t reason)
{
    if (!counter)
        return;
    bool relative = counter->topology->shared_domains > 0;
    if (relative)
        reads_counter(p, counter);
    add_filter(p, (struct filter){.narrow = narrow,
                                  .state = counter,
                                  .reason = reason,
                                  .subject = counter->topology->key,
                                  .curable = true,
                                  .relative = relative});
}

static void prepare(struct preparation *p)
{
    LIST(struct exclusion) exclusions = p->clause;
    EACH (i, exclusions) {
        struct counter_def rivals = {.selector = exclusions[i]->rivals,
                                     .topology = exclusions[i]->topology};
        add_vacancy_filter(p, prepare_counter(p, rivals), exclusions[i]->reason);
    }
}

const struct rule exclusion_rule = {prepare};
