/* Implements struct fix_ops for Kubernetes: finds the pods that a fix is for, and applies changes
 * to pods, queues and nodes. */
#include "kube/whatif/simulation.h"

#include "kube/admission/limit_range.h"
#include "kube/admission/quota.h"
#include "kube/controllers/ownership.h"
#include "kube/objects/pod_set.h"
#include "kube/whatif/fix_claims.h"
#include "kube/whatif/fix_moves.h"
#include "kube/whatif/fix_probes.h"
#include "sched/engine/device_grants.h"

/* Returns whether two pods belong to one custom object, and a patch of it would reach both. */
static bool share_a_template(const struct kube *kube, const struct pod *a, const struct pod *b)
{
    const struct object *x = pod_link_to_operator(kube, a), *y = pod_link_to_operator(kube, b);
    if (!x || !y || !have_same_operator_owner(x, y))
        return false;
    const struct pod_set *own = pod_set_of(x), *other = pod_set_of(y);
    return own && other ? own->patch_path == other->patch_path : !own && !other;
}

/* Adds the pod to the targets if it has the same containers as the explained pod, and has the same
 * workload, gang or template. */
static void add_if_target(struct kube_sim *ks, struct pod *pod, const char *workload_key)
{
    const struct pod *explained = ks->explained_pod;
    const struct role *role = explained->batch.role, *pod_role = pod->batch.role;
    bool is_in_gang =
        role && pod_role && role->job == pod_role->job && job_def_is_gang(&role->job->def);
    if (pod->spec->containers == explained->spec->containers && !pod->whatif.is_stopped &&
        (is_in_gang || share_a_template(ks->kube, pod, explained) ||
         (pod->object.owner == explained->object.owner &&
          pod_workload_key(ks->kube, pod) == workload_key)))
        must_push(&ks->targets, pod);
}

static LIST(char) list_targets(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    const char *workload_key = pod_workload_key(ks->kube, ks->explained_pod);
    ks->original_spec = ks->explained_pod->spec;
    ks->targets.count = 0;
    pdb_set_build(&ks->pdbs, &ks->run, false);
    for (size_t i = 0; !ks->explained_pod->node && i < ks->kube->build->pending.count; i++)
        add_if_target(ks, ks->kube->build->pending.at[i], workload_key);
    EACH_OF (const struct workload_change, change, ks->run.changes.at,
             ks->explained_change ? ks->run.changes.count : 0)
        if (change == ks->explained_change ||
            have_same_operator_owner(change->object, ks->explained_change->object))
            EACH_IN (i, &change->new_pods)
                add_if_target(ks, change->new_pods.at[i], workload_key);
    fix_probes_list_companions(ks);
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, &ks->targets)
        list_add(sim->atoms, ks->targets.at[i]->object.key);
    return list_end(sim->atoms, begin);
}

struct old_queue {
    struct queue *queue;
    struct queue_def def;
};

static void restore_queue(void *tree, const void *subject)
{
    const struct old_queue *old = subject;
    must_succeed(queue_define(tree, old->queue, old->def));
}

static void raise_limit(struct kube *kube, const struct fix_change *change)
{
    struct old_queue old = {(struct queue *)change->subject};
    struct queue_def def = old.def = old.queue->def;
    struct amount limits[MAX_RESOURCES];
    undo_log_add_action(&kube->undo_log, restore_queue, &kube->queue_tree,
                        undo_log_copy(&kube->undo_log, &old, sizeof old));
    EACH_AMOUNT (i, def.limit)
        limits[i] = def.limit[i].resource == change->index
                        ? (struct amount){change->index, change->value}
                        : def.limit[i];
    if (change->index == INDEX_RUNNING_JOBS)
        def.max_running = (uint32_t)change->value;
    else
        def.limit = amounts_make(kube->atoms, limits, amounts_count(def.limit));
    must_succeed(queue_define(&kube->queue_tree, old.queue, def));
}

static bool apply_change(struct simulation *sim, const struct fix_change *change)
{
    struct kube_sim *ks = kube_sim_of(sim);
    if (change->kind == FIX_LIMIT) {
        raise_limit(ks->kube, change);
        return true;
    }
    if (change->kind == FIX_IDLE_CLAIM) {
        must_succeed(device_claim_pin(sim->cluster, change->subject, NULL));
        return true;
    }
    if (change->kind == FIX_CLAIM || change->kind == FIX_DEVICES)
        return fix_claims_apply(ks, change);
    if (change->kind == FIX_REPLICAS) {
        struct workload_change *scaled = (struct workload_change *)change->subject;
        UNDO_SAVE(sim->undo_log, scaled->new_pods.count);
        scaled->new_pods.count = (size_t)change->value - scaled->kept.count;
        return true;
    }
    const struct pod_spec *before = NULL, *after = NULL, *unchanged = ks->explained_pod->spec;
    EACH_IN (i, &ks->targets) {
        struct pod *pod = ks->targets.at[i];
        if (pod->spec != before)
            after = kube_spec_with_change(ks->kube, before = pod->spec, change);
        /* An existing pod must be recreated to change its priority, and a quota may apply to its
         * new class. */
        bool is_readmitted = !pod->origin.source && change->kind == FIX_PRIORITY;
        if (is_readmitted)
            quota_release_pod(ks->kube, pod);
        UNDO_SAVE(sim->undo_log, pod->spec);
        pod->spec = after;
        if (is_readmitted && quota_admit_pod(ks->kube, pod))
            return false;
    }
    return ks->explained_pod->spec != unchanged &&
           (change->kind != FIX_REQUEST ||
            !limit_range_check_pod(ks->kube, ks->explained_pod->spec,
                                   ks->explained_pod->object.namespace));
}

static bool is_cordoned(struct simulation *sim, node_id node)
{
    return labels_value(sim->cluster->nodes[node].def->labels,
                        kube_sim_of(sim)->kube->names.cordon);
}

static const char *uncordon(struct simulation *sim, node_id node)
{
    struct kube *kube = kube_sim_of(sim)->kube;
    LIST(struct taint) taints =
        labels_value(sim->cluster->nodes[node].def->labels, kube->names.taints);
    size_t begin = list_begin(kube->atoms);
    EACH (i, taints)
        if (!text_is(taints[i]->key, TAINT_UNSCHEDULABLE))
            list_add(kube->atoms, taints[i]);
    kube_sim_set_taints(kube_sim_of(sim), node, list_end(kube->atoms, begin), false);
    struct text command = {0};
    text_add(&command, "kubectl uncordon ");
    text_add_word(&command, kube_node_name(kube, node));
    return text_finish(&command, kube->atoms);
}

const struct fix_ops kube_fix_ops = {
    .list_targets = list_targets,
    .list_changes = kube_list_fix_changes,
    .apply_change = apply_change,
    .describe_change = kube_describe_fix_change,
    .add_probe = fix_probes_add_one,
    .add_probe_group = fix_probes_add_group,
    .is_cordoned = is_cordoned,
    .uncordon = uncordon,
    .can_move = fix_moves_can_move,
    .start_move = fix_moves_start,
    .finish_move = fix_moves_finish,
    .move_commands = fix_moves_commands,
};
