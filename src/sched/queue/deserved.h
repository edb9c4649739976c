/* Computes what each queue may use and what it deserves. "Deserved" is Volcano's word for a queue's
 * fair amount: a queue may borrow beyond it, but other queues can reclaim what it has borrowed. */
#ifndef SCHED_QUEUE_DESERVED_H
#define SCHED_QUEUE_DESERVED_H

#include "sched/queue/tree.h"

/* Recomputes the `guarantee`, `ceiling`, `limit` and `deserved` of every queue in the tree. */
void deserved_update_all(struct queue_tree *tree);

#endif
