/* Implements the steps of a rollout at each pace: a Deployment's rolling update, a StatefulSet's
 * ordered update, a DaemonSet's surge, and an operator's steps. */
#include "kube/whatif/rollout.h"

#include "kube/admission/quota.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/readiness.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/allocations.h"
#include "kube/translate/message.h"

static void stop(struct run_state *state, struct pod *pod)
{
    if (!pod || pod->whatif.is_stopped)
        return;
    UNDO_SAVE(&state->kube->undo_log, pod->whatif.is_stopped);
    pod->whatif.is_stopped = true;
    quota_release_pod(state->kube, pod);
    if (pod->node)
        must_push(&state->stopped, pod);
    kube_remove_pod(state->kube, pod);
}

/* Stops a pod whose controller carries on while the pod terminates. The next pod may then find the
 * room still taken, and go elsewhere or preempt. Half of the reruns that have a shuffle seed
 * simulate that. */
static void stop_without_waiting(struct run_state *state, struct pod *pod)
{
    node_id node = pod->whatif.is_stopped ? NO_NODE : pod_node_id(state->kube, pod);
    LIST(struct grant) devices =
        node == NO_NODE ? NULL : task_grants_of_kind(state->kube->cluster, pod->engine.task, true);
    stop(state, pod);
    if (node != NO_NODE && state->kube->cluster->perturbation.shuffle_seed % 4 >= 2)
        must_push(&state->terminating, run_state_leave_terminating(state, pod, node, devices));
}

static bool is_ready(struct run_state *state, const struct pod *pod)
{
    if (pod_node_id(state->kube, pod) == NO_NODE)
        return false;
    return pod->node ? !readiness_is_overdue(state->kube, pod)
                     : !run_state_why_cannot_start(state, pod);
}

/* Returns why a StatefulSet's pod cannot be created while the old pod of that name is stuck
 * terminating, or NULL. */
static const char *name_is_taken(struct kube *kube, const struct pod *pod)
{
    const struct pod *old = pod->object.owner_kind == KIND_STATEFUL_SET
                                ? store_get(&kube->store, KIND_POD, pod->object.key)
                                : NULL;
    const char *why = old ? pod_why_stuck_terminating(kube, old) : NULL;
    return why ? controller_waits_for_end(kube, old, why) : NULL;
}

/* Creates the next new pod. If admission or a quota rejects it, sets `rollout->refusal` instead. */
static stow_status create_next(struct run_state *state, struct rollout *rollout)
{
    struct pod *pod = rollout->change->new_pods.at[rollout->created];
    rollout->refusal =
        rollout->change->refusal ? rollout->change->refusal : name_is_taken(state->kube, pod);
    if (!rollout->refusal && !pod->whatif.kueue_refusal)
        rollout->refusal = quota_admit_pod(state->kube, pod);
    if (rollout->refusal)
        return STOW_OK;
    expand_claims(state->kube, pod);
    TRY(run_state_submit(state, pod));
    if (rollout->change->pace != AT_ONCE)
        must_push(&rollout->waiting, pod);
    rollout->created++;
    return STOW_OK;
}

static bool may_create(const struct rollout *rollout)
{
    return !rollout->refusal && rollout->created < rollout->change->new_pods.count;
}

struct rollout rollout_begin(struct run_state *state, const struct workload_change *change)
{
    struct rollout rollout = {.change = change};
    /* A controller that replaces its surplus pods waits for them to end. If they are only removed,
     * nothing waits. */
    EACH_IN (i, &change->surplus)
        (change->new_pods.count ? stop : stop_without_waiting)(state, change->surplus.at[i]);
    EACH_IN (i, &change->kept) {
        change->kept.at[i]->whatif.is_kept = true;
        if (!change->kept.at[i]->node || change->kept.at[i]->unready)
            must_push(&rollout.waiting, change->kept.at[i]);
    }
    /* An ordered StatefulSet waits even for a pod that it is about to replace. */
    for (size_t i = 0; change->is_ordered && i < change->new_pods.count; i++)
        if (change->old_pods.at[i] &&
            (!change->old_pods.at[i]->node || change->old_pods.at[i]->unready))
            must_push(&rollout.waiting, change->old_pods.at[i]);
    return rollout;
}

