/* Runs the filters and scores of a task class on nodes. */
#include "sched/engine/task_class.h"

/* Rankings and searches mostly ask about one node, for which a call costs more than these tests. */
static bool one_node_passes(const struct task_class *class, enum filter_kinds kinds,
                            const struct node_block *block)
{
    node_id node = block_node(block, 0);
    EACH_OF (const struct filter, filter, class->filters, class->filter_count) {
        const struct resource *resource = filter->subject;
        if (!(kinds & (filter->relative ? RELATIVE_FILTERS : LOCAL_FILTERS)))
            continue;
        if (filter->is_request ? resource->capacity[node] - resource->used[node] < filter->amount
            : filter->is_set   ? !bits_has(filter->state, node)
                               : !filter->test(filter, block, 1))
            return false;
    }
    return true;
}

uint64_t task_class_filter(const struct task_class *class, enum filter_kinds kinds,
                           const struct node_block *block, uint64_t candidates)
{
    if (block->lanes == 1)
        return candidates && one_node_passes(class, kinds, block);
    for (size_t i = 0; candidates && i < class->filter_count; i++) {
        const struct filter *filter = &class->filters[i];
        if (kinds & (filter->relative ? RELATIVE_FILTERS : LOCAL_FILTERS))
            candidates = filter->test(filter, block, candidates);
    }
    return candidates;
}

void task_class_score(const struct task_class *class, const struct node_block *block,
                      double *totals)
{
    for (size_t lane = 0; lane < block->lanes; lane += LANE_GROUP)
        memset(totals + lane, 0, LANE_GROUP * sizeof *totals);
    for (size_t i = 0; i < class->score_count; i++)
        if (class->scores[i].local)
            class->scores[i].local(&class->scores[i], block, totals);
}

bool task_class_fits(struct cluster *cluster, const struct task_class *class, node_id node)
{
    return task_class_filter(class, ALL_FILTERS, &(struct node_block){cluster, &node, 0, 1}, 1);
}

stow_status task_class_grants(struct cluster *cluster, const struct task_class *class, node_id node,
                              LIST(struct grant) *out)
{
    *out = NULL;
    if (!class->has_grants)
        return STOW_OK;
    size_t begin = list_begin(&cluster->atoms);
    for (size_t i = 0; i < class->filter_count; i++)
        if (class->filters[i].assign)
            class->filters[i].assign(&class->filters[i], cluster, node);
    *out = list_end(&cluster->atoms, begin);
    return atoms_check(&cluster->atoms);
}
