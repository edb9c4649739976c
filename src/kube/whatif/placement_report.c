/* Builds the report pod by pod. A pod that was pending in the dump is unrelated to a proposal if it
 * is placed anyway or was stuck anyway, and then its doubts do not affect the verdict. The same
 * holds for a pod whose workload is not selected. */
#include "kube/whatif/placement_report.h"

#include "kube/batch/explain.h"
#include "kube/controllers/readiness.h"
#include "kube/objects/kinds.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/device_doubts.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/replacement.h"

struct reporter {
    struct run_state *state;
    struct kube *kube;
    struct placement_report *report;
    bool in_words;
    /* Every unplaced pod of a removal affects the verdict here. The caller may then excuse some. */
    bool is_removal;
    /* A cache of messages: a task class, a job or both -> an index in `report->unplaced`, plus
     * one. */
    struct map refusals;
    uint64_t refusals_generation;
    /* The last placed pod whose doubts were noted. */
    const struct pod *last_noted;
    struct map growth; /* the memo of autoscaling_explain() */
};

/* Returns a key that is equal for pods that are unplaced for the same reason: those of one task
 * class in one job. Returns NULL if the pod's reason cannot be shared. */
static const void *refusal_key(struct reporter *r, const struct pod *pod)
{
    struct cluster *cluster = r->kube->cluster;
    struct task_class *class = NULL;
    if (cluster->node_count && task_at(cluster, pod->engine.task)->held_node == NO_NODE)
        must_succeed(task_class_of(cluster, pod->engine.task, &class));
    if (r->refusals_generation != cluster->cache.generation)
        map_free(&r->refusals);
    r->refusals_generation = cluster->cache.generation;
    const void *both[] = {class, pod->batch.role};
    return class && both[1] ? atom_bytes(&cluster->atoms, both, sizeof both) : class;
}

static void add_unplaced(struct reporter *r, const struct pod *pod, bool affects_verdict)
{
    struct kube *kube = r->kube;
    const struct no_growth *growth =
        affects_verdict || r->in_words ? autoscaling_explain(r->state, pod, &r->growth) : NULL;
    if (affects_verdict && growth &&
        no_growth_note_doubt(r->state->sim, growth, kube_describe(kube, &pod->object)))
        return;
    if (!r->in_words) {
        must_push(&r->report->unplaced,
                  (struct unplaced_pod){pod, .affects_verdict = affects_verdict});
        return;
    }
    const void *key = refusal_key(r, pod),
               *job = queue_tree_job_of(&kube->queue_tree, pod->engine.task);
    const struct map_slot *known = map_find(&r->refusals, MAP_KEY(job));
    known = known ? known : map_find(&r->refusals, MAP_KEY(key));
    struct explanation explanation = {0};
    if (known)
        explanation.refusal = r->report->unplaced.at[known->number - 1].refusal;
    else if (pod_needs_queue_tree(kube, pod))
        explanation = explain_wait(kube, pod);
    if (!explanation.refusal.message)
        explanation.refusal = message_unschedulable(kube, pod, false);
    must_push(&r->report->unplaced,
              (struct unplaced_pod){
                  pod,
                  known ? explanation.refusal
                        : no_growth_add_hints(r->state->sim, growth, explanation.refusal),
                  affects_verdict});
    /* A reason that names a claim applies only to this pod, so it is not cached. */
    key = explanation.applies_to_whole_job                                 ? job
          : list_has(explanation.refusal.hints, explanation.refusal.cause) ? NULL
                                                                           : key;
    if (key && !known)
        must_slot(&r->refusals, key)->number = (int64_t)r->report->unplaced.count;
    map_free(&explanation.fitting);
}

/* Notes a pod's doubts. It skips a pod that is a replica of the last one noted, since their doubts
 * are the same. */
static enum doubt note_doubts(struct reporter *r, const struct pod *pod, enum doubt doubt,
                              bool fits)
{
    const struct pod *last = r->last_noted;
    if (doubt == NO_DOUBT && last && last->engine.translation == pod->engine.translation &&
        last->object.owner == pod->object.owner && last->origin.source == pod->origin.source &&
        pod->object.owner)
        return doubt;
    r->last_noted = fits ? pod : NULL;
    return doubts_note(r->kube, pod, fits);
}

