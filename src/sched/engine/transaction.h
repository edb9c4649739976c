/* Nested transactions, which are the only way to try a change on a cluster and take it back.
 * Nothing is copied, and none of these calls can fail. End transactions in the reverse of the order
 * in which they began. */
#ifndef SCHED_ENGINE_TRANSACTION_H
#define SCHED_ENGINE_TRANSACTION_H

#include "sched/engine/cluster.h"

/* The point that a rollback returns to. */
struct transaction {
    size_t undo_count;
    uint64_t journal_head;
};

struct transaction transaction_begin(struct cluster *cluster);
/* Ends the innermost transaction and keeps its changes. An enclosing transaction can still undo
 * them. */
void transaction_commit(struct cluster *cluster);
void transaction_rollback(struct cluster *cluster, struct transaction transaction);
/* Commits if `status` is STOW_OK and rolls back otherwise. Returns `status`. */
stow_status transaction_end(struct cluster *cluster, struct transaction transaction,
                            stow_status status);

/* Counts the binds in an open transaction whose task is still bound and is not terminating. */
size_t transaction_count_binds(const struct cluster *cluster, struct transaction transaction);

#endif
