/* Trying something on a scene, and trying it again as another scheduler might do it.
 *
 * Reruns are numbered from 1, and 0 is our own order. Each has its own order of tasks, samples of
 * nodes and ties. They are seeded, so one that has been undone can be made again. */
#ifndef WHATIF_QUESTIONS_TRIAL_H
#define WHATIF_QUESTIONS_TRIAL_H

#include "sched/engine/task_class.h"
#include "sched/engine/transaction.h"
#include "whatif/questions/simulation.h"

/* Whether tasks wait in the lines of sched/queue. Those shuffle them whenever the chance has a
 * seed, whatever its order, and know a task by its number of arrival, which must then not be
 * reused. */
static inline bool simulation_has_queues(const struct simulation *sim)
{
    return sim->cluster->on_owned_task != NULL;
}

struct trial {
    struct transaction transaction;
    size_t mark;
    uint64_t arrivals;
};

/* They nest, and end in the reverse order. */
struct trial trial_begin(struct simulation *sim);
void trial_undo(struct simulation *sim, struct trial trial);
void trial_keep(struct simulation *sim);

void outcome_clear(struct outcome *outcome);
void outcome_free(struct outcome *outcome);

static inline size_t outcome_tasks(const struct outcome *outcome)
{
    return outcome->placed.count + outcome->unplaced.count;
}

/* Lent as for task_class_of(). */
const struct task_class *simulation_task_class(struct simulation *sim, task_id task);
/* How many nodes a shape fits, counting no further than the block in which there are `enough`. */
size_t count_fitting_nodes(struct cluster *cluster, const struct task_class *class, size_t enough);
/* Of one block, the nodes that the shape's static rules allow. */
uint64_t statically_allowed_nodes(struct cluster *cluster, const struct task_class *class,
                                  node_id block);

#endif
