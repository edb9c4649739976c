#include "kube/whatif/placement_report.h"

#include "kube/batch/explain.h"
#include "kube/controllers/readiness.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/replacement.h"

struct question {
    struct stage *state;
    struct kube *kube;
    struct answer *answer;
    bool in_words;
    bool is_move;        /* then every loss counts, and nothing is a bystander */
    struct map refusals; /* a shape, a job or both -> a place in `answer->unplaced`, plus one */
    uint64_t refusals_era;
    const struct pod *last_noted;
};

/* Pods of one shape in one job wait for the same reason. NULL if this one is like no other. */
static const void *likeness(struct question *q, const struct pod *pod)
{
    struct cluster *cluster = q->kube->cluster;
    struct task_class *class = NULL;
    if (cluster->node_count && task_at(cluster, pod->task)->held_node == NO_NODE)
        must_succeed(task_class_of(cluster, pod->task, &class));
    if (q->refusals_era != cluster->cache.generation)
        map_free(&q->refusals);
    q->refusals_era = cluster->cache.generation;
    const void *both[] = {class, pod->enrolment.role};
    return class && both[1] ? atom_bytes(&cluster->atoms, both, sizeof both) : class;
}

static void add_unplaced(struct question *q, const struct pod *pod, bool counts)
{
    struct kube *kube = q->kube;
    if (!q->in_words) {
        must_push(&q->answer->unplaced, (struct unplaced){pod, .counts = counts});
        return;
    }
    const void *key = likeness(q, pod), *job = queue_tree_job_of(&kube->share, pod->task);
    const struct map_slot *known = map_find(&q->refusals, MAP_KEY(job));
    known = known ? known : map_find(&q->refusals, MAP_KEY(key));
    struct explanation explanation = {0};
    if (known)
        explanation.refusal = q->answer->unplaced.at[known->number - 1].refusal;
    else if (pod_needs_queue_tree(kube, pod))
        explanation = explain_wait(kube, pod);
    if (!explanation.refusal.message)
        explanation.refusal = message_unschedulable(kube, pod, false);
    must_push(&q->answer->unplaced, (struct unplaced){pod, explanation.refusal, counts});
    /* A cause that names a claim is the pod's own. */
    key = explanation.applies_to_whole_job                                 ? job
          : list_has(explanation.refusal.hints, explanation.refusal.cause) ? NULL
                                                                           : key;
    if (key && !known)
        must_slot(&q->refusals, key)->number = (int64_t)q->answer->unplaced.count;
    map_free(&explanation.fitting);
}

/* Replicas come in runs, and have the same doubts. */
static enum doubt note_doubts(struct question *q, const struct pod *pod, enum doubt doubt,
                              bool fits)
{
    const struct pod *last = q->last_noted;
    if (doubt == NO_DOUBT && last && last->translation == pod->translation &&
        last->object.owner == pod->object.owner && last->source == pod->source && pod->object.owner)
        return doubt;
    q->last_noted = fits ? pod : NULL;
    return doubts_note(q->kube, pod, fits);
}

static void judge_pod(struct question *q, const struct pod *pod)
{
    struct kube *kube = q->kube;
    node_id node = pod_node_id(kube, pod);
    bool is_bystander = !q->is_move && kube->has_proposals && !pod->source && !pod->is_kept &&
                        (pod->was_already_unschedulable || node != NO_NODE);
    if (pod_is_gated(pod)) {
        must_push(&q->answer->unplaced, (struct unplaced){pod, {message_gated(kube, pod)}, false});
        if (!is_bystander)
            doubts_note_gates(kube, pod);
        return;
    }
    const char *reason;
    enum doubt doubt = doubts_of_pod(kube, pod, &reason);
    if (doubt != NO_DOUBT && is_bystander) {
        ASSUME(kube, "the pending pod %s is taken not to matter, though it cannot be judged: %s",
               pod->object.key, reason);
        return;
    }
    if (!is_bystander && note_doubts(q, pod, doubt, node != NO_NODE) >= YES_IS_UNSURE &&
        !(node != NO_NODE && doubt == YES_IS_UNSURE && run_state_why_cannot_start(q->state, pod)))
        return;
    const char *hindrance = node == NO_NODE ? NULL : run_state_why_cannot_start(q->state, pod);
    if (hindrance)
        must_push(&q->answer->unplaced,
                  (struct unplaced){pod, message_not_started(kube, hindrance), !is_bystander});
    else if (node == NO_NODE)
        add_unplaced(q, pod, !pod->was_already_unschedulable || pod->is_kept);
    else
        must_push(&q->answer->placed, (struct placement){pod, node});
    if (node != NO_NODE && pod->spec->volumes)
        attachments_note_doubts(&q->state->attachments, kube, pod);
}

