/* Implements removal_each.h, with one case of cases.h for each group. */
#include "whatif/questions/removal_each.h"

#include "whatif/questions/cases.h"
#include "whatif/questions/removal_proof.h"

#define SECONDS_PER_MOVE 4e-6

enum {
    /* Moving this many tasks touches nearly every page of a cluster, whether they move together or
     * one node at a time. */
    MANY_MOVES = 20000,
    /* Below this many tasks, several copies of the process are still small. */
    LARGE_CLUSTER_TASKS = 60000,
};

struct sweep {
    struct simulation *sim;
    const struct node_group_list *groups;
    enum removal_mode how;
    struct removal_prover prover;
    struct removal_result_list results;
    bool all_pass;
};

size_t removal_count_group_tasks(const struct cluster *cluster,
                                 const struct node_group_list *groups)
{
    size_t tasks = 0;
    EACH_IN (i, groups)
        tasks += nodes_count_tasks(cluster, &groups->at[i].nodes);
    return tasks;
}

double removal_memory_share(const struct cluster *cluster, size_t moves)
{
    return moves > MANY_MOVES && cluster->tasks.count > LARGE_CLUSTER_TASKS ? 1 : 0;
}

static void simulate_group(void *context, size_t group, void *result)
{
    struct sweep *s = context;
    struct simulation *sim = s->sim;
    const struct node_list *nodes = &s->groups->at[group].nodes;
    bool skipped = sim->skips_reruns;
    sim->skips_reruns = skipped || removal_always_succeeds(&s->prover, nodes);
    struct trial trial = trial_begin(sim);
    *(struct removal_result *)result = removal_simulate_and_undo(sim, nodes, s->how);
    removal_undo_case(sim, trial);
    sim->skips_reruns = skipped;
}

static void transfer_task_notes(struct transfer *t, struct task_note_list *notes)
{
    transfer_vec(t, notes);
    EACH_OF (struct task_note, note, notes->at, notes->count) {
        transfer_text(t, &note->task);
        transfer_text(t, &note->node);
        transfer_text(t, &note->message);
    }
}

static void transfer_result(struct transfer *t, void *result)
{
    struct removal_result *r = result;
    transfer_texts(t, &r->nodes);
    plan_view_transfer(t, &r->view);
    workload_view_transfer(t, &r->workloads);
    transfer_task_notes(t, &r->staying);
    transfer_task_notes(t, &r->warnings);
    transfer_task_notes(t, &r->blocked);
}

static bool accept_result(void *context, size_t group, void *result)
{
    struct sweep *s = context;
    must_push(&s->results, *(struct removal_result *)result);
    s->results.at[group].name = s->groups->at[group].name;
    return true;
}

struct removal_result_list removal_simulate_each(struct simulation *sim,
                                                 const struct node_group_list *groups,
                                                 enum removal_mode how)
{
    struct sweep s = {sim, groups, how, removal_prover_begin(sim, how)};
    size_t tasks = removal_count_group_tasks(sim->cluster, groups);
    double moves = tasks ? (double)tasks / (double)groups->count : 0;
    cases_run(sim, &(struct parallel_cases){
                       .count = groups->count,
                       .context = &s,
                       .result_size = sizeof(struct removal_result),
                       .run = simulate_group,
                       .transfer = transfer_result,
                       .accept = accept_result,
                       .expected_seconds = SECONDS_PER_MOVE * moves,
                       .memory_share = removal_memory_share(sim->cluster, tasks),
                   });
    removal_prover_free(&s.prover);
    return s.results;
}

struct removal_result_list removal_simulate_without_proposal(struct simulation *sim,
                                                             const struct node_group_list *groups,
                                                             enum removal_mode how)
{
    struct removal_result_list results = {0};
    if (!sim->has_proposals)
        return results;
    struct outcome outcome = {0};
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    sim->ops->workloads->withdraw_proposal(sim);
    sim->ops->run->place_all(sim, &outcome);
    if (sim->status == STOW_OK) {
        sim->ops->removal->prepare(sim, how);
        results = removal_simulate_each(sim, groups, how);
    }
    run_undo(sim, trial);
    notes_discard(sim->notes, sim->atoms, notes);
    outcome_free(&outcome);
    return results;
}

static void judge_group(void *context, size_t group, void *passes)
{
    struct removal_result result;
    simulate_group(context, group, &result);
    *(bool *)passes = result.view.verdict == VERDICT_YES;
    removal_result_free(&result);
}

static bool accept_verdict(void *context, size_t group, void *passes)
{
    (void)group;
    return ((struct sweep *)context)->all_pass = *(bool *)passes;
}

bool removal_each_passes(struct simulation *sim, const struct node_group_list *groups,
                         enum removal_mode how)
{
    struct sweep s = {sim, groups, how, removal_prover_begin(sim, how), .all_pass = true};
    size_t tasks = removal_count_group_tasks(sim->cluster, groups);
    cases_run(sim, &(struct parallel_cases){
                       .count = groups->count,
                       .context = &s,
                       .result_size = sizeof(bool),
                       .run = judge_group,
                       .accept = accept_verdict,
                       .memory_share = removal_memory_share(sim->cluster, tasks),
                   });
    removal_prover_free(&s.prover);
    return s.all_pass;
}
