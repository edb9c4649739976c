/* Implements start_bound.h, by the argument of Graham's bound for list scheduling.
 *
 * Take a time at which the job fits alone, once the running jobs that are due by then have ended.
 * From then on it can be kept waiting only by jobs that wait now, its rivals, and only while the
 * weights (job_shapes.h) of those that run add up to 1. Each rival runs once, for at most its time
 * limit, so the rivals can keep that up only for so long. The best of several such times counts.
 *
 * The same argument gives each rival a latest start, and so a latest end, which shortens what it
 * can add. If the job may also wait for the turn of others, it waits only while one of those does
 * not fit, so a rival gets its largest weight for any of them.
 *
 * A rival that preempts holds its room while its victims leave, which counts as part of its run. */
#include "whatif/questions/start_bound.h"

#include "base/core/bits.h"
#include "sched/queue/emulation.h"
#include "whatif/questions/job_shapes.h"
#include "whatif/questions/trial.h"

enum {
    MOST_MEASUREMENTS = 1024, /* of shapes at times */
    MOST_SAMPLES = 48,
    MOST_REFINED_SHAPES = 256,
    LATE_WINDOWS = 16,
};

struct rival {
    struct timed_job *job;
    size_t shape;
    int64_t seconds; /* the longest that it runs */
    int64_t ends_by;
    int64_t wait_for_victims;
    int64_t left;      /* the longest that it runs within the present window */
    bool can_go_first; /* of the target */
};

/* The room for every shape at one time. */
struct sample {
    int64_t time;
    struct shape_room *rooms;
};

struct prover {
    struct timed_jobs *jobs;
    struct job_shapes shapes;
    VEC(struct rival) rivals;
    VEC(struct timed_job *) running; /* those with deadlines, the first to end first */
    VEC(struct sample) samples;
    double *weights;     /* by shape */
    VEC(size_t) awaited; /* the target's shape, and those of the jobs that it may wait behind */
    bool is_serial;      /* room is held for waiting jobs, so any rival has the weight 1 */
};

static int by_end(const void *left, const void *right)
{
    const struct timed_job *a = *(struct timed_job *const *)left,
                           *b = *(struct timed_job *const *)right;
    return a->ends_at != b->ends_at ? ORDER(a->ends_at, b->ends_at) : ORDER(a, b);
}

static int by_time_left(const void *left, const void *right)
{
    const struct rival *a = left, *b = right;
    return a->left != b->left ? ORDER(a->left, b->left) : ORDER(a->job, b->job);
}

/* Tasks that need not start together may run one after another. */
static int64_t longest_run(const struct prover *p, const struct timed_job *job)
{
    const struct job *gang = timed_job_in_tree(p->jobs, job);
    bool starts_together = job_is_forming(gang) && !gang->def.has_placeholders &&
                           job->count + gang->staying + gang->finished <= gang->def.min_members;
    wide seconds = (wide)job->run_seconds * (starts_together ? 1 : (wide)job->count);
    return (int64_t)wide_min(seconds, job->admitted_seconds);
}

static int64_t priority_of(const struct prover *p, const struct timed_job *job, bool is_highest)
{
    int64_t found = is_highest ? INT64_MIN : INT64_MAX;
    EACH_TIMED_TASK (id, p->jobs, job) {
        const struct spec *spec = task_spec(p->jobs->sim->cluster, *id);
        if (is_highest ? spec->may_preempt && spec->priority > found : spec->priority < found)
            found = spec->priority;
    }
    return found;
}

/* Returns a priority that all the job's victims are below. Queues may evict at any priority. */
static int64_t victims_are_below(const struct prover *p, const struct timed_job *job)
{
    const struct job *own = timed_job_in_tree(p->jobs, job);
    bool goes_by_queues = own != &p->jobs->tree->default_job && !own->def.uses_kube_scheduler &&
                          (p->jobs->tree->policy.reclaims ||
                           p->jobs->tree->policy.preempts_by_share || job_eviction_rules(own));
    int64_t priority = priority_of(p, job, true);
    return job->may_preempt_for_quota || job->is_in_doubt ||
                   (goes_by_queues && priority != INT64_MIN)
               ? INT64_MAX
               : priority;
}

static int64_t longest_grace_below(const struct prover *p, int64_t priority)
{
    int64_t longest = 0;
    EACH_OF (const struct timed_job, job, p->jobs->list.at, p->jobs->list.count)
        if (job != p->jobs->target && job->grace_seconds > longest &&
            priority_of(p, job, false) < priority)
            longest = job->grace_seconds;
    return longest;
}

