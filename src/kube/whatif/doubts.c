/* Implements the doubts about a pod: add-ons that are not modelled, kinds that could not be listed,
 * unknown schedulers, scheduling gates and contested quota. */
#include "kube/whatif/doubts.h"

#include "kube/batch/batch_state.h"
#include "kube/controllers/missing_pods.h"
#include "kube/kai/kai.h"
#include "kube/objects/kinds.h"
#include "kube/translate/build.h"
#include "kube/translate/message.h"
#include "kube/whatif/card_doubts.h"
#include "kube/whatif/device_doubts.h"
#include "kube/whatif/unknown_values.h"

static const char *name_of(struct kube *kube, const struct pod *pod)
{
    return kube_describe(kube, pod->origin.source ? pod->origin.source : &pod->object);
}

static const char *add_on_reason(struct kube *kube, const struct pod *pod)
{
    if (pod->spec->kueue && (pod->spec->kueue->queue || pod->spec->kueue->replacement_doubt))
        return pod->spec->unmodelled_add_on;
    return atom_format(kube->atoms, "%s, which stowplan does not model",
                       pod->spec->unmodelled_add_on);
}

/* Returns the more serious of the doubts about the pod's translation and about its devices. */
static enum doubt doubt_of_result(struct kube *kube, const struct pod *pod, bool fits,
                                  const char **reason, enum assumption *assumption)
{
    const struct translation *translation = pod->engine.translation;
    enum doubt doubt = pod_doubt(kube, pod, reason),
               of_result = fits ? YES_IS_UNSURE : ALL_IS_UNSURE;
    *assumption = *reason == translation->doubt_reason ? (enum assumption)translation->assumption
                                                       : NOT_ASSUMABLE;
    struct device_doubt of_devices =
        doubt < of_result ? device_doubt_of(kube, pod, fits) : (struct device_doubt){0};
    if (!of_devices.reason && doubt < of_result)
        of_devices = card_doubt_of(kube, pod, fits);
    if (!of_devices.reason && doubt < of_result) {
        struct kai_doubt of_kai = kai_doubt_of(kube, pod, fits);
        of_devices = doubt_unless(kube, of_kai.assumption, of_kai.reason);
    }
    if (!of_devices.reason)
        return doubt;
    *reason = of_devices.reason;
    *assumption = of_devices.assumption;
    return of_result;
}

enum doubt doubts_of_pod(struct kube *kube, const struct pod *pod, const char **reason)
{
    enum assumption unused;
    if (!pod->spec->unmodelled_add_on || notes_is_accepted(&kube->notes, ASSUME_ADD_ONS))
        return doubt_of_result(kube, pod, pod_node_id(kube, pod) != NO_NODE, reason, &unused);
    *reason = add_on_reason(kube, pod);
    return ALL_IS_UNSURE;
}

bool doubts_note_list_refused(struct kube *kube, enum kind kind)
{
    if (kind == KIND_OTHER || !store_was_refused(&kube->store, kind))
        return false;
    kube_doubt(kube, ASSUME_UNLISTED, atom_format(kube->atoms, "%sList", kind_info(kind)->name),
               atom_format(kube->atoms,
                           "the API server refused to list %s, which could change the answer",
                           kind_info(kind)->plural));
    return true;
}

static void note_refused_lists(struct kube *kube, const struct pod *pod)
{
    static const enum kind of_admission[] = {KIND_NAMESPACE,      KIND_LIMIT_RANGE,
                                             KIND_RESOURCE_QUOTA, KIND_PRIORITY_CLASS,
                                             KIND_WEBHOOK_CONFIG, KIND_VERTICAL_AUTOSCALER};
    static const enum kind of_storage[] = {KIND_CSI_NODE, KIND_CSI_DRIVER, KIND_STORAGE_CAPACITY,
                                           KIND_VOLUME_ATTACHMENT};
    for (size_t i = 0; pod->spec->volumes && i < COUNT_OF(of_storage); i++)
        doubts_note_list_refused(kube, of_storage[i]);
    if (store_was_refused(&kube->store, KIND_SERVICE) &&
        list_has(pod->engine.translation->dependencies, kube_any_key(kube, KIND_SERVICE)))
        doubts_note_list_refused(kube, KIND_SERVICE);
    if (!pod->object.proposed)
        return;
    for (size_t i = 0; i < COUNT_OF(of_admission); i++)
        doubts_note_list_refused(kube, of_admission[i]);
    doubts_note_list_refused(kube, pod->object.owner_kind);
    if (pod->spec->service_account && !text_is(pod->spec->service_account, "default"))
        doubts_note_list_refused(kube, KIND_SERVICE_ACCOUNT);
    if (pod->origin.source && kind_is_scalable(pod->origin.source->kind))
        doubts_note_list_refused(kube, KIND_AUTOSCALER);
}

