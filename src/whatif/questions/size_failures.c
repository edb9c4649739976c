/* Counts what still fails once some nodes are added: in the run, in the removal of each group that
 * must be survived, and in the reruns of both. */
#include "whatif/questions/sizer.h"

#include "base/core/bits.h"
#include "whatif/questions/order_proofs.h"
#include "whatif/questions/removal_order.h"

/* What the default order could not prove, and so the reruns must check. */
struct unproven {
    /* How many tasks the run left unplaced. A rerun may leave no more. */
    size_t unplaced;
    /* How many tasks the run and the removals tried to place. */
    size_t tasks;
    bool includes_run, includes_losses;
    /* Bit sets of the groups that passed without a proof, and of those that failed. */
    uint64_t *uncertain, *failed;
};

/* Counts the resources of new nodes that are overcommitted by the nodes' own tasks, such as
 * DaemonSet pods. */
static size_t count_overfull(const struct cluster *cluster, const struct node_list *nodes)
{
    size_t count = 0;
    EACH_IN (i, nodes) {
        const struct amount *capacity = cluster->nodes[nodes->at[i]].def->capacity;
        EACH_AMOUNT (r, capacity)
            count +=
                cluster->resources.at[capacity[r].resource]->used[nodes->at[i]] > capacity[r].value;
    }
    return count;
}

/* Removes each group in turn and counts the failures, stopping once there are more than
 * `enough`. */
static size_t count_removal_failures(struct sizer *s, const struct node_group_list *groups,
                                     size_t enough, struct unproven *unproven)
{
    struct simulation *sim = s->sim;
    size_t count = 0;
    sim->ops->removal->prepare(sim, s->goal->how);
    for (size_t i = 0; i < groups->count && count <= enough; i++) {
        struct trial trial = trial_begin(sim);
        struct removal_counts counts =
            removal_count_failures(sim, &groups->at[i].nodes, s->goal->how, 0, &s->outcome);
        size_t tasks = outcome_tasks(&s->outcome);
        count += counts.failures;
        s->loses_tasks |= counts.lost > 0;
        s->max_tasks = tasks > s->max_tasks ? tasks : s->max_tasks;
        unproven->tasks += tasks;
        if (counts.failures) {
            bits_add(unproven->failed, i);
        } else if (s->checks_reruns &&
                   (s->outcome.unplaced.count || !outcome_always_succeeds(sim, &s->outcome))) {
            bits_add(unproven->uncertain, i);
            unproven->includes_losses = true;
        }
        if (s->stuck)
            stuck_specs_add(s->stuck, sim, &s->outcome);
        trial_undo(sim, trial);
    }
    return count;
}

/* Makes a run in the order of a rerun. A removal resumes it, and collecting specs needs the
 * unplaced tasks themselves. */
static void make_run(struct sizer *s, size_t rerun)
{
    (s->goal->must_survive_loss || s->stuck ? run_in_order : run_for_outcome)(s->sim, rerun,
                                                                              &s->outcome);
}

/* Removes the ignored and the excluded tasks from the outcome, and returns how many unplaced tasks
 * remain. */
static size_t count_unplaced(struct sizer *s)
{
    size_t kept = 0;
    EACH_IN (i, &s->outcome.unplaced)
        if (!s->outcome.unplaced.at[i].is_excluded &&
            (!s->goal->ignored_tasks ||
             !map_find(s->goal->ignored_tasks, MAP_KEY(s->outcome.unplaced.at[i].task))))
            s->outcome.unplaced.at[kept++] = s->outcome.unplaced.at[i];
    return s->outcome.unplaced.count = kept;
}

/* Returns whether one rerun, of the run and of the removals, does as well as the default order. */
static bool does_as_well(struct sizer *s, size_t rerun, const struct node_group_list *groups,
                         const struct unproven *unproven)
{
    struct simulation *sim = s->sim;
    struct trial run_trial = trial_begin(sim);
    make_run(s, rerun);
    bool passes = count_unplaced(s) <= unproven->unplaced;
    if (!passes && s->stuck)
        stuck_specs_add(s->stuck, sim, &s->outcome);
    uint64_t *touched = removal_groups_to_check(sim->cluster, &s->outcome, groups);
    if (groups->count)
        sim->ops->removal->prepare(sim, s->goal->how);
    for (size_t i = 0; passes && i < groups->count; i++) {
        if (bits_has(unproven->failed, i) ||
            !(bits_has(touched, i) || bits_has(unproven->uncertain, i)))
            continue;
        struct trial trial = trial_begin(sim);
        passes =
            !removal_count_failures(sim, &groups->at[i].nodes, s->goal->how, rerun, &s->outcome)
                 .failures;
        if (!passes && s->stuck)
            stuck_specs_add(s->stuck, sim, &s->outcome);
        trial_undo(sim, trial);
    }
    run_undo(sim, run_trial);
    free(touched);
    return passes;
}

