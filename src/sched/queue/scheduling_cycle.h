/* One step of the one placement loop: the next job is admitted, or places a task or its gang, or is
 * parked. A plan takes turns until none is left, and so does a live scheduler. */
#ifndef SCHED_QUEUE_SCHEDULING_CYCLE_H
#define SCHED_QUEUE_SCHEDULING_CYCLE_H

#include "sched/queue/attempt.h"
#include "sched/queue/round.h"

/* Set `attempt.share`, and `defers_evictions` if wanted, and zero the rest; it can be reused. */
struct scheduling_cycle {
    struct attempt attempt; /* its job is NULL if the round is over */
    /* Victims take time to leave. So if there are any they stay bound, and the members that are
     * `placed` only hold their nodes, and wait in line. */
    bool defers_evictions;
    bool changed;         /* something, in a way that may help one that is parked */
    VEC(task_id) refused; /* the tasks that it has parked */
    struct move_list suspended;
};

/* After an error, roll back the transaction that it was called in. */
stow_status scheduling_cycle_run(struct scheduling_cycle *cycle);
void scheduling_cycle_free(struct scheduling_cycle *cycle);
/* For whom a victim of this turn goes. A stand-in has a real member speak for it. */
task_id scheduling_cycle_preemptor(const struct scheduling_cycle *cycle, const struct move *victim);

/* What the task's turn would come to, if it were now; with NO_TASK, whether `a->job` would be
 * admitted. Call it inside a transaction, and roll back.
 * With `evicts` it is as attempt_run(), and otherwise as attempt_run_partial(). */
stow_status scheduling_cycle_dry_run(struct attempt *a, task_id task, bool evicts);

/* Whether the job may not even try, and why. */
bool job_is_held_back(struct job *job, struct obstacle *out);

/* Whether a loose task needs turns. If not, decide() gives the same answer. */
bool scheduling_cycle_is_needed(const struct queue_tree *tree, const struct spec *spec);

#endif
