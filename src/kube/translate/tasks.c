/* Combines a pod's translation with what differs between replicas, such as budgets and age. */
#include "kube/translate/tasks.h"

#include "kube/admission/quota.h"
#include "kube/objects/kinds.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/device_pools.h"

struct budget_search {
    struct kube *kube;
    const struct pod *pod;
};

/* Adds a matching PDB to the list of atoms that is being built. As in upstream's preemption, a PDB
 * does not count a pod that has no labels, or one that it already lists as disrupted. */
static void add_budget(void *found, void *context)
{
    const struct disruption_budget *budget = found;
    const struct budget_search *search = context;
    const struct pod *pod = search->pod;
    bool is_unlabelled = pod->labels[0]->key == search->kube->names.namespace;
    if (!is_unlabelled && !list_has(budget->disrupted, pod->object.key))
        list_add(search->kube->atoms, budget->object.key);
}

static uint8_t traits_by_owner(const struct pod *pod)
{
    enum kind kind = pod->object.owner_kind;
    return pod->is_mirror || kind == KIND_DAEMON_SET ? TRAIT_PINNED
           : kind_is_scalable(kind)                  ? TRAIT_LONG_RUNNING
                                                     : 0;
}

stow_status kube_translate_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    struct translation_overrides overrides = kube->batch
                                                 ? kube->batch_hooks->assign_job(kube->batch, pod)
                                                 : (struct translation_overrides){0};
    return translate_pod(kube, pod, overrides, &pod->engine.translation, err);
}

struct task_def kube_task_def(struct kube *kube, const struct pod *pod)
{
    size_t begin = list_begin(kube->atoms);
    selector_index_visit(&kube->index->budgets, pod->labels, add_budget,
                         &(struct budget_search){kube, pod});
    int64_t deadline = pod->spec->deadline_seconds;
    return (struct task_def){
        .name = pod->object.key,
        .spec = pod->engine.translation->spec,
        .labels = pod->labels,
        .budgets = list_end(kube->atoms, begin),
        .started = pod->started,
        .terminating = pod->object.terminating || pod->live.is_being_evicted,
        .replaceable = pod->object.owner && !pod->is_mirror && !pod_loss_fails_job(kube, pod),
        .traits = pod->batch.traits | traits_by_owner(pod),
        .owner = pod->batch.role ? &pod->batch.role->owner : NULL,
        .created = pod->object.created,
        /* A pod's own priority orders it even within a gang that has a priority. Offline, pods are
         * added in order of age, so only the live scheduler adds the age here. */
        .precedence = -pod->spec->priority * (INT64_C(1) << 31) +
                      (pod->live.is_ours ? pod->object.created % (INT64_C(1) << 31) : 0),
        .time_limit =
            deadline ? ATOM(kube->atoms, struct time_limit, pod->object.namespace, deadline) : NULL,
    };
}

void kube_add_task(struct kube *kube, struct pod *pod, const struct task_def *def)
{
    if (def->owner)
        must_succeed(job_track_resources(pod->batch.role->job, def->spec->requests));
    UNDO_SAVE(&kube->undo_log, pod->engine.task);
    must_succeed(task_add(kube->cluster, def, &pod->engine.task));
    while (pod->engine.task >= kube->build->pod_of_task.count)
        must_push(&kube->build->pod_of_task, pod);
    kube->build->pod_of_task.at[pod->engine.task] = pod;
}

void kube_remove_pod(struct kube *kube, struct pod *pod)
{
    UNDO_SAVE(&kube->undo_log, pod->engine.task);
    if (pod->engine.task != NO_TASK)
        must_succeed(task_remove(kube->cluster, pod->engine.task));
    pod->engine.task = NO_TASK;
}

stow_status kube_add_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    if (!pod->node && !pod->object.proposed)
        quota_admit_missing_claims(kube, pod);
    TRY(kube_translate_pod(kube, pod, err));
    struct task_def def = kube_task_def(kube, pod);
    kube_add_task(kube, pod, &def);
    return STOW_OK;
}

/* Returns why the free devices are not known, or NULL. */
static const char *why_devices_are_unknown(struct kube *kube)
{
    const struct map_slot *first = device_first_unknown(kube);
    return first ? atom_format(kube->atoms, "needs devices, and %s %s",
                               (const char *)map_key_pointer(first), (const char *)first->constant)
                 : NULL;
}

enum doubt pod_doubt(struct kube *kube, const struct pod *pod, const char **reason)
{
    *reason = pod->engine.translation->doubt_reason;
    if (!kube->cluster->node_count && !store_was_listed(&kube->store, KIND_NODE)) {
        *reason = atom_format(kube->atoms, "the dump holds no nodes; %s",
                              kube_how_to_add(kube, KIND_NODE));
        return ALL_IS_UNSURE;
    }
    if (kube->translate->devices.unknowns.count && pod->engine.translation->doubt < YES_IS_UNSURE &&
        spec_has_resource_claims(pod->engine.translation->spec)) {
        *reason = why_devices_are_unknown(kube);
        return YES_IS_UNSURE;
    }
    EACH_IN (i, &kube->translate->unsure_terms) {
        if (pod->engine.translation->doubt < YES_IS_UNSURE &&
            selector_matches(kube->translate->unsure_terms.at[i], pod->labels)) {
            *reason = atom_format(kube->atoms,
                                  "another pod's anti-affinity may select its namespace, "
                                  "which is not in the dump; %s",
                                  kube_how_to_add(kube, KIND_NAMESPACE));
            return YES_IS_UNSURE;
        }
    }
    return (enum doubt)pod->engine.translation->doubt;
}

bool pod_is_gated(const struct pod *pod)
{
    return pod->engine.translation->is_gated || pod->whatif.kueue_refusal;
}
