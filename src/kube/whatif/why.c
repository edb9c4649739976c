/* Implements `why` for Kubernetes: judges one pod against admission, its queue and each node. */
#include "kube/whatif/why.h"

#include "kube/admission/quota.h"
#include "kube/batch/explain.h"
#include "kube/batch/volcano_topology.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/reconcile.h"
#include "kube/kueue/kueue.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/hook_phases.h"
#include "kube/whatif/named_pod.h"
#include "kube/whatif/simulation.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/parts.h"
#include "sched/queue/pending.h"
#include "sched/queue/rebuild.h"
#include "sched/queue/scheduling_cycle.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/rerun.h"

static int compare_nodes(const void *left, const void *right)
{
    const struct why_node *a = left, *b = right;
    if (!a->reasons != !b->reasons)
        return a->reasons ? 1 : -1;
    return a->total != b->total ? ORDER(b->total, a->total) : ORDER(a->node, b->node);
}

static const struct domain_tree *domains_of(struct kube *kube, const struct pod *pod)
{
    return domains_of_job(queue_tree_job_of(&kube->queue_tree, pod->engine.task));
}

/* Returns the widest domain that the topology of a bound pod allows around it. */
static uint32_t domain_around(struct kube *kube, const struct pod *pod)
{
    const struct domain_tree *tree = domains_of(kube, pod);
    const struct task *task = task_at(kube->cluster, pod->engine.task);
    if (!tree || task->node == NO_NODE)
        return ROOT_DOMAIN;
    int64_t last = member_last_tier(task_role(task)->job->def.topology->whole, task->group->labels);
    uint32_t domain = tree->domain_of.at[task->node];
    while (domain && tree->domains.at[tree->domains.at[domain].parent].tier <= last)
        domain = tree->domains.at[domain].parent;
    return domain;
}

/* Scores the feasible nodes in the report's domain. Returns why the others are left out. */
static LIST(char) score_domain(struct kube *kube, const struct task_class *class,
                               struct why_report *out)
{
    const struct domain_tree *tree = domains_of(kube, out->pod);
    const struct tree_domain *domain = &tree->domains.at[out->domain];
    uint64_t *nodes = must_array(kube->cluster->block_count, uint64_t);
    for (uint32_t at = domain->first_node; at < domain->node_end; at++)
        if (task_class_fits(kube->cluster, class, tree->nodes.at[at]))
            bits_add(nodes, tree->nodes.at[at]);
    must_succeed(scorecard_make_for(&out->card, kube->cluster, class, nodes));
    free(nodes);
    return list_of_one(
        kube->atoms,
        atom_format(kube->atoms, "node(s) were outside %s, the gang's domain", domain->name));
}

static void judge_nodes(struct kube *kube, struct why_report *out)
{
    struct task_class *class;
    must_succeed(task_class_of(kube->cluster, out->pod->engine.task, &class));
    LIST(char) outside = out->domain ? score_domain(kube, class, out) : NULL;
    if (!outside)
        must_succeed(scorecard_make(&out->card, kube->cluster, class));
    out->class = class;
    size_t column = 0;
    for (node_id node = 0; node < cluster_slot_count(kube->cluster); node++) {
        struct why_node result = {node, NULL, column, 0};
        if (!kube->cluster->nodes[node].def)
            continue;
        if (column < out->card.node_count && out->card.nodes[column] == node) {
            for (size_t i = 0; i < class->score_count; i++)
                result.total += why_report_score(out, &result, i);
            column++;
        } else {
            result.reasons = message_reasons(kube, class, node);
            result.reasons = result.reasons ? result.reasons : outside;
        }
        must_push(&out->nodes, result);
    }
    vec_sort(&out->nodes, compare_nodes);
}

static stow_status add_pending_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    if (pod->engine.task == NO_TASK)
        TRY(kube_add_pod(kube, pod, err));
    if (!pod_is_gated(pod))
        must_succeed(pending_add(&kube->queue_tree, pod->engine.task, false));
    return STOW_OK;
}