static void judge_rollout(struct question *q, const struct rollout *rollout)
{
    struct kube *kube = q->kube;
    const struct change *change = rollout->change;
    for (size_t i = 0; i < rollout->created; i++)
        judge_pod(q, change->fresh.at[i]);
    /* If what it waits for cannot be judged, neither can the pods that follow. */
    const char *reason;
    const struct pod *blocker = rollout_blocker(rollout);
    bool counts = !blocker || !pod_is_gated(blocker);
    if (blocker && counts && !blocker->node &&
        doubts_of_pod(kube, blocker, &reason) == ALL_IS_UNSURE) {
        doubts_note(kube, blocker, false);
        return;
    }
    if (rollout->created < change->fresh.count) {
        struct refusal refusal = rollout_explain(q->state, rollout);
        for (size_t i = rollout->created; i < change->fresh.count; i++)
            must_push(&q->answer->unplaced,
                      (struct unplaced){change->fresh.at[i], refusal, counts});
    }
    size_t left = 0;
    EACH_IN (i, &change->old)
        left += change->old.at[i] && !change->old.at[i]->stopped;
    if (!left || !counts)
        return;
    struct text text = {0};
    text_add(&text, "the rollout of %s stalls with %zu old pod%s left",
             kube_describe(kube, change->object), left, plural(left));
    if (change->pace == WITH_SURGE)
        text_add(
            &text,
            ": with maxSurge %zu and maxUnavailable %zu, no more may stop until a new one runs",
            change->max_surge, change->max_unavailable);
    else if (blocker && blocker->node)
        text_add(&text, ": %s %s", blocker->object.key, READINESS_HINT);
    const struct pod *last = change->old.at[change->old.count - 1];
    const char *endless =
        last && !last->stopped && !blocker ? pod_why_stuck_terminating(kube, last) : NULL;
    if (endless)
        text_add(&text, ": %s does not end, since %s", last->object.key, endless);
    must_push(&q->answer->stalled, text_finish(&text, kube->atoms));
}

bool victim_needs_node(const struct kube *kube, const struct pod *victim, bool is_to_blame)
{
    return !victim->object.terminating && !victim->stopped && victim->task != NO_TASK &&
           (is_to_blame || task_at(kube->cluster, victim->task)->replaceable);
}

static void judge_eviction(struct question *q, const struct eviction *eviction)
{
    struct kube *kube = q->kube;
    const struct pod *pod = kube_pod_of_task(kube, eviction->task),
                     *by = kube_pod_of_task(kube, eviction->preemptor);
    struct evicted evicted = {pod, by, eviction->node, pod_node_id(kube, pod)};
    const char *reason;
    bool comes_back = victim_needs_node(kube, pod, false), has_moved = evicted.moved_to != NO_NODE;
    evicted.failure = has_moved ? replacement_why_victim_fails(q->state, pod) : NULL;
    evicted.moved_to = evicted.failure ? NO_NODE : evicted.moved_to;
    bool is_sure = doubts_of_pod(kube, by, &reason) < YES_IS_UNSURE &&
                   (!comes_back || doubts_note(kube, pod, has_moved) < YES_IS_UNSURE);
    evicted.counts = evicted.moved_to == NO_NODE && is_sure &&
                     (q->is_move || !pod->was_already_unschedulable) &&
                     victim_needs_node(kube, pod, q->is_move || kube->has_proposals);
    must_push(&q->answer->evicted, evicted);
    if (evicted.moved_to != NO_NODE)
        replacement_note_victim_doubts(q->state, pod);
    if (!store_was_listed(&kube->store, KIND_DISRUPTION_BUDGET) &&
        !doubts_note_list_refused(kube, KIND_DISRUPTION_BUDGET))
        ASSUME(kube, "the dump holds no PodDisruptionBudgets, so victims are chosen without any");
}

