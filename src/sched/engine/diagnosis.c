#include "sched/engine/diagnosis.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/engine/workspace.h"

/* Returns the lanes that are refused, and writes the curable ones among them. */
static uint64_t tally_batch(const struct task_class *class, const struct node_block *batch,
                            uint64_t lanes, uint32_t *refusals, uint64_t *resolvable)
{
    uint64_t live = lanes, asked = lanes, hopeless = 0;
    for (size_t i = 0; i < class->filter_count; i++) {
        const struct filter *filter = &class->filters[i];
        if (!filter->reports_with_previous)
            asked = live;
        uint64_t refused = asked ? asked & ~filter->test(filter, batch, asked) : 0;
        if (!refused)
            continue;
        live &= ~refused;
        if (refusals)
            refusals[i] += bits_count(refused);
        if (!filter->resolvable)
            hopeless |= refused;
        else if (filter->resolvable_on)
            hopeless |= refused & ~filter->resolvable_on(filter, batch, refused);
    }
    *resolvable = lanes & ~live & ~hopeless;
    return lanes & ~live;
}

stow_status diagnose_node(struct cluster *cluster, const struct task_class *class, task_id task,
                          node_id node, uint32_t *refusals, bool *resolvable)
{
    struct node_block batch = {cluster, &node, 0, 1};
    uint64_t resolvable_lane = 0;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = holds_apply(cluster, task, node);
    bool refused = status == STOW_OK && tally_batch(class, &batch, 1, refusals, &resolvable_lane);
    transaction_rollback(cluster, trial);
    TRY(status);
    if (!refused)
        tally_batch(class, &batch, 1, refusals, &resolvable_lane);
    if (resolvable)
        *resolvable = resolvable_lane;
    return cache_status(cluster);
}

stow_status diagnose_nodes(struct cluster *cluster, const struct task_class *class, task_id task,
                           uint32_t *refusals, uint64_t *resolvable)
{
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t held = 0, resolvable_lanes;
        for (size_t lane = 0; cluster->holders.count && lane < BLOCK_NODES; lane++)
            held |= (uint64_t)(cluster->nodes[batch.first + lane].hold_count > 0) << lane;
        tally_batch(class, &batch, cluster->present[block] & ~held, refusals, &resolvable_lanes);
        EACH_BIT (lane, held) {
            bool is_resolvable;
            TRY(diagnose_node(cluster, class, task, block_node(&batch, lane), refusals,
                              &is_resolvable));
            resolvable_lanes |= (uint64_t)is_resolvable << lane;
        }
        if (resolvable)
            resolvable[block] = resolvable_lanes;
    }
    return STOW_OK;
}

bool filter_rejects_node(struct cluster *cluster, const struct filter *filter, node_id node)
{
    return !filter->test(filter, &(struct node_block){cluster, &node, 0, 1}, 1);
}

static bool score_all(struct cluster *cluster, const struct score *score, double *out)
{
    struct field field = workspace_feasible_nodes(cluster);
    if (score->relative)
        return score->relative(score, &field, out);
    for (size_t i = 0; i < field.count; i++) {
        double lanes[LANE_GROUP] = {score->constant * score->weight};
        if (score->local)
            score->local(score, &(struct node_block){cluster, &field.nodes[i], 0, 1}, lanes);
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
    struct workspace *work = cluster->cache.workspace;
    work->count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        EACH_BIT (lane,
                  nodes ? nodes[block]
                        : task_class_filter(class, ALL_FILTERS, &batch, cluster->present[block]))
            workspace_add(work, block_node(&batch, lane), 1, 0);
    }
    memset(work->score_counts, 0, work->count * sizeof *work->score_counts);
    *card = (struct scorecard){
        .node_count = work->count,
        .nodes = calloc(work->count + 1, sizeof *card->nodes),
        .scores = calloc(work->count * class->score_count + 1, sizeof *card->scores),
        .applies = calloc(class->score_count + 1, sizeof *card->applies),
    };
    if (!card->nodes || !card->scores || !card->applies) {
        scorecard_free(card);
        return STOW_ENOMEM;
    }
    memcpy(card->nodes, work->nodes, work->count * sizeof *card->nodes);
    for (size_t i = 0; work->count && i < class->score_count; i++)
        card->applies[i] = score_all(cluster, &class->scores[i], card->scores + i * work->count);
    return STOW_OK;
}

void scorecard_free(struct scorecard *card)
{
    free(card->nodes);
    free(card->scores);
    free(card->applies);
    *card = (struct scorecard){0};
}
