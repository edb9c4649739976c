/* How many more replicas fit, with no eviction? Each workload is judged alone, after a play. */
#ifndef WHATIF_QUESTIONS_HEADROOM_H
#define WHATIF_QUESTIONS_HEADROOM_H

#include "whatif/questions/rerun.h"

enum {
    MAX_HEADROOM = 100000
};

struct headroom {
    struct scalable_workload scalable;
    int64_t more;
    int64_t least;          /* in any rerun */
    struct refusal refusal; /* of the next; it has no message if counting stopped first */
    bool is_unsure, could_evict;
    VEC(node_id) nodes; /* of each new replica, if they are left standing */
};

/* By name. */
struct scalable_list headroom_list(struct simulation *sim);
/* `name` may leave out the namespace, or begin with a kind as in kubectl. `namespace` may be NULL.
 */
stow_status headroom_find(struct simulation *sim, const struct scalable_list *all,
                          const char *typed, const char *namespace,
                          const struct scalable_workload **out, stow_error *err);

struct headroom_goal {
    const char *name, *namespace; /* as above; the first is NULL for all workloads */
    int64_t at_least;             /* negative if it is not given */
};

/* How many more it must have room for. */
int64_t headroom_wanted(const struct headroom_goal *goal, const struct scalable_workload *scalable);

/* Counts up to `most`. If our own order falls short of what is `wanted` and a rerun does not, the
 * count is that rerun's. */
struct headroom headroom_measure(struct simulation *sim, const struct scalable_workload *scalable,
                                 int64_t wanted, int64_t most, bool keeps_replicas);

struct headroom_order_check {
    size_t rerun;     /* the rerun of it that the answer is to follow */
    struct map least; /* the caller's to free */
};

/* Before the play: counts after each rerun of that. It changes nothing. */
struct headroom_order_check headroom_check_orders(struct simulation *sim,
                                                  const struct headroom_goal *goal);
/* Lowers the row's `least` to what the survey has met. */
void headroom_apply_order_check(struct simulation *sim, const struct headroom_order_check *check,
                                struct headroom *row);

#endif
