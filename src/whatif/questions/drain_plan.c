/* Implements the searches for drain plans.
 *
 * Two steps depend on order: the run that places the pending tasks, and then the drains. Each has
 * numbered orders, of which 0 is the default and the others are reruns. A search first chooses
 * nodes in only the order that is most likely to fail. It then tries the plan in all orders of both
 * steps, and takes nodes out of each batch that fails, until the plan works in every one. */
#include "whatif/questions/drain_plan.h"

#include "base/core/mix.h"
#include "base/util/clock.h"
#include "whatif/questions/weighted_id.h"

enum {
    /* A batch stops trying more nodes once failed attempts have moved WASTED_MOVES tasks, plus
     * WASTED_MOVES_PER_TASK for each task in the batch. */
    WASTED_MOVES = 20000,
    WASTED_MOVES_PER_TASK = 4,
    GROWTH_DIVISOR = 128, /* a batch grows by at least its size divided by this */
    /* Up to this many candidates, SHUFFLES random orders of the nodes are tried too. */
    SMALL_CLUSTER = 64,
    /* Above this many candidates, only the order EMPTIEST_FIRST is tried. */
    LARGE_CLUSTER = 1000,
    SHUFFLES = 8,
    /* A batch that fails drops 1/CUT_DIVISOR of its nodes, up to MAX_CUTS times, before its nodes
     * are chosen again. */
    CUT_DIVISOR = 32,
    MAX_CUTS = 2,
};

struct search {
    struct simulation *sim;
    bool plans_waves;
    size_t drain_order; /* the order in which the drains are made */
    bool is_exact;      /* the drains are simulated exactly as the answer will simulate them */
    /* The order in which the answer will place the pending tasks. */
    size_t answer_run_order;
    bool run_places_tasks;
    struct outcome outcome;
};

static int by_id(const void *a, const void *b)
{
    return ORDER(*(const node_id *)a, *(const node_id *)b);
}

/* Drains the nodes as the answer will, and returns whether that works. It leaves no notes. */
static bool drain_exactly(struct search *s, const struct node_list *nodes)
{
    struct simulation *sim = s->sim;
    struct notes_mark notes = notes_mark(sim->notes);
    bool skipped = sim->skips_reruns, needs_reruns = search_needs_reruns(sim);
    sim->skips_reruns = true;
    struct removal_result result = removal_simulate_batch(sim, nodes);
    sim->skips_reruns = skipped;
    notes_rewind(sim->notes, sim->atoms, notes);
    bool works = result.view.verdict != VERDICT_NO && !(s->plans_waves && result.is_contended) &&
                 !(needs_reruns && result.view.is_order_dependent);
    removal_result_free(&result);
    return works;
}

/* Drains the nodes, and returns whether that works. If so, the drain is left in effect. */
static bool drain(struct search *s, const struct node_list *nodes)
{
    struct simulation *sim = s->sim;
    struct trial trial = trial_begin(sim);
    bool works;
    if (s->is_exact) {
        works = drain_exactly(s, nodes);
    } else {
        struct removal_counts counts =
            removal_count_failures(sim, nodes, DRAINED, s->drain_order, &s->outcome);
        works = !counts.failures && !(s->plans_waves && counts.is_contended) &&
                !(counts.may_return && search_needs_reruns(sim));
    }
    if (works)
        trial_keep(sim);
    else
        trial_undo(sim, trial);
    return works;
}

static bool can_drain(struct search *s, const struct node_list *nodes)
{
    struct trial trial = trial_begin(s->sim);
    bool works = drain(s, nodes);
    trial_undo(s->sim, trial);
    return works;
}

/* Calls drain(), and then brings the nodes back empty, as happens after a wave. */
static bool drain_and_restore(struct search *s, const struct node_list *nodes)
{
    const struct node_def **defs = nodes_definitions(s->sim->cluster, nodes);
    bool works = drain(s, nodes);
    if (works)
        nodes_restore(s->sim->cluster, nodes, defs);
    free(defs);
    return works;
}

