/* Judges each bind of the other scheduler as the watch shows it, and tries to place the pods that
 * it leaves pending. */
#include "kube/scheduler/shadow.h"

#include "base/output/log.h"
#include "kube/translate/message.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"

enum {
    /* Binds arrive in a different order from the one they were decided in, and each kind has its
     * own watch. So a bind counts as infeasible only if it stays so for this long. */
    SUSPECT_SECONDS = 3,
    PLACEABLE_SECONDS = 12, /* kube-scheduler backs off for at most 10 seconds */
    SUMMARY_SECONDS = 60,
};

static const double check_seconds = 0.05, slice_seconds = 0.005;

void shadow_open(struct shadow *shadow, struct informers *informers, struct scheduling_queue *queue)
{
    *shadow = (struct shadow){informers->cache.kube, informers, queue, .score_gaps.first_bound = 1,
                              .next_summary_at = queue->loop->now + SUMMARY_SECONDS};
}

static uint64_t findings(const struct shadow *shadow)
{
    return shadow->feasible + shadow->infeasible + shadow->unjudged + shadow->placeable;
}

static void summarise(struct shadow *shadow)
{
    const struct histogram *gaps = &shadow->score_gaps;
    shadow->findings_at_last_summary = findings(shadow);
    shadow->next_summary_at = shadow->queue->loop->now + SUMMARY_SECONDS;
    json_writer *json = log_begin(LEVEL_INFO, "shadow summary");
    if (!json)
        return;
    json_integer(json, "feasible", (int64_t)shadow->feasible);
    json_integer(json, "infeasible", (int64_t)shadow->infeasible);
    json_integer(json, "unjudged", (int64_t)(shadow->unjudged + shadow->suspects.count));
    json_integer(json, "placeable", (int64_t)shadow->placeable);
    json_integer(json, "on_best_node", (int64_t)shadow->on_best_node);
    json_real(json, "mean_score_gap", gaps->count ? gaps->sum / (double)gaps->count : 0);
    log_end(json);
}

void shadow_close(struct shadow *shadow)
{
    summarise(shadow);
    vec_free(&shadow->suspects);
}

void shadow_mark(const struct shadow *shadow)
{
    EACH_IN (i, &shadow->suspects) {
        atom_mark(shadow->suspects.at[i].key);
        atom_mark(shadow->suspects.at[i].uid);
    }
}

static void record_score_gap(struct shadow *shadow, const struct pod *pod,
                             const struct task_class *class, node_id chosen)
{
    struct scorecard card;
    must_succeed(scorecard_make(&card, shadow->kube->cluster, class));
    double highest = -INFINITY, own = 0;
    node_id best = chosen;
    for (size_t i = 0; i < card.node_count; i++) {
        double total = 0;
        for (size_t score = 0; score < class->score_count; score++)
            total += card.scores[score * card.node_count + i];
        own = card.nodes[i] == chosen ? total : own;
        best = total > highest ? card.nodes[i] : best;
        highest = fmax(highest, total);
    }
    scorecard_free(&card);
    shadow->on_best_node += own == highest;
    histogram_add(&shadow->score_gaps, highest - own);
    json_writer *json = log_begin(LEVEL_DEBUG, "feasible bind");
    if (!json)
        return;
    json_text(json, "pod", pod->object.key);
    json_text(json, "node", kube_node_name(shadow->kube, chosen));
    json_text(json, "best_node", kube_node_name(shadow->kube, own == highest ? chosen : best));
    json_real(json, "score_gap", highest - own);
    log_end(json);
}

/* Judges the bind of `pod`, which is still pending in the engine, to the named node. */
static void judge_bind(struct shadow *shadow, struct pod *pod, const char *node_name)
{
    struct cluster *cluster = shadow->kube->cluster;
    const char *doubt;
    live_cache_refresh(&shadow->informers->cache);
    live_cache_sync_pod(&shadow->informers->cache, pod);
    if (!shadow->informers->reflectors[KIND_POD].is_synced || !shadow->informers->is_synced ||
        pod_doubt(shadow->kube, pod, &doubt) == ALL_IS_UNSURE || pod->object.is_unreadable) {
        shadow->unjudged++;
        return;
    }
    node_id node = node_find(cluster, node_name);
    struct task_class *class = NULL;
    if (node != NO_NODE)
        must_succeed(task_class_of(cluster, pod->engine.task, &class));
    if (class && task_class_fits(cluster, class, node)) {
        shadow->feasible++;
        record_score_gap(shadow, pod, class, node);
    } else {
        must_push(&shadow->suspects, (struct suspect_bind){pod->object.key, pod->object.uid,
                                                           shadow->queue->loop->now});
    }
}

void shadow_pod_changes(struct shadow *shadow, struct pod *old, struct pod *fresh)
{
    if (old && fresh && old->live.is_ours && fresh->node)
        judge_bind(shadow, old, fresh->node);
    struct queued_pod *queued = scheduling_queue_pod_changes(shadow->queue, old, fresh);
    if (fresh && queued && fresh->live.held_node != fresh->nominated_node) {
        fresh->live.held_node = fresh->nominated_node;
        scheduling_queue_activate(shadow->queue, queued);
    }
}

/* Returns why a bound pod would not fit its node if it were the last to arrive, or NULL if it would
 * fit. */
static LIST(char) why_it_does_not_fit(struct kube *kube, const struct pod *pod)
{
    node_id node = pod_node_id(kube, pod);
    if (node == NO_NODE)
        return list_of_one(kube->atoms, atom_text(kube->atoms, "the node does not exist"));
    struct task_class *class;
    struct transaction trial = transaction_begin(kube->cluster);
    must_succeed(task_unbind(kube->cluster, pod->engine.task));
    must_succeed(task_class_of(kube->cluster, pod->engine.task, &class));
    LIST(char) reasons = message_reasons(kube, class, node);
    transaction_rollback(kube->cluster, trial);
    return reasons;
}

