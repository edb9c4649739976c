#include "ask/place.h"

#include "ask/rollout.h"
#include "batch/explain.h"
#include "engine/transaction.h"
#include "share/recall.h"

struct question {
    struct stage stage;
    struct change_list changes;
    VEC(struct rollout) rollouts;
    struct answer *answer;
    struct map refusals; /* a shape, a job or both -> a place in `answer->unplaced`, plus one */
    uint64_t refusals_era;
};

static stow_status check_sums(stow_status status, stow_error *err)
{
    must_hold(status != STOW_ENOMEM);
    return status == STOW_OK
               ? STOW_OK
               : error_set(err, status,
                           "the requests on one node add up to more than 64 bits hold");
}

static stow_status submit_pending(struct stage *stage)
{
    const struct pod_list *pending = world_pending(stage->kube);
    EACH_IN (i, pending)
        TRY(stage_submit(stage, pending->at[i]));
    return check_sums(recall_holds(&stage->kube->share), stage->err);
}

static stow_status settle(struct stage *stage)
{
    return check_sums(plan_settle(&stage->plan), stage->err);
}

/* A proposal is not to blame for what happens without it. */
static stow_status mark_stuck_anyway(struct kube *kube, stow_error *err)
{
    struct stage stage = {kube, {&kube->share}, .err = err};
    batcher_start_afresh(batcher_of(kube));
    struct transaction trial = transaction_begin(kube->cluster);
    stow_status status = submit_pending(&stage);
    if (status == STOW_OK)
        status = settle(&stage);
    EACH_IN (i, &stage.plan.evictions) {
        struct pod *victim = world_pod(kube, stage.plan.evictions.at[i].task);
        victim->was_stuck = world_node_of(kube, victim) == NO_NODE;
    }
    EACH_IN (i, &kube->pending)
        kube->pending.at[i]->was_stuck = world_node_of(kube, kube->pending.at[i]) == NO_NODE;
    transaction_rollback(kube->cluster, trial);
    plan_free(&stage.plan);
    return status;
}

static stow_status run(struct question *q)
{
    struct stage *stage = &q->stage;
    TRY(submit_pending(stage));
    EACH_IN (i, &q->changes)
        must_push(&q->rollouts, rollout_begin(stage, &q->changes.at[i]));
    for (bool first = true;; first = false) {
        bool moved = false;
        EACH_IN (i, &q->rollouts)
            TRY(rollout_advance(stage, &q->rollouts.at[i], &moved));
        if (!moved && !first)
            return STOW_OK;
        TRY(settle(stage));
    }
}

enum doubt ask_note_doubts(struct kube *kube, const struct pod *pod, bool fits)
{
    const char *reason;
    enum doubt doubt = world_doubt(kube, pod, &reason);
    EACH (i, pod->translation->assumed)
        kube_assume(kube, pod->translation->assumed[i]);
    if (doubt != NO_DOUBT)
        kube_note_unknown(kube, kube_describe(kube, pod->source ? pod->source : &pod->object),
                          reason);
    return doubt == YES_IS_UNSURE && !fits ? NO_DOUBT : doubt;
}

/* Pods of one shape in one job wait for the same reason. NULL if this one is like no other. */
static const void *likeness(struct question *q, const struct pod *pod)
{
    struct cluster *cluster = q->stage.kube->cluster;
    struct shape *shape = NULL;
    if (cluster->node_count && task_at(cluster, pod->task)->held_node == NO_NODE)
        must_succeed(shape_of(cluster, pod->task, &shape));
    if (q->refusals_era != cluster->cache.era)
        map_free(&q->refusals);
    q->refusals_era = cluster->cache.era;
    const void *both[] = {shape, pod->enrolment.role};
    return shape && both[1] ? atom_record(&cluster->atoms, both, sizeof both, 0) : shape;
}

static void add_unplaced(struct question *q, const struct pod *pod, bool counts)
{
    struct kube *kube = q->stage.kube;
    const void *key = likeness(q, pod), *job = share_job_of(&kube->share, pod->task);
    const struct map_slot *known = map_find(&q->refusals, MAP_KEY(job));
    known = known ? known : map_find(&q->refusals, MAP_KEY(key));
    struct explanation explanation = {0};
    if (known)
        explanation.refusal = q->answer->unplaced.at[known->number - 1].refusal;
    else if (explain_is_needed(kube, pod))
        explanation = explain_wait(kube, pod);
    if (!explanation.refusal.message)
        explanation.refusal = message_refusal(kube, pod, false);
    must_push(&q->answer->unplaced, (struct unplaced){pod, explanation.refusal, counts});
    key = explanation.is_of_whole_job ? job : key;
    if (key && !known)
        must_slot(&q->refusals, key)->number = (int64_t)q->answer->unplaced.count;
    map_free(&explanation.fitting);
}

