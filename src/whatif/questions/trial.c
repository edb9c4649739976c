/* Implements trials. */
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

void trial_forget_all(struct simulation *sim)
{
    sim->cluster->undo.count = 0;
    sim->undo_log->entries.count = sim->undo_log->saved.count = 0;
}
