/* Implements roles.h, from the labels that each operator puts on its pods. */
#include "kube/whatif/roles.h"

#define ELASTIC "elasticsearch.k8s.elastic.co/"

/* The kinds that have one controller for each pool of pods. Pools with the same roles are one. */
static const struct pooled_kind {
    const char *kind, *cluster_label, *pool_label;
    const char *role_prefix, *role_suffix; /* of the labels whose value is "true" for each role */
} pooled_kinds[] = {
    {"Kafka", "strimzi.io/cluster", "strimzi.io/pool-name", "strimzi.io/", "-role"},
    {"Elasticsearch", ELASTIC "cluster-name", ELASTIC "statefulset-name", ELASTIC "node-", ""},
};

/* The labels that tell the roles of one controller's pods apart. */
static const struct {
    const char *key;
    enum workload_style style;
} role_labels[] = {
    {"ray.io/node-type", STYLE_SERVICE},
    {"training.kubeflow.org/replica-type", STYLE_GANG},
    {"training.kubeflow.org/job-role", STYLE_GANG},
    {"spark-role", STYLE_BATCH},
};

static bool names_a_role(const struct pooled_kind *pooled, const char *key)
{
    return text_begins(key, pooled->role_prefix) &&
           text_is(key + strlen(key) - strlen(pooled->role_suffix), pooled->role_suffix);
}

static const struct workload_id *join_pools(struct kube *kube, const struct pod *pod,
                                            const struct pooled_kind *pooled)
{
    const char *cluster = kube_label(pod->labels, pooled->cluster_label);
    if (!cluster || !kube_label(pod->labels, pooled->pool_label))
        return NULL;
    struct text roles = {0};
    text_add(&roles, "roles");
    EACH (i, pod->labels)
        if (names_a_role(pooled, pod->labels[i]->key) && text_is(pod->labels[i]->value, "true"))
            text_add(&roles, " %s", pod->labels[i]->key);
    return ATOM(kube->atoms, struct workload_id, kube_key(kube, pod->object.namespace, cluster),
                atom_text(kube->atoms, pooled->kind), text_finish(&roles, kube->atoms),
                STYLE_SERVICE);
}

void roles_describe_owner(struct kube *kube, const struct pod *pod, bool has_operator,
                          struct pod_owner *owner)
{
    struct workload_id id = *owner->workload;
    for (size_t i = 0; i < COUNT_OF(pooled_kinds); i++)
        if ((owner->judged = join_pools(kube, pod, &pooled_kinds[i])))
            return;
    if (has_operator && pod->object.owner_kind == KIND_JOB)
        id.role = pod->object.owner;
    for (size_t i = 0; has_operator && !id.role && i < COUNT_OF(role_labels); i++) {
        if (!kube_label(pod->labels, role_labels[i].key))
            continue;
        owner->role_label = role_labels[i].key;
        id.style = role_labels[i].style;
        break;
    }
    /* With no label to go by, each stand-in of a custom object is a role. */
    if (!id.role && !owner->role_label && pod->origin.source && pod->origin.source->is_pod_set &&
        pod->origin.source->key != id.name)
        id.role = pod->origin.source->key;
    owner->judged = ATOM_OF(kube->atoms, struct workload_id, &id);
}

const struct workload_id *roles_workload_of(struct kube *kube, const struct pod_owner *owner,
                                            const struct pod *pod)
{
    if (!owner->role_label)
        return owner->judged;
    struct workload_id id = *owner->judged;
    id.role = kube_label(pod->labels, owner->role_label);
    return ATOM_OF(kube->atoms, struct workload_id, &id);
}
