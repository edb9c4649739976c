/* Checks immutable fields, object quotas, namespaces, node ports and removed API versions. */
#include "kube/admission/object_admission.h"

#include "kube/admission/admission.h"
#include "kube/admission/claim_growth.h"
#include "kube/admission/device_admission.h"
#include "kube/admission/immutable.h"
#include "kube/admission/quota.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"

static void doubt_namespace(struct kube *kube, const char *object, const char *namespace)
{
    const char *reason = admission_missing_namespace(kube, namespace);
    if (reason)
        kube_doubt(kube, ASSUME_NAMESPACE, object, reason);
}

static const char *find_shared_port(const struct service *service, const struct service *other)
{
    EACH (i, other->object.key != service->object.key ? service->node_port_numbers : NULL)
        if (list_has(other->node_port_numbers, service->node_port_numbers[i]))
            return service->node_port_numbers[i];
    return NULL;
}

/* Checks the Service's node ports against the cluster's Services and those proposed before it. */
static const char *check_node_ports(struct kube *kube, const struct service *service)
{
    const struct object_list *lists[] = {store_list(&kube->store, KIND_SERVICE),
                                         &kube->proposal.objects};
    for (size_t l = 0; service->node_port_numbers && l < COUNT_OF(lists); l++) {
        for (size_t i = 0; i < lists[l]->count && lists[l]->at[i] != &service->object; i++) {
            const struct object *other = lists[l]->at[i];
            const char *port = other && other->kind == KIND_SERVICE
                                   ? find_shared_port(service, (const void *)other)
                                   : NULL;
            if (port)
                return atom_format(kube->atoms, "the node port %s is already allocated, to %s",
                                   port, other->key);
        }
    }
    return NULL;
}

/* Follows validateJobSpec and ValidateCronJobCreate. A Job's name becomes the value of a label. */
static const char *why_job_is_invalid(const struct object *object)
{
    if (object->kind != KIND_JOB && object->kind != KIND_CRON_JOB)
        return NULL;
    const struct workload *job = (const struct workload *)object;
    if (job->is_indexed && job->completions == INT32_MAX)
        return "an Indexed Job that states its parallelism needs completions too";
    size_t length = strlen(object_name(object));
    if (object->kind == KIND_CRON_JOB)
        return length > 52 ? "the name of a CronJob may have at most 52 characters" : NULL;
    return length > 63 ? "the name of a Job may have at most 63 characters" : NULL;
}

/* The controller labels each pod with the set's name and a hash of up to 10 characters, and uses
 * the pod's name as its host name. A template that has pods already is known to pass. */
static const char *why_set_gets_no_pods(const struct object *object, const struct object *old)
{
    const struct workload *set = (const struct workload *)object;
    if (object->kind != KIND_STATEFUL_SET || !set->replicas ||
        (old && ((const struct workload *)old)->fingerprint == set->fingerprint))
        return NULL;
    return strlen(object_name(object)) > 52 || strchr(object_name(object), '.')
               ? "to get pods, a StatefulSet needs a name of at most 52 characters, with no dot"
               : NULL;
}

