#include "kube/whatif/rollout.h"

#include "kube/controllers/expand.h"
#include "kube/controllers/readiness.h"
#include "kube/translate/message.h"
#include "kube/translate/quota.h"

stow_status run_state_submit(struct stage *state, struct pod *pod)
{
    struct cluster *cluster = state->kube->cluster;
    TRY(kube_add_pod(state->kube, pod, state->err));
    attachments_add(&state->attachments, state->kube, pod);
    if (pod_is_gated(pod))
        return STOW_OK;
    if (pod->nominated_node)
        must_succeed(
            task_hold(cluster, pod->task, node_find(cluster, pod->nominated_node), INT64_MAX));
    must_succeed(plan_add(&state->plan, pod->task));
    return STOW_OK;
}

const char *run_state_why_cannot_start(struct stage *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    const struct kube_node *node =
        kube->has_unreachable_node
            ? store_get(&kube->store, KIND_NODE, kube_node_name(kube, pod_node_id(kube, pod)))
            : NULL;
    if (node && node->is_unreachable)
        return atom_format(kube->atoms, "the kubelet of %s does not answer", node->object.key);
    return pod->spec->volumes ? attachments_conflict(&state->attachments, kube, pod) : NULL;
}

bool run_state_limits_nodes(struct stage *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    if (kube->has_unreachable_node &&
        taint_is_tolerated(kube_taint(kube, TAINT_UNREACHABLE, "NoSchedule"),
                           pod->spec->tolerations))
        return true;
    return pod->spec->volumes && attachments_limit_nodes(&state->attachments, kube, pod);
}

struct pod *run_state_leave_terminating(struct stage *state, const struct pod *old, node_id node)
{
    struct kube *kube = state->kube;
    struct pod draft = {old->object,     old->spec,
                        old->labels,     .translation = old->translation,
                        .task = NO_TASK, .stopped = true};
    draft.object.proposed = draft.object.terminating = true;
    struct pod *copy = undo_log_copy(&kube->undo_log, &draft, sizeof draft);
    const struct label *mark =
        label_make(kube->atoms, kube->names.terminating, kube->names.terminating);
    kube_add_task(
        kube, copy,
        &(struct task_def){old->object.key, old->translation->spec,
                           list_join(kube->atoms, old->labels, list_of_one(kube->atoms, mark)),
                           .leaving = true});
    must_succeed(task_bind(kube->cluster, copy->task, node, NULL));
    attachments_add(&state->attachments, kube, copy);
    return copy;
}

bool run_state_finish_terminating(struct stage *state)
{
    bool any = state->terminating.count;
    while (state->terminating.count)
        kube_remove_pod(state->kube, state->terminating.at[--state->terminating.count]);
    return any;
}

static void stop(struct stage *state, struct pod *pod)
{
    if (!pod || pod->stopped)
        return;
    UNDO_SAVE(&state->kube->undo_log, pod->stopped);
    pod->stopped = true;
    quota_release_pod(state->kube, pod);
    if (pod->node)
        must_push(&state->stopped, pod);
    kube_remove_pod(state->kube, pod);
}

/* Its controller goes on while it ends, so the next pod may find its room still taken, and then go
 * elsewhere or preempt. Half of the reruns try that. */
static void stop_without_waiting(struct stage *state, struct pod *pod)
{
    node_id node = pod->stopped ? NO_NODE : pod_node_id(state->kube, pod);
    stop(state, pod);
    if (node != NO_NODE && state->kube->cluster->perturbation.shuffle_seed % 4 >= 2)
        must_push(&state->terminating, run_state_leave_terminating(state, pod, node));
}

static bool is_ready(struct stage *state, const struct pod *pod)
{
    if (pod_node_id(state->kube, pod) == NO_NODE)
        return false;
    return pod->node ? !readiness_is_overdue(state->kube, pod)
                     : !run_state_why_cannot_start(state, pod);
}

/* A StatefulSet's pod has a fixed name, which the old one must give up first. */
static const char *name_is_taken(struct kube *kube, const struct pod *pod)
{
    const struct pod *old = pod->object.owner_kind == KIND_STATEFUL_SET
                                ? store_get(&kube->store, KIND_POD, pod->object.key)
                                : NULL;
    const char *why = old ? pod_why_stuck_terminating(kube, old) : NULL;
    return why ? atom_format(kube->atoms, "its controller waits for the old %s to end, and %s",
                             old->object.key, why)
               : NULL;
}