static void add_waits_for_victims(struct prover *p)
{
    struct map by_priority = {0};
    EACH_OF (struct rival, rival, p->rivals.at, p->rivals.count) {
        int64_t priority = victims_are_below(p, rival->job);
        if (priority == INT64_MIN)
            continue;
        struct map_slot *slot = must(map_slot(&by_priority, (uint64_t)priority ^ BIT(63)));
        if (!slot->number)
            slot->number = longest_grace_below(p, priority) + 1;
        rival->wait_for_victims = slot->number - 1;
        rival->seconds = time_after(rival->seconds, rival->wait_for_victims);
    }
    map_free(&by_priority);
}

/* Returns whether the scheduler may keep free room from the target for another waiting job. */
static bool holds_room_for_others(const struct prover *p)
{
    const struct queue_tree *tree = p->jobs->tree;
    const struct timed_job *target = p->jobs->target;
    const struct job *own = timed_job_in_tree(p->jobs, target);
    bool holds = tree->policy.reserve_after != NEVER || tree->policy.blocking != SKIPS_BLOCKED;
    EACH_OF (const struct rival, rival, p->rivals.at, p->rivals.count) {
        const struct timed_job *job = rival->job;
        const struct job *other = timed_job_in_tree(p->jobs, job);
        holds |= other->def.has_placeholders ||
                 (other->def.minimum &&
                  (!other->def.emulation || (own->def.minimum && !own->progress.is_admitted)));
        /* Once admitted, it has quota for as long as it waits for nodes. */
        holds |= job->needs_admission && job->admitted_seconds == NEVER &&
                 job->run_seconds != NEVER && target->needs_admission &&
                 job->quota == target->quota;
        EACH_TIMED_TASK (id, p->jobs, job)
            holds |= task_at(tree->cluster, *id)->held_node != NO_NODE;
    }
    return holds;
}

/* Returns a job's place in the scheduler's own order, where that is fixed. kube-scheduler retries
 * pods of one priority in any order. */
static struct queue_place place_of(const struct prover *p, const struct timed_job *job)
{
    const struct queue_tree *tree = p->jobs->tree;
    const struct job *own = timed_job_in_tree(p->jobs, job);
    if (job->is_in_doubt)
        return (struct queue_place){0};
    if (job->needs_admission)
        return job->place;
    if (p->is_serial || tree->policy.shortest_job_first || !job->count)
        return (struct queue_place){0};
    if (own == &tree->default_job)
        return (struct queue_place){
            own, task_spec(tree->cluster, p->jobs->tasks.at[job->first])->priority};
    const struct job *target = timed_job_in_tree(p->jobs, p->jobs->target);
    bool goes_by_age = job_is_forming(own) && !own->staying && !own->def.deadline &&
                       !own->def.uses_kube_scheduler && own->def.priority == target->def.priority &&
                       job->count <= own->def.min_members;
    return (struct queue_place){goes_by_age ? own->def.queue : NULL, 0, own->def.created};
}

static void list_rivals(struct prover *p)
{
    struct timed_job *target = p->jobs->target;
    must_push(&p->awaited, job_shapes_add(&p->shapes, target));
    EACH_OF (struct timed_job, job, p->jobs->list.at, p->jobs->list.count) {
        if (job == target)
            continue;
        if (job->ends_at != NEVER && timed_job_holds_room(p->jobs, job))
            must_push(&p->running, job);
        if (!timed_job_waits(p->jobs, job))
            continue;
        size_t shape = job_shapes_add(&p->shapes, job);
        if (!p->shapes.list.at[shape].is_hopeless)
            must_push(&p->rivals, (struct rival){job, shape, longest_run(p, job), job->ends_at});
    }
    vec_sort(&p->running, by_end);
    add_waits_for_victims(p);
    p->is_serial = holds_room_for_others(p);
    struct queue_place own = place_of(p, target);
    bool *is_awaited = must_array(p->shapes.list.count, bool);
    is_awaited[0] = true;
    EACH_OF (struct rival, rival, p->rivals.at, p->rivals.count) {
        struct queue_place place = place_of(p, rival->job);
        rival->can_go_first =
            !queue_place_is_behind(place, own) || (!own.is_strict && rival->shape);
        bool has_turn =
            place.is_strict && target->needs_admission && rival->job->quota == target->quota;
        if (rival->can_go_first && (p->is_serial || has_turn) && !is_awaited[rival->shape]) {
            is_awaited[rival->shape] = true;
            must_push(&p->awaited, rival->shape);
        }
    }
    free(is_awaited);
}

static void end_running(struct prover *p, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        timed_job_end(p->jobs, p->running.at[i]);
}

