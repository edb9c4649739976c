/* Implements relocation_bound.h. */
#include "whatif/questions/relocation_bound.h"

#include "sched/engine/topology.h"
#include "whatif/questions/copies.h"
#include "whatif/questions/feasibility.h"

enum {
    MAX_BOUND_NODES = 8192, /* the search recurses once for each */
    MAX_TABLE_ENTRIES = 1 << 24,
    MAX_TABLE_WORK = 1 << 28,
};

enum movability {
    NOT_JUDGED,
    MAY_MOVE,
    MUST_STAY,
};

/* What `destinations` holds. Any other number is ONE_DESTINATION plus the only node. */
enum {
    NO_DESTINATION = 1,
    MANY_DESTINATIONS,
    ONE_DESTINATION,
};

struct movable_tasks movable_tasks_make(struct simulation *sim)
{
    size_t count = sim->cluster->tasks.count;
    struct movable_tasks movable = {sim, {must_array(count, uint8_t), count, count}};
    for (task_id task = 0; task < count; task++)
        if (!task_at(sim->cluster, task)->group || task_at(sim->cluster, task)->node == NO_NODE)
            movable.by_task.at[task] = MUST_STAY;
    return movable;
}

static uint64_t fitting_lanes(struct cluster *cluster, const struct task_class *class,
                              node_id block, uint64_t lanes)
{
    struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    return task_class_filter(class, LOCAL_FILTERS, &nodes, lanes);
}

/* Relative filters are left out, since the task's own departure may change their results. */
static int64_t count_destinations(struct simulation *sim, task_id task)
{
    const struct task_class *class = simulation_task_class(sim, task);
    int64_t found = NO_DESTINATION;
    for (node_id block = 0; block < sim->cluster->block_count; block++) {
        uint64_t lanes = fitting_lanes(sim->cluster, class, block, sim->cluster->present[block]);
        EACH_BIT (lane, lanes) {
            if (found != NO_DESTINATION)
                return MANY_DESTINATIONS;
            found = ONE_DESTINATION + (int64_t)block * BLOCK_NODES + (int64_t)lane;
        }
    }
    return found;
}

static bool has_destination(struct movable_tasks *movable, task_id id)
{
    const struct task *task = task_at(movable->sim->cluster, id);
    struct map_slot *slot = must_slot(&movable->destinations, task->group);
    if (!slot->number)
        slot->number = count_destinations(movable->sim, id);
    return slot->number != NO_DESTINATION && slot->number != ONE_DESTINATION + (int64_t)task->node;
}

bool task_is_movable(struct movable_tasks *movable, task_id task)
{
    if (task >= movable->by_task.count)
        return false;
    uint8_t *known = &movable->by_task.at[task];
    if (*known == NOT_JUDGED)
        *known =
            movable->sim->ops->fixes->can_move(movable->sim, task) && has_destination(movable, task)
                ? MAY_MOVE
                : MUST_STAY;
    return *known == MAY_MOVE;
}

void movable_tasks_free(struct movable_tasks *movable)
{
    vec_free(&movable->by_task);
    map_free(&movable->destinations);
}

/* Returns how many probes the node could take if it were empty, up to `most`. */
static size_t room_if_empty(struct cluster *cluster, const struct task_class *class, task_id probe,
                            node_id node, size_t most)
{
    struct node_block block = {cluster, &node, 0, 1};
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        struct copy_limit limit = {0};
        int64_t room = INT64_MAX;
        if (f->is_set && !f->test(f, &block, 1))
            return 0;
        if (f->is_request)
            room = ((const struct resource *)f->subject)->capacity[node] / f->amount;
        else if (f->limit_copies && f->limit_copies(f, cluster, &limit) && limit.counter &&
                 !limit.is_above_lowest && counter_matches_task(cluster, limit.counter, probe) &&
                 limit.counter->topology->domain_of[node] != NO_DOMAIN)
            room = limit.most > 1 ? limit.most : 1;
        most = (uint64_t)room < most ? (size_t)room : most;
    }
    return most;
}

static int largest_first(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)right, *(const int64_t *)left);
}

/* Raises the node's costs to the number of tasks that must go for one resource, and lowers its
 * `most` to what the movable tasks can free. */
static void charge_resource(struct movable_tasks *movable, struct amount request,
                            struct bound_node *entry, uint32_t *costs)
{
    struct cluster *cluster = movable->sim->cluster;
    if (!node_lack(cluster, entry->node, request, entry->most))
        return;
    VEC(int64_t) amounts = {0};
    EACH_TASK_ON (task, cluster, entry->node) {
        int64_t amount = task_amount(cluster, task, request.resource);
        if (amount && task_is_movable(movable, task))
            must_push(&amounts, amount);
    }
    vec_sort(&amounts, largest_first);
    wide freed = 0;
    for (uint32_t probes = 1, gone = 0; probes <= entry->most; probes++) {
        wide lack = node_lack(cluster, entry->node, request, probes);
        while (freed < lack && gone < amounts.count)
            freed += amounts.at[gone++];
        entry->most = freed < lack ? probes - 1 : entry->most;
        costs[probes] = gone > costs[probes] ? gone : costs[probes];
    }
    vec_free(&amounts);
}

