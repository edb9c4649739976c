/* Implements the check of removals against the order of the run. Each rerun of the run is followed
 * by the rerun of the removal that has the same number. */
#include "whatif/questions/removal_order.h"

#include "base/core/bits.h"
#include "base/core/mix.h"
#include "whatif/questions/availability.h"
#include "whatif/questions/cases.h"
#include "whatif/questions/order_proofs.h"
#include "whatif/questions/outage.h"
#include "whatif/questions/removal_each.h"
#include "whatif/questions/removal_proof.h"
#include "whatif/questions/stranded.h"

enum {
    /* Up to this many groups are all tried after each run. */
    FEW_GROUPS = 64
};

static uint64_t *nodes_used(const struct cluster *cluster, const struct outcome *run)
{
    uint64_t *used = must_array(cluster->block_count, uint64_t);
    EACH_IN (i, &run->placed)
        bits_add(used, task_at(cluster, run->placed.at[i])->node);
    return used;
}

static bool has_any(const struct node_list *nodes, const uint64_t *set)
{
    EACH_IN (i, nodes)
        if (bits_has(set, nodes->at[i]))
            return true;
    return false;
}

uint64_t *removal_groups_to_check(const struct cluster *cluster, const struct outcome *run,
                                  const struct node_group_list *groups)
{
    uint64_t *used = nodes_used(cluster, run), *set = must_array(groups->count / 64 + 1, uint64_t);
    for (size_t i = 0; run->placed.count && i < groups->count; i++)
        if (groups->count <= FEW_GROUPS || has_any(&groups->at[i].nodes, used))
            bits_add(set, i);
    free(used);
    return set;
}

struct checker {
    struct simulation *sim;
    const struct node_group_list *groups;
    enum removal_mode how;
    bool stops_early;
    struct removal_order_check out;
    size_t failures; /* how many groups have failed at least once */

    /* These describe the run that is in effect. */
    struct order_check *check;
    const uint64_t *used;    /* the nodes on which it placed a task */
    int64_t safe_priority;   /* see run_safe_priority() */
    VEC(size_t) to_simulate; /* the groups to try after it */
};

struct group_result {
    bool fails;
    bool fails_after_any_run;
};

/* Every order has the same pending tasks, and they preempt only lower priorities. */
int64_t run_safe_priority(struct simulation *sim, const struct outcome *run)
{
    if (sim->has_proposals || !removal_schedules_by_priority(sim))
        return INT64_MAX;
    int64_t highest = INT64_MIN;
    for (size_t i = 0; i < outcome_tasks(run); i++) {
        task_id task =
            i < run->placed.count ? run->placed.at[i] : run->unplaced.at[i - run->placed.count].id;
        int64_t priority = task == NO_TASK ? INT64_MAX : task_spec(sim->cluster, task)->priority;
        highest = priority > highest ? priority : highest;
    }
    return highest;
}

/* Returns whether this is the default run, and it has left the nodes as the input has them. */
static bool is_untouched(const struct checker *c, const struct node_list *nodes)
{
    return !c->check->rerun && !has_any(nodes, c->used);
}

/* Fails the group if some task would be lost with its nodes, or if a workload that decides the
 * verdict is sure to fail. No task need be placed then. */
static struct group_result look_for_lost_tasks(const struct checker *c,
                                               const struct node_list *nodes)
{
    struct simulation *sim = c->sim;
    struct group_result result = {0};
    if (availability_decides(sim))
        return (struct group_result){c->how != DRAINED &&
                                     removal_surely_fails_workloads(sim, nodes, c->how, NULL)};
    bool is_default = !c->check->rerun, is_as_given = is_untouched(c, nodes);
    for (size_t i = 0; c->how != DRAINED && i < nodes->count; i++) {
        EACH_TASK_ON (task, sim->cluster, nodes->at[i]) {
            if (sim->ops->removal->impact_on(sim, task, c->how).kind != IMPACT_LOST)
                continue;
            result.fails = true;
            result.fails_after_any_run =
                is_as_given || (is_default && !bits_has(c->used, nodes->at[i]) &&
                                task_spec(sim->cluster, task)->priority >= c->safe_priority);
            if (result.fails_after_any_run || !is_default || c->check->always_fails)
                return result;
        }
    }
    return result;
}

/* Simulates the removal of a group that loses no task. */
static struct group_result simulate_group(const struct checker *c, size_t group)
{
    struct simulation *sim = c->sim;
    struct outcome *outcome = &c->check->outcome;
    const struct node_list *nodes = &c->groups->at[group].nodes;
    bool may_always_fail = !c->stops_early && !c->check->always_fails && is_untouched(c, nodes);
    bool needs_all = !availability_decides(sim);
    if (needs_all && !may_always_fail && removal_strands_a_task(sim, nodes, c->how))
        return (struct group_result){true};
    struct trial trial = trial_begin(sim);
    struct removal_counts counts =
        removal_count_failures(sim, nodes, c->how, c->check->rerun, outcome);
    struct group_result result = {counts.failures};
    result.fails_after_any_run =
        result.fails && may_always_fail &&
        (counts.is_always_blocked ||
         (needs_all && outcome->unplaced.count && outcome_fails_on_empty_nodes(sim, outcome)));
    removal_undo_case(sim, trial);
    return result;
}

