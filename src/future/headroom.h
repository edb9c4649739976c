/* How many more replicas fit, with no eviction? Each workload is judged alone, after a play. */
#ifndef FUTURE_HEADROOM_H
#define FUTURE_HEADROOM_H

#include "future/trial.h"

enum {
    MAX_HEADROOM = 100000
};

struct headroom {
    struct scalable scalable;
    int64_t more;
    struct refusal refusal; /* of the next; it has no message if counting stopped first */
    bool is_unsure, is_order_dependent, could_evict;
    VEC(node_id) nodes; /* of each new replica, if they are left standing */
};

/* By name. */
struct scalable_list headroom_list(struct scene *scene);
/* `typed` may leave out the namespace, or begin with a kind as in kubectl. `namespace` may be NULL.
 */
stow_status headroom_find(struct scene *scene, const struct scalable_list *all, const char *typed,
                          const char *namespace, const struct scalable **out, stow_error *err);

/* Counts up to `most`. */
struct headroom headroom_measure(struct scene *scene, const struct scalable *scalable, int64_t most,
                                 bool leaves_standing);

/* Before the play: the least that it measures after any rerun of that. MAX_HEADROOM if the play
 * places nothing. */
int64_t headroom_least(struct scene *scene, const char *typed, const char *namespace);

#endif