static void report_pod(struct reporter *r, const struct pod *pod)
{
    struct kube *kube = r->kube;
    node_id node = pod_node_id(kube, pod);
    bool is_selected = run_state_is_selected(r->state, pod);
    bool is_unrelated =
        !is_selected ||
        (!r->is_removal && kube->proposal.is_given && !pod->origin.source && !pod->whatif.is_kept &&
         (pod->whatif.was_already_unschedulable || node != NO_NODE));
    if (pod->whatif.ended_on) {
        if (is_unrelated || doubts_note(kube, pod, true) < YES_IS_UNSURE)
            must_push(&r->report->placed,
                      (struct placement){pod, node_find(kube->cluster, pod->whatif.ended_on)});
        return;
    }
    if (pod->whatif.kueue_refusal) {
        bool is_sure = is_unrelated || doubts_note(kube, pod, false) < YES_IS_UNSURE;
        if (is_unrelated && pod->spec->unmodelled_add_on && pod->origin.suspended_workload)
            ASSUME(kube, "the suspended job %s cannot be judged, and is assumed not to start",
                   pod->object.owner ? pod->object.owner : pod->origin.suspended_workload);
        must_push(&r->report->unplaced,
                  (struct unplaced_pod){pod,
                                        {pod->whatif.kueue_refusal},
                                        is_sure && !is_unrelated &&
                                            pod->whatif.kueue_wait != KUEUE_LEFT_OUT});
        return;
    }
    if (pod_is_gated(pod)) {
        must_push(&r->report->unplaced,
                  (struct unplaced_pod){pod, {message_gated(kube, pod)}, false});
        if (!is_unrelated)
            doubts_note_gates(kube, pod);
        return;
    }
    const char *reason;
    enum doubt doubt = doubts_of_pod(kube, pod, &reason);
    if (doubt != NO_DOUBT && is_unrelated) {
        ASSUME(kube,
               "the pending pod %s cannot be judged, and is assumed not to affect the answer: %s",
               pod->object.key, reason);
        return;
    }
    if (!is_unrelated && note_doubts(r, pod, doubt, node != NO_NODE) >= YES_IS_UNSURE &&
        !(node != NO_NODE && doubt == YES_IS_UNSURE && run_state_why_cannot_start(r->state, pod)))
        return;
    const char *start_error = node == NO_NODE ? NULL : run_state_why_cannot_start(r->state, pod);
    if (start_error)
        must_push(&r->report->unplaced,
                  (struct unplaced_pod){pod, message_not_started(kube, start_error),
                                        r->is_removal || !is_unrelated});
    else if (node == NO_NODE)
        add_unplaced(r, pod,
                     (r->is_removal || is_selected) &&
                         (!pod->whatif.was_already_unschedulable || pod->whatif.is_kept));
    else
        must_push(&r->report->placed, (struct placement){pod, node});
    if (node != NO_NODE && is_selected)
        device_doubts_note_grants(kube, pod);
    if (node != NO_NODE && !is_unrelated)
        autoscaling_note_doubts(r->state, pod);
    if (node != NO_NODE && pod->spec->volumes && is_selected)
        attachments_note_doubts(&r->state->attachments, kube, pod);
}

