/* Filter: each request above zero must fit in what the node has free. If the profile gives this
 * plugin a clause, the clause's amounts are checked instead of the requests. */
#include "sched/plugins/plugins.h"

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    const struct resource *resource = filter->subject;
    struct gathered_columns buffer;
    struct usage_columns whole = {resource->capacity, resource->used, filter->amount, 0};
    struct usage_columns usage = block_usage(block, whole, &buffer);
    return candidates & block->cluster->kernels->fit(&usage, block->lanes);
}

static uint64_t would_fit_if_empty(const struct filter *filter, const struct node_block *block,
                                   uint64_t candidates)
{
    const struct resource *resource = filter->subject;
    uint64_t large_enough = 0;
    EACH_BIT (lane, candidates)
        large_enough |= (uint64_t)(resource->capacity[block_node(block, lane)] >= filter->amount)
                        << lane;
    return large_enough;
}

static void prepare(struct preparation *p)
{
    const struct amount *requests = p->clause ? p->clause : p->spec->requests;
    EACH_AMOUNT (i, requests) {
        if (!requests[i].value)
            continue;
        /* The settings name the resource that counts tasks. Upstream's fitsRequest never calls a
         * lack of that resource unresolvable, even on a node that allows no tasks. */
        const struct resource *resource = p->cluster->resources.at[requests[i].resource];
        add_filter(p, (struct filter){
                          .test = filter_nodes,
                          .reason = REASON_RESOURCE,
                          .subject = resource,
                          .amount = requests[i].value,
                          .resolvable = true,
                          .resolvable_on =
                              resource->name == p->config->settings ? NULL : would_fit_if_empty,
                          .reports_with_previous = true,
                          .is_request = true,
                      });
    }
}

const struct plugin resource_fit_plugin = {prepare};
