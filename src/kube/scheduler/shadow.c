#include "kube/scheduler/shadow.h"

#include "base/output/log.h"
#include "kube/translate/message.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "sched/engine/verdict.h"

enum {
    /* Binds land in another order than they were decided in, and other kinds have their own
     * watches. So a bind is infeasible only if it stays so for this long. */
    SUSPECT_SECONDS = 3,
    PATIENCE_SECONDS = 12, /* kube-scheduler's longest back-off is 10 */
    SUMMARY_SECONDS = 60,
};

static const double look_seconds = 0.05, slice_seconds = 0.005;

void shadow_open(struct shadow *shadow, struct mirror *mirror, struct backlog *backlog)
{
    *shadow = (struct shadow){mirror->follower.kube, mirror, backlog, .score_gaps.least = 1,
                              .next_summary_at = backlog->loop->now + SUMMARY_SECONDS};
}

static uint64_t findings(const struct shadow *shadow)
{
    return shadow->feasible + shadow->infeasible + shadow->unjudged + shadow->placeable;
}

static void summarise(struct shadow *shadow)
{
    const struct histogram *gaps = &shadow->score_gaps;
    shadow->summarised = findings(shadow);
    shadow->next_summary_at = shadow->backlog->loop->now + SUMMARY_SECONDS;
    json_writer *json = log_begin(LEVEL_INFO, "shadow summary");
    if (!json)
        return;
    json_integer(json, "feasible", (int64_t)shadow->feasible);
    json_integer(json, "infeasible", (int64_t)shadow->infeasible);
    json_integer(json, "unjudged", (int64_t)(shadow->unjudged + shadow->suspects.count));
    json_integer(json, "placeable", (int64_t)shadow->placeable);
    json_integer(json, "on_best_node", (int64_t)shadow->best);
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

static void note_gap(struct shadow *shadow, const struct pod *pod, const struct shape *shape,
                     node_id chosen)
{
    struct scorecard card;
    must_succeed(scorecard_make(&card, shadow->kube->cluster, shape));
    double highest = -INFINITY, own = 0;
    node_id best = chosen;
    for (size_t i = 0; i < card.node_count; i++) {
        double total = 0;
        for (size_t score = 0; score < shape->score_count; score++)
            total += card.scores[score * card.node_count + i];
        own = card.nodes[i] == chosen ? total : own;
        best = total > highest ? card.nodes[i] : best;
        highest = fmax(highest, total);
    }
    scorecard_free(&card);
    shadow->best += own == highest;
    histogram_add(&shadow->score_gaps, highest - own);
    json_writer *json = log_begin(LEVEL_DEBUG, "feasible bind");
    if (!json)
        return;
    json_text(json, "pod", pod->object.key);
    json_text(json, "node", world_node_name(shadow->kube, chosen));
    json_text(json, "best_node", world_node_name(shadow->kube, own == highest ? chosen : best));
    json_real(json, "score_gap", highest - own);
    log_end(json);
}

/* `pod` is still pending in the engine. */
static void judge(struct shadow *shadow, struct pod *pod, const char *node_name)
{
    struct cluster *cluster = shadow->kube->cluster;
    const char *doubt;
    follow_refresh(&shadow->mirror->follower);
    follow_sync(&shadow->mirror->follower, pod);
    if (!shadow->mirror->feeds[KIND_POD].is_current || !shadow->mirror->is_current ||
        world_doubt(shadow->kube, pod, &doubt) == ALL_IS_UNSURE || pod->object.is_unreadable) {
        shadow->unjudged++;
        return;
    }
    node_id node = node_find(cluster, node_name);
    struct shape *shape = NULL;
    if (node != NO_NODE)
        must_succeed(shape_of(cluster, pod->task, &shape));
    if (shape && shape_fits(cluster, shape, node)) {
        shadow->feasible++;
        note_gap(shadow, pod, shape, node);
    } else {
        must_push(&shadow->suspects,
                  (struct suspect){pod->object.key, pod->object.uid, shadow->backlog->loop->now});
    }
}

void shadow_pod_changes(struct shadow *shadow, struct pod *old, struct pod *fresh)
{
    if (old && fresh && old->is_waiting && fresh->node)
        judge(shadow, old, fresh->node);
    struct ticket *ticket = backlog_pod_changes(shadow->backlog, old, fresh);
    if (fresh && ticket && fresh->held_node != fresh->nominated_node) {
        fresh->held_node = fresh->nominated_node;
        backlog_wake(shadow->backlog, ticket);
    }
}

/* Why a bound pod would not fit its node, were it the last to come; NULL if it would. */
static LIST(char) objections_to(struct kube *kube, const struct pod *pod)
{
    node_id node = world_node_of(kube, pod);
    if (node == NO_NODE)
        return list_of_one(kube->atoms, atom_text(kube->atoms, "the node does not exist"));
    struct shape *shape;
    struct transaction trial = transaction_begin(kube->cluster);
    must_succeed(task_unbind(kube->cluster, pod->task));
    must_succeed(shape_of(kube->cluster, pod->task, &shape));
    LIST(char) reasons = message_reasons(kube, shape, node);
    transaction_rollback(kube->cluster, trial);
    return reasons;
}

/* The node for which a volume of this waiting pod is being made, or NO_NODE. */
static node_id promised_node(const struct kube *kube, const struct pod *pod)
{
    EACH (i, pod->reads) {
        const struct claim *claim = store_get(&kube->store, KIND_CLAIM, pod->reads[i]);
        if (claim && !claim->is_bound && claim->selected_node)
            return node_find(kube->cluster, claim->selected_node);
    }
    return NO_NODE;
}

/* The other scheduler counts such pods on those nodes, for minutes if need be. */
static bool fits_beside_promised(const struct shadow *shadow, const struct pod *pod)
{
    struct cluster *cluster = shadow->kube->cluster;
    struct transaction trial = transaction_begin(cluster);
    EACH_TICKET (ticket, shadow->backlog) {
        node_id node = promised_node(shadow->kube, ticket->pod);
        if (node != NO_NODE)
            must_hold(task_bind(cluster, ticket->pod->task, node, NULL) != STOW_ENOMEM);
    }
    bool fits = !objections_to(shadow->kube, pod);
    transaction_rollback(cluster, trial);
    return fits;
}

/* Returns whether its case is closed. */
static bool look_at(struct shadow *shadow, const struct suspect *suspect)
{
    struct pod *pod = store_get(&shadow->kube->store, KIND_POD, suspect->key);
    if (!pod || pod->object.uid != suspect->uid || pod->finished) {
        shadow->unjudged++;
        return true;
    }
    LIST(char) reasons = objections_to(shadow->kube, pod);
    if (!reasons || fits_beside_promised(shadow, pod)) {
        shadow->feasible++;
        return true;
    }
    if (shadow->backlog->loop->now - suspect->seen_at < SUSPECT_SECONDS)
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

static void look_at_suspects(struct shadow *shadow)
{
    struct loop *loop = shadow->backlog->loop;
    if (!shadow->suspects.count || !loop_is_due(loop, shadow->next_look_at))
        return;
    size_t kept = 0;
    EACH_IN (i, &shadow->suspects)
        if (!look_at(shadow, &shadow->suspects.at[i]))
            shadow->suspects.at[kept++] = shadow->suspects.at[i];
    shadow->suspects.count = kept;
    shadow->next_look_at = loop_clock() + look_seconds;
    loop_wake_by(loop, shadow->next_look_at);
}

/* A pod is reported once, when it fits at two looks with our patience between them. */
static void try_to_place(struct shadow *shadow, struct ticket *ticket)
{
    struct pod *pod = ticket->pod;
    double now = shadow->backlog->loop->now;
    const char *doubt;
    node_id node;
    follow_sync(&shadow->mirror->follower, pod);
    if (ticket->is_reported || pod->enrolment.role ||
        world_doubt(shadow->kube, pod, &doubt) >= YES_IS_UNSURE) {
        backlog_take(shadow->backlog, ticket);
        return;
    }
    must_succeed(choose_node(shadow->kube->cluster, pod->task, &node));
    if (node == NO_NODE) {
        ticket->duty_began_at = 0;
        backlog_park(shadow->backlog, ticket);
    } else if (ticket->duty_began_at == 0 || now - ticket->duty_began_at < PATIENCE_SECONDS) {
        ticket->duty_began_at = ticket->duty_began_at > 0 ? ticket->duty_began_at : now;
        backlog_rest(shadow->backlog, ticket,
                     ticket->duty_began_at + PATIENCE_SECONDS - now + look_seconds);
    } else {
        shadow->placeable++;
        ticket->is_reported = true;
        backlog_take(shadow->backlog, ticket);
        LOG(LEVEL_INFO, "a pending pod could be placed", "pod", pod->object.key, "node",
            world_node_name(shadow->kube, node), "status",
            pod->unscheduled ? pod->unscheduled->message : NULL);
    }
}

void shadow_step(struct shadow *shadow)
{
    struct loop *loop = shadow->backlog->loop;
    if (findings(shadow) != shadow->summarised && loop_is_due(loop, shadow->next_summary_at))
        summarise(shadow);
    if (!shadow->mirror->is_current)
        return;
    look_at_suspects(shadow);
    backlog_step(shadow->backlog);
    for (double until = loop_clock() + slice_seconds;
         backlog_next(shadow->backlog) && loop_clock() < until;)
        try_to_place(shadow, backlog_next(shadow->backlog));
    if (backlog_next(shadow->backlog))
        loop_wake_by(loop, 0);
}
