/* Implements struct removal_ops for Kubernetes: what happens to the pods of a node that is drained,
 * fails or is deleted, and the replacements that their controllers create. */
#include "kube/whatif/simulation.h"

#include "kube/admission/quota.h"
#include "kube/controllers/expand.h"
#include "kube/kueue/kueue.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/allocations.h"
#include "kube/translate/dropped.h"
#include "kube/translate/storage.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/opt_outs.h"
#include "kube/whatif/replacement.h"
#include "sched/engine/renew.h"
#include "whatif/questions/feasibility.h"

/* Returns whether removing a node could let this unplaced pod be scheduled. A pod that leaves frees
 * room in its queue and changes the counts across nodes, but frees no room on a node that stays. */
static bool departure_could_help(struct kube_sim *ks, const struct pod *pod)
{
    const struct task_class *class = simulation_task_class(&ks->sim, pod->engine.task);
    return pod->batch.role || class->has_relative_filter || class->reads_everything;
}

/* Adds the finished pods that have finalizers, as tasks that take no room. A drain waits for
 * finished pods too, so these could hold it up. */
static void add_finished_pods(struct kube *kube)
{
    const struct spec *nothing =
        spec_make(kube->atoms, &(struct spec_draft){.profile = kube->profiles->at[0].engine});
    EACH_IN (i, &kube->build->finished_with_finalizers) {
        struct pod *pod = kube->build->finished_with_finalizers.at[i];
        node_id node = node_find(kube->cluster, pod->node);
        if (node == NO_NODE || pod->engine.task != NO_TASK)
            continue;
        kube_add_task(kube, pod, &(struct task_def){pod->object.key, nothing, .terminating = true});
        must_succeed(task_bind(kube->cluster, pod->engine.task, node, NULL));
    }
}

/* Returns whether the Job only prepares for pods that keep running, as a hook does. */
static bool ends_before_a_service(struct kube_sim *ks, const struct object *job)
{
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count)
        if (have_same_operator_owner(job, change->object) && kind_is_scalable(change->object->kind))
            return true;
    return false;
}

static bool has_selected_part(const struct kube_sim *ks, const struct object *job)
{
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count)
        if (have_same_operator_owner(job, change->object) && change->new_pods.count &&
            run_state_is_selected(&ks->run.state, change->new_pods.at[0]))
            return true;
    return false;
}

/* A removal starts from the end of the run, by when the earlier stages of a job have ended. Other
 * workloads get the room of those stages in the end, so only the job's own fate is in doubt. */
static void note_ended_stages(struct kube_sim *ks)
{
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count) {
        const struct pod_set *set = pod_set_of(change->object);
        if (set && set->last_stage != NEVER_ENDS && change->new_pods.count &&
            change->object->kind == KIND_JOB && !ends_before_a_service(ks, change->object) &&
            has_selected_part(ks, change->object))
            kube_doubt(
                ks->kube, NOT_ASSUMABLE, kube_describe(ks->kube, change->object),
                atom_text(ks->kube->atoms,
                          "runs in stages, and stowplan removes nodes only during the last one"));
    }
}

static void prepare(struct simulation *sim, enum removal_mode how)
{
    struct kube_sim *ks = kube_sim_of(sim);
    cluster_allow_disabling_nodes(sim->cluster, how == DRAINED ? REASON_CORDONED : REASON_TAINT);
    census_discard(&sim->census);
    note_ended_stages(ks);
    ks->knows_taint_spreads = false;
    ks->retried_count = 0;
    EACH_IN (i, &ks->stuck) {
        struct pod *pod = ks->stuck.at[i];
        if (!departure_could_help(ks, pod))
            continue;
        ks->stuck.at[i] = ks->stuck.at[ks->retried_count];
        ks->stuck.at[ks->retried_count++] = pod;
    }
    if (sim->requires_availability && how != DRAINED &&
        !store_was_listed(&ks->kube->store, KIND_DISRUPTION_BUDGET) &&
        !doubts_note_list_refused(ks->kube, KIND_DISRUPTION_BUDGET))
        ASSUME(ks->kube, "the dump holds no PodDisruptionBudgets, so its workloads break none");
    if (how != DRAINED)
        return;
    add_finished_pods(ks->kube);
    if (sim->requires_availability)
        dropped_doubt_budgets(ks->kube);
    pdb_set_build(&ks->pdbs, &ks->run, false);
    if (!store_was_listed(&ks->kube->store, KIND_DISRUPTION_BUDGET) &&
        !doubts_note_list_refused(ks->kube, KIND_DISRUPTION_BUDGET))
        ASSUME(ks->kube,
               "the dump holds no PodDisruptionBudgets, so none delays or blocks the drain");
}

