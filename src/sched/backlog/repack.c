/* Chooses the nodes to repack, asks the solver, and carries out its packing. */
#include "sched/backlog/repack.h"

#include "base/util/must.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/planned_node.h"

#include <math.h>

enum {
    /* A larger cluster gets only this many of its nodes repacked, with a part of the budget. */
    MAX_REPACKED_NODES = 1024,
    LARGE_CLUSTER_DIVISOR = 32,
};

/* Returns the lanes whose nodes could take a task of the class if they were empty. */
static uint64_t could_host(const struct task_class *class, const struct node_block *block,
                           uint64_t lanes)
{
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        if (lanes && f->is_set)
            lanes = f->test(f, block, lanes);
        else if (lanes && f->is_request && f->resolvable_on)
            lanes = f->resolvable_on(f, block, lanes);
    }
    return lanes;
}

/* Returns whether moving tasks off one of the `vacatable` nodes could make room for the task. */
static bool has_hope(struct cluster *cluster, task_id task, const uint64_t *vacatable)
{
    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    for (node_id i = 0; i < cluster->block_count; i++)
        if (could_host(class, &(struct node_block){cluster, NULL, i * BLOCK_NODES, BLOCK_NODES},
                       vacatable[i]))
            return true;
    return false;
}

/* Lists the waiting tasks that have some hope. */
static struct backlog_tasks hopeful_tasks(struct cluster *cluster,
                                          const struct backlog_tasks *tasks)
{
    struct backlog_tasks out = {0};
    uint64_t *vacatable = must_array(cluster->block_count, uint64_t);
    const struct spec *spec = NULL;
    bool is_hopeful = false;
    EACH_OF (const struct backlog_task, t, tasks->at, tasks->count)
        if (t->node != NO_NODE && !t->stays && !cluster->nodes[t->node].hold_count)
            bits_add(vacatable, t->node);
    for (size_t i = 0; i < tasks->count && tasks->at[i].node == NO_NODE; i++) {
        if (task_spec(cluster, tasks->at[i].task) != spec)
            is_hopeful = has_hope(cluster, tasks->at[i].task, vacatable);
        spec = task_spec(cluster, tasks->at[i].task);
        if (is_hopeful)
            must_push(&out, tasks->at[i]);
    }
    free(vacatable);
    return out;
}

struct ranked_node {
    double promise;
    node_id node;
};

static int most_promising_first(const void *left, const void *right)
{
    const struct ranked_node *a = left, *b = right;
    return a->promise != b->promise ? ORDER(b->promise, a->promise) : ORDER(a->node, b->node);
}

/* Returns the set of nodes to repack. In a large cluster, they are those that could host the task,
 * and that have the most of what it requests. */
static uint64_t *nodes_to_repack(struct cluster *cluster, task_id task)
{
    VEC(struct ranked_node) ranked = {0};
    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    const struct amount *requests = class->spec->requests;
    for (node_id i = 0; i < cluster->block_count; i++) {
        struct node_block block = {cluster, NULL, i * BLOCK_NODES, BLOCK_NODES};
        uint64_t hosts = could_host(class, &block, cluster->present[i]);
        EACH_BIT (lane, cluster->present[i]) {
            node_id node = block_node(&block, lane);
            double promise = hosts & BIT(lane) ? MAX_RESOURCES : 0;
            EACH_AMOUNT (r, requests) {
                const struct resource *resource = cluster->resources.at[requests[r].resource];
                double room = (double)resource->capacity[node] - (double)resource->used[node];
                promise += requests[r].value ? fmin(1, room / (double)requests[r].value) : 0;
            }
            if (!cluster->nodes[node].hold_count)
                must_push(&ranked, (struct ranked_node){promise, node});
        }
    }
    vec_sort(&ranked, most_promising_first);
    uint64_t *nodes = must_array(cluster->block_count, uint64_t);
    for (size_t i = 0; i < ranked.count && i < MAX_REPACKED_NODES; i++)
        bits_add(nodes, ranked.at[i].node);
    vec_free(&ranked);
    return nodes;
}

static int by_node(const void *left, const void *right)
{
    const struct backlog_task *a = left, *b = right;
    return a->node != b->node ? ORDER(a->node, b->node) : ORDER(a->task, b->task);
}

/* Gives a set's tasks the nodes in `places`, which are sorted. A task keeps its node if it can, and
 * the others that were placed come before those that wait. */
static void assign_places(const struct task_set *set, struct backlog_tasks *places,
                          struct backlog_tasks *moves, struct backlog_tasks *arrivals)
{
    struct backlog_tasks placed = {0}, homeless = {0};
    EACH_OF (const struct backlog_task, t, set->tasks.at, set->tasks.count)
        if (t->node != NO_NODE)
            must_push(&placed, *t);
    vec_sort(&placed, by_node);
    size_t next = 0;
    EACH_OF (const struct backlog_task, t, placed.at, placed.count) {
        while (next < places->count && places->at[next].node < t->node)
            next++;
        if (next < places->count && places->at[next].node == t->node)
            places->at[next++].stays = true;
        else
            must_push(&homeless, *t);
    }
    EACH_OF (const struct backlog_task, t, set->tasks.at, set->tasks.count)
        if (t->node == NO_NODE)
            must_push(&homeless, *t);
    next = 0;
    EACH_OF (const struct backlog_task, t, homeless.at, homeless.count) {
        while (next < places->count && places->at[next].stays)
            next++;
        struct backlog_task move = {t->task,
                                    next < places->count ? places->at[next++].node : NO_NODE};
        if (t->node != NO_NODE)
            must_push(moves, move);
        else if (move.node != NO_NODE)
            must_push(arrivals, move);
    }
    vec_free(&placed);
    vec_free(&homeless);
}

