/* Reads the metadata that all objects have, and then calls the reader of the object's kind. */
#include "kube/objects/annotations.h"
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/kinds.h"
#include "kube/objects/read.h"
#include "kube/objects/references.h"

/* Pods have read_pod(). Of any other kind that is left out here, such as ServiceAccount, only the
 * metadata is read. */
static object_reader *const readers[KIND_COUNT] = {
    [KIND_NODE] = read_node,
    [KIND_NAMESPACE] = read_namespace,
    [KIND_SERVICE] = read_service,
    [KIND_DEPLOYMENT] = read_deployment,
    [KIND_REPLICA_SET] = read_replica_set,
    [KIND_REPLICATION_CONTROLLER] = read_replica_set,
    [KIND_STATEFUL_SET] = read_stateful_set,
    [KIND_DAEMON_SET] = read_daemon_set,
    [KIND_JOB] = read_job,
    [KIND_CRON_JOB] = read_cron_job,
    [KIND_AUTOSCALER] = read_autoscaler,
    [KIND_PRIORITY_CLASS] = read_priority_class,
    [KIND_RUNTIME_CLASS] = read_runtime_class,
    [KIND_DISRUPTION_BUDGET] = read_disruption_budget,
    [KIND_LIMIT_RANGE] = read_limit_range,
    [KIND_RESOURCE_QUOTA] = read_resource_quota,
    [KIND_CLAIM] = read_claim,
    [KIND_VOLUME] = read_volume,
    [KIND_STORAGE_CLASS] = read_storage_class,
    [KIND_CSI_NODE] = read_csi_node,
    [KIND_CSI_DRIVER] = read_csi_driver,
    [KIND_STORAGE_CAPACITY] = read_storage_capacity,
    [KIND_VOLUME_ATTACHMENT] = read_volume_attachment,
    [KIND_DEVICE_CLASS] = read_device_object,
    [KIND_RESOURCE_SLICE] = read_device_object,
    [KIND_RESOURCE_CLAIM] = read_device_object,
    [KIND_RESOURCE_CLAIM_TEMPLATE] = read_device_object,
    [KIND_DEVICE_TAINT_RULE] = read_device_object,
    [KIND_WEBHOOK_CONFIG] = read_webhooks,
    [KIND_CONFIG_MAP] = read_config_map,
    [KIND_VOLCANO_GROUP] = read_pod_group,
    [KIND_COSCHEDULING_GROUP] = read_pod_group,
    [KIND_NATIVE_GROUP] = read_native_pod_group,
    [KIND_QUEUE] = read_queue,
    [KIND_HYPER_NODE] = read_hyper_node,
    [KIND_VERTICAL_AUTOSCALER] = read_vertical_autoscaler,
    [KIND_KUEUE_CLUSTER_QUEUE] = read_kueue_object,
    [KIND_KUEUE_COHORT] = read_kueue_object,
    [KIND_KUEUE_LOCAL_QUEUE] = read_kueue_object,
    [KIND_KUEUE_FLAVOR] = read_kueue_object,
    [KIND_KUEUE_TOPOLOGY] = read_kueue_object,
    [KIND_KUEUE_PRIORITY_CLASS] = read_kueue_object,
    [KIND_KUEUE_WORKLOAD] = read_kueue_object,
    [KIND_KAI_QUEUE] = read_kai_queue,
    [KIND_KAI_GROUP] = read_kai_pod_group,
    [KIND_KAI_TOPOLOGY] = read_kai_topology,
    [KIND_NODE_POOL] = read_node_pool,
    [KIND_NODE_CLAIM] = read_node_claim,
    [KIND_NODE_CLASS] = read_node_class,
    [KIND_MACHINE_DEPLOYMENT] = read_machine_group,
    [KIND_MACHINE_SET] = read_machine_group,
    [KIND_MACHINE_POOL] = read_machine_group,
    [KIND_OPENSHIFT_MACHINE_SET] = read_machine_group,
    [KIND_VOLCANO_JOB] = read_volcano_job,
    [KIND_LEADER_WORKER_SET] = read_leader_worker_set,
};

static void read_owner(struct reader *r, const struct doc *metadata, struct object *object)
{
    EACH_ITEM (owner, r, metadata, "ownerReferences") {
        if (!field_bool(r, owner, "controller"))
            continue;
        object->owner_kind =
            (uint8_t)kind_find(field_view(r, owner, "kind"), field_view(r, owner, "apiVersion"));
        const char *name = field_view(r, owner, "name");
        object->owner = kube_key(kube_of(r), object->namespace, name ? name : "");
        if (object->owner_kind != KIND_OTHER)
            continue;
        object->owner_type =
            kind_type(r->atoms, field_view(r, owner, "kind"), field_view(r, owner, "apiVersion"));
        kube_of(r)->input.has_custom_owners = true;
    }
}

