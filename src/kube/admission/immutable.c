/* Each changed_in_ function returns the name of an immutable field that differs, or NULL. */
#include "kube/admission/immutable.h"

#include "kube/objects/device_objects.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

/* Returns whether the change is to the scheduling constraints of a suspended Job that has never
 * run, which Kubernetes allows. */
static bool only_moves_unstarted_job(const struct workload *old, const struct workload *fresh)
{
    const struct pod_spec *before = old->spec, *after = fresh->spec;
    return old->is_paused && !old->has_started && before &&
           before->containers == after->containers &&
           (before->node_selector != after->node_selector ||
            before->required_nodes != after->required_nodes ||
            before->preferences != after->preferences ||
            before->tolerations != after->tolerations || before->gates != after->gates);
}

static const char *changed_in_workload(const struct workload *old, const struct workload *fresh)
{
    enum kind kind = old->object.kind;
    if (!old->fingerprint) /* the dump lacks the template */
        return NULL;
    if (fresh->set && kind != KIND_JOB) /* an operator recreates what it cannot change */
        return NULL;
    if (kind == KIND_JOB)
        return old->fingerprint != fresh->fingerprint && !only_moves_unstarted_job(old, fresh)
                   ? "spec.template"
               : old->is_indexed != fresh->is_indexed ? "spec.completionMode"
               : old->completions != fresh->completions && !old->is_indexed &&
                       fresh->completions != INT32_MAX
                   ? "spec.completions"
                   : NULL;
    if (kind != KIND_CRON_JOB && kind != KIND_REPLICATION_CONTROLLER && old->pods != fresh->pods)
        return "spec.selector";
    return old->claim_templates != fresh->claim_templates ? "spec.volumeClaimTemplates"
           : old->is_ordered != fresh->is_ordered         ? "spec.podManagementPolicy"
           : old->service_name && old->service_name != fresh->service_name ? "spec.serviceName"
                                                                           : NULL;
}

static const char *changed_in_claim(struct kube *kube, const struct claim *claim,
                                    const struct claim_spec *fresh)
{
    const struct claim_spec *old = claim->spec;
    const struct storage_class *class = storage_class_of(kube, claim);
    bool may_grow = claim->is_bound && (!class || class->can_expand);
    return fresh->class_name && old->class_name && fresh->class_name != old->class_name
               ? "spec.storageClassName"
           : fresh->access_modes != old->access_modes ? "spec.accessModes"
           : fresh->is_block != old->is_block         ? "spec.volumeMode"
           : fresh->bytes < old->bytes || (fresh->bytes > old->bytes && !may_grow)
               ? "spec.resources.requests.storage"
               : NULL;
}

/* A headless Service cannot gain node ports, which need an address. */
static const char *changed_in_service(const struct service *old, const struct service *fresh)
{
    bool is_changed = fresh->cluster_ip ? old->cluster_ip && old->cluster_ip != fresh->cluster_ip
                                        : text_is(old->cluster_ip, "None") &&
                                              (fresh->node_port_count || fresh->is_load_balancer);
    return is_changed ? "spec.clusterIP" : NULL;
}

static const char *changed_in_storage_class(const struct kube *kube,
                                            const struct storage_class *old,
                                            const struct storage_class *fresh)
{
    return old->provisioner != fresh->provisioner                 ? "provisioner"
           : old->waits_for_consumer != fresh->waits_for_consumer ? "volumeBindingMode"
           : old->parameters != fresh->parameters && !kube->input.is_snapshot_v1 ? "parameters"
                                                                                 : NULL;
}

static const char *changed_in_priority_class(const struct priority_class *old,
                                             const struct priority_class *fresh)
{
    return old->value != fresh->value                     ? "value"
           : old->never_preempts != fresh->never_preempts ? "preemptionPolicy"
                                                          : NULL;
}

static const char *changed_in_resource_claim(const struct resource_claim *old,
                                             const struct resource_claim *fresh)
{
    return !old->base.unmodelled && (old->spec != fresh->spec || old->config != fresh->config)
               ? "spec"
               : NULL;
}

static const char *changed_in_resource_slice(const struct resource_slice *old,
                                             const struct resource_slice *fresh)
{
    return old->base.object.is_unreadable ? NULL
           : old->driver != fresh->driver ? "spec.driver"
           : old->pool != fresh->pool     ? "spec.pool.name"
           : old->node != fresh->node     ? "spec.nodeName"
                                          : NULL;
}

static const char *changed_field(struct kube *kube, const struct object *old,
                                 const struct object *fresh)
{
    if (kind_is_workload(old->kind))
        return changed_in_workload((const void *)old, (const void *)fresh);
    if (old->kind == KIND_CLAIM)
        return changed_in_claim(kube, (const void *)old, ((const struct claim *)fresh)->spec);
    if (old->kind == KIND_RUNTIME_CLASS) {
        const char *handler = ((const struct runtime_class *)old)->handler;
        return handler && handler != ((const struct runtime_class *)fresh)->handler ? "handler"
                                                                                    : NULL;
    }
    if (old->kind == KIND_RESOURCE_CLAIM || old->kind == KIND_RESOURCE_CLAIM_TEMPLATE)
        return changed_in_resource_claim((const void *)old, (const void *)fresh);
    if (old->kind == KIND_RESOURCE_SLICE)
        return changed_in_resource_slice((const void *)old, (const void *)fresh);
    if (old->kind == KIND_SERVICE)
        return changed_in_service((const void *)old, (const void *)fresh);
    if (old->kind == KIND_STORAGE_CLASS)
        return changed_in_storage_class(kube, (const void *)old, (const void *)fresh);
    return old->kind == KIND_PRIORITY_CLASS
               ? changed_in_priority_class((const void *)old, (const void *)fresh)
               : NULL;
}

const char *immutable_refusal(struct kube *kube, const struct object *fresh, const char *field)
{
    if (fresh->is_recreated_on_apply)
        return NULL;
    const char *reason =
        atom_format(kube->atoms, "%s cannot be changed in this way in an existing %s",
                    fresh->is_pod_set ? "spec" : field,
                    fresh->is_pod_set ? kind_of_type(kube->atoms, fresh->owner_type)
                                      : kind_info(fresh->kind)->name);
    if (notes_is_accepted(&kube->notes, ASSUME_RECREATED)) {
        kube_doubt(kube, ASSUME_RECREATED, kube_describe(kube, fresh), reason);
        return NULL;
    }
    return atom_format(kube->atoms, "%s; if you delete it first, pass --assume recreated", reason);
}

const char *immutable_check(struct kube *kube, const struct object *old, const struct object *fresh)
{
    const char *field = old->unknown_value ? NULL : changed_field(kube, old, fresh);
    return field ? immutable_refusal(kube, fresh, field) : NULL;
}
