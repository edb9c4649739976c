/* Takes nodes out of each batch of a plan that fails in some order, until the plan works in all.
 * That repeats the whole plan after each change, which suits a small cluster with its hundreds of
 * orders. */
#ifndef WHATIF_QUESTIONS_DRAIN_REPAIR_H
#define WHATIF_QUESTIONS_DRAIN_REPAIR_H

#include "whatif/questions/drain_plan.h"
#include "whatif/questions/drainer.h"

struct drain_search {
    struct simulation *sim;
    struct drainer drainer;
    /* The order in which the answer will place the pending tasks. */
    size_t answer_run_order;
    bool run_places_tasks;
};

/* Returns how many reruns a plan that drains this many tasks must work in. */
size_t drain_rerun_count(const struct simulation *sim, size_t tasks);
/* Returns whether such a plan must also work after reruns of the run. */
bool drain_search_run_varies(const struct drain_search *s, size_t tasks);

/* Makes the plan work in every order, and its first batch pass drain_plain.h. `reruns_made` is how
 * many reruns it is known to work in, or 0. Call it before the run. It may leave batches empty. */
void drain_repair(struct drain_search *s, struct drain_plan *plan, size_t reruns_made);

#endif
