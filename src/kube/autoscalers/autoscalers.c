/* Implements struct scaling_ops: the rules that both autoscalers share, and the choice between
 * them. */
#include "kube/autoscalers/autoscalers.h"

#include "kube/autoscalers/autoscaler_flags.h"
#include "kube/autoscalers/cluster_autoscaler.h"
#include "kube/autoscalers/controller_pods.h"
#include "kube/autoscalers/karpenter.h"
#include "kube/translate/tasks.h"

struct autoscalers {
    struct controller_pods karpenter, cluster_autoscaler;
    struct autoscaler_flags flags;
};

static struct objection object_to_task(struct simulation *sim, const struct scaling_group *group,
                                       task_id task)
{
    struct kube *kube = sim->groups->context;
    const struct autoscalers *own = sim->groups->frontend_data;
    const struct pod *pod = kube_pod_of_task(kube, task);
    if (pod->spec->node_name)
        return (struct objection){atom_text(kube->atoms, "adds no node for a pod that names one")};
    struct objection objection = objection_graver(
        sim,
        group->picks_nodes ? karpenter_object_to_pod(sim, group, pod)
                           : autoscaler_flags_object_to_task(kube, &own->flags, task),
        controller_pods_check(kube,
                              group->picks_nodes ? &own->karpenter : &own->cluster_autoscaler));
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

static const char *object_to_node(struct simulation *sim, const struct scaling_group *group,
                                  task_id task, node_id node)
{
    const struct autoscalers *own = sim->groups->frontend_data;
    return group->picks_nodes
               ? karpenter_object_to_node(sim, task, node)
               : autoscaler_flags_object_to_node(sim->groups->context, sim, &own->flags);
}

static bool may_have_type(struct simulation *sim, const struct scaling_group *group, task_id task)
{
    return !group->picks_nodes || karpenter_may_have_type(sim->groups->context, group, task);
}

void autoscalers_read(struct kube *kube, struct simulation *sim)
{
    static const struct scaling_ops ops = {object_to_task, object_to_node, may_have_type};
    struct scaling_groups *groups = sim->groups;
    struct autoscalers *own = must(arena_array(&groups->arena, 1, sizeof *own));
    groups->ops = &ops;
    groups->context = kube;
    groups->frontend_data = own;
    karpenter_read(kube, sim);
    size_t pools = groups->all.count;
    if (pools)
        own->karpenter = controller_pods_find(kube, "karpenter");
    cluster_autoscaler_read(kube, sim);
    if (groups->all.count == pools)
        return;
    own->flags = autoscaler_flags_read(kube);
    own->cluster_autoscaler = controller_pods_find(
        kube, "cluster-autoscaler aws-cluster-autoscaler azure-cluster-autoscaler "
              "gce-cluster-autoscaler clusterapi-cluster-autoscaler");
}
