/* Implements struct workload_ops for Kubernetes: which workload a pod belongs to, whether the pod
 * is ready, and what has become of it in a removal. */
#include "kube/whatif/simulation.h"

#include "kube/controllers/ownership.h"
#include "kube/controllers/readiness.h"
#include "kube/objects/kinds.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/replacement.h"
#include "kube/whatif/roles.h"
#include "kube/whatif/switchover.h"

static const struct workload_id *judged_workload_of(struct kube_sim *ks, const struct pod *pod)
{
    const struct pod_owner *owner = kube_sim_owner_of(ks, pod);
    return owner ? roles_workload_of(ks->kube, owner, pod) : kube_sim_workload_of(ks, pod);
}

/* A pod goes by up to three names, and each of them, or its custom object's, selects them all. */
static void add_names_of(struct kube_sim *ks, const struct pod *pod, bool is_proposed,
                         struct workload_names *out)
{
    const struct object *link = pod_link_to_operator(ks->kube, pod);
    const char *names[] = {pod_workload_key(ks->kube, pod), kube_sim_workload_of(ks, pod)->name,
                           judged_workload_of(ks, pod)->name, link ? link->owner : NULL};
    for (size_t i = 0; i < COUNT_OF(names) - 1; i++) {
        if (i && names[i] == names[i - 1])
            continue;
        must_push(out, (struct workload_name){names[i], NULL, is_proposed});
        for (size_t other = 0; other < COUNT_OF(names); other++)
            if (names[other] && names[other] != names[i])
                must_push(out, (struct workload_name){names[i], names[other]});
    }
}

static bool have_same_owner(const struct pod *a, const struct pod *b)
{
    return b && a->object.owner && a->object.owner == b->object.owner && !a->is_mirror;
}

static void add_names(struct kube_sim *ks, const struct pod_list *pods, struct workload_names *out)
{
    EACH_IN (i, pods)
        if (!have_same_owner(pods->at[i], i ? pods->at[i - 1] : NULL))
            add_names_of(ks, pods->at[i], true, out);
}

static bool has_proposed_budget(const struct kube *kube, const struct pod *pod)
{
    EACH_IN (i, &kube->proposal.budgets) {
        const struct disruption_budget *budget =
            (const struct disruption_budget *)kube->proposal.budgets.at[i];
        if (budget->object.namespace == pod->object.namespace &&
            selector_matches(budget->pods, pod->labels))
            return true;
    }
    return false;
}

static void list_names(struct simulation *sim, struct workload_names *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    const struct pod *last = NULL;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        bool is_proposed = !pod->finished && has_proposed_budget(kube, pod);
        if (is_proposed || !have_same_owner(pod, last))
            add_names_of(ks, pod, is_proposed, out);
        last = pod;
    }
    EACH_KIND_WITH (kind, KIND_IS_WORKLOAD) {
        EACH_OBJECT (struct object, workload, &kube->store, kind)
            if (!workload->owner)
                must_push(out, (struct workload_name){workload->key});
    }
    EACH_OF (const struct workload_change, change, ks->run.changes.at, ks->run.changes.count) {
        const char *custom = change->object->owner_type ? change->object->owner : NULL;
        must_push(out, (struct workload_name){change->object->key, custom, true});
        add_names(ks, &change->kept, out);
        add_names(ks, &change->new_pods, out);
    }
}

/* Any instance of a database can become its primary. So the budgets of both roles count all the
 * instances, and that of the replicas asks for one more. */
static LIST(char) budgets_of(struct kube_sim *ks, const struct pod_owner *owner,
                             const struct pod *pod)
{
    struct kube *kube = ks->kube;
    if (!owner || !owner->has_failover)
        return pdb_names_for(&ks->counted_pdbs, kube->atoms, pod);
    struct pod other = *pod;
    other.labels = switchover_labels_as(kube, pod->labels, false);
    LIST(char) names = pdb_names_for(&ks->counted_pdbs, kube->atoms, &other);
    other.labels = switchover_labels_as(kube, pod->labels, true);
    LIST(char) of_primary = pdb_names_for(&ks->counted_pdbs, kube->atoms, &other);
    EACH (i, of_primary)
        if (!list_has(names, of_primary[i]))
            names = list_join(kube->atoms, names, list_of_one(kube->atoms, of_primary[i]));
    return names;
}

static void list_budgets(struct simulation *sim, struct budget_goals *out)
{
    struct pdb_set *pdbs = &kube_sim_of(sim)->counted_pdbs;
    pdb_set_build(pdbs, &kube_sim_of(sim)->run, true);
    EACH_OF (const struct pdb_state, pdb, pdbs->at, pdbs->count) {
        bool lacks_primary = switchover_is_replica_budget(kube_sim_of(sim)->kube, pdb->budget);
        must_push(out, (struct budget_goal){pdb->budget->object.key, pdb->desired + lacks_primary});
    }
}

/* Returns whether the pod is ready, or would be once it starts. A replacement is judged by the pod
 * of the dump that it replaces. */
static bool becomes_ready(const struct kube *kube, const struct pod *pod)
{
    const struct pod *original = pod->whatif.previous_node && !pod->origin.source
                                     ? store_get(&kube->store, KIND_POD, pod->object.key)
                                     : NULL;
    return !readiness_is_overdue(kube, original ? original : pod);
}

