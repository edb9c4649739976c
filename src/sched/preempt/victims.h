/* Chooses the victims on one node: the tasks that must leave for a pending task to fit there.
 *
 * Each scheduler that we follow chooses victims in its own way. Each way is a victim strategy:
 *
 *   sched/preempt/by_priority.c   kube-scheduler's, which is the default
 *   sched/queue/preemptor.c       the queue tree's, which knows about queues and gangs
 *   nomad/scheduler/preemption.c  Nomad's, by the distance of a victim's size from what is needed
 *   lib/aurora/slots.c            Aurora's, which takes the largest tasks first
 *
 * A strategy lists its candidates with candidates.h, and then narrows them down to the victims. */
#ifndef SCHED_PREEMPT_VICTIMS_H
#define SCHED_PREEMPT_VICTIMS_H

#include "sched/engine/eviction.h"
#include "sched/engine/task_class.h"

enum victim_outcome {
    VICTIMS_FOUND,
    VICTIMS_NO_HELP,    /* the node rejects the task for a reason that no eviction can change */
    VICTIMS_NONE,       /* no task on the node may be evicted */
    VICTIMS_NOT_ENOUGH, /* the task does not fit even when every candidate is gone */
};

struct victim_search;

/* A way to choose victims. An implementation embeds this as the first member of its own state. */
struct victim_strategy {
    /* Chooses the victims on `node`, and leaves the cluster unchanged. It is called with no victims
     * in the search and with `*out` set to VICTIMS_NO_HELP. If it sets VICTIMS_FOUND, it also
     * fills in the search's `victims`, and its `cost` if nodes are to be compared. */
    stow_status (*select)(struct victim_search *search, node_id node, enum victim_outcome *out);
    /* The costs that preempt.c has cached are reused while this number stays the same. Never 0. */
    uint64_t serial;
    /* If set, each cost holds a score (see cost_as_score()), and the node with the highest total
     * score wins. Otherwise the node with the lowest cost wins. */
    bool ranks_nodes_by_score;
    /* Optional. Writes a cost that no victims on the node are cheaper than, or clears
     * `*is_possible` if none are enough. */
    stow_status (*bound)(struct victim_search *search, node_id node, struct eviction_cost *out,
                         bool *is_possible);
};

/* The search for one pending task's victims. Set the inputs and zero the rest. Release it with
 * victim_search_free(). */
struct victim_search {
    /* The inputs: */
    struct cluster *cluster;
    const struct task_class *class;
    task_id task;
    bool only_terminating; /* only tasks that are already terminating are candidates */
    /* Optional. Counts, by reason, why nodes reject the task even when every candidate is gone. */
    uint32_t *rejected_node_counts;
    struct victim_strategy *strategy; /* NULL for kube-scheduler's */
    const uint64_t *among;            /* optional: the set of nodes to choose from */

    /* The results, for the node that was searched last: */
    VEC(struct victim) victims; /* the most important first */
    struct eviction_cost cost;
    bool has_budgets; /* some candidate is covered by a disruption budget */
    /* The value of each of the task class's local scores. Only distance.c sets it. */
    VEC(double) local_scores;

    /* Scratch space for dry runs: */
    VEC(struct amount) free_after;
    struct map disruptions; /* budget -> how many of its disruptions are used up */
};

/* Runs the search's strategy on one node. The cluster is left unchanged. */
stow_status victims_find(struct victim_search *search, node_id node, enum victim_outcome *out);
void victim_search_free(struct victim_search *search);

/* Empties the search's `disruptions`, and returns it. */
static inline struct map *victim_search_new_disruptions(struct victim_search *search)
{
    struct map *used = &search->disruptions;
    if (used->count)
        memset(used->slots, 0, used->capacity * sizeof *used->slots);
    used->count = 0;
    return used;
}

/* Returns the score in a cost from a strategy that ranks nodes by score. */
static inline double cost_as_score(const struct eviction_cost *cost)
{
    double score;
    memcpy(&score, cost->entries, sizeof score);
    return score;
}

static inline struct eviction_cost cost_from_score(double score)
{
    struct eviction_cost cost = {{0}};
    memcpy(cost.entries, &score, sizeof score);
    return cost;
}

/* Returns a bound task as a victim. The fields that strategies set are zero. */
static inline struct victim victim_of_task(const struct cluster *cluster, task_id id)
{
    const struct task *task = task_at(cluster, id);
    return (struct victim){id,
                           false,
                           task->group->spec->priority,
                           task->started,
                           task->arrival,
                           task_grants(cluster, id)};
}

#endif
