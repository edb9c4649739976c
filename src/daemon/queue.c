#include "daemon/queue.h"

#include "daemon/agenda.h"

/* The index of the pod's scheduler among ours; SIZE_MAX if it is not ours to place. */
static size_t name_of(const struct queue *queue, const struct pod *pod)
{
    if ((pod->node && !pod->is_assumed) || pod->finished || pod->object.terminating)
        return SIZE_MAX;
    EACH (i, queue->names)
        if (queue->names[i] == pod->spec->scheduler)
            return i;
    return SIZE_MAX;
}

static bool is_gated(const struct queue *queue, const struct pod *pod)
{
    return pod && name_of(queue, pod) != SIZE_MAX && pod->spec->gates;
}

void queue_add_ready(struct queue *queue, struct ticket *ticket)
{
    heap_remove(&ticket->turn);
    int64_t rank = ticket->duty == DUTY_FENCE ? INT64_MIN : -ticket->pod->spec->priority;
    must_hold(heap_add(&queue->ready, &ticket->turn, rank, ticket->order));
}

void queue_take(struct queue *queue, struct ticket *ticket)
{
    heap_remove(&ticket->turn);
    lots_leave(queue, ticket);
}

void queue_wake(struct queue *queue, struct ticket *ticket)
{
    queue_take(queue, ticket);
    queue_add_ready(queue, ticket);
}

void queue_rest(struct queue *queue, struct ticket *ticket, double seconds)
{
    queue_take(queue, ticket);
    agenda_put(&queue->resting, &ticket->turn, queue->loop->now + seconds, ticket->order);
    loop_wake_by(queue->loop, queue->loop->now + seconds);
}

void queue_start_over(struct queue *queue, struct ticket *ticket, const char *node)
{
    ticket->pod->held_node = node;
    follow_release(queue->follower, ticket->pod);
    follow_sync(queue->follower, ticket->pod);
    ticket->duty = DUTY_DECIDE;
    ticket->epoch = ++queue->serial;
    queue_wake(queue, ticket);
}

static struct ticket *open_ticket(struct queue *queue, struct pod *pod)
{
    struct ticket *ticket = must(calloc(1, sizeof *ticket));
    ticket->epoch = ++queue->serial;
    ticket->order = (uint64_t)pod->object.created << 32 | (uint32_t)queue->serial;
    ticket->name = name_of(queue, pod);
    ticket->opened_at = queue->loop->now;
    ticket->announced = pod->unscheduled;
    ticket->pod = pod;
    pod->is_waiting = true;
    pod->held_node = pod->nominated_node;
    must_hold(map_put(&queue->tickets, pod->object.key, ticket));
    queue_add_ready(queue, ticket);
    return ticket;
}

static void free_ticket(struct queue *queue, struct ticket *ticket)
{
    queue_take(queue, ticket);
    heap_remove(&ticket->telling);
    vec_free(&ticket->receipts);
    free(ticket);
}

static bool is_judged_alike(const struct pod *a, const struct pod *b)
{
    return a->spec == b->spec && a->labels == b->labels && a->object.owner == b->object.owner;
}

struct ticket *queue_pod_changes(struct queue *queue, struct pod *old, struct pod *fresh)
{
    struct ticket *ticket = old ? queue_find(queue, old->object.key) : NULL;
    queue->gated += (size_t)is_gated(queue, fresh) - (size_t)is_gated(queue, old);
    bool waits = fresh && name_of(queue, fresh) != SIZE_MAX && !fresh->spec->gates;
    if (!old || !ticket)
        return waits ? open_ticket(queue, fresh) : NULL;
    if (!waits) {
        map_remove(&queue->tickets, MAP_KEY(old->object.key));
        free_ticket(queue, ticket);
        if (fresh) {
            fresh->is_waiting = false;
            fresh->held_node = NULL;
        }
        return NULL;
    }
    ticket->pod = fresh;
    ticket->epoch = ++queue->serial;
    /* A bind names the version that it is for, so none that is on its way can succeed now. */
    if (old->is_assumed) /* later decisions counted on it there */
        fresh->held_node = old->node;
    if (old->is_assumed || !is_judged_alike(old, fresh)) {
        ticket->duty = DUTY_DECIDE;
        queue_wake(queue, ticket);
    }
    return ticket;
}

void queue_pod_refreshed(struct queue *queue, const struct pod *pod)
{
    struct ticket *ticket = queue_find(queue, pod->object.key);
    if (lots_is_misplaced(ticket) ||
        (ticket->duty == DUTY_CLAIMS && ticket->turn.heap == &queue->resting))
        queue_wake(queue, ticket);
}

void queue_step(struct queue *queue)
{
    for (struct heap_entry *due; (due = agenda_due(&queue->resting, queue->loop));)
        queue_add_ready(queue, OWNER_OF(due, struct ticket, turn));
    lots_review(queue);
}

void queue_mark(const struct queue *queue)
{
    atom_mark(queue->names);
    EACH_TICKET (ticket, queue) {
        atom_mark(ticket->bind_error);
        atom_mark(ticket->complaint);
        atom_mark(ticket->announced);
        EACH_IN (i, &ticket->receipts)
            atom_mark(ticket->receipts.at[i].key);
    }
    lots_mark(queue);
}

void queue_free(struct queue *queue)
{
    EACH_TICKET (ticket, queue)
        free_ticket(queue, ticket);
    map_free(&queue->tickets);
    map_free(&queue->lots);
    vec_free(&queue->ready);
    vec_free(&queue->resting);
    vec_free(&queue->reviews);
}
