/* A scheduling cycle is one step of scheduling. It takes the job that is next, admits it if needed,
 * and tries to place one of its tasks or its gang. If that fails, it parks the task or the job.
 * Both the plan and the live scheduler run cycles until the round is over. */
#ifndef SCHED_QUEUE_SCHEDULING_CYCLE_H
#define SCHED_QUEUE_SCHEDULING_CYCLE_H

#include "sched/queue/attempt.h"
#include "sched/queue/round.h"

/* Set `attempt.tree`, and `defers_evictions` if wanted, and zero the rest. A cycle can be reused.
 * Release it with scheduling_cycle_free(). */
struct scheduling_cycle {
    struct attempt attempt; /* `attempt.job` is NULL if the round is over */
    /* Set this if victims take time to terminate. The victims of an attempt then stay bound, and
     * its `placed` members stay pending and only hold their nodes. */
    bool defers_evictions;
    bool only_allocates;  /* the jobs whose emulation `allocates_first` do not evict */
    bool never_evicts;    /* set this to save the search for victims */
    bool changed;         /* the cycle changed something that may help a parked task */
    VEC(task_id) refused; /* the tasks that the cycle has parked */
    /* Scratch space for reservations_suspend(). */
    struct move_list suspended;
};

/* Runs one cycle. After an error, the caller must roll back the enclosing transaction. */
stow_status scheduling_cycle_run(struct scheduling_cycle *cycle);
void scheduling_cycle_free(struct scheduling_cycle *cycle);
/* Returns the task that a victim of this cycle makes room for. Instead of a placeholder, it returns
 * a real member of the job if there is one. */
task_id scheduling_cycle_preemptor(const struct scheduling_cycle *cycle, const struct move *victim);

/* Finds what a cycle for the task would do now or, for NO_TASK, whether `a->job` would be admitted.
 * It places the members with attempt_run() if `evicts` is set, and otherwise with
 * attempt_run_partial(). Call it inside a transaction, and roll that back. */
stow_status scheduling_cycle_dry_run(struct attempt *a, task_id task, bool evicts);

/* Returns whether the job is rejected or cannot be admitted, and if so fills in the obstacle. */
bool job_fails_admission(struct job *job, struct obstacle *out);

/* Returns whether a task of the default job needs scheduling cycles. If not,
 * choose_node_or_preempt() gives the same answer. */
bool scheduling_cycle_is_needed(const struct queue_tree *tree, const struct spec *spec);

#endif
