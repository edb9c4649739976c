/* Implements drain_repair.h. Two steps depend on order: the run that places the pending tasks, and
 * then the drains. Each has numbered orders, of which 0 is the default and the others are reruns.
 */
#include "whatif/questions/drain_repair.h"

#include "base/util/clock.h"
#include "whatif/questions/drain_greedy.h"
#include "whatif/questions/drain_plain.h"

enum {
    /* A batch that fails drops 1/CUT_DIVISOR of its nodes, up to MAX_CUTS times, before its nodes
     * are chosen again. */
    CUT_DIVISOR = 32,
    MAX_CUTS = 2,
};

/* Drains a part of a batch that has failed, and returns that part. It first drops the nodes that
 * were chosen last. If that does not help, particular nodes are at fault, so it chooses again. */
static struct node_list drain_a_part(struct drain_search *s, const struct node_list *batch)
{
    struct node_list part = {0};
    node_list_add_all(&part, batch);
    for (int cut = 0; cut < MAX_CUTS && part.count > 1; cut++) {
        part.count -= 1 + part.count / CUT_DIVISOR;
        if (drainer_drain_and_restore(&s->drainer, &part))
            return part;
    }
    vec_free(&part);
    part = batch->count > 1 ? drain_greedy_batch(&s->drainer, batch) : part;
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

/* Moves the nodes that a batch has given up to later waves, unless it has given up all. */
static void put_elsewhere(struct drain_search *s, struct node_list *nodes, struct drain_plan *plan,
                          size_t batch)
{
    if (s->drainer.plans_waves && plan->batches.at[batch].nodes.count)
        postpone(s->sim, nodes, &plan->batches, batch + 1);
    else
        node_list_add_all(&plan->left_out, nodes);
}

/* Drains each batch in turn, and returns whether any had to give up nodes. */
static bool repair(struct drain_search *s, struct drain_plan *plan)
{
    struct node_group_list *all = &plan->batches;
    bool has_changed = false;
    for (size_t i = 0; i < all->count; i++) {
        struct node_list batch = all->at[i].nodes;
        if (!batch.count || drainer_drain_and_restore(&s->drainer, &batch))
            continue;
        struct node_list part = drain_a_part(s, &batch), rest = node_list_all_but(&batch, &part);
        all->at[i].nodes = part;
        put_elsewhere(s, &rest, plan, i);
        has_changed = true;
        vec_free(&batch);
        vec_free(&rest);
    }
    return has_changed;
}

/* Places the pending tasks in `run_order`, and then calls repair() with the drains in
 * `drain_order`. */
static bool repair_after_run(struct drain_search *s, size_t run_order, size_t drain_order,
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

size_t drain_rerun_count(const struct simulation *sim, size_t tasks)
{
    return search_needs_reruns(sim) ? rerun_count(sim, tasks, RERUNS_FOR_SEARCH) : 0;
}

bool drain_search_run_varies(const struct drain_search *s, size_t tasks)
{
    return s->run_places_tasks && run_rerun_count(s->sim, tasks, RERUNS_FOR_SEARCH);
}

/* Repairs the plan in every order of the drains, until a whole round changes nothing. If the run
 * depends on order too, it uses the order with the same number. On a small cluster, each order of
 * the drains is also tried after `answer_run_order`, as `drain` would try it. */
static void repair_for_all_reruns(struct drain_search *s, struct drain_plan *plan)
{
    struct simulation *sim = s->sim;
    double start = clock_seconds();
    size_t nodes = 0, tasks = count_tasks(sim->cluster, plan),
           reruns = drain_rerun_count(sim, tasks);
    EACH_IN (i, &plan->batches)
        nodes += plan->batches.at[i].nodes.count;
    bool run_varies = drain_search_run_varies(s, tasks);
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

/* Returns the index of the first batch that has nodes, or the number of batches. */
static size_t first_batch(const struct drain_plan *plan)
{
    size_t first = 0;
    while (first < plan->batches.count && !plan->batches.at[first].nodes.count)
        first++;
    return first;
}

/* Returns whether the first batch had to give up nodes, because a plain `drain` doubts it. */
static bool repair_for_plain_drain(struct drain_search *s, struct drain_plan *plan)
{
    size_t first = first_batch(plan);
    if (first == plan->batches.count || !search_needs_reruns(s->sim))
        return false;
    struct node_list *batch = &plan->batches.at[first].nodes, rest = {0};
    while (batch->count && !plain_drain_passes(s->sim, batch, s->answer_run_order))
        for (size_t cut = 1 + batch->count / CUT_DIVISOR; cut; cut--)
            must_push(&rest, batch->at[--batch->count]);
    bool has_changed = rest.count;
    put_elsewhere(s, &rest, plan, first);
    vec_free(&rest);
    return has_changed;
}

void drain_repair(struct drain_search *s, struct drain_plan *plan, size_t reruns_made)
{
    if (!reruns_made || drain_rerun_count(s->sim, count_tasks(s->sim->cluster, plan)) > reruns_made)
        repair_for_all_reruns(s, plan);
    while (repair_for_plain_drain(s, plan))
        repair_for_all_reruns(s, plan);
}
