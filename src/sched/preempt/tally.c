/* Counts why preemption does not help a task, for kube-scheduler's message. */
#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/preempt/by_priority.h"
#include "sched/preempt/preempt.h"
#include "sched/preempt/priority_cost.h"

/* Counts why nodes where amounts decide would reject the task with all candidates gone. It takes
 * the candidates' sums out of the resources' columns while the filters run. */
static stow_status tally_by_amounts(const struct priority_demand *demand, node_id block,
                                    uint64_t lanes, struct preemption_tally *tally)
{
    struct cluster *cluster = demand->search->cluster;
    struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    int64_t used[MAX_INDEXED_RESOURCES][BLOCK_NODES];
    TRY(evictable_update(demand->index, cluster, block, lanes, demand->max_priority));
    for (size_t i = 0; i < demand->request_count; i++)
        memcpy(used[i], demand->requests[i].resource->used + nodes.first, sizeof used[i]);
    EACH_BIT (lane, lanes) {
        node_id node = block_node(&nodes, lane);
        int64_t sums[MAX_INDEXED_RESOURCES];
        if (!evictable_sum(demand->index, node, demand->max_priority, sums)) {
            tally->no_victims++;
            lanes &= ~BIT(lane);
        }
        for (size_t i = 0; i < demand->request_count; i++)
            demand->requests[i].resource->used[node] =
                used[i][lane] - sums[demand->requests[i].slot];
    }
    uint64_t resolvable;
    diagnose_block(demand->search->class, &nodes, lanes, tally->refusals, &resolvable);
    for (size_t i = 0; i < demand->request_count; i++)
        memcpy(demand->requests[i].resource->used + nodes.first, used[i], sizeof used[i]);
    return STOW_OK;
}

static stow_status tally_nodes(struct victim_search *search, const uint64_t *resolvable,
                               struct preemption_tally *tally)
{
    struct priority_demand demand;
    TRY(priority_demand_init(&demand, search));
    for (node_id block = 0; block < search->cluster->block_count; block++) {
        uint64_t by_amounts = priority_amounts_decide(&demand, block, resolvable[block]);
        if (by_amounts)
            TRY(tally_by_amounts(&demand, block, by_amounts, tally));
        EACH_BIT (lane, resolvable[block] & ~by_amounts) {
            enum victim_outcome outcome;
            TRY(victims_find(search, block * BLOCK_NODES + (node_id)lane, &outcome));
            tally->no_victims += outcome == VICTIMS_NONE;
        }
    }
    return STOW_OK;
}

stow_status preempt_tally(struct cluster *cluster, const struct task_class *class, task_id task,
                          struct preemption_tally *tally)
{
    uint64_t *resolvable = calloc(cluster->block_count, sizeof *resolvable);
    if (!resolvable)
        return STOW_ENOMEM;
    struct victim_search search = {cluster, class, task, .rejected_node_counts = tally->refusals};
    stow_status status = diagnose_nodes(cluster, class, task, NULL, resolvable);
    uint32_t resolvable_count = 0;
    for (node_id block = 0; block < cluster->block_count; block++)
        resolvable_count += bits_count(resolvable[block]);
    bool any_candidates = resolvable_count && class->spec->profile->eviction &&
                          cluster->lowest_priority <= max_victim_priority(class->spec);
    tally->no_help = cluster->node_count - resolvable_count;
    tally->no_victims = any_candidates ? 0 : resolvable_count;
    if (status == STOW_OK && any_candidates)
        status = tally_nodes(&search, resolvable, tally);
    victim_search_free(&search);
    free(resolvable);
    return status;
}
