/* Tests and refines a candidate fix. A full run is slow and most candidates do not help, so each is
 * first tested on a probe, which is a single copy of the stuck task. */
#include "whatif/questions/fix_candidate.h"

#include "sched/engine/diagnosis.h"
#include "sched/preempt/preempt.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/order_proofs.h"

enum {
    MAX_TYPES_TRIED = 3, /* how many node types a fix that adds nodes may infer */
    /* When two changes are weakened together, their ranges are divided into this many steps. */
    FRACTIONS = 64,
};

static bool has_change(const struct fix_candidate *candidate, enum fix_kind kind)
{
    return candidate->changes[0].kind == kind ||
           candidate->changes[candidate->count - 1].kind == kind;
}

bool fix_candidate_apply(struct simulation *sim, const struct fix_candidate *candidate)
{
    bool is_valid = true;
    EACH_OF (const struct fix_change, change, candidate->changes, candidate->count)
        if (fix_kind_is_frontend_specific(change->kind))
            is_valid &= sim->ops->fixes->apply_change(sim, change);
    EACH_IN (i, &candidate->uncordoned)
        sim->ops->fixes->uncordon(sim, candidate->uncordoned.at[i]);
    is_valid &= relocations_apply(sim, &candidate->moves);
    struct node_list added = size_add_nodes(sim, &candidate->added);
    vec_free(&added);
    return is_valid;
}

enum probe_fit {
    FITS_NOWHERE,
    FITS_BY_EVICTING,
    FITS,
};

/* Returns whether a probe fits with the candidate applied, or might fit if other tasks left. */
static enum probe_fit try_probe(struct simulation *sim, const struct fix_candidate *candidate)
{
    struct cluster *cluster = sim->cluster;
    struct trial trial = trial_begin(sim);
    enum probe_fit probe_fit = FITS_NOWHERE;
    if (fix_candidate_apply(sim, candidate) && cluster->node_count) {
        task_id probe = sim->ops->fixes->add_probe(sim);
        const struct task_class *class = simulation_task_class(sim, probe);
        uint64_t *resolvable = must_array(cluster->block_count, uint64_t);
        if (count_fitting_nodes(cluster, class, 1))
            probe_fit = FITS;
        else if (cluster->lowest_priority < class->spec->priority ||
                 has_change(candidate, FIX_MOVE))
            must_succeed(diagnose_nodes(cluster, class, probe, NULL, resolvable));
        for (node_id block = 0; !probe_fit && block < cluster->block_count; block++)
            probe_fit = resolvable[block] ? FITS_BY_EVICTING : FITS_NOWHERE;
        free(resolvable);
    }
    trial_undo(sim, trial);
    return probe_fit;
}

static bool probe_fits(struct fix_search *s, const struct fix_candidate *candidate)
{
    return try_probe(s->sim, candidate) == FITS;
}

static bool leaves_only_already_stuck(const struct fix_search *s)
{
    EACH_IN (i, &s->outcome.unplaced)
        if (!map_find(&s->already_stuck, MAP_KEY(s->outcome.unplaced.at[i].task)))
            return false;
    return true;
}

/* Raises `max_stuck` to the number of other tasks that this rerun leaves unplaced with no fix. */
static bool count_stuck_without_fix(void *context, size_t rerun)
{
    struct fix_search *s = context;
    struct trial trial = trial_begin(s->sim);
    run_for_outcome(s->sim, rerun, &s->outcome);
    size_t count = 0;
    EACH_IN (i, &s->outcome.unplaced)
        count += !map_find(&s->targets_and_victims, MAP_KEY(s->outcome.unplaced.at[i].task));
    s->max_stuck = count > s->max_stuck ? count : s->max_stuck;
    run_undo(s->sim, trial);
    return false;
}

struct rerun_context {
    struct fix_search *s;
    const struct fix_candidate *candidate;
};

/* Returns whether the candidate fails in one rerun. Other tasks than the targets may be unplaced,
 * but no more of them than in some rerun without the fix. */
static bool fails_in(void *context, size_t rerun)
{
    struct rerun_context *r = context;
    struct fix_search *s = r->s;
    struct trial trial = trial_begin(s->sim);
    fix_candidate_apply(s->sim, r->candidate);
    run_for_outcome(s->sim, rerun, &s->outcome);
    run_undo(s->sim, trial);
    size_t stuck = s->outcome.unplaced.count;
    EACH_IN (i, &s->outcome.unplaced)
        if (map_find(&s->target_set, MAP_KEY(s->outcome.unplaced.at[i].task)))
            return true;
    if (stuck > s->max_stuck && !s->knows_max_stuck) {
        s->knows_max_stuck = true;
        rerun_find(s->sim, s->reruns, count_stuck_without_fix, s);
    }
    return stuck > s->max_stuck;
}

