/* Volcano's score for the domains around a node, which it adds to the node's own scores. Its plugin
 * network-topology-aware has it in batchNodeOrderFn().
 *
 * A member of a part that has a topology is drawn to the members that are placed already. Any other
 * task is drawn to the fullest domains. Each choice costs a pass over the nodes. */
#ifndef SCHED_QUEUE_DOMAIN_SCORE_H
#define SCHED_QUEUE_DOMAIN_SCORE_H

#include "sched/queue/attempt.h"

/* Works like choose_node_among(), for a job that has a `scoring`. `among` may be NULL. */
stow_status domain_score_choose(const struct attempt *a, task_id task, const uint64_t *among,
                                node_id *out);

#endif
