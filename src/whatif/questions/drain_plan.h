/* Searches for nodes that can be drained together. The searches are greedy, so a better plan may
 * exist. Unless the user passes `--assume order`, a plan works in every rerun, and its first batch
 * also in every order that a plain `drain` of those nodes tries. */
#ifndef WHATIF_QUESTIONS_DRAIN_PLAN_H
#define WHATIF_QUESTIONS_DRAIN_PLAN_H

#include "whatif/questions/survival.h"

struct drain_plan {
    struct node_group_list batches; /* the nodes to drain together; no batch is empty */
    /* The nodes that are in no wave. */
    struct node_list left_out;
};

/* Searches for a plan. Call it before the run; it changes nothing.
 *
 * With `as_waves`, each batch is a wave that is drained, and comes back empty, before the next. No
 * node of a wave has to wait for another because of a disruption budget.
 *
 * Otherwise there is at most one batch: as many nodes as can be removed for good. It leaves out the
 * control plane, and nodes with a task that nothing would replace. If `survival` is not NULL, the
 * nodes that remain must survive each of its losses. */
struct drain_plan drain_plan_search(struct simulation *sim, const struct node_list *nodes,
                                    bool as_waves, struct survival *survival);
void drain_plan_free(struct drain_plan *plan);

struct wave_results {
    struct removal_result_list waves;
    struct removal_result_list stuck; /* a result for each node that is in no wave */
};

/* Simulates the drain of a batch, and leaves it in effect. Call it after the run and the frontend's
 * prepare(). */
struct removal_result drain_plan_simulate_batch(struct simulation *sim,
                                                const struct node_list *batch);
/* Searches for waves, simulates them, and leaves them in effect. Call it before the run. It calls
 * `run` once, which must make the answer's run and call the frontend's prepare(). If that returns
 * false, so does this, and `*out` is empty. */
bool drain_plan_waves(struct simulation *sim, const struct node_list *nodes,
                      bool (*run)(void *context), void *context, struct wave_results *out);

#endif
