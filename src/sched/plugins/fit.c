/* Each request above zero must fit in what the node has free. A clause names other amounts. */
#include "sched/plugins/rules.h"

static uint64_t narrow(const struct filter *filter, const struct batch *batch, uint64_t live)
{
    const struct resource *resource = filter->subject;
    struct gathered room;
    struct usage whole = {resource->capacity, resource->used, filter->amount, 0};
    struct usage usage = batch_usage(batch, whole, &room);
    return live & batch->cluster->kernels->fit(&usage, batch->lanes);
}

static uint64_t would_fit_alone(const struct filter *filter, const struct batch *batch,
                                uint64_t live)
{
    const struct resource *resource = filter->subject;
    uint64_t large_enough = 0;
    EACH_BIT (lane, live)
        large_enough |= (uint64_t)(resource->capacity[batch_node(batch, lane)] >= filter->amount)
                        << lane;
    return large_enough;
}

static void prepare(struct preparation *p)
{
    const struct amount *requests = p->clause ? p->clause : p->spec->requests;
    EACH_VALUE (i, requests) {
        if (!requests[i].value)
            continue;
        /* The settings name a resource that counts tasks. Upstream's fitsRequest never calls a
         * node hopeless for that one, even if it allows none. */
        const struct resource *resource = p->cluster->resources.at[requests[i].resource];
        add_filter(p, (struct filter){
                          .narrow = narrow,
                          .reason = REASON_RESOURCE,
                          .subject = resource,
                          .amount = requests[i].value,
                          .curable = true,
                          .in_reach = resource->name == p->use->settings ? NULL : would_fit_alone,
                          .joint = true,
                          .is_request = true,
                      });
    }
}

const struct rule fit_rule = {prepare};
