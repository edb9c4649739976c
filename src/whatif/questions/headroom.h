/* Counts how many more replicas of a workload fit without evicting anything. Each workload is
 * counted alone, after a run. */
#ifndef WHATIF_QUESTIONS_HEADROOM_H
#define WHATIF_QUESTIONS_HEADROOM_H

#include "whatif/questions/rerun.h"

enum {
    /* Counting stops at this many replicas. */
    MAX_HEADROOM = 100000
};

/* The answer for one workload. */
struct headroom {
    struct scalable_workload scalable;
    /* How many more replicas fit. */
    int64_t more;
    int64_t least; /* the fewest that fit in any rerun */
    /* Why the next replica does not fit. It has no message if counting stopped at its limit. */
    struct refusal refusal;
    bool is_unsure;           /* counting raised a doubt */
    bool could_evict;         /* more replicas might fit by preempting tasks of lower priority */
    VEC(node_id) nodes;       /* the node of each new replica, if the replicas are kept */
    struct added_nodes added; /* the nodes that autoscalers add, if the replicas were placed */
};

/* Finds the workload that a user named. `typed` may leave out the namespace, or begin with a kind
 * as in kubectl. `namespace` may be NULL. */
stow_status headroom_find(struct simulation *sim, const struct scalable_list *all,
                          const char *typed, const char *namespace,
                          const struct scalable_workload **out, stow_error *err);

/* What the user asked about. */
struct headroom_goal {
    const char *name, *namespace; /* as for headroom_find(); `name` is NULL for all workloads */
    int64_t at_least;             /* how many more replicas must fit; negative if not given */
};

/* Returns the workloads that could have more replicas, sorted by name. Unless the goal names one,
 * it returns only those of the selection. */
struct scalable_list headroom_list(struct simulation *sim, const struct headroom_goal *goal);
/* Returns how many more replicas the workload must have room for. */
int64_t headroom_wanted(const struct headroom_goal *goal, const struct scalable_workload *scalable);

/* Counts the replicas that fit, up to `most`. If the default order fits fewer than `wanted` and
 * some rerun fits that many, the count is that rerun's. */
struct headroom headroom_measure(struct simulation *sim, const struct scalable_workload *scalable,
                                 int64_t wanted, int64_t most, bool keeps_replicas);

struct headroom_list {
    struct headroom *at;
    size_t count, capacity;
};

/* Measures each workload, on every core. The more there are, the sooner each count stops, but never
 * below the number that is wanted. */
struct headroom_list headroom_measure_all(struct simulation *sim, const struct headroom_goal *goal,
                                          const struct scalable_list *all);

struct headroom_order_check {
    size_t rerun;     /* the rerun of the run that the answer should use */
    struct map least; /* workload -> its lowest count, plus one; the caller frees the map */
};

/* Counts the replicas after each rerun of the run. Call it before the run; it changes nothing. */
struct headroom_order_check headroom_check_orders(struct simulation *sim,
                                                  const struct headroom_goal *goal);
/* Lowers the row's `least` to the lowest count that headroom_check_orders() saw. */
void headroom_apply_order_check(struct simulation *sim, const struct headroom_order_check *check,
                                struct headroom *row);

#endif
