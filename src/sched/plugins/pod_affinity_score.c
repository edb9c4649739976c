/* Preferred affinity between tasks, in both directions: the task's own terms count the tasks that
 * they match, and others' terms that match it count their owners. */
#include "sched/plugins/normalized_score.h"
#include "sched/plugins/plugins.h"

#include <math.h>

struct opinions {
    size_t count;
    struct opinion {
        const struct counter *counter;
        double weight;
    } at[];
};

static bool score_field(const struct score *score, const struct feasible_nodes *feasible,
                        double *totals)
{
    const struct opinions *opinions = score->state;
    double *raw = feasible->scratch, lowest = INFINITY, highest = -INFINITY;
    bool any = false;
    EACH_OF (const struct opinion, o, opinions->at, opinions->count) {
        if (!o->counter->total)
            continue;
        for (size_t i = 0; i < feasible->count; i++)
            raw[i] =
                (any ? raw[i] : 0) + o->weight * counter_at_node(o->counter, feasible->nodes[i]);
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

static void add_opinion(struct preparation *p, struct opinions *opinions,
                        const struct counter *counter, int64_t weight)
{
    reads_counter(p, prepare_checked(p, counter));
    opinions->at[opinions->count++] = (struct opinion){counter, (double)weight};
}

static void prepare(struct preparation *p)
{
    const struct affinity_settings *settings = p->config->settings;
    LIST(struct affinity_term) own = p->spec->terms;
    size_t most = list_count(own) + list_count(p->terms);
    struct opinions *opinions =
        most ? prepare_array(p, 1, sizeof *opinions + most * sizeof(struct opinion)) : NULL;
    if (!opinions)
        return;
    EACH (i, own) {
        struct counter_def def = {.selector = own[i]->selector, .topology = own[i]->topology};
        if (own[i]->kind == TERM_PREFERRED)
            add_opinion(p, opinions, counter_get(p->cluster, def), own[i]->weight);
    }
    if (settings->needs_own_preferred_term && !opinions->count)
        return;
    EACH (i, p->terms) {
        const struct affinity_term *term = p->terms[i];
        if (term->kind == TERM_PREFERRED ||
            (term->kind == TERM_REQUIRED_AFFINITY && settings->hard_affinity_weight))
            add_opinion(p, opinions, counter_of_owners(p->cluster, term),
                        term->weight * (term->kind == TERM_REQUIRED_AFFINITY
                                            ? settings->hard_affinity_weight
                                            : 1));
    }
    if (opinions->count)
        add_score(p, (struct score){.relative = score_field, .state = opinions});
}

const struct plugin pod_affinity_score_plugin = {prepare};
