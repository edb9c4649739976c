/* Implements the searches for drain plans.
 *
 * Two steps depend on order: the run that places the pending tasks, and then the drains. Each has
 * numbered orders, of which 0 is the default and the others are reruns. A search first chooses
 * nodes in only the order that is most likely to fail. It then tries the plan in all orders of both
 * steps, and takes nodes out of each batch that fails, until the plan works in every one.
 *
 * That repeats the whole plan after each change, which suits a small cluster with its hundreds of
 * orders. Many nodes get only a few orders, and are left to drain_large.h. */
#include "whatif/questions/drain_plan.h"

#include "base/util/clock.h"
#include "whatif/questions/drain_estimate.h"
#include "whatif/questions/drain_large.h"

enum {
    /* A batch stops trying more nodes once failed attempts have moved WASTED_MOVES tasks, plus
     * WASTED_MOVES_PER_TASK for each task in the batch. */
    WASTED_MOVES = 20000,
    WASTED_MOVES_PER_TASK = 4,
    GROWTH_DIVISOR = 128, /* a batch grows by at least its size divided by this */
    /* Up to this many candidates, SHUFFLES random orders of the nodes are tried too. */
    SMALL_CLUSTER = 64,
    SHUFFLES = 8,
    /* A batch that fails drops 1/CUT_DIVISOR of its nodes, up to MAX_CUTS times, before its nodes
     * are chosen again. */
    CUT_DIVISOR = 32,
    MAX_CUTS = 2,
};