/* Returns the node for which a volume of this pending pod is being provisioned, or NO_NODE. */
static node_id selected_node_of(const struct kube *kube, const struct pod *pod)
{
    EACH (i, pod->live.dependencies) {
        const struct claim *claim = store_get(&kube->store, KIND_CLAIM, pod->live.dependencies[i]);
        if (claim && !claim->is_bound && claim->selected_node)
            return node_find(kube->cluster, claim->selected_node);
    }
    return NO_NODE;
}

/* Returns whether the pod fits once the pods that wait for provisioning are counted on their
 * selected nodes. The other scheduler counts them there, for minutes if need be. */
static bool fits_with_provisioning_pods(const struct shadow *shadow, const struct pod *pod)
{
    struct cluster *cluster = shadow->kube->cluster;
    struct transaction trial = transaction_begin(cluster);
    EACH_QUEUED_POD (queued, shadow->queue) {
        node_id node = selected_node_of(shadow->kube, queued->pod);
        if (node != NO_NODE)
            must_have_memory(task_bind(cluster, queued->pod->engine.task, node, NULL) !=
                             STOW_ENOMEM);
    }
    bool fits = !why_it_does_not_fit(shadow->kube, pod);
    transaction_rollback(cluster, trial);
    return fits;
}

/* Checks a suspect bind again. Returns whether it now has a final verdict. */
static bool recheck_suspect(struct shadow *shadow, const struct suspect_bind *suspect)
{
    struct pod *pod = store_get(&shadow->kube->store, KIND_POD, suspect->key);
    if (!pod || pod->object.uid != suspect->uid || pod->finished) {
        shadow->unjudged++;
        return true;
    }
    LIST(char) reasons = why_it_does_not_fit(shadow->kube, pod);
    if (!reasons || fits_with_provisioning_pods(shadow, pod)) {
        shadow->feasible++;
        return true;
    }
    if (shadow->queue->loop->now - suspect->seen_at < SUSPECT_SECONDS)
        return false;
    shadow->infeasible++;
    json_writer *json = log_begin(LEVEL_INFO, "infeasible bind");
    if (json) {
        json_text(json, "pod", pod->object.key);
        json_text(json, "node", pod->node);
        json_texts(json, "reasons", reasons, list_count(reasons));
        log_end(json);
    }
    return true;
}

static void recheck_suspects(struct shadow *shadow)
{
    struct loop *loop = shadow->queue->loop;
    if (!shadow->suspects.count || !loop_is_due(loop, shadow->next_check_at))
        return;
    size_t kept = 0;
    EACH_IN (i, &shadow->suspects)
        if (!recheck_suspect(shadow, &shadow->suspects.at[i]))
            shadow->suspects.at[kept++] = shadow->suspects.at[i];
    shadow->suspects.count = kept;
    shadow->next_check_at = loop_clock() + check_seconds;
    loop_wake_by(loop, shadow->next_check_at);
}

/* Tries a pending pod. The pod is reported once, if it fits in two tries PLACEABLE_SECONDS
 * apart. */
static void try_to_place(struct shadow *shadow, struct queued_pod *queued)
{
    struct pod *pod = queued->pod;
    double now = shadow->queue->loop->now;
    const char *doubt;
    node_id node;
    live_cache_sync_pod(&shadow->informers->cache, pod);
    if (queued->is_reported || pod->batch.role ||
        pod_doubt(shadow->kube, pod, &doubt) >= YES_IS_UNSURE) {
        scheduling_queue_take(shadow->queue, queued);
        if (pod->spec->device_claims) /* its claim may be late on another watch */
            scheduling_queue_await_claims(shadow->queue, queued);
        return;
    }
    must_succeed(choose_node(shadow->kube->cluster, pod->engine.task, &node));
    if (node == NO_NODE) {
        queued->step_began_at = 0;
        scheduling_queue_add_unschedulable(shadow->queue, queued);
    } else if (queued->step_began_at == 0 || now - queued->step_began_at < PLACEABLE_SECONDS) {
        queued->step_began_at = queued->step_began_at > 0 ? queued->step_began_at : now;
        scheduling_queue_back_off(shadow->queue, queued,
                                  queued->step_began_at + PLACEABLE_SECONDS - now + check_seconds);
    } else {
        shadow->placeable++;
        queued->is_reported = true;
        scheduling_queue_take(shadow->queue, queued);
        LOG(LEVEL_INFO, "a pending pod could be placed", "pod", pod->object.key, "node",
            kube_node_name(shadow->kube, node), "status",
            pod->unscheduled_condition ? pod->unscheduled_condition->message : NULL);
    }
}

void shadow_step(struct shadow *shadow)
{
    struct loop *loop = shadow->queue->loop;
    if (findings(shadow) != shadow->findings_at_last_summary &&
        loop_is_due(loop, shadow->next_summary_at))
        summarise(shadow);
    if (!shadow->informers->is_synced)
        return;
    recheck_suspects(shadow);
    scheduling_queue_step(shadow->queue);
    for (double until = loop_clock() + slice_seconds;
         scheduling_queue_peek(shadow->queue) && loop_clock() < until;)
        try_to_place(shadow, scheduling_queue_peek(shadow->queue));
    if (scheduling_queue_peek(shadow->queue))
        loop_wake_by(loop, 0);
}