/* Sets `rollout->refusal` and creates nothing if admission objects. */
static stow_status create_next(struct stage *state, struct rollout *rollout)
{
    struct pod *pod = rollout->change->fresh.at[rollout->created];
    rollout->refusal =
        rollout->change->refusal ? rollout->change->refusal : name_is_taken(state->kube, pod);
    if (rollout->refusal || (rollout->refusal = quota_admit_pod(state->kube, pod)))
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
    return !rollout->refusal && rollout->created < rollout->change->fresh.count;
}

struct rollout rollout_begin(struct stage *state, const struct change *change)
{
    struct rollout rollout = {.change = change};
    /* A controller that replaces its surplus waits for it to end. Other workloads do not. */
    EACH_IN (i, &change->surplus)
        (change->fresh.count ? stop : stop_without_waiting)(state, change->surplus.at[i]);
    EACH_IN (i, &change->kept) {
        change->kept.at[i]->is_kept = true;
        if (!change->kept.at[i]->node || change->kept.at[i]->unready)
            must_push(&rollout.waiting, change->kept.at[i]);
    }
    /* An ordered StatefulSet waits even for a pod that it is about to replace. */
    for (size_t i = 0; change->is_ordered && i < change->fresh.count; i++)
        if (change->old.at[i] && (!change->old.at[i]->node || change->old.at[i]->unready))
            must_push(&rollout.waiting, change->old.at[i]);
    return rollout;
}

/* Creates the pods that scaling adds to the old ReplicaSet, until there are so many. */
static stow_status scale_up_old(struct stage *state, struct rollout *rollout, size_t count)
{
    for (; rollout->scaled_up < count; rollout->scaled_up++) {
        struct pod *pod = rollout->change->old.at[rollout->scaled_up];
        must_push(&rollout->extra, pod);
        UNDO_SAVE(&state->kube->undo_log, pod->stopped);
        pod->stopped = pod->stopped || quota_admit_pod(state->kube, pod);
        if (pod->stopped)
            continue;
        expand_claims(state->kube, pod);
        TRY(run_state_submit(state, pod));
    }
    return STOW_OK;
}

/* Those that have no node go first, so they are put last. */
static void rank_extra(struct stage *state, struct pod_list *extra)
{
    for (size_t i = 0, placed = 0; i < extra->count; i++) {
        struct pod *pod = extra->at[i];
        if (pod_node_id(state->kube, pod) == NO_NODE)
            continue;
        extra->at[i] = extra->at[placed];
        extra->at[placed++] = pod;
    }
}

static struct pod *next_to_retire(struct rollout *rollout)
{
    size_t number = rollout->retired++;
    return rollout->extra.count ? rollout->extra.at[--rollout->extra.count]
                                : rollout->change->old.at[number];
}

/* The Deployment controller's reconcileNewReplicaSet and reconcileOldReplicaSets. Old pods come
 * with the unavailable ones first, so one bound on the total serves for both of its steps. */
static stow_status advance_with_surge(struct stage *state, struct rollout *rollout)
{
    const struct change *change = rollout->change;
    /* The old ReplicaSet creates its first two batches before the new one exists. The rest race. */
    enum {
        HEAD_START = 3
    };
    if (change->scaled_up && !rollout->scaled_up)
        return scale_up_old(state, rollout,
                            change->scaled_up < HEAD_START ? change->scaled_up : HEAD_START);
    TRY(scale_up_old(state, rollout, change->scaled_up));
    rank_extra(state, &rollout->extra);
    size_t desired = change->kept.count + change->fresh.count;
    size_t total = change->kept.count + rollout->created + change->old.count - rollout->retired;
    for (; may_create(rollout) && total < desired + change->max_surge; total++) {
        TRY(create_next(state, rollout));
        total -= rollout->refusal != NULL;
    }
    for (; rollout->retired < change->old.count &&
           total + change->max_unavailable > desired + rollout->waiting.count;
         total--)
        stop_without_waiting(state, next_to_retire(rollout));
    return STOW_OK;
}

/* In order, a new ordinal waits for those below it, and an update for all. Otherwise only an update
 * waits, for those above it. */
static bool holds_up(const struct change *change, const struct pod *waiting, const struct pod *next,
                     bool is_update)
{
    if (change->is_ordered)
        return is_update || pod_ordinal(waiting) < pod_ordinal(next);
    return is_update && pod_ordinal(waiting) > pod_ordinal(next);
}

