/* A trial makes changes to a simulation that can be undone. It pairs a transaction of the engine
 * with the frontend's undo log, so a search can try hundreds of runs without copying the cluster.
 */
#ifndef WHATIF_QUESTIONS_TRIAL_H
#define WHATIF_QUESTIONS_TRIAL_H

#include "sched/engine/transaction.h"
#include "whatif/questions/simulation.h"

/* Returns whether tasks wait in the queues of sched/queue. Those queues shuffle their tasks
 * whenever the perturbation has a shuffle seed, whatever its `order`. They also identify a task by
 * its arrival number, so arrival numbers must not be reused. */
static inline bool simulation_has_queues(const struct simulation *sim)
{
    return sim->cluster->on_owned_task != NULL;
}

struct trial {
    struct transaction transaction;
    /* The position in the frontend's undo log. */
    size_t mark;
    /* The cluster's count of task arrivals when the trial began. */
    uint64_t arrivals;
};

/* Begins a trial. Trials nest, so end the innermost first, with trial_undo() or trial_keep(). */
struct trial trial_begin(struct simulation *sim);
void trial_undo(struct simulation *sim, struct trial trial);
/* Ends the innermost trial and keeps its changes. An outer trial can still undo them. */
void trial_keep(struct simulation *sim);
/* Keeps all changes so far for good, and reuses the memory that could undo them. No open trial can
 * be ended afterwards, so only a process that exits without cleaning up may call this. */
void trial_forget_all(struct simulation *sim);

#endif
