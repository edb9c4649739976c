#include "sched/engine/verdict.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/engine/workspace.h"

/* Returns the lanes that are refused, and writes the curable ones among them. */
static uint64_t tally_batch(const struct shape *shape, const struct batch *batch, uint64_t lanes,
                            uint32_t *refusals, uint64_t *curable)
{
    uint64_t live = lanes, asked = lanes, hopeless = 0;
    for (size_t i = 0; i < shape->filter_count; i++) {
        const struct filter *filter = &shape->filters[i];
        if (!filter->joint)
            asked = live;
        uint64_t refused = asked ? asked & ~filter->narrow(filter, batch, asked) : 0;
        if (!refused)
            continue;
        live &= ~refused;
        if (refusals)
            refusals[i] += bits_count(refused);
        if (!filter->curable)
            hopeless |= refused;
        else if (filter->in_reach)
            hopeless |= refused & ~filter->in_reach(filter, batch, refused);
    }
    *curable = lanes & ~live & ~hopeless;
    return lanes & ~live;
}

stow_status verdict_tally_node(struct cluster *cluster, const struct shape *shape, task_id task,
                               node_id node, uint32_t *refusals, bool *curable)
{
    struct batch batch = {cluster, &node, 0, 1};
    uint64_t curable_lane = 0;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = holds_impose(cluster, task, node);
    bool refused = status == STOW_OK && tally_batch(shape, &batch, 1, refusals, &curable_lane);
    transaction_rollback(cluster, trial);
    TRY(status);
    if (!refused)
        tally_batch(shape, &batch, 1, refusals, &curable_lane);
    if (curable)
        *curable = curable_lane;
    return shape_check(cluster);
}

stow_status verdict_tally(struct cluster *cluster, const struct shape *shape, task_id task,
                          uint32_t *refusals, uint64_t *curable)
{
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct batch batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        uint64_t held = 0, curable_lanes;
        for (size_t lane = 0; cluster->holders.count && lane < BLOCK_NODES; lane++)
            held |= (uint64_t)(cluster->nodes[batch.first + lane].hold_count > 0) << lane;
        tally_batch(shape, &batch, cluster->present[block] & ~held, refusals, &curable_lanes);
        EACH_BIT (lane, held) {
            bool is_curable;
            TRY(verdict_tally_node(cluster, shape, task, batch_node(&batch, lane), refusals,
                                   &is_curable));
            curable_lanes |= (uint64_t)is_curable << lane;
        }
        if (curable)
            curable[block] = curable_lanes;
    }
    return STOW_OK;
}

bool verdict_refuses(struct cluster *cluster, const struct filter *filter, node_id node)
{
    return !filter->narrow(filter, &(struct batch){cluster, &node, 0, 1}, 1);
}

static bool score_all(struct cluster *cluster, const struct score *score, double *out)
{
    struct field field = workspace_field(cluster);
    if (score->relative)
        return score->relative(score, &field, out);
    for (size_t i = 0; i < field.count; i++) {
        double lanes[LANE_GROUP] = {score->constant * score->weight};
        if (score->local)
            score->local(score, &(struct batch){cluster, &field.nodes[i], 0, 1}, lanes);
        out[i] = lanes[0];
    }
    return true;
}

stow_status scorecard_make(struct scorecard *card, struct cluster *cluster,
                           const struct shape *shape)
{
    return scorecard_make_for(card, cluster, shape, NULL);
}

stow_status scorecard_make_for(struct scorecard *card, struct cluster *cluster,
                               const struct shape *shape, const uint64_t *nodes)
{
    struct workspace *work = cluster->cache.workspace;
    work->count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        struct batch batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        EACH_BIT (lane, nodes ? nodes[block]
                              : shape_filter(shape, ALL_STEPS, &batch, cluster->present[block]))
            workspace_add(work, batch_node(&batch, lane), 1, 0);
    }
    memset(work->terms, 0, work->count * sizeof *work->terms);
    *card = (struct scorecard){
        .node_count = work->count,
        .nodes = calloc(work->count + 1, sizeof *card->nodes),
        .scores = calloc(work->count * shape->score_count + 1, sizeof *card->scores),
        .applies = calloc(shape->score_count + 1, sizeof *card->applies),
    };
    if (!card->nodes || !card->scores || !card->applies) {
        scorecard_free(card);
        return STOW_ENOMEM;
    }
    memcpy(card->nodes, work->nodes, work->count * sizeof *card->nodes);
    for (size_t i = 0; work->count && i < shape->score_count; i++)
        card->applies[i] = score_all(cluster, &shape->scores[i], card->scores + i * work->count);
    return STOW_OK;
}

void scorecard_free(struct scorecard *card)
{
    free(card->nodes);
    free(card->scores);
    free(card->applies);
    *card = (struct scorecard){0};
}