static void mark_node(struct simulation *sim, node_id node, enum removal_mode how)
{
    struct kube *kube = kube_sim_of(sim)->kube;
    label_list labels = sim->cluster->nodes[node].def->labels;
    size_t begin = list_begin(kube->atoms);
    list_add_all(kube->atoms, labels_value(labels, kube->names.taints));
    list_add_once(
        kube->atoms, begin,
        kube_taint(kube, how == DRAINED ? TAINT_UNSCHEDULABLE : TAINT_UNREACHABLE, "NoSchedule"));
    if (how == UNREACHABLE)
        list_add_once(kube->atoms, begin, kube_taint(kube, TAINT_UNREACHABLE, "NoExecute"));
    kube_sim_set_taints(kube_sim_of(sim), node, list_end(kube->atoms, begin),
                        how == DRAINED || labels_value(labels, kube->names.cordon));
}

/* Returns whether the pod has a hard topology spread that leaves tainted nodes out of its count. */
static bool spreads_by_taints(const struct pod *pod)
{
    LIST(struct pod_spread) spreads =
        pod->spec->spreads ? pod->spec->spreads : pod->engine.translation->profile->default_spreads;
    EACH (i, spreads)
        if (spreads[i]->is_hard && spreads[i]->honors_taints)
            return true;
    return false;
}

/* Returns whether spreads_by_taints() is true of any pod that the run has left in the engine. */
static bool any_victim_may_spread_by_taints(struct kube_sim *ks)
{
    const struct cluster *cluster = ks->sim.cluster;
    for (task_id id = 0; !ks->knows_taint_spreads && id < cluster->tasks.count; id++) {
        const struct task *task = task_at(cluster, id);
        const struct pod *pod = task->group && !(task->traits & TRAIT_PLACEHOLDER)
                                    ? kube_pod_of_task(ks->kube, id)
                                    : NULL;
        ks->has_taint_spreads |= pod && pod->engine.translation && spreads_by_taints(pod);
    }
    ks->knows_taint_spreads = true;
    return ks->has_taint_spreads;
}

static bool needs_marked_nodes(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    EACH_IN (i, &ks->replacements)
        if (!ks->replacements.at[i].refusal && spreads_by_taints(ks->replacements.at[i].pod))
            return true;
    const struct plan *plan = &ks->run.state.plan;
    EACH_IN (i, &plan->evictions)
        if (spreads_by_taints(kube_pod_of_task(ks->kube, plan->evictions.at[i].task)))
            return true;
    return false;
}

static bool tolerates(const struct pod *pod, const char *key, const char *effect)
{
    EACH (i, pod->spec->tolerations) {
        const struct toleration *toleration = pod->spec->tolerations[i];
        if ((!toleration->effect || text_is(toleration->effect, effect)) &&
            (!toleration->key || text_is(toleration->key, key)))
            return true;
    }
    return false;
}

/* Returns whether the pod's controller replaces it only once the pod has fully ended. */
static bool is_replaced_only_when_gone(struct kube *kube, const struct pod *pod)
{
    if (pod->object.on_loss)
        return pod->object.on_loss == LOSS_IS_REPLACED_WHEN_GONE;
    const struct workload *job =
        pod->object.owner_kind == KIND_JOB ? pod_controller(kube, pod) : NULL;
    return pod->object.owner_kind == KIND_STATEFUL_SET || (job && job->replaces_only_failed);
}

static const struct plain_pod *plain_pod_of(struct simulation *sim, task_id task)
{
    return plain_pods_find(&kube_sim_of(sim)->plain_pods, sim->cluster, task);
}

static struct pdb_state *pdb_of_plain(struct kube_sim *ks, const struct plain_pod *plain)
{
    return plain->pdb ? &ks->pdbs.at[plain->pdb - 1] : NULL;
}

