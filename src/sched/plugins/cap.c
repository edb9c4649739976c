/* A domain may hold only so many matching tasks. Evicting is no cure: they are the task's kin. */
#include "sched/plugins/rules.h"

static uint64_t narrow(const struct filter *filter, const struct batch *batch, uint64_t live)
{
    const struct counter *counter = filter->state;
    if (counter->total < filter->amount)
        return live;
    uint64_t full = 0;
    EACH_BIT (lane, live)
        full |= (uint64_t)(counter_at(counter, batch_node(batch, lane)) >= filter->amount) << lane;
    return live & ~full;
}

void add_cap_filter(struct preparation *p, const struct cap *cap)
{
    const struct counter *counter =
        prepare_counter(p, (struct counter_def){cap->counted, cap->topology});
    bool relative = counter && counter->topology->shared_domains;
    if (relative)
        reads_counter(p, counter);
    add_filter(p, (struct filter){.narrow = narrow,
                                  .state = counter,
                                  .reason = cap->reason,
                                  .subject = cap->topology,
                                  .amount = cap->most,
                                  .relative = relative});
}

static void prepare(struct preparation *p)
{
    LIST(struct cap) caps = p->clause;
    EACH (i, caps)
        add_cap_filter(p, caps[i]);
}

const struct rule cap_rule = {prepare};
