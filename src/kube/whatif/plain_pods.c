/* Implements plain_pods.h. The first check of a pod makes its replacement, and compares the two. */
#include "kube/whatif/plain_pods.h"

#include "kube/admission/quota.h"
#include "kube/translate/build.h"
#include "kube/whatif/replacement.h"

/* Returns whether the pod is replaced whatever the state of the simulation, apart from quotas, by a
 * pod that schedules alike. Jobs count their failures, StatefulSets wait for their other pods, and
 * volumes stay attached. If so, `*def` is the replacement's task. */
static bool gets_the_same_spec(struct run_state *state, const struct pod *pod, struct task_def *def)
{
    struct kube *kube = state->kube;
    if (pod->object.owner_kind == KIND_JOB || pod->object.owner_kind == KIND_STATEFUL_SET ||
        pod->spec->volumes || pod->spec->gates || pod->spec->node_name || pod->batch.role)
        return false;
    const struct admission_result *admitted = replacement_admit(state, pod);
    if (admitted->refusal || admitted->spec != pod->spec || replacement_why_not_created(state, pod))
        return false;
    struct pod next = replacement_copy(kube, pod);
    stow_error unused;
    if (replacement_translate(state, pod, &next, &unused) != STOW_OK ||
        next.engine.translation != pod->engine.translation)
        return false;
    *def = kube_task_def(kube, &next);
    const struct task *task = task_at(kube->cluster, pod->engine.task);
    return def->spec == task->group->spec && !def->owner && !task->has_grants;
}

static bool is_plain(struct run_state *state, const struct pod *pod)
{
    const struct task *task = task_at(state->kube->cluster, pod->engine.task);
    struct task_def def;
    return !pod->finalizer && !pod->finished && !pod->unready && !pod->is_phase_pending &&
           !pod->object.terminating && !pod_why_stuck_terminating(state->kube, pod) &&
           gets_the_same_spec(state, pod, &def) && def.budgets == task->group->budgets &&
           def.time_limit == task->group->time_limit && def.traits == task->traits &&
           def.precedence == task_queueing(state->kube->cluster, pod->engine.task).precedence &&
           def.replaceable;
}

/* Returns the record of a pod that is bound in the dump, or else NULL. Only such a pod keeps its
 * task id through all trials. */
static struct plain_pod *record_of(struct plain_pods *pods, const struct pod *pod)
{
    if (!pod->node || pod->object.proposed)
        return NULL;
    while (pods->count <= pod->engine.task)
        must_push(pods, (struct plain_pod){0});
    struct plain_pod *record = &pods->at[pod->engine.task];
    if (record->name != pod->object.key)
        *record = (struct plain_pod){pod->object.key};
    return record;
}

void plain_pods_learn(struct plain_pods *pods, struct run_state *state, struct pdb_set *pdbs,
                      task_id task, unsigned warnings)
{
    const struct pod *pod = kube_pod_of_task(state->kube, task);
    struct plain_pod *record = record_of(pods, pod);
    if (!record || record->knows_if_plain)
        return;
    record->knows_if_plain = true;
    record->warnings = (uint8_t)warnings;
    record->is_plain = is_plain(state, pod) && pdb_is_simple(pdbs, pod, &record->pdb);
    record->has_quota = quota_exists_in(state->kube, pod->object.namespace);
}

bool plain_pods_is_replaced_alike(struct plain_pods *pods, struct run_state *state, task_id task)
{
    const struct pod *pod = kube_pod_of_task(state->kube, task);
    struct plain_pod unsaved = {0}, *record = record_of(pods, pod);
    struct task_def def;
    record = record ? record : &unsaved;
    if (!record->knows_if_alike)
        record->is_replaced_alike = gets_the_same_spec(state, pod, &def) &&
                                    !quota_exists_in(state->kube, pod->object.namespace) &&
                                    !run_state_may_fail_to_start(state, pod);
    record->knows_if_alike = true;
    return record->is_replaced_alike;
}