/* Its operator would wait for it, and make no pods. */
static void note_groups_left_out(struct kube *kube)
{
    struct batch_state *b = batch_state_of(kube);
    for (enum kind kind = KIND_VOLCANO_GROUP; kind <= KIND_COSCHEDULING_GROUP; kind++) {
        EACH_OBJECT (struct object, group, &kube->store, kind) {
            struct job *job = group->proposed
                                  ? jobs_find(b, JOB_FROM_POD_GROUP, kind, group->key, true)->job
                                  : NULL;
            if (job && !job->progress.is_admitted && job_is_empty(job))
                kube_note_unknown(kube, kube_describe(kube, group), explain_job(kube, job));
        }
    }
}

static void conclude(struct question *q, const struct plan *plan)
{
    struct answer *answer = q->answer;
    EACH_IN (i, &plan->evictions)
        judge_eviction(q, &plan->evictions.at[i]);
    bool no = answer->stalled.count;
    EACH_IN (i, &answer->unplaced)
        no |= answer->unplaced.at[i].counts;
    EACH_IN (i, &answer->evicted)
        no |= answer->evicted.at[i].counts;
    if (!q->is_move) {
        note_groups_left_out(q->kube);
        doubts_note_if_no_nodes(q->kube);
    }
    answer->verdict = notes_verdict(&q->kube->notes, no);
    map_free(&q->refusals);
}

/* A pod that is bound and cannot start is still Pending to its owner. */
static void judge_starting_pods(struct question *q)
{
    EACH_OBJECT (struct pod, pod, &q->kube->store, KIND_POD) {
        bool waits = pod->node && pod->is_phase_pending && !pod->object.terminating &&
                     pod_node_id(q->kube, pod) != NO_NODE;
        const char *hindrance = waits ? run_state_why_cannot_start(q->state, pod) : NULL;
        if (hindrance)
            must_push(&q->answer->unplaced,
                      (struct unplaced){pod, message_not_started(q->kube, hindrance), true});
    }
}

void placement_report_for_run(struct kube_run *run, bool in_words, struct answer *out)
{
    struct kube *kube = run->state.kube;
    struct question q = {&run->state, kube, out, in_words};
    *out = (struct answer){0};
    EACH_IN (i, &kube->pending)
        if (!kube->pending.at[i]->stopped)
            judge_pod(&q, kube->pending.at[i]);
    if (kube->explained_name && !kube->has_proposals)
        judge_starting_pods(&q);
    EACH_IN (i, &run->rollouts)
        judge_rollout(&q, &run->rollouts.at[i]);
    EACH_IN (i, &run->state.stopped)
        must_push(&out->stopped, run->state.stopped.at[i]);
    conclude(&q, &run->state.plan);
}

void placement_report_for_removal(struct stage *state, const struct replacement_list *replacements,
                                  bool in_words, struct answer *out)
{
    struct question q = {state, state->kube, out, in_words, true};
    *out = (struct answer){0};
    EACH_OF (const struct replacement, m, replacements->at, replacements->count) {
        if (m->refusal)
            must_push(&out->unplaced,
                      (struct unplaced){m->pod, message_not_created(q.kube, m->refusal), true});
        else
            judge_pod(&q, m->pod);
        if (pod_node_id(q.kube, m->pod) != NO_NODE)
            replacement_note_doubts(state, m->pod);
    }
    conclude(&q, &state->plan);
}

void placement_report_free(struct answer *answer)
{
    vec_free(&answer->placed);
    vec_free(&answer->unplaced);
    vec_free(&answer->evicted);
    vec_free(&answer->stopped);
    vec_free(&answer->stalled);
}
