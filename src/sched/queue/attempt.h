/* Placing one task, or all that a gang lacks of its minimum, as one transaction.
 *
 *   attempt.c  the members, one after another
 *   reprieve.c    giving back the victims that turn out not to be needed */
#ifndef SCHED_QUEUE_ATTEMPT_H
#define SCHED_QUEUE_ATTEMPT_H

#include "sched/preempt/preempt.h"
#include "sched/queue/limits.h"
#include "sched/queue/preemptor.h"

struct move {
    task_id task;
    node_id node;
    LIST(struct grant) grants;
    /* Of a victim: */
    task_id preemptor;
    enum evict_reason reason;
    bool goes_with_gang, was_tried_for_reprieve;
};

struct move_list {
    struct move *at;
    size_t count, capacity;
};

enum attempt_mode {
    ATTEMPT_WITHOUT_EVICTING,
    ATTEMPT_BY_EVICTING,
    ATTEMPT_BY_WAITING, /* for any task that will leave; the victims are those */
};

/* Set `tree` and zero the rest; it can be reused. Release it with attempt_free(). */
struct attempt {
    struct queue_tree *tree;
    struct job *job;
    bool is_gang;
    struct pending_list members;
    struct move_list placed, evicted;
    VEC(task_id) displaced; /* lesser tasks that have lost the nodes that they held */
    struct obstacle obstacle;
    size_t fitted; /* after a failure, the most members that had found room */
    /* After a success, for a job with a peer: */
    bool was_reordered; /* its members did not fit in the peer's order */
    unsigned voters;    /* who were asked about its victims; see emulation.h */

    enum attempt_mode mode;
    bool is_single_pass; /* through the members, whatever their roles */
    uint64_t serial;
    struct preemptor preemptor;
    struct decision decision;
    VEC(struct victim) candidates;
};

/* Gathers the task, or if its gang is forming, all that wait. It may add stand-ins. Sets the
 * obstacle if there is no point in trying. */
stow_status attempt_prepare(struct attempt *a, struct job *job, task_id task);
/* Binds the members and unbinds their victims, or changes nothing and sets the obstacle. */
stow_status attempt_run(struct attempt *a, enum attempt_mode mode);
/* As it is and in the members' order. After a failure, the members that did fit are still bound, so
 * call it inside a transaction. */
stow_status attempt_run_partial(struct attempt *a);
void attempt_free(struct attempt *a);

/* Has a member that is placed only hold its node. */
stow_status move_hold_node(struct cluster *cluster, const struct move *member, int64_t expires);
/* Takes `count` from each of its budgets, unless it is leaving anyway. */
stow_status victim_spend_budgets(struct cluster *cluster, task_id victim, int count);
/* Whether the rules cannot tell two pending tasks apart. */
stow_status tasks_schedule_alike(struct cluster *cluster, task_id a, task_id b, bool *out);

/* Between the files above. */
stow_status reprieve_needless_victims(struct attempt *a);

#endif
