/* Narrows a node's candidates down to the victims that are needed, as kube-scheduler's
 * SelectVictimsOnNode() does. */
#ifndef SCHED_PREEMPT_DRY_RUN_H
#define SCHED_PREEMPT_DRY_RUN_H

#include "sched/engine/transaction.h"
#include "sched/preempt/victims.h"

/* Takes all of the search's candidates off the node, then reprieves (puts back) each one that still
 * leaves room for the pending task. It first reprieves the candidates whose eviction would violate
 * a disruption budget, and within each of the two passes the most important first. The candidates
 * that remain are the victims. The cluster is left unchanged. */
stow_status dry_run_keep_needed_victims(struct victim_search *search, node_id node,
                                        enum victim_outcome *out);

/* Rolls back the transaction in which a strategy has tried evictions, and returns the dry run's
 * final status. A dry run that needed no victim is not a preemption, so it becomes
 * VICTIMS_NOT_ENOUGH. */
static inline stow_status dry_run_end(struct victim_search *search, struct transaction transaction,
                                      stow_status status, enum victim_outcome *outcome)
{
    transaction_rollback(search->cluster, transaction);
    if (*outcome == VICTIMS_FOUND && !search->victims.count)
        *outcome = VICTIMS_NOT_ENOUGH;
    return status == STOW_OK ? cache_status(search->cluster) : status;
}

#endif
