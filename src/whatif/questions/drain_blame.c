/* Implements drain_blame.h. The unplaced tasks are recorded while the failed drain is in effect,
 * and are traced to their nodes by name once it is undone. */
#include "whatif/questions/drain_blame.h"

#include "base/core/bits.h"
#include "whatif/questions/drain_plain.h"
#include "whatif/questions/feasibility.h"

#include <math.h>

/* A task that may run on more than this fraction of the nodes says nothing about pools. */
#define MAX_POOL_SHARE 0.75

enum {
    /* With at least this many nodes for each unplaced task, all the tasks blame their own nodes.
     * Few nodes are lost by that, and the tasks may need more than room. */
    NODES_PER_RARE_FAILURE = 32
};

/* A task that a drain did not move. */
struct shortage {
    const char *name;
    int64_t rank; /* the largest task has the lowest */
    /* Both are NULL if the task lacks something other than room. */
    const struct spec *spec;
    const uint64_t *allowed; /* the nodes that pass its static filters */
};

struct shortages {
    struct shortage *at;
    size_t count, capacity;
    struct map allowed_by_spec;
    struct arena arena; /* holds the node sets */
};

/* A blamed node, and the fraction of it that unplaced tasks may still take. */
struct spare_node {
    node_id node;
    double room;
};

struct blame blame_create(const struct cluster *cluster)
{
    return (struct blame){must_array(cluster->block_count, uint64_t),
                          must_array(cluster_slot_count(cluster), uint64_t)};
}

void blame_clear(const struct cluster *cluster, struct blame *blame)
{
    memset(blame->nodes, 0, cluster->block_count * sizeof(uint64_t));
    memset(blame->pools, 0, cluster_slot_count(cluster) * sizeof(uint64_t));
}

static void raise_to(uint64_t *number, uint64_t least)
{
    *number = *number < least ? least : *number;
}

void blame_merge_pools(const struct cluster *cluster, struct blame *to, const struct blame *from)
{
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        raise_to(&to->pools[node], from->pools[node]);
}

void blame_merge(const struct cluster *cluster, struct blame *to, const struct blame *from)
{
    for (node_id block = 0; block < cluster->block_count; block++)
        to->nodes[block] |= from->nodes[block];
    blame_merge_pools(cluster, to, from);
}

void blame_free(struct blame *blame)
{
    free(blame->nodes);
    free(blame->pools);
}

/* Returns the nodes that the task may run on, and records them in `pools` if they are few. */
static const uint64_t *allowed_nodes(struct simulation *sim, task_id task, struct shortages *all,
                                     uint64_t *pools)
{
    struct cluster *cluster = sim->cluster;
    struct map_slot *slot = must_slot(&all->allowed_by_spec, task_spec(cluster, task));
    if (slot->pointer)
        return slot->pointer;
    const struct task_class *class = simulation_task_class(sim, task);
    uint64_t *allowed = must(arena_array(&all->arena, cluster->block_count, sizeof *allowed));
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count; block++)
        count += bits_count(allowed[block] = statically_allowed_nodes(cluster, class, block));
    bool is_pool = (double)count <= MAX_POOL_SHARE * cluster->node_count;
    uint64_t number = 0; /* the pool's size, and then its first node */
    for (node_id block = 0; is_pool && block < cluster->block_count; block++) {
        EACH_BIT (lane, allowed[block]) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            number = number ? number : count * MAX_NODES + node;
            raise_to(&pools[node], number);
        }
    }
    return slot->pointer = allowed;
}

static int by_rank(const void *left, const void *right)
{
    const struct shortage *a = left, *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : strcmp(a->name, b->name);
}

static void add_shortage(struct simulation *sim, const char *name, task_id task,
                         struct shortages *all, uint64_t *pools)
{
    const struct perturbation largest_first = {.order = ORDER_LARGEST_FIRST};
    struct shortage shortage = {name};
    if (task != NO_TASK) {
        shortage.spec = task_spec(sim->cluster, task);
        shortage.rank = perturbation_rank(sim->cluster, &largest_first, NULL, shortage.spec, 0);
        shortage.allowed = allowed_nodes(sim, task, all, pools);
    }
    must_push(all, shortage);
}