/* Returns as many of the candidates as can be drained together. It adds them in their order, in
 * strides that double for as long as they succeed. */
static struct node_list choose_greedily(struct search *s, const struct node_list *candidates)
{
    struct node_list chosen = {0};
    size_t stride = 1, wasted = 0, max_wasted = WASTED_MOVES;
    for (size_t at = 0; at < candidates->count && wasted < max_wasted;) {
        stride = stride < candidates->count - at ? stride : candidates->count - at;
        for (size_t i = 0; i < stride; i++)
            must_push(&chosen, candidates->at[at + i]);
        size_t work = nodes_count_tasks(s->sim->cluster, &chosen);
        if (can_drain(s, &chosen)) {
            at += stride;
            stride *= 2;
            max_wasted = WASTED_MOVES + WASTED_MOVES_PER_TASK * work;
            continue;
        }
        chosen.count -= stride;
        bool is_finest = stride <= 1 + chosen.count / GROWTH_DIVISOR;
        at += is_finest ? stride : 0;
        wasted += is_finest ? work : 0;
        stride = is_finest ? stride : (stride + 1) / 2;
    }
    return chosen;
}

enum order {
    LARGEST_FIRST,
    SMALLEST_FIRST,
    EMPTIEST_FIRST,
    SHUFFLED, /* each value from here up is a different shuffle */
};

/* Sorts the nodes by an enum order. A node's size is the sum of its shares of the cluster's
 * capacity, over the resources that are in use. */
static void sort_nodes(const struct cluster *cluster, struct node_list *nodes, unsigned order)
{
    VEC(struct weighted_id) ranked = {0};
    EACH_IN (i, nodes) {
        node_id node = nodes->at[i];
        const struct amount *capacity = cluster->nodes[node].def->capacity;
        double share = 0;
        EACH_AMOUNT (r, capacity) {
            const struct resource *resource = cluster->resources.at[capacity[r].resource];
            if (resource->total_used && resource->total_capacity)
                share +=
                    (double)(order == EMPTIEST_FIRST ? resource->used[node] : capacity[r].value) /
                    (double)resource->total_capacity;
        }
        share = order >= SHUFFLED ? mix_as_fraction(mix(order, node)) : share;
        must_push(&ranked, (struct weighted_id){order == LARGEST_FIRST ? -share : share, node});
    }
    vec_sort(&ranked, lightest_first);
    EACH_IN (i, &ranked)
        nodes->at[i] = ranked.at[i].id;
    vec_free(&ranked);
}

/* Returns the nodes that would not have to wait for a disruption budget that an earlier node of the
 * list uses up. It places nothing. */
static struct node_list within_budgets(struct simulation *sim, const struct node_list *nodes)
{
    struct node_list kept = {0};
    struct trial outer = trial_begin(sim);
    sim->ops->run->resume(sim, false);
    EACH_IN (i, nodes) {
        struct trial node_trial = trial_begin(sim);
        bool is_contended = false;
        EACH_TASK_ON (task, sim->cluster, nodes->at[i]) {
            if (sim->ops->removal->permit_eviction && !is_contended &&
                sim->ops->removal->impact_on(sim, task, DRAINED).kind <= IMPACT_LOST)
                sim->ops->removal->permit_eviction(sim, task, &is_contended);
        }
        if (is_contended) {
            trial_undo(sim, node_trial);
        } else {
            trial_keep(sim);
            must_push(&kept, nodes->at[i]);
        }
    }
    trial_undo(sim, outer);
    return kept;
}

/* Moves the nodes that cannot be drained even alone from `nodes` to `undrainable`. */
static void split_off_undrainable(struct search *s, struct node_list *nodes,
                                  struct node_list *undrainable)
{
    size_t kept = 0;
    EACH_IN (i, nodes) {
        if (can_drain(s, &(struct node_list){&nodes->at[i], 1}))
            nodes->at[kept++] = nodes->at[i];
        else
            must_push(undrainable, nodes->at[i]);
    }
    nodes->count = kept;
}

