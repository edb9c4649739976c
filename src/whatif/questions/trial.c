/* Implements trials, and the helpers of trial.h. */
#include "whatif/questions/trial.h"

struct trial trial_begin(struct simulation *sim)
{
    return (struct trial){transaction_begin(sim->cluster), undo_log_begin(sim->undo_log),
                          sim->cluster->arrivals};
}

void trial_undo(struct simulation *sim, struct trial trial)
{
    transaction_rollback(sim->cluster, trial.transaction);
    undo_log_rollback(sim->undo_log, trial.mark);
    if (!simulation_has_queues(sim))
        sim->cluster->arrivals = trial.arrivals;
}

void trial_keep(struct simulation *sim)
{
    transaction_commit(sim->cluster);
    undo_log_commit(sim->undo_log);
}

void outcome_clear(struct outcome *outcome)
{
    outcome->placed.count = outcome->unplaced.count = outcome->competitors = outcome->node_limited =
        outcome->departures = 0;
}

void outcome_free(struct outcome *outcome)
{
    vec_free(&outcome->placed);
    vec_free(&outcome->unplaced);
}

const struct task_class *simulation_task_class(struct simulation *sim, task_id task)
{
    struct task_class *class;
    must_succeed(task_class_of(sim->cluster, task, &class));
    return class;
}

size_t count_fitting_nodes(struct cluster *cluster, const struct task_class *class, size_t enough)
{
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count && count < enough; block++) {
        struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        count += bits_count(task_class_filter(class, ALL_FILTERS, &batch, cluster->present[block]));
    }
    return count;
}

uint64_t statically_allowed_nodes(struct cluster *cluster, const struct task_class *class,
                                  node_id block)
{
    struct node_block batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    uint64_t live = cluster->present[block];
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        live = f->is_set ? f->test(f, &batch, live) : live;
    return live;
}
