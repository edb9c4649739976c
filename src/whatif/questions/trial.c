/* Trials, the reruns that vary what a real scheduler would, and plays that are checked by them. */
#include "whatif/questions/trial.h"

#include "base/util/clock.h"
#include "whatif/questions/certainty.h"

enum {
    /* One question's reruns share this much work. A task is one unit of it, and a node the next. */
    RERUN_WORK = 16384,
    NODE_WORK = 16,
    MOST_RERUNS = 128,
};

/* Whether tasks wait in the lines of sched/queue. Those shuffle them whenever the chance has a
 * seed, whatever its order, and know a task by its number of arrival, which must then not be
 * reused. */
static bool has_lines(const struct scene *scene)
{
    return scene->cluster->on_owned != NULL;
}

struct trial trial_begin(struct scene *scene)
{
    return (struct trial){transaction_begin(scene->cluster), trail_begin(scene->trail),
                          scene->cluster->arrivals};
}

void trial_undo(struct scene *scene, struct trial trial)
{
    transaction_rollback(scene->cluster, trial.transaction);
    trail_undo(scene->trail, trial.mark);
    if (!has_lines(scene))
        scene->cluster->arrivals = trial.arrivals;
}

void trial_keep(struct scene *scene)
{
    transaction_commit(scene->cluster);
    trail_end(scene->trail);
}

void outcome_clear(struct outcome *outcome)
{
    outcome->placed.count = outcome->missed.count = outcome->rivals = outcome->confined =
        outcome->departures = 0;
}

void outcome_free(struct outcome *outcome)
{
    vec_free(&outcome->placed);
    vec_free(&outcome->missed);
}

const struct shape *scene_shape(struct scene *scene, task_id task)
{
    struct shape *shape;
    must_succeed(shape_of(scene->cluster, task, &shape));
    return shape;
}

size_t shape_room(struct cluster *cluster, const struct shape *shape, size_t enough)
{
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count && count < enough; block++) {
        struct batch batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
        count += bits_count(shape_filter(shape, ALL_STEPS, &batch, cluster->present[block]));
    }
    return count;
}

