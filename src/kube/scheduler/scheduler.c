/* The scheduler's step. It takes pods from the active queue while a bind could be sent at once, so
 * that no decision goes stale, and fits the background writes around them. */
#include "kube/scheduler/scheduler.h"

#include "base/output/log.h"
#include "kube/scheduler/claim_writes.h"
#include "kube/translate/allocations.h"
#include "sched/queue/sjf.h"

enum {
    BUSY_BINDS = 8, /* with more binds in flight, background writes would slow them down */
};

/* The longest time that scheduling keeps the loop from its sockets. */
static const double slice_seconds = 0.005;

void scheduler_open(struct scheduler *s, struct client *client, struct informers *informers,
                    struct scheduling_queue *queue)
{
    *s = (struct scheduler){
        .kube = informers->cache.kube,
        .informers = informers,
        .queue = queue,
        .attempts = must(calloc(list_count(queue->scheduler_names) + 1, sizeof *s->attempts)),
        .cycle = {{&informers->cache.kube->queue_tree, .planned_nodes = &s->ahead.planned_nodes},
                  .defers_evictions = true},
        .algorithm_seconds.first_bound = 1e-6,
        .pod_seconds.first_bound = 1e-3,
        .victim_counts.first_bound = 1};
    writer_open(&s->writer, client);
    event_recorder_open(&s->recorder, &s->writer);
}

void scheduler_close(struct scheduler *s)
{
    writer_close(&s->writer);
    event_recorder_close(&s->recorder);
    claim_writes_close(s);
    evict_cancel_all(s);
    while (s->status_checks.count)
        heap_remove(heap_first(&s->status_checks));
    vec_free(&s->status_checks);
    vec_free(&s->evictions);
    map_free(&s->all_evictions);
    decision_free(&s->decision);
    scheduling_cycle_free(&s->cycle);
    map_free(&s->ahead.planned_nodes);
    map_free(&s->explained.result.fitting);
    pod_groups_close(s);
    free((void *)s->attempts);
}

void scheduler_mark(const struct scheduler *s)
{
    event_recorder_mark(&s->recorder);
    evict_mark(s);
    claim_writes_mark(s);
    pod_groups_mark(s);
    atom_mark(s->explained.result.refusal.message);
}

static void note_bound(struct scheduler *s, const struct queued_pod *queued, const struct pod *pod)
{
    s->attempts[queued->scheduler_index][RESULT_SCHEDULED]++;
    histogram_add(&s->pod_seconds, s->queue->loop->now - queued->queued_at);
    event_recorder_add(&s->recorder, EVENT_SCHEDULED, pod, pod->spec->scheduler, pod->node);
    LOG(LEVEL_DEBUG, "bound", "pod", pod->object.key, "node", pod->node);
}

void scheduler_pod_changes(struct scheduler *s, struct pod *old, struct pod *fresh)
{
    if (old && fresh && old->live.is_assumed && old->node == fresh->node)
        note_bound(s, scheduling_queue_find(s->queue, old->object.key), fresh);
    if (old && old->engine.task != NO_TASK && !old->live.is_being_evicted &&
        (!fresh || fresh->finished))
        must_succeed(sjf_note_end(&s->kube->queue_tree, old->engine.task));
    lost_members_note_change(s, old, fresh);
    struct queued_pod *queued = scheduling_queue_pod_changes(s->queue, old, fresh);
    if (queued && (queued->condition || queued->group))
        pod_status_check(s, queued);
    pod_groups_note_pod(s, fresh ? fresh : old);
}

/* Backs the pod off if it has a constraint that we cannot check. Returns whether it did. */
static bool reject_if_in_doubt(struct scheduler *s, struct queued_pod *queued)
{
    const char *reason;
    if (pod_doubt(s->kube, queued->pod, &reason) < YES_IS_UNSURE)
        return false;
    if (queued->failures) {
        pod_status_fail_attempt(
            s, queued,
            atom_format(s->kube->atoms, "stowplan cannot tell where this pod may run: %s", reason));
    } else { /* the first time, an object may just be late on another watch */
        scheduling_queue_reset(s->queue, queued, queued->pod->live.held_node);
        scheduling_queue_back_off(s->queue, queued, backoff(++queued->failures, 1));
    }
    return true;
}

/* Takes the pod from the active queue if its claims do not let it be tried. Returns whether it did.
 */
