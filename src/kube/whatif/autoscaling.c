/* Implements autoscaling.h. */
#include "kube/whatif/autoscaling.h"

#include "kube/batch/explain.h"
#include "kube/translate/tasks.h"
#include "sched/queue/pending.h"
#include "whatif/groups/scale_up.h"

/* An entry may outlive its task. */
static bool still_waits(struct kube *kube, const struct pending_task *entry)
{
    const struct task *task = task_at(kube->cluster, entry->task);
    return task->group && !task->removed && task->node == NO_NODE &&
           pending_contains(&kube->queue_tree, entry->task) && kube_pod_of_task(kube, entry->task);
}

struct waiting_tasks {
    task_id *at;
    size_t count, capacity;
};

static void list_waiting(struct kube *kube, const struct job *job, struct waiting_tasks *out)
{
    EACH_IN (i, &job->parked)
        if (still_waits(kube, &job->parked.at[i]))
            must_push(out, job->parked.at[i].task);
    for (size_t i = job->pending.head; i < job->pending.count; i++)
        if (still_waits(kube, &job->pending.at[i]))
            must_push(out, job->pending.at[i].task);
}

static bool is_on(const struct run_state *state)
{
    return state->sim && state->sim->adds_nodes;
}

bool autoscaling_add_nodes(struct run_state *state)
{
    const struct heap *parked = &state->kube->queue_tree.parked;
    struct waiting_tasks tasks = {0};
    for (size_t i = 0; is_on(state) && i < parked->count; i++)
        list_waiting(state->kube, CONTAINER_OF(parked->at[i], struct job, in_parked), &tasks);
    bool has_added = tasks.count && scale_up(state->sim, tasks.at, tasks.count);
    vec_free(&tasks);
    return has_added;
}

bool autoscaling_add_for_pod(struct run_state *state, const struct pod *pod)
{
    struct waiting_tasks tasks = {0};
    if (!is_on(state) || pod_is_gated(pod))
        return false;
    if (pod->batch.role && job_def_is_gang(&pod->batch.role->job->def))
        list_waiting(state->kube, pod->batch.role->job, &tasks);
    if (!tasks.count)
        must_push(&tasks, pod->engine.task);
    bool has_added = scale_up(state->sim, tasks.at, tasks.count);
    vec_free(&tasks);
    return has_added;
}

void autoscaling_note_doubts(struct run_state *state, const struct pod *pod)
{
    if (is_on(state) && state->sim->added.count && pod->spec->required_nodes)
        scale_up_doubt_placement(state->sim, pod->engine.task,
                                 kube_describe(state->kube, &pod->object));
}

static bool waits_for_room(struct kube *kube, const struct pod *pod, struct map *memo)
{
    enum {
        DOES_NOT = 1,
        DOES
    };
    if (!pod->batch.role || !pending_contains(&kube->queue_tree, pod->engine.task))
        return true;
    const struct map_slot *known = memo ? map_find(memo, MAP_KEY(pod->batch.role)) : NULL;
    if (known)
        return known->number == DOES;
    struct explanation explanation = explain_wait(kube, pod);
    map_free(&explanation.fitting);
    bool does = explanation.more_nodes_would_help || !explanation.refusal.message;
    if (memo)
        must_slot(memo, pod->batch.role)->number = does ? DOES : DOES_NOT;
    return does;
}

const struct no_growth *autoscaling_explain(struct run_state *state, const struct pod *pod,
                                            struct map *memo)
{
    struct kube *kube = state->kube;
    if (!is_on(state) || !pod || pod->engine.task == NO_TASK || pod_node_id(kube, pod) != NO_NODE ||
        pod_is_gated(pod) || !waits_for_room(kube, pod, memo))
        return NULL;
    return no_growth_explain(state->sim, pod->engine.task, memo);
}