struct task_impact kube_impact_on(struct simulation *sim, task_id id, enum removal_mode how)
{
    const struct plain_pod *plain = how == DRAINED ? plain_pod_of(sim, id) : NULL;
    if (plain)
        return (struct task_impact){IMPACT_REPLACED, plain->warnings};
    const struct task *task = task_at(sim->cluster, id);
    const struct pod *pod = kube_pod_of_task(kube_sim_of(sim)->kube, id);
    if (task->terminating || task->traits & TRAIT_PINNED)
        return (struct task_impact){task->traits & TRAIT_PINNED ? IMPACT_PINNED : IMPACT_ENDING};
    uint64_t warnings = how == DRAINED && pod->spec->has_local_data ? BIT(WARNING_LOCAL_DATA) : 0;
    warnings |= how == DRAINED && pod->spec->has_host_path ? BIT(WARNING_HOST_DATA) : 0;
    if (pod_loss_fails_job(kube_sim_of(sim)->kube, pod))
        return (struct task_impact){IMPACT_LOST, (unsigned)(warnings | BIT(WARNING_FAILS_JOB)),
                                    WARNING_FAILS_JOB};
    if (!task->replaceable)
        return (struct task_impact){IMPACT_LOST, (unsigned)(warnings | BIT(WARNING_NO_CONTROLLER)),
                                    WARNING_NO_CONTROLLER};
    enum removal_warning stay =
        pod->spec->tolerates_unreachable ? WARNING_STAYS_ON_DEAD_NODE : WARNING_NEEDS_FORCE;
    if (how == UNREACHABLE && (pod->spec->tolerates_unreachable ||
                               is_replaced_only_when_gone(kube_sim_of(sim)->kube, pod)))
        return (struct task_impact){IMPACT_LOST, (unsigned)BIT(stay), stay};
    if (how != DELETED &&
        tolerates(pod, how == DRAINED ? TAINT_UNSCHEDULABLE : TAINT_UNREACHABLE, "NoSchedule"))
        warnings |= BIT(WARNING_MAY_RETURN);
    return (struct task_impact){IMPACT_REPLACED, (unsigned)warnings};
}

static bool is_replaced_alike(struct simulation *sim, task_id task)
{
    struct kube_sim *ks = kube_sim_of(sim);
    return plain_pods_is_replaced_alike(&ks->plain_pods, &ks->run.state, task);
}

static const char *permit_eviction(struct simulation *sim, task_id task, bool *is_contended)
{
    struct kube_sim *ks = kube_sim_of(sim);
    const struct plain_pod *plain = plain_pod_of(sim, task);
    if (plain) {
        struct pdb_state *pdb = pdb_of_plain(ks, plain);
        node_id node = task_at(sim->cluster, task)->node;
        const char *refusal = pdb ? pdb_charge(&ks->pdbs, ks->kube, pdb, node, is_contended) : NULL;
        ks->last_charged = refusal ? NULL : pdb;
        return refusal;
    }
    const struct pod *pod = kube_pod_of_task(ks->kube, task);
    struct task_impact impact = kube_impact_on(sim, task, DRAINED);
    const char *why_stuck = pod->node ? pod_why_stuck_terminating(ks->kube, pod) : NULL;
    if (impact.kind == IMPACT_LOST && !sim->is_forced)
        return atom_text(
            sim->atoms,
            impact.loss_cause == WARNING_NO_CONTROLLER
                ? "it has no controller, so it would not be recreated; --force allows that"
            : pod->object.on_loss
                ? "its job would fail; --force allows that"
                : "its Job is at its backoffLimit, and would fail; --force allows that");
    if (why_stuck)
        return atom_format(sim->atoms, "the drain would wait for it forever: %s", why_stuck);
    return pdb_permit_eviction(&ks->pdbs, ks->kube, pod, &ks->last_charged, is_contended);
}

static struct task_budget budget_of(struct simulation *sim, task_id task)
{
    struct kube_sim *ks = kube_sim_of(sim);
    if (kube_impact_on(sim, task, DRAINED).kind > IMPACT_LOST)
        return (struct task_budget){0};
    const struct plain_pod *plain = plain_pod_of(sim, task);
    const struct pdb_state *pdb = plain
                                      ? pdb_of_plain(ks, plain)
                                      : pdb_to_charge(&ks->pdbs, kube_pod_of_task(ks->kube, task));
    if (!pdb)
        return (struct task_budget){0};
    return (struct task_budget){(uint32_t)(pdb - ks->pdbs.at) + 1,
                                pdb->allowed > 0 ? (uint32_t)pdb->allowed : 0};
}

