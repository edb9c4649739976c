/* A run in simulated time. At each moment, jobs end, then jobs arrive, and then the scheduler runs
 * until it can place nothing more (sched/queue/plan.h). A job runs while all its tasks are bound.
 * If a task is evicted, the job waits again, and later restarts from the beginning. */
#include "eval/replay/present.h"
#include "eval/replay/racks.h"
#include "eval/replay/run_stats.h"
#include "kube/batch/explain.h"
#include "sched/engine/transaction.h"
#include "sched/queue/plan.h"
#include "sched/queue/share_history.h"

enum {
    /* How long timers keep firing after the last arrival or end. */
    TRAILING_TIMER_SECONDS = 3600
};

struct timeline {
    struct replay_run *run;
    struct cluster *cluster;
    VEC(const struct trace_job *) arrivals;
    size_t arrived;
    int64_t last_event;
    struct active_job **active_jobs; /* indexed by job; NULL unless the job is active */
    struct heap endings;
    struct plan plan;
    struct run_stats stats;
};

struct size_key {
    const struct spec *spec;
    int64_t count, required_level;
};
ATOM_LAYOUT(struct size_key, LINKS(spec), NUMBERS(count, required_level));

static int by_submit(const void *left, const void *right)
{
    const struct trace_job *a = *(const struct trace_job *const *)left,
                           *b = *(const struct trace_job *const *)right;
    return a->submit != b->submit ? ORDER(a->submit, b->submit) : ORDER(a, b);
}

/* Returns whether a job would fit if nothing else ran. A job with a required pod affinity is
 * assumed to fit. `known` caches the answers. */
static bool fits_empty_cluster(struct timeline *t, size_t job, struct map *known)
{
    const struct spec *spec = t->run->defs[job].spec;
    struct map_slot *slot = must_slot(known, ATOM(&t->cluster->atoms, struct size_key, spec,
                                                  t->run->trace->jobs.at[job].count,
                                                  t->run->trace->jobs.at[job].required));
    if (!slot->number) {
        bool has_required_affinity = false;
        EACH (i, spec->terms)
            has_required_affinity |= spec->terms[i]->kind == TERM_REQUIRED_AFFINITY;
        struct transaction trial = transaction_begin(t->cluster);
        task_id *tasks = replay_add_tasks(t->run, job);
        slot->number = has_required_affinity || racks_place_tasks(t->run, job, tasks) ? 1 : -1;
        free(tasks);
        transaction_rollback(t->cluster, trial);
    }
    return slot->number > 0;
}

/* Lists the jobs by arrival time. It leaves out those that can never start, since under a
 * first-come policy they would block all the others. */
static void list_arrivals(struct timeline *t)
{
    const struct trace *trace = t->run->trace;
    struct map known = {0};
    EACH_IN (i, &trace->jobs) {
        if ((trace->present && trace->jobs.at[i].dumped.node) || fits_empty_cluster(t, i, &known))
            must_push(&t->arrivals, &trace->jobs.at[i]);
        else if (!t->run->result->too_large++)
            ASSUME(trace->kube,
                   "jobs that would not fit even the empty cluster never start; the first is %s",
                   trace->jobs.at[i].name);
    }
    map_free(&known);
    vec_sort(&t->arrivals, by_submit);
}

static void note_stopped(struct timeline *t, struct active_pod *member)
{
    struct active_job *active = member->active;
    run_stats_advance(&t->stats, t->cluster->now);
    run_stats_add_usage(&t->stats, active, member->pod.engine.task);
    if (active->bound-- == active->job->count) {
        heap_remove(&active->ending);
        active->waiting_since = t->cluster->now;
        active->queue->evictions++;
    }
    task_set_started(t->cluster, member->pod.engine.task, INT64_MAX);
    must_succeed(victim_spend_budgets(t->cluster, member->pod.engine.task, -1));
    replay_update_fragmentation(t->run, member->node);
    member->node = NO_NODE;
}

static void note_started(struct timeline *t, struct active_pod *member)
{
    struct active_job *active = member->active;
    int64_t now = t->cluster->now;
    run_stats_advance(&t->stats, now);
    member->node = task_at(t->cluster, member->pod.engine.task)->node;
    task_set_started(t->cluster, member->pod.engine.task, now);
    replay_update_fragmentation(t->run, member->node);
    if (++active->bound < active->job->count)
        return;
    const struct trace_job *job = active->job;
    int64_t end = present_end_of(t->run->trace, active, now);
    if (t->run->trace->present && !job->dumped.node && !active->has_started)
        must_push(&t->run->result->starts, (struct start_result){job->name, now});
    active->has_started = true;
    active->is_in_one_rack = racks_hold_in_one(t->run->trace, active);
    active->waited += now - active->waiting_since;
    if (end != NEVER)
        must_have_memory(
            heap_add(&t->endings, &active->ending, end, (uint64_t)(job - t->run->trace->jobs.at)));
}

/* Runs the scheduler at the current time, and records the evictions and placements. */
static stow_status schedule(struct timeline *t)
{
    struct plan *plan = &t->plan;
    replay_update_forecast(t->run);
    TRY(kube_check_sums(plan_run(plan), t->run->err));
    EACH_IN (i, &plan->evictions)
        note_stopped(t, active_pod_of(t->run->trace, plan->evictions.at[i].task));
    EACH_IN (word, &plan->placed) {
        EACH_BIT (bit, plan->placed.at[word]) {
            struct active_pod *member = active_pod_of(t->run->trace, (task_id)(word * 64 + bit));
            if (member && task_at(t->cluster, member->pod.engine.task)->node != NO_NODE)
                note_started(t, member);
        }
    }
    plan_reset(plan);
    run_stats_sample(&t->stats);
    return STOW_OK;
}

