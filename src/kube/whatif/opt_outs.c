/* Implements opt_outs.h. */
#include "kube/whatif/opt_outs.h"

#include "base/util/timestamp.h"
#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/whatif/simulation.h"

/* Karpenter also accepts a duration, which counts from the pod's start. */
static bool forbids_disruption(const struct pod *pod, int64_t now)
{
    const char *value = kube_label(pod->object.annotations, DO_NOT_DISRUPT);
    double seconds;
    return text_is(value, "true") || (value && duration_parse(value, &seconds) && seconds > 0 &&
                                      (double)pod->started + seconds > (double)now);
}

/* Returns the annotation with which the pod keeps its node, or NULL. */
static const char *opt_out_of_pod(const struct cluster *cluster, const struct task *task,
                                  const struct pod *pod)
{
    const char *safety = kube_label(pod->object.annotations, SAFE_TO_EVICT);
    if (task->terminating)
        return NULL;
    if (forbids_disruption(pod, cluster->now))
        return DO_NOT_DISRUPT;
    return !(task->traits & TRAIT_PINNED) &&
                   (text_is(safety, "false") || text_is(safety, "on-completion"))
               ? SAFE_TO_EVICT
               : NULL;
}

const char *kube_opt_out_of(struct simulation *sim, node_id node)
{
    static const char *const node_keys[] = {DO_NOT_DISRUPT, SCALE_DOWN_DISABLED};
    struct kube *kube = kube_sim_of(sim)->kube;
    const struct kube_node *stored = store_get(&kube->store, KIND_NODE, kube_node_name(kube, node));
    for (size_t i = 0; stored && i < COUNT_OF(node_keys); i++)
        if (text_is(kube_label(stored->object.annotations, node_keys[i]), "true"))
            return atom_format(sim->atoms, "it has the annotation %s", node_keys[i]);
    EACH_TASK_ON (id, sim->cluster, node) {
        const struct task *task = task_at(sim->cluster, id);
        const struct pod *pod =
            task->traits & TRAIT_PLACEHOLDER ? NULL : kube_pod_of_task(kube, id);
        const char *key = pod ? opt_out_of_pod(sim->cluster, task, pod) : NULL;
        if (key)
            return atom_format(sim->atoms, "%s has the annotation %s", pod->object.key, key);
    }
    return NULL;
}
