/* Builds a spec from its clauses. */
#include "sched/plugins/clauses.h"

/* Merges terms that differ only in weight, and adds up their weights. This is needed because the
 * engine counts a task only once for each distinct term. */
static LIST(struct affinity_term) merge_terms(struct atoms *atoms, LIST(struct affinity_term) terms)
{
    if (list_count(terms) < 2)
        return terms;
    struct map weights = {0}; /* a term with no weight -> the sum of its weights */
    size_t begin = list_begin(atoms);
    EACH (i, terms) {
        struct affinity_term bare = *terms[i];
        bare.weight = 0;
        const struct affinity_term *key = ATOM_OF(atoms, struct affinity_term, &bare);
        struct map_slot *sum = key ? map_slot(&weights, MAP_KEY(key)) : NULL;
        if (!sum) {
            atoms_fail(atoms);
            break;
        }
        sum->number += terms[i]->weight;
        list_add(atoms, key);
    }
    LIST(struct affinity_term) distinct = list_end_distinct(atoms, begin);
    EACH (i, distinct) {
        struct affinity_term merged = *distinct[i];
        merged.weight = map_find(&weights, MAP_KEY(distinct[i]))->number;
        list_add(atoms, ATOM_OF(atoms, struct affinity_term, &merged));
    }
    map_free(&weights);
    return list_end(atoms, begin);
}

/* Returns the selectors that plugins will match against the task's own labels. */
static const selector *self_selectors(struct atoms *atoms, const struct spec_draft *draft)
{
    LIST(struct spread_constraint) spreads = draft->clauses[CLAUSE_HARD_SPREAD];
    size_t begin = list_begin(atoms);
    EACH (i, spreads)
        list_add(atoms, spreads[i]->self_selector);
    EACH (i, draft->terms)
        if (draft->terms[i]->kind == TERM_REQUIRED_AFFINITY)
            list_add(atoms, draft->terms[i]->selector);
    return list_end_distinct(atoms, begin);
}

const struct spec *spec_make(struct atoms *atoms, const struct spec_draft *draft)
{
    if (atoms->failed)
        return NULL;
    struct spec spec = {
        .profile = draft->profile,
        .requests = draft->requests,
        .charges = draft->charges,
        .extra_labels = draft->extra_labels,
        .priority = draft->priority,
        .may_preempt = draft->may_preempt,
    };
    spec.terms = merge_terms(atoms, draft->terms);
    spec.self_selectors = self_selectors(atoms, draft);
    spec.clauses = atom_array(atoms, draft->clauses, CLAUSE_COUNT);
    return ATOM_OF(atoms, struct spec, &spec);
}

selector selector_with_key(struct atoms *atoms, selector base, const char *key)
{
    size_t begin = list_begin(atoms);
    list_add_all(atoms, base);
    list_add_once(atoms, begin, require_test(atoms, key, TEST_ANY, NULL, NULL));
    return list_end(atoms, begin);
}
