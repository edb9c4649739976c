/* Implements start_endings.h. It ends the most useful jobs until the waiting job fits, and then
 * spares those that were not needed, by Junker's QuickXplain. */
#include "whatif/questions/start_endings.h"

#include "base/core/bits.h"
#include "whatif/questions/trial.h"

enum {
    MOST_PLACEMENTS = 20000
};

/* The jobs of one name, as a chain through `next_of_name`. */
struct candidate {
    size_t first; /* an index in the list of jobs, plus one */
    double use;   /* how much it frees of what the waiting job asks for */
    bool is_long_running, is_needed;
};

struct search {
    struct timed_jobs *jobs;
    struct timed_job *waiting;
    size_t *next_of_name;
    struct {
        struct candidate *at;
        size_t count;
    } candidates;
    size_t tries_left;
};

#define EACH_JOB_OF(job, s, candidate)                                                             \
    for (size_t job##_at = (candidate)->first; job##_at;                                           \
         job##_at = (s)->next_of_name[job##_at - 1])                                               \
        EACH_OF (struct timed_job, job, (s)->jobs->list.at + job##_at - 1, 1)

static int by_preference(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->is_long_running != b->is_long_running ? ORDER(a->is_long_running, b->is_long_running)
           : a->use != b->use                       ? ORDER(b->use, a->use)
                                                    : ORDER(a->first, b->first);
}

static double use_of(const struct cluster *cluster, const struct amount *wanted, task_id task)
{
    double use = 0;
    EACH_AMOUNT (i, wanted) {
        double total =
            wide_to_double(cluster->resources.at[wanted[i].resource]->total_capacity) + 1;
        use += (double)wanted[i].value / total *
               (double)amounts_value(task_spec(cluster, task)->requests, wanted[i].resource) /
               total;
    }
    return use;
}

static void list_candidates(struct search *s)
{
    const struct cluster *cluster = s->jobs->sim->cluster;
    const struct amount *wanted = NULL;
    struct map by_name = {0};
    s->candidates.at = must_array(s->jobs->list.count, struct candidate);
    EACH_TIMED_TASK (id, s->jobs, s->waiting)
        wanted = task_spec(cluster, *id)->requests;
    EACH_IN (i, &s->jobs->list) {
        const struct timed_job *job = &s->jobs->list.at[i];
        if (job == s->waiting || job == s->jobs->target || !timed_job_holds_room(s->jobs, job))
            continue;
        struct map_slot *slot = must_slot(&by_name, job->name);
        if (!slot->number)
            slot->number = (int64_t)++s->candidates.count;
        struct candidate *candidate = &s->candidates.at[slot->number - 1];
        s->next_of_name[i] = candidate->first;
        candidate->first = i + 1;
        EACH_TIMED_TASK (id, s->jobs, job) {
            candidate->use += use_of(cluster, wanted, *id);
            candidate->is_long_running |= (task_at(cluster, *id)->traits & TRAIT_LONG_RUNNING) != 0;
        }
    }
    map_free(&by_name);
    vec_sort(&s->candidates, by_preference);
}

static void end_range(struct search *s, size_t first, size_t end, bool only_needed)
{
    for (size_t i = first; i < end; i++)
        if (!only_needed || s->candidates.at[i].is_needed)
            EACH_JOB_OF (job, s, &s->candidates.at[i])
                timed_job_end(s->jobs, job);
}

/* Cuts the candidates to a prefix that is enough, and writes the nodes that the waiting job then
 * gets. Returns false if all of them are not enough. */
static bool cut_to_prefix(struct search *s, uint64_t *nodes)
{
    struct simulation *sim = s->jobs->sim;
    struct trial all = trial_begin(sim);
    size_t ended = 0;
    bool fits = false;
    while (!fits && ended < s->candidates.count) {
        size_t end = ended + 1 + ended / 2;
        end = end < s->candidates.count ? end : s->candidates.count;
        end_range(s, ended, end, false);
        ended = end;
        struct trial trial = trial_begin(sim);
        if ((fits = timed_job_start_alone(s->jobs, s->waiting)))
            EACH_TIMED_TASK (id, s->jobs, s->waiting)
                bits_add(nodes, task_at(sim->cluster, *id)->node);
        trial_undo(sim, trial);
    }
    trial_undo(sim, all);
    s->candidates.count = ended;
    return fits;
}

/* Keeps only the candidates on these nodes, if they are enough. */
static void cut_to_nodes(struct search *s, const uint64_t *nodes)
{
    struct simulation *sim = s->jobs->sim;
    EACH_OF (struct candidate, candidate, s->candidates.at, s->candidates.count) {
        EACH_JOB_OF (job, s, candidate) {
            EACH_TIMED_TASK (id, s->jobs, job) {
                node_id node = task_at(sim->cluster, *id)->node;
                candidate->is_needed |= node != NO_NODE && bits_has(nodes, node);
            }
        }
    }
    struct trial trial = trial_begin(sim);
    end_range(s, 0, s->candidates.count, true);
    bool is_enough = timed_job_fits_alone(s->jobs, s->waiting);
    trial_undo(sim, trial);
    size_t kept = 0;
    EACH_OF (struct candidate, candidate, s->candidates.at, s->candidates.count) {
        if (candidate->is_needed || !is_enough) {
            candidate->is_needed = true;
            s->candidates.at[kept++] = *candidate;
        }
    }
    s->candidates.count = kept;
}

/* The waiting job fits once this range has ended. This clears `is_needed` where it can. */
static void spare(struct search *s, size_t first, size_t end)
{
    if (first == end || !s->tries_left)
        return;
    s->tries_left--;
    if (timed_job_fits_alone(s->jobs, s->waiting)) {
        for (size_t i = first; i < end; i++)
            s->candidates.at[i].is_needed = false;
        return;
    }
    size_t middle = (first + end) / 2;
    for (int half = 0; middle > first && half < 2; half++) {
        struct trial trial = trial_begin(s->jobs->sim);
        end_range(s, half ? middle : first, half ? end : middle, true);
        spare(s, half ? first : middle, half ? middle : end);
        trial_undo(s->jobs->sim, trial);
    }
}

/* Returns the waiting job that keeps a job which fits from starting, or NULL. */
static struct timed_job *find_job_ahead(const struct timed_jobs *jobs)
{
    const struct timed_job *target = jobs->target;
    struct timed_job *first = NULL;
    EACH_OF (struct timed_job, job, jobs->list.at, jobs->list.count) {
        if (job == target || job->has_ended)
            continue;
        if (job->needs_admission && job->place.is_strict && job->quota == target->quota &&
            !queue_place_is_behind(job->place, target->place) &&
            (!first || queue_place_is_behind(first->place, job->place)))
            first = job;
        EACH_TIMED_TASK (id, jobs, job)
            if (!first && task_at(jobs->sim->cluster, *id)->held_node != NO_NODE)
                first = job;
    }
    return first;
}

void start_find_endings(struct timed_jobs *jobs, struct start_answer *out)
{
    struct search s = {jobs, jobs->target};
    struct timed_job *ahead = find_job_ahead(jobs);
    timed_jobs_drop_holds(jobs);
    if (timed_job_fits_alone(jobs, jobs->target)) {
        if (!ahead || timed_job_fits_alone(jobs, ahead))
            return;
        s.waiting = ahead;
        out->behind = ahead->name;
    }
    s.next_of_name = must_array(jobs->list.count, size_t);
    s.tries_left = MOST_PLACEMENTS / (s.waiting->count + s.waiting->admission_cost + 1);
    uint64_t *nodes = must_array(jobs->sim->cluster->block_count, uint64_t);
    list_candidates(&s);
    out->kind = cut_to_prefix(&s, nodes) ? START_NEEDS_ENDINGS : START_IS_IMPOSSIBLE;
    if (out->kind == START_NEEDS_ENDINGS) {
        cut_to_nodes(&s, nodes);
        spare(&s, 0, s.candidates.count);
    }
    EACH_OF (const struct candidate, candidate, s.candidates.at, s.candidates.count)
        if (candidate->is_needed)
            must_push(&out->awaited,
                      (struct awaited_job){jobs->list.at[candidate->first - 1].name, NEVER});
    free(nodes);
    free(s.next_of_name);
    free(s.candidates.at);
}
