/* Implements deallocation.h. */
#include "kube/whatif/deallocation.h"

#include "kube/translate/device_messages.h"
#include "kube/translate/tasks.h"
#include "sched/engine/choose.h"
#include "sched/engine/device_grants.h"
#include "sched/engine/transaction.h"

static const char *deallocate_for(struct kube *kube, const struct pod *pod)
{
    const char *key = device_claim_to_deallocate(kube, pod);
    if (key)
        must_succeed(device_claim_pin(kube->cluster, key, NULL));
    return key;
}

bool deallocate_for_pending_pods(struct kube *kube)
{
    struct cluster *cluster = kube->cluster;
    bool any = false;
    for (task_id id = 0; kube->translate->devices.has_pinned_claims && id < cluster->tasks.count;
         id++) {
        const struct task *task = task_at(cluster, id);
        const struct pod *pod = task->group && !task->removed && task->node == NO_NODE
                                    ? kube_pod_of_task(kube, id)
                                    : NULL;
        any |= pod && !pod_is_gated(pod) && deallocate_for(kube, pod);
    }
    return any;
}

const char *deallocation_that_helps(struct kube *kube, const struct pod *pod)
{
    struct transaction trial = transaction_begin(kube->cluster);
    const char *key = NULL;
    node_id node = NO_NODE;
    while (node == NO_NODE && (key = deallocate_for(kube, pod)))
        must_succeed(choose_node(kube->cluster, pod->engine.task, &node));
    transaction_rollback(kube->cluster, trial);
    return key;
}