/* Creates the pods that scaling adds to the old ReplicaSet, until `count` of them exist. */
static stow_status scale_up_old(struct run_state *state, struct rollout *rollout, size_t count)
{
    for (; rollout->scaled_up < count; rollout->scaled_up++) {
        struct pod *pod = rollout->change->old_pods.at[rollout->scaled_up];
        must_push(&rollout->scaled_up_pods, pod);
        UNDO_SAVE(&state->kube->undo_log, pod->whatif.is_stopped);
        pod->whatif.is_stopped = pod->whatif.is_stopped || quota_admit_pod(state->kube, pod);
        if (pod->whatif.is_stopped)
            continue;
        expand_claims(state->kube, pod);
        TRY(run_state_submit(state, pod));
    }
    return STOW_OK;
}

/* Moves the pods that have no node to the end of the list, from which pods are retired first. */
static void move_unplaced_last(struct run_state *state, struct pod_list *pods)
{
    for (size_t i = 0, placed = 0; i < pods->count; i++) {
        struct pod *pod = pods->at[i];
        if (pod_node_id(state->kube, pod) == NO_NODE)
            continue;
        pods->at[i] = pods->at[placed];
        pods->at[placed++] = pod;
    }
}

static struct pod *next_to_retire(struct rollout *rollout)
{
    size_t number = rollout->retired++;
    return rollout->scaled_up_pods.count
               ? rollout->scaled_up_pods.at[--rollout->scaled_up_pods.count]
               : rollout->change->old_pods.at[number];
}

/* Follows the Deployment controller's reconcileNewReplicaSet and reconcileOldReplicaSets. The
 * unavailable old pods come first in the list, so one bound on the total covers both steps of the
 * latter. */
static stow_status advance_with_surge(struct run_state *state, struct rollout *rollout)
{
    const struct workload_change *change = rollout->change;
    /* The old ReplicaSet creates its first two slow-start batches, of 1 and 2 pods, before the new
     * ReplicaSet exists. Its other pods race with the new pods. */
    enum {
        HEAD_START = 3
    };
    if (change->scaled_up && !rollout->scaled_up)
        return scale_up_old(state, rollout,
                            change->scaled_up < HEAD_START ? change->scaled_up : HEAD_START);
    TRY(scale_up_old(state, rollout, change->scaled_up));
    move_unplaced_last(state, &rollout->scaled_up_pods);
    size_t desired = change->kept.count + change->new_pods.count;
    size_t total =
        change->kept.count + rollout->created + change->old_pods.count - rollout->retired;
    for (; may_create(rollout) && total < desired + change->max_surge; total++) {
        TRY(create_next(state, rollout));
        total -= rollout->refusal != NULL;
    }
    for (; rollout->retired < change->old_pods.count &&
           total + change->max_unavailable > desired + rollout->waiting.count;
         total--)
        stop_without_waiting(state, next_to_retire(rollout));
    return STOW_OK;
}

/* Returns whether the unready pod `waiting` blocks the StatefulSet's pod `next`. In an ordered set,
 * a new ordinal waits for the lower ordinals, and an update waits for all. In a parallel set only
 * an update waits, for the higher ordinals. */
static bool blocks(const struct workload_change *change, const struct pod *waiting,
                   const struct pod *next, bool is_update)
{
    if (change->is_ordered)
        return is_update || pod_ordinal(waiting) < pod_ordinal(next);
    return is_update && pod_ordinal(waiting) > pod_ordinal(next);
}

/* With maxUnavailable, a parallel set keeps that many updates going. An ordered set starts that
 * many together, once all earlier pods run. */
