/* Implements start_play.h. Each round retries every waiting job, so the work grows with the product
 * of the waiting and the ending jobs. Past a budget, jobs end in batches, and the scheduler evicts
 * none. */
#include "whatif/questions/start_play.h"

#include "base/core/bits.h"
#include "sched/queue/plan.h"

enum {
    MOST_TRIES = 200000,
    FEWEST_ROUNDS = 12,
    NODES_PER_TRY = 32,     /* a search through all domains costs one try for this many nodes */
    MOST_TIMER_ROUNDS = 64, /* those that only a timeout or a reservation causes */
};

struct progress {
    struct heap_entry ending;
    bool has_waited, is_waiting, is_admitted;
    size_t bound;
};

struct freed_room {
    const struct timed_job *job;
    node_id node; /* NO_NODE stands for its quota */
    int64_t time;
};

struct player {
    struct timed_jobs *jobs;
    struct cluster *cluster;
    struct progress *progress; /* by job */
    struct heap endings;
    VEC(struct timed_job *) waiting;
    VEC(struct freed_room) freed;
    struct map started; /* the names of the jobs that have started */
    struct plan plan;
    size_t batch, timer_rounds;
};

static struct progress *progress_of(const struct player *p, const struct timed_job *job)
{
    return &p->progress[job - p->jobs->list.at];
}

static void end_by(struct player *p, const struct timed_job *job, int64_t time)
{
    struct heap_entry *ending = &progress_of(p, job)->ending;
    if (time == NEVER || job == p->jobs->target || (ending->heap && ending->rank <= time))
        return;
    heap_remove(ending);
    must_have_memory(heap_add(&p->endings, ending, time, (uint64_t)(job - p->jobs->list.at)));
}

static void end_job(struct player *p, struct timed_job *job)
{
    heap_remove(&progress_of(p, job)->ending);
    if (timed_job_holds_room(p->jobs, job))
        must_push(&p->freed, (struct freed_room){job, NO_NODE, p->cluster->now});
    EACH_TIMED_TASK (id, p->jobs, job)
        if (task_at(p->cluster, *id)->node != NO_NODE)
            must_push(&p->freed,
                      (struct freed_room){job, task_at(p->cluster, *id)->node, p->cluster->now});
    timed_job_end(p->jobs, job);
}

static void add_waiting(struct player *p, struct timed_job *job)
{
    struct progress *progress = progress_of(p, job);
    progress->bound = timed_job_bound(p->jobs, job);
    if (!progress->is_waiting)
        must_push(&p->waiting, job);
    progress->is_waiting = true;
}

/* A victim that is replaced waits again, and then has its whole run time. */
static void handle_evictions(struct player *p)
{
    struct map victims = {0};
    EACH_IN (i, &p->plan.evictions)
        must(map_slot(&victims, (uint64_t)p->plan.evictions.at[i].task + 1));
    EACH_OF (struct timed_job, job, p->jobs->list.at, victims.count ? p->jobs->list.count : 0) {
        const struct task *victim = NULL;
        EACH_TIMED_TASK (id, p->jobs, job)
            if (map_find(&victims, (uint64_t)*id + 1))
                victim = task_at(p->cluster, *id);
        if (!victim || job == p->jobs->target)
            continue;
        if (!victim->replaceable || victim->terminating) {
            if (!timed_job_bound(p->jobs, job))
                end_job(p, job);
        } else if (job->run_seconds != NEVER && !job->quota) {
            heap_remove(&progress_of(p, job)->ending);
            add_waiting(p, job);
        }
    }
    map_free(&victims);
}

/* Sets the deadlines of the jobs that have been admitted or have got nodes. */
static void note_starts(struct player *p)
{
    size_t kept = 0;
    int64_t now = p->cluster->now;
    EACH_IN (i, &p->waiting) {
        struct timed_job *job = p->waiting.at[i];
        struct progress *progress = progress_of(p, job);
        if (job->has_ended)
            continue;
        if (!job->needs_admission && !progress->is_admitted)
            end_by(p, job, time_after(now, job->admitted_seconds));
        progress->is_admitted = !job->needs_admission;
        size_t bound = progress->is_admitted ? timed_job_bound(p->jobs, job) : 0;
        progress->is_waiting = timed_job_waits(p->jobs, job);
        if (bound > progress->bound || !progress->is_waiting) {
            EACH_TIMED_TASK (id, p->jobs, job)
                if (progress->has_waited && task_at(p->cluster, *id)->node != NO_NODE &&
                    task_at(p->cluster, *id)->started == INT64_MAX)
                    task_set_started(p->cluster, *id, now);
            must_slot(&p->started, job->name);
            if (!progress->is_waiting || !job->quota)
                end_by(p, job, time_after(now, job->run_seconds));
        }
        progress->bound = bound;
        if (progress->is_waiting)
            p->waiting.at[kept++] = job;
    }
    p->waiting.count = kept;
}