static void report_rollout(struct reporter *r, const struct rollout *rollout)
{
    struct kube *kube = r->kube;
    const struct workload_change *change = rollout->change;
    for (size_t i = 0; i < rollout->created; i++)
        report_pod(r, change->new_pods.at[i]);
    /* If the pod that the rollout waits for cannot be judged, neither can the pods that follow
     * it. */
    const char *reason;
    const struct pod *blocker = rollout_blocker(rollout);
    bool affects_verdict =
        (!blocker || !pod_is_gated(blocker)) &&
        (!change->new_pods.count || run_state_is_selected(r->state, change->new_pods.at[0]));
    if (blocker && affects_verdict && !blocker->node &&
        doubts_of_pod(kube, blocker, &reason) == ALL_IS_UNSURE) {
        doubts_note(kube, blocker, false);
        return;
    }
    if (affects_verdict && autoscaling_may_help(r->state, blocker, &r->growth)) {
        if (blocker->origin.source !=
            change->object) /* it has not been reported with this rollout */
            no_growth_note_doubt(r->state->sim, autoscaling_explain(r->state, blocker, &r->growth),
                                 kube_describe(kube, &blocker->object));
        return;
    }
    if (rollout->created < change->new_pods.count) {
        struct refusal refusal = rollout_explain(r->state, rollout);
        for (size_t i = rollout->created; i < change->new_pods.count; i++)
            must_push(&r->report->unplaced,
                      (struct unplaced_pod){change->new_pods.at[i], refusal, affects_verdict});
    }
    size_t left = 0;
    EACH_IN (i, &change->old_pods)
        left += change->old_pods.at[i] && !change->old_pods.at[i]->whatif.is_stopped;
    if (!left || !affects_verdict || rollout->is_held)
        return;
    struct text text = {0};
    text_add(&text, "the rollout of %s stalls with %zu old pod%s left",
             kube_describe(kube, change->object), left, plural(left));
    if (change->pace == WITH_SURGE)
        text_add(&text,
                 ": with maxSurge %zu and maxUnavailable %zu, no more old pods may stop until a "
                 "new pod runs",
                 change->max_surge, change->max_unavailable);
    else if (change->pace == IN_STEPS && !(blocker && blocker->node))
        text_add(&text, ": its operator stops no more old pods until the new ones run beside them");
    else if (blocker && blocker->node)
        text_add(&text, ": %s %s", blocker->object.key, READINESS_HINT);
    const struct pod *last = change->old_pods.at[change->old_pods.count - 1];
    const char *why_stuck =
        last && !last->whatif.is_stopped && !blocker ? pod_why_stuck_terminating(kube, last) : NULL;
    if (why_stuck)
        text_add(&text, ": %s does not end, since %s", last->object.key, why_stuck);
    must_push(&r->report->stalled,
              (struct stall){kube_describe(kube, change->object), text_finish(&text, kube->atoms)});
}

bool victim_needs_node(const struct kube *kube, const struct pod *victim,
                       bool is_caused_by_question)
{
    return !victim->object.terminating && !victim->whatif.is_stopped &&
           victim->engine.task != NO_TASK &&
           (is_caused_by_question || task_at(kube->cluster, victim->engine.task)->replaceable);
}

static void report_eviction(struct reporter *r, const struct eviction *eviction)
{
    struct kube *kube = r->kube;
    const struct pod *pod = kube_pod_of_task(kube, eviction->task),
                     *by = kube_pod_of_task(kube, eviction->preemptor);
    struct evicted_pod evicted = {pod, by, eviction->node, pod_node_id(kube, pod)};
    const char *reason;
    bool needs_node = victim_needs_node(kube, pod, false), has_moved = evicted.moved_to != NO_NODE;
    evicted.failure =
        has_moved ? replacement_why_victim_fails(r->state, pod) : pod->whatif.kueue_refusal;
    evicted.moved_to = evicted.failure ? NO_NODE : evicted.moved_to;
    bool is_selected = run_state_is_selected(r->state, pod);
    /* A doubt about the preemptor is a doubt about its victims. */
    if (is_selected && !run_state_is_selected(r->state, by))
        doubts_note(kube, by, true);
    bool is_sure =
        doubts_of_pod(kube, by, &reason) < YES_IS_UNSURE &&
        (!needs_node || !is_selected || doubts_note(kube, pod, has_moved) < YES_IS_UNSURE);
    evicted.affects_verdict =
        evicted.moved_to == NO_NODE && is_sure &&
        (r->is_removal || (is_selected && !pod->whatif.was_already_unschedulable)) &&
        victim_needs_node(kube, pod, r->is_removal || kube->proposal.is_given);
    if (evicted.affects_verdict && needs_node &&
        no_growth_note_doubt(r->state->sim, autoscaling_explain(r->state, pod, &r->growth),
                             kube_describe(kube, &pod->object)))
        evicted.affects_verdict = false;
    must_push(&r->report->evicted, evicted);
    if (evicted.moved_to != NO_NODE && is_selected) {
        replacement_note_victim_doubts(r->state, pod);
        autoscaling_note_doubts(r->state, pod);
    }
    if (!pod->whatif.kueue_refusal && !store_was_listed(&kube->store, KIND_DISRUPTION_BUDGET) &&
        !doubts_note_list_refused(kube, KIND_DISRUPTION_BUDGET))
        ASSUME(kube,
               "the dump holds no PodDisruptionBudgets, so none protects a pod from preemption");
}