/* Returns whether the candidate works in the default order. If so, and `is_certain` is not NULL, it
 * is set to whether the candidate provably works in every order. */
static bool works_in_default_order(struct fix_search *s, const struct fix_candidate *candidate,
                                   bool *is_certain)
{
    struct trial trial = trial_begin(s->sim);
    bool is_valid = fix_candidate_apply(s->sim, candidate);
    if (is_valid)
        run_for_outcome(s->sim, 0, &s->outcome);
    is_valid = is_valid && leaves_only_already_stuck(s);
    if (is_valid && is_certain)
        *is_certain = outcome_always_succeeds(s->sim, &s->outcome);
    run_undo(s->sim, trial);
    return is_valid;
}

bool fix_candidate_fails_a_rerun(struct fix_search *s, const struct fix_candidate *candidate)
{
    struct rerun_context rerun_context = {s, candidate};
    if (s->last_failed_rerun && fails_in(&rerun_context, s->last_failed_rerun))
        return true;
    size_t rerun = rerun_find(s->sim, s->reruns, fails_in, &rerun_context);
    s->last_failed_rerun = rerun ? rerun : s->last_failed_rerun;
    return rerun;
}

/* Tests the candidate with a run. It returns false once the search has used up its runs. */
static bool works(struct fix_search *s, const struct fix_candidate *candidate)
{
    bool is_certain = true;
    if (!s->runs_left)
        return false;
    s->runs_left--;
    return works_in_default_order(s, candidate, s->checks_reruns ? &is_certain : NULL) &&
           (is_certain || !fix_candidate_fails_a_rerun(s, candidate));
}

typedef bool candidate_test(struct fix_search *s, const struct fix_candidate *candidate);

/* Returns the value that is `part`/`whole` of the way from `from` to the change's current setting,
 * rounded down to a multiple of its step. */
static int64_t part_way(const struct fix_change *change, int64_t from, int64_t part, int64_t whole)
{
    if (!part) /* `whole` may be 0 too */
        return from;
    int64_t value = from + (int64_t)((wide)(change->current - from) * part / whole);
    return value - value % change->step;
}

/* Moves the changes in the bit set `which` toward their current settings, all by the same fraction.
 * Bisection finds the largest fraction that still passes. */
static void weaken_by_fraction(struct fix_search *s, struct fix_candidate *candidate,
                               uint64_t which, int64_t whole, candidate_test *passes)
{
    const int64_t from[] = {candidate->changes[0].value, candidate->changes[1].value};
    int64_t low = 0, high = whole;
    for (bool is_found = false; !is_found;) {
        is_found = high - low <= 1;
        int64_t part = is_found ? low : low + (high - low) / 2;
        EACH_BIT (i, which)
            candidate->changes[i].value = part_way(&candidate->changes[i], from[i], part, whole);
        if (!is_found)
            *(passes(s, candidate) ? &low : &high) = part;
    }
}

/* Weakens the changes in `which` as far as the candidate still passes; it must pass to begin with.
 * Two changes are first weakened together, or the first would take all the slack. */
static void weaken(struct fix_search *s, struct fix_candidate *candidate, uint64_t which,
                   candidate_test *passes)
{
    if (bits_count(which) > 1)
        weaken_by_fraction(s, candidate, which, FRACTIONS, passes);
    EACH_BIT (i, which) {
        const struct fix_change *change = &candidate->changes[i];
        int64_t distance = llabs(change->current - change->value);
        weaken_by_fraction(s, candidate, BIT(i),
                           distance / change->step + (distance % change->step != 0), passes);
    }
}

/* Returns a bit set of the changes that set a number, and are of the kind `only`. FIX_KIND_COUNT
 * means any kind. */
static uint64_t adjustable_changes(const struct fix_candidate *candidate, enum fix_kind only)
{
    uint64_t set = 0;
    for (size_t i = 0; i < candidate->count; i++)
        if (candidate->changes[i].step &&
            (only == FIX_KIND_COUNT || candidate->changes[i].kind == only))
            set |= BIT(i);
    return set;
}