/* Adds the pod and all the other pending and proposed pods to their queues. The others take only
 * the room that is held for them, but they complete gangs and count toward the demand of queues. */
static stow_status add_other_pods(struct kube *kube, struct pod *pod,
                                  const struct workload_change_list *changes, stow_error *err)
{
    batch_state_reset(kube->batch);
    EACH_IN (i, &kube->build->pending)
        TRY(add_pending_pod(kube, kube->build->pending.at[i], err));
    must_have_memory(rebuild_reservations(&kube->queue_tree) != STOW_ENOMEM);
    EACH_IN (i, changes) {
        EACH_IN (j, &changes->at[i].new_pods) {
            struct pod *fresh = changes->at[i].new_pods.at[j];
            if (fresh == pod || changes->at[i].refusal || quota_admit_pod(kube, fresh))
                continue;
            expand_claims(kube, fresh);
            TRY(add_pending_pod(kube, fresh, err));
        }
    }
    return add_pending_pod(kube, pod, err);
}

/* Tries one scheduling cycle for the pod, and records whom it would preempt. Returns whether it
 * places the pod without evicting. */
static bool dry_run_cycle(struct kube *kube, struct why_report *out)
{
    struct attempt attempt = {&kube->queue_tree};
    struct transaction trial = transaction_begin(kube->cluster);
    must_have_memory(scheduling_cycle_dry_run(&attempt, out->pod->engine.task, true) !=
                     STOW_ENOMEM);
    EACH_IN (i, &attempt.evicted) {
        must_push(&out->preemption.victims, attempt.evicted.at[i].task);
        out->preemption.node = pod_node_id(kube, out->pod);
    }
    if (attempt.evicted.count && out->preemption.node == NO_NODE)
        out->preemption.node = attempt.placed.at[0].node;
    bool is_placed = !attempt.obstacle.kind && !attempt.evicted.count;
    out->domain = domain_around(kube, out->pod);
    transaction_rollback(kube->cluster, trial);
    attempt_free(&attempt);
    return is_placed;
}

static void name_job(struct kube *kube, struct why_report *out)
{
    struct job *job = queue_tree_job_of(&kube->queue_tree, out->pod->engine.task);
    out->job = job->entity.name;
    out->queue = job->entity.parent->entity.name;
}

/* Returns whether the pod's queue or job explains why it waits. */
static bool explain_in_queue(struct kube *kube, struct why_report *out)
{
    name_job(kube, out);
    struct explanation explanation = explain_wait(kube, out->pod);
    out->refusal = explanation.refusal;
    out->blocker = explanation.blocker;
    map_free(&explanation.fitting);
    return out->refusal.message;
}

static void judge_queues(struct kube *kube, struct why_report *out)
{
    name_job(kube, out);
    if (!dry_run_cycle(kube, out))
        explain_in_queue(kube, out);
}

/* Returns whether the room on every node that the pod fits is held for a nominated pod of equal or
 * higher priority. */
static bool is_blocked_by_nominated_pods(struct kube *kube, const struct why_report *result,
                                         stow_error *err)
{
    bool is_any_held = false, fits = false;
    struct transaction trial = transaction_begin(kube->cluster);
    size_t mark = undo_log_begin(&kube->undo_log);
    EACH_IN (i, &kube->build->pending) {
        struct pod *other = kube->build->pending.at[i];
        node_id node = node_find(kube->cluster, other->nominated_node);
        if (node == NO_NODE || other == result->pod ||
            (other->engine.task == NO_TASK && kube_add_pod(kube, other, err) != STOW_OK))
            continue;
        must_succeed(task_hold(kube->cluster, other->engine.task, node, INT64_MAX));
        is_any_held = true;
    }
    for (size_t i = 0; is_any_held && !fits && i < result->card.node_count; i++) {
        struct task_class *class;
        must_succeed(task_class_of(kube->cluster, result->pod->engine.task, &class));
        must_succeed(fits_with_holds(kube->cluster, class, result->pod->engine.task,
                                     result->card.nodes[i], &fits));
    }
    transaction_rollback(kube->cluster, trial);
    undo_log_rollback(&kube->undo_log, mark);
    return is_any_held && !fits;
}

