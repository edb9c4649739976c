/* The queue tree's victim strategy: which tasks a pending task may evict, given queues and gangs.
 *
 * Each victim needs a reason for its eviction. Together, the victims may not take a queue below its
 * guarantee, nor violate a disruption budget if budgets are hard. If an eviction would leave a gang
 * below its minimum, the whole gang is evicted, and each of its members needs a reason. */
#ifndef SCHED_QUEUE_PREEMPTOR_H
#define SCHED_QUEUE_PREEMPTOR_H

#include "sched/preempt/victims.h"
#include "sched/queue/tree.h"

enum evict_reason {
    EVICT_NOT_ALLOWED,
    EVICT_ALREADY_TERMINATING, /* the victim is terminating anyway */
    /* The victim's queue uses more than it deserves, and the preemptor's queue would not. */
    EVICT_TO_RECLAIM,
    EVICT_BY_PRIORITY,  /* the victim has a lower priority */
    EVICT_BY_SHARE,     /* the victim's job would still have the larger dominant share */
    EVICT_ONLY_WAITING, /* nothing is evicted: a reservation would wait for this task to finish */
};

/* The entries of an eviction cost, in the order in which they are compared. */
enum cost_entry {
    ENTRY_BROKEN_BUDGETS,
    ENTRY_TOP_PROTECTION,
    ENTRY_TOP_PRIORITY,
    ENTRY_PRIORITY_SUM,
    ENTRY_VICTIM_COUNT,
    ENTRY_START_TIME,
};

/* What is added to each victim's priority in ENTRY_PRIORITY_SUM, so that more victims cost more. */
#define PRIORITY_OFFSET (INT64_C(1) << 31)

/* A pending task that looks for victims. It starts as all zeros and can be reused. Release it with
 * preemptor_free(). */
struct preemptor {
    struct victim_strategy strategy;
    struct job *job;
    const struct spec *spec;
    uint64_t reclaim_depths; /* where it may reclaim, as from limits_within_deserved() */
    int64_t dominant;        /* the resource of which it requests the largest share */
    bool only_waits, by_priority, by_share; /* which of the reasons it may use */
    unsigned voters; /* the set of enum voter that decided on the last victims */
    VEC(task_id) counted_as_terminating; /* scratch space for preemptor_find_veto() */
    VEC(task_id) vetoed;                 /* the candidates ruled out on the node being searched */
};

/* Sets up the preemptor for a pending task. Sets `*may_succeed` unless a search for victims is sure
 * to find nothing. Costs that were cached under the same `serial` are reused. */
stow_status preemptor_begin(struct preemptor *p, struct queue_tree *tree, task_id task,
                            bool only_waits, uint64_t serial, bool *may_succeed);
void preemptor_free(struct preemptor *p);

/* Returns why the preemptor may evict this task, considered alone, or EVICT_NOT_ALLOWED. */
enum evict_reason preemptor_reason_for(const struct preemptor *p, task_id victim);
/* Returns whether there is such a reason. If so, it sets the fields that order the victims. */
bool preemptor_may_evict(const struct preemptor *p, struct victim *victim);
/* Returns whether `a` should be evicted later than `b`. */
bool victim_is_more_important(const struct victim *a, const struct victim *b);
/* Checks victims together, from the last (least important) to the first. Returns the index of the
 * first that cannot be evicted along with those checked before it. If all can be evicted, it
 * returns `count` and sets their cost. */
size_t preemptor_find_veto(struct preemptor *p, const struct victim *victims, size_t count,
                           struct eviction_cost *cost);

/* Returns whether a task other than `task` is nominated to the node. While `job` is a forming gang,
 * its members do not count. */
bool node_has_other_nomination(const struct job *job, task_id task, node_id node);
/* Returns whether a sibling of the queue has something to reclaim. */
bool queue_has_overused_sibling(const struct queue *own);
/* Returns whether evicting a bound task means evicting its whole gang. */
bool victim_takes_whole_gang(const struct task *victim);
/* Returns whether the reason for an eviction still holds now that all of the job's members are
 * placed. `placed` is the spec of one of those members. */
bool evict_reason_still_holds(struct job *job, const struct spec *placed, task_id victim,
                              enum evict_reason reason);

#endif