static void add_nodes(struct node_list *to, const struct node_list *nodes)
{
    EACH_IN (i, nodes)
        must_push(to, nodes->at[i]);
}

/* Returns the nodes of `all` that are not in `some`. Both lists must be in the same order. */
static struct node_list all_but(const struct node_list *all, const struct node_list *some)
{
    struct node_list rest = {0};
    size_t next = 0;
    EACH_IN (i, all) {
        if (next < some->count && some->at[next] == all->at[i])
            next++;
        else
            must_push(&rest, all->at[i]);
    }
    return rest;
}

/* Drains a part of a batch that has failed, and returns that part. It first drops the nodes that
 * were chosen last. If that does not help, particular nodes are at fault, so it chooses again. */
static struct node_list drain_a_part(struct search *s, const struct node_list *batch)
{
    struct node_list part = {0};
    add_nodes(&part, batch);
    for (int cut = 0; cut < MAX_CUTS && part.count > 1; cut++) {
        part.count -= 1 + part.count / CUT_DIVISOR;
        if (drain_and_restore(s, &part))
            return part;
    }
    vec_free(&part);
    part = batch->count > 1 ? choose_greedily(s, batch) : part;
    /* Drop at least one node: the whole batch may pass now, since a shuffle of pending tasks does
     * not repeat. */
    part.count -= part.count == batch->count;
    while (part.count && !drain_and_restore(s, &part))
        part.count--;
    return part;
}

/* Adds the nodes to the waves from `first` on, wherever they would wait for no disruption budget.
 * It tries the last wave first, since that has the most room to spare. The nodes that are left over
 * become a new wave. */
static void postpone(struct simulation *sim, struct node_list *nodes, struct node_group_list *waves,
                     size_t first)
{
    for (size_t i = waves->count; nodes->count && i-- > first;) {
        struct node_list *wave = &waves->at[i].nodes, joined = {0};
        size_t original_count = wave->count;
        add_nodes(wave, nodes);
        struct node_list kept = within_budgets(sim, wave);
        for (size_t k = 0, n = 0; k < kept.count; k++) {
            while (wave->at[n] != kept.at[k])
                n++;
            if (n >= original_count)
                must_push(&joined, kept.at[k]);
        }
        struct node_list rest = all_but(nodes, &joined);
        wave->count = original_count;
        add_nodes(wave, &joined);
        vec_free(nodes);
        *nodes = rest;
        vec_free(&kept);
        vec_free(&joined);
    }
    if (nodes->count) {
        must_push(waves, (struct node_group){0});
        add_nodes(&waves->at[waves->count - 1].nodes, nodes);
    }
}

/* Drains each batch in turn, and returns whether any had to give up nodes. Those nodes move to
 * later waves, unless no part of their batch could be drained. */
static bool repair(struct search *s, struct drain_plan *plan)
{
    struct node_group_list *all = &plan->batches;
    bool has_changed = false;
    for (size_t i = 0; i < all->count; i++) {
        struct node_list batch = all->at[i].nodes;
        if (!batch.count || drain_and_restore(s, &batch))
            continue;
        struct node_list part = drain_a_part(s, &batch), rest = all_but(&batch, &part);
        all->at[i].nodes = part;
        if (s->plans_waves && part.count)
            postpone(s->sim, &rest, all, i + 1);
        else
            add_nodes(&plan->left_out, &rest);
        has_changed = true;
        vec_free(&batch);
        vec_free(&rest);
    }
    return has_changed;
}

/* Places the pending tasks in `run_order`, and then calls repair() with the drains in
 * `drain_order`. */
static bool repair_after_run(struct search *s, size_t run_order, size_t drain_order,
                             struct drain_plan *plan)
{
    struct simulation *sim = s->sim;
    struct trial trial = trial_begin(sim);
    bool has_changed = false;
    run_in_order(sim, run_order, &s->outcome);
    /* If the proposal fails in this rerun, the answer is in doubt whichever nodes are chosen. */
    if (run_order == s->answer_run_order || !sim->has_proposals || !run_fails(sim, &s->outcome)) {
        sim->ops->removal->prepare(sim, DRAINED);
        s->drain_order = drain_order;
        s->is_exact = !drain_order;
        has_changed = repair(s, plan);
    }
    run_undo(sim, trial);
    return has_changed;
}

