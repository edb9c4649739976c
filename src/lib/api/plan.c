/* The public calls on plans. A plan runs inside a transaction, and its decisions are copied out
 * before the transaction is rolled back. */
#include "sched/queue/plan.h"

#include "lib/api/handle.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"

struct stow_plan {
    struct arena names;
    VEC(stow_decision) decisions;
};

static bool copy_name(stow_plan *plan, const char *atom, const char **out)
{
    char *copy = arena_take(&plan->names, atom_size(atom));
    *out = copy ? memcpy(copy, atom, atom_size(atom)) : NULL;
    return copy != NULL;
}

/* Adds the decision for a task. `from` is the node that it was evicted from, or NO_NODE. */
static stow_status record(stow_plan *out, const struct cluster *engine, task_id id, node_id from)
{
    const struct task *task = task_at(engine, id);
    stow_decision decision = {0};
    bool ok = copy_name(out, task->name, &decision.task) &&
              (task->node == NO_NODE ||
               copy_name(out, engine->nodes[task->node].def->name, &decision.node)) &&
              (from == NO_NODE ||
               copy_name(out, engine->nodes[from].def->name, &decision.evicted_from)) &&
              vec_push(&out->decisions, decision);
    return ok ? STOW_OK : STOW_ENOMEM;
}

static int by_arrival(const void *a, const void *b)
{
    return ORDER(((const struct pending_task *)a)->arrival,
                 ((const struct pending_task *)b)->arrival);
}

static stow_status run(stow_plan *out, struct plan *plan, struct pending_list *pending)
{
    const struct cluster *engine = plan->tree->cluster;
    for (task_id id = 0; id < engine->tasks.count; id++) {
        if (task_at(engine, id)->group && task_at(engine, id)->node == NO_NODE) {
            TRY(plan_add(plan, id));
            if (!vec_push(pending, pending_task_of(engine, id)))
                return STOW_ENOMEM;
        }
    }
    TRY(plan_run(plan));
    vec_sort(pending, by_arrival);
    EACH_IN (i, pending)
        TRY(record(out, engine, pending->at[i].task, NO_NODE));
    EACH_IN (i, &plan->evictions)
        TRY(record(out, engine, plan->evictions.at[i].task, plan->evictions.at[i].node));
    return STOW_OK;
}

stow_status stow_plan_create(stow_plan **out, stow_cluster *cluster, const stow_plan_options *opts,
                             stow_error *err)
{
    *out = NULL;
    if (opts && opts->size != sizeof *opts)
        return error_set(err, STOW_EINVAL, "the options' size is not sizeof(stow_plan_options)");
    handle_enter(cluster);
    struct queue_tree tree;
    struct plan plan = {&tree};
    struct pending_list pending = {0};
    stow_status status = queue_tree_init(&tree, cluster->engine);
    if (opts && opts->never_evicts)
        tree.policy.preemption = PREEMPT_NOWHERE;
    *out = calloc(1, sizeof **out);
    struct transaction trial = transaction_begin(cluster->engine);
    if (status == STOW_OK)
        status = *out ? run(*out, &plan, &pending) : STOW_ENOMEM;
    transaction_rollback(cluster->engine, trial);
    plan_free(&plan);
    queue_tree_free(&tree);
    vec_free(&pending);
    status = handle_set_error(cluster, status, "make a plan", err);
    if (status != STOW_OK) {
        stow_plan_free(*out);
        *out = NULL;
    }
    return status;
}

void stow_plan_free(stow_plan *plan)
{
    if (!plan)
        return;
    arena_free(&plan->names);
    vec_free(&plan->decisions);
    free(plan);
}

size_t stow_plan_count(const stow_plan *plan)
{
    return plan->decisions.count;
}

const stow_decision *stow_plan_decision(const stow_plan *plan, size_t index)
{
    return index < plan->decisions.count ? &plan->decisions.at[index] : NULL;
}
