/* Implements the prediction of a replacement. It copies the existing pod, corrects it from the
 * controller's template where the dump has one, and runs admission again. */
#include "kube/whatif/replacement.h"

#include "base/core/mix.h"
#include "base/util/list_map.h"
#include "kube/admission/quota.h"
#include "kube/admission/vertical_autoscaler.h"
#include "kube/admission/webhooks.h"
#include "kube/controllers/readiness.h"
#include "kube/kueue/kueue.h"
#include "kube/objects/kinds.h"
#include "kube/translate/build.h"

struct pod replacement_copy(const struct kube *kube, const struct pod *pod)
{
    struct pod fresh = {pod->object,
                        pod->spec,
                        pod->labels,
                        .started = INT64_MAX,
                        .engine.task = NO_TASK,
                        .is_mirror = pod->is_mirror,
                        .origin.source = pod->origin.source,
                        .origin.controller_selector = pod->origin.controller_selector,
                        .origin.claim_stem = pod->origin.claim_stem};
    fresh.object.proposed = true;
    fresh.object.created = kube->cluster->now;
    return fresh;
}

/* Returns whether the template has requests or constraints that the pod's own spec lacks. The
 * reverse is no sign of a change, since webhooks add to a pod. */
static bool asks_for_more(struct atoms *atoms, const struct pod_spec *template,
                          const struct pod_spec *existing)
{
    quantities wanted = pod_spec_total(atoms, template, false, NULL),
               has = pod_spec_total(atoms, existing, false, NULL);
    bool is_more =
        (template->card_annotations && template->card_annotations != existing->card_annotations) ||
        (template->required_nodes && !existing->required_nodes) ||
        list_count(template->terms) > list_count(existing->terms) ||
        list_count(template->spreads) > list_count(existing->spreads);
    EACH (i, wanted)
        is_more |=
            quantity_millis(wanted[i]) > quantity_millis(quantities_find(has, wanted[i]->name));
    EACH (i, template->device_claims)
        is_more |= !list_has(existing->device_claims, template->device_claims[i]);
    EACH (i, template->node_selector)
        is_more |= !list_has(existing->node_selector, template->node_selector[i]);
    return is_more;
}

/* Returns whether the controller's template may have changed since it made the pod. That of a Job,
 * or of a Deployment's ReplicaSet, never does. */
static bool may_have_other_template(const struct pod *pod, const struct workload *controller)
{
    if (controller->update_revision)
        return kube_label(pod->labels, "controller-revision-hash") != controller->update_revision;
    return controller->object.kind != KIND_JOB && controller->object.owner_kind != KIND_DEPLOYMENT;
}

/* Returns the pod's containers with the template's requests and limits, since the LimitRange's
 * defaults may have changed. */
static LIST(struct container) without_defaults(struct atoms *atoms, const struct pod_spec *existing,
                                               const struct pod_spec *template)
{
    size_t begin = list_begin(atoms);
    EACH (i, existing->containers) {
        struct container container = *existing->containers[i];
        const struct container *stated = containers_find(template->containers, container.name);
        container.requests = stated ? stated->requests : container.requests;
        container.limits = stated ? stated->limits : container.limits;
        list_add(atoms, container_make(atoms, &container));
    }
    return list_end(atoms, begin);
}

static struct admission_result admit_next_pod(struct kube *kube, const struct pod *pod)
{
    const struct workload *controller = pod_controller(kube, pod);
    struct pod_spec spec = *pod->spec;
    if (controller && controller->pinned_node)
        spec.node_name = controller->pinned_node;
    if (controller && controller->spec && !pod->origin.source) {
        spec.unmodelled_add_on = controller->spec->unmodelled_add_on;
        spec.gates = controller->spec->gates;
        if (pod->has_limit_range_defaults && store_was_listed(&kube->store, KIND_LIMIT_RANGE))
            spec.containers = without_defaults(kube->atoms, &spec, controller->spec);
        if (may_have_other_template(pod, controller) &&
            !vertical_autoscaler_of(kube, &controller->object) &&
            asks_for_more(kube->atoms, controller->spec, &spec))
            spec.unmodelled = atom_format(kube->atoms,
                                          "the template of %s asks for more than this pod does, "
                                          "but stowplan simulates a copy of the pod",
                                          kube_describe(kube, &controller->object));
    }
    const struct kueue_request *queued =
        controller && controller->spec ? controller->spec->kueue : NULL;
    if (spec.kueue && spec.kueue->replacement_doubt)
        spec.unmodelled_add_on = spec.kueue->replacement_doubt;
    else if (spec.kueue && queued && !queued->unmodelled) /* its job keeps its quota */
        spec.unmodelled_add_on = pod->spec->unmodelled_add_on;
    else if (queued && spec.unmodelled_add_on)
        spec.kueue = queued;
    else if (!spec.kueue && kind_is_scalable(pod->object.owner_kind) && kueue_governs(kube, pod))
        spec.unmodelled_add_on = atom_text(kube->atoms, "would wait in Kueue's queue again");
    return admission_readmit_pod(kube, pod_spec_make(kube->atoms, &spec), pod);
}

