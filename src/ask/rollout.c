#include "ask/rollout.h"

#include "controllers/expand.h"
#include "kube/message.h"
#include "kube/quota.h"

stow_status stage_submit(struct stage *stage, struct pod *pod)
{
    struct cluster *cluster = stage->kube->cluster;
    TRY(world_add_pod(stage->kube, pod, stage->err));
    if (world_is_gated(pod))
        return STOW_OK;
    if (pod->nominated_node)
        must_succeed(
            task_hold(cluster, pod->task, node_find(cluster, pod->nominated_node), INT64_MAX));
    must_succeed(plan_add(&stage->plan, pod->task));
    return STOW_OK;
}

static void stop(struct stage *stage, struct pod *pod)
{
    if (!pod || pod->stopped)
        return;
    TRAIL(&stage->kube->trail, pod->stopped);
    pod->stopped = true;
    quota_release_pod(stage->kube, pod);
    if (pod->node)
        must_push(&stage->stopped, pod);
    world_remove_pod(stage->kube, pod);
}

/* Sets `rollout->refusal` and creates nothing if admission objects. */
static stow_status create_next(struct stage *stage, struct rollout *rollout)
{
    struct pod *pod = rollout->change->fresh.at[rollout->created];
    rollout->refusal = rollout->change->refusal;
    if (rollout->refusal || (rollout->refusal = quota_admit_pod(stage->kube, pod)))
        return STOW_OK;
    expand_claims(stage->kube, pod);
    TRY(stage_submit(stage, pod));
    if (rollout->change->pace != AT_ONCE)
        must_push(&rollout->waiting, pod);
    rollout->created++;
    return STOW_OK;
}

static bool may_create(const struct rollout *rollout)
{
    return !rollout->refusal && rollout->created < rollout->change->fresh.count;
}

struct rollout rollout_begin(struct stage *stage, const struct change *change)
{
    struct rollout rollout = {.change = change};
    EACH_IN (i, &change->surplus)
        stop(stage, change->surplus.at[i]);
    EACH_IN (i, &change->kept) {
        change->kept.at[i]->is_kept = true;
        if (!change->kept.at[i]->node)
            must_push(&rollout.waiting, change->kept.at[i]);
    }
    /* An ordered StatefulSet waits even for a pod that it is about to replace. */
    for (size_t i = 0; change->is_ordered && i < change->old.count; i++)
        if (change->old.at[i] && !change->old.at[i]->node)
            must_push(&rollout.waiting, change->old.at[i]);
    return rollout;
}

/* The Deployment controller's reconcileNewReplicaSet and reconcileOldReplicaSets. Old pods come
 * with the unavailable ones first, so one bound on the total serves for both of its steps. */
static stow_status advance_with_surge(struct stage *stage, struct rollout *rollout)
{
    const struct change *change = rollout->change;
    size_t desired = change->kept.count + change->fresh.count;
    size_t total = change->kept.count + rollout->created + change->old.count - rollout->retired;
    for (; may_create(rollout) && total < desired + change->max_surge; total++) {
        TRY(create_next(stage, rollout));
        total -= rollout->refusal != NULL;
    }
    for (; rollout->retired < change->old.count &&
           total + change->max_unavailable > desired + rollout->waiting.count;
         total--)
        stop(stage, change->old.at[rollout->retired++]);
    return STOW_OK;
}

static stow_status advance_one_by_one(struct stage *stage, struct rollout *rollout)
{
    const struct change *change = rollout->change;
    while (may_create(rollout)) {
        struct pod *old = change->old.at[rollout->created];
        if (rollout->waiting.count && (old || change->is_ordered))
            break;
        stop(stage, old);
        TRY(create_next(stage, rollout));
    }
    return STOW_OK;
}

stow_status rollout_advance(struct stage *stage, struct rollout *rollout, bool *moved)
{
    const struct change *change = rollout->change;
    size_t before = rollout->created + rollout->retired + stage->stopped.count, still = 0;
    EACH_IN (i, &rollout->waiting)
        if (world_node_of(stage->kube, rollout->waiting.at[i]) == NO_NODE)
            rollout->waiting.at[still++] = rollout->waiting.at[i];
    rollout->waiting.count = still;
    rollout->refusal = NULL; /* a quota may have room by now */

    if (change->pace == WITH_SURGE) {
        TRY(advance_with_surge(stage, rollout));
    } else if (change->pace == ONE_BY_ONE) {
        TRY(advance_one_by_one(stage, rollout));
    } else {
        for (size_t i = 0; change->pace == NEW_FIRST && i < rollout->created; i++)
            if (world_node_of(stage->kube, change->fresh.at[i]) != NO_NODE)
                stop(stage, change->old.at[i]);
        while (may_create(rollout))
            TRY(create_next(stage, rollout));
    }
    *moved |= rollout->created + rollout->retired + stage->stopped.count != before;
    return STOW_OK;
}

const struct pod *rollout_blocker(const struct rollout *rollout)
{
    if (rollout->refusal || !rollout->waiting.count)
        return NULL;
    EACH_IN (i, &rollout->waiting)
        if (!world_is_gated(rollout->waiting.at[i]))
            return rollout->waiting.at[i];
    return rollout->waiting.at[0];
}

struct refusal rollout_explain(struct kube *kube, const struct rollout *rollout)
{
    const struct pod *blocker = rollout_blocker(rollout);
    if (!blocker)
        return message_not_created(kube,
                                   rollout->refusal ? rollout->refusal : "its rollout stalls");
    return message_not_created(
        kube, atom_format(kube->atoms, "its controller waits for %s, which %s", blocker->object.key,
                          world_is_gated(blocker) ? "is gated" : "fits nowhere"));
}

void rollout_free(struct rollout *rollout)
{
    vec_free(&rollout->waiting);
}
