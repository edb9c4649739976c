/* Follows references between objects in the store. */
#include "kube/objects/lookups.h"

#include "kube/objects/kinds.h"

const struct workload *pod_controller(const struct kube *kube, const struct pod *pod)
{
    if (!kind_is_workload(pod->object.owner_kind))
        return NULL;
    return pod->origin.source ? (const struct workload *)pod->origin.source
                              : store_get(&kube->store, pod->object.owner_kind, pod->object.owner);
}

bool job_failure_is_final(const struct workload *job)
{
    return job->object.on_loss == LOSS_IS_UNSTATED || job->object.on_loss == LOSS_FAILS_JOB;
}

bool pod_loss_fails_job(const struct kube *kube, const struct pod *pod)
{
    const struct workload *job =
        pod->object.owner_kind == KIND_JOB ? pod_controller(kube, pod) : NULL;
    return (job && !job->tolerated_failures && job_failure_is_final(job)) ||
           pod->object.on_loss == LOSS_FAILS_JOB;
}

const struct object *object_top_known_owner(const struct kube *kube, const struct object *object)
{
    enum {
        MAX_OWNERS = 8 /* a dump may have a cycle of owners */
    };
    for (int i = 0; i < MAX_OWNERS && object->owner; i++) {
        const struct object *owner = store_get(&kube->store, object->owner_kind, object->owner);
        if (!owner)
            break;
        object = owner;
    }
    return object;
}

bool pod_is_on_unreachable_node(const struct kube *kube, const struct pod *pod)
{
    const struct kube_node *node = store_get(&kube->store, KIND_NODE, pod->node);
    return node && node->is_unreachable && !pod->finished && !pod->whatif.is_deleted;
}

const char *pod_why_stuck_terminating(struct kube *kube, const struct pod *pod)
{
    enum {
        OVERDUE_SECONDS = 600
    };
    if (pod_is_on_unreachable_node(kube, pod))
        return atom_format(
            kube->atoms,
            "the kubelet of %s does not answer, so nothing confirms that the pod has ended",
            pod->node);
    int64_t minutes = pod->deleted_at && kube->cluster->now - pod->deleted_at > OVERDUE_SECONDS
                          ? (kube->cluster->now - pod->deleted_at) / 60
                          : 0;
    if (minutes && pod->finalizer)
        return atom_format(kube->atoms, "the finalizer %s has held it for %lld minutes",
                           pod->finalizer, (long long)minutes);
    return minutes ? atom_format(kube->atoms, "it should have ended %lld minutes ago",
                                 (long long)minutes)
                   : NULL;
}

const struct claim *pod_volume_claim(struct kube *kube, const struct pod *pod, size_t volume)
{
    const char *name = pod->spec->volumes[volume]->claim;
    return name ? store_get(&kube->store, KIND_CLAIM, kube_key(kube, pod->object.namespace, name))
                : NULL;
}

const struct storage_class *storage_class_of(const struct kube *kube, const struct claim *claim)
{
    return store_get(&kube->store, KIND_STORAGE_CLASS, claim->spec->class_name);
}

const struct label *kube_list_label(struct kube *kube, const char *key, LIST(char) names)
{
    key = atom_private(kube->atoms, key);
    return label_make(kube->atoms, key, names ? names : list_of_one(kube->atoms, key));
}

static bool lacks_name(const void *names, const void *name)
{
    return !list_has(names, name);
}

matcher kube_nodes_listing(struct kube *kube, const char *key, const char *name)
{
    return matcher_of(kube->atoms, require_test(kube->atoms, atom_private(kube->atoms, key),
                                                TEST_NOT_ANY, lacks_name, name));
}

bool kube_settle_version(struct kube *kube)
{
    int newest = 0;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        newest = node->minor_version > newest ? node->minor_version : newest;
    kube->version.shown[VERSION_FROM_KUBELETS] = newest;
    return version_settle(&kube->version);
}