const char *object_admit(struct kube *kube, const struct object *object)
{
    const struct pod_set *set = pod_set_of(object);
    const char *refusal =
        set ? claim_growth_admit_set(kube, (const struct workload *)object) : NULL;
    if (!refusal && set && set->is_refused_update)
        refusal = immutable_refusal(kube, object, "spec");
    if (!refusal && why_job_is_invalid(object))
        return atom_text(kube->atoms, why_job_is_invalid(object));
    if (refusal || (set && set->is_stand_in))
        return refusal;
    const struct kind_info *info = kind_info(object->kind);
    const struct object *old = store_get(&kube->store, object->kind, object->key);
    if (why_set_gets_no_pods(object, old))
        return atom_text(kube->atoms, why_set_gets_no_pods(object, old));
    /* The unknown value may be in a field that cannot be changed. */
    if (old && old->unknown_value && !object->is_recreated_on_apply &&
        ((kind_is_workload(object->kind) && object->kind != KIND_CRON_JOB) ||
         object->kind == KIND_CLAIM || object->kind == KIND_STORAGE_CLASS ||
         object->kind == KIND_PRIORITY_CLASS))
        kube_doubt_unassumable(kube, kube_describe(kube, old), old->unknown_value);
    refusal = old ? immutable_check(kube, old, object) : NULL;
    if (!refusal && kind_has(object->kind, KIND_IS_FOR_DEVICES))
        refusal = device_object_admit(kube, (const struct device_object *)object);
    if (!refusal && !old && object->kind == KIND_RESOURCE_CLAIM)
        refusal = quota_admit_devices(kube, (const struct resource_claim *)object);
    if (!refusal && old && object->kind == KIND_CLAIM)
        return claim_growth_admit(kube, (const struct claim *)old,
                                  ((const struct claim *)object)->spec->bytes);
    if (!refusal && !old && info->namespaced && object->kind != KIND_POD &&
        object->kind != KIND_CLAIM)
        refusal = quota_admit_object(kube, object->namespace,
                                     kind_resource(kube->atoms, info->name, info->api_version),
                                     kube_describe(kube, object));
    if (info->namespaced && !kind_runs_pods(object->kind))
        doubt_namespace(kube, kube_describe(kube, object), object->namespace);
    if (refusal || object->kind != KIND_SERVICE)
        return refusal;
    refusal = check_node_ports(kube, (const struct service *)object);
    return refusal ? refusal : quota_admit_service(kube, (const struct service *)object);
}

static bool has_replica_set_for(struct kube *kube, const struct workload *deployment)
{
    EACH_OBJECT (struct workload, set, &kube->store, KIND_REPLICA_SET)
        if (set->object.owner == deployment->object.key &&
            set->fingerprint == deployment->fingerprint)
            return true;
    return false;
}

const char *object_admit_dependent(struct kube *kube, const struct workload *workload)
{
    enum kind kind = workload->object.kind;
    const struct workload *old = store_get(&kube->store, kind, workload->object.key);
    if (workload->set && workload->set->is_stand_in &&
        (kind != KIND_DEPLOYMENT || workload->set->is_unchanged))
        return NULL;
    bool is_changed = !old || old->fingerprint != workload->fingerprint;
    const char *resource =
        kind == KIND_CRON_JOB                                  ? "jobs.batch"
        : !is_changed                                          ? NULL
        : kind == KIND_STATEFUL_SET || kind == KIND_DAEMON_SET ? "controllerrevisions.apps"
        : kind == KIND_DEPLOYMENT && !(old && has_replica_set_for(kube, workload))
            ? "replicasets.apps"
            : NULL;
    return resource ? quota_admit_object(kube, workload->object.namespace, resource, NULL) : NULL;
}

/* The API server may be newer than every kubelet. So if the kubelets predate the removal of an API
 * version, the result is a doubt and not a refusal. */
void object_admit_other(struct kube *kube, const struct other_object *object, int minor_version)
{
    struct atoms *atoms = kube->atoms;
    const char *name = atom_format(atoms, "%s %s", object->kind, object->key);
    const char *resource = kind_resource(atoms, object->kind, object->api_version);
    const char *slash = strchr(object->key, '/');
    const char *key = slash ? object->key : kube_key(kube, object->namespace, object->key);
    int removed_in = kind_removed_in(object->kind, object->api_version);
    const char *refusal =
        removed_in ? atom_format(atoms, "%s is no longer served, since Kubernetes 1.%d",
                                 object->api_version, removed_in)
        : map_find(&kube->input.other_objects, MAP_KEY(kube_other_key(kube, resource, key)))
            ? NULL
            : quota_admit_object(kube, object->namespace, resource, name);
    if (minor_version && minor_version < removed_in)
        kube_doubt_unassumable(kube, name,
                               atom_format(atoms, "%s, and the kubelets are older", refusal));
    else if (refusal)
        notes_reject_object(&kube->notes, name, refusal);
    else if (object->doubt)
        kube_doubt_unassumable(kube, name, object->doubt);
    if (slash)
        doubt_namespace(kube, name, object->namespace);
}