/* Returns why the pod could not start on the node that the scheduler would give it, or NULL. */
static const char *start_error_on_best_node(struct run_state *state,
                                            const struct why_report *result)
{
    struct cluster *cluster = state->kube->cluster;

    node_id node =
        result->pod->node ? node_find(cluster, result->pod->node) : result->nodes.at[0].node;
    struct transaction trial = transaction_begin(cluster);
    bool is_bound =
        node != NO_NODE && task_bind(cluster, result->pod->engine.task, node, NULL) == STOW_OK;
    const char *start_error = is_bound ? run_state_why_cannot_start(state, result->pod) : NULL;
    transaction_rollback(cluster, trial);
    return start_error;
}

/* Lets the autoscalers add nodes for a pod that neither fits nor can preempt. Returns why they add
 * none, or NULL. */
static const struct no_growth *scale_up_for(struct run_state *state, const struct pod *pod,
                                            bool follows_a_run)
{
    struct cluster *cluster = state->kube->cluster;
    if (!state->sim->adds_nodes || pod_is_gated(pod))
        return NULL;
    struct decision preemption = {.node = NO_NODE};
    bool fits =
        cluster->node_count &&
        count_fitting_nodes(cluster, simulation_task_class(state->sim, pod->engine.task), 1);
    if (!fits && cluster->node_count)
        must_succeed(preempt_find(cluster, pod->engine.task, &preemption));
    bool has_room = fits || preemption.node != NO_NODE;
    decision_free(&preemption);
    if (has_room && !(pod->batch.role && job_def_is_gang(&pod->batch.role->job->def)))
        return NULL;
    return !follows_a_run && autoscaling_add_for_pod(state, pod)
               ? NULL
               : autoscaling_explain(state, pod, NULL);
}

/* Fills in the report: checks whether the pod would be created, then its queue, then each node, and
 * last whether it could start. `refusal` is why a run has not created the pod, or NULL. */
static stow_status judge(struct kube_run *run, struct pod *pod,
                         const struct workload_change *change, const char *refusal,
                         struct why_report *out, stow_error *err)
{
    struct kube *kube = run->state.kube;
    if (change) {
        refusal = refusal ? refusal : rollout_why_not_created(&run->state, change, pod);
        refusal = refusal || pod->whatif.kueue_refusal ? refusal : quota_admit_pod(kube, pod);
        expand_claims(kube, pod);
    }
    if (pod->engine.task == NO_TASK)
        TRY(kube_add_pod(kube, pod, err));
    else if (pod_node_id(kube, pod) != NO_NODE)
        must_succeed(task_unbind(kube->cluster, pod->engine.task));
    out->pod = pod;
    out->change = change;
    bool uses_queues = !refusal && !out->follows_a_run && !pod_is_gated(pod) &&
                       (kube->queue_tree.job_count || pod_needs_queue_tree(kube, pod) ||
                        store_was_listed(&kube->store, KIND_VOLCANO_GROUP) ||
                        store_was_listed(&kube->store, KIND_COSCHEDULING_GROUP));
    if (uses_queues) {
        TRY(add_other_pods(kube, pod, &run->changes, err));
        queue_tree_refresh(&kube->queue_tree);
        uses_queues = pod_needs_queue_tree(kube, pod);
    }
    const struct no_growth *growth =
        refusal ? NULL : scale_up_for(&run->state, pod, out->follows_a_run);
    if (uses_queues)
        judge_queues(kube, out);
    else if (out->follows_a_run && !change && pod_needs_queue_tree(kube, pod))
        uses_queues = explain_in_queue(kube, out);
    if (kube->cluster->node_count)
        judge_nodes(kube, out);

