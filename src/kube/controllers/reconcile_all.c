/* Applies the autoscalers to the proposals, and passes each proposal to the model of its
 * controller. A proposed bare pod is handled here. */
#include "kube/controllers/reconcile_all.h"

#include "kube/admission/admission.h"
#include "kube/admission/admission_state.h"
#include "kube/admission/immutable.h"
#include "kube/admission/uncounted_objects.h"
#include "kube/controllers/missing_pods.h"
#include "kube/controllers/multi_template_job.h"
#include "kube/controllers/stalled_gangs.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/hooks.h"

/* Returns whether an existing pod can be updated to the spec in place. Only its images and
 * tolerations can change, and it stays on its node. */
static bool can_become(struct kube *kube, const struct pod *existing, const struct pod_spec *spec)
{
    struct pod_spec draft = *spec;
    size_t begin = list_begin(kube->atoms);
    EACH (i, spec->containers) {
        struct container container = *spec->containers[i];
        const struct container *own = containers_find(existing->spec->containers, container.name);
        container.image = own ? own->image : NULL;
        list_add(kube->atoms, container_make(kube->atoms, &container));
    }
    draft.containers = list_end(kube->atoms, begin);
    draft.tolerations = NULL; /* tolerations can be added to an existing pod */
    return pod_looks_like(kube, existing, pod_spec_make(kube->atoms, &draft), NULL) &&
           (!spec->node_name || spec->node_name == existing->node);
}

static void reconcile_pod(struct kube *kube, struct pod *pod, struct workload_change *change)
{
    pod->origin.stated_spec = pod->origin.stated_spec ? pod->origin.stated_spec : pod->spec;
    struct admission_result admitted =
        admission_admit_pod(kube, pod->origin.stated_spec, pod->labels, &pod->object);
    struct pod *existing = store_get(&kube->store, KIND_POD, pod->object.key);
    bool is_live = existing && !existing->finished && !existing->object.terminating;
    bool is_update = is_live && !hooks_timing(kube, &pod->object)->hook &&
                     can_become(kube, existing, admitted.spec);
    pod->spec = admitted.spec;
    pod->origin.source = &pod->object;
    if (is_update && existing->node) {
        must_push(&change->kept, existing);
        return;
    }
    change->refusal = is_live && !is_update ? immutable_refusal(kube, &pod->object, "spec") : NULL;
    if (existing && !existing->finished && !change->refusal)
        must_push(&change->surplus, existing);
    change->refusal = change->refusal ? change->refusal : admitted.refusal;
    must_push(&change->new_pods, pod);
}

static bool is_target_of(const struct autoscaler *autoscaler, const struct object *object)
{
    if (pod_set_of(object) && autoscaler->target_kind == KIND_OTHER)
        return pod_set_of(object)->is_scalable && object->owner == autoscaler->target;
    return object->key == autoscaler->target && object->kind == autoscaler->target_kind &&
           kind_is_workload(object->kind);
}

/* Sets the replicas of a proposed workload as its autoscaler would: to at least the count that it
 * wants now, and within its bounds. It leaves a workload that is scaled to zero alone, unless an
 * operator such as KEDA owns the autoscaler, and so would wake the workload. */
static void apply_autoscaler(struct kube *kube, const struct autoscaler *autoscaler)
{
    const struct workload *existing =
        kind_is_workload(autoscaler->target_kind)
            ? store_get(&kube->store, autoscaler->target_kind, autoscaler->target)
            : NULL;
    int32_t least = autoscaler->desired_replicas > autoscaler->min_replicas
                        ? autoscaler->desired_replicas
                        : autoscaler->min_replicas;
    int32_t most = autoscaler->max_replicas < 0 ? INT32_MAX : autoscaler->max_replicas;
    least = least < most ? least : most;
    int32_t count = existing && existing->replicas >= 0 ? existing->replicas : 1;
    EACH_IN (i, &kube->proposal.objects) {
        if (!is_target_of(autoscaler, kube->proposal.objects.at[i]))
            continue;
        struct workload *target = (struct workload *)kube->proposal.objects.at[i];
        count = target->set && target->set->pod_count ? (int32_t)target->set->pod_count : count;
        count = target->replicas >= 0 ? target->replicas : count;
        if ((count || autoscaler->object.owner_type) && (count < least || count > most))
            target->replicas = count < least ? least : most;
        return;
    }
    if (autoscaler->object.proposed && (count || autoscaler->object.owner_type) &&
        count < autoscaler->min_replicas)
        kube_doubt_unassumable(kube, kube_describe(kube, &autoscaler->object),
                               atom_format(kube->atoms,
                                           "may add replicas to %s; add its manifest with -f",
                                           autoscaler->target));
}

