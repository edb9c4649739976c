/* Implements struct scaling_ops: the rules that both autoscalers share, and the choice between
 * them. */
#include "kube/autoscalers/autoscalers.h"

#include "kube/autoscalers/cluster_autoscaler.h"
#include "kube/autoscalers/karpenter.h"
#include "kube/translate/tasks.h"

static struct objection object_to_task(const struct scaling_groups *groups,
                                       const struct scaling_group *group, task_id task)
{
    struct kube *kube = groups->context;
    const struct pod *pod = kube_pod_of_task(kube, task);
    if (pod->spec->node_name)
        return (struct objection){atom_text(kube->atoms, "adds no node for a pod that names one")};
    struct objection objection = group->picks_nodes ? karpenter_object_to_pod(kube, group, pod)
                                                    : cluster_autoscaler_object_to_pod(kube, pod);
    const struct job *job = pod->batch.role ? pod->batch.role->job : NULL;
    if (objection.text && !objection.is_doubt)
        return objection;
    if (job && job->def.topology)
        return (struct objection){
            atom_text(kube->atoms, "may add one, but knows nothing of its gang's topology"), true};
    if (objection.text)
        return objection;
    /* The members that would fit are not marked Unschedulable, so an autoscaler gives their room to
     * the others, and finds that nothing lacks a node. */
    if (job && job_def_is_gang(&job->def))
        return (struct objection){
            atom_text(kube->atoms, "sees only some of a gang's pods, and may add too few nodes"),
            true, ASSUME_SCALE_UP};
    if (spec_clause(task_spec(kube->cluster, task), CLAUSE_DEVICES))
        return (struct objection){
            atom_text(kube->atoms, "adds one for claimed or shared devices only if set up to"),
            true, ASSUME_SCALE_UP};
    return objection;
}

static const char *object_to_node(const struct scaling_groups *groups,
                                  const struct scaling_group *group, task_id task, node_id node)
{
    return group->picks_nodes ? karpenter_object_to_node(groups, task, node) : NULL;
}

static bool may_have_type(const struct scaling_groups *groups, const struct scaling_group *group,
                          task_id task)
{
    return !group->picks_nodes || karpenter_may_have_type(groups->context, group, task);
}

void autoscalers_read(struct kube *kube, struct simulation *sim)
{
    static const struct scaling_ops ops = {object_to_task, object_to_node, may_have_type};
    sim->groups->ops = &ops;
    sim->groups->context = kube;
    karpenter_read(kube, sim);
    cluster_autoscaler_read(kube, sim);
}
