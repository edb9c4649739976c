/* A play is dear and most candidates are hopeless, so each is first tried on a probe alone. */
#include "whatif/questions/fix_candidate.h"

#include "sched/engine/diagnosis.h"
#include "sched/preempt/preempt.h"
#include "whatif/questions/order_proofs.h"

enum {
    KINDS_TRIED = 3, /* of node */
    FRACTIONS = 64,
};

static bool has(const struct fix_candidate *candidate, enum fix_kind kind)
{
    return candidate->changes[0].kind == kind ||
           candidate->changes[candidate->count - 1].kind == kind;
}

bool fix_candidate_apply(struct simulation *sim, const struct fix_candidate *candidate)
{
    bool is_valid = true;
    EACH_OF (const struct fix_change, r, candidate->changes, candidate->count)
        if (fix_kind_is_frontend_specific(r->kind))
            is_valid &= sim->ops->fixes->apply_change(sim, r);
    EACH_IN (i, &candidate->uncordoned)
        sim->ops->fixes->uncordon(sim, candidate->uncordoned.at[i]);
    is_valid &= relocations_apply(sim, &candidate->moves);
    struct node_list added = size_add_nodes(sim, &candidate->added);
    vec_free(&added);
    return is_valid;
}

enum prospect {
    HOPELESS,
    ATTEMPT_BY_EVICTING,
    FITS,
};

static enum prospect prospect_of(struct simulation *sim, const struct fix_candidate *candidate)
{
    struct cluster *cluster = sim->cluster;
    struct trial trial = trial_begin(sim);
    enum prospect prospect = HOPELESS;
    if (fix_candidate_apply(sim, candidate) && cluster->node_count) {
        task_id probe = sim->ops->fixes->add_probe(sim);
        const struct task_class *class = simulation_task_class(sim, probe);
        uint64_t *resolvable = must_array(cluster->block_count, uint64_t);
        if (count_fitting_nodes(cluster, class, 1))
            prospect = FITS;
        else if (cluster->lowest_priority < class->spec->priority || has(candidate, FIX_MOVE))
            must_succeed(diagnose_nodes(cluster, class, probe, NULL, resolvable));
        for (node_id block = 0; !prospect && block < cluster->block_count; block++)
            prospect = resolvable[block] ? ATTEMPT_BY_EVICTING : HOPELESS;
        free(resolvable);
    }
    trial_undo(sim, trial);
    return prospect;
}

static bool probe_fits(struct fix_search *k, const struct fix_candidate *candidate)
{
    return prospect_of(k->sim, candidate) == FITS;
}

static bool misses_only_the_excused(const struct fix_search *k)
{
    EACH_IN (i, &k->outcome.unplaced)
        if (!map_find(&k->excused, MAP_KEY(k->outcome.unplaced.at[i].task)))
            return false;
    return true;
}

static bool note_bystanders(void *context, size_t rerun)
{
    struct fix_search *k = context;
    struct trial trial = trial_begin(k->sim);
    run_in_order(k->sim, rerun, &k->outcome);
    size_t count = 0;
    EACH_IN (i, &k->outcome.unplaced)
        count += !map_find(&k->is_blamed, MAP_KEY(k->outcome.unplaced.at[i].task));
    k->most_stuck = count > k->most_stuck ? count : k->most_stuck;
    run_undo(k->sim, trial);
    return false;
}

struct retrial {
    struct fix_search *k;
    const struct fix_candidate *candidate;
};

/* Other tasks may take turns at being left out, as many of them as in some rerun without the fix.
 */
static bool fails_in(void *context, size_t rerun)
{
    struct retrial *r = context;
    struct fix_search *k = r->k;
    struct trial trial = trial_begin(k->sim);
    fix_candidate_apply(k->sim, r->candidate);
    run_in_order(k->sim, rerun, &k->outcome);
    run_undo(k->sim, trial);
    size_t stuck = k->outcome.unplaced.count;
    EACH_IN (i, &k->outcome.unplaced)
        if (map_find(&k->is_subject, MAP_KEY(k->outcome.unplaced.at[i].task)))
            return true;
    if (stuck > k->most_stuck && !k->knows_most_stuck) {
        k->knows_most_stuck = true;
        rerun_find(k->sim, k->reruns, note_bystanders, k);
    }
    return stuck > k->most_stuck;
}