static stow_status advance_one_by_one(struct run_state *state, struct rollout *rollout)
{
    const struct workload_change *change = rollout->change;
    size_t earlier = rollout->waiting.count;
    while (may_create(rollout)) {
        struct pod *old = change->old_pods.at[rollout->created];
        size_t unavailable = 0;
        for (size_t i = 0;
             (old || change->is_ordered) && !rollout->blocker && i < rollout->waiting.count; i++) {
            if (!blocks(change, rollout->waiting.at[i], change->new_pods.at[rollout->created], old))
                continue;
            bool is_same_batch =
                i >= earlier && rollout->created >= rollout->waiting.count - i &&
                change->old_pods.at[rollout->created - (rollout->waiting.count - i)];
            if (!old || (change->is_ordered && !is_same_batch) ||
                ++unavailable >= change->max_unavailable)
                rollout->blocker = rollout->waiting.at[i];
        }
        if (rollout->blocker)
            break;
        stop(state, old);
        TRY(create_next(state, rollout));
    }
    return STOW_OK;
}

static size_t count_in_step(const struct workload_change *change, struct count_or_percent count)
{
    size_t desired = change->kept.count + change->new_pods.count - change->extra;
    return count.value < 0 ? SIZE_MAX : (size_t)count_of_total(count, (int64_t)desired, true);
}

static stow_status advance_in_steps(struct run_state *state, struct rollout *rollout)
{
    const struct workload_change *change = rollout->change;
    const struct pod_set *set = pod_set_of(change->object);
    TRY(scale_up_old(state, rollout, change->scaled_up));
    while (may_create(rollout) && change->kept.count + rollout->created <
                                      count_in_step(change, set->steps[rollout->step].new_pods))
        TRY(create_next(state, rollout));
    return STOW_OK;
}

static void end_new_pods(struct run_state *state, const struct rollout *rollout, size_t first)
{
    for (size_t i = first; i < rollout->created; i++) {
        struct pod *pod = rollout->change->new_pods.at[i];
        UNDO_SAVE(&state->kube->undo_log, pod->whatif.ended_on);
        pod->whatif.ended_on = kube_node_name(state->kube, pod_node_id(state->kube, pod));
        stop(state, pod);
    }
}

void rollout_end_step(struct run_state *state, struct rollout *rollout)
{
    const struct workload_change *change = rollout->change;
    const struct pod_set *set = pod_set_of(change->object);
    size_t staying = count_in_step(change, set->steps[rollout->step].old_pods);
    move_unplaced_last(state, &rollout->scaled_up_pods);
    while (change->old_pods.count - rollout->retired > staying)
        stop_without_waiting(state, next_to_retire(rollout));
    if (++rollout->step == set->step_count)
        end_new_pods(state, rollout, change->new_pods.count - change->extra);
}

void rollout_end_pods(struct run_state *state, struct rollout *rollout)
{
    EACH_IN (i, &rollout->change->kept)
        stop(state, rollout->change->kept.at[i]);
    end_new_pods(state, rollout, 0);
}

void rollout_delete_pods(struct run_state *state, const struct pod_list *pods)
{
    EACH_IN (i, pods)
        stop(state, pods->at[i]);
}

bool rollout_awaits_stage(const struct rollout *rollout)
{
    const struct pod_set *set = pod_set_of(rollout->change->object);
    return set && set->first_stage > rollout->stage;
}

const struct pod *rollout_first_unready(struct run_state *state, const struct rollout *rollout)
{
    const struct workload_change *change = rollout->change;
    for (size_t i = 0; i < change->kept.count + rollout->created; i++) {
        const struct pod *pod = i < change->kept.count
                                    ? change->kept.at[i]
                                    : change->new_pods.at[i - change->kept.count];
        if (!pod->whatif.is_stopped && !is_ready(state, pod))
            return pod;
    }
    return NULL;
}

