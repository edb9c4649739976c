/* Implements drain_greedy.h. */
#include "whatif/questions/drain_greedy.h"

enum {
    /* A batch stops trying more nodes once failed attempts have moved WASTED_MOVES tasks, plus
     * WASTED_MOVES_PER_TASK for each task in the batch. */
    WASTED_MOVES = 20000,
    WASTED_MOVES_PER_TASK = 4,
    GROWTH_DIVISOR = 128, /* a batch grows by at least its size divided by this */
    /* With up to FEW_NODES candidates, this many random orders of them are tried too. */
    SHUFFLES = 8,
};

/* The candidates are added in strides that double for as long as they succeed. */
struct node_list drain_greedy_batch(struct drainer *d, const struct node_list *candidates)
{
    struct node_list chosen = {0};
    size_t stride = 1, wasted = 0, max_wasted = WASTED_MOVES;
    for (size_t at = 0; at < candidates->count && wasted < max_wasted;) {
        stride = stride < candidates->count - at ? stride : candidates->count - at;
        for (size_t i = 0; i < stride; i++)
            must_push(&chosen, candidates->at[at + i]);
        size_t work = nodes_count_tasks(d->sim->cluster, &chosen);
        if (drainer_can_drain(d, &chosen)) {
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

void nodes_split_off_undrainable(struct drainer *d, struct node_list *nodes,
                                 struct node_list *undrainable)
{
    size_t kept = 0;
    EACH_IN (i, nodes) {
        if (drainer_can_drain(d, &(struct node_list){&nodes->at[i], 1}))
            nodes->at[kept++] = nodes->at[i];
        else
            must_push(undrainable, nodes->at[i]);
    }
    nodes->count = kept;
}

/* Tries to make one more wave, and returns whether it did. The wave's nodes are taken out of
 * `left`. */
static bool add_wave(struct drainer *d, struct node_list *left, struct node_group_list *waves)
{
    struct node_list candidates = nodes_within_budgets(d->sim, left),
                     wave = drain_greedy_batch(d, &candidates);
    bool is_made = wave.count && drainer_drain_and_restore(d, &wave);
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

/* As in bin packing, the largest nodes go first. */
void drain_greedy_waves(struct drainer *d, const struct node_list *nodes, struct drain_plan *out)
{
    struct node_list *left = &out->left_out, undrainable = {0};
    node_list_add_all(left, nodes);
    /* Each wave moves tasks, so a node that could not be drained before may be drainable now. */
    for (size_t before = SIZE_MAX; left->count && out->batches.count != before;) {
        before = out->batches.count;
        node_list_sort(d->sim->cluster, left, LARGEST_FIRST);
        nodes_split_off_undrainable(d, left, &undrainable);
        while (left->count && add_wave(d, left, &out->batches))
            continue;
        node_list_add_all(left, &undrainable);
        undrainable.count = 0;
    }
    vec_free(&undrainable);
}

/* Returns whether the node may go, and has no task that a drain would lose. */
static bool is_removable(struct simulation *sim, node_id node)
{
    EACH_TASK_ON (task, sim->cluster, node)
        if (sim->ops->removal->impact_on(sim, task, DRAINED).kind == IMPACT_LOST)
            return false;
    return !removal_why_node_is_kept(sim, node);
}

struct node_list nodes_removable(struct simulation *sim, const struct node_list *nodes)
{
    struct node_list removable = {0};
    EACH_IN (i, nodes)
        if (is_removable(sim, nodes->at[i]))
            must_push(&removable, nodes->at[i]);
    return removable;
}

/* A loss may be survived only once several nodes are gone, as when their tasks then spread out. So
 * this takes all the nodes that could go, and keeps the last ones back until the losses are
 * survived. It gives up at `enough` nodes, and then returns none. */
static struct node_list batch_from_the_top(struct drainer *d, const struct node_list *candidates,
                                           size_t enough)
{
    struct survival *survival = d->survival;
    d->survival = NULL;
    struct node_list chosen = drain_greedy_batch(d, candidates);
    d->survival = survival;
    while (chosen.count > enough && !drainer_can_drain(d, &chosen))
        chosen.count -= 1 + chosen.count / FEW_NODES;
    chosen.count = chosen.count > enough ? chosen.count : 0;
    return chosen;
}

static struct node_list choose_removal(struct drainer *d, const struct node_list *candidates)
{
    struct node_list chosen = drain_greedy_batch(d, candidates);
    if (!d->survival || chosen.count == candidates->count)
        return chosen;
    struct node_list more = batch_from_the_top(d, candidates, chosen.count);
    bool is_better = more.count;
    vec_free(is_better ? &chosen : &more);
    return is_better ? more : chosen;
}

void drain_greedy_consolidation(struct drainer *d, const struct node_list *nodes,
                                struct drain_plan *out)
{
    struct simulation *sim = d->sim;
    struct node_list candidates = nodes_removable(sim, nodes), undrainable = {0}, best = {0};
    struct survival *survival = d->survival;
    d->survival = NULL;
    nodes_split_off_undrainable(d, &candidates, &undrainable);
    d->survival = survival;
    unsigned last = candidates.count <= FEW_NODES ? SHUFFLED + SHUFFLES - 1 : EMPTIEST_FIRST;
    for (unsigned order = last; order >= SMALLEST_FIRST; order--) {
        node_list_sort(sim->cluster, &candidates, order);
        struct node_list chosen = choose_removal(d, &candidates);
        bool is_better =
            chosen.count > best.count || (chosen.count == best.count && order >= EMPTIEST_FIRST);
        vec_free(is_better ? &best : &chosen);
        best = is_better ? chosen : best;
    }
    must_push(&out->batches, (struct node_group){NULL, best});
    vec_free(&candidates);
    vec_free(&undrainable);
}
