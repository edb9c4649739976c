/* Implements the search for moves. For each probe that fits nowhere, it finds the node from which
 * the fewest tasks must move. */
#include "whatif/questions/relocation.h"

#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/hold.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/weighted_id.h"

enum {
    MAX_PROBES = 256,
    MAX_NODES_TRIED = 32,
};

struct search {
    struct simulation *sim;
    struct cluster *cluster;
    task_id probe;
    /* A task with this arrival number or a later one is a probe or has moved, and may not move. */
    uint64_t first_arrival;
    struct relocations found;
    /* The tasks that choose_tasks() chose to move. */
    VEC(struct weighted_id) tasks;
};

/* Looks at the resources that the probe lacks on the node. Returns how much is lacking, or if
 * `task` is not NO_TASK, how much that task uses. Both are summed as fractions of the probe's
 * requests. */
static double weigh(const struct search *s, node_id node, task_id task)
{
    const struct amount *requests = task_spec(s->cluster, s->probe)->requests;
    double sum = 0;
    EACH_AMOUNT (r, requests) {
        const struct resource *resource = s->cluster->resources.at[requests[r].resource];
        double lack =
            (double)requests[r].value - (double)(resource->capacity[node] - resource->used[node]);
        if (lack > 0 && requests[r].value)
            sum +=
                (task == NO_TASK ? lack : (double)task_amount(s->cluster, task, resource->number)) /
                (double)requests[r].value;
    }
    return sum;
}

static bool fits(struct simulation *sim, task_id task, node_id node)
{
    bool is_feasible;
    must_succeed(
        fits_with_holds(sim->cluster, simulation_task_class(sim, task), task, node, &is_feasible));
    return is_feasible;
}

static bool is_movable(struct search *s, task_id task)
{
    for (size_t i = 0; i < s->found.count; i++)
        if (s->found.at[i].task == task)
            return false;
    return task_at(s->cluster, task)->arrival < s->first_arrival &&
           s->sim->ops->fixes->can_move(s->sim, task);
}

/* Chooses the tasks to move off a node, and returns whether that makes room. It takes all the
 * movable tasks off, and then puts each back if the probe still fits. It puts the smallest back
 * first, so that a few large tasks move, or with `keeps_large` the largest, so that more but
 * smaller tasks move. The tasks to move are left in `tasks`, the largest first. */
static bool choose_tasks(struct search *s, node_id node, bool keeps_large)
{
    s->tasks.count = 0;
    EACH_TASK_ON (task, s->cluster, node)
        if (is_movable(s, task))
            must_push(&s->tasks,
                      (struct weighted_id){(keeps_large ? -1 : 1) * weigh(s, node, task), task});
    vec_sort(&s->tasks, lightest_first);
    struct trial trial = trial_begin(s->sim);
    const void **grants = must_array(s->tasks.count, const void *);
    EACH_IN (i, &s->tasks) {
        grants[i] = task_grants(s->cluster, s->tasks.at[i].id);
        must_succeed(task_unbind(s->cluster, s->tasks.at[i].id));
    }
    bool helps = fits(s->sim, s->probe, node);
    size_t needed = 0;
    for (size_t i = 0; helps && i < s->tasks.count; i++) {
        struct weighted_id task = s->tasks.at[i];
        must_succeed(task_bind(s->cluster, task.id, node, grants[i]));
        if (fits(s->sim, s->probe, node))
            continue;
        must_succeed(task_unbind(s->cluster, task.id));
        s->tasks.at[needed++] =
            (struct weighted_id){keeps_large ? task.weight : -task.weight, task.id};
    }
    s->tasks.count = needed;
    vec_sort(&s->tasks, lightest_first);
    trial_undo(s->sim, trial);
    free(grants);
    return needed && s->found.count + needed <= MAX_MOVES;
}

/* Puts the probe on the node and the chosen tasks on other nodes, and records their moves. Returns
 * false if some task cannot move. */
static bool swap_in(struct search *s, node_id node)
{
    struct simulation *sim = s->sim;
    task_id moving[MAX_MOVES];
    EACH_IN (i, &s->tasks) {
        /* An earlier move may have used up the task's disruption budget. */
        if (!sim->ops->fixes->can_move(sim, s->tasks.at[i].id))
            return false;
        moving[i] = sim->ops->fixes->start_move(sim, s->tasks.at[i].id);
    }
    must_succeed(task_assign(s->cluster, s->probe, node));
    EACH_IN (i, &s->tasks) {
        node_id to;
        must_succeed(choose_node(s->cluster, moving[i], &to));
        if (to == NO_NODE)
            return false;
        sim->ops->fixes->finish_move(sim, moving[i], to);
        s->found.at[s->found.count++] = (struct relocation){s->tasks.at[i].id, node, to};
    }
    return true;
}

/* Makes room for the probe with the fewest moves. Each node is two options, one for each value of
 * `keeps_large`. */
static bool make_room(struct search *s)
{
    uint64_t *resolvable = must_array(s->cluster->block_count, uint64_t);
    must_succeed(diagnose_nodes(s->cluster, simulation_task_class(s->sim, s->probe), s->probe, NULL,
                                resolvable));
    VEC(struct weighted_id) nodes = {0};
    EACH_NODE (node, s->cluster) {
        if (bits_has(resolvable, node))
            must_push(&nodes, (struct weighted_id){weigh(s, node, NO_TASK), node});
    }
    vec_sort(&nodes, lightest_first);
    size_t before = s->found.count, fewest = SIZE_MAX, best = 0;
    for (size_t option = 0; option / 2 < nodes.count && option / 2 < MAX_NODES_TRIED && fewest > 1;
         option++) {
        if (!choose_tasks(s, nodes.at[option / 2].id, option % 2) || s->tasks.count >= fewest)
            continue;
        struct trial trial = trial_begin(s->sim);
        if (swap_in(s, nodes.at[option / 2].id)) {
            fewest = s->tasks.count;
            best = option;
        }
        trial_undo(s->sim, trial);
        s->found.count = before;
    }
    bool is_made = fewest != SIZE_MAX && choose_tasks(s, nodes.at[best / 2].id, best % 2) &&
                   swap_in(s, nodes.at[best / 2].id);
    vec_free(&nodes);
    free(resolvable);
    return is_made;
}

struct relocations relocations_find(struct simulation *sim, size_t probes)
{
    struct search s = {sim, sim->cluster, .first_arrival = sim->cluster->arrivals};
    struct trial trial = trial_begin(sim);
    bool is_possible = probes <= MAX_PROBES && sim->cluster->node_count;
    for (size_t i = 0; is_possible && i < probes; i++) {
        node_id node;
        s.probe = sim->ops->fixes->add_probe(sim);
        must_succeed(choose_node(s.cluster, s.probe, &node));
        if (node != NO_NODE)
            must_succeed(task_assign(s.cluster, s.probe, node));
        else
            is_possible = make_room(&s);
    }
    trial_undo(sim, trial);
    vec_free(&s.tasks);
    return is_possible ? s.found : (struct relocations){0};
}

bool relocations_apply(struct simulation *sim, const struct relocations *moves)
{
    task_id moving[MAX_MOVES];
    EACH_IN (i, moves)
        moving[i] = sim->ops->fixes->start_move(sim, moves->at[i].task);
    EACH_IN (i, moves) {
        if (!fits(sim, moving[i], moves->at[i].to))
            return false;
        sim->ops->fixes->finish_move(sim, moving[i], moves->at[i].to);
    }
    return true;
}
