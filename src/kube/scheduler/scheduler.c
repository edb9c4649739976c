#include "kube/scheduler/scheduler.h"

#include "base/output/log.h"
#include "sched/engine/transaction.h"
#include "sched/engine/verdict.h"
#include "sched/queue/brevity.h"

enum {
    LONGEST_BACKOFF_SECONDS = 60,
    BUSY_BINDS = 8, /* with more in flight, chores would slow them down */
};

/* The longest that deciding keeps the loop from its sockets. */
static const double slice_seconds = 0.005;

void scheduler_open(struct scheduler *s, struct client *client, struct mirror *mirror,
                    struct backlog *backlog)
{
    *s = (struct scheduler){.kube = mirror->follower.kube,
                            .mirror = mirror,
                            .backlog = backlog,
                            .attempts =
                                must(calloc(list_count(backlog->names) + 1, sizeof *s->attempts)),
                            .turn = {{&mirror->follower.kube->share}, .defers = true},
                            .algorithm_seconds.least = 1e-6,
                            .pod_seconds.least = 1e-3,
                            .victim_counts.least = 1};
    writer_open(&s->writer, client);
    events_open(&s->events, &s->writer);
}

void scheduler_close(struct scheduler *s)
{
    writer_close(&s->writer);
    events_close(&s->events);
    evict_cancel_all(s);
    while (s->untold.count)
        heap_remove(heap_first(&s->untold));
    vec_free(&s->untold);
    vec_free(&s->evictions);
    map_free(&s->victims);
    decision_free(&s->decision);
    turn_free(&s->turn);
    map_free(&s->explained.is.fitting);
    groups_close(s);
    free((void *)s->attempts);
}

void scheduler_mark(const struct scheduler *s)
{
    events_mark(&s->events);
    evict_mark(s);
    groups_mark_records(s);
    atom_mark(s->explained.is.refusal.message);
}

/* Its key is only compared, so it need not outlive a collection. */
struct errand {
    struct scheduler *scheduler;
    const char *key;
    uint64_t epoch;
    ticket_reply *on_reply;
};

static void on_errand_reply(void *context, const struct reply *reply)
{
    struct errand *errand = context;
    struct ticket *ticket = backlog_find(errand->scheduler->backlog, errand->key);
    if (ticket && ticket->epoch == errand->epoch)
        errand->on_reply(errand->scheduler, ticket, reply);
    free(errand);
}

void scheduler_send(struct scheduler *s, const struct ticket *ticket, json_writer *body,
                    struct write write, ticket_reply *on_reply)
{
    struct errand *errand = must(malloc(sizeof *errand));
    *errand = (struct errand){s, ticket->pod->object.key, ticket->epoch, on_reply};
    write.on_reply = on_errand_reply;
    write.context = errand;
    writer_send(&s->writer, body, write);
}

static void note_bound(struct scheduler *s, const struct ticket *ticket, const struct pod *pod)
{
    s->attempts[ticket->name][RESULT_SCHEDULED]++;
    histogram_add(&s->pod_seconds, s->backlog->loop->now - ticket->opened_at);
    events_add(&s->events, EVENT_SCHEDULED, pod, pod->spec->scheduler, pod->node);
    LOG(LEVEL_DEBUG, "bound", "pod", pod->object.key, "node", pod->node);
}

void scheduler_pod_changes(struct scheduler *s, struct pod *old, struct pod *fresh)
{
    if (old && fresh && old->is_assumed && old->node == fresh->node)
        note_bound(s, backlog_find(s->backlog, old->object.key), fresh);
    if (old && old->task != NO_TASK && !old->is_told_to_leave && (!fresh || fresh->finished))
        must_succeed(brevity_note_end(&s->kube->share, old->task));
    struct ticket *ticket = backlog_pod_changes(s->backlog, old, fresh);
    if (ticket && (ticket->complaint || ticket->lot))
        status_note(s, ticket);
    groups_note_pod(s, fresh ? fresh : old);
}

