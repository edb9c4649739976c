/* Virtual time. At each moment jobs end, then jobs arrive, and then the scheduler takes turns until
 * it has no more to do (sched/queue/plan.h). A job runs while all its tasks are bound. If one is
 * evicted it waits again, and later starts from the beginning. */
#include "eval/replay/run_stats.h"
#include "kube/batch/explain.h"
#include "sched/engine/transaction.h"
#include "sched/queue/plan.h"

enum {
    AFTERMATH_SECONDS = 3600 /* for which timers still fire, after the last arrival or end */
};

struct timeline {
    struct run *run;
    struct cluster *cluster;
    VEC(const struct trace_job *) arrivals;
    size_t arrived;
    int64_t last_event;
    struct visit **visits; /* by job; NULL before and after */
    struct heap endings;
    struct plan plan;
    struct meter meter;
};

struct size_key {
    const struct spec *spec;
    int64_t count;
};
ATOM_LAYOUT(struct size_key, LINKS(spec), NUMBERS(count));

static int by_submit(const void *left, const void *right)
{
    const struct trace_job *a = *(const struct trace_job *const *)left,
                           *b = *(const struct trace_job *const *)right;
    return a->submit != b->submit ? ORDER(a->submit, b->submit) : ORDER(a, b);
}

/* One that needs other tasks beside it is given the benefit of the doubt. */
static bool fits_empty_cluster(struct timeline *t, size_t job, struct map *known)
{
    const struct spec *spec = t->run->defs[job].spec;
    struct map_slot *slot = must_slot(
        known, ATOM(&t->cluster->atoms, struct size_key, spec, t->run->trace->jobs.at[job].count));
    if (!slot->number) {
        bool joins = false;
        EACH (i, spec->terms)
            joins |= spec->terms[i]->kind == TERM_REQUIRED_AFFINITY;
        struct transaction trial = transaction_begin(t->cluster);
        task_id *tasks = run_add_tasks(t->run, job);
        slot->number = joins || run_place(t->run, job, tasks) ? 1 : -1;
        free(tasks);
        transaction_rollback(t->cluster, trial);
    }
    return slot->number > 0;
}

/* A job that could never start would stop all others, under a policy that keeps their order. */
static void list_arrivals(struct timeline *t)
{
    const struct trace *trace = t->run->trace;
    struct map known = {0};
    EACH_IN (i, &trace->jobs) {
        if (fits_empty_cluster(t, i, &known))
            must_push(&t->arrivals, &trace->jobs.at[i]);
        else if (!t->run->result->too_large++)
            ASSUME(trace->kube,
                   "jobs that would not fit even the empty cluster never start; the first is %s",
                   trace->jobs.at[i].name);
    }
    map_free(&known);
    vec_sort(&t->arrivals, by_submit);
}

static void note_stopped(struct timeline *t, struct visitor *member)
{
    struct visit *visit = member->visit;
    meter_advance(&t->meter, t->cluster->now);
    meter_use(&t->meter, visit, member->pod.task);
    if (visit->bound-- == visit->job->count) {
        heap_remove(&visit->ending);
        visit->waiting_since = t->cluster->now;
        visit->queue->evictions++;
    }
    task_set_started(t->cluster, member->pod.task, INT64_MAX);
    must_succeed(victim_spend_budgets(t->cluster, member->pod.task, -1));
    run_note_node(t->run, member->node);
    member->node = NO_NODE;
}

static void note_started(struct timeline *t, struct visitor *member)
{
    struct visit *visit = member->visit;
    int64_t now = t->cluster->now;
    meter_advance(&t->meter, now);
    member->node = task_at(t->cluster, member->pod.task)->node;
    task_set_started(t->cluster, member->pod.task, now);
    run_note_node(t->run, member->node);
    if (++visit->bound < visit->job->count)
        return;
    visit->has_started = true;
    visit->waited += now - visit->waiting_since;
    if (visit->job->run_seconds != NEVER)
        must_hold(heap_add(&t->endings, &visit->ending, now + visit->job->run_seconds,
                           (uint64_t)(visit->job - t->run->trace->jobs.at)));
}

static stow_status settle(struct timeline *t)
{
    struct plan *plan = &t->plan;
    run_learn(t->run);
    TRY(kube_check_sums(plan_run(plan), t->run->err));
    EACH_IN (i, &plan->evictions)
        note_stopped(t, visitor_of(t->run->trace, plan->evictions.at[i].task));
    EACH_IN (word, &plan->placed) {
        EACH_BIT (bit, plan->placed.at[word]) {
            struct visitor *member = visitor_of(t->run->trace, (task_id)(word * 64 + bit));
            if (member && task_at(t->cluster, member->pod.task)->node != NO_NODE)
                note_started(t, member);
        }
    }
    plan_reset(plan);
    meter_sample(&t->meter);
    return STOW_OK;
}

