/* Implements struct run_ops for Kubernetes: makes a run, and counts and describes its result. */
#include "kube/whatif/simulation.h"

#include "kube/batch/batch_state.h"
#include "kube/whatif/replacement.h"
#include "whatif/groups/scale_up.h"

static void add_unplaced(struct kube_sim *ks, const struct pod *pod, task_id task, bool is_required,
                         struct outcome *out)
{
    bool is_excluded = !ks->is_resumed && !run_state_is_selected(&ks->run.state, pod);
    must_push(&out->unplaced, (struct unplaced_task){pod->object.key, task,
                                                     is_required && !is_excluded, is_excluded});
}

void kube_sim_add_to_outcome(struct kube_sim *ks, const struct pod *pod, bool is_required,
                             struct outcome *out)
{
    struct run_state *state = &ks->run.state;
    bool has_node = pod_node_id(ks->kube, pod) != NO_NODE;
    if (pod->whatif.ended_on) {
        out->departures++;
        return;
    }
    if (pod->whatif.kueue_refusal) { /* only a task can be helped by more nodes */
        if (pod->whatif.kueue_wait != KUEUE_LEFT_OUT)
            add_unplaced(ks, pod,
                         pod->whatif.kueue_wait == KUEUE_WAITS_FOR_NODES ? pod->engine.task
                                                                         : NO_TASK,
                         is_required, out);
        return;
    }
    if (has_node && (pod->node ? replacement_why_victim_fails(state, pod)
                               : run_state_why_cannot_start(state, pod)))
        add_unplaced(ks, pod, NO_TASK, is_required, out);
    else if (has_node)
        must_push(&out->placed, pod->engine.task);
    else if (pod->engine.task == NO_TASK || !pod_is_gated(pod))
        add_unplaced(ks, pod, pod->engine.task, is_required, out);
    out->node_limited += has_node && run_state_may_fail_to_start(state, pod);
}

void kube_sim_add_victims_to_outcome(struct kube_sim *ks, bool is_caused_by_question,
                                     struct outcome *out)
{
    const struct plan *plan = &ks->run.state.plan;
    out->departures += plan->evictions.count;
    EACH_IN (i, &plan->evictions) {
        const struct pod *victim = kube_pod_of_task(ks->kube, plan->evictions.at[i].task);
        if (victim_needs_node(ks->kube, victim, is_caused_by_question))
            kube_sim_add_to_outcome(
                ks, victim, ks->is_resumed || !victim->whatif.was_already_unschedulable, out);
    }
}

static void place_all(struct simulation *sim, struct outcome *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    outcome_clear(out);
    ks->stuck.count = 0;
    ks->is_resumed = false;
    ks->run.skips_batches = sim->skips_batches;
    stow_status status = kube_run_place_all(&ks->run);
    ks->run.skips_batches = false;
    if (!kube_sim_check(ks, status))
        return;
    out->departures = ks->run.state.stopped.count;
    out->added_nodes = sim->added.count;
    EACH_IN (i, &kube->build->pending) {
        const struct pod *pod = kube->build->pending.at[i];
        if (!pod->whatif.is_stopped)
            kube_sim_add_to_outcome(ks, pod, !kube->proposal.is_given || pod->whatif.is_kept, out);
    }
    EACH_IN (i, &ks->run.rollouts) {
        const struct rollout *rollout = &ks->run.rollouts.at[i];
        const struct pod *blocker = rollout_blocker(rollout);
        size_t count =
            blocker && pod_is_gated(blocker) ? rollout->created : rollout->change->new_pods.count;
        for (size_t n = 0; n < count; n++)
            kube_sim_add_to_outcome(ks, rollout->change->new_pods.at[n], true, out);
    }
    kube_sim_add_victims_to_outcome(ks, kube->proposal.is_given, out);
    EACH_IN (i, &out->unplaced) {
        task_id task = out->unplaced.at[i].id;
        if (task != NO_TASK && !kube_pod_of_task(kube, task)->whatif.kueue_refusal &&
            (!kube_pod_of_task(kube, task)->node || task_at(kube->cluster, task)->replaceable))
            must_push(&ks->stuck, kube_pod_of_task(kube, task));
    }
}

static void place_for_outcome(struct simulation *sim, struct outcome *out)
{
    struct kube_run *run = &kube_sim_of(sim)->run;
    run->omits_unplaceable = true;
    place_all(sim, out);
    run->omits_unplaceable = false;
    if (sim->status == STOW_OK)
        unplaceable_remember(&run->unplaceable, run->state.kube);
}

/* The last object that creator_of() described, since replicas come in a row. */
struct last_creator {
    const struct object *object;
    const char *name;
};

static const char *creator_of(struct kube *kube, const struct pod *pod, struct last_creator *last)
{
    const struct object *source = pod->origin.source;
    if (source != last->object)
        *last = (struct last_creator){
            source, source && source->proposed ? kube_describe(kube, source) : NULL};
    return last->name;
}

