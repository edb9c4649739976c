/* Implements the submission of pods, terminating copies of them, and the check that they can
 * start. */
#include "kube/whatif/run_state.h"

#include "kube/controllers/ownership.h"
#include "kube/translate/build.h"
#include "kube/translate/hooks.h"

bool run_state_is_selected(const struct run_state *state, const struct pod *pod)
{
    return !state->selection || !state->selection->is_given ||
           selection_has(state->selection, pod_workload_key(state->kube, pod));
}

stow_status run_state_submit(struct run_state *state, struct pod *pod)
{
    struct cluster *cluster = state->kube->cluster;
    TRY(kube_add_pod(state->kube, pod, state->err));
    attachments_add(&state->attachments, state->kube, pod);
    if (pod_is_gated(pod))
        return STOW_OK;
    if (pod->nominated_node)
        must_succeed(task_hold(cluster, pod->engine.task, node_find(cluster, pod->nominated_node),
                               INT64_MAX));
    must_succeed(plan_add(&state->plan, pod->engine.task));
    return STOW_OK;
}

const char *run_state_why_cannot_start(struct run_state *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    const struct kube_node *node =
        kube->build->has_unreachable_node
            ? store_get(&kube->store, KIND_NODE, kube_node_name(kube, pod_node_id(kube, pod)))
            : NULL;
    if (node && node->is_unreachable)
        return atom_format(kube->atoms, "the kubelet of %s does not answer", node->object.key);
    if (kube->proposal.hooks && hooks_timing(kube, pod->origin.source)->start_error)
        return hooks_timing(kube, pod->origin.source)->start_error;
    return pod->spec->volumes ? attachments_conflict(&state->attachments, kube, pod) : NULL;
}

bool run_state_may_fail_to_start(struct run_state *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    if (kube->build->has_untainted_unreachable_node)
        return true;
    if (kube->build->has_unreachable_node &&
        taint_is_tolerated(kube_taint(kube, TAINT_UNREACHABLE, "NoSchedule"),
                           pod->spec->tolerations))
        return true;
    return pod->spec->volumes && attachments_limit_nodes(&state->attachments, kube, pod);
}

struct pod *run_state_leave_terminating(struct run_state *state, const struct pod *old,
                                        node_id node, LIST(struct grant) devices)
{
    struct kube *kube = state->kube;
    struct pod draft = {old->object,
                        old->spec,
                        old->labels,
                        .engine.translation = old->engine.translation,
                        .engine.task = NO_TASK,
                        .whatif.is_stopped = true};
    draft.object.proposed = draft.object.terminating = true;
    struct pod *copy = undo_log_copy(&kube->undo_log, &draft, sizeof draft);
    const struct label *mark =
        label_make(kube->atoms, kube->names.terminating, kube->names.terminating);
    struct task_def def = {old->object.key, old->engine.translation->spec,
                           list_join(kube->atoms, old->labels, list_of_one(kube->atoms, mark)),
                           .terminating = true};
    kube_add_task(kube, copy, &def);
    /* A kept group's affinity terms would stay in the engine. Those of a pod that is bound in the
     * dump are there anyway. */
    if (old->node && !old->object.proposed &&
        task_at(kube->cluster, copy->engine.task)->group->task_count == 1)
        must_push(&state->kept_groups,
                  must(replica_group_join(&kube->cluster->groups, kube->atoms, &def)));
    must_succeed(task_bind(kube->cluster, copy->engine.task, node, devices));
    attachments_add(&state->attachments, kube, copy);
    return copy;
}

bool run_state_finish_terminating(struct run_state *state)
{
    bool any = state->terminating.count;
    while (state->terminating.count)
        kube_remove_pod(state->kube, state->terminating.at[--state->terminating.count]);
    return any;
}
