/* The tickets that wait in the queue tree. A turn (sched/queue/scheduling_cycle.h) decides in the
 * engine, and what it has done there is then done to the cluster.
 *
 * Any change may help a job that is parked, so any change calls for a new round. Rounds get a tenth
 * of the time for their failures, however many jobs wait. */
#include "base/util/timestamp.h"
#include "kube/batch/pack.h"
#include "kube/scheduler/scheduler.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"
#include "sched/queue/reservation.h"

static const double failure_share = 0.1;
/* Newcomers wait this long at most for a round, so that they do not pass those that are parked. */
static const double longest_courtesy_seconds = 0.25;
/* A gang's members are often only moments apart, and a write to one would delay its bind. */
static const double gathering_seconds = 1;

bool batch_cycle_handles(const struct scheduler *s, const struct queued_pod *queued)
{
    return queued->pod->is_in_pending_queue || pod_needs_queue_tree(s->kube, queued->pod);
}

void batch_cycle_enqueue(struct scheduler *s, struct queued_pod *queued)
{
    scheduling_queue_take(s->queue, queued);
    s->round.has_changed |= queued->pod->is_in_pending_queue; /* it may be parked as it was */
    live_cache_enqueue(&s->informers->cache, queued->pod);
}

static struct queued_pod *ticket_of(const struct scheduler *s, task_id task)
{
    const struct task *at = task_at(s->kube->cluster, task);
    const struct pod *pod = at->group ? kube_pod_of_task(s->kube, task) : NULL;
    return pod ? scheduling_queue_find(s->queue, pod->object.key) : NULL;
}

/* A reservation is ours alone, while a nomination goes into the pod's status. */
static void adopt_hold(struct scheduler *s, task_id id)
{
    struct queued_pod *queued = ticket_of(s, id);
    const struct task *task = task_at(s->kube->cluster, id);
    if (!queued)
        return;
    const char *node =
        task_is_reserving(s->kube->cluster, task) ? NULL : kube_node_name(s->kube, task->held_node);
    if (live_cache_note_nominated(&s->informers->cache, queued->pod, node))
        pod_status_check(s, queued);
}

static void assume_placed(struct scheduler *s)
{
    const struct move_list *placed = &s->turn.attempt.placed;
    EACH_IN (i, placed) {
        struct queued_pod *queued = ticket_of(s, placed->at[i].task);
        s->informers->cache.generation++;
        if (!queued)
            continue;
        live_cache_note_assumed(&s->informers->cache, queued->pod, placed->at[i].node);
        queued->condition = NULL;
        queued->step = STEP_BIND;
        scheduling_queue_activate(s->queue, queued);
    }
}

/* Telling a pod to leave gives it a new task, so all are looked up first. */
static void evict_victims(struct scheduler *s)
{
    const struct move_list *evicted = &s->turn.attempt.evicted;
    struct pod_list pods = {0};
    size_t told = 0;
    EACH_IN (i, evicted) {
        must_push(&pods, kube_pod_of_task(s->kube, evicted->at[i].task));
        must_push(&pods,
                  kube_pod_of_task(s->kube, scheduling_cycle_preemptor(&s->turn, &evicted->at[i])));
    }
    EACH_IN (i, evicted) {
        struct pod *victim = pods.at[2 * i], *preemptor = pods.at[2 * i + 1];
        struct queued_pod *unbound =
            victim->is_assumed ? scheduling_queue_find(s->queue, victim->object.key) : NULL;
        if (victim->is_being_evicted || victim->object.terminating)
            continue;
        told++;
        if (unbound && unbound->step != STEP_CONFIRM_BIND)
            scheduling_queue_reset(s->queue, unbound, NULL);
        else
            evict_pod(s, victim, preemptor,
                      evicted->at[i].goes_with_gang || !preemptor || !preemptor->held_node);
    }
    if (told)
        histogram_add(&s->victim_counts, (double)told);
    vec_free(&pods);
}

static void note_refused(struct scheduler *s, task_id task)
{
    struct queued_pod *queued = ticket_of(s, task);
    enum obstacle_kind kind = s->turn.attempt.obstacle.kind;
    if (!queued || (queued->condition && queued->obstacle == (int)kind))
        return;
    queued->obstacle = (int)kind;
    queued->is_writing_status = false; /* what is on its way is out of date */
    if (kind == OBSTACLE_MEMBERS || (kind == OBSTACLE_BLOCKED && !queued->condition)) {
        pod_status_check_in(s, queued, gathering_seconds);
    } else {
        s->attempts[queued->scheduler_index][RESULT_UNSCHEDULABLE]++;
        pod_status_check(s, queued);
    }
}

static void carry_out(struct scheduler *s)
{
    const struct attempt *a = &s->turn.attempt;
    /* Pending members may have come or gone, which changes nothing on the nodes. */
    if (s->explained.job == a->job)
        s->explained.job = NULL;
    if (a->obstacle.kind == OBSTACLE_MEMBERS)
        s->swept_generation = 0;
    EACH_IN (i, &a->members)
        adopt_hold(s, a->members.at[i].task);
    EACH_IN (i, &a->displaced)
        adopt_hold(s, a->displaced.at[i]);
    EACH_IN (i, &s->turn.refused) {
        adopt_hold(s, s->turn.refused.at[i]);
        note_refused(s, s->turn.refused.at[i]);
    }
    (a->evicted.count ? evict_victims : assume_placed)(s);
    s->round.has_changed |= s->turn.changed;
}

