/* Filter: required inter-pod affinity and anti-affinity. It checks the task's own terms, and also
 * the anti-affinity terms of bound tasks that match this task. */
#include "sched/plugins/conflict.h"
#include "sched/plugins/plugins.h"

struct required_terms {
    bool may_be_first; /* the task matches its own terms, so it may be the first of its kind */
    size_t count;
    const struct counter *counters[];
};

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    const struct required_terms *required = filter->state;
    int64_t anywhere = 0;
    for (size_t i = 0; i < required->count; i++)
        anywhere += required->counters[i]->total;
    bool is_first = required->may_be_first && !anywhere;
    for (size_t i = 0; i < required->count; i++) {
        const struct counter *counter = required->counters[i];
        EACH_BIT (lane, candidates) {
            uint32_t domain = counter_domain(counter, block_node(block, lane));
            if (domain == NO_DOMAIN || (!is_first && !counter_in_domain(counter, domain)))
                candidates &= ~BIT(lane);
        }
    }
    return candidates;
}

/* Copies go only to domains that already have a matching task, unless one of them is the first. */
static bool limit_copies(const struct filter *filter, const struct cluster *cluster,
                         struct copy_limit *out)
{
    const struct required_terms *required = filter->state;
    (void)cluster, (void)out;
    return !required->may_be_first || required->counters[0]->total;
}

static void prepare_affinity(struct preparation *p, LIST(struct affinity_term) terms)
{
    /* A bound task counts only if it matches all the terms. */
    size_t begin = list_begin(&p->cluster->atoms), count = 0;
    EACH (i, terms) {
        if (terms[i]->kind == TERM_REQUIRED_AFFINITY) {
            list_add_all(&p->cluster->atoms, terms[i]->selector);
            count++;
        }
    }
    selector all = list_end(&p->cluster->atoms, begin);
    struct required_terms *required =
        count ? prepare_array(p, 1, sizeof *required + count * sizeof(struct counter *)) : NULL;
    if (!required)
        return;
    required->may_be_first = selector_matches(all, p->labels);
    const struct affinity_term *narrowest = NULL;
    size_t most_domains = 0;
    EACH (i, terms) {
        if (terms[i]->kind != TERM_REQUIRED_AFFINITY)
            continue;
        struct counter_def def = {.selector = all, .topology = terms[i]->topology};
        const struct counter *counter = prepare_counter(p, def);
        reads_counter(p, required->counters[required->count++] = counter);
        if (counter && counter->topology->domains.count > most_domains) {
            most_domains = counter->topology->domains.count;
            narrowest = terms[i];
        }
    }
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .limit_copies = limit_copies,
                                  .state = required,
                                  .reason = REASON_AFFINITY,
                                  .counter = count == 1 ? required->counters[0] : NULL,
                                  .gathers_by = required->may_be_first ? narrowest : NULL,
                                  .relative = true});
}

static void prepare_following(struct preparation *p, struct counter_def def)
{
    struct required_terms *required =
        prepare_array(p, 1, sizeof *required + sizeof(struct counter *));
    if (!required)
        return;
    reads_counter(p, required->counters[required->count++] = prepare_counter(p, def));
    add_filter(p, (struct filter){.test = filter_nodes,
                                  .limit_copies = limit_copies,
                                  .state = required,
                                  .reason = REASON_AFFINITY,
                                  .counter = required->counters[0],
                                  .relative = true});
}

static void prepare(struct preparation *p)
{
    LIST(struct affinity_term) own = p->spec->terms;
    prepare_affinity(p, own);
    EACH (i, own)
        if (own[i]->kind == TERM_FOLLOWS)
            prepare_following(p, (struct counter_def){own[i]->selector, own[i]->topology});
    EACH (i, own) {
        struct counter_def def = {.selector = own[i]->selector, .topology = own[i]->topology};
        if (own[i]->kind == TERM_REQUIRED_ANTI_AFFINITY)
            add_conflict_filter(p, prepare_counter(p, def), REASON_ANTI_AFFINITY);
    }
    EACH (i, p->terms)
        if (p->terms[i]->kind == TERM_REQUIRED_ANTI_AFFINITY)
            add_conflict_filter(
                p, prepare_checked(p, counter_of_tasks_with_term(p->cluster, p->terms[i])),
                REASON_EXISTING_ANTI_AFFINITY);
}

const struct plugin pod_affinity_plugin = {prepare};