/* `*is_certain` is optional. */
static bool works_in_our_order(struct fix_search *k, const struct fix_candidate *candidate,
                               bool *is_certain)
{
    struct trial trial = trial_begin(k->sim);
    bool is_valid = fix_candidate_apply(k->sim, candidate);
    if (is_valid)
        run_in_order(k->sim, 0, &k->outcome);
    is_valid = is_valid && misses_only_the_excused(k);
    if (is_valid && is_certain)
        *is_certain = outcome_always_succeeds(k->sim, &k->outcome);
    run_undo(k->sim, trial);
    return is_valid;
}

bool fix_candidate_fails_a_rerun(struct fix_search *k, const struct fix_candidate *candidate)
{
    struct retrial retrial = {k, candidate};
    if (k->last_to_fail && fails_in(&retrial, k->last_to_fail))
        return true;
    size_t rerun = rerun_find(k->sim, k->reruns, fails_in, &retrial);
    k->last_to_fail = rerun ? rerun : k->last_to_fail;
    return rerun;
}

static bool works(struct fix_search *k, const struct fix_candidate *candidate)
{
    bool is_certain = true;
    if (!k->plays_left)
        return false;
    k->plays_left--;
    return works_in_our_order(k, candidate, k->checks_reruns ? &is_certain : NULL) &&
           (is_certain || !fix_candidate_fails_a_rerun(k, candidate));
}

typedef bool recipe_test(struct fix_search *k, const struct fix_candidate *candidate);

/* The multiple of its step that is `part` of `whole` of the way from `from` to what it is now. */
static int64_t part_way(const struct fix_change *change, int64_t from, int64_t part, int64_t whole)
{
    if (!part) /* `whole` may be 0 too */
        return from;
    int64_t value = from + (int64_t)((wide)(change->current - from) * part / whole);
    return value - value % change->step;
}

/* Eases those of the set `which` by one fraction of the way, the greatest that passes. */
static void ease_by_fraction(struct fix_search *k, struct fix_candidate *candidate, uint64_t which,
                             int64_t whole, recipe_test *passes)
{
    const int64_t from[] = {candidate->changes[0].value, candidate->changes[1].value};
    int64_t low = 0, high = whole;
    for (bool is_found = false; !is_found;) {
        is_found = high - low <= 1;
        int64_t part = is_found ? low : low + (high - low) / 2;
        EACH_BIT (i, which)
            candidate->changes[i].value = part_way(&candidate->changes[i], from[i], part, whole);
        if (!is_found)
            *(passes(k, candidate) ? &low : &high) = part;
    }
}

/* It passes as it is. Two are first eased together, or the first would take all the slack. */
static void ease(struct fix_search *k, struct fix_candidate *candidate, uint64_t which,
                 recipe_test *passes)
{
    if (bits_count(which) > 1)
        ease_by_fraction(k, candidate, which, FRACTIONS, passes);
    EACH_BIT (i, which) {
        const struct fix_change *change = &candidate->changes[i];
        int64_t way = llabs(change->current - change->value);
        ease_by_fraction(k, candidate, BIT(i), way / change->step + (way % change->step != 0),
                         passes);
    }
}

static uint64_t those_with_steps(const struct fix_candidate *candidate, enum fix_kind only)
{
    uint64_t set = 0;
    for (size_t i = 0; i < candidate->count; i++)
        if (candidate->changes[i].step &&
            (only == FIX_KIND_COUNT || candidate->changes[i].kind == only))
            set |= BIT(i);
    return set;
}