/* On the cluster's clock. */
static bool has_come(struct scheduler *s, int64_t time)
{
    struct loop *loop = s->queue->loop;
    double left = (double)time - (double)time_micros() / 1e6;
    if (time > s->kube->cluster->now && time != NEVER)
        loop_wake_by(loop, loop->now + fmax(left, 0) + 0.002);
    return time <= s->kube->cluster->now;
}

/* Whether time alone calls for a round. If it will, the loop wakes for it. */
static bool is_timely(struct scheduler *s)
{
    const struct heap_entry *hold = heap_first(&s->kube->share.holding);
    return has_come(s, s->kube->share.wake_at) || (hold && has_come(s, hold->rank));
}

/* Returns whether turns may be taken. */
static bool keep_round(struct scheduler *s)
{
    struct queue_tree *tree = &s->kube->share;
    struct round *round = &s->round;
    struct loop *loop = s->queue->loop;
    if (!is_timely(s) && !round->has_changed && round->changes == s->informers->cache.generation)
        return true;
    double due_at = round->began_at + round->wasted_seconds / failure_share;
    if (!loop_is_due(loop, due_at))
        return !round->is_over || !tree->parked.count ||
               due_at - loop->now > longest_courtesy_seconds;
    double began = loop_clock();
    size_t holders = s->kube->cluster->holders.count;
    live_cache_refresh_pdbs(&s->informers->cache);
    must_succeed(round_begin(tree));
    s->informers->cache.generation += holders != s->kube->cluster->holders.count;
    *round = (struct round){s->informers->cache.generation, began, loop_clock() - began};
    return true;
}

static bool goes_before(struct scheduler *s, struct job *job, const struct queued_pod *rival)
{
    const struct pending_task *first = pending_first(job);
    if (!rival || !first || job->entity.is_urgent)
        return true;
    int64_t priority = rival->pod->spec->priority;
    return first->priority != priority
               ? first->priority > priority
               : task_at(s->kube->cluster, first->task)->created <= rival->pod->object.created;
}

bool batch_cycle_run(struct scheduler *s, const struct queued_pod *rival)
{
    struct queue_tree *tree = &s->kube->share;
    if (!tree->job_count && !tree->default_job.pending.count && !tree->parked.count)
        return false;
    if (!keep_round(s))
        return false;
    if (batch_state_of(s->kube)->config.packs)
        pack_update_forecast(s->kube->cluster, &batch_state_of(s->kube)->forecast_due_at);
    double began = loop_clock();
    struct job *job = round_next_job(tree);
    s->round.is_over |= !job;
    if (!job && is_timely(s))
        loop_wake_by(s->queue->loop, s->queue->loop->now + longest_courtesy_seconds);
    if (!job || !goes_before(s, job, rival))
        return false;
    struct transaction all = transaction_begin(s->kube->cluster);
    stow_status status = transaction_end(s->kube->cluster, all, scheduling_cycle_run(&s->turn));
    must_hold(status != STOW_ENOMEM);
    if (status == STOW_OK)
        carry_out(s);
    else /* a resource that need not fit has overflowed */
        pending_park_job(job);
    double seconds = loop_clock() - began;
    histogram_add(&s->algorithm_seconds, seconds);
    s->round.wasted_seconds += s->turn.refused.count || s->turn.attempt.obstacle.kind ? seconds : 0;
    return true;
}

static const struct explanation *explanation_of(struct scheduler *s, const struct pod *pod)
{
    const struct job *job = queue_tree_job_of(&s->kube->share, pod->task);
    struct explanation *last = &s->explained.is;
    uint64_t changes = s->informers->cache.generation, version = s->kube->share.version;
    bool is_alike = s->explained.of == pod->translation && s->explained.labels == pod->labels &&
                    !pod->held_node;
    if (s->explained.job == job && s->explained.changes == changes &&
        s->explained.version == version && s->explained.era == s->kube->cluster->cache.generation &&
        last->kind && (last->applies_to_whole_job || is_alike))
        return last;
    map_free(&last->fitting);
    *last = explain_wait(s->kube, pod);
    s->explained.of = pod->held_node ? NULL : pod->translation;
    s->explained.labels = pod->labels;
    s->explained.job = job;
    s->explained.changes = changes;
    s->explained.version = version;
    s->explained.era = s->kube->cluster->cache.generation;
    return last;
}

const struct pod_condition *turns_explain(struct scheduler *s, const struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    const struct explanation *why = explanation_of(s, pod);
    const struct job *job = queue_tree_job_of(&s->kube->share, pod->task);
    /* An autoscaler adds a node for each pod that is "Unschedulable", and for no other. */
    const char *reason = job->progress.has_timed_out && job->def.fails_on_timeout ? REASON_TIMED_OUT
                         : why->kind == OBSTACLE_MEMBERS                          ? "WaitingForGang"
                         : !why->more_nodes_would_help                            ? "WaitingInQueue"
                         : map_get(&why->fitting, pod->object.key)                ? "Schedulable"
                                                                                  : "Unschedulable";
    const char *message =
        why->hold ? atom_format(s->kube->atoms, "%s Note that %s.", why->refusal.message, why->hold)
                  : why->refusal.message;
    return why->kind ? ATOM(s->kube->atoms, struct pod_condition, atom_text(s->kube->atoms, reason),
                            message)
                     : NULL;
}