void scheduler_fail(struct scheduler *s, struct ticket *ticket, const char *message)
{
    struct atoms *atoms = s->kube->atoms;
    /* Not "Unschedulable", which would make an autoscaler add nodes in vain. */
    const struct pod_condition *complaint =
        ATOM(atoms, struct pod_condition, atom_text(atoms, "SchedulerError"), message);
    if (complaint != ticket->complaint)
        LOG(LEVEL_WARNING, "cannot schedule a pod", "pod", ticket->pod->object.key, "error",
            message);
    ticket->complaint = complaint;
    s->attempts[ticket->name][RESULT_ERROR]++;
    /* Its gang has been given that room, and may be bound already. */
    const struct role *role = ticket->pod->task == NO_TASK ? NULL : ticket->pod->enrolment.role;
    bool keeps_node = role && role->job->staying > 1 && job_is_gang(role->job);
    backlog_start_over(s->backlog, ticket, keeps_node ? ticket->pod->node : NULL);
    backlog_rest(s->backlog, ticket, backoff(4 + ++ticket->failures, LONGEST_BACKOFF_SECONDS));
    status_note(s, ticket);
}

/* Returns whether the pod has a rule that we cannot check. */
static bool refuse_in_doubt(struct scheduler *s, struct ticket *ticket)
{
    const char *reason;
    if (world_doubt(s->kube, ticket->pod, &reason) < YES_IS_UNSURE)
        return false;
    if (ticket->failures) {
        scheduler_fail(
            s, ticket,
            atom_format(s->kube->atoms, "stowplan cannot tell where this pod may run: %s", reason));
    } else { /* the doubt may be only an object that is late on another watch */
        backlog_start_over(s->backlog, ticket, ticket->pod->held_node);
        backlog_rest(s->backlog, ticket, backoff(++ticket->failures, 1));
    }
    return true;
}

static void begin_binding(struct scheduler *s, struct ticket *ticket)
{
    backlog_take(s->backlog, ticket);
    (task_at(s->kube->cluster, ticket->pod->task)->grants ? claims_begin : bind_send)(s, ticket);
}

/* Rules that count across nodes are left out: they held in the order in which its gang was placed,
 * and need not hold for each member as the last. */
static bool still_fits(struct cluster *cluster, task_id task)
{
    node_id node = task_at(cluster, task)->node;
    struct shape *shape;
    struct transaction trial = transaction_begin(cluster);
    must_succeed(task_unbind(cluster, task));
    must_succeed(shape_of(cluster, task, &shape));
    bool fits = true;
    EACH_OF (const struct filter, f, shape->filters, shape->filter_count)
        fits = fits && (f->relative || !verdict_refuses(cluster, f, node));
    transaction_rollback(cluster, trial);
    return fits;
}

/* A turn places a whole gang at once, and a member's bind may then wait for a long time. */
static void resume_binding(struct scheduler *s, struct ticket *ticket)
{
    task_id task = ticket->pod->task;
    if (task == NO_TASK || !still_fits(s->kube->cluster, task))
        backlog_start_over(s->backlog, ticket, NULL);
    else
        begin_binding(s, ticket);
}

/* With the cluster's history, these lines show what each decision saw. */
static void log_choice(const struct scheduler *s, const struct pod *pod)
{
    json_writer *json = log_begin(LEVEL_DEBUG, "chose a node");
    if (!json)
        return;
    json_text(json, "pod", pod->object.key);
    json_text(json, "node", pod->node);
    json_integer(json, "pods_version", (int64_t)s->mirror->feeds[KIND_POD].version);
    log_end(json);
}