static bool hold_back_for_claims(struct scheduler *s, struct queued_pod *queued)
{
    if (!live_pod_has_claims(s->kube, queued->pod))
        return false;
    bool must_wait = false;
    const char *failure = pending_claims_check(s, queued->pod, &must_wait);
    if (failure) {
        pod_status_fail_attempt(s, queued, failure);
    } else if (must_wait) {
        scheduling_queue_reset(s->queue, queued, queued->pod->live.held_node);
        scheduling_queue_await_claims(s->queue, queued);
    }
    return failure || must_wait;
}

static void begin_binding(struct scheduler *s, struct queued_pod *queued)
{
    scheduling_queue_take(s->queue, queued);
    if (task_grants_of_kind(s->kube->cluster, queued->pod->engine.task, false))
        bind_volumes_begin(s, queued);
    else
        bind_devices_begin(s, queued);
}

/* Binds a pod that a batch cycle placed. A cycle places a whole gang at once, so a member may have
 * waited long for its bind, and its node is checked again. */
static void resume_binding(struct scheduler *s, struct queued_pod *queued)
{
    task_id task = queued->pod->engine.task;
    if (task == NO_TASK || !task_still_fits(s->kube->cluster, task))
        scheduling_queue_reset(s->queue, queued, NULL);
    else if (queued->step == STEP_AWAIT_AGENT)
        bind_send(s, queued);
    else
        begin_binding(s, queued);
}

/* Logs a decision with the pods' resourceVersion, which shows what the decision was based on. */
static void log_choice(const struct scheduler *s, const struct pod *pod)
{
    json_writer *json = log_begin(LEVEL_DEBUG, "chose a node");
    if (!json)
        return;
    json_text(json, "pod", pod->object.key);
    json_text(json, "node", pod->node);
    json_integer(json, "pods_version", (int64_t)s->informers->reflectors[KIND_POD].version);
    log_end(json);
}

static void schedule_pod(struct scheduler *s, struct queued_pod *queued)
{
    struct live_cache *cache = &s->informers->cache;
    struct cluster *cluster = s->kube->cluster;
    struct pod *pod = queued->pod;
    double began = loop_clock();
    live_cache_sync_pod(cache, pod);
    if (hold_back_for_claims(s, queued) || reject_if_in_doubt(s, queued) ||
        bind_cards_hold_back_for_quota(s, queued))
        return;
    if (batch_cycle_handles(s, queued)) {
        batch_cycle_enqueue(s, queued);
        return;
    }
    if (preempt_is_possible(cluster, pod->engine.translation->spec))
        live_cache_refresh_pdbs(cache);
    must_succeed(choose_node_or_preempt(cluster, pod->engine.task, &s->decision));
    histogram_add(&s->algorithm_seconds, loop_clock() - began);

    if (s->decision.node != NO_NODE && !s->decision.victims.count) {
        queued->condition = NULL;
        live_cache_assume(cache, pod, s->decision.node);
        log_choice(s, pod);
        begin_binding(s, queued);
        return;
    }
    if (live_cache_awaits_deallocation(cache, pod)) {
        scheduling_queue_back_off(s->queue, queued, DEALLOCATION_POLL_SECONDS);
        return;
    }
    s->attempts[queued->scheduler_index][RESULT_UNSCHEDULABLE]++;
    if (s->decision.victims.count) {
        evict_for_preemptor(s, queued);
    } else {
        live_cache_nominate(cache, pod, NULL);
        scheduling_queue_add_unschedulable(s->queue, queued);
    }
    pod_status_check(s, queued);
}

/* Runs the next step of the first active pod, or one batch cycle. Returns whether there was any
 * work. */
static bool run_next_step(struct scheduler *s)
{
    struct queued_pod *queued = scheduling_queue_peek(s->queue);
    bool is_plain_pod = queued && queued->step == STEP_SCHEDULE && !batch_cycle_handles(s, queued);
    if ((!queued || is_plain_pod) && !s->is_stopping && batch_cycle_run(s, queued))
        return true;
    if (!queued)
        return false;
    if (queued->step == STEP_CONFIRM_BIND)
        bind_fence(s, queued);
    else if (queued->step == STEP_BIND || /* even when stopping, to complete its gang */
             (queued->step == STEP_AWAIT_AGENT && !s->is_stopping))
        resume_binding(s, queued);
    else if (queued->step == STEP_BIND_DEVICES)
        bind_devices_advance(s, queued);
    else if (s->is_stopping)
        scheduling_queue_take(s->queue, queued);
    else if (queued->step == STEP_BIND_VOLUMES)
        bind_volumes_advance(s, queued);
    else
        schedule_pod(s, queued);
    return true;
}

