/* Which tasks must leave one node for a task to fit there. */
#ifndef SCHED_PREEMPT_VICTIMS_H
#define SCHED_PREEMPT_VICTIMS_H

#include "sched/engine/eviction.h"
#include "sched/engine/task_class.h"

/* Takes the place of a profile's policy where who may go depends on more than priority. */
struct victim_strategy {
    struct eviction_policy policy; /* only for its order */
    uint64_t serial;               /* not 0; prices are kept while it stays the same */
    /* Whether this one could go, taken alone. */
    bool (*consider)(struct victim_strategy *judge, struct victim *victim);
    /* The index of one that cannot go along with those after it. If there is none, `count`, and
     * the price of all. */
    size_t (*object)(struct victim_strategy *judge, const struct victim *victims, size_t count,
                     struct eviction_cost *price);
    /* In place of `object`, for a profile that averages: victims are chosen as in
     * sched/preempt/distance.h, and the node by its scores, with this as one more term. */
    double (*term)(const struct victim *victims, size_t count);
    /* In place of all that: victims go in the policy's order, the last first, until this says that
     * they are enough. It alone says whether the task then fits, and there is no price. */
    bool (*suffice)(struct victim_strategy *judge, node_id node, const struct victim *victims,
                    size_t count);
};

/* One preemptor's search. Zero the rest; release it with victim_search_free(). */
struct victim_search {
    struct cluster *cluster;
    const struct task_class *class;
    task_id task;
    bool only_leaving;  /* consider only tasks that are on their way out */
    uint32_t *refusals; /* optional: tallies why a node refuses even with every candidate gone */
    struct victim_strategy *strategy; /* optional */

    VEC(struct victim) victims; /* of the node searched last, the most important first */
    struct eviction_cost price;
    VEC(task_id) vetoed; /* there, on the judge's objection */
    bool has_budgets;    /* some candidate there had a budget */
    VEC(struct amount)
    free_after;        /* what a trial on paper leaves of each request; may be negative */
    VEC(double) terms; /* for a judge with a term: each of the shape's local scores there */
};

enum victim_outcome {
    VICTIMS_FOUND,
    VICTIMS_NO_HELP,    /* the node refuses for a reason that no eviction cures */
    VICTIMS_NONE,       /* nothing there may be evicted */
    VICTIMS_NOT_ENOUGH, /* it refuses with every candidate gone */
};

/* Takes every candidate off the node, then puts back each that leaves room: those that would
 * break a budget first, and the more important first. If the judge objects to one of the
 * rest, it starts over without that one. The cluster is left as it was. */
stow_status victims_find(struct victim_search *search, node_id node, enum victim_outcome *out);

/* Under a judge with a term, a price is the sum of that and the node's local scores. */
static inline double price_as_total(const struct eviction_cost *price)
{
    double total;
    memcpy(&total, price->entries, sizeof total);
    return total;
}

static inline struct victim victim_of_task(const struct cluster *cluster, task_id id)
{
    const struct task *task = task_at(cluster, id);
    return (struct victim){
        id, false, task->group->spec->priority, task->started, task->arrival, task->grants};
}

void victim_search_free(struct victim_search *search);

#endif