    bool fits = out->card.node_count > 0 && !out->refusal.message;
    if (refusal) {
        out->refusal = message_not_created(kube, refusal);
    } else if (pod_is_gated(pod)) {
        out->refusal.message = message_gated(kube, pod);
    } else if (!fits && !uses_queues) {
        must_succeed(preempt_find(kube->cluster, pod->engine.task, &out->preemption));
        out->refusal = message_unschedulable(kube, pod, out->preemption.node != NO_NODE);
    }
    const char *start_error =
        fits && !out->refusal.message ? start_error_on_best_node(&run->state, out) : NULL;
    if (start_error)
        out->refusal = message_not_started(kube, start_error);
    else if (fits && !out->refusal.message && !pod->node &&
             is_blocked_by_nominated_pods(kube, out, err))
        out->refusal.message =
            atom_text(kube->atoms, "on each node that it fits, the room is held for another pod "
                                   "that is nominated to that node");
    const char *victim = out->refusal.message ? NULL : kueue_victim_of(run->kueue, pod);
    if (victim)
        out->refusal.message =
            atom_format(kube->atoms, "Kueue admits it only by preempting %s", victim);
    if (fits && !start_error)
        attachments_note_doubts(&run->state.attachments, kube, pod);
    bool is_sure = doubts_note(kube, pod, fits) < ALL_IS_UNSURE &&
                   (!pod_is_gated(pod) || pod->whatif.kueue_refusal);
    if (out->refusal.message && !start_error && out->preemption.node == NO_NODE) {
        is_sure &= !no_growth_note_doubt(run->state.sim, growth, kube_describe(kube, &pod->object));
        out->refusal = no_growth_add_hints(run->state.sim, growth, out->refusal);
    }
    doubts_note_if_no_nodes(kube);
    out->verdict = notes_verdict(&kube->notes, refusal || (out->refusal.message && is_sure));
    return STOW_OK;
}

/* Finds the named pod, and judges it beside the bound pods that the proposal does not delete. */
static stow_status judge_alone(struct kube_run *run, const char *name, const char *namespace,
                               struct named_pod *named, struct why_report *out, stow_error *err)
{
    struct kube *kube = run->state.kube;
    *out = (struct why_report){.preemption.node = NO_NODE};
    hook_phases_delete_dropped(run);
    kueue_admit(run->kueue);
    TRY(named_pod_find(kube, &run->changes, name, namespace, named, err));
    UNDO_SAVE(&kube->undo_log, kube->queue_tree.reservations);
    return named->pod ? judge(run, named->pod, named->change, NULL, out, err) : STOW_OK;
}

static bool is_left_pending(struct kube *kube, const struct pod *pod)
{
    return pod->engine.task != NO_TASK && pod_node_id(kube, pod) == NO_NODE &&
           !pod->whatif.is_stopped && !pod_is_gated(pod);
}

/* A pod that a run leaves without a node. */
struct left_over {
    struct pod *pod;
    const struct workload_change *change;
    const char *refusal; /* why it is not created, or NULL */
};

static struct left_over find_left_by_rollout(struct kube *kube, const struct rollout *rollout,
                                             const struct named_pod *named)
{
    const struct workload_change *change = rollout->change;
    for (int is_named = 1; is_named >= !named->stands_for_workload; is_named--) {
        EACH_IN (i, &change->new_pods) {
            struct pod *pod = change->new_pods.at[i];
            if ((!is_named || pod == named->pod) &&
                (i < rollout->created ? is_left_pending(kube, pod) : rollout->refusal != NULL))
                return (struct left_over){pod, change,
                                          i < rollout->created ? NULL : rollout->refusal};
        }
    }
    return (struct left_over){0};
}

/* Looks at the run that is in effect for the named pod that is proposed or, for a workload or a
 * custom object, for any of its new pods. */