/* Returns the nodes that can use a volume which was provisioned for a pod on `node`, or NULL for
 * all. */
static matcher nodes_of_new_volume(struct kube *kube, const struct grant *grant, node_id node)
{
    const char *zone = labels_value(kube->cluster->nodes[node].def->labels, kube->names.zone);
    const struct claim *claim = store_get(&kube->store, KIND_CLAIM, grant->claim);
    const struct storage_class *class = claim ? storage_class_of(kube, claim) : NULL;
    enum volume_scope scope = class ? storage_scope_of(kube, class) : VOLUME_SCOPE_ZONE;
    if (scope == VOLUME_SCOPE_NODE)
        return grant->usable_on;
    return zone && scope == VOLUME_SCOPE_ZONE
               ? list_join(
                     kube->atoms, grant->usable_on,
                     matcher_of(kube->atoms, require_value(kube->atoms, kube->names.zone, zone)))
               : NULL;
}

/* Returns the spec, limited to the nodes that can use the pod's volumes. The volumes that the run
 * chose or provisioned for the pod exist by now. */
static const struct spec *tied_to_volumes(struct kube *kube, const struct spec *spec,
                                          LIST(struct grant) grants, node_id node)
{
    struct atoms *atoms = kube->atoms;
    const void *clauses[CLAUSE_COUNT];
    memcpy(clauses, spec->clauses, sizeof clauses);
    size_t begin = list_begin(atoms);
    list_add_all(atoms, clauses[CLAUSE_VOLUME_AFFINITY]);
    EACH (i, grants) {
        matcher usable_on = grants[i]->usable_on;
        if (usable_on && !grants[i]->item)
            usable_on = nodes_of_new_volume(kube, grants[i], node);
        if (usable_on)
            list_add_once(
                atoms, begin,
                ATOM(atoms, struct node_constraint, usable_on, NULL, REASON_VOLUME_AFFINITY));
    }
    clauses[CLAUSE_VOLUME_AFFINITY] = list_end(atoms, begin);
    struct spec tied = *spec;
    tied.clauses = atom_array(atoms, clauses, CLAUSE_COUNT);
    return ATOM_OF(atoms, struct spec, &tied);
}

/* Gives a replacement new claims for its ephemeral volumes. Returns the grants of its other claims,
 * which are the only ones that still limit its nodes. */
static LIST(struct grant) renew_ephemeral(struct kube *kube, struct pod *pod,
                                          LIST(struct grant) grants)
{
    size_t ephemeral = 0;
    EACH (i, pod->spec->volumes)
        ephemeral += pod->spec->volumes[i]->ephemeral != NULL;
    /* In a stand-in whose pods keep their names, such a volume stands for a claim that stays. */
    if (!ephemeral || (pod->origin.source && pod->object.on_loss == LOSS_IS_REPLACED_WHEN_GONE))
        return grants;
    const char *stem =
        atom_format(kube->atoms, "%s-", kube_key(kube, pod->object.namespace, pod_claim_stem(pod)));
    pod->origin.claim_stem = atom_format(kube->atoms, "%s.next", pod_claim_stem(pod));
    pod->origin.source = pod->origin.source && pod->origin.source->kind == KIND_STATEFUL_SET
                             ? NULL
                             : pod->origin.source;
    expand_claims(kube, pod);
    size_t begin = list_begin(kube->atoms);
    EACH (i, grants)
        if (!text_begins(grants[i]->claim, stem))
            list_add(kube->atoms, grants[i]);
    return list_end(kube->atoms, begin);
}

static void add_replacement(struct kube_sim *ks, const struct pod *old, node_id node,
                            LIST(struct grant) grants)
{
    struct kube *kube = ks->kube;
    struct replacement replacement = {.pdb = ks->last_charged,
                                      .was_unready = old->unready || old->is_phase_pending};
    replacement.refusal = replacement_why_not_created(&ks->run.state, old);
    struct pod *pod = replacement.pod = replacement.refusal
                                            ? kube_sim_copy_pod(ks, old)
                                            : kube_sim_next_pod(ks, old, &replacement.refusal);
    pod->whatif.previous_node = kube_node_name(kube, node);
    if (!replacement.refusal) {
        pod->spec = kueue_replace_pod(ks->run.kueue, old, pod->spec);
        grants = renew_ephemeral(kube, pod, grants);
        if (!kube_sim_check(ks, replacement_translate(&ks->run.state, old, pod, ks->sim.err)))
            return;
        struct task_def def = kube_task_def(kube, pod);
        def.spec = grants ? tied_to_volumes(kube, def.spec, grants, node) : def.spec;
        kube_add_task(kube, pod, &def);
        attachments_add(&ks->run.state.attachments, kube, pod);
        if (!pod_is_gated(pod))
            must_succeed(plan_add(&ks->run.state.plan, pod->engine.task));
    }
    must_push(&ks->replacements, replacement);
}