uint64_t shape_reach(struct cluster *cluster, const struct shape *shape, node_id block)
{
    struct batch batch = {cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    uint64_t live = cluster->present[block];
    EACH_OF (const struct filter, f, shape->filters, shape->filter_count)
        live = f->is_set ? f->narrow(f, &batch, live) : live;
    return live;
}

/* Only `pack` has a forecast. Its scheduler is this one, which compares all nodes, and itself
 * orders the tasks that wait together. */
bool scene_packs(const struct scene *scene)
{
    return scene->cluster->forecast != NULL;
}

bool search_needs_reruns(const struct scene *scene)
{
    return !scene->skips_reruns && !notes_accept(scene->notes, ASSUME_ORDER);
}

size_t rerun_count(const struct scene *scene, size_t tasks, enum rigour rigour)
{
    size_t count =
        (size_t)rigour * RERUN_WORK / (1 + tasks + (size_t)NODE_WORK * scene->cluster->node_count);
    return scene->skips_reruns                    ? 0
           : count < FEWEST_RERUNS                ? FEWEST_RERUNS
           : count > (size_t)rigour * MOST_RERUNS ? (size_t)rigour * MOST_RERUNS
                                                  : count;
}

struct chance rerun_chance(const struct scene *scene, size_t rerun)
{
    static const enum task_order in_turn[] = {ORDER_SHUFFLED, ORDER_BY_WORKLOAD, ORDER_SHUFFLED};
    struct chance chance = {.origin = scene->cluster->arrivals};
    if (!rerun)
        return chance;
    chance.sample = scene_packs(scene) ? 0 : scene->peer_sample;
    chance.ties = rerun;
    chance.seed = has_lines(scene) ? 0 : rerun;
    chance.order = rerun == HARDEST_RERUN       ? ORDER_SMALLEST_FIRST
                   : rerun == HARDEST_RERUN + 1 ? ORDER_LARGEST_FIRST
                                                : in_turn[rerun % COUNT_OF(in_turn)];
    chance.ignores_priority = rerun % 2;
    return chance;
}

size_t rerun_find(struct scene *scene, size_t count, bool (*is_found)(void *context, size_t rerun),
                  void *context)
{
    double start = clock_seconds(), before = scene->rerun_seconds;
    size_t found = 0;
    for (size_t rerun = 1; !found && rerun <= count; rerun++)
        found = is_found(context, rerun) ? rerun : 0;
    scene->rerun_seconds = before + clock_seconds() - start;
    return found;
}

void play_undo(struct scene *scene, struct trial trial)
{
    trial_undo(scene, trial);
    scene->cluster->arrivals = trial.arrivals;
}

struct chance play_chance(const struct scene *scene, size_t rerun)
{
    struct chance chance = rerun_chance(scene, rerun);
    chance.puts_new_last = chance.spares_existing = scene_packs(scene);
    if (chance.order == ORDER_SHUFFLED && chance.spares_existing)
        chance.order = ORDER_BY_WORKLOAD;
    chance.seed = chance.order == ORDER_SHUFFLED ? rerun : chance.seed;
    chance.ignores_priority &= chance.seed && scene->has_proposals;
    return chance;
}

void play_rerun(struct scene *scene, size_t rerun, struct outcome *out)
{
    scene->cluster->chance = play_chance(scene, rerun);
    scene->ops->play(scene, out);
    scene->cluster->chance = (struct chance){0};
}

size_t play_rerun_count(const struct scene *scene, size_t tasks, enum rigour rigour)
{
    return scene_packs(scene) && !scene->has_proposals ? 0 : rerun_count(scene, tasks, rigour);
}

static size_t asked_misses(const struct outcome *outcome)
{
    size_t count = 0;
    EACH_IN (i, &outcome->missed)
        count += outcome->missed.at[i].is_asked;
    return count;
}

/* What only the dialect's description of a play tells. */
struct summary {
    bool is_no, stalls, has_failures;
};

static struct summary summarise(struct scene *scene)
{
    struct plan_view view = {0};
    struct notes_mark notes = notes_mark(scene->notes);
    size_t doubts = scene->notes->doubts;
    scene->ops->describe(scene, false, &view);
    notes_rewind(scene->notes, scene->atoms, notes);
    scene->notes->doubts = doubts;
    struct summary summary = {view.verdict == VERDICT_NO, view.stalled.count, view.failures.count};
    plan_view_free(&view);
    return summary;
}

/* A proposal also fails if it takes the room of a task that was pending. */
bool play_fails(struct scene *scene, const struct outcome *outcome)
{
    return scene->status != STOW_OK || asked_misses(outcome) ||
           (scene->has_proposals && outcome->missed.count && summarise(scene).is_no);
}

static bool play_is_hopeless(struct scene *scene, struct trial trial, const struct outcome *outcome)
{
    if (scene->status != STOW_OK)
        return true;
    if (outcome_hinders(scene, trial, outcome))
        return outcome_has_misfit(scene, outcome);
    bool are_refused = asked_misses(outcome);
    EACH_IN (i, &outcome->missed)
        are_refused &= !outcome->missed.at[i].is_asked || outcome->missed.at[i].id == NO_TASK;
    struct summary summary =
        scene->has_proposals || are_refused ? summarise(scene) : (struct summary){0};
    return (are_refused && !summary.has_failures) ||
           outcome_is_hopeless(scene, outcome, summary.stalls);
}

struct replay {
    struct scene *scene;
    struct outcome *outcome;
    bool fails; /* in our own order, like the next */
    size_t missed;
    size_t count;
    bool has_tried_pending, pending_varies;
};

/* Whether more are left out even when the proposal comes after all that is pending. */
static bool pending_does_worse(void *context, size_t rerun)
{
    struct replay *r = context;
    struct scene *scene = r->scene;
    struct trial trial = trial_begin(scene);
    scene->cluster->chance = play_chance(scene, rerun);
    scene->cluster->chance.seed = rerun_chance(scene, rerun).seed;
    scene->cluster->chance.puts_new_last = true;
    scene->ops->play(scene, r->outcome);
    scene->cluster->chance = (struct chance){0};
    play_undo(scene, trial);
    return r->outcome->missed.count > r->missed;
}

/* Whether a task that is left out would fit but for the new ones, which it takes off their nodes.
 */
static bool new_tasks_are_in_the_way(struct scene *scene, const struct outcome *outcome)
{
    size_t count = 0;
    EACH_IN (i, &outcome->placed) {
        const struct task *task = task_at(scene->cluster, outcome->placed.at[i]);
        if (task->created || task->node == NO_NODE)
            continue;
        must_succeed(task_unbind(scene->cluster, outcome->placed.at[i]));
        count++;
    }
    EACH_OF (const struct miss, miss, outcome->missed.at, outcome->missed.count)
        if (miss->id == NO_TASK || shape_room(scene->cluster, scene_shape(scene, miss->id), 1))
            return true;
    return !count;
}

/* Bystanders that lack room for all may take turns at being left out. If how many fit depends on
 * order anyway, a proposal is to blame for one more only if it has that one's room. */
static bool ends_otherwise(void *context, size_t rerun)
{
    struct replay *r = context;
    struct trial trial = trial_begin(r->scene);
    play_rerun(r->scene, rerun, r->outcome);
    bool strands_more = !r->fails && r->outcome->missed.count > r->missed;
    bool differs = r->fails ? !play_fails(r->scene, r->outcome)
                            : asked_misses(r->outcome) ||
                                  (strands_more && new_tasks_are_in_the_way(r->scene, r->outcome));
    play_undo(r->scene, trial);
    if (differs || !strands_more)
        return differs;
    if (!r->has_tried_pending)
        r->pending_varies = rerun_find(r->scene, r->count, pending_does_worse, r);
    r->has_tried_pending = true;
    return !r->pending_varies;
}

/* Leaves `*rerun` standing, or if that is 0, the one that it sets it to. */
static bool play_and_rerun(struct scene *scene, size_t *rerun, struct outcome *out)
{
    struct trial first = trial_begin(scene);
    play_rerun(scene, 0, out);
    double start = clock_seconds(), before = scene->rerun_seconds;
    size_t count = play_rerun_count(scene, outcome_tasks(out), TO_ANSWER), found = 0;
    struct replay replay = {scene, out, count && play_fails(scene, out), out->missed.count, count};
    if (count &&
        (replay.fails ? play_is_hopeless(scene, first, out) : outcome_is_certain(scene, out)))
        count = 0;
    if (count || *rerun) {
        play_undo(scene, first);
        found = rerun_find(scene, count, ends_otherwise, &replay);
        *rerun = !*rerun && replay.fails ? found : *rerun;
        play_rerun(scene, *rerun, out);
    } else {
        trial_keep(scene);
    }
    scene->rerun_seconds = before + clock_seconds() - start;
    return found;
}

bool play_checked(struct scene *scene, struct outcome *out)
{
    size_t chosen = scene->cluster->chance.ties;
    return play_and_rerun(scene, &chosen, out);
}

size_t play_first(struct scene *scene, struct outcome *out)
{
    size_t rerun = 0;
    if (scene->has_proposals)
        play_and_rerun(scene, &rerun, out);
    else
        play_rerun(scene, 0, out);
    return rerun;
}

size_t play_survey(struct scene *scene, size_t tasks, void (*ask)(struct survey *, void *context),
                   void *context)
{
    double start = clock_seconds();
    struct survey survey = {0};
    size_t count = play_rerun_count(scene, tasks, TO_ANSWER), chosen = 0;
    for (; count && survey.rerun <= count; survey.rerun++) {
        struct trial trial = trial_begin(scene);
        play_rerun(scene, survey.rerun, &survey.outcome);
        survey.holds = scene->status == STOW_OK &&
                       !(scene->has_proposals && play_fails(scene, &survey.outcome));
        if (!survey.rerun)
            count =
                !survey.outcome.placed.count ||
                        (!survey.holds && play_is_hopeless(scene, trial, &survey.outcome))
                    ? 0
                    : play_rerun_count(scene, tasks + outcome_tasks(&survey.outcome), TO_ANSWER);
        if (count && survey.holds)
            ask(&survey, context);
        play_undo(scene, trial);
        chosen = survey.seeks && survey.holds ? survey.rerun : chosen;
        survey.seeks = (survey.seeks || !survey.rerun) && !survey.holds && !survey.is_futile;
        count = survey.has_seen_all && !survey.seeks ? 0 : count;
    }
    outcome_free(&survey.outcome);
    scene->rerun_seconds += clock_seconds() - start;
    return chosen;
}

void view_depends_on_order(struct scene *scene, struct plan_view *view)
{
    view->is_order_dependent = view->verdict != VERDICT_NO;
    if (view->is_order_dependent && notes_doubt_order(scene->notes, scene->atoms))
        view->verdict = VERDICT_UNKNOWN;
}

void play_judged(struct scene *scene, struct plan_view *out)
{
    struct outcome outcome = {0};
    bool is_dependent = play_checked(scene, &outcome);
    if (scene->status == STOW_OK)
        scene->ops->describe(scene, true, out);
    if (is_dependent)
        view_depends_on_order(scene, out);
    outcome_free(&outcome);
}