static void run_time_slice(struct scheduler *s)
{
    double until = loop_clock() + slice_seconds;
    while (channel_has_free_slot(&s->writer.binds) && run_next_step(s)) {
        if (loop_clock() > until) {
            loop_wake_by(s->queue->loop, 0);
            return;
        }
    }
}

/* Discards our earlier decisions, since another replica may have led in the meantime. Binds whose
 * outcome is unknown are kept. */
static void begin_leading(struct scheduler *s)
{
    const struct stored_kind *kinds = s->kube->store.kinds;
    if (kinds[KIND_RESOURCE_SLICE].by_key.count || kinds[KIND_RESOURCE_CLAIM].by_key.count)
        s->claims_state = CLAIMS_MUST_BE_LISTED;
    evict_cancel_all(s);
    share_keeper_begin_leading(&s->share_keeper);
    EACH_QUEUED_POD (queued, s->queue) {
        queued->condition = NULL;
        queued->event_condition = queued->pod->unscheduled_condition;
        if (queued->step != STEP_CONFIRM_BIND)
            scheduling_queue_reset(s->queue, queued, queued->pod->nominated_node);
    }
}

/* Returns whether the claims have been listed since this replica began to lead. A watch could not
 * show that it has all the allocations of the last leader. */
static bool has_read_claims(struct scheduler *s)
{
    struct reflector *claims = &s->informers->reflectors[KIND_RESOURCE_CLAIM];
    if (s->claims_state == CLAIMS_MUST_BE_LISTED && claims->state != REFLECTOR_LISTING) {
        reflector_relist(claims);
        s->claims_state = CLAIMS_ARE_BEING_LISTED;
        loop_wake_by(s->queue->loop, 0);
    }
    if (s->claims_state == CLAIMS_ARE_BEING_LISTED && claims->is_synced)
        s->claims_state = CLAIMS_ARE_READ;
    return s->claims_state == CLAIMS_ARE_READ;
}

void scheduler_step(struct scheduler *s, const struct leader_election *election)
{
    writer_step(&s->writer, election->send_until, election->takeover_at);
    claim_writes_settle(s);
    pod_groups_free_ended(s);
    bool was_leading = s->is_leading;
    s->is_leading = election->state == LEADER_LEADING;
    if (s->is_leading && !was_leading)
        begin_leading(s);
    if (s->informers->is_synced)
        share_keeper_sample(&s->share_keeper);
    if (s->informers->is_synced && !s->is_leading)
        lost_members_step_standby(s);
    if (!s->is_leading || !has_read_claims(s) || !s->informers->is_synced ||
        !share_keeper_step(&s->share_keeper, s->is_stopping))
        return;
    claim_writes_step(s);
    scheduling_queue_step(s->queue);
    if (!s->is_stopping)
        evict_step(s);
    run_time_slice(s);
    /* Autoscalers wait for pod conditions, so status writes slow down but never stop. */
    bool is_busy = scheduling_queue_peek(s->queue) || s->writer.binds.in_flight > BUSY_BINDS;
    pod_status_step(s, is_busy ? 1 : BACKGROUND_SLOTS);
    pod_groups_step(s, is_busy ? 1 : BACKGROUND_SLOTS);
    queue_status_step(s, is_busy ? 1 : BACKGROUND_SLOTS);
    if (!is_busy)
        event_recorder_send(&s->recorder);
    writer_step(&s->writer, election->send_until, election->takeover_at);
    claim_writes_settle(s);
    scheduling_queue_step(s->queue); /* to act on what this step has changed */
    if (scheduling_queue_peek(s->queue) && channel_has_free_slot(&s->writer.binds))
        loop_wake_by(s->queue->loop, 0);
}

bool scheduler_has_unconfirmed_binds(const struct scheduler *s)
{
    EACH_QUEUED_POD (queued, s->queue)
        if (queued->step == STEP_CONFIRM_BIND || queued->step == STEP_BIND ||
            (queued->step == STEP_BIND_DEVICES && queued->device_wait == WAITS_FOR_WRITES))
            return true;
    return s->writer.binds.in_flight || s->claim_writes.count;
}

bool scheduler_has_background_writes(const struct scheduler *s)
{
    return s->recorder.count || s->writer.background.in_flight;
}