struct rerun_check {
    struct sizer *sizer;
    const struct node_group_list *groups;
    const struct unproven *unproven;
    size_t first; /* the rerun to make first, which changes places with rerun 1 */
};

static size_t rerun_at(const struct rerun_check *check, size_t turn)
{
    return turn == 1 ? check->first : turn == check->first ? 1 : turn;
}

static bool does_worse(void *context, size_t turn)
{
    const struct rerun_check *check = context;
    return !does_as_well(check->sizer, rerun_at(check, turn), check->groups, check->unproven);
}

static bool passes_reruns(struct sizer *s, const struct node_group_list *groups,
                          const struct unproven *unproven)
{
    struct simulation *sim = s->sim;
    size_t count = unproven->includes_losses ? rerun_count(sim, unproven->tasks, RERUNS_FOR_SEARCH)
                   : unproven->includes_run
                       ? run_rerun_count(sim, unproven->tasks, RERUNS_FOR_SEARCH)
                       : 0;
    struct rerun_check check = {
        s, groups, unproven, s->last_failed_rerun <= count ? s->last_failed_rerun : HARDEST_RERUN};
    /* A worker cannot collect specs, so the rerun that fails is repeated for them. */
    struct stuck_specs *stuck = s->stuck;
    s->stuck = NULL;
    size_t turn = rerun_find_parallel(sim, count, does_worse, &check);
    s->stuck = stuck;
    if (turn && stuck)
        does_worse(&check, turn);
    s->last_failed_rerun = turn ? rerun_at(&check, turn) : s->last_failed_rerun;
    return !turn;
}

static size_t simulate_candidate(struct sizer *s, size_t enough)
{
    struct simulation *sim = s->sim;
    sizer_list_nodes(s);
    struct trial trial = trial_begin(sim);
    struct node_list added = size_add_nodes(sim, &s->nodes);
    struct node_group_list groups = s->goal->must_survive_loss ? nodes_group(sim, s->goal->grouping)
                                                               : (struct node_group_list){0};
    size_t count = count_overfull(sim->cluster, &added), words = groups.count / 64 + 1;
    struct trial run_trial = trial_begin(sim);
    make_run(s, 0);
    struct unproven unproven = {.tasks = outcome_tasks(&s->outcome),
                                .uncertain = must_array(words, uint64_t),
                                .failed = must_array(words, uint64_t)};
    s->max_tasks = unproven.tasks > s->max_tasks ? unproven.tasks : s->max_tasks;
    unproven.includes_run =
        s->checks_reruns && s->outcome.placed.count &&
        (groups.count || !(outcome_always_succeeds(sim, &s->outcome) ||
                           run_places_as_many_in_any_order(sim, run_trial, &s->outcome)));
    count += unproven.unplaced = count_unplaced(s);
    if (s->stuck)
        stuck_specs_add(s->stuck, sim, &s->outcome);
    if (groups.count && count <= enough)
        count += count_removal_failures(s, &groups, enough - count, &unproven);
    run_undo(sim, run_trial);
    if (s->checks_reruns && count <= enough && !passes_reruns(s, &groups, &unproven))
        count = enough + 1;
    run_undo(sim, trial);
    node_group_list_free(&groups);
    vec_free(&added);
    free(unproven.uncertain);
    free(unproven.failed);
    return count;
}

/* Returns an atom of all that a count of failures depends on. Without removals and reruns, counting
 * never stops early, so `enough` is no part of that. */
static const void *key_of(const struct sizer *s, size_t enough, bool checks_reruns)
{
    VEC(size_t) words = {0};
    must_push(&words, checks_reruns);
    must_push(&words, checks_reruns || s->goal->must_survive_loss ? enough : 0);
    for (size_t t = 0; t < s->type_count; t++) {
        for (size_t p = 0; p < sizer_location_count(s, t); p++) {
            if (!s->counts[t][p])
                continue;
            must_push(&words, t * MAX_LOCATIONS + p);
            must_push(&words, s->counts[t][p]);
        }
    }
    const void *key = atom_bytes(s->sim->atoms, words.at, words.count * sizeof *words.at);
    vec_free(&words);
    return key;
}

/* The search meets many candidates more than once, and each is simulated only the first time. One
 * that has failed in the default order gets no reruns, so checking them changes nothing. */
size_t sizer_count_failures(struct sizer *s, size_t enough)
{
    const void *key = key_of(s, enough, s->checks_reruns);
    const struct map_slot *known = map_find(&s->known_failures, MAP_KEY(key_of(s, enough, false)));
    if (s->checks_reruns && !(known && (size_t)known->number > enough))
        known = map_find(&s->known_failures, MAP_KEY(key));
    if (known && !s->stuck)
        return (size_t)known->number;
    size_t count = simulate_candidate(s, enough);
    must_slot(&s->known_failures, key)->number = (int64_t)count;
    return count;
}
