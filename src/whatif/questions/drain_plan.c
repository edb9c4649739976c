/* Implements drain_plan.h, by choosing the search that suits the cluster. Few nodes get hundreds of
 * orders, so a plan is chosen in one (drain_greedy.h), and then repaired (drain_repair.h). Many
 * nodes get only a few orders, and each batch is checked in all as it is chosen (drain_large.h). */
#include "whatif/questions/drain_plan.h"

#include "whatif/questions/drain_estimate.h"
#include "whatif/questions/drain_greedy.h"
#include "whatif/questions/drain_large.h"
#include "whatif/questions/drain_repair.h"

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

/* Makes the run that the answer will make, in a trial that the caller undoes. */
static struct trial begin_choosing(struct drain_search *s)
{
    struct trial trial = trial_begin(s->sim);
    s->answer_run_order = run_before_question(s->sim, &s->drainer.outcome);
    s->run_places_tasks = s->drainer.outcome.placed.count;
    if (s->sim->status == STOW_OK)
        s->sim->ops->removal->prepare(s->sim, DRAINED);
    return trial;
}

/* Lists the nodes for drain_large.h, with the best first. For waves, it also finds `suspects`. */
static struct node_list list_candidates(struct drain_search *s, const struct node_list *nodes,
                                        struct node_list *suspects)
{
    struct simulation *sim = s->sim;
    struct node_list all = {0}, candidates = {0};
    if (s->drainer.plans_waves) {
        node_list_add_all(&candidates, nodes);
        node_list_sort(sim->cluster, &candidates, LARGEST_FIRST);
        node_list_add_all(&all, &candidates);
        nodes_split_off_undrainable(&s->drainer, &all, suspects);
    } else {
        all = nodes_removable(sim, nodes);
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
static bool begin_large(struct drain_search *s, const struct node_list *nodes,
                        struct removal_result_list *answer, struct large_search *out)
{
    struct simulation *sim = s->sim;
    size_t tasks = nodes_count_tasks(sim->cluster, nodes);
    if (nodes->count <= FEW_NODES || rerun_count(sim, tasks, RERUNS_FOR_SEARCH) > MIN_RERUNS)
        return false;
    *out = (struct large_search){.reruns = drain_rerun_count(sim, tasks)};
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = begin_choosing(s);
    if (sim->status == STOW_OK)
        out->candidates = list_candidates(s, nodes, &out->suspects);
    run_undo(sim, trial);
    notes_rewind(sim->notes, sim->atoms, notes);
    struct drain_orders_def def = {s->drainer.plans_waves, out->reruns, s->answer_run_order,
                                   drain_search_run_varies(s, tasks), answer};
    out->orders = sim->status == STOW_OK ? drain_orders_begin(sim, def) : NULL;
    if (!out->orders) {
        vec_free(&out->candidates);
        vec_free(&out->suspects);
    }
    return out->orders != NULL;
}

static void finish_large(struct drain_search *s, struct large_search *large, struct drain_plan *out)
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
    /* A plan that leaves out many nodes, or its first batch, may be small enough to need more
     * reruns. */
    if (drain_rerun_count(s->sim, 0) > large->reruns)
        drain_repair(s, out, large->reruns);
}

static void search_small(struct drain_search *s, const struct node_list *nodes,
                         struct drain_plan *out)
{
    struct trial trial = begin_choosing(s);
    if (s->sim->status == STOW_OK)
        (s->drainer.plans_waves ? drain_greedy_waves : drain_greedy_consolidation)(&s->drainer,
                                                                                   nodes, out);
    run_undo(s->sim, trial);
    drain_repair(s, out, 0);
}

static struct drain_search search_for(struct simulation *sim, bool waves)
{
    return (struct drain_search){sim, {sim, waves, search_needs_reruns(sim) ? HARDEST_RERUN : 0}};
}

/* Keeps a part of a large consolidation, after which the other nodes survive the losses. Trying
 * each loss at every step of the large search would take too long. */
static void keep_survivable(struct drain_search *s, struct survival *survival,
                            struct drain_plan *plan)
{
    struct simulation *sim = s->sim;
    struct node_list *batch = &plan->batches.at->nodes;
    outcome_free(&s->drainer.outcome);
    *s = search_for(sim, false);
    s->drainer.survival = survival;
    struct trial trial = begin_choosing(s);
    node_list_sort(sim->cluster, batch, EMPTIEST_FIRST);
    struct node_list kept = drain_greedy_batch(&s->drainer, batch);
    run_undo(sim, trial);
    vec_free(batch);
    *batch = kept;
    drain_repair(s, plan, 0);
}

struct drain_plan drain_plan_search(struct simulation *sim, const struct node_list *nodes,
                                    bool as_waves, struct survival *survival)
{
    struct drain_plan out = {0};
    struct drain_search s = search_for(sim, as_waves);
    struct large_search large;
    struct notes_mark notes = notes_mark(sim->notes);
    if (begin_large(&s, nodes, NULL, &large)) {
        finish_large(&s, &large, &out);
        if (survival)
            keep_survivable(&s, survival, &out);
    } else {
        s.drainer.survival = survival;
        search_small(&s, nodes, &out);
    }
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

/* Returns whether new nodes alone could take the node's tasks. It then does not matter how the
 * earlier waves have filled the other nodes. */
static bool drains_onto_new_nodes(struct simulation *sim, const struct node_list *alone)
{
    if (!sim->adds_nodes)
        return false;
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    EACH_NODE (node, sim->cluster)
        must_succeed(node_set_disabled(sim->cluster, node, true));
    struct removal_result result = removal_simulate_and_undo(sim, alone, DRAINED);
    bool drains = result.view.verdict == VERDICT_YES;
    removal_result_free(&result);
    removal_undo_case(sim, trial);
    notes_discard(sim->notes, sim->atoms, notes);
    return drains;
}

static void simulate_left_out(struct simulation *sim, const struct drain_plan *plan,
                              struct wave_results *out)
{
    EACH_IN (i, &plan->left_out) {
        struct node_list alone = {&plan->left_out.at[i], 1};
        struct removal_result result = removal_simulate_and_undo(sim, &alone, DRAINED);
        result.name = sim->ops->node_name(sim, plan->left_out.at[i]);
        /* The node was left out because some order fails, perhaps only after the earlier waves. */
        if (result.view.verdict == VERDICT_YES &&
            (!search_needs_reruns(sim) || drains_onto_new_nodes(sim, &alone))) {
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
    struct drain_search s = search_for(sim, true);
    struct large_search large;
    bool has_run, adds_nodes = sim->adds_nodes;
    *out = (struct wave_results){0};
    sim->adds_nodes = false; /* or one wave would take every node */
    /* If no plan could need more reruns than the search makes, its waves are final, and the answer
     * need not simulate them again. */
    if (drain_rerun_count(sim, 0) == MIN_RERUNS && begin_large(&s, nodes, &out->waves, &large)) {
        has_run = run(context);
        large.candidates.count = has_run ? large.candidates.count : 0;
        finish_large(&s, &large, &plan);
        tidy(&plan);
    } else {
        plan = drain_plan_search(sim, nodes, true, NULL);
        has_run = run(context);
        for (size_t i = 0; has_run && i < plan.batches.count; i++)
            simulate_wave(sim, &plan.batches.at[i].nodes, out);
    }
    sim->adds_nodes = adds_nodes;
    if (has_run)
        simulate_left_out(sim, &plan, out);
    outcome_free(&s.drainer.outcome);
    drain_plan_free(&plan);
    return has_run;
}
