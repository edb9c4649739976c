/* The flags of cluster-autoscaler that limit all its groups, if the dump has its Deployment. */
#ifndef KUBE_AUTOSCALERS_AUTOSCALER_FLAGS_H
#define KUBE_AUTOSCALERS_AUTOSCALER_FLAGS_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

/* A limit of 0 is none. */
struct autoscaler_flags {
    int64_t max_nodes, max_cores, max_memory_gib;
    int64_t lowest_priority; /* for which it adds a node */
};

struct autoscaler_flags autoscaler_flags_read(struct kube *kube);
/* These two are as in struct scaling_ops. The second is called with the node added. */
struct objection autoscaler_flags_object_to_task(struct kube *kube,
                                                 const struct autoscaler_flags *flags,
                                                 task_id task);
const char *autoscaler_flags_object_to_node(struct kube *kube, const struct simulation *sim,
                                            const struct autoscaler_flags *flags);

#endif