/* Returns how many of the running jobs must end before the target fits alone, or all of them. */
static size_t first_fit(struct prover *p)
{
    struct simulation *sim = p->jobs->sim;
    struct trial all = trial_begin(sim);
    size_t ended = 0, low = 0, high = p->running.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        struct trial trial = trial_begin(sim);
        end_running(p, ended, middle);
        if (timed_job_fits_alone(p->jobs, p->jobs->target)) {
            trial_undo(sim, trial);
            high = middle;
        } else {
            trial_keep(sim);
            ended = middle;
            low = middle + 1;
        }
    }
    trial_undo(sim, all);
    return low;
}

static void add_sample(struct prover *p, size_t ended)
{
    int64_t now = p->jobs->sim->cluster->now,
            last = ended ? p->running.at[ended - 1]->ends_at : now;
    struct sample sample = {last > now ? last : now,
                            must_array(p->shapes.list.count, struct shape_room)};
    bool measures_all = p->shapes.list.count <= MOST_REFINED_SHAPES && !p->is_serial;
    for (size_t i = 0; i < (measures_all ? p->shapes.list.count : p->awaited.count); i++) {
        size_t shape = measures_all ? i : p->awaited.at[i];
        sample.rooms[shape] = job_shape_measure(&p->shapes, &p->shapes.list.at[shape]);
    }
    must_push(&p->samples, sample);
}

/* Measures at even steps through the deadlines, and at steps that grow from the first fit. */
static void take_samples(struct prover *p)
{
    size_t count = p->running.count, fit = first_fit(p);
    size_t most = MOST_MEASUREMENTS / p->shapes.list.count / 2;
    most = most < 1 ? 1 : most < MOST_SAMPLES / 2 ? most : MOST_SAMPLES / 2;
    size_t step = count / most + 1, next_late = fit, growth = most > 8 ? 2 : 8;
    for (size_t ended = 0; ended <= count; ended++) {
        if (ended == next_late || ended == count || (most > 1 && ended % step == 0))
            add_sample(p, ended);
        if (ended == next_late && most > 1)
            next_late = fit + (ended > fit ? (ended - fit) * growth : 1);
        if (ended < count)
            end_running(p, ended, ended + 1);
    }
}

static void open_window(struct prover *p, int64_t from)
{
    EACH_OF (struct rival, rival, p->rivals.at, p->rivals.count)
        rival->left = time_sooner(rival->seconds, rival->ends_by == NEVER ? NEVER
                                                  : rival->ends_by > from ? rival->ends_by - from
                                                                          : 0);
    vec_sort(&p->rivals, by_time_left);
}

/* Sets the rivals' weights against these shapes. Returns false if one of them does not fit. */
static bool weigh(struct prover *p, const struct sample *sample, const size_t *shapes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!sample->rooms[shapes[i]].fits)
            return false;
    EACH_IN (other, &p->shapes.list) {
        double *weight = &p->weights[other];
        *weight = p->is_serial;
        for (size_t i = 0; i < count && *weight < 1; i++) {
            double own = job_shape_weight(&p->shapes, &p->shapes.list.at[shapes[i]],
                                          &sample->rooms[shapes[i]], &p->shapes.list.at[other]);
            *weight = own > *weight ? own : *weight;
        }
    }
    return true;
}

/* Returns the longest time L for which the rivals can keep a weight of 1 running in the window:
 * the sum of weight x min(left, L) must reach L. */
static int64_t longest_delay(const struct prover *p, bool is_for_target)
{
    const double slack = 1e-9; /* rounding may only lengthen the delay */
    double running = 0, done = 0;
    EACH_OF (const struct rival, rival, p->rivals.at, p->rivals.count)
        running += !is_for_target || rival->can_go_first ? p->weights[rival->shape] : 0;
    EACH_OF (const struct rival, rival, p->rivals.at, p->rivals.count) {
        double weight = !is_for_target || rival->can_go_first ? p->weights[rival->shape] : 0;
        if (running < 1 - slack && done / (1 - running) < (double)rival->left)
            break;
        if (weight > 0 && rival->left == NEVER)
            return NEVER;
        done += weight * (double)rival->left;
        running -= weight;
    }
    double delay = done / (1 - running) * (1 + slack);
    return delay < 0x1p40 ? (int64_t)delay : NEVER;
}