/* Turns a packing into moves of placed tasks, and nodes for waiting tasks. */
static void list_moves(const struct backlog *b, const struct packed_bins *bins,
                       struct backlog_tasks *moves, struct backlog_tasks *arrivals)
{
    struct backlog_tasks *places = must_array(b->sets.count, struct backlog_tasks);
    size_t *used = must_array(b->offers.count, size_t);
    EACH_OF (const struct packed_bin, bin, bins->at, bins->count) {
        node_id node = b->offers.at[bin->type].at[used[bin->type]++].node;
        EACH_OF (const struct item_count, item, bin->items.at, bin->items.count)
            for (size_t n = 0; n < item->count; n++)
                must_push(&places[item->class], (struct backlog_task){NO_TASK, node});
    }
    EACH_IN (s, &b->sets) {
        vec_sort(&places[s], by_node);
        assign_places(&b->sets.at[s], &places[s], moves, arrivals);
        vec_free(&places[s]);
    }
    free(places);
    free(used);
}

/* Returns whether the engine accepts every move. Some rules, such as a spread, accept a move only
 * after others have been made, so those that fail are tried again. */
static bool make_moves(struct cluster *cluster, struct backlog_tasks *moves)
{
    EACH_IN (i, moves) {
        if (moves->at[i].node == NO_NODE)
            return false;
        must_succeed(task_unbind(cluster, moves->at[i].task));
    }
    for (size_t before = 0; moves->count && moves->count != before;) {
        before = moves->count;
        moves->count = 0;
        for (size_t i = 0; i < before; i++) {
            struct backlog_task move = moves->at[i];
            struct task_class *class;
            bool fits;
            must_succeed(task_class_of(cluster, move.task, &class));
            must_succeed(fits_with_holds(cluster, class, move.task, move.node, &fits));
            stow_status status = fits ? task_assign(cluster, move.task, move.node) : STOW_ERANGE;
            must_have_memory(status != STOW_ENOMEM);
            if (status != STOW_OK)
                moves->at[moves->count++] = move;
        }
    }
    return !moves->count;
}

/* Solves the problem on the chosen nodes, and leaves the cluster as it was. */
static void find_moves(struct cluster *cluster, const struct backlog_tasks *tasks,
                       const uint64_t *nodes, int64_t most_work, struct backlog_tasks *moves,
                       struct backlog_tasks *arrivals)
{
    struct backlog backlog = {cluster};
    struct transaction lifted = transaction_begin(cluster);
    /* Tasks that are all alike fit as well one at a time. */
    if (backlog_lift(&backlog, tasks) && backlog.sets.count > 1) {
        struct node_offers offers = {0};
        struct binpack_result result;
        for (node_id i = 0; i < cluster->block_count; i++)
            EACH_BIT (lane, nodes[i])
                must_push(&offers, (struct node_offer){i * BLOCK_NODES + (node_id)lane});
        backlog_describe(&backlog, &offers);
        backlog.problem.work = backlog_work(&backlog, most_work);
        must_succeed(binpack_solve(&backlog.problem, &result));
        list_moves(&backlog, &result.bins, moves, arrivals);
        binpack_result_free(&result);
        vec_free(&offers);
    }
    transaction_rollback(cluster, lifted);
    backlog_free(&backlog);
}

bool repack_for_waiting(struct cluster *cluster, const struct backlog_tasks *tasks,
                        int64_t most_work, struct map *planned)
{
    struct backlog_tasks chosen = hopeful_tasks(cluster, tasks), moves = {0}, arrivals = {0};
    if (!chosen.count)
        return false;
    uint64_t *nodes = nodes_to_repack(cluster, chosen.at[0].task);
    EACH_OF (const struct backlog_task, t, tasks->at, tasks->count)
        if (t->node != NO_NODE)
            must_push(&chosen, (struct backlog_task){t->task, t->node,
                                                     t->stays || !bits_has(nodes, t->node)});
    most_work /= cluster->node_count > MAX_REPACKED_NODES ? LARGE_CLUSTER_DIVISOR : 1;
    find_moves(cluster, &chosen, nodes, most_work, &moves, &arrivals);
    struct transaction moved = transaction_begin(cluster);
    bool has_room = arrivals.count && make_moves(cluster, &moves);
    if (has_room)
        transaction_commit(cluster);
    else
        transaction_rollback(cluster, moved);
    for (size_t i = 0; has_room && i < arrivals.count; i++)
        must_succeed(planned_node_set(cluster, planned, arrivals.at[i].task, arrivals.at[i].node));
    free(nodes);
    vec_free(&chosen);
    vec_free(&moves);
    vec_free(&arrivals);
    return has_room;
}