/* Call this while the drain is in effect. A task that has not left its node usually waits for a
 * disruption budget that an unplaced replica holds, and would be unplaced too. If all tasks were
 * placed, it is blocked for good. */
static void list_shortages(struct drainer *d, const struct node_list *nodes, struct shortages *all,
                           uint64_t *pools)
{
    struct simulation *sim = d->sim;
    EACH_IN (i, &d->outcome.unplaced)
        add_shortage(sim, d->outcome.unplaced.at[i].task, d->outcome.unplaced.at[i].id, all, pools);
    EACH_IN (i, nodes)
        EACH_TASK_ON (task, sim->cluster, nodes->at[i])
            if (sim->ops->removal->impact_on(sim, task, DRAINED).kind != IMPACT_PINNED)
                add_shortage(sim, sim->ops->task_name(sim, task),
                             d->outcome.unplaced.count ? task : NO_TASK, all, pools);
    vec_sort(all, by_rank);
}

/* Returns the largest fraction of any of the node's resources that the spec requests. */
static double share_of_node(const struct cluster *cluster, const struct spec *spec, node_id node)
{
    double share = 0;
    EACH_AMOUNT (i, spec->requests) {
        int64_t capacity = cluster->resources.at[spec->requests[i].resource]->capacity[node];
        share = fmax(share, (double)spec->requests[i].value / fmax(1, (double)capacity));
    }
    return share;
}

/* Takes room for the task on one of the spare nodes, and returns whether there was any. */
static bool takes_spare_room(const struct cluster *cluster, const struct shortage *task,
                             struct spare_node *spares, size_t count)
{
    for (size_t i = 0; task->spec && i < count; i++) {
        if (spares[i].room <= 0 || !bits_has(task->allowed, spares[i].node))
            continue;
        double share = share_of_node(cluster, task->spec, spares[i].node);
        if (share <= spares[i].room) {
            spares[i].room -= share;
            return true;
        }
    }
    return false;
}

/* Returns the last of the nodes that the task may run on and that is not blamed, or NO_NODE. */
static node_id last_allowed(const struct node_list *nodes, const struct shortage *task,
                            const uint64_t *blamed)
{
    for (size_t i = nodes->count; task->allowed && i-- > 0;)
        if (bits_has(task->allowed, nodes->at[i]) && !bits_has(blamed, nodes->at[i]))
            return nodes->at[i];
    return NO_NODE;
}

/* A victim of preemption comes from a node that is not drained, so it blames one that could take
 * it. */
static void blame_shortages(struct simulation *sim, const struct node_list *nodes,
                            const struct shortages *all, double room, uint64_t *blamed)
{
    struct map source_by_name = {0}; /* a node's id plus one */
    VEC(struct spare_node) spares = {0};
    EACH_IN (i, all)
        must_slot(&source_by_name, all->at[i].name);
    EACH_IN (i, nodes) {
        EACH_TASK_ON (task, sim->cluster, nodes->at[i]) {
            struct map_slot *slot =
                map_find(&source_by_name, MAP_KEY(sim->ops->task_name(sim, task)));
            if (slot)
                slot->number = (int64_t)nodes->at[i] + 1;
        }
    }
    EACH_OF (const struct shortage, task, all->at, all->count) {
        if (takes_spare_room(sim->cluster, task, spares.at, spares.count))
            continue;
        int64_t source = must_slot(&source_by_name, task->name)->number;
        node_id node = source ? (node_id)(source - 1) : last_allowed(nodes, task, blamed);
        if (node == NO_NODE || bits_has(blamed, node))
            continue;
        bits_add(blamed, node);
        double share = task->spec ? share_of_node(sim->cluster, task->spec, node) : 0;
        must_push(&spares, (struct spare_node){node, room - share});
    }
    map_free(&source_by_name);
    vec_free(&spares);
}

static void blame_contention(struct simulation *sim, const struct node_list *nodes,
                             uint64_t *blamed)
{
    struct node_list kept = nodes_within_budgets(sim, nodes),
                     rest = node_list_all_but(nodes, &kept);
    EACH_IN (i, &rest)
        bits_add(blamed, rest.at[i]);
    vec_free(&kept);
    vec_free(&rest);
}

