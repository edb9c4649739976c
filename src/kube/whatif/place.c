#include "kube/whatif/place.h"

#include "kube/batch/explain.h"
#include "kube/controllers/readiness.h"
#include "kube/whatif/doubts.h"
#include "kube/whatif/successor.h"

struct question {
    struct stage *stage;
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
    struct shape *shape = NULL;
    if (cluster->node_count && task_at(cluster, pod->task)->held_node == NO_NODE)
        must_succeed(shape_of(cluster, pod->task, &shape));
    if (q->refusals_era != cluster->cache.era)
        map_free(&q->refusals);
    q->refusals_era = cluster->cache.era;
    const void *both[] = {shape, pod->enrolment.role};
    return shape && both[1] ? atom_bytes(&cluster->atoms, both, sizeof both) : shape;
}

static void add_unplaced(struct question *q, const struct pod *pod, bool counts)
{
    struct kube *kube = q->kube;
    if (!q->in_words) {
        must_push(&q->answer->unplaced, (struct unplaced){pod, .counts = counts});
        return;
    }
    const void *key = likeness(q, pod), *job = share_job_of(&kube->share, pod->task);
    const struct map_slot *known = map_find(&q->refusals, MAP_KEY(job));
    known = known ? known : map_find(&q->refusals, MAP_KEY(key));
    struct explanation explanation = {0};
    if (known)
        explanation.refusal = q->answer->unplaced.at[known->number - 1].refusal;
    else if (pod_takes_turns(kube, pod))
        explanation = explain_wait(kube, pod);
    if (!explanation.refusal.message)
        explanation.refusal = message_refusal(kube, pod, false);
    must_push(&q->answer->unplaced, (struct unplaced){pod, explanation.refusal, counts});
    /* A cause that names a claim is the pod's own. */
    key = explanation.is_of_whole_job                                      ? job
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
    node_id node = world_node_of(kube, pod);
    bool is_bystander = !q->is_move && kube->has_proposals && !pod->source && !pod->is_kept &&
                        (pod->was_stuck || node != NO_NODE);
    if (world_is_gated(pod)) {
        must_push(&q->answer->unplaced, (struct unplaced){pod, {message_gated(kube, pod)}, false});
        if (!is_bystander)
            doubts_note_gates(kube, pod);
        return;
    }
    const char *reason;
    enum doubt doubt = doubts_weigh(kube, pod, &reason);
    if (doubt != NO_DOUBT && is_bystander) {
        ASSUME(kube, "the pending pod %s is taken not to matter, though it cannot be judged: %s",
               pod->object.key, reason);
        return;
    }
    if (!is_bystander && note_doubts(q, pod, doubt, node != NO_NODE) >= YES_IS_UNSURE &&
        !(node != NO_NODE && doubt == YES_IS_UNSURE && stage_hindrance(q->stage, pod)))
        return;
    const char *hindrance = node == NO_NODE ? NULL : stage_hindrance(q->stage, pod);
    if (hindrance)
        must_push(&q->answer->unplaced,
                  (struct unplaced){pod, message_not_started(kube, hindrance), !is_bystander});
    else if (node == NO_NODE)
        add_unplaced(q, pod, !pod->was_stuck || pod->is_kept);
    else
        must_push(&q->answer->placed, (struct placement){pod, node});
    if (node != NO_NODE && pod->spec->volumes)
        attachments_note_doubts(&q->stage->attachments, kube, pod);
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
    bool counts = !blocker || !world_is_gated(blocker);
    if (blocker && counts && !blocker->node &&
        doubts_weigh(kube, blocker, &reason) == ALL_IS_UNSURE) {
        doubts_note(kube, blocker, false);
        return;
    }
    if (rollout->created < change->fresh.count) {
        struct refusal refusal = rollout_explain(q->stage, rollout);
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
        last && !last->stopped && !blocker ? world_why_never_ends(kube, last) : NULL;
    if (endless)
        text_add(&text, ": %s does not end, since %s", last->object.key, endless);
    must_push(&q->answer->stalled, text_finish(&text, kube->atoms));
}

bool ask_is_lost(const struct kube *kube, const struct pod *victim, bool is_to_blame)
{
    return !victim->object.terminating && !victim->stopped && victim->task != NO_TASK &&
           (is_to_blame || task_at(kube->cluster, victim->task)->replaceable);
}

static void judge_eviction(struct question *q, const struct eviction *eviction)
{
    struct kube *kube = q->kube;
    const struct pod *pod = world_pod(kube, eviction->task),
                     *by = world_pod(kube, eviction->preemptor);
    struct evicted evicted = {pod, by, eviction->node, world_node_of(kube, pod)};
    const char *reason;
    bool comes_back = ask_is_lost(kube, pod, false), has_moved = evicted.moved_to != NO_NODE;
    evicted.failure = has_moved ? successor_failure(q->stage, pod) : NULL;
    evicted.moved_to = evicted.failure ? NO_NODE : evicted.moved_to;
    bool is_sure = doubts_weigh(kube, by, &reason) < YES_IS_UNSURE &&
                   (!comes_back || doubts_note(kube, pod, has_moved) < YES_IS_UNSURE);
    evicted.counts = evicted.moved_to == NO_NODE && is_sure && (q->is_move || !pod->was_stuck) &&
                     ask_is_lost(kube, pod, q->is_move || kube->has_proposals);
    must_push(&q->answer->evicted, evicted);
    if (evicted.moved_to != NO_NODE)
        successor_note_victim_doubts(q->stage, pod);
    if (!store_shows(&kube->store, KIND_DISRUPTION_BUDGET) &&
        !doubts_note_refusal(kube, KIND_DISRUPTION_BUDGET))
        ASSUME(kube, "the dump holds no PodDisruptionBudgets, so victims are chosen without any");
}

/* Its operator would wait for it, and make no pods. */
static void note_groups_left_out(struct kube *kube)
{
    struct batcher *b = batcher_of(kube);
    for (enum kind kind = KIND_VOLCANO_GROUP; kind <= KIND_PLUGIN_GROUP; kind++) {
        EACH_OBJECT (struct object, group, &kube->store, kind) {
            struct job *job =
                group->proposed ? jobs_find(b, FROM_GROUP, kind, group->key, true)->job : NULL;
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
        bool waits = pod->node && pod->is_starting && !pod->object.terminating &&
                     world_node_of(q->kube, pod) != NO_NODE;
        const char *hindrance = waits ? stage_hindrance(q->stage, pod) : NULL;
        if (hindrance)
            must_push(&q->answer->unplaced,
                      (struct unplaced){pod, message_not_started(q->kube, hindrance), true});
    }
}

void ask_judge_play(struct play *play, bool in_words, struct answer *out)
{
    struct kube *kube = play->stage.kube;
    struct question q = {&play->stage, kube, out, in_words};
    *out = (struct answer){0};
    EACH_IN (i, &kube->pending)
        if (!kube->pending.at[i]->stopped)
            judge_pod(&q, kube->pending.at[i]);
    if (kube->explained && !kube->has_proposals)
        judge_starting_pods(&q);
    EACH_IN (i, &play->rollouts)
        judge_rollout(&q, &play->rollouts.at[i]);
    EACH_IN (i, &play->stage.stopped)
        must_push(&out->stopped, play->stage.stopped.at[i]);
    conclude(&q, &play->stage.plan);
}

void ask_judge_move(struct stage *stage, const struct mover_list *movers, bool in_words,
                    struct answer *out)
{
    struct question q = {stage, stage->kube, out, in_words, true};
    *out = (struct answer){0};
    EACH_OF (const struct mover, m, movers->at, movers->count) {
        if (m->refusal)
            must_push(&out->unplaced,
                      (struct unplaced){m->pod, message_not_created(q.kube, m->refusal), true});
        else
            judge_pod(&q, m->pod);
        if (world_node_of(q.kube, m->pod) != NO_NODE)
            successor_note_doubts(stage, m->pod);
    }
    conclude(&q, &stage->plan);
}

void answer_free(struct answer *answer)
{
    vec_free(&answer->placed);
    vec_free(&answer->unplaced);
    vec_free(&answer->evicted);
    vec_free(&answer->stopped);
    vec_free(&answer->stalled);
}
