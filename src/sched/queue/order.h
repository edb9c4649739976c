/* Keeps the children of each queue in the order in which they get scheduling cycles. */
#ifndef SCHED_QUEUE_ORDER_H
#define SCHED_QUEUE_ORDER_H

#include "sched/queue/tree.h"

/* Notes that the entity has changed, so that queue_tree_refresh() recomputes its place. */
static inline void order_mark_stale(struct queue_tree *tree, struct sched_entity *entity)
{
    if (entity->is_stale)
        return;
    entity->is_stale = true;
    entity->next_stale = tree->first_stale;
    tree->first_stale = entity;
}

/* Returns a double's bits. For numbers that are not negative, these sort as the numbers do. */
static inline int64_t order_key_of(double number)
{
    int64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* Takes an entity out of its parent's order. */
void order_remove(struct queue_tree *tree, struct sched_entity *entity);
/* Compares two `in_ready` entries. Returns whether the entity of `a` goes first. */
bool order_precedes(const struct heap_entry *a, const struct heap_entry *b);
/* Returns whether `a` has a higher priority than `b`, or the same and is older. */
bool job_is_senior(const struct job *a, const struct job *b);

#endif
