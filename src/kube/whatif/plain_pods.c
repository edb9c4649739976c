/* Implements plain_pods.h. The first check of a pod makes its replacement, and compares the two. */
#include "kube/whatif/plain_pods.h"

#include "kube/admission/quota.h"
#include "kube/translate/build.h"
#include "kube/whatif/replacement.h"

/* Returns whether nothing about the pod's eviction or replacement depends on the state of the
 * simulation. Jobs count their failures, StatefulSets wait for their other pods, and volumes stay
 * attached. */
static bool is_self_contained(struct kube *kube, const struct pod *pod)
{
    return pod->object.owner_kind != KIND_JOB && pod->object.owner_kind != KIND_STATEFUL_SET &&
           !pod->spec->volumes && !pod->spec->gates && !pod->batch.role && !pod->finalizer &&
           !pod->finished && !pod->unready && !pod->is_phase_pending && !pod->object.terminating &&
           !pod_why_stuck_terminating(kube, pod);
}

static bool gets_the_same_task(struct run_state *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    const struct admission_result *admitted = replacement_admit(state, pod);
    if (admitted->refusal || admitted->spec != pod->spec || pod->spec->node_name ||
        replacement_why_not_created(state, pod))
        return false;
    struct pod next = replacement_copy(kube, pod);
    stow_error unused;
    if (kube_translate_pod(kube, &next, &unused) != STOW_OK ||
        next.engine.translation != pod->engine.translation)
        return false;
    struct task_def def = kube_task_def(kube, &next);
    const struct task *task = task_at(kube->cluster, pod->engine.task);
    return def.spec == task->group->spec && def.budgets == task->group->budgets &&
           def.time_limit == task->group->time_limit && def.traits == task->traits &&
           def.precedence == task->precedence && def.replaceable && !def.owner && !task->grants;
}

void plain_pods_learn(struct plain_pods *pods, struct run_state *state, struct pdb_set *pdbs,
                      task_id task, unsigned warnings)
{
    struct kube *kube = state->kube;
    const struct pod *pod = kube_pod_of_task(kube, task);
    if (!pod->node || pod->object.proposed)
        return;
    while (pods->count <= task)
        must_push(pods, (struct plain_pod){0});
    if (pods->at[task].name == pod->object.key)
        return;
    struct plain_pod record = {pod->object.key, .warnings = (uint8_t)warnings};
    record.is_plain = is_self_contained(kube, pod) && pdb_is_simple(pdbs, pod, &record.pdb) &&
                      gets_the_same_task(state, pod);
    record.has_quota = record.is_plain && quota_exists_in(kube, pod->object.namespace);
    pods->at[task] = record;
}