static void run_round(struct player *p)
{
    p->jobs->sim->ops->start->admit(p->jobs);
    EACH_OF (struct timed_job, job, p->jobs->list.at, p->jobs->list.count)
        if (job->is_preempted && !job->has_ended)
            end_job(p, job);
    must_have_memory(plan_run(&p->plan) != STOW_ENOMEM);
    handle_evictions(p);
    plan_reset(&p->plan);
    note_starts(p);
}

static bool target_has_started(const struct player *p)
{
    const struct timed_jobs *jobs = p->jobs;
    return jobs->target_task != NO_TASK
               ? task_at(p->cluster, jobs->target_task)->node != NO_NODE
               : !jobs->target->has_ended && !timed_job_waits(jobs, jobs->target);
}

/* Moves the clock to the next timer or batch of deadlines. Returns false if there is none. */
static bool advance(struct player *p)
{
    const struct queue_tree *tree = p->jobs->tree;
    const struct heap_entry *first = heap_first(&p->endings), *hold = heap_first(&tree->holding);
    int64_t timer = time_sooner(tree->wake_at, hold ? hold->rank : NEVER);
    if (timer > p->cluster->now && timer < (first ? first->rank : NEVER) &&
        p->timer_rounds++ < MOST_TIMER_ROUNDS / p->batch) {
        p->cluster->now = timer;
        return true;
    }
    size_t ended = 0;
    while ((first = heap_first(&p->endings)) &&
           (ended < p->batch || first->rank <= p->cluster->now)) {
        p->cluster->now = first->rank > p->cluster->now ? first->rank : p->cluster->now;
        end_job(p, &p->jobs->list.at[first->order]);
        ended++;
    }
    return ended;
}

static void begin(struct player *p)
{
    size_t tries = 0, timed = 0;
    EACH_OF (struct timed_job, job, p->jobs->list.at, p->jobs->list.count) {
        end_by(p, job, job->ends_at);
        timed +=
            job->ends_at != NEVER || job->admitted_seconds != NEVER || job->run_seconds != NEVER;
        if (!timed_job_waits(p->jobs, job))
            continue;
        add_waiting(p, job);
        progress_of(p, job)->has_waited = true;
        tries += 1 + job->count / 8 + job->admission_cost;
        if (timed_job_in_tree(p->jobs, job)->def.topology)
            tries += p->cluster->node_count / NODES_PER_TRY;
    }
    size_t rounds = MOST_TRIES / (tries + 1);
    p->batch = 1 + timed / (rounds > FEWEST_ROUNDS ? rounds : FEWEST_ROUNDS);
    p->plan.cycle.never_evicts = p->batch > 1;
    struct queue_tree *tree = p->jobs->tree;
    UNDO_SAVE(p->jobs->sim->undo_log, tree->policy.renews_lazily);
    tree->policy.renews_lazily = true; /* or each minute would cost a round */
}

static void add_awaited(const struct player *p, const struct freed_room *room, struct map *seen,
                        struct start_answer *out)
{
    if (!must_slot(seen, room->job->name)->number++)
        must_push(&out->awaited, (struct awaited_job){room->job->name, room->time,
                                                      progress_of(p, room->job)->has_waited});
}

/* Lists the jobs that have left the target's nodes. If the last jobs to end are not among them,
 * they have freed a quota or let a job ahead start, and are listed too. */
static void list_awaited(const struct player *p, struct start_answer *out)
{
    struct map seen = {0};
    uint64_t *nodes = must_array(p->cluster->block_count, uint64_t);
    EACH_TIMED_TASK (id, p->jobs, p->jobs->target)
        if (task_at(p->cluster, *id)->node != NO_NODE)
            bits_add(nodes, task_at(p->cluster, *id)->node);
    bool gets_last_room = false;
    EACH_OF (const struct freed_room, room, p->freed.at, p->freed.count)
        gets_last_room |=
            room->time == p->cluster->now && room->node != NO_NODE && bits_has(nodes, room->node);
    for (size_t i = p->freed.count; i--;) {
        const struct freed_room *room = &p->freed.at[i];
        if (room->node != NO_NODE ? bits_has(nodes, room->node)
                                  : !gets_last_room && room->time == p->cluster->now)
            add_awaited(p, room, &seen, out);
    }
    free(nodes);
    map_free(&seen);
}

void start_play(struct timed_jobs *jobs, struct start_answer *out)
{
    struct player p = {jobs, jobs->sim->cluster, must_array(jobs->list.count, struct progress),
                       .plan = {jobs->tree}};
    begin(&p);
    do {
        out->starting_first = p.started.count - !!map_find(&p.started, MAP_KEY(jobs->target->name));
        run_round(&p);
    } while (!target_has_started(&p) && advance(&p));
    if (target_has_started(&p)) {
        out->at_deadlines = p.cluster->now;
        out->is_approximate = p.batch > 1;
        list_awaited(&p, out);
        jobs->sim->ops->start->check_target(jobs);
    }
    plan_free(&p.plan);
    map_free(&p.started);
    vec_free(&p.freed);
    vec_free(&p.waiting);
    vec_free(&p.endings);
    free(p.progress);
}
