/* Decides which tasks of a queue tree belong to the batch. */
#include "sched/backlog/batch_plan.h"

#include "base/util/must.h"
#include "sched/backlog/repack.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"
#include "sched/queue/planned_node.h"

enum {
    /* A rule by domain, such as a spread, admits only a few waiting tasks at a time. So repacking
     * is repeated while it helps, with a part of the budget. */
    MAX_PASSES = 8,
    LATER_PASS_DIVISOR = 16,
};

/* Returns whether the task's job lets it have any node that it fits. */
static bool may_go_anywhere(struct queue_tree *tree, task_id task)
{
    const struct job *job = queue_tree_job_of(tree, task);
    return !job->def.topology && !job->def.scoring && !job->def.has_placeholders &&
           task_at(tree->cluster, task)->held_node == NO_NODE;
}

/* Returns whether a node is all that a pending task lacks. */
static bool needs_only_room(struct queue_tree *tree, task_id task)
{
    struct job *job = queue_tree_job_of(tree, task);
    struct obstacle obstacle;
    return may_go_anywhere(tree, task) && job->members + job->finished >= job->def.min_members &&
           !job_fails_admission(job, &obstacle) &&
           !limits_block_task(tree, task, COUNT_ALL, &obstacle);
}

/* Lists the tasks that the last round has parked for lack of room, the most important first. */
static struct backlog_tasks parked_tasks(struct queue_tree *tree, uint64_t arrived_before)
{
    struct pending_list parked = {0};
    struct backlog_tasks out = {0};
    EACH_IN (i, &tree->parked) {
        const struct job *job = CONTAINER_OF(tree->parked.at[i], struct job, in_parked);
        EACH_IN (n, &job->parked)
            must_push(&parked, job->parked.at[n]);
        for (size_t n = job->pending.head; n < job->pending.count; n++)
            must_push(&parked, job->pending.at[n]);
    }
    if (batch_is_too_large(tree->cluster, parked.count))
        parked.count = 0;
    vec_sort(&parked, pending_task_compare);
    EACH_OF (const struct pending_task, t, parked.at, parked.count) {
        bool is_repeat = out.count && out.at[out.count - 1].task == t->task;
        if (!is_repeat && t->arrival < arrived_before && pending_contains(tree, t->task) &&
            task_at(tree->cluster, t->task)->arrival == t->arrival &&
            needs_only_room(tree, t->task))
            must_push(&out, (struct backlog_task){t->task, NO_NODE});
    }
    vec_free(&parked);
    return out;
}

/* What a plan had done before the batch began. */
struct earlier_work {
    VEC(uint64_t) placed;
    size_t evictions;
};

/* Adds the tasks that the batch has placed. Those on a node where it has evicted stay, since the
 * eviction would otherwise be for nothing. */
static void add_placed_tasks(const struct plan *plan, const struct earlier_work *earlier,
                             uint64_t arrived_before, struct backlog_tasks *out)
{
    const struct cluster *cluster = plan->tree->cluster;
    uint64_t *has_victims = must_array(cluster->block_count, uint64_t);
    for (size_t i = earlier->evictions; i < plan->evictions.count; i++)
        bits_add(has_victims, plan->evictions.at[i].node);
    EACH_IN (w, &plan->placed) {
        EACH_BIT (bit,
                  plan->placed.at[w] & ~(w < earlier->placed.count ? earlier->placed.at[w] : 0)) {
            task_id id = (task_id)(w * 64 + bit);
            const struct task *task = task_at(cluster, id);
            if (task->group && task->node != NO_NODE)
                must_push(out, (struct backlog_task){id, task->node,
                                                     task->arrival >= arrived_before ||
                                                         bits_has(has_victims, task->node) ||
                                                         !may_go_anywhere(plan->tree, id)});
        }
    }
    free(has_victims);
}

stow_status batch_plan_run(struct plan *plan, int64_t most_work, uint64_t arrived_before)
{
    struct earlier_work earlier = {.evictions = plan->evictions.count};
    EACH_IN (w, &plan->placed)
        must_push(&earlier.placed, plan->placed.at[w]);
    stow_status status = plan_run(plan);
    size_t waiting = SIZE_MAX;
    for (size_t pass = 0; status == STOW_OK && pass < MAX_PASSES; pass++) {
        struct backlog_tasks tasks = parked_tasks(plan->tree, arrived_before);
        struct map planned = {0};
        bool has_room = tasks.count && tasks.count < waiting;
        waiting = tasks.count;
        if (has_room) {
            add_placed_tasks(plan, &earlier, arrived_before, &tasks);
            has_room = tasks.count > waiting &&
                       !batch_is_too_large(plan->tree->cluster, tasks.count) &&
                       repack_for_waiting(plan->tree->cluster, &tasks,
                                          most_work / (pass ? LATER_PASS_DIVISOR : 1), &planned);
        }
        vec_free(&tasks);
        if (!has_room)
            break;
        plan->cycle.attempt.planned_nodes = &planned;
        status = plan_run(plan);
        plan->cycle.attempt.planned_nodes = NULL;
        map_free(&planned);
    }
    vec_free(&earlier.placed);
    return status;
}

/* Places a task as a scheduling cycle would if it could not evict. Returns its node, or NO_NODE. */
static node_id try_to_place(struct cluster *cluster, const struct map *planned, task_id task)
{
    node_id node;
    must_succeed(planned_node_find(cluster, planned, task, &node));
    if (node == NO_NODE)
        must_succeed(choose_node(cluster, task, &node));
    stow_status status = node == NO_NODE ? STOW_OK : task_assign(cluster, task, node);
    must_have_memory(status != STOW_ENOMEM);
    return status == STOW_OK ? node : NO_NODE;
}

static bool are_all_alike(const struct cluster *cluster, const struct pending_list *tasks)
{
    EACH_IN (i, tasks)
        if (task_spec(cluster, tasks->at[i].task) != task_spec(cluster, tasks->at[0].task))
            return false;
    return true;
}

void batch_plan_ahead(struct queue_tree *tree, struct pending_list *tasks, struct map *planned)
{
    struct cluster *cluster = tree->cluster;
    struct backlog_tasks batch = {0}, placed = {0};
    if (!cluster->node_count || are_all_alike(cluster, tasks))
        return;
    vec_sort(tasks, pending_task_compare);
    queue_tree_refresh(tree);
    struct transaction trial = transaction_begin(cluster);
    EACH_OF (const struct pending_task, t, tasks->at, tasks->count) {
        if (!needs_only_room(tree, t->task))
            continue;
        node_id node = try_to_place(cluster, planned, t->task);
        must_push(node == NO_NODE ? &batch : &placed, (struct backlog_task){t->task, node});
    }
    bool lacks_room = batch.count && placed.count;
    EACH_IN (i, &placed)
        must_push(&batch, placed.at[i]);
    if (lacks_room && repack_for_waiting(cluster, &batch, MAX_BATCH_WORK, planned))
        EACH_OF (const struct backlog_task, t, placed.at, placed.count)
            must_succeed(
                planned_node_set(cluster, planned, t->task, task_at(cluster, t->task)->node));
    transaction_rollback(cluster, trial);
    vec_free(&batch);
    vec_free(&placed);
}
