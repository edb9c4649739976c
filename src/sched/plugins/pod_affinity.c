/* Required affinity between tasks: those that this one must join, those that it must avoid, and
 * those that must avoid it. */
#include "sched/plugins/conflict.h"
#include "sched/plugins/plugins.h"

struct company {
    bool may_be_first; /* the task matches its own terms, so it may start the group */
    size_t count;
    const struct counter *counters[];
};

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    const struct company *company = filter->state;
    int64_t anywhere = 0;
    for (size_t i = 0; i < company->count; i++)
        anywhere += company->counters[i]->total;
    bool is_first = company->may_be_first && !anywhere;
    for (size_t i = 0; i < company->count; i++) {
        const struct counter *counter = company->counters[i];
        EACH_BIT (lane, live) {
            uint32_t domain = counter_domain(counter, block_node(block, lane));
            if (domain == NO_DOMAIN || (!is_first && !counter_in_domain(counter, domain)))
                live &= ~BIT(lane);
        }
    }
    return live;
}

static void prepare_join(struct preparation *p, LIST(struct affinity_term) terms)
{
    /* A task counts only if it matches all the terms by itself. */
    selector all = NULL;
    size_t count = 0;
    EACH (i, terms) {
        if (terms[i]->kind == TERM_REQUIRED_AFFINITY) {
            all = list_join(&p->cluster->atoms, all, terms[i]->selector);
            count++;
        }
    }
    struct company *company =
        count ? prepare_array(p, 1, sizeof *company + count * sizeof(struct counter *)) : NULL;
    if (!company)
        return;
    company->may_be_first = selector_matches(all, p->labels);
    EACH (i, terms) {
        if (terms[i]->kind != TERM_REQUIRED_AFFINITY)
            continue;
        struct counter_def def = {.selector = all, .topology = terms[i]->topology};
        reads_counter(p, company->counters[company->count++] = prepare_counter(p, def));
    }
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .state = company,
                                  .reason = REASON_AFFINITY,
                                  .relative = true});
}

static void prepare(struct preparation *p)
{
    LIST(struct affinity_term) own = p->spec->terms;
    prepare_join(p, own);
    EACH (i, own) {
        struct counter_def def = {.selector = own[i]->selector, .topology = own[i]->topology};
        if (own[i]->kind == TERM_REQUIRED_ANTI_AFFINITY)
            add_conflict_filter(p, prepare_counter(p, def), REASON_ANTI_AFFINITY);
    }
    EACH (i, p->terms)
        if (p->terms[i]->kind == TERM_REQUIRED_ANTI_AFFINITY)
            add_conflict_filter(p, prepare_checked(p, counter_of_owners(p->cluster, p->terms[i])),
                                REASON_EXISTING_ANTI_AFFINITY);
}

const struct plugin pod_affinity_plugin = {prepare};