static stow_status advance_one_by_one(struct stage *state, struct rollout *rollout)
{
    const struct change *change = rollout->change;
    while (may_create(rollout)) {
        struct pod *old = change->old.at[rollout->created];
        for (size_t i = 0;
             (old || change->is_ordered) && !rollout->blocker && i < rollout->waiting.count; i++)
            if (holds_up(change, rollout->waiting.at[i], change->fresh.at[rollout->created], old))
                rollout->blocker = rollout->waiting.at[i];
        if (rollout->blocker)
            break;
        stop(state, old);
        TRY(create_next(state, rollout));
    }
    return STOW_OK;
}

stow_status rollout_advance(struct stage *state, struct rollout *rollout, bool *moved)
{
    const struct change *change = rollout->change;
    size_t before = rollout->created + rollout->retired + state->stopped.count + rollout->scaled_up,
           still = 0;
    EACH_IN (i, &rollout->waiting)
        if (!is_ready(state, rollout->waiting.at[i]))
            rollout->waiting.at[still++] = rollout->waiting.at[i];
    rollout->waiting.count = still;
    rollout->blocker = NULL;
    rollout->refusal = NULL; /* a quota may have room by now */

    if (change->pace == WITH_SURGE) {
        TRY(advance_with_surge(state, rollout));
    } else if (change->pace == ONE_BY_ONE) {
        TRY(advance_one_by_one(state, rollout));
    } else {
        for (size_t i = 0; change->pace == NEW_FIRST && i < rollout->created; i++)
            if (is_ready(state, change->fresh.at[i]))
                stop(state, change->old.at[i]);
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
        return NULL;
    if (rollout->blocker)
        return rollout->blocker;
    EACH_IN (i, &rollout->waiting)
        if (!pod_is_gated(rollout->waiting.at[i]))
            return rollout->waiting.at[i];
    return rollout->waiting.at[0];
}

static const char *waits_for(struct stage *state, const struct pod *blocker)
{
    const char *reason = blocker->node && blocker->unready              ? READINESS_HINT
                         : pod_is_gated(blocker)                        ? "is gated"
                         : pod_node_id(state->kube, blocker) == NO_NODE ? "fits nowhere"
                                                                        : "cannot start";
    return atom_format(state->kube->atoms, "its controller waits for %s, which %s",
                       blocker->object.key, reason);
}

const char *rollout_why_not_created(struct stage *state, const struct change *change,
                                    const struct pod *pod)
{
    const struct pod_list *lists[] = {&change->kept, &change->old};
    bool is_update = store_get(&state->kube->store, KIND_POD, pod->object.key);
    if (change->refusal)
        return change->refusal;
    for (size_t l = 0; change->pace == ONE_BY_ONE && l < (change->is_ordered ? 2U : 1U); l++) {
        EACH_IN (i, lists[l]) {
            const struct pod *other = lists[l]->at[i];
            if (other && readiness_is_overdue(state->kube, other) &&
                holds_up(change, other, pod, is_update))
                return waits_for(state, other);
        }
    }
    return name_is_taken(state->kube, pod);
}

struct refusal rollout_explain(struct stage *state, const struct rollout *rollout)
{
    const struct pod *blocker = rollout_blocker(rollout);
    return message_not_created(state->kube, blocker            ? waits_for(state, blocker)
                                            : rollout->refusal ? rollout->refusal
                                                               : "its rollout stalls");
}

static void take_away(struct kube *kube, const struct pod *pod)
{
    if (!pod || pod_node_id(kube, pod) == NO_NODE)
        return;
    quota_release_pod(kube, pod);
    must_succeed(task_unbind(kube->cluster, pod->task));
}

void rollout_make_room_for(struct kube *kube, const struct change *change, const struct pod *pod)
{
    EACH_IN (i, &change->surplus)
        take_away(kube, change->surplus.at[i]);
    for (size_t i = 0;
         change->pace == WITH_SURGE && i < change->max_unavailable && i < change->old.count; i++)
        take_away(kube, change->old.at[i]);
    take_away(kube, store_get(&kube->store, KIND_POD, pod->object.key));
}

void rollout_free(struct rollout *rollout)
{
    vec_free(&rollout->waiting);
    vec_free(&rollout->extra);
}