/* Repairs the plan in every order of the drains, until a whole round changes nothing. If the run
 * depends on order too, it uses the order with the same number. On a small cluster, each order of
 * the drains is also tried after `answer_run_order`, as `drain` would try it. */
static void repair_for_all_reruns(struct search *s, struct drain_plan *plan)
{
    struct simulation *sim = s->sim;
    double start = clock_seconds();
    size_t nodes = 0, tasks = 0, kept = 0;
    EACH_IN (i, &plan->batches) {
        nodes += plan->batches.at[i].nodes.count;
        tasks += nodes_count_tasks(sim->cluster, &plan->batches.at[i].nodes);
    }
    size_t reruns = search_needs_reruns(sim) ? rerun_count(sim, tasks, RERUNS_FOR_SEARCH) : 0;
    bool run_varies = s->run_places_tasks && run_rerun_count(sim, tasks, RERUNS_FOR_SEARCH);
    size_t count = 1 + reruns * (run_varies && reruns > MIN_RERUNS ? 2 : 1);
    for (size_t i = 0, unchanged = 0; nodes && unchanged < count; i = (i + 1) % count) {
        /* The default order is simulated exactly, which is slowest, so it comes last. */
        size_t drain_order = i + 1 == count ? 0 : 1 + i % reruns;
        size_t run_order =
            run_varies && drain_order && i < reruns ? drain_order : s->answer_run_order;
        unchanged = repair_after_run(s, run_order, drain_order, plan) ? 1 : unchanged + 1;
    }
    EACH_IN (i, &plan->batches) {
        struct node_group batch = plan->batches.at[i];
        vec_sort(&batch.nodes, by_id);
        if (batch.nodes.count)
            plan->batches.at[kept++] = batch;
        else
            vec_free(&batch.nodes);
    }
    plan->batches.count = kept;
    vec_sort(&plan->left_out, by_id);
    sim->rerun_seconds += clock_seconds() - start;
}

/* Tries to make one more wave, and returns whether it did. The wave's nodes are taken out of
 * `left`. */
static bool add_wave(struct search *s, struct node_list *left, struct node_group_list *waves)
{
    struct node_list candidates = within_budgets(s->sim, left),
                     wave = choose_greedily(s, &candidates);
    bool is_made = wave.count && drain_and_restore(s, &wave);
    if (is_made) {
        struct node_list rest = all_but(left, &wave);
        vec_free(left);
        *left = rest;
        must_push(waves, (struct node_group){NULL, wave});
    } else {
        vec_free(&wave);
    }
    vec_free(&candidates);
    return is_made;
}

/* Divides the nodes into waves. As in bin packing, the largest nodes go first. */
static void choose_waves(struct search *s, const struct node_list *nodes, struct drain_plan *out)
{
    struct node_list *left = &out->left_out, undrainable = {0};
    add_nodes(left, nodes);
    /* Each wave moves tasks, so a node that could not be drained before may be drainable now. */
    for (size_t before = SIZE_MAX; left->count && out->batches.count != before;) {
        before = out->batches.count;
        sort_nodes(s->sim->cluster, left, LARGEST_FIRST);
        split_off_undrainable(s, left, &undrainable);
        while (left->count && add_wave(s, left, &out->batches))
            continue;
        add_nodes(left, &undrainable);
        undrainable.count = 0;
    }
    vec_free(&undrainable);
}

/* Returns whether the node is outside the control plane, and has no task that a drain would
 * lose. */
static bool is_removable(struct simulation *sim, node_id node)
{
    EACH_TASK_ON (task, sim->cluster, node)
        if (sim->ops->removal->impact_on(sim, task, DRAINED).kind == IMPACT_LOST)
            return false;
    return !labels_value(sim->cluster->nodes[node].def->labels, sim->control_plane_key);
}

