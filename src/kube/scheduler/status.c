/* A waiting pod's status. Nothing is queued but the ticket: what to say is worked out when its
 * turn comes, and compared with what the watch last showed. So changes coalesce, and a write that
 * fails, or is undone, is made again. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/agenda.h"
#include "kube/scheduler/scheduler.h"

enum {
    REPLY_SECONDS = 60, /* longer than any request lives */
    WATCH_SECONDS = 5,
    LONGEST_BACKOFF_SECONDS = 60,
    LEAST_SWEEP_SECONDS = 10,
};

/* A change in the cluster can outdate every message. They are rewritten at this pace at most. */
static const double sweep_seconds_per_pod = 0.03;
static const double slice_seconds = 0.002;

static void look_again_in(struct scheduler *s, struct ticket *ticket, double seconds)
{
    agenda_put(&s->untold, &ticket->telling, s->backlog->loop->now + seconds, ticket->order);
}

void status_note(struct scheduler *s, struct ticket *ticket)
{
    if (!ticket->telling.heap || (double)ticket->telling.rank > s->backlog->loop->now * 1e6)
        look_again_in(s, ticket, 0);
}

void status_note_in(struct scheduler *s, struct ticket *ticket, double seconds)
{
    if (!ticket->telling.heap)
        look_again_in(s, ticket, seconds);
}

json_writer *status_patch(struct scheduler *s, const struct pod *pod,
                          const struct pod_condition *condition, const char *nominated_node)
{
    json_writer *json = writer_begin(&s->writer, &pod->object, "/status");
    json_open_map(json, "metadata");
    write_version(json, &pod->object); /* or it could land on a pod that is bound by then */
    json_close_map(json);
    json_open_map(json, "status");
    if (nominated_node != pod->nominated_node)
        json_text(json, "nominatedNodeName", nominated_node);
    if (condition && text_is(condition->reason, REASON_TIMED_OUT)) {
        json_text(json, "phase", "Failed");
        json_text(json, "reason", condition->reason);
        json_text(json, "message", condition->message);
    }
    if (condition) {
        json_open_list(json, "conditions");
        json_open_map(json, NULL);
        json_text(json, "type", "PodScheduled");
        json_text(json, "status", "False");
        json_text(json, "reason", condition->reason);
        json_text(json, "message", condition->message);
        json_integer(json, "observedGeneration", pod->generation);
        if (!pod->unscheduled || text_is(pod->unscheduled->reason, "SchedulingGated"))
            json_text(json, "lastTransitionTime", time_format(time_micros()).text);
        json_close_map(json);
        json_close_list(json);
    }
    json_close_map(json);
    return json;
}

static void on_reply(struct scheduler *s, struct ticket *ticket, const struct reply *reply)
{
    bool is_settled = reply->status / 100 == 2 || reply->status == 409 || reply->status == 404;
    if (!is_settled)
        LOG(LEVEL_WARNING, "cannot write a pod's status", "pod", ticket->pod->object.key, "error",
            reply_describe(reply).text);
    ticket->telling_failures = is_settled ? 0 : ticket->telling_failures + 1;
    look_again_in(s, ticket,
                  is_settled ? WATCH_SECONDS
                             : fmax(reply->pause, backoff(ticket->telling_failures + 2,
                                                          LONGEST_BACKOFF_SECONDS)));
}

/* The version that our own write makes is no reason to work the message out again. */
static bool has_arrived(const struct ticket *ticket)
{
    return ticket->is_telling && ticket->complaint == ticket->pod->unscheduled &&
           ticket->pod->held_node == ticket->pod->nominated_node;
}

static void tell(struct scheduler *s, struct ticket *ticket)
{
    const struct pod *pod = ticket->pod;
    bool is_done = pod->is_assumed || has_arrived(ticket);
    heap_remove(&ticket->telling);
    ticket->is_telling = false;
    if (is_done)
        return;
    if (ticket->lot || pod->is_in_line)
        ticket->complaint =
            ticket->lot ? backlog_explain(s->backlog, ticket) : turns_explain(s, ticket);
    if ((ticket->lot || pod->is_in_line) && !ticket->complaint) {
        look_again_in(s, ticket, 1);
        return;
    }
    const struct pod_condition *complaint = ticket->complaint;
    if (!complaint || (complaint == pod->unscheduled && pod->held_node == pod->nominated_node))
        return;
    if (complaint != ticket->announced)
        events_add(&s->events, EVENT_FAILED, pod, pod->spec->scheduler, complaint->message);
    groups_note_pod(s, pod);
    ticket->announced = complaint;
    ticket->is_telling = true;
    look_again_in(s, ticket, REPLY_SECONDS);
    scheduler_send(s, ticket, status_patch(s, pod, complaint, pod->held_node),
                   (struct write){&s->writer.chores, "PATCH", BODY_STRATEGIC_PATCH}, on_reply);
}

static void sweep(struct scheduler *s)
{
    struct backlog *backlog = s->backlog;
    bool has_refused = backlog->parked || s->kube->share.parked.count;
    if (s->swept_changes == backlog->follower->changes || !has_refused ||
        !loop_is_due(backlog->loop, s->next_sweep_at))
        return;
    s->swept_changes = backlog->follower->changes;
    s->next_sweep_at =
        backlog->loop->now +
        fmax(LEAST_SWEEP_SECONDS, (double)backlog->tickets.count * sweep_seconds_per_pod);
    EACH_TICKET (ticket, backlog) {
        if (!ticket->lot && !(ticket->pod->is_in_line && ticket->complaint))
            continue;
        ticket->is_telling = false; /* what is on its way may be out of date */
        status_note_in(s, ticket, 0);
    }
}

void status_step(struct scheduler *s, size_t most)
{
    struct loop *loop = s->backlog->loop;
    struct channel *chores = &s->writer.chores;
    sweep(s);
    double until = 0;
    for (struct heap_entry *due; chores->in_flight < most && (due = agenda_due(&s->untold, loop)) &&
                                 channel_has_room(chores);) {
        until = until > 0 ? until : loop_clock() + slice_seconds;
        tell(s, OWNER_OF(due, struct ticket, telling));
        if (loop_clock() > until) {
            loop_wake_by(loop, 0);
            return;
        }
    }
}