static void leave(struct timeline *t, size_t job, bool has_finished)
{
    struct visit *visit = t->visits[job];
    VEC(node_id) nodes = {0};
    meter_leave(&t->meter, visit, has_finished);
    EACH_OF (const struct visitor, m, visit->members, visit->job->count) {
        if (m->node == NO_NODE)
            continue;
        meter_use(&t->meter, visit, m->pod.task);
        must_push(&nodes, m->node);
    }
    visit_leave(t->run->trace, visit, has_finished);
    t->visits[job] = NULL;
    EACH_IN (i, &nodes)
        run_note_node(t->run, nodes.at[i]);
    vec_free(&nodes);
}

static int64_t sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* NEVER when all is over. */
static int64_t next_moment(struct timeline *t)
{
    const struct queue_tree *tree = t->plan.tree;
    const struct heap_entry *ending = heap_first(&t->endings), *hold = heap_first(&tree->holding);
    int64_t event =
        sooner(ending ? ending->rank : NEVER,
               t->arrived < t->arrivals.count ? t->arrivals.at[t->arrived]->submit : NEVER);
    int64_t timer = sooner(tree->wake_at, hold ? hold->rank : NEVER);
    if (timer > t->cluster->now && timer < event &&
        (event != NEVER || timer <= t->last_event + AFTERMATH_SECONDS))
        return timer;
    return t->last_event = event;
}

static stow_status play_out(struct timeline *t)
{
    struct trace *trace = t->run->trace;
    for (int64_t now; (now = next_moment(t)) != NEVER;) {
        if (now == t->last_event)
            meter_advance(&t->meter, now);
        t->cluster->now = now;
        for (struct heap_entry *first; (first = heap_first(&t->endings)) && first->rank <= now;)
            leave(t, (size_t)first->order, true);
        while (t->arrived < t->arrivals.count && t->arrivals.at[t->arrived]->submit <= now) {
            const struct trace_job *job = t->arrivals.at[t->arrived++];
            struct visit **visit = &t->visits[job - trace->jobs.at];
            TRY(visit_begin(trace, job, visit, t->run->err));
            (*visit)->queue = meter_queue(&t->meter, job);
        }
        TRY(settle(t));
        if (t->run->progress)
            t->run->progress(t->run, (double)(t->arrived + t->run->result->finished) /
                                         (2 * (double)t->arrivals.count));
    }
    return STOW_OK;
}

/* Such jobs are in no figure of waits, so they must not go unsaid. */
static void note_never_started(const struct timeline *t)
{
    struct kube *kube = t->run->trace->kube;
    const struct visit *first = NULL;
    size_t count = 0;
    EACH_IN (i, &t->run->trace->jobs) {
        bool waits = t->visits[i] && !t->visits[i]->has_started;
        first = !first && waits ? t->visits[i] : first;
        count += waits;
    }
    if (!first)
        return;
    const struct visitor *member = first->members;
    while (member->node != NO_NODE)
        member++;
    struct explanation why = explain_wait(kube, &member->pod);
    const char *message = why.refusal.message ? why.refusal.message : "its turn never comes.";
    ASSUME(kube,
           "under %s, %zu job%s never start%s, and no wait counts that; the first is %s: %.*s",
           policy_label(kube->atoms, t->run->result->policy), count, plural(count),
           count == 1 ? "s" : "", first->job->name,
           (int)(strlen(message) - text_ends(message, ".")), message);
    map_free(&why.fitting);
}

stow_status replay_timeline(struct run *run)
{
    struct trace *trace = run->trace;
    struct timeline t = {run, trace->kube->cluster, .plan = {&trace->kube->share}};
    stow_status status = run_begin(run);
    if (status != STOW_OK) {
        run_end(run);
        return status;
    }
    t.cluster->now = 0;
    t.plan.tree->wake_at = NEVER;
    t.visits = must_array(trace->jobs.count, struct visit *);
    list_arrivals(&t);
    size_t count = t.arrivals.count;
    meter_open(&t.meter, run, count ? t.arrivals.at[0]->submit : 0,
               count ? t.arrivals.at[count - 1]->submit : 0);
    status = play_out(&t);
    if (status == STOW_OK)
        note_never_started(&t);
    EACH_IN (i, &trace->jobs)
        if (t.visits[i])
            leave(&t, i, false);
    meter_close(&t.meter);
    visits_forget(trace);
    plan_free(&t.plan);
    free((void *)t.visits);
    vec_free(&t.arrivals);
    vec_free(&t.endings);
    run_end(run);
    return status;
}