static void view_evictions(struct kube *kube, const struct placement_report *report,
                           struct plan_view *out)
{
    struct last_creator last = {0};
    EACH_IN (i, &report->evicted) {
        const struct evicted_pod *evicted = &report->evicted.at[i];
        const struct pod *pod = evicted->pod;
        const char *why_not_moved = pod->object.terminating || pod->whatif.is_stopped
                                        ? "leaving anyway"
                                    : evicted->failure                    ? evicted->failure
                                    : victim_needs_node(kube, pod, false) ? "fits nowhere"
                                    : pod->object.owner                   ? "is not replaced"
                                                                          : "no controller";
        must_push(&out->evicted,
                  (struct evicted_row){
                      pod->object.key, kube_node_name(kube, evicted->from),
                      evicted->preemptor->object.key, kube_node_name(kube, evicted->moved_to),
                      atom_text(kube->atoms, why_not_moved), evicted->affects_verdict,
                      creator_of(kube, evicted->preemptor, &last)});
    }
}

static const char *workload_key_of(struct kube_sim *ks, const struct pod *pod)
{
    const struct pod_owner *owner = kube_sim_owner_of(ks, pod);
    return owner ? owner->workload->name : pod->object.key;
}

/* Notes what the last removal waits for and might not get: that finalizers are removed, and that
 * pods become ready. */
static void note_removal_doubts(struct kube_sim *ks)
{
    struct kube *kube = ks->kube;
    if (ks->pdbs.relies_on_unready)
        kube_doubt(
            kube, ASSUME_READY, kube_describe(kube, &ks->pdbs.relies_on_unready->budget->object),
            atom_text(
                kube->atoms,
                "allows the evictions only if the replacement of an unready pod becomes ready"));
    EACH_IN (i, &ks->awaiting_finalizers)
        kube_doubt(
            kube, ASSUME_FINALIZERS, kube_describe(kube, &ks->awaiting_finalizers.at[i]->object),
            atom_format(
                kube->atoms,
                "stays until the finalizer %s is removed, and nothing shows that this will happen",
                ks->awaiting_finalizers.at[i]->finalizer));
}

static void describe(struct simulation *sim, bool in_words, struct plan_view *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    struct placement_report report;
    if (ks->is_resumed) {
        note_removal_doubts(ks);
        placement_report_for_removal(&ks->run.state, &ks->replacements, in_words, &report);
    } else {
        placement_report_for_run(&ks->run, in_words, &report);
    }
    *out = (struct plan_view){report.verdict, .added = scale_up_describe(sim, &sim->added)};
    struct last_creator last = {0};
    EACH_IN (i, &report.placed) {
        const struct pod *pod = report.placed.at[i].pod;
        must_push(&out->placed,
                  (struct task_row){pod->object.key, kube_node_name(kube, report.placed.at[i].node),
                                    workload_key_of(ks, pod), .from = pod->whatif.previous_node,
                                    .creator = creator_of(kube, pod, &last)});
    }
    EACH_IN (i, &report.unplaced) {
        const struct unplaced_pod *unplaced = &report.unplaced.at[i];
        const struct pod *pod = unplaced->pod;
        must_push(&out->unplaced,
                  (struct unplaced_row){pod->object.key, workload_key_of(ks, pod),
                                        unplaced->refusal, unplaced->affects_verdict,
                                        pod->object.owner_kind == KIND_DAEMON_SET,
                                        .creator = creator_of(kube, pod, &last)});
    }
    view_evictions(kube, &report, out);
    EACH_IN (i, &report.stopped)
        must_push(&out->stopped,
                  (struct task_row){report.stopped.at[i]->object.key, report.stopped.at[i]->node});
    EACH_IN (i, &report.stalled)
        must_push(&out->stalled, report.stalled.at[i]);
    placement_report_free(&report);
}

static void resume(struct simulation *sim, bool retries_all)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    UNDO_SAVE(&kube->undo_log, kube->queue_tree.reservations);
    batch_state_reset_changed(kube->batch);
    plan_reset(&ks->run.state.plan);
    ks->is_resumed = true;
    ks->nodes_added_before = sim->added.count;
    ks->replacements.count = ks->awaiting_finalizers.count = ks->retried.count = 0;
    ks->pdbs.removal_serial++;
    ks->pdbs.relies_on_unready = NULL;
    for (size_t i = 0; i < (retries_all ? ks->stuck.count : ks->retried_count); i++) {
        struct pod *pod = ks->stuck.at[i];
        if (pod->engine.task == NO_TASK || pod_node_id(kube, pod) != NO_NODE)
            continue;
        must_succeed(plan_add(&ks->run.state.plan, pod->engine.task));
        must_push(&ks->retried, pod);
    }
}

const struct run_ops kube_run_ops = {
    .place_all = place_all,
    .place_for_outcome = place_for_outcome,
    .describe = describe,
    .resume = resume,
};
