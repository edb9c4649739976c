/* Filter: topology spread constraints with DoNotSchedule. With the task added, the node's domain
 * may have at most maxSkew more matching tasks than the emptiest domain. */
#include "sched/plugins/plugins.h"

struct skew_check {
    const struct counter *counter;
    int64_t min_domains;
    int64_t slack; /* maxSkew, minus 1 if the task counts itself */
};

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    const struct skew_check *check = filter->state;
    const struct counter *counter = check->counter;
    int64_t most =
        check->slack + (counter->domain_count < check->min_domains ? 0 : counter->min_count);
    uint64_t crowded = 0;
    EACH_BIT (lane, candidates) {
        uint32_t domain = counter_domain(counter, block_node(block, lane));
        crowded |= (uint64_t)(counter_in_domain(counter, domain) > most) << lane;
    }
    return candidates & ~crowded;
}

static bool limit_copies(const struct filter *filter, const struct cluster *cluster,
                         struct copy_limit *out)
{
    const struct skew_check *check = filter->state;
    (void)cluster;
    *out = (struct copy_limit){check->counter, check->slack + 1,
                               check->counter->domain_count >= check->min_domains};
    return true;
}

static void prepare(struct preparation *p)
{
    struct atoms *atoms = &p->cluster->atoms;
    LIST(struct spread_constraint) spreads = p->clause;
    EACH (i, spreads) {
        const struct spread_constraint *spread = spreads[i];
        matcher has_key = list_of_one(atoms, selector_with_key(atoms, NULL, spread->topology));
        add_matcher_filter(
            p, has_key, (struct filter){.reason = REASON_SPREAD_KEY, .subject = spread->topology});

        struct skew_check *check = prepare_array(p, 1, sizeof *check);
        if (!check)
            return;
        check->counter = prepare_counter(
            p, (struct counter_def){spread->counted, spread->topology, spread->scope, true});
        check->min_domains = spread->min_domains;
        check->slack = spread->max_skew - selector_matches(spread->self_selector, p->labels);
        reads_counter(p, check->counter);
        add_filter(p, (struct filter){.test = filter_nodes,
                                      .limit_copies = limit_copies,
                                      .state = check,
                                      .reason = REASON_SPREAD,
                                      .subject = spread->topology,
                                      .amount = spread->max_skew,
                                      .resolvable = true,
                                      .counter = check->counter,
                                      .relative = true});
    }
}

const struct plugin topology_spread_plugin = {prepare};
