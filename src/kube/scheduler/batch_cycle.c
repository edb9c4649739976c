/* Schedules the pods that wait in the queue tree: those of gangs and jobs, and those that queues or
 * reservations affect. A scheduling cycle (sched/queue/scheduling_cycle.h) decides in the engine,
 * and this file then carries its binds, nominations and evictions out on the cluster.
 *
 * A job that fails is parked until the next round. Any change may help a parked job, so any change
 * calls for a new round. Rounds are spaced so that failed cycles use at most 10% of the time,
 * however many jobs wait. */
#include "base/util/timestamp.h"
#include "kube/batch/pack.h"
#include "kube/informer/live_cache_devices.h"
#include "kube/scheduler/scheduler.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"
#include "sched/queue/reservation.h"

static const double max_failed_time_fraction = 0.1;
/* New pods wait up to this long for the next round, so that they do not overtake parked jobs. */
static const double max_round_wait_seconds = 0.25;
/* An incomplete gang's status is written after this delay. Its other members often arrive moments
 * later, and a write to a pod would delay its bind. */
static const double gang_status_delay_seconds = 1;

bool batch_cycle_handles(const struct scheduler *s, const struct queued_pod *queued)
{
    return queued->pod->live.is_in_pending_queue || pod_needs_queue_tree(s->kube, queued->pod);
}

void batch_cycle_enqueue(struct scheduler *s, struct queued_pod *queued)
{
    scheduling_queue_take(s->queue, queued);
    s->round.has_changed |= queued->pod->live.is_in_pending_queue; /* retry it if it is parked */
    s->ahead.is_stale = true;
    live_cache_enqueue(&s->informers->cache, queued->pod);
}

static struct queued_pod *queued_pod_of(const struct scheduler *s, task_id task)
{
    const struct task *at = task_at(s->kube->cluster, task);
    const struct pod *pod = at->group ? kube_pod_of_task(s->kube, task) : NULL;
    return pod ? scheduling_queue_find(s->queue, pod->object.key) : NULL;
}

/* Copies a task's hold to its pod. A nomination is written to the pod's status, but a reservation
 * is only kept in the engine. */
static void record_hold(struct scheduler *s, task_id id)
{
    struct queued_pod *queued = queued_pod_of(s, id);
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
    const struct move_list *placed = &s->cycle.attempt.placed;
    EACH_IN (i, placed) {
        struct queued_pod *queued = queued_pod_of(s, placed->at[i].task);
        s->informers->cache.generation++;
        if (!queued)
            continue;
        live_cache_note_assumed(&s->informers->cache, queued->pod, placed->at[i].node);
        queued->condition = NULL;
        queued->step = STEP_BIND;
        scheduling_queue_activate(s->queue, queued);
    }
}

/* Evicts the cycle's victims. Evicting a pod gives it a new task id, so all the pods are looked up
 * first. */
static void evict_victims(struct scheduler *s)
{
    const struct move_list *evicted = &s->cycle.attempt.evicted;
    struct pod_list pods = {0};
    size_t victim_count = 0;
    EACH_IN (i, evicted) {
        must_push(&pods, kube_pod_of_task(s->kube, evicted->at[i].task));
        must_push(&pods, kube_pod_of_task(s->kube,
                                          scheduling_cycle_preemptor(&s->cycle, &evicted->at[i])));
    }
    EACH_IN (i, evicted) {
        struct pod *victim = pods.at[2 * i], *preemptor = pods.at[2 * i + 1];
        struct queued_pod *unbound =
            victim->live.is_assumed ? scheduling_queue_find(s->queue, victim->object.key) : NULL;
        if (victim->live.is_being_evicted || victim->object.terminating)
            continue;
        victim_count++;
        if (unbound && unbound->step != STEP_CONFIRM_BIND)
            scheduling_queue_reset(s->queue, unbound, NULL);
        else
            evict_pod(s, victim, preemptor,
                      evicted->at[i].goes_with_gang || !preemptor || !preemptor->live.held_node);
    }
    if (victim_count)
        histogram_add(&s->victim_counts, (double)victim_count);
    vec_free(&pods);
}

static void note_unschedulable(struct scheduler *s, task_id task)
{
    struct queued_pod *queued = queued_pod_of(s, task);
    enum obstacle_kind kind = s->cycle.attempt.obstacle.kind;
    if (!queued || (queued->condition && queued->obstacle == (int)kind))
        return;
    queued->obstacle = (int)kind;
    queued->is_writing_status = false; /* the write in flight is out of date */
    if (kind == OBSTACLE_MEMBERS || (kind == OBSTACLE_REJECTED && !queued->condition)) {
        pod_status_check_in(s, queued, gang_status_delay_seconds);
    } else {
        s->attempts[queued->scheduler_index][RESULT_UNSCHEDULABLE]++;
        pod_status_check(s, queued);
    }
}

static void apply_cycle(struct scheduler *s)
{
    const struct attempt *a = &s->cycle.attempt;
    /* Pending members may have come or gone, which does not change the cache's generation. */
    if (s->explained.job == a->job)
        s->explained.job = NULL;
    if (a->obstacle.kind == OBSTACLE_MEMBERS)
        s->checked_all_generation = 0;
    EACH_IN (i, &a->members)
        record_hold(s, a->members.at[i].task);
    EACH_IN (i, &a->displaced)
        record_hold(s, a->displaced.at[i]);
    EACH_IN (i, &s->cycle.refused) {
        record_hold(s, s->cycle.refused.at[i]);
        note_unschedulable(s, s->cycle.refused.at[i]);
    }
    (a->evicted.count ? evict_victims : assume_placed)(s);
    s->round.has_changed |= s->cycle.changed;
}

