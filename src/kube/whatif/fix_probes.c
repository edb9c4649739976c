/* Implements fix_probes.h. */
#include "kube/whatif/fix_probes.h"

#include "kube/controllers/expand.h"
#include "kube/kueue/job_domains.h"
#include "kube/kueue/kueue.h"
#include "sched/queue/job_topology.h"
#include "sched/queue/placeholder.h"

/* Returns the pod's job if that is a gang, or NULL. */
static struct job *gang_of(const struct pod *pod)
{
    return pod->batch.role && job_def_is_gang(&pod->batch.role->job->def) ? pod->batch.role->job
                                                                          : NULL;
}

static void add_if_companion(struct kube_sim *ks, struct map *listed, struct pod *pod)
{
    if (!pod->whatif.is_stopped && !must_slot(listed, pod)->number++)
        must_push(&ks->companions, pod);
}

void fix_probes_list_companions(struct kube_sim *ks)
{
    struct map listed = {0};
    struct pod_list queued = {0};
    ks->companions.count = 0;
    EACH_IN (i, &ks->targets)
        must_slot(&listed, ks->targets.at[i])->number++;
    kueue_list_job_pods(ks->run.kueue, ks->explained_pod, &queued);
    EACH_IN (i, &queued)
        add_if_companion(ks, &listed, queued.at[i]);
    const struct job *gang = gang_of(ks->explained_pod);
    EACH_OF (struct pod *, pod, ks->kube->build->pending.at,
             gang ? ks->kube->build->pending.count : 0)
        if (gang_of(*pod) == gang)
            add_if_companion(ks, &listed, *pod);
    EACH_OF (const struct workload_change, change, ks->run.changes.at,
             gang ? ks->run.changes.count : 0)
        EACH_OF (struct pod *, pod, change->new_pods.at, change->new_pods.count)
            if (gang_of(*pod) == gang)
                add_if_companion(ks, &listed, *pod);
    vec_free(&queued);
    map_free(&listed);
}

static struct pod *add_copy(struct kube_sim *ks, const struct pod *model)
{
    struct pod *pod = kube_sim_copy_pod(ks, model);
    if (ks->explained_change)
        expand_claims(ks->kube, pod);
    kube_sim_check(ks, kube_add_pod(ks->kube, pod, ks->sim.err));
    return pod;
}

static void stop_old_pods(struct kube_sim *ks)
{
    if (ks->explained_change)
        rollout_make_room_for(ks->kube, ks->explained_change, ks->explained_pod);
}

task_id fix_probes_add_one(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    stop_old_pods(ks);
    return add_copy(ks, ks->explained_pod)->engine.task;
}

/* A YuniKorn gang needs room for its task groups' minimums, whether or not their pods exist. */
static void add_placeholders(struct job *gang, struct probe_group *group)
{
    struct cluster *cluster = gang->tree->cluster;
    EACH_IN (i, &gang->roles) {
        const struct role *role = gang->roles.at[i];
        size_t members = role->staying + role->finished;
        EACH_OF (const struct probe, probe, group->probes.at, group->probes.count)
            members += task_role(task_at(cluster, probe->task)) == role;
        for (task_id added; role->placeholder && members < role->min_members; members++) {
            struct task_def def = {role->name, role->placeholder, role->placeholder_labels,
                                   .started = NEVER};
            must_succeed(task_add(cluster, &def, &added));
            must_push(&group->probes, (struct probe){added});
        }
    }
}

/* Only the first kind of subgroup that is confined to a tier becomes slices. The run that tests the
 * fix checks the others. */
static void confine_as_gang(struct job *gang, struct probe_group *group)
{
    const struct cluster *cluster = gang->tree->cluster;
    const struct subgroup *whole = gang->def.topology->whole;
    group->layout = gang->def.topology->layout;
    group->tier = whole->last_tier ? whole->last_tier : ROOT_TIER;
    EACH_MEMBER (id, gang)
        if (task_at(cluster, id)->node != NO_NODE && !task_at(cluster, id)->terminating)
            must_push(&group->member_nodes, task_at(cluster, id)->node);
    EACH (i, whole->subgroups) {
        const struct subgroup *part = whole->subgroups[i];
        if (group->slice_size || !part->last_tier || part->last_tier == ROOT_TIER ||
            part->min_members < 1)
            continue;
        group->slice_tier = part->last_tier;
        group->slice_size = (size_t)part->min_members;
        EACH_OF (struct probe, probe, group->probes.at, group->probes.count)
            probe->is_in_slice =
                selector_matches(part->selector, task_at(cluster, probe->task)->group->labels);
    }
}

static void add_members(struct kube_sim *ks, const struct pod_list *pods,
                        const struct kueue_domain_request *request, struct probe_group *group)
{
    EACH_IN (i, pods) {
        task_id task = add_copy(ks, pods->at[i])->engine.task;
        if (task == NO_TASK)
            continue;
        must_push(&group->probes,
                  (struct probe){task, request->layout && !map_get(&request->confined, pods->at[i]),
                                 map_get(&request->sliced, pods->at[i])});
    }
}

void fix_probes_add_group(struct simulation *sim, struct probe_group *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    /* The pods get the labels and tolerations of their flavors. */
    kueue_admit(ks->run.kueue);
    stop_old_pods(ks);
    struct kueue_domain_request request = kueue_domain_request_of(ks->run.kueue, ks->explained_pod);
    add_members(ks, &ks->targets, &request, out);
    add_members(ks, &ks->companions, &request, out);
    const struct role *role =
        out->probes.count ? task_role(task_at(sim->cluster, out->probes.at[0].task)) : NULL;
    if (role)
        add_placeholders(role->job, out);
    if (request.layout) {
        out->layout = request.layout;
        out->tier = request.tier;
        out->slice_tier = request.slice_tier;
        out->slice_size = request.slice_size;
    } else if (role && role->job->def.topology) {
        confine_as_gang(role->job, out);
    }
    kueue_domain_request_free(&request);
}
