/* The order in which KAI serves sibling queues. */
#ifndef KUBE_KAI_QUEUE_ORDER_H
#define KUBE_KAI_QUEUE_ORDER_H

#include "sched/queue/emulation.h"

/* Implements `write_queue_key` of struct emulation. */
bool kai_write_queue_key(void *context, const struct queue *queue, struct queue_key *out);

#endif