/* Returns whether the candidate works at its strongest, and then weakens it as far as possible. */
static bool tune_values(struct fix_search *s, struct fix_candidate *candidate,
                        enum probe_fit probe_fit)
{
    uint64_t unsettled = adjustable_changes(candidate, FIX_KIND_COUNT),
             requests = adjustable_changes(candidate, FIX_REQUEST);
    const int64_t stated[] = {candidate->changes[0].current, candidate->changes[1].current};
    if (!works(s, candidate))
        return false;
    /* The largest request that the probe allows is usually the answer, and then one run confirms
     * it. If not, it stands in for `current`, as the end of the range to search. */
    if (requests && probe_fit == FITS && !has_change(candidate, FIX_PRIORITY)) {
        struct fix_candidate weaker = *candidate;
        weaken(s, &weaker, requests, probe_fits);
        bool is_settled = works(s, &weaker);
        EACH_BIT (i, requests)
            *(is_settled ? &candidate->changes[i].value : &candidate->changes[i].current) =
                weaker.changes[i].value;
        unsettled &= is_settled ? ~requests : UINT64_MAX;
    }
    weaken(s, candidate, unsettled, works);
    EACH_BIT (i, requests)
        candidate->changes[i].current = stated[i];
    return true;
}

/* Shortens the list of nodes to uncordon, which starts with every cordoned node. It drops those
 * that a run leaves unused, and then drops from the end for as long as the fix works. */
static void uncordon_fewer(struct fix_search *s, struct fix_candidate *candidate)
{
    struct simulation *sim = s->sim;
    struct node_list *nodes = &candidate->uncordoned;
    struct fix_candidate fewer = *candidate;
    uint64_t *used = must_array(sim->cluster->block_count, uint64_t);
    struct trial trial = trial_begin(sim);
    fix_candidate_apply(sim, candidate);
    sim->ops->run->place_all(sim, &s->outcome);
    EACH_IN (i, &s->outcome.placed)
        bits_add(used, task_at(sim->cluster, s->outcome.placed.at[i])->node);
    trial_undo(sim, trial);
    fewer.uncordoned = (struct node_list){0};
    EACH_IN (i, nodes)
        if (bits_has(used, nodes->at[i]))
            must_push(&fewer.uncordoned, nodes->at[i]);
    bool is_enough = fewer.uncordoned.count < nodes->count && works(s, &fewer);
    vec_free(is_enough ? nodes : &fewer.uncordoned);
    *nodes = is_enough ? fewer.uncordoned : *nodes;
    for (is_enough = true; is_enough && nodes->count > 1; nodes->count += !is_enough) {
        nodes->count--;
        is_enough = works(s, candidate);
    }
    free(used);
}

/* Finds the tasks to move or the nodes to add, and returns whether there are any that help. */
static bool find_details(struct fix_search *s, struct fix_candidate *candidate)
{
    struct simulation *sim = s->sim;
    struct trial trial = trial_begin(sim);
    bool is_found = fix_candidate_apply(sim, candidate);
    if (is_found && has_change(candidate, FIX_MOVE)) {
        candidate->moves = relocations_find(sim, list_count(s->targets));
        is_found = candidate->moves.moves.count;
    } else if (is_found) {
        candidate->goal = (struct size_goal){.max_inferred_types = MAX_TYPES_TRIED,
                                             true,
                                             &s->already_stuck,
                                             .is_all_or_nothing = true};
        struct size_result size = size_search(sim, &candidate->goal);
        candidate->added = size.nodes;
        is_found = size.nodes.count && !size.failures_left;
    }
    trial_undo(sim, trial);
    return is_found;
}

bool fix_candidate_refine(struct fix_search *s, struct fix_candidate *candidate)
{
    struct simulation *sim = s->sim;
    EACH_NODE (node, sim->cluster) {
        if (has_change(candidate, FIX_UNCORDON) && sim->ops->fixes->is_cordoned(sim, node))
            must_push(&candidate->uncordoned, node);
    }
    if (has_change(candidate, FIX_UNCORDON) && !candidate->uncordoned.count)
        return false;
    /* One probe says little of a gang, so moves alone are always searched for. */
    bool skips_probe = has_change(candidate, FIX_NODES) || candidate->changes[0].kind == FIX_MOVE;
    enum probe_fit probe_fit = skips_probe ? FITS_BY_EVICTING : try_probe(sim, candidate);
    if (!probe_fit || !s->runs_left ||
        ((has_change(candidate, FIX_MOVE) || has_change(candidate, FIX_NODES)) &&
         !find_details(s, candidate)) ||
        !tune_values(s, candidate, probe_fit))
        return false;
    if (candidate->uncordoned.count > 1)
        uncordon_fewer(s, candidate);
    return true;
}

void fix_candidate_free(struct fix_candidate *candidate)
{
    vec_free(&candidate->uncordoned);
    relocations_free(&candidate->moves);
    vec_free(&candidate->goal.types);
    vec_free(&candidate->added);
}
