/* Implements struct scaling_ops: the rules that both autoscalers share, and the choice between
 * them. */
#include "kube/autoscalers/autoscalers.h"

#include "kube/autoscalers/autoscaler_flags.h"
#include "kube/autoscalers/cluster_autoscaler.h"
#include "kube/autoscalers/controller_pods.h"
#include "kube/autoscalers/hardware_labels.h"
#include "kube/autoscalers/karpenter.h"
#include "kube/autoscalers/node_class.h"
#include "kube/translate/tasks.h"
#include "sched/queue/scheduling_cycle.h"

struct autoscalers {
    struct controller_pods karpenter, cluster_autoscaler;
    struct autoscaler_flags flags;
    bool may_lack_karpenter;
};

/* Volcano's controller creates a job's pods only once it is admitted. Some operators do the same.
 */
static struct objection check_admission(struct kube *kube, const struct pod *pod)
{
    const struct object *source = pod->origin.source;
    bool is_sure = pod->object.owner_kind == KIND_VOLCANO_JOB;
    if (!pod->batch.role || !source || !(is_sure || source->is_pod_set) ||
        !job_fails_admission(pod->batch.role->job, &(struct obstacle){0}))
        return (struct objection){0};
    return (struct objection){atom_format(kube->atoms, "%s no pod of a job that is not admitted",
                                          is_sure ? "sees" : "may see"),
                              !is_sure, is_sure ? NOT_ASSUMABLE : ASSUME_SCALE_UP};
}

/* Returns whether the task would exceed a limit that the queue states. A fair share grows with the
 * cluster, but such a limit does not. */
static bool exceeds_stated_limit(struct kube *kube, const struct queue *queue, task_id task)
{
    EACH_AMOUNT (i, queue->def.limit) {
        struct amount limit = queue->def.limit[i];
        int64_t need = amounts_value(task_spec(kube->cluster, task)->requests, limit.resource);
        if (need &&
            entity_sum(&queue->entity, limit.resource, USAGE_ALLOCATED) + need > limit.value)
            return true;
    }
    return false;
}

static bool is_held_by_queue(struct kube *kube, const struct pod *pod, task_id task)
{
    struct obstacle obstacle = {0};
    if (!pod->batch.role || !limits_block_task(&kube->queue_tree, task, COUNT_ALL, &obstacle))
        return false;
    for (const struct queue *queue = obstacle.queue; queue && queue != &kube->queue_tree.root;
         queue = queue->entity.parent)
        if (exceeds_stated_limit(kube, queue, task))
            return true;
    return false;
}

static struct objection object_to_task(struct simulation *sim, const struct scaling_group *group,
                                       task_id task)
{
    struct kube *kube = sim->groups->context;
    const struct autoscalers *own = sim->groups->frontend_data;
    const struct pod *pod = kube_pod_of_task(kube, task);
    if (pod->spec->node_name)
        return (struct objection){atom_text(kube->atoms, "adds no node for a pod that names one")};
    if (is_held_by_queue(kube, pod, task))
        return (struct objection){
            atom_text(kube->atoms, "cannot help a pod that its queue's limit holds back")};
    struct objection objection = objection_graver(
        sim,
        group->picks_nodes ? karpenter_object_to_pod(sim, group, pod)
                           : autoscaler_flags_object_to_task(kube, &own->flags, task),
        controller_pods_check(kube,
                              group->picks_nodes ? &own->karpenter : &own->cluster_autoscaler));
    objection = objection_graver(sim, objection, check_admission(kube, pod));
    const struct job *job = pod->batch.role ? pod->batch.role->job : NULL;
    if (objection.text && !objection.is_doubt)
        return objection;
    if (job && job->def.topology)
        return (struct objection){
            atom_text(kube->atoms, "may add one, but knows nothing of its gang's topology"), true};
    if (objection.text)
        return objection;
    if (group->picks_nodes && own->may_lack_karpenter)
        return (struct objection){
            atom_text(kube->atoms, "is new, and nothing in the dump shows that Karpenter runs"),
            true, ASSUME_SCALE_UP};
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
    return group->picks_nodes ? karpenter_may_have_type(sim->groups->context, group, task)
                              : !group->has_all_types;
}

static bool configure_type(struct simulation *sim, const struct scaling_group *group,
                           struct node_type *type)
{
    return node_class_configure(sim->groups->context, group->frontend_data, type);
}

void autoscalers_read(struct kube *kube, struct simulation *sim)
{
    static const struct scaling_ops ops = {object_to_task, object_to_node, may_have_type,
                                           configure_type, kube_instance_may_have_label};
    struct scaling_groups *groups = sim->groups;
    struct autoscalers *own = must(arena_array(&groups->arena, 1, sizeof *own));
    groups->ops = &ops;
    groups->context = kube;
    groups->frontend_data = own;
    karpenter_read(kube, sim);
    size_t pools = groups->all.count;
    if (pools)
        own->karpenter = controller_pods_find(kube, "karpenter");
    own->may_lack_karpenter = pools && !own->karpenter.running && !karpenter_is_in_dump(kube);
    cluster_autoscaler_read(kube, sim);
    if (groups->all.count == pools)
        return;
    own->flags = autoscaler_flags_read(kube);
    own->cluster_autoscaler = controller_pods_find(
        kube, "cluster-autoscaler aws-cluster-autoscaler azure-cluster-autoscaler "
              "gce-cluster-autoscaler clusterapi-cluster-autoscaler");
}