/* What is known of the next pod, for the pods that have one spec and one controller. */
struct next_pod {
    const struct pod_spec *old_spec;
    const char *owner;
    struct admission_result admitted;
    /* The last translation of such a pod, or NULL, and what else it was made from. */
    const struct translation *translation;
    label_list labels, annotations;
    const struct object *source;
    selector controller_selector;
    uint8_t owner_kind, traits;
};

static struct next_pod *next_pod_of(struct run_state *state, const struct pod *pod)
{
    /* If two hashes collide, the later record takes the next key. */
    for (uint64_t key = mix(MAP_KEY(pod->spec), MAP_KEY(pod->object.owner)) | 1;; key += 2) {
        struct map_slot *slot = must(map_slot(&state->next_pods, key));
        struct next_pod *next = slot->pointer;
        if (!next) {
            next = slot->pointer = must(arena_array(&state->kube->arena, 1, sizeof *next));
            *next =
                (struct next_pod){pod->spec, pod->object.owner, admit_next_pod(state->kube, pod)};
        }
        if (next->old_spec == pod->spec && next->owner == pod->object.owner)
            return next;
    }
}

const struct admission_result *replacement_admit(struct run_state *state, const struct pod *pod)
{
    return &next_pod_of(state, pod)->admitted;
}

/* A translation is not remembered if it could depend on the pod's name or on its volumes, or if it
 * makes the pod a member of a job. */
stow_status replacement_translate(struct run_state *state, const struct pod *old, struct pod *pod,
                                  stow_error *err)
{
    struct next_pod *next = next_pod_of(state, old);
    if (pod->spec != next->admitted.spec)
        return kube_translate_pod(state->kube, pod, err);
    if (next->translation && next->labels == pod->labels &&
        next->annotations == pod->object.annotations && next->source == pod->origin.source &&
        next->controller_selector == pod->origin.controller_selector &&
        next->owner_kind == pod->object.owner_kind) {
        pod->engine.translation = next->translation;
        pod->batch.traits = next->traits;
        return STOW_OK;
    }
    TRY(kube_translate_pod(state->kube, pod, err));
    if (pod->object.owner && !pod->spec->volumes && !pod->batch.role && !pod->batch.is_unmeasured)
        *next = (struct next_pod){next->old_spec,
                                  next->owner,
                                  next->admitted,
                                  pod->engine.translation,
                                  pod->labels,
                                  pod->object.annotations,
                                  pod->origin.source,
                                  pod->origin.controller_selector,
                                  pod->object.owner_kind,
                                  pod->batch.traits};
    return STOW_OK;
}

/* Returns the keys of a StatefulSet's pods that were unready or pending in the dump. The first call
 * indexes all StatefulSets. */
static LIST(char) unready_pods_of(struct run_state *state, const char *set)
{
    struct kube *kube = state->kube;
    if (!must_slot(&state->unready_pods, kube)->number++) {
        struct list_map unready = {0};
        EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
            if (pod->object.owner_kind == KIND_STATEFUL_SET && !pod->finished &&
                (!pod->node || pod->unready))
                list_map_add(&unready, pod->object.owner, pod->object.key);
        list_map_end(&unready, kube->atoms, &state->unready_pods);
    }
    return map_get(&state->unready_pods, set);
}

/* Returns the next of those pods, from `*cursor` on, that the controller would wait for before it
 * creates `pod`, or NULL. A StatefulSet that is not in the dump is taken to be ordered. */
static const struct pod *next_awaited(struct run_state *state, const struct pod *pod,
                                      size_t *cursor)
{
    const struct workload *set = pod_controller(state->kube, pod);
    bool is_ordered = pod->object.owner_kind == KIND_STATEFUL_SET && (!set || set->is_ordered);
    LIST(char) keys = is_ordered ? unready_pods_of(state, pod->object.owner) : NULL;
    while (*cursor < list_count(keys)) {
        const struct pod *other = store_get(&state->kube->store, KIND_POD, keys[(*cursor)++]);
        if (!other->whatif.is_stopped && pod_ordinal(other) < pod_ordinal(pod))
            return other;
    }
    return NULL;
}

/* Counts one failed pod of a Job. Returns a message if the Job then fails, or else NULL. */
static const char *count_job_failure(struct kube *kube, const struct pod *pod)
{
    struct workload *job = (struct workload *)pod_controller(kube, pod);
    if (!job)
        return NULL;
    UNDO_SAVE(&kube->undo_log, job->simulated_failures);
    return ++job->simulated_failures > job->tolerated_failures && job_failure_is_final(job)
               ? atom_format(kube->atoms,
                             "the Job %s loses more pods than its backoffLimit allows, and fails",
                             job->object.key)
               : NULL;
}