/* Blames the nodes with a task whose replacement may be sent back to them. */
static void blame_returning(struct simulation *sim, const struct node_list *nodes, uint64_t *blamed)
{
    EACH_IN (i, nodes)
        EACH_TASK_ON (task, sim->cluster, nodes->at[i])
            if (sim->ops->removal->impact_on(sim, task, DRAINED).warnings & BIT(WARNING_MAY_RETURN))
                bits_add(blamed, nodes->at[i]);
}

/* For each workload that the drain takes down, blames the last of the nodes that run it. */
static void blame_outages(struct simulation *sim, const struct node_list *nodes, uint64_t *blamed)
{
    struct map failing = {0};
    removal_surely_fails_workloads(sim, nodes, DRAINED, &failing);
    for (size_t i = nodes->count; failing.count && i-- > 0;) {
        EACH_TASK_ON (task, sim->cluster, nodes->at[i]) {
            struct member member = sim->ops->workloads->member_of(sim, task);
            if (!member.is_ready || !map_find(&failing, MAP_KEY(member.workload)))
                continue;
            map_remove(&failing, MAP_KEY(member.workload));
            bits_add(blamed, nodes->at[i]);
        }
    }
    map_free(&failing);
}

static bool blames_any(const struct node_list *nodes, const uint64_t *blamed)
{
    EACH_IN (i, nodes)
        if (bits_has(blamed, nodes->at[i]))
            return true;
    return false;
}

bool drain_or_blame(struct drainer *d, const struct node_list *nodes, double room,
                    struct blame *out)
{
    struct simulation *sim = d->sim;
    const struct node_def **definitions = nodes_definitions(sim->cluster, nodes);
    struct trial trial = trial_begin(sim);
    bool works = drainer_attempt(d, nodes);
    /* A cordon would hide which of the drained nodes could take a task. */
    if (!works)
        nodes_restore(sim->cluster, nodes, definitions);
    free(definitions);
    if (works) {
        trial_keep(sim);
        return true;
    }
    struct shortages all = {0};
    list_shortages(d, nodes, &all, out->pools);
    trial_undo(sim, trial);
    if (all.count)
        blame_shortages(sim, nodes, &all,
                        all.count * NODES_PER_RARE_FAILURE <= nodes->count ? 0 : room, out->nodes);
    else if (nodes->count > 1 && d->plans_waves && d->was_contended)
        blame_contention(sim, nodes, out->nodes);
    if (sim->requires_availability)
        blame_outages(sim, nodes, out->nodes);
    if (search_needs_reruns(sim) && !blames_any(nodes, out->nodes))
        blame_returning(sim, nodes, out->nodes);
    if (!blames_any(nodes, out->nodes))
        bits_add(out->nodes, nodes->at[nodes->count - 1]);
    map_free(&all.allowed_by_spec);
    arena_free(&all.arena);
    vec_free(&all);
    return false;
}

/* Attempts that depend on those before them are all made in step 0. */
bool plain_drain_or_blame(struct simulation *sim, const struct node_list *nodes, size_t step,
                          struct blame *out)
{
    struct drainer d = {sim, .is_plain = step <= MIN_RERUNS};
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial all = trial_begin(sim);
    size_t first = d.is_plain ? step : 0, count = 1;
    if (d.is_plain && plain_drain_attempts_are_linked(sim))
        count = step ? 0 : 1 + MIN_RERUNS;
    bool works = true;
    for (d.order = first; works && d.order < first + count; d.order++) {
        struct trial trial = trial_begin(sim);
        works = drain_or_blame(&d, nodes, 0, out);
        trial_undo(sim, trial);
    }
    removal_undo_case(sim, all);
    notes_rewind(sim->notes, sim->atoms, notes);
    outcome_free(&d.outcome);
    return works;
}

bool blame_undrainable(struct drainer *d, const struct node_list *nodes, struct blame *out)
{
    struct notes_mark notes = notes_mark(d->sim->notes);
    bool is_exact = d->is_exact;
    d->is_exact = false;
    struct trial trial = trial_begin(d->sim);
    EACH_IN (i, nodes)
        if (!drainer_can_drain(d, &(struct node_list){&nodes->at[i], 1}))
            bits_add(out->nodes, nodes->at[i]);
    removal_undo_case(d->sim, trial);
    d->is_exact = is_exact;
    notes_rewind(d->sim->notes, d->sim->atoms, notes);
    return blames_any(nodes, out->nodes);
}