/* Notes a doubt for each proposed PodGroup that has no pods and is not admitted to its queue. Its
 * operator would wait for it, and create no pods. */
static void note_groups_left_out(struct kube *kube)
{
    struct batch_state *b = kube->batch;
    EACH_KIND_WITH (kind, KIND_IS_POD_GROUP) {
        EACH_OBJECT (struct object, group, &kube->store, kind) {
            struct job *job = group->proposed
                                  ? jobs_find(b, JOB_FROM_POD_GROUP, kind, group->key, true)->job
                                  : NULL;
            if (job && !job->progress.is_admitted && job_is_empty(job))
                kube_doubt_unassumable(kube, kube_describe(kube, group), explain_job(kube, job));
        }
    }
}

static void finish(struct reporter *r, const struct plan *plan)
{
    struct placement_report *report = r->report;
    EACH_IN (i, &plan->evictions)
        report_eviction(r, &plan->evictions.at[i]);
    bool is_no = report->stalled.count;
    EACH_IN (i, &report->unplaced)
        is_no |= report->unplaced.at[i].affects_verdict;
    EACH_IN (i, &report->evicted)
        is_no |= report->evicted.at[i].affects_verdict;
    if (!r->is_removal) {
        note_groups_left_out(r->kube);
        doubts_note_if_no_nodes(r->kube);
    }
    report->verdict = notes_verdict(&r->kube->notes, is_no);
    map_free(&r->refusals);
    map_free(&r->growth);
}

/* Reports the dump's pods that are bound but cannot start, since users see those as Pending too. */
static void report_starting_pods(struct reporter *r)
{
    EACH_OBJECT (struct pod, pod, &r->kube->store, KIND_POD) {
        bool waits = pod->node && pod->is_phase_pending && !pod->object.terminating &&
                     pod_node_id(r->kube, pod) != NO_NODE;
        const char *start_error = waits ? run_state_why_cannot_start(r->state, pod) : NULL;
        if (start_error)
            must_push(&r->report->unplaced,
                      (struct unplaced_pod){pod, message_not_started(r->kube, start_error), true});
    }
}

void placement_report_for_run(struct kube_run *run, bool in_words, struct placement_report *out)
{
    struct kube *kube = run->state.kube;
    struct reporter r = {&run->state, kube, out, in_words};
    *out = (struct placement_report){0};
    EACH_IN (i, &kube->build->pending)
        if (!kube->build->pending.at[i]->whatif.is_stopped)
            report_pod(&r, kube->build->pending.at[i]);
    if (kube->controllers.explained_name && !kube->proposal.is_given)
        report_starting_pods(&r);
    EACH_IN (i, &run->rollouts)
        report_rollout(&r, &run->rollouts.at[i]);
    EACH_IN (i, &run->state.stopped)
        must_push(&out->stopped, run->state.stopped.at[i]);
    finish(&r, &run->state.plan);
}

void placement_report_for_removal(struct run_state *state,
                                  const struct replacement_list *replacements, bool in_words,
                                  struct placement_report *out)
{
    struct reporter r = {state, state->kube, out, in_words, true};
    *out = (struct placement_report){0};
    EACH_OF (const struct replacement, replacement, replacements->at, replacements->count) {
        if (replacement->refusal)
            must_push(&out->unplaced, (struct unplaced_pod){
                                          replacement->pod,
                                          message_not_created(r.kube, replacement->refusal), true});
        else
            report_pod(&r, replacement->pod);
        if (pod_node_id(r.kube, replacement->pod) != NO_NODE &&
            run_state_is_selected(state, replacement->pod))
            replacement_note_doubts(state, replacement->pod);
    }
    finish(&r, &state->plan);
}

void placement_report_free(struct placement_report *report)
{
    vec_free(&report->placed);
    vec_free(&report->unplaced);
    vec_free(&report->evicted);
    vec_free(&report->stopped);
    vec_free(&report->stalled);
}