bool replacement_job_has_failed(const struct kube *kube, const struct pod *pod)
{
    const struct workload *job =
        pod->object.owner_kind == KIND_JOB ? pod_controller(kube, pod) : NULL;
    return job && job->simulated_failures > job->tolerated_failures && job_failure_is_final(job);
}

const char *replacement_why_not_created(struct run_state *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    const char *deadlock = webhooks_refusal(kube, pod->object.namespace, pod->labels, pod);
    if (deadlock)
        return deadlock;
    if (pod->object.owner_kind == KIND_JOB)
        return count_job_failure(kube, pod);
    const struct pod *other;
    for (size_t cursor = 0;
         pod_controller(kube, pod) && (other = next_awaited(state, pod, &cursor));) {
        bool is_stuck =
            !other->node && other->engine.task != NO_TASK && pod_node_id(kube, other) == NO_NODE;
        if (is_stuck || readiness_is_overdue(kube, other))
            return controller_waits_for(kube, other, is_stuck ? "fits nowhere" : READINESS_HINT);
    }
    return NULL;
}

static void note_restart(struct kube *kube, const struct workload *job)
{
    if (!job || job_failure_is_final(job) ||
        (job->tolerated_failures && job->simulated_failures <= job->tolerated_failures))
        return;
    const char *owner = kube_describe_custom(kube, job->object.owner_type, job->object.owner);
    if (job->object.on_loss == LOSS_IS_UNKNOWN)
        kube_doubt(kube, ASSUME_OWNERS, owner,
                   atom_text(kube->atoms, "has a Job that would fail, and the input does not show "
                                          "whether it would then restart"));
    else
        ASSUME(kube,
               "%s restarts when its Job fails, and its other pods are assumed to return to their "
               "nodes",
               owner);
}

void replacement_note_doubts(struct run_state *state, const struct pod *pod)
{
    struct kube *kube = state->kube;
    enum kind kind = pod->object.owner_kind;
    admission_note_absent_kinds(kube);
    note_restart(kube, kind == KIND_JOB ? pod_controller(kube, pod) : NULL);
    if (pod->object.on_loss == LOSS_IS_UNKNOWN)
        kube_doubt(kube, ASSUME_OWNERS, kube_describe(kube, &pod->object),
                   atom_format(kube->atoms,
                               "belongs to %s, whose operator may do more than replace it with a "
                               "copy",
                               pod->object.owner));
    else if (!pod->object.on_loss && !kind_is_workload(kind) && !kind_is_multi_template(kind))
        kube_doubt(kube, ASSUME_OWNERS, kube_describe(kube, &pod->object),
                   atom_format(kube->atoms,
                               "belongs to %s, an unknown kind of controller, which may not "
                               "replace it with a copy",
                               pod->object.owner));
    const struct pod *other;
    for (size_t cursor = 0; (other = next_awaited(state, pod, &cursor));) {
        readiness_note_doubt(kube, other);
        if (!pod_controller(kube, pod) && readiness_is_overdue(kube, other))
            kube_doubt(kube, ASSUME_READY, kube_describe(kube, &other->object),
                       atom_text(kube->atoms, "is not ready, and its StatefulSet, which is not in "
                                              "the dump, may wait for it"));
    }
}

const char *replacement_why_victim_fails(struct run_state *state, const struct pod *victim)
{
    struct kube *kube = state->kube;
    const struct admission_result *admitted = replacement_admit(state, victim);
    const char *refusal = admitted->refusal, *pinned = admitted->spec->node_name;
    struct pod next = *victim;
    next.spec = admitted->spec;
    size_t mark = undo_log_begin(&kube->undo_log);
    quota_release_pod(kube, victim);
    refusal = refusal ? refusal : replacement_why_not_created(state, victim);
    refusal = refusal ? refusal : quota_admit_pod(kube, &next);
    undo_log_rollback(&kube->undo_log, mark);
    if (!refusal && pinned && pinned != kube_node_name(kube, pod_node_id(kube, victim)))
        return atom_format(kube->atoms, "its template pins it to the node %s", pinned);
    return refusal ? refusal : run_state_why_cannot_start(state, victim);
}

void replacement_note_victim_doubts(struct run_state *state, const struct pod *victim)
{
    struct kube *kube = state->kube;
    const struct pod_spec *next = replacement_admit(state, victim)->spec;
    replacement_note_doubts(state, victim);
    if (next->unmodelled != victim->spec->unmodelled)
        kube_doubt(kube, (enum assumption)next->assumption, kube_describe(kube, &victim->object),
                   next->unmodelled);
    else if (asks_for_more(kube->atoms, next, victim->spec) || next->gates ||
             next->unmodelled_add_on)
        kube_doubt_unassumable(
            kube, kube_describe(kube, &victim->object),
            atom_text(kube->atoms,
                      "is evicted, and its replacement would ask for more than it does"));
}
