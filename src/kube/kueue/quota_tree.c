/* Implements quota_tree.h. Kueue's counterpart is resourceNode, in pkg/cache/scheduler. */
#include "kube/kueue/quota_tree.h"

static millis above_zero(millis amount)
{
    return amount > 0 ? amount : 0;
}

static millis kept(const struct quota_account *account)
{
    return account->lending_limit == NO_QUOTA_LIMIT
               ? 0
               : above_zero(account->quota - account->lending_limit);
}

/* Adds to a node's quota, and passes on to its ancestors whatever more it then lends. */
static void add_quota(struct quota_node *node, size_t column, millis amount)
{
    for (; node && amount; node = node->parent) {
        struct quota_account *account = &node->accounts[column];
        millis kept_before = kept(account);
        account->quota += amount;
        amount -= kept(account) - kept_before;
    }
}

void quota_tree_settle(struct quota_node *nodes, size_t node_count, size_t column_count)
{
    EACH_OF (struct quota_node, node, nodes, node_count) {
        for (size_t column = 0; column < column_count; column++)
            add_quota(node, column, node->accounts[column].nominal);
        for (struct quota_node *at = node; at->parent && at->parent->height <= at->height;
             at = at->parent)
            at->parent->height = at->height + 1;
    }
}

void quota_add_use(struct quota_node *node, size_t column, millis amount)
{
    for (; node && amount; node = node->parent) {
        struct quota_account *account = &node->accounts[column];
        millis before = above_zero(account->used - kept(account));
        account->used += amount;
        amount = above_zero(account->used - kept(account)) - before;
    }
}

millis quota_kept_unused(const struct quota_node *node, size_t column)
{
    return above_zero(kept(&node->accounts[column]) - node->accounts[column].used);
}

/* Returns a negative amount if the node uses more than it may. */
static millis balance(const struct quota_node *node, size_t column)
{
    const struct quota_account *account = &node->accounts[column];
    if (!node->parent)
        return account->quota - account->used;
    millis amount = quota_kept_unused(node, column) + balance(node->parent, column),
           most = account->quota + account->borrowing_limit - account->used;
    return account->borrowing_limit != NO_QUOTA_LIMIT && most < amount ? most : amount;
}

millis quota_available(const struct quota_node *node, size_t column)
{
    return above_zero(balance(node, column));
}

bool quota_is_overdrawn(const struct quota_node *node, size_t column)
{
    return balance(node, column) < 0;
}

millis quota_potential(const struct quota_node *node, size_t column)
{
    const struct quota_account *account = &node->accounts[column];
    if (!node->parent)
        return account->quota;
    millis amount = kept(account) + quota_potential(node->parent, column),
           most = account->quota + account->borrowing_limit;
    return account->borrowing_limit != NO_QUOTA_LIMIT && most < amount ? most : amount;
}

const struct quota_node *quota_lowest_that_fits(const struct quota_node *node, size_t column,
                                                millis amount)
{
    for (; node->parent && quota_borrows_with(node, column, amount); node = node->parent)
        amount -= quota_kept_unused(node, column);
    return node;
}