static void displace(struct simulation *sim, task_id task, enum removal_mode how)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct pod *old = kube_pod_of_task(ks->kube, task);
    struct task_impact impact = kube_impact_on(sim, task, how);
    node_id node = task_at(sim->cluster, task)->node;
    LIST(struct grant) grants = task_grants_of_kind(sim->cluster, task, false);
    LIST(struct grant) devices = task_grants_of_kind(sim->cluster, task, true);
    bool stays_terminating = how == UNREACHABLE;
    if (stays_terminating && old->spec->tolerates_unreachable)
        return;
    if (old->finalizer &&
        (how == DRAINED || (how == DELETED && is_replaced_only_when_gone(ks->kube, old))))
        must_push(&ks->awaiting_finalizers, old);
    UNDO_SAVE(sim->undo_log, old->whatif.is_deleted);
    old->whatif.is_deleted = how == DELETED;
    if (!old->finished)
        (stays_terminating ? quota_release_stuck_pod : quota_release_pod)(ks->kube, old);
    kube_remove_pod(ks->kube, old);
    if (stays_terminating) /* no kubelet confirms that the pod has ended */
        run_state_leave_terminating(&ks->run.state, old, node, devices);
    if (impact.kind == IMPACT_REPLACED)
        add_replacement(ks, old, node, grants);
    ks->last_charged = NULL;
}

/* Returns whether the quotas would admit a copy of the pod in its place. If so, their usage ends as
 * it began. */
static bool quotas_admit_again(struct kube *kube, const struct pod *pod)
{
    size_t mark = undo_log_begin(&kube->undo_log);
    quota_release_pod(kube, pod);
    bool admits = !quota_admit_pod(kube, pod);
    undo_log_rollback(&kube->undo_log, mark);
    return admits;
}

static bool renew(struct simulation *sim, task_id task)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct task_impact impact = kube_impact_on(sim, task, DRAINED);
    if (impact.kind == IMPACT_REPLACED && !plain_pod_of(sim, task))
        plain_pods_learn(&ks->plain_pods, &ks->run.state, &ks->pdbs, task, impact.warnings);
    const struct plain_pod *plain = plain_pod_of(sim, task);
    struct pod *pod = kube_pod_of_task(ks->kube, task);
    if (!plain || (plain->has_quota && !quotas_admit_again(ks->kube, pod)))
        return false;
    must_succeed(task_renew(sim->cluster, task));
    must_succeed(plan_add(&ks->run.state.plan, task));
    must_push(&ks->replacements,
              (struct replacement){pod, .pdb = ks->last_charged, .is_in_place = true, task});
    ks->last_charged = NULL;
    return true;
}

/* Adds a replacement to the outcome, and returns whether it runs. A plain pod has no volumes, so
 * only an unreachable node could keep it from starting. */
static bool add_to_outcome(struct kube_sim *ks, const struct replacement *replacement,
                           struct outcome *out)
{
    if (replacement->is_in_place && !ks->kube->build->has_unreachable_node &&
        task_at(ks->sim.cluster, replacement->task)->node != NO_NODE) {
        must_push(&out->placed, replacement->task);
        return true;
    }
    struct pod renewed;
    if (replacement->is_in_place) {
        renewed = *replacement->pod;
        renewed.node = NULL; /* or it would be taken for a victim of preemption */
    }
    size_t placed = out->placed.count;
    kube_sim_add_to_outcome(ks, replacement->is_in_place ? &renewed : replacement->pod, true, out);
    return out->placed.count > placed;
}

/* Returns whether the answer will be in doubt over a node that an autoscaler may add for the pod.
 * An unselected pod that cannot be judged is left out of the answer. */
