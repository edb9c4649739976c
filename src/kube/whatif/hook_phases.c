/* Implements hook_phases.h. */
#include "kube/whatif/hook_phases.h"

#include "kube/controllers/ownership.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/translate/build.h"
#include "kube/translate/dropped.h"
#include "kube/translate/hooks.h"
#include "kube/whatif/autoscaling.h"
#include "kube/whatif/barriers.h"
#include "kube/whatif/doubts.h"

static const struct hook_timing *timing_of(const struct kube_run *run,
                                           const struct workload_change *change)
{
    return hooks_timing(run->state.kube, change->object);
}

bool hook_phase_begin(struct kube_run *run, size_t phase)
{
    struct kube *kube = run->state.kube;
    size_t before = run->rollouts.count;
    kube->proposal.is_before_release = phase < hooks_release_phase(kube);
    EACH_OF (const struct workload_change, change, run->changes.at, run->changes.count)
        if (timing_of(run, change)->phase == phase)
            must_push(&run->rollouts, rollout_begin(&run->state, change));
    return run->rollouts.count > before || phase == hooks_release_phase(kube);
}

/* If it is in doubt whether the hook's pod runs, so is the fate of the later pods. */
static void hold_later_phases(struct kube_run *run, size_t phase, const char *hook,
                              const struct pod *unready)
{
    struct kube *kube = run->state.kube;
    const char *reason;
    bool is_doubted = unready && (pod_is_gated(unready) ||
                                  doubts_of_pod(kube, unready, &reason) == ALL_IS_UNSURE ||
                                  autoscaling_may_help(&run->state, unready, NULL));
    struct rollout held = {.is_held = true};
    if (is_doubted)
        held.awaited = unready;
    else
        held.refusal = atom_format(kube->atoms, "%s comes first, and cannot run", hook);
    EACH_IN (i, &run->changes) {
        held.change = &run->changes.at[i];
        if (timing_of(run, held.change)->phase > phase)
            must_push(&run->rollouts, held);
    }
}

static bool is_used_later(const struct kube_run *run, size_t phase, const struct pod *hook_pod,
                          const char *claim)
{
    EACH_OF (const struct workload_change, change, run->changes.at, run->changes.count) {
        bool is_later = timing_of(run, change)->phase > phase && change->new_pods.count &&
                        change->object->namespace == hook_pod->object.namespace;
        LIST(struct pod_volume) volumes = is_later ? change->new_pods.at[0]->spec->volumes : NULL;
        EACH (i, volumes)
            if (volumes[i]->claim == claim)
                return true;
    }
    return false;
}

/* The scheduler puts a new volume wherever the hook goes, with no thought for later pods. */
static void note_shared_claims(struct kube_run *run, size_t phase, const struct pod *pod)
{
    struct kube *kube = run->state.kube;
    EACH (i, pod->spec->volumes) {
        const char *name = pod->spec->volumes[i]->claim;
        if (name && is_used_later(run, phase, pod, name) &&
            barriers_volume_ties_pods(kube, pod_volume_claim(kube, pod, i), pod_node_id(kube, pod)))
            kube_doubt(kube, ASSUME_VOLUMES, kube_describe(kube, pod->origin.source),
                       atom_format(kube->atoms,
                                   "is the first to use the claim %s, and may put the volume where "
                                   "the later pods do not fit",
                                   name));
    }
}

bool hook_phase_end(struct kube_run *run, size_t phase)
{
    EACH_IN (i, &run->rollouts) {
        const struct rollout *rollout = &run->rollouts.at[i];
        const struct hook_timing *timing = timing_of(run, rollout->change);
        if (timing->last_phase != phase)
            continue;
        const struct pod *unready = rollout_first_unready(&run->state, rollout);
        if (unready || rollout->created < rollout->change->new_pods.count) {
            hold_later_phases(run, phase, timing->hook, unready);
            return false;
        }
    }
    EACH_OF (struct rollout, rollout, run->rollouts.at, run->rollouts.count) {
        if (timing_of(run, rollout->change)->last_phase != phase)
            continue;
        if (rollout->created)
            note_shared_claims(run, phase, rollout->change->new_pods.at[0]);
        rollout_end_pods(&run->state, rollout);
    }
    return true;
}

void hook_phases_list_dropped_pods(struct kube_run *run)
{
    struct kube *kube = run->state.kube;
    EACH_OF (struct dropped_object, each, kube->proposal.dropped.at, kube->proposal.dropped.count) {
        const struct object *object = dropped_get(kube, each);
        if (!object || !kind_runs_pods(object->kind) || !dropped_is_deleted(kube, object))
            continue;
        EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
            enum kind kind;
            if (pod->object.namespace == object->namespace && !pod->finished &&
                !pod->object.terminating &&
                (&pod->object == object ||
                 (pod_top_owner(kube, pod, &kind) == object->key && kind == object->kind)))
                must_push(&run->dropped_pods, pod);
        }
    }
}

bool hook_phases_has_refused_pod(const struct kube_run *run)
{
    EACH_OF (const struct rollout, rollout, run->rollouts.at, run->rollouts.count)
        if (rollout->refusal && rollout->change->object->kind == KIND_POD)
            return true;
    return false;
}

bool hook_phases_delete_dropped(struct kube_run *run)
{
    struct kube *kube = run->state.kube;
    if (!kube->proposal.dropped.count || !kube->proposal.is_given || !kube->proposal.is_applied)
        return false;
    rollout_delete_pods(&run->state, &run->dropped_pods);
    return dropped_set_quotas_deleted(kube, true) || run->dropped_pods.count;
}