/* The best node has the fewest moves for each probe, and then has the least to free, since small
 * tasks find new nodes most easily. */
static void set_keys(const struct cluster *cluster, const struct amount *requests,
                     struct bound_node *entry, const uint32_t *costs)
{
    uint32_t best = 1;
    for (uint32_t probes = 2; probes <= entry->most; probes++)
        if ((uint64_t)costs[probes] * best < (uint64_t)costs[best] * probes)
            best = probes;
    entry->keys[0] = (double)costs[best] / best;
    EACH_AMOUNT (r, requests)
        if (requests[r].value)
            entry->keys[1] += wide_to_double(node_lack(cluster, entry->node, requests[r], best)) /
                              (double)requests[r].value / best;
}

void move_bound_add_node(struct move_bound *bound, struct movable_tasks *movable, node_id node,
                         uint32_t slice_domain)
{
    struct cluster *cluster = movable->sim->cluster;
    const struct task_class *class = simulation_task_class(movable->sim, bound->probe);
    const struct amount *requests = class->spec->requests;
    struct bound_node entry = {
        node, slice_domain,
        (uint32_t)room_if_empty(cluster, class, bound->probe, node, bound->probes),
        bound->costs.count};
    if (!entry.most)
        return;
    bool fits_now = fitting_lanes(cluster, class, node / BLOCK_NODES, BIT(node));
    for (uint32_t probes = 0; probes <= entry.most; probes++)
        must_push(&bound->costs, probes && !fits_now);
    uint32_t *costs = &bound->costs.at[entry.first_cost];
    EACH_AMOUNT (r, requests)
        charge_resource(movable, requests[r], &entry, costs);
    bool has_movable = fits_now;
    EACH_TASK_ON (task, cluster, node)
        has_movable = has_movable || (entry.most && task_is_movable(movable, task));
    if (!entry.most || !has_movable) {
        bound->costs.count = entry.first_cost;
        return;
    }
    set_keys(cluster, requests, &entry, costs);
    must_push(&bound->nodes, entry);
}

static int cheapest_first(const void *left, const void *right)
{
    const struct bound_node *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(a->keys); i++)
        if (a->keys[i] != b->keys[i])
            return ORDER(a->keys[i], b->keys[i]);
    return ORDER(a->node, b->node);
}

static int by_slice_domain(const void *left, const void *right)
{
    const struct bound_node *a = left, *b = right;
    return a->slice_domain != b->slice_domain ? ORDER(a->slice_domain, b->slice_domain)
                                              : cheapest_first(a, b);
}

static void keep_cheapest_nodes(struct move_bound *bound)
{
    size_t kept = 0, width = bound->probes + 1;
    vec_sort(&bound->nodes, cheapest_first);
    for (size_t work = 0; kept < bound->nodes.count && kept < MAX_BOUND_NODES &&
                          kept * width < MAX_TABLE_ENTRIES && work < MAX_TABLE_WORK;)
        work += bound->nodes.at[kept++].most * width;
    bound->is_partial = kept < bound->nodes.count;
    bound->nodes.count = kept;
}

void move_bound_finish(struct move_bound *bound)
{
    keep_cheapest_nodes(bound);
    vec_sort(&bound->nodes, by_slice_domain);
    size_t width = bound->probes + 1;
    bound->table = must_array((bound->nodes.count + 1) * width, uint32_t);
    uint32_t *row = &bound->table[bound->nodes.count * width];
    for (size_t left = 1; left < width; left++)
        row[left] = IMPOSSIBLE_MOVES;
    for (size_t i = bound->nodes.count; i--;) {
        const struct bound_node *entry = &bound->nodes.at[i];
        const uint32_t *later = row;
        row -= width;
        memcpy(row, later, width * sizeof *row);
        for (size_t here = 1; here <= entry->most; here++) {
            uint32_t cost = bound->costs.at[entry->first_cost + here];
            for (size_t left = here; left < width; left++)
                row[left] =
                    cost + later[left - here] < row[left] ? cost + later[left - here] : row[left];
        }
        /* The slice domains before this one have taken whole slices. */
        if (!i || entry[-1].slice_domain != entry->slice_domain)
            for (size_t left = 1; left < width; left++)
                row[left] =
                    (bound->probes - left) % bound->slice_size ? IMPOSSIBLE_MOVES : row[left];
    }
}

void move_bound_free(struct move_bound *bound)
{
    vec_free(&bound->nodes);
    vec_free(&bound->costs);
    free(bound->table);
}
