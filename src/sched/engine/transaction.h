/* Nested transactions: the one way to try something on a cluster. Nothing is copied, and none of
 * these calls can fail. End them in the reverse of the order in which they began. */
#ifndef SCHED_ENGINE_TRANSACTION_H
#define SCHED_ENGINE_TRANSACTION_H

#include "sched/engine/cluster.h"

struct transaction {
    size_t undo_count;
    uint64_t journal_head;
};

struct transaction transaction_begin(struct cluster *cluster);
/* Keeps the changes, which an enclosing transaction can still undo. */
void transaction_commit(struct cluster *cluster);
void transaction_rollback(struct cluster *cluster, struct transaction transaction);
/* Commits if `status` is STOW_OK and rolls back otherwise. Returns `status`. */
stow_status transaction_end(struct cluster *cluster, struct transaction transaction,
                            stow_status status);

/* How often one that is open has bound a task that is still on a node, and is not leaving. */
size_t transaction_count_binds(const struct cluster *cluster, struct transaction transaction);

#endif
