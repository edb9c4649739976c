/* Implements relocation_landing.h. The probes are taken off while the replacements are placed, as
 * they do not run yet. Only the cordons keep their room. */
#include "whatif/questions/relocation_landing.h"

#include "sched/engine/choose.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/rerun.h"
#include "whatif/questions/weighted_id.h"

enum {
    MAX_LANDING_RERUNS = 32
};

/* Places the replacements on open nodes. The default order also writes `moves`. */
static bool place_replacements(struct landing *l, const uint64_t *open, size_t rerun,
                               struct relocation_list *moves)
{
    struct cluster *cluster = l->sim->cluster;
    VEC(struct weighted_id) order = {0};
    EACH_IN (i, l->departures) {
        struct departure *departure = &l->departures->at[i];
        const struct task *task = task_at(cluster, departure->replacement);
        int64_t rank = rerun ? perturbation_rank(cluster, &cluster->perturbation, task->name,
                                                 task->group->spec, i)
                             : 0;
        departure->has_landed = false;
        must_push(&order, (struct weighted_id){(double)rank, (uint32_t)i});
    }
    vec_sort(&order, lightest_first);
    l->homeless = NO_TASK;
    for (size_t i = 0; i < order.count && l->homeless == NO_TASK; i++, l->placements++) {
        struct departure *departure = &l->departures->at[order.at[i].id];
        node_id to;
        must_succeed(choose_node_among(cluster, departure->replacement, open, &to));
        departure->has_landed = to != NO_NODE;
        if (to == NO_NODE)
            l->homeless = departure->replacement;
        else
            must_succeed(task_assign(cluster, departure->replacement, to));
        if (!rerun)
            must_push(moves, (struct relocation){departure->task, departure->from, to});
    }
    vec_free(&order);
    return l->homeless == NO_TASK;
}

static bool holds_in(struct landing *l, const uint64_t *open, size_t rerun,
                     struct relocation_list *moves)
{
    struct simulation *sim = l->sim;
    const struct probe_list *probes = &l->group->probes;
    const struct perturbation before = sim->cluster->perturbation;
    node_id *nodes = must_array(probes->count, node_id);
    struct trial trial = trial_begin(sim);
    EACH_IN (i, probes) {
        nodes[i] = task_at(sim->cluster, probes->at[i].task)->node;
        must_succeed(task_unbind(sim->cluster, probes->at[i].task));
    }
    sim->cluster->perturbation = rerun_perturbation(sim, rerun);
    bool holds = place_replacements(l, open, rerun, moves);
    sim->cluster->perturbation = before;
    for (size_t i = 0; holds && i < probes->count; i++, l->placements++)
        holds = assign_if_fits(sim, probes->at[i].task, nodes[i]);
    trial_undo(sim, trial);
    free(nodes);
    return holds;
}

static bool holds_in_every_order(struct landing *l, const uint64_t *open,
                                 struct relocation_list *moves)
{
    size_t reruns = search_needs_reruns(l->sim)
                        ? rerun_count(l->sim, l->departures->count, RERUNS_FOR_SEARCH)
                        : 0;
    moves->count = 0;
    for (size_t rerun = 0; rerun <= reruns && rerun <= MAX_LANDING_RERUNS; rerun++)
        if (!holds_in(l, open, rerun, moves))
            return false;
    return true;
}

/* Opens the probes' nodes that lose no task, and have room for a replacement beside the probes.
 * Returns whether there are any. */
static bool open_shared_nodes(struct landing *l, uint64_t *open)
{
    struct cluster *cluster = l->sim->cluster;
    uint64_t *closed = must_array(cluster->block_count, uint64_t);
    bool has_any = false;
    for (node_id block = 0; block < cluster->block_count; block++)
        closed[block] = cluster->present[block] & ~open[block];
    EACH_OF (const struct departure, departure, l->departures->at, l->departures->count)
        bits_remove(closed, departure->from);
    EACH_OF (const struct departure, departure, l->departures->at, l->departures->count) {
        const struct task_class *class = simulation_task_class(l->sim, departure->replacement);
        for (node_id block = 0; block < cluster->block_count; block++) {
            struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
            uint64_t roomy =
                closed[block] ? task_class_filter(class, ALL_FILTERS, &nodes, closed[block]) : 0;
            has_any |= roomy != 0;
            open[block] |= roomy;
            closed[block] &= ~roomy;
        }
    }
    free(closed);
    return has_any;
}

bool landing_find(struct landing *l, struct relocations *out)
{
    struct cluster *cluster = l->sim->cluster;
    uint64_t *open = must_array(cluster->block_count, uint64_t);
    memcpy(open, cluster->present, cluster->block_count * sizeof *open);
    EACH_OF (const struct probe, probe, l->group->probes.at, l->group->probes.count)
        bits_remove(open, task_at(cluster, probe->task)->node);
    bool holds = holds_in_every_order(l, open, &out->moves) ||
                 (open_shared_nodes(l, open) && holds_in_every_order(l, open, &out->moves));
    for (node_id block = 0; holds && block < cluster->block_count; block++)
        EACH_BIT (lane, cluster->present[block] & ~open[block])
            must_push(&out->cordoned, block * BLOCK_NODES + (node_id)lane);
    free(open);
    return holds;
}