struct search {
    struct simulation *sim;
    struct drainer drainer;
    /* The order in which the answer will place the pending tasks. */
    size_t answer_run_order;
    bool run_places_tasks;
};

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
        if (drainer_can_drain(&s->drainer, &chosen)) {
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

/* Moves the nodes that cannot be drained even alone from `nodes` to `undrainable`. */
static void split_off_undrainable(struct search *s, struct node_list *nodes,
                                  struct node_list *undrainable)
{
    size_t kept = 0;
    EACH_IN (i, nodes) {
        if (drainer_can_drain(&s->drainer, &(struct node_list){&nodes->at[i], 1}))
            nodes->at[kept++] = nodes->at[i];
        else
            must_push(undrainable, nodes->at[i]);
    }
    nodes->count = kept;
}

/* Drains a part of a batch that has failed, and returns that part. It first drops the nodes that
 * were chosen last. If that does not help, particular nodes are at fault, so it chooses again. */
static struct node_list drain_a_part(struct search *s, const struct node_list *batch)
{
    struct node_list part = {0};
    node_list_add_all(&part, batch);
    for (int cut = 0; cut < MAX_CUTS && part.count > 1; cut++) {
        part.count -= 1 + part.count / CUT_DIVISOR;
        if (drainer_drain_and_restore(&s->drainer, &part))
            return part;
    }
    vec_free(&part);
    part = batch->count > 1 ? choose_greedily(s, batch) : part;
    /* Drop at least one node: the whole batch may pass now, since a shuffle of pending tasks does
     * not repeat. */
    part.count -= part.count == batch->count;
    while (part.count && !drainer_drain_and_restore(&s->drainer, &part))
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
        node_list_add_all(wave, nodes);
        struct node_list kept = nodes_within_budgets(sim, wave);
        for (size_t k = 0, n = 0; k < kept.count; k++) {
            while (wave->at[n] != kept.at[k])
                n++;
            if (n >= original_count)
                must_push(&joined, kept.at[k]);
        }
        struct node_list rest = node_list_all_but(nodes, &joined);
        wave->count = original_count;
        node_list_add_all(wave, &joined);
        vec_free(nodes);
        *nodes = rest;
        vec_free(&kept);
        vec_free(&joined);
    }
    if (nodes->count) {
        must_push(waves, (struct node_group){0});
        node_list_add_all(&waves->at[waves->count - 1].nodes, nodes);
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
        if (!batch.count || drainer_drain_and_restore(&s->drainer, &batch))
            continue;
        struct node_list part = drain_a_part(s, &batch), rest = node_list_all_but(&batch, &part);
        all->at[i].nodes = part;
        if (s->drainer.plans_waves && part.count)
            postpone(s->sim, &rest, all, i + 1);
        else
            node_list_add_all(&plan->left_out, &rest);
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
    struct trial trial = trial_begin(s->sim);
    s->drainer.order = drain_order;
    s->drainer.is_exact = !drain_order;
    bool has_changed =
        drainer_begin(&s->drainer, run_order, s->answer_run_order) && repair(s, plan);
    run_undo(s->sim, trial);
    return has_changed;
}

static size_t count_tasks(const struct cluster *cluster, const struct drain_plan *plan)
{
    size_t tasks = 0;
    EACH_IN (i, &plan->batches)
        tasks += nodes_count_tasks(cluster, &plan->batches.at[i].nodes);
    return tasks;
}

/* Returns how many reruns a plan that drains this many tasks must work in. */
static size_t count_reruns(const struct simulation *sim, size_t tasks)
{
    return search_needs_reruns(sim) ? rerun_count(sim, tasks, RERUNS_FOR_SEARCH) : 0;
}

static bool does_run_vary(const struct search *s, size_t tasks)
{
    return s->run_places_tasks && run_rerun_count(s->sim, tasks, RERUNS_FOR_SEARCH);
}

/* Repairs the plan in every order of the drains, until a whole round changes nothing. If the run
 * depends on order too, it uses the order with the same number. On a small cluster, each order of
 * the drains is also tried after `answer_run_order`, as `drain` would try it. */
static void repair_for_all_reruns(struct search *s, struct drain_plan *plan)
{
    struct simulation *sim = s->sim;
    double start = clock_seconds();
    size_t nodes = 0, tasks = count_tasks(sim->cluster, plan), reruns = count_reruns(sim, tasks);
    EACH_IN (i, &plan->batches)
        nodes += plan->batches.at[i].nodes.count;
    bool run_varies = does_run_vary(s, tasks);
    size_t count = 1 + reruns * (run_varies && reruns > MIN_RERUNS ? 2 : 1);
    for (size_t i = 0, unchanged = 0; nodes && unchanged < count; i = (i + 1) % count) {
        /* The default order is simulated exactly, which is slowest, so it comes last. */
        size_t drain_order = i + 1 == count ? 0 : 1 + i % reruns;
        size_t run_order =
            run_varies && drain_order && i < reruns ? drain_order : s->answer_run_order;
        unchanged = repair_after_run(s, run_order, drain_order, plan) ? 1 : unchanged + 1;
    }
    sim->rerun_seconds += clock_seconds() - start;
}

/* Sorts the nodes by their ids, and drops the empty batches. */
static void tidy(struct drain_plan *plan)
{
    size_t kept = 0;
    EACH_IN (i, &plan->batches) {
        struct node_group batch = plan->batches.at[i];
        node_list_sort_by_id(&batch.nodes);
        if (batch.nodes.count)
            plan->batches.at[kept++] = batch;
        else
            vec_free(&batch.nodes);
    }
    plan->batches.count = kept;
    node_list_sort_by_id(&plan->left_out);
}

/* Tries to make one more wave, and returns whether it did. The wave's nodes are taken out of
 * `left`. */
static bool add_wave(struct search *s, struct node_list *left, struct node_group_list *waves)
{
    struct node_list candidates = nodes_within_budgets(s->sim, left),
                     wave = choose_greedily(s, &candidates);
    bool is_made = wave.count && drainer_drain_and_restore(&s->drainer, &wave);
    if (is_made) {
        struct node_list rest = node_list_all_but(left, &wave);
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
    node_list_add_all(left, nodes);
    /* Each wave moves tasks, so a node that could not be drained before may be drainable now. */
    for (size_t before = SIZE_MAX; left->count && out->batches.count != before;) {
        before = out->batches.count;
        node_list_sort(s->sim->cluster, left, LARGEST_FIRST);
        split_off_undrainable(s, left, &undrainable);
        while (left->count && add_wave(s, left, &out->batches))
            continue;
        node_list_add_all(left, &undrainable);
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

static struct node_list removable_nodes(struct simulation *sim, const struct node_list *nodes)
{
    struct node_list removable = {0};
    EACH_IN (i, nodes)
        if (is_removable(sim, nodes->at[i]))
            must_push(&removable, nodes->at[i]);
    return removable;
}

/* Finds the largest batch that can be removed for good, trying several orders of the nodes. */
static void choose_removable_nodes(struct search *s, const struct node_list *nodes,
                                   struct drain_plan *out)
{
    struct simulation *sim = s->sim;
    struct node_list candidates = removable_nodes(sim, nodes), undrainable = {0}, best = {0};
    split_off_undrainable(s, &candidates, &undrainable);
    unsigned last = candidates.count <= SMALL_CLUSTER ? SHUFFLED + SHUFFLES - 1 : EMPTIEST_FIRST;
    for (unsigned order = last; order >= SMALLEST_FIRST; order--) {
        node_list_sort(sim->cluster, &candidates, order);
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

/* Makes the run that the answer will make, in a trial that the caller undoes. */
static struct trial begin_choosing(struct search *s)
{
    struct trial trial = trial_begin(s->sim);
    s->answer_run_order = run_before_question(s->sim, &s->drainer.outcome);
    s->run_places_tasks = s->drainer.outcome.placed.count;
    if (s->sim->status == STOW_OK)
        s->sim->ops->removal->prepare(s->sim, DRAINED);
    return trial;
}

/* Lists the nodes for drain_large.h, with the best first. For waves, it also finds `suspects`. */
static struct node_list list_candidates(struct search *s, const struct node_list *nodes,
                                        struct node_list *suspects)
{
    struct simulation *sim = s->sim;
    struct node_list all = {0}, candidates = {0};
    if (s->drainer.plans_waves) {
        node_list_add_all(&candidates, nodes);
        node_list_sort(sim->cluster, &candidates, LARGEST_FIRST);
        node_list_add_all(&all, &candidates);
        split_off_undrainable(s, &all, suspects);
    } else {
        all = removable_nodes(sim, nodes);
        node_list_sort(sim->cluster, &all, EMPTIEST_FIRST);
        candidates = drain_estimate(&s->drainer, &all);
    }
    vec_free(&all);
    return candidates;
}

/* A search with drain_large.h. */
struct large_search {
    struct drain_orders *orders;
    size_t reruns;
    struct node_list candidates, suspects;
};

/* Returns whether the search is large and could begin. See struct drain_orders_def for `answer`. */
static bool begin_large(struct search *s, const struct node_list *nodes,
                        struct removal_result_list *answer, struct large_search *out)
{
    struct simulation *sim = s->sim;
    size_t tasks = nodes_count_tasks(sim->cluster, nodes);
    if (nodes->count <= SMALL_CLUSTER || rerun_count(sim, tasks, RERUNS_FOR_SEARCH) > MIN_RERUNS)
        return false;
    *out = (struct large_search){.reruns = count_reruns(sim, tasks)};
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = begin_choosing(s);
    if (sim->status == STOW_OK)
        out->candidates = list_candidates(s, nodes, &out->suspects);
    run_undo(sim, trial);
    notes_rewind(sim->notes, sim->atoms, notes);
    struct drain_orders_def def = {s->drainer.plans_waves, out->reruns, s->answer_run_order,
                                   does_run_vary(s, tasks), answer};
    out->orders = sim->status == STOW_OK ? drain_orders_begin(sim, def) : NULL;
    if (!out->orders) {
        vec_free(&out->candidates);
        vec_free(&out->suspects);
    }
    return out->orders != NULL;
}

static void finish_large(struct search *s, struct large_search *large, struct drain_plan *out)
{
    if (s->drainer.plans_waves) {
        out->left_out = large->candidates;
        drain_large_waves(s->sim, large->orders, &out->left_out, &large->suspects, &out->batches);
    } else {
        drain_large_shrink(s->sim, large->orders, &large->candidates);
        must_push(&out->batches, (struct node_group){NULL, large->candidates});
    }
    vec_free(&large->suspects);
    drain_orders_end(large->orders);
    /* A plan that leaves out many nodes may be small enough to need more reruns. */
    if (count_reruns(s->sim, count_tasks(s->sim->cluster, out)) > large->reruns)
        repair_for_all_reruns(s, out);
}

static void search_small(struct search *s, const struct node_list *nodes, struct drain_plan *out)
{
    struct trial trial = begin_choosing(s);
    if (s->sim->status == STOW_OK)
        (s->drainer.plans_waves ? choose_waves : choose_removable_nodes)(s, nodes, out);
    run_undo(s->sim, trial);
    repair_for_all_reruns(s, out);
}

static struct search search_for(struct simulation *sim, bool waves)
{
    return (struct search){sim, {sim, waves, search_needs_reruns(sim) ? HARDEST_RERUN : 0}};
}

struct drain_plan drain_plan_search(struct simulation *sim, const struct node_list *nodes,
                                    bool as_waves)
{
    struct drain_plan out = {0};
    struct search s = search_for(sim, as_waves);
    struct large_search large;
    struct notes_mark notes = notes_mark(sim->notes);
    if (begin_large(&s, nodes, NULL, &large))
        finish_large(&s, &large, &out);
    else
        search_small(&s, nodes, &out);
    tidy(&out);
    notes_rewind(sim->notes, sim->atoms, notes);
    outcome_free(&s.drainer.outcome);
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
    struct outcome outcome = {0};
    struct removal_result result = drainer_simulate_batch(sim, batch, &outcome);
    outcome_free(&outcome);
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

static void simulate_left_out(struct simulation *sim, const struct drain_plan *plan,
                              struct wave_results *out)
{
    EACH_IN (i, &plan->left_out) {
        struct node_list alone = {&plan->left_out.at[i], 1};
        struct removal_result result = removal_simulate_and_undo(sim, &alone, DRAINED);
        result.name = sim->ops->node_name(sim, plan->left_out.at[i]);
        /* The node was left out because some order fails, perhaps only after the earlier waves. */
        if (result.view.verdict == VERDICT_YES && !search_needs_reruns(sim)) {
            simulate_wave(sim, &alone, out);
            removal_result_free(&result);
        } else {
            if (result.view.verdict == VERDICT_YES)
                view_mark_order_dependent(sim, &result.view);
            must_push(&out->stuck, result);
        }
    }
}

bool drain_plan_waves(struct simulation *sim, const struct node_list *nodes,
                      bool (*run)(void *context), void *context, struct wave_results *out)
{
    struct drain_plan plan = {0};
    struct search s = search_for(sim, true);
    struct large_search large;
    bool has_run;
    *out = (struct wave_results){0};
    /* If no plan could need more reruns than the search makes, its waves are final, and the answer
     * need not simulate them again. */
    if (count_reruns(sim, 0) == MIN_RERUNS && begin_large(&s, nodes, &out->waves, &large)) {
        has_run = run(context);
        large.candidates.count = has_run ? large.candidates.count : 0;
        finish_large(&s, &large, &plan);
        tidy(&plan);
    } else {
        plan = drain_plan_search(sim, nodes, true);
        has_run = run(context);
        for (size_t i = 0; has_run && i < plan.batches.count; i++)
            simulate_wave(sim, &plan.batches.at[i].nodes, out);
    }
    if (has_run)
        simulate_left_out(sim, &plan, out);
    outcome_free(&s.drainer.outcome);
    drain_plan_free(&plan);
    return has_run;
}
