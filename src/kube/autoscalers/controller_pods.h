/* An autoscaler that runs in the cluster is itself a pod, which a drain or a loss may take away. It
 * cannot then add the node that it needs to come back. */
#ifndef KUBE_AUTOSCALERS_CONTROLLER_PODS_H
#define KUBE_AUTOSCALERS_CONTROLLER_PODS_H

#include "kube/objects/kube.h"
#include "whatif/groups/scaling_group.h"

struct controller_pods {
    selector running;           /* NULL if the dump shows none, as when the provider runs it */
    struct objection objection; /* if they do not work in the dump */
};

/* `names` has the values of the usual labels for an application's name, separated by spaces. */
struct controller_pods controller_pods_find(struct kube *kube, const char *names);
/* Returns an objection unless one of them runs, as the cluster is now. */
struct objection controller_pods_check(struct kube *kube, const struct controller_pods *pods);

#endif
