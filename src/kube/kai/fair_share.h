/* Divides the cluster among KAI's queues, as its proportion plugin does. */
#ifndef KUBE_KAI_FAIR_SHARE_H
#define KUBE_KAI_FAIR_SHARE_H

#include "sched/queue/tree.h"

/* The emulation's `divide`. A queue's quota becomes its guarantee, and its fair share what it
 * deserves. The context is the batch state. */
void kai_divide(void *context, struct queue_tree *tree);

#endif