stow_status rollout_advance(struct run_state *state, struct rollout *rollout, bool *moved)
{
    const struct workload_change *change = rollout->change;
    size_t before = rollout->created + rollout->retired + state->stopped.count + rollout->scaled_up,
           still = 0;
    EACH_IN (i, &rollout->waiting)
        if (!is_ready(state, rollout->waiting.at[i]))
            rollout->waiting.at[still++] = rollout->waiting.at[i];
    rollout->waiting.count = still;
    rollout->blocker = NULL;
    rollout->refusal = NULL; /* a quota may have room by now */

    if (rollout_awaits_stage(rollout))
        return STOW_OK;
    if (change->pace == IN_STEPS) {
        TRY(advance_in_steps(state, rollout));
    } else if (change->pace == WITH_SURGE) {
        TRY(advance_with_surge(state, rollout));
    } else if (change->pace == ONE_BY_ONE) {
        TRY(advance_one_by_one(state, rollout));
    } else {
        for (size_t i = 0; change->pace == NEW_FIRST && i < rollout->created; i++)
            if (is_ready(state, change->new_pods.at[i]))
                stop(state, change->old_pods.at[i]);
        while (may_create(rollout))
            TRY(create_next(state, rollout));
    }
    *moved |=
        rollout->created + rollout->retired + state->stopped.count + rollout->scaled_up != before;
    return STOW_OK;
}

const struct pod *rollout_blocker(const struct rollout *rollout)
{
    if (rollout->refusal || !rollout->waiting.count)
        return rollout->refusal ? NULL : rollout->awaited;
    if (rollout->blocker)
        return rollout->blocker;
    EACH_IN (i, &rollout->waiting)
        if (!pod_is_gated(rollout->waiting.at[i]))
            return rollout->waiting.at[i];
    return rollout->waiting.at[0];
}

static const char *describe_blocker(struct run_state *state, const struct pod *blocker)
{
    const char *reason = blocker->node && blocker->unready              ? READINESS_HINT
                         : pod_is_gated(blocker)                        ? "is gated"
                         : pod_node_id(state->kube, blocker) == NO_NODE ? "fits nowhere"
                                                                        : "cannot start";
    return controller_waits_for(state->kube, blocker, reason);
}

const char *rollout_why_not_created(struct run_state *state, const struct workload_change *change,
                                    const struct pod *pod)
{
    const struct pod_list *lists[] = {&change->kept, &change->old_pods};
    bool is_update = store_get(&state->kube->store, KIND_POD, pod->object.key);
    if (change->refusal)
        return change->refusal;
    for (size_t l = 0; change->pace == ONE_BY_ONE && l < (change->is_ordered ? 2U : 1U); l++) {
        EACH_IN (i, lists[l]) {
            const struct pod *other = lists[l]->at[i];
            if (other && readiness_is_overdue(state->kube, other) &&
                blocks(change, other, pod, is_update))
                return describe_blocker(state, other);
        }
    }
    return name_is_taken(state->kube, pod);
}

struct refusal rollout_explain(struct run_state *state, const struct rollout *rollout)
{
    const struct pod *blocker = rollout_blocker(rollout);
    return message_not_created(state->kube, blocker            ? describe_blocker(state, blocker)
                                            : rollout->refusal ? rollout->refusal
                                            : rollout_awaits_stage(rollout)
                                                ? "an earlier stage of its job cannot run"
                                                : "its rollout stalls");
}

static void unbind_if_bound(struct kube *kube, const struct pod *pod)
{
    if (!pod || pod_node_id(kube, pod) == NO_NODE)
        return;
    quota_release_pod(kube, pod);
    must_succeed(task_unbind(kube->cluster, pod->engine.task));
}

void rollout_make_room_for(struct kube *kube, const struct workload_change *change,
                           const struct pod *pod)
{
    EACH_IN (i, &change->surplus)
        unbind_if_bound(kube, change->surplus.at[i]);
    for (size_t i = 0;
         change->pace == WITH_SURGE && i < change->max_unavailable && i < change->old_pods.count;
         i++)
        unbind_if_bound(kube, change->old_pods.at[i]);
    unbind_if_bound(kube, store_get(&kube->store, KIND_POD, pod->object.key));
}

void rollout_free(struct rollout *rollout)
{
    vec_free(&rollout->waiting);
    vec_free(&rollout->scaled_up_pods);
}