static bool is_done(const struct checker *c)
{
    return c->stops_early && c->failures;
}

static void record(struct checker *c, size_t group, struct group_result result)
{
    if (!result.fails)
        return;
    c->check->passes = false;
    c->check->always_fails |= result.fails_after_any_run;
    c->failures += !bits_has(c->out.failed, group);
    bits_add(c->out.failed, group);
    c->out.fails_in_default_order |= !c->check->rerun;
}

static void run_case(void *context, size_t index, void *result)
{
    const struct checker *c = context;
    *(struct group_result *)result = simulate_group(c, c->to_simulate.at[index]);
}

static bool accept_case(void *context, size_t index, void *result)
{
    struct checker *c = context;
    record(c, c->to_simulate.at[index], *(struct group_result *)result);
    return !is_done(c);
}

/* Neighbors in the list of groups, such as the nodes of one pool, tend to fail together. A search
 * for any one failure therefore ends sooner in a mixed order. */
static void shuffle_groups(struct checker *c)
{
    EACH_IN (i, &c->to_simulate) {
        size_t other = mix(i, c->to_simulate.count) % (i + 1), group = c->to_simulate.at[i];
        c->to_simulate.at[i] = c->to_simulate.at[other];
        c->to_simulate.at[other] = group;
    }
}

/* Tries the groups after one run. A group that has failed before is tried again only while looking
 * for a run after which every group passes. */
static void try_groups(struct order_check *check, void *context)
{
    struct checker *c = context;
    struct simulation *sim = c->sim;
    uint64_t *used = nodes_used(sim->cluster, &check->outcome),
             *tried = removal_groups_to_check(sim->cluster, &check->outcome, c->groups);
    c->check = check;
    c->used = used;
    c->safe_priority = run_safe_priority(sim, &check->outcome);
    c->to_simulate.count = 0;
    sim->ops->removal->prepare(sim, c->how);
    struct removal_prover prover = removal_prover_begin(sim, c->how);
    for (size_t i = 0; i < c->groups->count && !is_done(c); i++) {
        const struct node_list *nodes = &c->groups->at[i].nodes;
        bool has_failed = bits_has(c->out.failed, i);
        if (has_failed ? !check->seeks_success || !check->passes : !bits_has(tried, i))
            continue;
        struct group_result loss = look_for_lost_tasks(c, nodes);
        if (loss.fails)
            record(c, i, loss);
        else if (removal_always_succeeds(&prover, nodes))
            continue;
        else if (has_failed)
            record(c, i, simulate_group(c, i));
        else
            must_push(&c->to_simulate, i);
    }
    if (c->stops_early)
        shuffle_groups(c);
    size_t moves = 0;
    EACH_IN (i, &c->to_simulate)
        moves += nodes_count_tasks(sim->cluster, &c->groups->at[c->to_simulate.at[i]].nodes);
    cases_run(sim, &(struct parallel_cases){
                       .count = is_done(c) ? 0 : c->to_simulate.count,
                       .context = c,
                       .result_size = sizeof(struct group_result),
                       .run = run_case,
                       .accept = accept_case,
                       .memory_share = removal_memory_share(sim->cluster, moves),
                   });
    check->always_fails |= c->stops_early;
    check->needs_no_more_failures = c->stops_early ? c->failures : c->failures == c->groups->count;
    removal_prover_free(&prover);
    free(used);
    free(tried);
}

/* The nodes that this run has added are lost with their groups. */
static void try_groups_with_new_nodes(struct order_check *check, void *context)
{
    struct checker *c = context;
    const struct node_group_list *given = c->groups;
    struct node_group_list groups = outage_add_new_nodes(c->sim, given, false);
    c->groups = &groups;
    try_groups(check, c);
    c->groups = given;
    node_group_list_free(&groups);
}

static void try_after_each_rerun(struct checker *c)
{
    size_t tasks = removal_count_group_tasks(c->sim->cluster, c->groups);
    c->out.failed = must_array(c->groups->count / 64 + 1, uint64_t);
    c->out.rerun = run_order_check(c->sim, tasks,
                                   c->sim->adds_nodes ? try_groups_with_new_nodes : try_groups, c);
    vec_free(&c->to_simulate);
}

struct removal_order_check removal_check_orders(struct simulation *sim,
                                                const struct node_group_list *groups,
                                                enum removal_mode how)
{
    struct checker c = {sim, groups, how};
    try_after_each_rerun(&c);
    return c.out;
}

bool removal_passes_in_all_orders(struct simulation *sim, const struct node_group_list *groups,
                                  enum removal_mode how)
{
    struct checker c = {sim, groups, how, true};
    try_after_each_rerun(&c);
    free(c.out.failed);
    return !c.failures;
}

void removal_mark_order_dependent(struct simulation *sim, const struct removal_order_check *check,
                                  struct removal_result *results, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bits_has(check->failed, i))
            view_mark_order_dependent(sim, &results[i].view);
}