static struct left_over find_proposed_left_over(struct kube_run *run, const struct named_pod *named)
{
    struct left_over left = {0};
    EACH_OF (const struct rollout, rollout, run->rollouts.at, run->rollouts.count)
        if (!left.pod && (rollout->change == named->change ||
                          have_same_operator_owner(rollout->change->object, named->change->object)))
            left = find_left_by_rollout(run->state.kube, rollout, named);
    return left;
}

/* Looks at the run that is in effect. If it places some replicas of the dump's named pod, but not
 * that pod or, for a workload, not all of them, it returns one that is left. */
static struct left_over find_replica_left_over(struct kube *kube, const struct named_pod *named)
{
    const struct pod_list *pods = named->change ? &named->change->new_pods : &kube->build->pending;
    struct pod *left = is_left_pending(kube, named->pod) ? named->pod : NULL;
    bool is_any_placed = false;
    EACH_IN (i, pods) {
        struct pod *pod = pods->at[i];
        if (pod->object.owner != named->pod->object.owner)
            continue;
        is_any_placed |= pod_node_id(kube, pod) != NO_NODE;
        if (!left && named->stands_for_workload && is_left_pending(kube, pod))
            left = pod;
    }
    if (left && !is_any_placed)
        ASSUME(kube, "%s is scheduled before the other pending pods, which could take its room",
               named->pod->object.key);
    return (struct left_over){is_any_placed ? left : NULL, named->change};
}

static bool is_proposed(const struct workload_change *change)
{
    return change && change->object->proposed;
}

/* A proposed pod gets the answer of `place`. For the dump's pods, queues and gangs already count
 * the others. */
static bool may_lose_its_room(const struct kube_run *run, const struct why_report *alone)
{
    const struct pod *pod = alone->pod;
    if (!pod || alone->refusal.message)
        return false;
    return is_proposed(alone->change) ||
           (!alone->job && !pod->node && pod->object.owner &&
            (alone->change || run->changes.count || run->state.kube->build->pending.count > 1));
}

/* A job keeps the place in its queue that its first pod gave it, even if that is undone. So the
 * proposed jobs must first arrive as they do in `place`, and not with the named pod ahead. */
static stow_status order_jobs(struct simulation *sim, struct kube_run *run)
{
    if (!run->state.kube->proposal.is_given || run->changes.count < 2)
        return STOW_OK;
    struct trial trial = trial_begin(sim);
    stow_status status = kube_run_place_all(run);
    run_undo(sim, trial);
    return status;
}

stow_status why_report_make(struct simulation *sim, const char *name, const char *namespace,
                            struct why_report *out, stow_error *err)
{
    struct kube_run *run = &kube_sim_of(sim)->run;
    struct named_pod named;
    *out = (struct why_report){.preemption.node = NO_NODE};
    TRY(order_jobs(sim, run));
    struct trial trial = trial_begin(sim);
    stow_status status = judge_alone(run, name, namespace, &named, out, err);
    if (status != STOW_OK || !may_lose_its_room(run, out)) {
        trial_keep(sim);
        return status;
    }
    why_report_free(out);
    run_undo(sim, trial);

    trial = trial_begin(sim);
    *out = (struct why_report){.follows_a_run = true, .preemption.node = NO_NODE};
    status = kube_run_place_all(run);
    struct left_over left = status != STOW_OK ? (struct left_over){0}
                            : is_proposed(named.change)
                                ? find_proposed_left_over(run, &named)
                                : find_replica_left_over(run->state.kube, &named);
    if (!left.pod) {
        run_undo(sim, trial);
        return status == STOW_OK ? judge_alone(run, name, namespace, &named, out, err) : status;
    }
    trial_keep(sim);
    status = judge(run, left.pod, left.refusal ? left.change : NULL, left.refusal, out, err);
    out->change = left.change;
    return status;
}

void why_report_free(struct why_report *report)
{
    scorecard_free(&report->card);
    vec_free(&report->nodes);
    decision_free(&report->preemption);
}