static void remove_job(struct timeline *t, size_t job, bool has_finished)
{
    struct active_job *active = t->active_jobs[job];
    VEC(node_id) nodes = {0};
    run_stats_add_job(&t->stats, active, has_finished);
    EACH_OF (const struct active_pod, m, active->pods, active->job->count) {
        if (m->node == NO_NODE)
            continue;
        run_stats_add_usage(&t->stats, active, m->pod.engine.task);
        must_push(&nodes, m->node);
    }
    active_job_remove(t->run->trace, active, has_finished);
    t->active_jobs[job] = NULL;
    EACH_IN (i, &nodes)
        replay_update_fragmentation(t->run, nodes.at[i]);
    vec_free(&nodes);
}

static int64_t sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Returns the time of the next arrival, end or timer, or NEVER if the replay is over. */
static int64_t next_moment(struct timeline *t)
{
    const struct queue_tree *tree = t->plan.tree;
    const struct heap_entry *ending = heap_first(&t->endings), *hold = heap_first(&tree->holding);
    int64_t event =
        sooner(ending ? ending->rank : NEVER,
               t->arrived < t->arrivals.count ? t->arrivals.at[t->arrived]->submit : NEVER);
    event = event < t->run->trace->present ? t->run->trace->present : event;
    int64_t timer = sooner(tree->wake_at, hold ? hold->rank : NEVER);
    if (timer > t->cluster->now && timer < event &&
        (event != NEVER || timer <= t->last_event + TRAILING_TIMER_SECONDS))
        return timer;
    return t->last_event = event;
}

static stow_status simulate(struct timeline *t)
{
    struct trace *trace = t->run->trace;
    for (int64_t now; (now = next_moment(t)) != NEVER;) {
        if (now == t->last_event)
            run_stats_advance(&t->stats, now);
        must_succeed(share_history_advance(t->plan.tree, (double)(now - t->cluster->now)));
        t->cluster->now = now;
        for (struct heap_entry *first; (first = heap_first(&t->endings)) && first->rank <= now;)
            remove_job(t, (size_t)first->order, true);
        while (t->arrived < t->arrivals.count && t->arrivals.at[t->arrived]->submit <= now) {
            const struct trace_job *job = t->arrivals.at[t->arrived++];
            struct active_job **active = &t->active_jobs[job - trace->jobs.at];
            TRY(active_job_create(trace, job, t->run->result->policy, active, t->run->err));
            (*active)->queue = run_stats_queue(&t->stats, job);
            if (present_bind(trace, *active)) {
                note_started(t, (*active)->pods);
                task_set_started(t->cluster, (*active)->pods->pod.engine.task,
                                 sooner(job->dumped.started, now));
            }
        }
        TRY(schedule(t));
        if (t->run->progress)
            t->run->progress(t->run, (double)(t->arrived + t->run->result->finished) /
                                         (2 * (double)t->arrivals.count));
    }
    return STOW_OK;
}

/* Adds a note about the jobs that never started, since the figures of waits leave them out. */
static void note_never_started(const struct timeline *t)
{
    struct kube *kube = t->run->trace->kube;
    const struct active_job *first = NULL;
    size_t count = 0;
    EACH_IN (i, &t->run->trace->jobs) {
        bool waits = t->active_jobs[i] && !t->active_jobs[i]->has_started;
        first = !first && waits ? t->active_jobs[i] : first;
        count += waits;
    }
    if (!first)
        return;
    const struct active_pod *member = first->pods;
    while (member->node != NO_NODE)
        member++;
    struct explanation why = explain_wait(kube, &member->pod);
    const char *message =
        why.refusal.message ? why.refusal.message : "the scheduler never gets to it.";
    ASSUME(kube, "under %s, %zu job%s never start%s, so the waits omit %s; the first is %s: %.*s",
           policy_label(kube->atoms, t->run->result->policy), count, plural(count),
           count == 1 ? "s" : "", count == 1 ? "it" : "them", first->job->name,
           (int)(strlen(message) - text_ends(message, ".")), message);
    map_free(&why.fitting);
}

stow_status replay_timeline(struct replay_run *run)
{
    struct trace *trace = run->trace;
    struct timeline t = {run, trace->kube->cluster, .plan = {&trace->kube->queue_tree}};
    stow_status status = replay_run_begin(run);
    if (status != STOW_OK) {
        replay_run_end(run);
        return status;
    }
    t.cluster->now = 0;
    t.plan.tree->wake_at = NEVER;
    share_history_clear(t.plan.tree);
    t.active_jobs = must_array(trace->jobs.count, struct active_job *);
    list_arrivals(&t);
    size_t count = t.arrivals.count;
    if (trace->present)
        run_stats_open(&t.stats, run, trace->present, trace->present);
    else
        run_stats_open(&t.stats, run, count ? t.arrivals.at[0]->submit : 0,
                       count ? t.arrivals.at[count - 1]->submit : 0);
    status = simulate(&t);
    if (status == STOW_OK)
        note_never_started(&t);
    EACH_IN (i, &trace->jobs)
        if (t.active_jobs[i])
            remove_job(&t, i, false);
    run_stats_close(&t.stats);
    active_jobs_clear(trace);
    plan_free(&t.plan);
    free((void *)t.active_jobs);
    vec_free(&t.arrivals);
    vec_free(&t.endings);
    replay_run_end(run);
    return status;
}
