/* The arithmetic of Kueue's quotas. ClusterQueues are the leaves of a forest of cohorts, and each
 * node has one account for each pair of a flavor and a resource, which is called a column here.
 *
 * A node keeps for itself whatever its lending limit does not let it lend. Only the rest of its
 * quota, and only its use beyond what it keeps, count in its parent. */
#ifndef KUBE_KUEUE_QUOTA_TREE_H
#define KUBE_KUEUE_QUOTA_TREE_H

#include "kube/objects/quantity.h"

enum {
    NO_QUOTA_LIMIT = -1
};

struct quota_account {
    millis nominal, borrowing_limit, lending_limit; /* the caller sets these */
    millis quota; /* the nominal quota, and what the children lend */
    millis used;
};

struct quota_node {
    struct quota_node *parent;
    struct quota_account *accounts; /* indexed by column */
    size_t height;                  /* 0 for a leaf */
};

/* Sets `height`, and each account's `quota`, for nodes that have no use yet and form no cycle. */
void quota_tree_settle(struct quota_node *nodes, size_t node_count, size_t column_count);
/* Adds to a leaf's use. `amount` may be negative. */
void quota_add_use(struct quota_node *node, size_t column, millis amount);

/* Returns how much more the node may use, with borrowing. */
millis quota_available(const struct quota_node *node, size_t column);
/* Returns whether it uses more than it may, as after its quota is lowered. */
bool quota_is_overdrawn(const struct quota_node *node, size_t column);
/* Returns how much it could use if nothing else did. */
millis quota_potential(const struct quota_node *node, size_t column);
/* Returns the unused part of what the node does not lend. */
millis quota_kept_unused(const struct quota_node *node, size_t column);

/* Returns whether the node would use more than its quota with `amount` more. */
static inline bool quota_borrows_with(const struct quota_node *node, size_t column, millis amount)
{
    return node->accounts[column].used + amount > node->accounts[column].quota;
}

/* Returns the lowest of the node and its ancestors that would not borrow if the node used `amount`
 * more, or else the root. */
const struct quota_node *quota_lowest_that_fits(const struct quota_node *node, size_t column,
                                                millis amount);

#endif
