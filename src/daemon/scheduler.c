#include "daemon/scheduler.h"

#include "report/log.h"

enum {
    LONGEST_BACKOFF_SECONDS = 60,
    BUSY_BINDS = 8, /* with more in flight, chores would slow them down */
};

/* The longest that deciding keeps the loop from its sockets. */
static const double slice_seconds = 0.005;

void scheduler_open(struct scheduler *s, struct client *client, struct mirror *mirror,
                    struct queue *queue)
{
    *s = (struct scheduler){.kube = mirror->follower.kube,
                            .mirror = mirror,
                            .queue = queue,
                            .attempts =
                                must(calloc(list_count(queue->names) + 1, sizeof *s->attempts)),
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
    free((void *)s->attempts);
}

void scheduler_mark(const struct scheduler *s)
{
    events_mark(&s->events);
    evict_mark(s);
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
    struct ticket *ticket = queue_find(errand->scheduler->queue, errand->key);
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
    histogram_add(&s->pod_seconds, s->queue->loop->now - ticket->opened_at);
    events_add(&s->events, EVENT_SCHEDULED, pod, pod->spec->scheduler, pod->node);
    LOG(LEVEL_DEBUG, "bound", "pod", pod->object.key, "node", pod->node);
}

void scheduler_pod_changes(struct scheduler *s, struct pod *old, struct pod *fresh)
{
    if (old && fresh && old->is_assumed && old->node == fresh->node)
        note_bound(s, queue_find(s->queue, old->object.key), fresh);
    struct ticket *ticket = queue_pod_changes(s->queue, old, fresh);
    if (ticket && (ticket->complaint || ticket->lot))
        status_note(s, ticket);
}

void scheduler_fail(struct scheduler *s, struct ticket *ticket, const char *message)
{
    struct atoms *atoms = s->kube->atoms;
    /* Not "Unschedulable", which would make an autoscaler add nodes in vain. */
    const struct pod_condition *complaint =
        ATOM(atoms, 2, struct pod_condition, atom_text(atoms, "SchedulerError"), message);
    if (complaint != ticket->complaint)
        LOG(LEVEL_WARNING, "cannot schedule a pod", "pod", ticket->pod->object.key, "error",
            message);
    ticket->complaint = complaint;
    s->attempts[ticket->name][RESULT_ERROR]++;
    queue_start_over(s->queue, ticket, NULL);
    queue_rest(s->queue, ticket, backoff(4 + ++ticket->failures, LONGEST_BACKOFF_SECONDS));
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
        queue_rest(s->queue, ticket, backoff(++ticket->failures, 1));
    }
    return true;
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
    if (preempt_is_possible(cluster, pod->translation->spec))
        follow_refresh_budgets(follower);
    must_succeed(decide(cluster, pod->task, &s->decision));
    histogram_add(&s->algorithm_seconds, loop_clock() - began);

    if (s->decision.node != NO_NODE && !s->decision.victims.count) {
        queue_take(s->queue, ticket);
        ticket->complaint = NULL;
        follow_assume(follower, pod, s->decision.node);
        (task_at(cluster, pod->task)->grants ? claims_begin : bind_send)(s, ticket);
        return;
    }
    s->attempts[ticket->name][RESULT_UNSCHEDULABLE]++;
    if (s->decision.victims.count) {
        evict_for(s, ticket);
    } else {
        pod->held_node = NULL;
        follow_sync(follower, pod);
        queue_park(s->queue, ticket);
    }
    status_note(s, ticket);
}

static void take_turns(struct scheduler *s)
{
    double until = loop_clock() + slice_seconds;
    for (struct ticket *ticket;
         (ticket = queue_next(s->queue)) && channel_has_room(&s->writer.binds);) {
        if (ticket->duty == DUTY_FENCE)
            bind_fence(s, ticket);
        else if (s->is_stopping)
            queue_take(s->queue, ticket);
        else if (ticket->duty == DUTY_CLAIMS)
            claims_advance(s, ticket);
        else
            decide_on(s, ticket);
        if (loop_clock() > until) {
            loop_wake_by(s->queue->loop, 0);
            return;
        }
    }
}

/* What we had in mind counts for nothing after another has led, but for binds that may be open. */
static void take_over(struct scheduler *s)
{
    evict_cancel_all(s);
    EACH_TICKET (ticket, s->queue) {
        ticket->complaint = NULL;
        ticket->announced = ticket->pod->unscheduled;
        if (ticket->duty != DUTY_FENCE)
            queue_start_over(s->queue, ticket, ticket->pod->nominated_node);
    }
}

void scheduler_step(struct scheduler *s, const struct lead *lead)
{
    writer_step(&s->writer, lead->acts_until, lead->passes_at);
    bool was_leading = s->is_leading;
    s->is_leading = lead->state == LEAD_LEADING;
    if (s->is_leading && !was_leading)
        take_over(s);
    if (!s->is_leading || !s->mirror->is_current)
        return;
    queue_step(s->queue);
    if (!s->is_stopping)
        evict_step(s);
    take_turns(s);
    /* Autoscalers wait for conditions, so those never stop altogether. */
    bool is_busy = queue_next(s->queue) || s->writer.binds.in_flight > BUSY_BINDS;
    status_step(s, is_busy ? 1 : CHORE_WIDTH);
    if (!is_busy)
        events_send(&s->events);
    writer_step(&s->writer, lead->acts_until, lead->passes_at);
    queue_step(s->queue); /* for what this turn has changed */
    if (queue_next(s->queue) && channel_has_room(&s->writer.binds))
        loop_wake_by(s->queue->loop, 0);
}

bool scheduler_has_open_binds(const struct scheduler *s)
{
    EACH_TICKET (ticket, s->queue)
        if (ticket->duty == DUTY_FENCE)
            return true;
    return s->writer.binds.in_flight;
}

bool scheduler_has_chores(const struct scheduler *s)
{
    return s->events.count || s->writer.chores.in_flight;
}