/* Gives a latest end to each rival that waits for nothing but room. */
static void bound_rivals(struct prover *p)
{
    size_t count = p->shapes.list.count;
    if (p->is_serial || count > MOST_REFINED_SHAPES)
        return;
    int64_t *latest = must_array(count, int64_t);
    struct map strict_quotas = {0};
    for (size_t shape = 0; shape < count; shape++)
        latest[shape] = NEVER;
    EACH_OF (const struct sample, sample, p->samples.at, p->samples.count) {
        open_window(p, sample->time);
        for (size_t shape = 0; shape < count; shape++)
            if (sample->time < latest[shape] && weigh(p, sample, &shape, 1))
                latest[shape] =
                    time_sooner(latest[shape], time_after(sample->time, longest_delay(p, false)));
    }
    EACH_OF (const struct timed_job, job, p->jobs->list.at, p->jobs->list.count)
        if (job->needs_admission && (job->place.is_strict || job->admitted_seconds == NEVER))
            must_slot(&strict_quotas, job->quota);
    EACH_OF (struct rival, rival, p->rivals.at, p->rivals.count) {
        const struct timed_job *job = rival->job;
        bool may_wait_for_turn = job->needs_admission
                                     ? map_find(&strict_quotas, MAP_KEY(job->quota)) != NULL
                                     : timed_job_in_tree(p->jobs, job)->def.minimum != NULL;
        if (!may_wait_for_turn)
            rival->ends_by =
                time_sooner(rival->ends_by,
                            time_after(time_after(latest[rival->shape], rival->wait_for_victims),
                                       time_sooner(job->admitted_seconds, job->run_seconds)));
    }
    map_free(&strict_quotas);
    free(latest);
}

static int64_t latest_from(struct prover *p, int64_t from)
{
    open_window(p, from);
    return time_after(from, longest_delay(p, true));
}

/* Tries a window from each sample, and then from the times by which some rivals have ended. */
static int64_t bound_target(struct prover *p)
{
    int64_t latest = NEVER, last_end = 0;
    EACH_OF (const struct rival, rival, p->rivals.at, p->rivals.count)
        if (rival->can_go_first && rival->ends_by != NEVER && rival->ends_by > last_end)
            last_end = rival->ends_by;
    const struct sample *last = NULL;
    EACH_OF (const struct sample, sample, p->samples.at, p->samples.count) {
        if (sample->time < latest && weigh(p, sample, p->awaited.at, p->awaited.count)) {
            latest = time_sooner(latest, latest_from(p, sample->time));
            last = sample;
        }
    }
    for (int64_t i = 1; last && last_end > last->time && i <= LATE_WINDOWS; i++)
        latest = time_sooner(
            latest, latest_from(p, last->time + (last_end - last->time) * i / LATE_WINDOWS));
    return latest;
}

static const char *why_unbounded(struct prover *p)
{
    struct atoms *atoms = p->jobs->sim->atoms;
    const struct sample *last = &p->samples.at[p->samples.count - 1];
    if (p->shapes.list.at[0].needs_other_tasks)
        return atom_text(atoms, "its affinity or spread depends on tasks that may end");
    if (!last->rooms[0].fits)
        return atom_text(atoms, "it does not fit in full beside the jobs that have no deadline");
    EACH_OF (const size_t, shape, p->awaited.at, p->awaited.count)
        if (!last->rooms[*shape].fits)
            return atom_format(atoms, "it may have to wait behind %s, which has no latest start",
                               p->shapes.list.at[*shape].job->name);
    weigh(p, last, p->awaited.at, p->awaited.count);
    EACH_OF (const struct rival, rival, p->rivals.at, p->rivals.count)
        if (rival->can_go_first && rival->left == NEVER && p->weights[rival->shape] > 0)
            return atom_format(atoms, "%s may start before it, and has no deadline",
                               rival->job->name);
    return atom_text(atoms, "the jobs that may start before it can run for too long");
}

void start_bound(struct timed_jobs *jobs, struct start_answer *out)
{
    struct prover p = {jobs, {jobs}};
    list_rivals(&p);
    p.weights = must_array(p.shapes.list.count, double);
    timed_jobs_drop_holds(jobs);
    take_samples(&p);
    bound_rivals(&p);
    out->latest = bound_target(&p);
    out->reason = out->latest == NEVER ? why_unbounded(&p) : NULL;
    out->proviso = jobs->proviso;
    EACH_OF (struct sample, sample, p.samples.at, p.samples.count) {
        EACH_IN (shape, &p.shapes.list)
            vec_free(&sample->rooms[shape].quotas);
        free(sample->rooms);
    }
    vec_free(&p.samples);
    vec_free(&p.running);
    vec_free(&p.rivals);
    vec_free(&p.awaited);
    free(p.weights);
    job_shapes_free(&p.shapes);
}