/* Describes the pod as it would be if it were running. */
static struct member member_if_running(struct kube_sim *ks, const struct pod *pod)
{
    const struct pod_owner *owner = kube_sim_owner_of(ks, pod);
    bool is_proposed = pod->origin.source || pod->whatif.is_kept;
    struct member member = {owner ? roles_workload_of(ks->kube, owner, pod)
                                  : kube_sim_workload_of(ks, pod),
                            budgets_of(ks, owner, pod), pod->object.key,
                            owner && !is_proposed && !owner->role_label ? owner->replicas : 0,
                            .is_ready = becomes_ready(ks->kube, pod)};
    member.is_starting = member.is_ready && (pod->unready || pod->is_phase_pending);
    return member;
}

static bool runs(struct kube_sim *ks, const struct pod *pod)
{
    struct kube *kube = ks->kube;
    node_id node = pod_node_id(kube, pod);
    if (node == NO_NODE)
        return false;
    if (!pod->spec->volumes && !kube->build->has_unreachable_node)
        return true;
    if (!pod->node || pod->is_phase_pending)
        return !run_state_why_cannot_start(&ks->run.state, pod);
    if (pod->node != kube_node_name(kube, node))
        return !replacement_why_victim_fails(&ks->run.state, pod);
    return !kube->build->has_unreachable_node || !pod_is_on_unreachable_node(kube, pod);
}

static struct member member_of(struct simulation *sim, task_id task)
{
    struct kube_sim *ks = kube_sim_of(sim);
    const struct pod *pod = kube_pod_of_task(ks->kube, task);
    if (!pod || task_at(sim->cluster, task)->terminating)
        return (struct member){0};
    struct member member = member_if_running(ks, pod);
    if (member.is_ready && !runs(ks, pod))
        member.is_ready = member.is_starting = false;
    return member;
}

static void add_event(struct kube_sim *ks, const struct pod *pod, enum member_change change,
                      struct member_events *out)
{
    must_push(out, (struct member_event){member_if_running(ks, pod), change});
}

/* Adds the event of a pod that is replaced. The replacement of an unready pod may become ready. */
static void add_return(struct kube_sim *ks, const struct pod *pod, enum member_change change,
                       struct member_events *out)
{
    struct member member = member_if_running(ks, pod);
    member.is_starting = !member.is_ready;
    member.is_ready = true;
    must_push(out, (struct member_event){member, change});
}

/* Returns whether a pod that has no node might get one in the real cluster. */
static bool may_fit_after_all(struct kube_sim *ks, const struct pod *pod, struct map *memo)
{
    struct kube *kube = ks->kube;
    const char *reason;
    return pod->engine.task != NO_TASK && pod_node_id(kube, pod) == NO_NODE &&
           (pod_is_gated(pod) || doubts_of_pod(kube, pod, &reason) == ALL_IS_UNSURE ||
            autoscaling_may_help(&ks->run.state, pod, memo));
}

/* Lists the victims that were running before the removal. `seen` is the set of the pods that were
 * not. */
static void list_victims(struct kube_sim *ks, struct map *seen, struct member_events *out)
{
    struct kube *kube = ks->kube;
    const struct plan *plan = &ks->run.state.plan;
    EACH_IN (i, &plan->evictions) {
        const struct pod *victim = kube_pod_of_task(kube, plan->evictions.at[i].task);
        if (must_slot(seen, victim)->number++ || !victim_needs_node(kube, victim, true))
            continue;
        add_event(ks, victim, MEMBER_PREEMPTED, out);
        if (pod_loss_fails_job(kube, victim))
            add_event(ks, victim, MEMBER_FAILS_THE_JOB, out);
        else if (pod_node_id(kube, victim) != NO_NODE &&
                 !replacement_why_victim_fails(&ks->run.state, victim))
            add_return(ks, victim, MEMBER_RETURNS, out);
        else if (victim_needs_node(kube, victim, false) && may_fit_after_all(ks, victim, NULL))
            add_return(ks, victim, MEMBER_MAY_RETURN, out);
    }
}

static void list_events(struct simulation *sim, struct member_events *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    bool has_victims = ks->run.state.plan.evictions.count;
    struct map seen = {0}, memo = {0};
    EACH_OF (const struct replacement, next, ks->replacements.at, ks->replacements.count) {
        if (next->is_running)
            add_return(ks, next->pod, MEMBER_RETURNS, out);
        else if (next->refusal && replacement_job_has_failed(kube, next->pod))
            add_event(ks, next->pod, MEMBER_FAILS_THE_JOB, out);
        else if (may_fit_after_all(ks, next->pod, &memo))
            add_return(ks, next->pod, MEMBER_MAY_RETURN, out);
        if (has_victims)
            must_slot(&seen, next->pod)->number++;
    }
    EACH_IN (i, &ks->retried) {
        const struct pod *pod = ks->retried.at[i];
        if (runs(ks, pod))
            add_event(ks, pod, MEMBER_STARTS, out);
        if (has_victims)
            must_slot(&seen, pod)->number++;
    }
    list_victims(ks, &seen, out);
    map_free(&memo);
    map_free(&seen);
}

static void withdraw_proposal(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    /* What is learned of plain pods meanwhile leaves out the proposed disruption budgets. */
    ks->plain_pods.count = 0;
    UNDO_SAVE(sim->undo_log, ks->plain_pods.count);
    UNDO_SAVE(sim->undo_log, ks->run.changes.count);
    UNDO_SAVE(sim->undo_log, kube->proposal.budgets.count);
    UNDO_SAVE(sim->undo_log, kube->proposal.is_given);
    ks->run.changes.count = kube->proposal.budgets.count = 0;
    kube->proposal.is_given = false;
}

const struct workload_ops kube_workload_ops = {
    .list_names = list_names,
    .list_budgets = list_budgets,
    .member_of = member_of,
    .list_events = list_events,
    .withdraw_proposal = withdraw_proposal,
};
