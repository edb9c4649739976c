/* Implements the feasibility checks, one node block at a time. */
#include "whatif/questions/feasibility.h"

#include "sched/engine/choose.h"
#include "sched/engine/hold.h"

const struct task_class *simulation_task_class(struct simulation *sim, task_id task)
{
    struct task_class *class;
    must_succeed(task_class_of(sim->cluster, task, &class));
    return class;
}

bool task_fits_node(struct simulation *sim, task_id task, node_id node)
{
    bool fits;
    must_succeed(
        fits_with_holds(sim->cluster, simulation_task_class(sim, task), task, node, &fits));
    return fits;
}

bool assign_if_fits(struct simulation *sim, task_id task, node_id node)
{
    bool fits = task_fits_node(sim, task, node);
    if (fits)
        must_succeed(task_assign(sim->cluster, task, node));
    return fits;
}

size_t count_fitting_nodes(struct cluster *cluster, const struct task_class *class, size_t enough)
{
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count && count < enough; block++) {
        struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        count += bits_count(task_class_filter(class, ALL_FILTERS, &nodes, cluster->present[block]));
    }
    return count;
}

uint64_t statically_allowed_nodes(struct cluster *cluster, const struct task_class *class,
                                  node_id block)
{
    struct node_block nodes = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    uint64_t passing = cluster->present[block];
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        passing = f->is_set ? f->test(f, &nodes, passing) : passing;
    return passing;
}
