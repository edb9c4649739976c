/* Implements the lower bound by comparing what the tasks request with what the existing nodes have
 * free, both for each resource and in whole tasks of each spec. */
#include "whatif/questions/size_bound.h"

#include "whatif/questions/availability.h"
#include "whatif/questions/feasibility.h"

#include <math.h>

struct size_bound size_bound_begin(struct simulation *sim, const struct size_goal *goal)
{
    struct cluster *cluster = sim->cluster;
    struct outcome outcome = {0};
    struct node_list samples = {0};
    struct trial trial = trial_begin(sim);
    EACH_IN (t, &goal->types) {
        struct new_node node = {&goal->types.at[t], atom_format(sim->atoms, "a sample %zu", t)};
        must_push(&samples, sim->ops->new_nodes->add_node(sim, &node));
    }
    sim->ops->run->place_all(sim, &outcome);
    struct device_columns devices = device_columns_find(cluster);
    size_t count = cluster->resources.count, columns = count + devices.count;
    struct size_bound bound = {sim,     goal,    count,
                               columns, devices, must_array(samples.count * columns, int64_t)};
    EACH_IN (t, &samples) {
        node_id node = samples.at[t];
        for (size_t r = 0; r < columns; r++)
            bound.free_capacity[t * columns + r] =
                r < count ? cluster->resources.at[r]->capacity[node] -
                                node_overhead(sim, node, (int64_t)r)
                          : device_column_room(cluster, devices.at[r - count], node, true);
    }
    trial_undo(sim, trial);
    vec_free(&samples);
    outcome_free(&outcome);
    return bound;
}

static int64_t free_capacity_of(const struct size_bound *b, size_t type, int64_t resource)
{
    return (size_t)resource < b->resource_count
               ? b->free_capacity[type * b->column_count + (size_t)resource]
               : 0;
}

/* Raises the bound to what it takes to meet `need`. `supply` says how much of the need one node of
 * each type meets. */
static void raise_by(struct size_bound *b, wide need, const int64_t *supply)
{
    int64_t most = 0;
    double lowest_unit_price = INFINITY, cheapest = INFINITY;
    EACH_IN (t, &b->goal->types) {
        double price = b->goal->types.at[t].price;
        if (supply[t] <= 0)
            continue;
        most = supply[t] > most ? supply[t] : most;
        lowest_unit_price = fmin(lowest_unit_price, price / (double)supply[t]);
        cheapest = fmin(cheapest, price);
    }
    if (need <= 0 || !most)
        return;
    size_t nodes = (size_t)((need + most - 1) / most);
    b->nodes = nodes > b->nodes ? nodes : b->nodes;
    b->price = fmax(b->price, fmax(lowest_unit_price * (double)need, cheapest * (double)nodes));
}

static void raise_by_amounts(struct size_bound *b, const wide *needs)
{
    int64_t *supply = must_array(b->goal->types.count, int64_t);
    for (size_t r = 0; r < b->column_count; r++) {
        EACH_IN (t, &b->goal->types)
            supply[t] = b->free_capacity[t * b->column_count + r];
        raise_by(b, needs[r], supply);
    }
    free(supply);
}

static void count_task(const struct size_bound *b, task_id task, wide *needs)
{
    const struct amount *requests = task_spec(b->sim->cluster, task)->requests;
    EACH_AMOUNT (r, requests)
        if ((size_t)requests[r].resource < b->resource_count)
            needs[requests[r].resource] += requests[r].value;
    EACH_IN (i, &b->devices)
        needs[b->resource_count + i] +=
            device_column_need(b->sim->cluster, b->devices.at[i], task_spec(b->sim->cluster, task));
}

/* Subtracts the node's free capacity from `needs` if `sign` is 1, or adds it back if `sign` is
 * -1. */
static void subtract_free_capacity(const struct size_bound *b, node_id node, wide *needs, int sign)
{
    for (size_t r = 0; r < b->resource_count; r++) {
        const struct resource *resource = b->sim->cluster->resources.at[r];
        if (resource->capacity[node] > resource->used[node])
            needs[r] -= (wide)sign * (resource->capacity[node] - resource->used[node]);
    }
    EACH_IN (i, &b->devices)
        needs[b->resource_count + i] -=
            (wide)sign * device_column_room(b->sim->cluster, b->devices.at[i], node, false);
}

/* Returns how many tasks of this spec fit on `node`, or on a new node of the type if `node`
 * is NO_NODE. */
static int64_t slots(const struct size_bound *b, const struct spec *spec, node_id node, size_t type)
{
    const struct amount *requests = spec->requests;
    int64_t least = INT32_MAX;
    EACH_IN (i, &b->devices) {
        int64_t need = device_column_need(b->sim->cluster, b->devices.at[i], spec);
        if (!need)
            continue;
        int64_t room = node == NO_NODE
                           ? b->free_capacity[type * b->column_count + b->resource_count + i]
                           : device_column_room(b->sim->cluster, b->devices.at[i], node, false);
        least = room / need < least ? room / need : least;
    }
    EACH_AMOUNT (r, requests) {
        const struct resource *resource = b->sim->cluster->resources.at[requests[r].resource];
        int64_t room = node == NO_NODE ? free_capacity_of(b, type, requests[r].resource)
                                       : resource->capacity[node] - resource->used[node];
        if (requests[r].value && room / requests[r].value < least)
            least = room > 0 ? room / requests[r].value : 0;
    }
    return least;
}