static bool tune(struct fix_search *k, struct fix_candidate *candidate, enum prospect prospect)
{
    uint64_t unsettled = those_with_steps(candidate, FIX_KIND_COUNT),
             requests = those_with_steps(candidate, FIX_REQUEST);
    if (!works(k, candidate))
        return false;
    /* What the probe alone allows is usually the answer, and then one play shows it. */
    if (requests && prospect == FITS && !has(candidate, FIX_PRIORITY)) {
        struct fix_candidate milder = *candidate;
        ease(k, &milder, requests, probe_fits);
        bool is_settled = works(k, &milder);
        EACH_BIT (i, requests)
            *(is_settled ? &candidate->changes[i].value : &candidate->changes[i].current) =
                milder.changes[i].value;
        unsettled &= is_settled ? ~requests : UINT64_MAX;
    }
    ease(k, candidate, unsettled, works);
    return true;
}

/* All are uncordoned at first. Those that a play leaves unused are dropped, then the last few. */
static void uncordon_fewer(struct fix_search *k, struct fix_candidate *candidate)
{
    struct simulation *sim = k->sim;
    struct node_list *nodes = &candidate->uncordoned;
    struct fix_candidate fewer = *candidate;
    uint64_t *used = must_array(sim->cluster->block_count, uint64_t);
    struct trial trial = trial_begin(sim);
    fix_candidate_apply(sim, candidate);
    sim->ops->run->place_all(sim, &k->outcome);
    EACH_IN (i, &k->outcome.placed)
        bits_add(used, task_at(sim->cluster, k->outcome.placed.at[i])->node);
    trial_undo(sim, trial);
    fewer.uncordoned = (struct node_list){0};
    EACH_IN (i, nodes)
        if (bits_has(used, nodes->at[i]))
            must_push(&fewer.uncordoned, nodes->at[i]);
    bool is_enough = fewer.uncordoned.count < nodes->count && works(k, &fewer);
    vec_free(is_enough ? nodes : &fewer.uncordoned);
    *nodes = is_enough ? fewer.uncordoned : *nodes;
    for (is_enough = true; is_enough && nodes->count > 1; nodes->count += !is_enough) {
        nodes->count--;
        is_enough = works(k, candidate);
    }
    free(used);
}

static bool find_details(struct fix_search *k, struct fix_candidate *candidate)
{
    struct simulation *sim = k->sim;
    struct trial trial = trial_begin(sim);
    bool is_found = fix_candidate_apply(sim, candidate);
    if (is_found && has(candidate, FIX_MOVE)) {
        candidate->moves = relocations_find(sim, list_count(k->subjects));
        is_found = candidate->moves.count;
    } else if (is_found) {
        candidate->goal = (struct size_goal){
            .max_inferred_types = KINDS_TRIED, true, &k->excused, .is_all_or_nothing = true};
        struct sizing sizing = size_search(sim, &candidate->goal);
        candidate->added = sizing.nodes;
        is_found = sizing.nodes.count && !sizing.failures_left;
    }
    trial_undo(sim, trial);
    return is_found;
}

bool fix_candidate_refine(struct fix_search *k, struct fix_candidate *candidate)
{
    struct simulation *sim = k->sim;
    EACH_NODE(node, sim->cluster)
    {
        if (has(candidate, FIX_UNCORDON) && sim->ops->fixes->is_cordoned(sim, node))
            must_push(&candidate->uncordoned, node);
    }
    if (has(candidate, FIX_UNCORDON) && !candidate->uncordoned.count)
        return false;
    enum prospect prospect =
        has(candidate, FIX_NODES) ? ATTEMPT_BY_EVICTING : prospect_of(sim, candidate);
    if (!prospect || !k->plays_left ||
        ((has(candidate, FIX_MOVE) || has(candidate, FIX_NODES)) && !find_details(k, candidate)) ||
        !tune(k, candidate, prospect))
        return false;
    if (candidate->uncordoned.count > 1)
        uncordon_fewer(k, candidate);
    return true;
}

void fix_candidate_free(struct fix_candidate *candidate)
{
    vec_free(&candidate->uncordoned);
    vec_free(&candidate->goal.types);
    vec_free(&candidate->added);
}
