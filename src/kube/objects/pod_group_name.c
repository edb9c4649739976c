/* Implements pod_group_name.h. */
#include "kube/objects/pod_group_name.h"

#include "kube/objects/annotations.h"

const char *pod_group_key_of(struct kube *kube, const struct pod *pod, enum kind *kind)
{
    const struct object *object = &pod->object;
    const char *name = kube_label(object->annotations, GROUP_NAME);
    *kind = KIND_VOLCANO_GROUP;
    if (!name && !(name = kube_label(object->annotations, VOLCANO_GROUP_NAME))) {
        name = kube_label(pod->labels, "scheduling.x-k8s.io/pod-group");
        *kind = KIND_COSCHEDULING_GROUP;
    }
    if (pod->spec->pod_group && !(name && *kind == KIND_VOLCANO_GROUP)) {
        name = pod->spec->pod_group;
        *kind = KIND_NATIVE_GROUP;
    }
    return name && *name ? kube_key(kube, object->namespace, name) : NULL;
}
