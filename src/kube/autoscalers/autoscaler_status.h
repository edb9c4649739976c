/* Parses the status that cluster-autoscaler writes to a ConfigMap. */
#ifndef KUBE_AUTOSCALERS_AUTOSCALER_STATUS_H
#define KUBE_AUTOSCALERS_AUTOSCALER_STATUS_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

struct group_status {
    const char *name; /* the cloud's name for it */
    int64_t min_size, max_size;
    int64_t nodes; /* those that have registered, or that never did */
    struct objection objection;
};

struct autoscaler_status {
    VEC(struct group_status) groups;
    struct objection objection; /* against every group */
    bool is_unreadable;
};

/* Returns an empty status if the dump has none. The caller frees `groups`. */
struct autoscaler_status autoscaler_status_read(struct kube *kube);

#endif
