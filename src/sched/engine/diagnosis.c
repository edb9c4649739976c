/* Runs a task class's filters and scores one at a time, to record the result of each. */
#include "sched/engine/diagnosis.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/engine/workspace.h"

uint64_t diagnose_block(const struct task_class *class, const struct node_block *block,
                        uint64_t lanes, uint32_t *refusals, uint64_t *resolvable)
{
    uint64_t live = lanes, tested = lanes, unresolvable = 0;
    for (size_t i = 0; i < class->filter_count; i++) {
        const struct filter *filter = &class->filters[i];
        if (!filter->reports_with_previous)
            tested = live;
        uint64_t refused = tested ? tested & ~filter->test(filter, block, tested) : 0;
        if (!refused)
            continue;
        live &= ~refused;
        if (refusals)
            refusals[i] += bits_count(refused);
        if (!filter->resolvable)
            unresolvable |= refused;
        else if (filter->resolvable_on)
            unresolvable |= refused & ~filter->resolvable_on(filter, block, refused);
    }
    *resolvable = lanes & ~live & ~unresolvable;
    return lanes & ~live;
}

stow_status diagnose_node(struct cluster *cluster, const struct task_class *class, task_id task,
                          node_id node, uint32_t *refusals, bool *resolvable)
{
    struct node_block block = {cluster, &node, 0, 1};
    uint64_t resolvable_lane = 0;
    struct transaction transaction = transaction_begin(cluster);
    stow_status status = holds_apply(cluster, task, node);
    bool refused =
        status == STOW_OK && diagnose_block(class, &block, 1, refusals, &resolvable_lane);
    transaction_rollback(cluster, transaction);
    TRY(status);
    if (!refused)
        diagnose_block(class, &block, 1, refusals, &resolvable_lane);
    if (resolvable)
        *resolvable = resolvable_lane;
    return cache_status(cluster);
}

stow_status diagnose_nodes(struct cluster *cluster, const struct task_class *class, task_id task,
                           uint32_t *refusals, uint64_t *resolvable)
{
    for (node_id block_index = 0; block_index < cluster->block_count; block_index++) {
        struct node_block block = {cluster, NULL, block_index * BLOCK_NODES, BLOCK_NODES};
        uint64_t held = 0, resolvable_lanes;
        for (size_t lane = 0; cluster->holders.count && lane < BLOCK_NODES; lane++)
            held |= (uint64_t)(cluster->nodes[block.first + lane].hold_count > 0) << lane;
        diagnose_block(class, &block, cluster->present[block_index] & ~held, refusals,
                       &resolvable_lanes);
        EACH_BIT (lane, held) {
            bool is_resolvable;
            TRY(diagnose_node(cluster, class, task, block_node(&block, lane), refusals,
                              &is_resolvable));
            resolvable_lanes |= (uint64_t)is_resolvable << lane;
        }
        if (resolvable)
            resolvable[block_index] = resolvable_lanes;
    }
    return STOW_OK;
}

bool filter_rejects_node(struct cluster *cluster, const struct filter *filter, node_id node)
{
    return !filter->test(filter, &(struct node_block){cluster, &node, 0, 1}, 1);
}

static bool score_all(struct cluster *cluster, const struct score *score, double *out)
{
    struct feasible_nodes feasible = workspace_feasible_nodes(cluster);
    if (score->relative)
        return score->relative(score, &feasible, out);
    for (size_t i = 0; i < feasible.count; i++) {
        double lanes[LANE_GROUP] = {score->constant * score->weight};
        if (score->local)
            score->local(score, &(struct node_block){cluster, &feasible.nodes[i], 0, 1}, lanes);
        out[i] = lanes[0];
    }
    return true;
}

stow_status scorecard_make(struct scorecard *card, struct cluster *cluster,
                           const struct task_class *class)
{
    return scorecard_make_for(card, cluster, class, NULL);
}

stow_status scorecard_make_for(struct scorecard *card, struct cluster *cluster,
                               const struct task_class *class, const uint64_t *nodes)
{
    struct workspace *workspace = cluster->cache.workspace;
    workspace->count = 0;
    for (node_id block_index = 0; block_index < cluster->block_count; block_index++) {
        struct node_block block = {cluster, NULL, block_index * BLOCK_NODES, BLOCK_NODES};
        EACH_BIT (lane, nodes ? nodes[block_index]
                              : task_class_filter(class, ALL_FILTERS, &block,
                                                  cluster->present[block_index]))
            workspace_add(workspace, block_node(&block, lane), 1, 0);
    }
    memset(workspace->score_counts, 0, workspace->count * sizeof *workspace->score_counts);
    *card = (struct scorecard){
        .node_count = workspace->count,
        .nodes = calloc(workspace->count + 1, sizeof *card->nodes),
        .scores = calloc(workspace->count * class->score_count + 1, sizeof *card->scores),
        .applies = calloc(class->score_count + 1, sizeof *card->applies),
    };
    if (!card->nodes || !card->scores || !card->applies) {
        scorecard_free(card);
        return STOW_ENOMEM;
    }
    memcpy(card->nodes, workspace->nodes, workspace->count * sizeof *card->nodes);
    for (size_t i = 0; workspace->count && i < class->score_count; i++)
        card->applies[i] =
            score_all(cluster, &class->scores[i], card->scores + i * workspace->count);
    return STOW_OK;
}

void scorecard_free(struct scorecard *card)
{
    free(card->nodes);
    free(card->scores);
    free(card->applies);
    *card = (struct scorecard){0};
}
