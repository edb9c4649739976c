/* Implements no_fit.h. */
#include "sched/engine/no_fit.h"

/* Returns whether the class's local filters pass one of up to BLOCK_NODES nodes. */
static bool passes_any(struct cluster *cluster, const struct task_class *class,
                       const node_id *nodes, size_t count)
{
    node_id present[BLOCK_NODES];
    struct node_block block = {cluster, present};
    for (size_t i = 0; i < count; i++)
        if (nodes[i] < cluster_slot_count(cluster) && bits_has(cluster->present, nodes[i]))
            present[block.lanes++] = nodes[i];
    return block.lanes && task_class_filter(class, LOCAL_FILTERS, &block, bits_first(block.lanes));
}

bool no_fit_is_known(struct cluster *cluster, struct task_class *class)
{
    struct journal *journal = &cluster->journal;
    struct no_fit *known = &class->no_fit;
    if (!known->holds)
        return false;
    known->holds = journal_reaches(journal, known->position) &&
                   journal->head - known->position <= cluster->node_count;
    while (known->holds && known->position < journal->head) {
        node_id changed[BLOCK_NODES];
        size_t count = journal_read(journal, &known->position, changed, BLOCK_NODES);
        known->holds = !passes_any(cluster, class, changed, count);
    }
    if (known->holds)
        journal_bookmark(journal);
    return known->holds;
}

/* Returns whether the class's local filters pass some node. A class that only relative filters
 * refuse may ask often, so the node that passed last time is tried first. */
static bool passes_some_node(struct cluster *cluster, struct task_class *class)
{
    if (passes_any(cluster, class, &class->no_fit.last_passed, 1))
        return true;
    for (node_id index = 0; index < cluster->block_count; index++) {
        struct node_block block = {cluster, NULL, index * BLOCK_NODES, BLOCK_NODES};
        EACH_BIT (lane, task_class_filter(class, LOCAL_FILTERS, &block, cluster->present[index])) {
            class->no_fit.last_passed = block_node(&block, lane);
            return true;
        }
    }
    return false;
}

void no_fit_record(struct cluster *cluster, struct task_class *class, bool has_blocked_nodes)
{
    struct no_fit *known = &class->no_fit;
    bool needs_scan = class->has_relative_filter || has_blocked_nodes;
    /* Many classes have only one task, so a class's first failure is not worth a scan. */
    known->holds = !class->reads_everything &&
                   (!needs_scan || (known->has_failed && !passes_some_node(cluster, class)));
    known->has_failed = true;
    if (known->holds)
        known->position = journal_bookmark(&cluster->journal);
}
