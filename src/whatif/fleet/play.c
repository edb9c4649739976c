/* Implements play.h. Changing the set of nodes is slow, so all the new nodes are added at the start
 * and are disabled until their step, and the emptied nodes only stay disabled. Such a node still
 * counts in a spread over nodes, which makes that rule stricter here than it will be. */
#include "whatif/fleet/play.h"

#include "base/core/bits.h"
#include "whatif/fleet/steps.h"
#include "whatif/questions/cases.h"
#include "whatif/questions/order_proofs.h"

struct play {
    struct simulation *sim;
    const struct fleet_steps *steps;
    size_t order;
    struct trial trial;
    struct node_list opened; /* by step; may be NO_NODE */
    struct outcome outcome;
    /* What the current step evicts: the nodes, and the set of the names of the tasks. */
    struct node_list sources;
    struct map tasks;
};

static struct play play_begin(struct simulation *sim, const struct fleet_steps *steps, size_t order)
{
    struct play p = {sim, steps, order, trial_begin(sim)};
    run_in_order(sim, order, &p.outcome);
    EACH_OF (const struct fleet_step, step, steps->at, steps->count)
        must_push(&p.opened, step->added.type ? sim->ops->new_nodes->add_node(sim, &step->added)
                                              : step->uncordoned);
    sim->ops->removal->prepare(sim, DRAINED);
    EACH_IN (i, steps) {
        if (p.opened.at[i] != NO_NODE)
            must_succeed(node_set_disabled(sim->cluster, p.opened.at[i], true));
        EACH_IN (n, &steps->at[i].emptied)
            must_succeed(node_set_disabled(sim->cluster, steps->at[i].emptied.at[n], true));
    }
    return p;
}

static void play_free(struct play *p)
{
    vec_free(&p->opened);
    vec_free(&p->sources);
    map_free(&p->tasks);
    outcome_free(&p->outcome);
}

static void play_undo(struct play *p)
{
    run_undo(p->sim, p->trial);
    play_free(p);
}

/* Opens the step's node, and lists what the step evicts. A node that is emptied loses all its
 * tasks, also one that the run has put there in this order only. */
static void begin_step(struct play *p, size_t index)
{
    struct simulation *sim = p->sim;
    const struct fleet_step *step = &p->steps->at[index];
    if (p->opened.at[index] != NO_NODE)
        must_succeed(node_set_disabled(sim->cluster, p->opened.at[index], false));
    vec_free(&p->sources);
    map_free(&p->tasks);
    p->sources = step_sources(step);
    EACH_IN (i, &step->moves)
        must_slot(&p->tasks, step->moves.at[i].task)->number = step->moves.at[i].from;
    EACH_OF (const node_id, node, step->emptied.at, step->emptied.count)
        EACH_TASK_ON (task, sim->cluster, *node)
            must_slot(&p->tasks, sim->ops->task_name(sim, task))->number = *node;
}

/* Blames the nodes of the unplaced tasks, or if that tells nothing, all the step's nodes. */
static void blame(const struct play *p, uint64_t *blamed)
{
    bool is_explained = false;
    EACH_IN (i, &p->outcome.unplaced) {
        const struct map_slot *from = map_find(&p->tasks, MAP_KEY(p->outcome.unplaced.at[i].task));
        if (from)
            bits_add(blamed, (size_t)from->number);
        is_explained |= from != NULL;
    }
    for (size_t i = 0; !is_explained && i < p->sources.count; i++)
        bits_add(blamed, p->sources.at[i]);
}

/* Makes a step, and returns whether it works. One that fails is undone, so that it does not use up
 * the disruption budgets of the later steps. `blamed` may be NULL. */
static bool try_step(struct play *p, size_t index, uint64_t *blamed)
{
    begin_step(p, index);
    struct trial trial = trial_begin(p->sim);
    struct removal_counts counts =
        removal_evict_some(p->sim, &p->sources, &p->tasks, p->order, &p->outcome, NULL);
    bool works = !counts.failures && !counts.may_return && !p->outcome.departures;
    if (works) {
        trial_keep(p->sim);
        return true;
    }
    if (blamed)
        blame(p, blamed);
    trial_undo(p->sim, trial);
    return false;
}

struct removal_result_list play_and_describe(struct simulation *sim,
                                             const struct fleet_steps *steps)
{
    struct play p = play_begin(sim, steps, 0);
    struct removal_result_list results = {0};
    for (size_t i = 0; i < steps->count && sim->status == STOW_OK; i++) {
        struct removal_result result = {.how = DRAINED};
        begin_step(&p, i);
        removal_evict_some(sim, &p.sources, &p.tasks, 0, &p.outcome, &result);
        must_push(&results, result);
    }
    trial_keep(sim);
    play_free(&p);
    return results;
}

bool play_proves_first_step(struct simulation *sim, const struct fleet_steps *steps)
{
    struct play p = play_begin(sim, steps, 0);
    bool is_proven = try_step(&p, 0, NULL) && outcome_always_succeeds(sim, &p.outcome);
    play_undo(&p);
    return is_proven;
}

static size_t count_reruns(const struct simulation *sim, const struct fleet_steps *steps)
{
    return search_needs_reruns(sim) ? rerun_count(sim, steps_count_moves(steps), RERUNS_FOR_SEARCH)
                                    : 0;
}

struct check {
    struct simulation *sim;
    const struct fleet_steps *steps;
    struct survival *survival;
    uint64_t *blamed;
    size_t words;
    bool has_failed;
};

static void play_in_order(void *context, size_t order, void *blamed)
{
    const struct check *check = context;
    struct play p = play_begin(check->sim, check->steps, order);
    EACH_IN (i, check->steps)
        try_step(&p, i, blamed);
    play_undo(&p);
}

/* Each order may blame other nodes, so the first few are all heard. */
static bool gather_blame(void *context, size_t order, void *result)
{
    struct check *check = context;
    const uint64_t *blamed = result;
    for (size_t w = 0; w < check->words; w++) {
        check->has_failed |= blamed[w] != 0;
        check->blamed[w] |= blamed[w];
    }
    return !check->has_failed || order < MIN_RERUNS;
}

bool play_holds(struct simulation *sim, const struct fleet_steps *steps, uint64_t *blamed)
{
    struct check check = {sim, steps, .words = sim->cluster->block_count};
    check.blamed = blamed;
    cases_run(sim, &(struct parallel_cases){count_reruns(sim, steps) + 1, &check,
                                            check.words * sizeof *blamed, .run = play_in_order,
                                            .accept = gather_blame});
    return !check.has_failed;
}

static bool fails_a_loss(void *context, size_t order)
{
    const struct check *check = context;
    struct play p = play_begin(check->sim, check->steps, order);
    struct node_list removed = steps_removed_nodes(check->steps);
    EACH_IN (i, check->steps)
        try_step(&p, i, NULL);
    bool survives = survival_holds_in(check->sim, check->survival, &removed, order);
    play_undo(&p);
    vec_free(&removed);
    return !survives;
}

bool play_survives(struct simulation *sim, const struct fleet_steps *steps,
                   struct survival *survival)
{
    struct trial trial = trial_begin(sim);
    struct removal_result_list results = play_and_describe(sim, steps);
    struct node_list removed = steps_removed_nodes(steps);
    bool survives = survival_holds(sim, survival, &removed);
    run_undo(sim, trial);
    removal_result_list_free(&results);
    vec_free(&removed);
    return survives && !rerun_find_parallel(sim, count_reruns(sim, steps), fails_a_loss,
                                            &(struct check){sim, steps, survival});
}