static void judge_pod(struct question *q, const struct pod *pod)
{
    struct kube *kube = q->stage.kube;
    node_id node = world_node_of(kube, pod);
    if (world_is_gated(pod)) {
        must_push(&q->answer->unplaced, (struct unplaced){pod, {message_gated(kube, pod)}, false});
        return;
    }
    const char *reason;
    enum doubt doubt = world_doubt(kube, pod, &reason);
    bool is_bystander =
        kube->has_proposals && !pod->source && !pod->is_kept && (pod->was_stuck || node != NO_NODE);
    if (doubt != NO_DOUBT && is_bystander) {
        kube_assume(
            kube,
            atom_format(kube->atoms,
                        "the pending pod %s is taken not to matter, though it cannot be judged: %s",
                        pod->object.key, reason));
        return;
    }
    if (doubt != NO_DOUBT || pod->translation->assumed)
        doubt = ask_note_doubts(kube, pod, node != NO_NODE);
    if (doubt >= YES_IS_UNSURE)
        return;
    if (node != NO_NODE)
        must_push(&q->answer->placed, (struct placement){pod, node});
    else
        add_unplaced(q, pod, !pod->was_stuck || pod->is_kept);
}

static void judge_rollout(struct question *q, const struct rollout *rollout)
{
    struct kube *kube = q->stage.kube;
    const struct change *change = rollout->change;
    for (size_t i = 0; i < rollout->created; i++)
        judge_pod(q, change->fresh.at[i]);
    /* If what it waits for cannot be judged, neither can the pods that follow. */
    const char *reason;
    const struct pod *blocker = rollout_blocker(rollout);
    bool counts = !blocker || !world_is_gated(blocker);
    if (blocker && counts && world_doubt(kube, blocker, &reason) == ALL_IS_UNSURE) {
        ask_note_doubts(kube, blocker, false);
        return;
    }
    if (rollout->created < change->fresh.count) {
        struct refusal refusal = {rollout_explain(kube, rollout)};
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
    must_push(&q->answer->stalled, text_finish(&text, kube->atoms));
}

static void judge_eviction(struct question *q, const struct eviction *eviction)
{
    struct kube *kube = q->stage.kube;
    const struct pod *pod = world_pod(kube, eviction->task),
                     *by = world_pod(kube, eviction->preemptor);
    struct evicted evicted = {pod, by, eviction->node, world_node_of(kube, pod)};
    const char *reason;
    bool comes_back = task_at(kube->cluster, eviction->task)->replaceable &&
                      !pod->object.terminating && !pod->stopped;
    bool is_sure =
        world_doubt(kube, by, &reason) < YES_IS_UNSURE &&
        (!comes_back || ask_note_doubts(kube, pod, evicted.moved_to != NO_NODE) < YES_IS_UNSURE);
    /* A victim with no controller is lost. That counts only against a proposal. */
    bool is_lost = comes_back || (kube->has_proposals && !pod->object.terminating && !pod->stopped);
    evicted.counts = evicted.moved_to == NO_NODE && is_lost && is_sure && !pod->was_stuck;
    must_push(&q->answer->evicted, evicted);
    if (!store_shows(&kube->store, KIND_DISRUPTION_BUDGET))
        kube_assume(kube,
                    atom_text(kube->atoms, "the dump holds no PodDisruptionBudgets, so victims "
                                           "are chosen without any"));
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

static void judge(struct question *q)
{
    struct kube *kube = q->stage.kube;
    struct answer *answer = q->answer;
    EACH_IN (i, &kube->pending)
        if (!kube->pending.at[i]->stopped)
            judge_pod(q, kube->pending.at[i]);
    EACH_IN (i, &q->rollouts)
        judge_rollout(q, &q->rollouts.at[i]);
    EACH_IN (i, &q->stage.plan.evictions)
        judge_eviction(q, &q->stage.plan.evictions.at[i]);
    note_groups_left_out(kube);
    bool no = false;
    EACH_IN (i, &answer->unplaced)
        no |= answer->unplaced.at[i].counts;
    EACH_IN (i, &answer->evicted)
        no |= answer->evicted.at[i].counts;
    answer->verdict = notes_verdict(&kube->notes, no);
}

static stow_status ask(struct question *q)
{
    struct kube *kube = q->stage.kube;
    if (kube->has_proposals) {
        if (kube->pending.count)
            TRY(mark_stuck_anyway(kube, q->stage.err));
        TRY(world_apply_proposals(kube, q->stage.err));
        TRY(reconcile_all(kube, &q->changes, q->stage.err));
    }
    batcher_start_afresh(batcher_of(kube));
    /* The transaction keeps the ids of stopped pods from being used again. */
    struct transaction all = transaction_begin(kube->cluster);
    stow_status status = run(q);
    if (status == STOW_OK)
        judge(q);
    return transaction_end(kube->cluster, all, status);
}

stow_status ask_place(struct kube *kube, struct answer *out, stow_error *err)
{
    *out = (struct answer){0};
    struct question q = {.stage = {kube, {&kube->share}, .err = err}, .answer = out};
    stow_status status = ask(&q);
    out->stopped = q.stage.stopped;
    EACH_IN (i, &q.rollouts)
        rollout_free(&q.rollouts.at[i]);
    vec_free(&q.rollouts);
    change_list_free(&q.changes);
    map_free(&q.refusals);
    plan_free(&q.stage.plan);
    return status;
}

stow_status ask_demand(struct kube *kube, stow_error *err)
{
    batcher_start_afresh(batcher_of(kube));
    struct stage stage = {kube, {&kube->share}, .err = err};
    return submit_pending(&stage);
}

void answer_free(struct answer *answer)
{
    vec_free(&answer->placed);
    vec_free(&answer->unplaced);
    vec_free(&answer->evicted);
    vec_free(&answer->stopped);
    vec_free(&answer->stalled);
}