static bool is_recreated_on_apply(struct reader *r, const struct doc *metadata)
{
    const struct doc *annotations = field_map(r, metadata, "annotations");
    const char *options = doc_text(annotations, "argocd.argoproj.io/sync-options");
    return (options && strstr(options, "Force=true")) ||
           doc_get(annotations, "kustomize.toolkit.fluxcd.io/force");
}

static void add_digest(struct reader *r, struct object *workload, const char *key,
                       struct text *digest)
{
    if (!digest->count)
        return;
    const struct label *label =
        label_make(r->atoms, atom_text(r->atoms, key), text_finish(digest, r->atoms));
    workload->annotations =
        list_join(r->atoms, workload->annotations, list_of_one(r->atoms, label));
}

/* A snapshot has the digest already, and has dropped most of the references. */
static void add_references(struct reader *r, const struct doc *doc, struct object *workload)
{
    struct text digest = {0};
    if (!kube_label(workload->annotations, SAVED_REFERENCES))
        references_digest(doc_get(doc, "spec"), &digest);
    add_digest(r, workload, SAVED_REFERENCES, &digest);
}

static void add_autoscaler_flags(struct reader *r, const struct doc *doc, struct object *deployment)
{
    struct text digest = {0};
    const char *saved =
        doc_text(doc_get(doc_get(doc, "metadata"), "annotations"), SAVED_AUTOSCALER_FLAGS);
    if (saved)
        text_add(&digest, "%s", saved);
    else
        autoscaler_flags_digest(doc, &digest);
    add_digest(r, deployment, SAVED_AUTOSCALER_FLAGS, &digest);
}

static struct object read_metadata(struct reader *r, const struct doc *doc, enum kind kind,
                                   const char *namespace, bool proposed)
{
    const struct doc *metadata = field_map(r, doc, "metadata");
    const char *name = field_view(r, metadata, "name");
    const char *prefix = field_view(r, metadata, "generateName");
    struct object object = {.kind = (uint8_t)kind,
                            .file = atom_text(r->atoms, r->file),
                            .line = doc->line,
                            .proposed = proposed};
    if (!name && prefix && object.proposed)
        name = atom_format(r->atoms, "%s%zu", prefix, kube_of(r)->proposal.objects.count);
    if (!name)
        field_fail(r, metadata ? metadata : doc, "this %s has no metadata.name",
                   kind_info(kind)->name);
    if (kind_info(kind)->namespaced && !(object.namespace = field_text(r, metadata, "namespace")))
        object.namespace = atom_text(r->atoms, namespace ? namespace : "default");
    object.key = kube_key(kube_of(r), object.namespace, name ? name : "");
    object.annotations = read_annotations(r, metadata);
    object.is_recreated_on_apply = proposed && is_recreated_on_apply(r, metadata);
    if (kind == KIND_DEPLOYMENT)
        add_autoscaler_flags(r, doc, &object);
    if (object.proposed)
        return object;
    const char *version = field_view(r, metadata, "resourceVersion");
    object.version = version ? strtoull(version, NULL, 10) : 0;
    object.created = field_time(r, metadata, "creationTimestamp", 0);
    object.terminating = field_view(r, metadata, "deletionTimestamp") != NULL;
    read_owner(r, metadata, &object);
    if (!object.owner && kind_is_workload(kind))
        add_references(r, doc, &object);
    return object;
}

struct object *read_object(struct reader *r, const struct doc *doc, enum kind kind,
                           const char *namespace, bool proposed, struct replica_memo *memo)
{
    struct object *object = must(calloc(1, kind_info(kind)->size));
    *object = read_metadata(r, doc, kind, namespace, proposed);
    store_prefetch(&kube_of(r)->store, kind, object->key);
    if (proposed && kind_runs_pods(kind)) {
        r->is_strict = true;
        field_expect_only(r, doc, "apiVersion kind metadata spec status");
        field_expect_only(r, field_map(r, doc, "metadata"), METADATA_FIELDS);
    }
    if (kind == KIND_POD)
        read_pod(r, doc, (struct pod *)object, memo);
    else if (readers[kind])
        readers[kind](r, doc, object);
    object->unknown_value = field_take_unknown(r);
    return object;
}