static bool waits_for_scale_up(struct kube_sim *ks, const struct pod *pod, struct map *memo)
{
    const char *reason;
    return autoscaling_may_help(&ks->run.state, pod, memo) &&
           (run_state_is_selected(&ks->run.state, pod) ||
            doubts_of_pod(ks->kube, pod, &reason) == NO_DOUBT);
}

/* A replacement that can start gives back the eviction that its disruption budget was charged
 * for. So does one that an autoscaler may add a node for: its doubt rules out a yes, and the
 * evictions that wait for it prove no failure. */
static void place_replacements(struct simulation *sim, bool may_stop, struct outcome *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    outcome_clear(out);
    ks->run.state.plan.stops_at_eviction = may_stop && !any_victim_may_spread_by_taints(ks);
    const struct plan *plan = &ks->run.state.plan;
    stow_status status;
    do
        status = kube_run_schedule(&ks->run);
    while (status == STOW_OK && !(plan->stops_at_eviction && plan->evictions.count) &&
           autoscaling_add_nodes(&ks->run.state));
    ks->run.state.plan.stops_at_eviction = false;
    if (!kube_sim_check(ks, status))
        return;
    out->competitors = ks->retried_count;
    out->added_nodes = sim->added.count - ks->nodes_added_before;
    struct map growth = {0};
    EACH_IN (i, &ks->replacements) {
        struct replacement *replacement = &ks->replacements.at[i];
        replacement->is_running = add_to_outcome(ks, replacement, out);
        if (replacement->pdb &&
            (replacement->is_running || waits_for_scale_up(ks, replacement->pod, &growth))) {
            int64_t *credit = replacement->was_unready ? &replacement->pdb->allowed_if_ready
                                                       : &replacement->pdb->allowed;
            UNDO_SAVE(sim->undo_log, *credit);
            ++*credit;
            replacement->pdb = NULL;
        }
    }
    map_free(&growth);
    kube_sim_add_victims_to_outcome(ks, true, out);
}

static bool schedules_by_priority(struct simulation *sim)
{
    const struct queue_tree *tree = &kube_sim_of(sim)->kube->queue_tree;
    return !tree->job_count && !scheduling_cycle_is_needed(tree, NULL);
}

/* The lists of the removal's pods are still valid, though resume() empties them. */
static void requeue(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    size_t replacements = ks->replacements.count, awaited = ks->awaiting_finalizers.count;
    sim->ops->run->resume(sim, true);
    ks->replacements.count = replacements;
    ks->awaiting_finalizers.count = awaited;
    EACH_OF (const struct replacement, replacement, ks->replacements.at, replacements)
        if (!replacement->refusal && replacement->pod->engine.task != NO_TASK &&
            !pod_is_gated(replacement->pod))
            must_succeed(plan_add(&ks->run.state.plan, replacement->pod->engine.task));
}

const struct removal_ops kube_removal_ops = {
    .prepare = prepare,
    .mark_node = mark_node,
    .needs_marked_nodes = needs_marked_nodes,
    .impact_on = kube_impact_on,
    .is_replaced_alike = is_replaced_alike,
    .permit_eviction = permit_eviction,
    .budget_of = budget_of,
    .displace = displace,
    .renew = renew,
    .place_replacements = place_replacements,
    .schedules_by_priority = schedules_by_priority,
    .requeue = requeue,
    .opt_out_of = kube_opt_out_of,
    .warning_texts =
        {
            [WARNING_NO_CONTROLLER] =
                "has no controller, so it will not come back; a drain needs --force",
            [WARNING_LOCAL_DATA] =
                "loses the data in its emptyDir; kubectl drain needs --delete-emptydir-data",
            [WARNING_NEEDS_FORCE] = ("stays Terminating on the dead node, and its controller "
                                     "makes no replacement until the pod is force-deleted, or "
                                     "the node is deleted or marked out of service"),
            [WARNING_STAYS_ON_DEAD_NODE] =
                ("tolerates an unreachable node forever, so it is not replaced until someone "
                 "deletes it or the node"),
            [WARNING_HOST_DATA] = "mounts a hostPath, whose contents stay behind",
            [WARNING_FAILS_JOB] = ("belongs to a job that cannot lose another pod, such as a Job "
                                   "at its backoffLimit, so the job fails and does not replace it"),
            [WARNING_MAY_RETURN] =
                "tolerates the node's taint, so its replacement may land on the same node",
        },
};
