/* Implements start.h. Queues keep state that no trial undoes, so the play and the proof each have
 * the jobs listed anew. */
#include "whatif/questions/start.h"

#include "whatif/questions/start_bound.h"
#include "whatif/questions/start_endings.h"
#include "whatif/questions/start_play.h"
#include "whatif/questions/trial.h"

typedef void start_step(struct timed_jobs *jobs, struct start_answer *out);

static void with_jobs(struct simulation *sim, start_step *step, struct start_answer *out)
{
    struct timed_jobs jobs = {sim};
    struct trial trial = trial_begin(sim);
    UNDO_SAVE(sim->undo_log, sim->cluster->now);
    sim->ops->start->list(&jobs);
    if (jobs.target && sim->status == STOW_OK)
        step(&jobs, out);
    if (jobs.doubt && (out->kind == START_FOLLOWS_DEADLINES || out->kind == START_NEEDS_ENDINGS)) {
        start_answer_free(out);
        *out = (struct start_answer){START_IS_UNKNOWN, out->now, NEVER,
                                     .latest = NEVER,  NEVER,    .reason = jobs.doubt};
    }
    trial_undo(sim, trial);
    vec_free(&jobs.list);
    vec_free(&jobs.tasks);
}

static void play(struct timed_jobs *jobs, struct start_answer *out)
{
    out->now = jobs->sim->cluster->now;
    out->expires_at = jobs->target->ends_at;
    start_play(jobs, out);
    out->awaits_deadlines_too = jobs->sim->cluster->now > out->now;
    if (out->at_deadlines == NEVER)
        start_find_endings(jobs, out);
    else if (out->at_deadlines > out->now)
        out->kind = START_FOLLOWS_DEADLINES;
}

struct start_answer start_find(struct simulation *sim)
{
    struct start_answer out = {.at_deadlines = NEVER, .latest = NEVER, .expires_at = NEVER};
    if (!sim->ops->start || !sim->cluster->node_count)
        return out;
    with_jobs(sim, play, &out);
    if (out.kind == START_FOLLOWS_DEADLINES)
        with_jobs(sim, start_bound, &out);
    if (out.is_approximate && out.at_deadlines > out.latest)
        out.at_deadlines = out.latest;
    if (out.kind != START_FOLLOWS_DEADLINES || out.expires_at > out.latest)
        out.expires_at = NEVER;
    return out;
}

void start_answer_free(struct start_answer *answer)
{
    vec_free(&answer->awaited);
}