/* Returns whether `time` has come on the cluster's clock. If not, the loop wakes for it. */
static bool is_due(struct scheduler *s, int64_t time)
{
    struct loop *loop = s->queue->loop;
    double left = (double)time - (double)time_micros() / 1e6;
    if (time > s->kube->cluster->now && time != NEVER)
        loop_wake_by(loop, loop->now + fmax(left, 0) + 0.002);
    return time <= s->kube->cluster->now;
}

/* Returns whether a timer of the queue tree has expired, which calls for a new round. */
static bool is_timer_due(struct scheduler *s)
{
    const struct heap_entry *hold = heap_first(&s->kube->queue_tree.holding);
    return is_due(s, s->kube->queue_tree.wake_at) || (hold && is_due(s, hold->rank));
}

/* Begins a new round if one is needed and due. Returns false if cycles should wait for it. */
static bool begin_round_if_due(struct scheduler *s)
{
    struct queue_tree *tree = &s->kube->queue_tree;
    struct round *round = &s->round;
    struct loop *loop = s->queue->loop;
    if (!is_timer_due(s) && !round->has_changed &&
        round->generation == s->informers->cache.generation)
        return true;
    double due_at = round->began_at + round->failed_seconds / max_failed_time_fraction;
    if (!loop_is_due(loop, due_at))
        return !round->is_over || !tree->parked.count ||
               due_at - loop->now > max_round_wait_seconds;
    double began = loop_clock();
    size_t holders = s->kube->cluster->holders.count;
    live_cache_refresh_pdbs(&s->informers->cache);
    s->ahead.is_stale |= tree->parked.count > 0;
    must_succeed(round_begin(tree));
    s->informers->cache.generation += holders != s->kube->cluster->holders.count;
    *round = (struct round){s->informers->cache.generation, began, loop_clock() - began};
    return true;
}

static bool goes_before(struct scheduler *s, struct job *job, const struct queued_pod *next_active)
{
    const struct pending_task *first = pending_first(job);
    if (!next_active || !first || job->entity.is_urgent)
        return true;
    int64_t priority = next_active->pod->spec->priority;
    return first->priority != priority ? first->priority > priority
                                       : task_queueing(s->kube->cluster, first->task).created <=
                                             next_active->pod->object.created;
}

static bool awaits_deallocation(const struct scheduler *s, task_id task)
{
    const struct pod *pod = kube_pod_of_task(s->kube, task);
    return pod && !pod->node && live_cache_awaits_deallocation(&s->informers->cache, pod);
}

/* Puts off a gang, or the next pod of another job, whose victims' devices have yet to be
 * deallocated. A cycle would take those for used, and evict others. Returns whether it did. */
static bool wait_for_deallocation(struct scheduler *s, struct job *job)
{
    if (!s->informers->cache.unused_claims.count)
        return false;
    if (job_is_gang(job)) {
        EACH_MEMBER (id, job) {
            if (awaits_deallocation(s, id)) {
                pending_park_job(job);
                return true;
            }
        }
        return false;
    }
    const struct pending_task *first = pending_first(job);
    if (!first || !awaits_deallocation(s, first->task))
        return false;
    struct queued_pod *queued = queued_pod_of(s, first->task);
    scheduling_queue_reset(s->queue, queued, queued->pod->live.held_node);
    scheduling_queue_back_off(s->queue, queued, DEALLOCATION_POLL_SECONDS);
    return true;
}

bool batch_cycle_run(struct scheduler *s, const struct queued_pod *next_active)
{
    struct queue_tree *tree = &s->kube->queue_tree;
    if (!tree->job_count && !tree->default_job.pending.count && !tree->parked.count)
        return false;
    if (!begin_round_if_due(s))
        return false;
    if (s->kube->batch->config.packs)
        pack_update_forecast(s->kube->cluster, &s->kube->batch->forecast_due_at);
    double began = loop_clock();
    struct job *job = round_next_job(tree);
    s->round.is_over |= !job;
    if (!job)
        map_free(&s->ahead.planned_nodes);
    if (!job && is_timer_due(s))
        loop_wake_by(s->queue->loop, s->queue->loop->now + max_round_wait_seconds);
    if (!job || !goes_before(s, job, next_active))
        return false;
    if (wait_for_deallocation(s, job))
        return true;
    if (s->kube->batch->config.packs)
        batch_ahead_plan(s);
    struct transaction all = transaction_begin(s->kube->cluster);
    stow_status status = transaction_end(s->kube->cluster, all, scheduling_cycle_run(&s->cycle));
    must_have_memory(status != STOW_ENOMEM);
    if (status == STOW_OK)
        apply_cycle(s);
    else /* a resource that no filter checks has overflowed */
        pending_park_job(job);
    double seconds = loop_clock() - began;
    histogram_add(&s->algorithm_seconds, seconds);
    s->round.failed_seconds +=
        s->cycle.refused.count || s->cycle.attempt.obstacle.kind ? seconds : 0;
    return true;
}