/* Notes what is unknown about the scheduler that the pod names. A dump does not show which
 * schedulers run. */
static void note_scheduler(struct kube *kube, const struct pod *pod)
{
    const char *name = pod->spec->scheduler;
    enum scheduler_type simulated = kube->batch->config.scheduler;
    if (kube->batch->config.kai.is_default && text_is(name, KAI_SCHEDULER) &&
        !doubts_note_list_refused(kube, KIND_CONFIG_MAP))
        ASSUME(kube,
               "KAI runs with its default configuration; to check, pass its own with --config");
    if (!name || name == pod->engine.translation->profile->name ||
        text_is_one_of(name, "default-scheduler stowplan") ||
        pod_spec_has_kai_fraction(pod->spec) ||
        (text_is(name, HAMI_SCHEDULER) && kube->input.cards.has_hami_nodes))
        return;
    if (!text_is_one_of(name, "volcano yunikorn"))
        kube_doubt(kube, ASSUME_SCHEDULER, name_of(kube, pod),
                   atom_format(kube->atoms,
                               "uses the unknown scheduler %s; if that is a kube-scheduler, pass "
                               "its configuration with --config",
                               name));
    else if (simulated != (text_is(name, "volcano") ? SCHEDULER_VOLCANO : SCHEDULER_YUNIKORN) &&
             !doubts_note_list_refused(kube, KIND_CONFIG_MAP))
        ASSUME(kube,
               "%s's configuration does not hold back any pod; to check, pass it with --config",
               name);
}

static void note_quota_competitor(struct kube *kube, const struct pod *pod)
{
    const char *competitor = pod->object.proposed && !kube->controllers.explained_name
                                 ? missing_pods_quota_competitor(kube, pod)
                                 : NULL;
    if (competitor)
        kube_doubt(
            kube, ASSUME_ORDER, name_of(kube, pod),
            atom_format(
                kube->atoms,
                "needs quota that the ReplicaSet %s may use first, to create its missing pods",
                competitor));
}

void doubts_note_gates(struct kube *kube, const struct pod *pod)
{
    if (pod->spec->gates && pod->engine.translation->profile->has_scheduling_gates)
        kube_doubt(kube, ASSUME_GATES, name_of(kube, pod),
                   atom_format(kube->atoms, "is %s, and nothing shows that they will be removed",
                               message_gated(kube, pod)));
}

enum doubt doubts_note(struct kube *kube, const struct pod *pod, bool fits)
{
    const char *reason;
    enum assumption assumption;
    enum doubt doubt = doubt_of_result(kube, pod, fits, &reason, &assumption);
    EACH (i, pod->engine.translation->assumed)
        kube_assume(kube, pod->engine.translation->assumed[i]);
    if (doubt != NO_DOUBT)
        kube_doubt(kube, assumption, name_of(kube, pod), reason);
    if (pod->spec->unmodelled_add_on &&
        kube_doubt(kube, ASSUME_ADD_ONS, name_of(kube, pod), add_on_reason(kube, pod)))
        doubt = ALL_IS_UNSURE;
    if (pod->spec->kueue && !pod->spec->unmodelled_add_on && !pod->node &&
        store_was_listed(&kube->store, KIND_KUEUE_CLUSTER_QUEUE))
        ASSUME(
            kube,
            "Kueue runs with its default settings, and its integration for each queued kind is on");
    if (unknown_values_note(kube, pod, fits))
        doubt = ALL_IS_UNSURE;
    doubts_note_gates(kube, pod);
    if (fits) {
        note_refused_lists(kube, pod);
        note_scheduler(kube, pod);
        device_doubts_note_assumptions(kube, pod);
        note_quota_competitor(kube, pod);
    }
    return doubt == YES_IS_UNSURE && !fits ? NO_DOUBT : doubt;
}

void doubts_note_if_no_nodes(struct kube *kube)
{
    if (!kube->cluster->node_count)
        kube_doubt_unassumable(kube, atom_text(kube->atoms, "NodeList"),
                               atom_format(kube->atoms, "the dump holds no nodes; %s",
                                           kube_how_to_add(kube, KIND_NODE)));
}
