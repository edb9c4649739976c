#include "kube/scheduler/backlog.h"

#include "base/output/log.h"
#include "kube/scheduler/agenda.h"

/* The index of the pod's scheduler among ours; SIZE_MAX if it is not ours to place. */
static size_t name_of(const struct backlog *backlog, const struct pod *pod)
{
    if ((pod->node && !pod->is_assumed) || pod->finished || pod->object.terminating)
        return SIZE_MAX;
    EACH (i, backlog->names)
        if (backlog->names[i] == pod->spec->scheduler)
            return i;
    return SIZE_MAX;
}

static bool is_gated(const struct backlog *backlog, const struct pod *pod)
{
    return pod && name_of(backlog, pod) != SIZE_MAX && pod->spec->gates;
}

void backlog_add_ready(struct backlog *backlog, struct ticket *ticket)
{
    heap_remove(&ticket->turn);
    bool is_under_way = ticket->duty == DUTY_FENCE || ticket->duty == DUTY_BIND;
    int64_t rank = is_under_way ? INT64_MIN : -ticket->pod->spec->priority;
    must_hold(heap_add(&backlog->ready, &ticket->turn, rank, ticket->order));
}

void backlog_take(struct backlog *backlog, struct ticket *ticket)
{
    heap_remove(&ticket->turn);
    lots_leave(backlog, ticket);
}

void backlog_wake(struct backlog *backlog, struct ticket *ticket)
{
    backlog_take(backlog, ticket);
    backlog_add_ready(backlog, ticket);
}

void backlog_rest(struct backlog *backlog, struct ticket *ticket, double seconds)
{
    backlog_take(backlog, ticket);
    agenda_put(&backlog->resting, &ticket->turn, backlog->loop->now + seconds, ticket->order);
    loop_wake_by(backlog->loop, backlog->loop->now + seconds);
}

void backlog_start_over(struct backlog *backlog, struct ticket *ticket, const char *node)
{
    if (ticket->pod->is_assumed)
        LOG(LEVEL_DEBUG, "gave up a node", "pod", ticket->pod->object.key, "node",
            ticket->pod->node);
    follow_start_over(backlog->follower, ticket->pod, node);
    ticket->duty = DUTY_DECIDE;
    ticket->epoch = ++backlog->serial;
    backlog_wake(backlog, ticket);
}

static struct ticket *open_ticket(struct backlog *backlog, struct pod *pod)
{
    struct ticket *ticket = must(calloc(1, sizeof *ticket));
    ticket->epoch = ++backlog->serial;
    ticket->order = (uint64_t)pod->object.created << 32 | (uint32_t)backlog->serial;
    ticket->name = name_of(backlog, pod);
    ticket->opened_at = backlog->loop->now;
    ticket->announced = pod->unscheduled;
    ticket->pod = pod;
    follow_adopt(pod);
    must_hold(map_put(&backlog->tickets, pod->object.key, ticket));
    backlog_add_ready(backlog, ticket);
    return ticket;
}

static void free_ticket(struct backlog *backlog, struct ticket *ticket)
{
    backlog_take(backlog, ticket);
    heap_remove(&ticket->telling);
    vec_free(&ticket->receipts);
    free(ticket);
}

static bool is_judged_alike(const struct pod *a, const struct pod *b)
{
    return a->spec == b->spec && a->labels == b->labels && a->object.owner == b->object.owner &&
           a->object.annotations == b->object.annotations;
}

struct ticket *backlog_pod_changes(struct backlog *backlog, struct pod *old, struct pod *fresh)
{
    struct ticket *ticket = old ? backlog_find(backlog, old->object.key) : NULL;
    backlog->gated += (size_t)is_gated(backlog, fresh) - (size_t)is_gated(backlog, old);
    bool waits = fresh && name_of(backlog, fresh) != SIZE_MAX && !fresh->spec->gates;
    if (!old || !ticket)
        return waits ? open_ticket(backlog, fresh) : NULL;
    if (!waits) {
        map_remove(&backlog->tickets, MAP_KEY(old->object.key));
        free_ticket(backlog, ticket);
        if (fresh) {
            fresh->is_waiting = fresh->is_in_line = false;
            fresh->held_node = NULL;
        }
        return NULL;
    }
    ticket->pod = fresh;
    ticket->epoch = ++backlog->serial;
    /* A bind names the version that it is for, so none that is on its way can succeed now. */
    if (old->is_assumed) /* later decisions counted on it there */
        fresh->held_node = old->node;
    if (old->is_assumed || !is_judged_alike(old, fresh)) {
        ticket->duty = DUTY_DECIDE;
        backlog_wake(backlog, ticket);
    }
    return ticket;
}

void backlog_pod_refreshed(struct backlog *backlog, const struct pod *pod)
{
    struct ticket *ticket = backlog_find(backlog, pod->object.key);
    if (lots_is_misplaced(ticket) || pod->is_in_line ||
        (ticket->duty == DUTY_CLAIMS && ticket->turn.heap == &backlog->resting))
        backlog_wake(backlog, ticket);
}

void backlog_step(struct backlog *backlog)
{
    for (struct heap_entry *due; (due = agenda_due(&backlog->resting, backlog->loop));)
        backlog_add_ready(backlog, OWNER_OF(due, struct ticket, turn));
    lots_review(backlog);
}

void backlog_mark(const struct backlog *backlog)
{
    atom_mark(backlog->names);
    EACH_TICKET (ticket, backlog) {
        atom_mark(ticket->bind_error);
        atom_mark(ticket->complaint);
        atom_mark(ticket->announced);
        EACH_IN (i, &ticket->receipts)
            atom_mark(ticket->receipts.at[i].key);
    }
    lots_mark(backlog);
}

void backlog_free(struct backlog *backlog)
{
    EACH_TICKET (ticket, backlog)
        free_ticket(backlog, ticket);
    map_free(&backlog->tickets);
    map_free(&backlog->lots);
    vec_free(&backlog->ready);
    vec_free(&backlog->resting);
    vec_free(&backlog->reviews);
}