/* Finds the largest batch that can be removed for good, trying several orders of the nodes. */
static void choose_removable_nodes(struct search *s, const struct node_list *nodes,
                                   struct drain_plan *out)
{
    struct simulation *sim = s->sim;
    struct node_list candidates = {0}, undrainable = {0}, best = {0};
    EACH_IN (i, nodes)
        if (is_removable(sim, nodes->at[i]))
            must_push(&candidates, nodes->at[i]);
    split_off_undrainable(s, &candidates, &undrainable);
    unsigned last = candidates.count <= SMALL_CLUSTER ? SHUFFLED + SHUFFLES - 1 : EMPTIEST_FIRST;
    unsigned first = candidates.count <= LARGE_CLUSTER ? SMALLEST_FIRST : EMPTIEST_FIRST;
    for (unsigned order = last; order >= first; order--) {
        sort_nodes(sim->cluster, &candidates, order);
        struct node_list chosen = choose_greedily(s, &candidates);
        bool is_better =
            chosen.count > best.count || (chosen.count == best.count && order >= EMPTIEST_FIRST);
        vec_free(is_better ? &best : &chosen);
        best = is_better ? chosen : best;
    }
    must_push(&out->batches, (struct node_group){NULL, best});
    vec_free(&candidates);
    vec_free(&undrainable);
}

struct drain_plan drain_plan_search(struct simulation *sim, const struct node_list *nodes,
                                    bool as_waves)
{
    struct drain_plan out = {0};
    struct search s = {sim, as_waves, search_needs_reruns(sim) ? HARDEST_RERUN : 0};
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    s.answer_run_order = run_before_question(sim, &s.outcome);
    s.run_places_tasks = s.outcome.placed.count;
    if (sim->status == STOW_OK) {
        sim->ops->removal->prepare(sim, DRAINED);
        (as_waves ? choose_waves : choose_removable_nodes)(&s, nodes, &out);
    }
    run_undo(sim, trial);
    repair_for_all_reruns(&s, &out);
    notes_rewind(sim->notes, sim->atoms, notes);
    outcome_free(&s.outcome);
    return out;
}

void drain_plan_free(struct drain_plan *plan)
{
    node_group_list_free(&plan->batches);
    vec_free(&plan->left_out);
}

struct removal_result drain_plan_simulate_batch(struct simulation *sim,
                                                const struct node_list *batch)
{
    bool skipped = sim->skips_reruns;
    sim->skips_reruns |= search_needs_reruns(sim);
    struct removal_result result = removal_simulate_batch(sim, batch);
    sim->skips_reruns = skipped;
    return result;
}

static void simulate_wave(struct simulation *sim, const struct node_list *wave,
                          struct wave_results *out)
{
    const struct node_def **defs = nodes_definitions(sim->cluster, wave);
    must_push(&out->waves, drain_plan_simulate_batch(sim, wave));
    nodes_restore(sim->cluster, wave, defs);
    free(defs);
}

struct wave_results drain_plan_simulate_waves(struct simulation *sim, const struct drain_plan *plan)
{
    struct wave_results out = {0};
    EACH_IN (i, &plan->batches)
        simulate_wave(sim, &plan->batches.at[i].nodes, &out);
    EACH_IN (i, &plan->left_out) {
        struct node_group alone = {sim->ops->node_name(sim, plan->left_out.at[i]),
                                   {&plan->left_out.at[i], 1}};
        struct removal_result_list results =
            removal_simulate_each(sim, &(struct node_group_list){&alone, 1}, DRAINED);
        /* The node was left out because some order fails, perhaps only after the earlier waves. */
        if (results.at->view.verdict == VERDICT_YES && !search_needs_reruns(sim)) {
            simulate_wave(sim, &alone.nodes, &out);
            removal_result_free(results.at);
        } else {
            if (results.at->view.verdict == VERDICT_YES)
                view_mark_order_dependent(sim, &results.at->view);
            must_push(&out.stuck, *results.at);
        }
        vec_free(&results);
    }
    return out;
}