static void decide_on(struct scheduler *s, struct ticket *ticket)
{
    struct follower *follower = &s->mirror->follower;
    struct cluster *cluster = s->kube->cluster;
    struct pod *pod = ticket->pod;
    double began = loop_clock();
    follow_sync(follower, pod);
    if (refuse_in_doubt(s, ticket))
        return;
    if (turns_concern(s, ticket)) {
        turns_join(s, ticket);
        return;
    }
    if (preempt_is_possible(cluster, pod->translation->spec))
        follow_refresh_budgets(follower);
    must_succeed(decide(cluster, pod->task, &s->decision));
    histogram_add(&s->algorithm_seconds, loop_clock() - began);

    if (s->decision.node != NO_NODE && !s->decision.victims.count) {
        ticket->complaint = NULL;
        follow_assume(follower, pod, s->decision.node);
        log_choice(s, pod);
        begin_binding(s, ticket);
        return;
    }
    s->attempts[ticket->name][RESULT_UNSCHEDULABLE]++;
    if (s->decision.victims.count) {
        evict_for(s, ticket);
    } else {
        follow_hold(follower, pod, NULL);
        backlog_park(s->backlog, ticket);
    }
    status_note(s, ticket);
}

/* Returns whether there was anything to do. */
static bool take_one_turn(struct scheduler *s)
{
    struct ticket *ticket = backlog_next(s->backlog);
    bool is_rival = ticket && ticket->duty == DUTY_DECIDE && !turns_concern(s, ticket);
    if ((!ticket || is_rival) && !s->is_stopping && turns_take(s, ticket))
        return true;
    if (!ticket)
        return false;
    if (ticket->duty == DUTY_FENCE)
        bind_fence(s, ticket);
    else if (ticket->duty == DUTY_BIND) /* even when stopping, or its gang would be half bound */
        resume_binding(s, ticket);
    else if (s->is_stopping)
        backlog_take(s->backlog, ticket);
    else if (ticket->duty == DUTY_CLAIMS)
        claims_advance(s, ticket);
    else
        decide_on(s, ticket);
    return true;
}

static void take_turns(struct scheduler *s)
{
    double until = loop_clock() + slice_seconds;
    while (channel_has_room(&s->writer.binds) && take_one_turn(s)) {
        if (loop_clock() > until) {
            loop_wake_by(s->backlog->loop, 0);
            return;
        }
    }
}

/* What we had in mind counts for nothing after another has led, but for binds that may be open. */
static void take_over(struct scheduler *s)
{
    evict_cancel_all(s);
    EACH_TICKET (ticket, s->backlog) {
        ticket->complaint = NULL;
        ticket->announced = ticket->pod->unscheduled;
        if (ticket->duty != DUTY_FENCE)
            backlog_start_over(s->backlog, ticket, ticket->pod->nominated_node);
    }
}

void scheduler_step(struct scheduler *s, const struct lead *lead)
{
    writer_step(&s->writer, lead->acts_until, lead->passes_at);
    groups_sweep(s);
    bool was_leading = s->is_leading;
    s->is_leading = lead->state == LEAD_LEADING;
    if (s->is_leading && !was_leading)
        take_over(s);
    if (!s->is_leading || !s->mirror->is_current)
        return;
    backlog_step(s->backlog);
    if (!s->is_stopping)
        evict_step(s);
    take_turns(s);
    /* Autoscalers wait for conditions, so those never stop altogether. */
    bool is_busy = backlog_next(s->backlog) || s->writer.binds.in_flight > BUSY_BINDS;
    status_step(s, is_busy ? 1 : CHORE_WIDTH);
    groups_step(s, is_busy ? 1 : CHORE_WIDTH);
    queues_step(s, is_busy ? 1 : CHORE_WIDTH);
    if (!is_busy)
        events_send(&s->events);
    writer_step(&s->writer, lead->acts_until, lead->passes_at);
    backlog_step(s->backlog); /* for what this turn has changed */
    if (backlog_next(s->backlog) && channel_has_room(&s->writer.binds))
        loop_wake_by(s->backlog->loop, 0);
}

bool scheduler_has_open_binds(const struct scheduler *s)
{
    EACH_TICKET (ticket, s->backlog)
        if (ticket->duty == DUTY_FENCE || ticket->duty == DUTY_BIND)
            return true;
    return s->writer.binds.in_flight;
}

bool scheduler_has_chores(const struct scheduler *s)
{
    return s->events.count || s->writer.chores.in_flight;
}
