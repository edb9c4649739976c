/* Score: preferred inter-pod affinity and anti-affinity, in both directions. Each of the task's own
 * terms counts the bound tasks that it matches. Each term of other tasks that matches this task
 * counts the bound tasks that have the term. */
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"

#include <math.h>

struct weighted_terms {
    size_t count;
    struct weighted_term {
        const struct counter *counter;
        double weight;
    } at[];
};

static bool score_feasible(const struct score *score, const struct feasible_nodes *feasible,
                           double *totals)
{
    const struct weighted_terms *weighted = score->state;
    double *raw = feasible->scratch, lowest = INFINITY, highest = -INFINITY;
    bool any = false;
    EACH_OF (const struct weighted_term, t, weighted->at, weighted->count) {
        if (!t->counter->total)
            continue;
        for (size_t i = 0; i < feasible->count; i++)
            raw[i] =
                (any ? raw[i] : 0) + t->weight * counter_at_node(t->counter, feasible->nodes[i]);
        any = true;
    }
    for (size_t i = 0; any && i < feasible->count; i++) {
        lowest = raw[i] < lowest ? raw[i] : lowest;
        highest = raw[i] > highest ? raw[i] : highest;
    }
    for (size_t i = 0; highest > lowest && i < feasible->count; i++)
        totals[i] += score->weight * whole_part(100 * ((raw[i] - lowest) / (highest - lowest)));
    return any;
}

static void add_term(struct preparation *p, struct weighted_terms *weighted,
                     const struct counter *counter, int64_t weight)
{
    reads_counter(p, prepare_checked(p, counter));
    weighted->at[weighted->count++] = (struct weighted_term){counter, (double)weight};
}

static void prepare(struct preparation *p)
{
    const struct affinity_settings *settings = p->config->settings;
    LIST(struct affinity_term) own = p->spec->terms;
    size_t most = list_count(own) + list_count(p->terms);
    struct weighted_terms *weighted =
        most ? prepare_array(p, 1, sizeof *weighted + most * sizeof(struct weighted_term)) : NULL;
    if (!weighted)
        return;
    EACH (i, own) {
        struct counter_def def = {.selector = own[i]->selector, .topology = own[i]->topology};
        if (own[i]->kind == TERM_PREFERRED)
            add_term(p, weighted, counter_get(p->cluster, def), own[i]->weight);
    }
    if (settings->needs_own_preferred_term && !weighted->count)
        return;
    EACH (i, p->terms) {
        const struct affinity_term *term = p->terms[i];
        if (term->kind == TERM_PREFERRED ||
            (term->kind == TERM_REQUIRED_AFFINITY && settings->hard_affinity_weight))
            add_term(p, weighted, counter_of_tasks_with_term(p->cluster, term),
                     term->weight * (term->kind == TERM_REQUIRED_AFFINITY
                                         ? settings->hard_affinity_weight
                                         : 1));
    }
    if (weighted->count)
        add_score(p, (struct score){.relative = score_feasible, .state = weighted});
}

const struct plugin pod_affinity_score_plugin = {prepare};