/* Returns the most pods, old or new, that an operator's update asks for. `set` may be NULL. */
static int64_t most_pods_in_steps(const struct pod_set *set, int64_t replicas)
{
    int64_t most = replicas;
    for (size_t i = 0; set && i < set->step_count; i++) {
        int64_t fresh = count_of_total(set->steps[i].new_pods, replicas, true),
                old = count_of_total(set->steps[i].old_pods, replicas, true);
        most = fresh > most ? fresh : most;
        most = old > most ? old : most;
    }
    return most;
}

/* Fails if the proposals have more than MAX_PROPOSED_PODS pods in all, or exceed MAX_UNSHARED_COST.
 */
static stow_status check_size(struct kube *kube, stow_error *err)
{
    int64_t total = 0, unshared = 0;
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        int64_t count = object->kind == KIND_POD ? 1
                        : kind_is_multi_template(object->kind)
                            ? multi_template_job_size((const struct multi_template_job *)object)
                            : ((const struct workload *)object)->replicas;
        const struct workload *existing =
            count < 0 ? store_get(&kube->store, object->kind, object->key) : NULL;
        if (object->kind == KIND_DAEMON_SET)
            count = kube->cluster->node_count;
        else if (count < 0)
            count = existing && existing->replicas > 0 ? existing->replicas : 1;
        count = most_pods_in_steps(pod_set_of(object), count);
        if ((total += count) > MAX_PROPOSED_PODS)
            return error_set(
                err, STOW_ERANGE,
                "%s:%u: with the %lld replicas of %s, the proposal has more than %d pods",
                object->file, object->line, (long long)count, kube_describe(kube, object),
                MAX_PROPOSED_PODS);
        if ((unshared += count * unshared_cost(object)) > MAX_UNSHARED_COST)
            return error_set(err, STOW_ERANGE,
                             "%s:%u: with the %lld replicas of %s, the proposal has more than %d "
                             "numbered pods and claims",
                             object->file, object->line, (long long)count,
                             kube_describe(kube, object), MAX_UNSHARED_COST);
    }
    return STOW_OK;
}

static struct workload_change
reconcile_proposal(struct kube *kube, const struct owner_index *owners, struct object *object)
{
    struct workload_change change = {.object = object};
    const struct workload *workload = (const struct workload *)object;
    const struct hook_timing *timing = hooks_timing(kube, object);
    struct pod_list pods = {0};
    hooks_show_phase(kube, timing->phase);
    if (object->kind == KIND_POD) {
        reconcile_pod(kube, (struct pod *)object, &change);
    } else if (kind_is_multi_template(object->kind)) {
        multi_template_job_reconcile(kube, (const struct multi_template_job *)object, &change);
    } else {
        /* A CronJob's next Job runs beside its current Jobs, unless its concurrencyPolicy prevents
         * that. A hook is created anew, so it keeps no pods. */
        if (object->kind != KIND_CRON_JOB || workload->runs_one_job_at_once)
            owner_index_list_pods(kube, owners, workload, timing->hook ? &change.surplus : &pods);
        reconcile_workload(kube, workload, &pods, &change);
    }
    vec_free(&pods);
    change.refusal = timing->refusal ? timing->refusal : change.refusal;

    const char *refusal = map_get(&kube->admission->refused_proposals, object);
    if (refusal) { /* the API server rejects the object, so nothing is replaced */
        change.refusal = refusal;
        change.pace = AT_ONCE;
        change.is_ordered = false;
        change.surplus.count = change.old_pods.count = change.scaled_up = 0;
    }
    return change;
}

stow_status reconcile_all(struct kube *kube, struct workload_change_list *out, stow_error *err)
{
    EACH_OBJECT (struct autoscaler, autoscaler, &kube->store, KIND_AUTOSCALER)
        apply_autoscaler(kube, autoscaler);
    TRY(check_size(kube, err));
    struct owner_index owners = owner_index_make(kube);
    EACH_IN (i, &kube->proposal.objects)
        must_push(out, reconcile_proposal(kube, &owners, kube->proposal.objects.at[i]));
    hooks_show_phase(kube, AFTER_ALL_PHASES);
    uncounted_objects_check(kube);
    if (kube->controllers.explained_name &&
        (*kube->controllers.explained_name || !kube->proposal.is_given) &&
        store_was_listed(&kube->store, KIND_POD))
        missing_pods_add_changes(kube, &owners, out);
    owner_index_free(&owners);
    stalled_gangs_refuse(kube, out);
    return STOW_OK;
}

void change_list_free(struct workload_change_list *changes)
{
    EACH_IN (i, changes)
        change_free(&changes->at[i]);
    vec_free(changes);
}