/* Raises the bound to what `count` copies of the task need. Adds the existing nodes that they could
 * use to `usable`. */
static void raise_by_slots(struct size_bound *b, task_id task, wide count, const uint64_t *old,
                           uint64_t *usable)
{
    struct cluster *cluster = b->sim->cluster;
    const struct task_class *class = simulation_task_class(b->sim, task);
    /* Preemption could move other tasks to any node. */
    if (cluster->lowest_priority < class->spec->priority) {
        memcpy(usable, old, cluster->block_count * sizeof *old);
        return;
    }
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, statically_allowed_nodes(cluster, class, block) & old[block]) {
            int64_t copies = slots(b, class->spec, block * BLOCK_NODES + (node_id)lane, 0);
            usable[block] |= copies ? BIT(lane) : 0;
            count -= copies;
        }
    }
    int64_t *supply = must_array(b->goal->types.count, int64_t);
    EACH_IN (t, &b->goal->types)
        supply[t] = slots(b, class->spec, NO_NODE, t);
    raise_by(b, count, supply);
    free(supply);
}

/* Returns a bit set of the nodes that were not added. The caller frees it. */
static uint64_t *old_nodes(const struct cluster *cluster, const struct node_list *added)
{
    uint64_t *old = must_array(cluster->block_count, uint64_t);
    memcpy(old, cluster->present, cluster->block_count * sizeof *old);
    EACH_IN (i, added)
        bits_remove(old, added->at[i]);
    return old;
}

void size_bound_raise_for_run(struct size_bound *b, const struct outcome *outcome,
                              const struct node_list *added)
{
    struct simulation *sim = b->sim;
    struct cluster *cluster = sim->cluster;
    uint64_t *old = old_nodes(cluster, added), *usable = must_array(cluster->block_count, uint64_t);
    wide *needs = must_array(b->column_count, wide);
    struct map counts = {0};
    VEC(task_id) firsts = {0};
    struct trial trial = trial_begin(sim);
    EACH_IN (i, &outcome->placed) {
        task_id task = outcome->placed.at[i];
        if (sim->ops->removal->impact_on(sim, task, DELETED).kind == IMPACT_PINNED)
            continue;
        must_succeed(task_unbind(cluster, task));
        if (!selection_has_task(sim, task))
            continue;
        count_task(b, task, needs);
        if (!must_slot(&counts, task_spec(cluster, task))->number++)
            must_push(&firsts, task);
    }
    EACH_IN (i, &firsts)
        raise_by_slots(b, firsts.at[i],
                       must_slot(&counts, task_spec(cluster, firsts.at[i]))->number, old, usable);
    EACH_NODE (node, cluster) {
        if (bits_has(usable, node))
            subtract_free_capacity(b, node, needs, 1);
    }
    raise_by_amounts(b, needs);
    trial_undo(sim, trial);
    map_free(&counts);
    vec_free(&firsts);
    free(needs);
    free(usable);
    free(old);
}

static void count_replaced_tasks(const struct size_bound *b, node_id node, wide *needs)
{
    EACH_TASK_ON (task, b->sim->cluster, node)
        if (b->sim->ops->removal->impact_on(b->sim, task, DELETED).kind == IMPACT_REPLACED)
            count_task(b, task, needs);
}

/* The bound takes the best case, in which no new node is in the group that is lost. */
void size_bound_raise_for_losses(struct size_bound *b, const struct node_list *added)
{
    struct cluster *cluster = b->sim->cluster;
    /* If not every task must come back, sums of requests show nothing. */
    if (availability_decides(b->sim))
        return;
    uint64_t *old = old_nodes(cluster, added);
    wide *whole = must_array(2 * b->column_count, wide), *needs = whole + b->column_count;
    EACH_NODE (node, cluster) {
        if (bits_has(old, node))
            subtract_free_capacity(b, node, whole, 1);
        else
            count_replaced_tasks(b, node, whole);
    }
    struct node_group_list groups = nodes_group(b->sim, b->goal->grouping);
    EACH_IN (i, &groups) {
        memcpy(needs, whole, b->column_count * sizeof *needs);
        EACH_IN (n, &groups.at[i].nodes) {
            node_id node = groups.at[i].nodes.at[n];
            if (!bits_has(old, node))
                continue;
            subtract_free_capacity(b, node, needs, -1);
            count_replaced_tasks(b, node, needs);
        }
        raise_by_amounts(b, needs);
    }
    node_group_list_free(&groups);
    free(whole);
    free(old);
}
