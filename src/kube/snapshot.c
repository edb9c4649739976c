#include "kube/snapshot.h"

#include "kube/kinds.h"
#include "kube/projection.h"
#include "kube/read.h"

#include <inttypes.h>

void snapshot_write(FILE *file, const bool was_listed[KIND_COUNT], const struct text *items)
{
    struct text kinds = {0};
    EACH_DUMPED_KIND (kind)
        if (was_listed[kind])
            text_add(&kinds, "%s\"%s\"", kinds.count ? "," : "", kind_label(kind));
    (void)fprintf(
        file,
        "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"stowplan\":{\"snapshot\":%d,\"kinds\":[%s]},"
        "\"items\":[\n",
        SNAPSHOT_FORMAT, text_view(&kinds));
    (void)fwrite(text_view(items), 1, items->count, file);
    (void)fputs("\n]}\n", file);
    vec_free(&kinds);
}

void snapshot_read_header(struct reader *r, const struct doc *list)
{
    const struct doc *header = field_map(r, list, "stowplan");
    int64_t format = field_count(r, header, "snapshot", SNAPSHOT_FORMAT);
    if (format > SNAPSHOT_FORMAT)
        field_fail(r, header, "this snapshot has format %d, which needs a newer stowplan",
                   (int)format);
    LIST(char) kinds = field_texts(r, header, "kinds");
    EACH (i, kinds)
        EACH_DUMPED_KIND (kind)
            kube_of(r)->store.shelves[kind].was_listed |= text_is(kinds[i], kind_label(kind));
}

/* clang-format off */
#define FIELDS(name, ...) static const struct doc_filter name[] = {__VA_ARGS__, {0}}

FIELDS(owner, KEEP("apiVersion"), KEEP("kind"), KEEP("name"), KEEP("uid"), KEEP("controller"));
FIELDS(metadata, KEEP("name"), KEEP("namespace"), KEEP("uid"), KEEP("resourceVersion"),
       KEEP("creationTimestamp"), KEEP("deletionTimestamp"), KEEP("labels"),
       ONLY("annotations", kube_annotations), ONLY("ownerReferences", owner));

FIELDS(named, KEEP("name"));
FIELDS(port, KEEP("containerPort"), KEEP("hostPort"), KEEP("protocol"), KEEP("hostIP"));
FIELDS(container, KEEP("name"), KEEP("image"), KEEP("resources"), KEEP("restartPolicy"),
       ONLY("ports", port));

/* What names a disk, in each type of volume that we read. */
FIELDS(disk, KEEP("driver"), KEEP("volumeHandle"), KEEP("volumeID"), KEEP("pdName"), KEEP("diskURI"),
       KEEP("iqn"), KEEP("monitors"), KEEP("pool"), KEEP("image"), KEEP("readOnly"));
#define DISKS ONLY("csi", disk), ONLY("awsElasticBlockStore", disk), ONLY("gcePersistentDisk", disk), \
    ONLY("azureDisk", disk), ONLY("cinder", disk), ONLY("portworxVolume", disk), \
    ONLY("iscsi", disk), ONLY("rbd", disk)
#define CLAIM_TERMS KEEP("accessModes"), KEEP("resources"), KEEP("selector"), KEEP("volumeMode"), \
    KEEP("storageClassName"), KEEP("volumeAttributesClassName"), KEEP("volumeName")
FIELDS(claim_spec, CLAIM_TERMS);
FIELDS(claim, ONLY("metadata", metadata), ONLY("spec", claim_spec));
FIELDS(ephemeral, ONLY("volumeClaimTemplate", claim));
FIELDS(volume, KEEP("name"), KEEP("persistentVolumeClaim"), KEEP("emptyDir"), ONLY("hostPath", named),
       ONLY("ephemeral", ephemeral), DISKS);

FIELDS(pod_spec, ONLY("containers", container), ONLY("initContainers", container),
       ONLY("volumes", volume), KEEP("nodeName"), KEEP("schedulerName"), KEEP("priority"),
       KEEP("priorityClassName"), KEEP("preemptionPolicy"), KEEP("runtimeClassName"),
       KEEP("overhead"), KEEP("resources"), KEEP("nodeSelector"), KEEP("affinity"),
       KEEP("tolerations"), KEEP("topologySpreadConstraints"), KEEP("schedulingGates"),
       ONLY("resourceClaims", named), KEEP("hostNetwork"), KEEP("activeDeadlineSeconds"));
FIELDS(template, ONLY("metadata", metadata), ONLY("spec", pod_spec));

#define JOB_TERMS ONLY("template", template), KEEP("parallelism"), KEEP("completions"), \
    KEEP("completionMode"), KEEP("suspend"), KEEP("backoffLimit"), KEEP("podFailurePolicy")
FIELDS(job_spec, JOB_TERMS);
FIELDS(job, ONLY("spec", job_spec));
FIELDS(reference, KEEP("namespace"), KEEP("name"));
FIELDS(driver, KEEP("name"), KEEP("allocatable"));
FIELDS(source, KEEP("persistentVolumeName"));

/* Of every kind but Pod. */
FIELDS(spec,
       KEEP("taints"), KEEP("unschedulable"),
       JOB_TERMS, ONLY("jobTemplate", job), KEEP("concurrencyPolicy"), KEEP("replicas"),
       KEEP("strategy"), KEEP("updateStrategy"), KEEP("paused"), KEEP("ordinals"),
       KEEP("podManagementPolicy"), ONLY("volumeClaimTemplates", claim),
       KEEP("scaleTargetRef"), KEEP("minReplicas"), KEEP("maxReplicas"),
       KEEP("minAvailable"), KEEP("maxUnavailable"), KEEP("unhealthyPodEvictionPolicy"),
       KEEP("limits"), KEEP("hard"), KEEP("scopes"), KEEP("scopeSelector"),
       CLAIM_TERMS, DISKS, KEEP("capacity"), KEEP("nodeAffinity"), ONLY("claimRef", reference),
       ONLY("drivers", driver), KEEP("storageCapacity"),
       KEEP("attacher"), KEEP("nodeName"), ONLY("source", source),
       KEEP("minMember"), KEEP("minTaskMember"), KEEP("minResources"), KEEP("queue"),
       KEEP("priorityClassName"), KEEP("networkTopology"), KEEP("subGroupPolicy"),
       KEEP("weight"), KEEP("capability"), KEEP("deserved"), KEEP("guarantee"), KEEP("reclaimable"),
       KEEP("priority"), KEEP("parent"));

FIELDS(condition, KEEP("type"), KEEP("status"), KEEP("reason"));
FIELDS(container_status, KEEP("name"), KEEP("resources"), KEEP("allocatedResources"));
FIELDS(status, KEEP("phase"), KEEP("startTime"), KEEP("nominatedNodeName"),
       ONLY("conditions", condition), ONLY("containerStatuses", container_status),
       ONLY("initContainerStatuses", container_status), KEEP("allocatable"), KEEP("capacity"),
       KEEP("images"), KEEP("disruptionsAllowed"), KEEP("disruptedPods"), KEEP("used"),
       KEEP("currentHealthy"), KEEP("desiredHealthy"), KEEP("succeeded"), KEEP("state"));

FIELDS(whole_pod, ONLY("metadata", metadata), ONLY("spec", pod_spec), ONLY("status", status));
FIELDS(whole_other, ONLY("metadata", metadata), ONLY("spec", spec), ONLY("status", status),
       KEEP("value"), KEEP("globalDefault"), KEEP("preemptionPolicy"),
       KEEP("overhead"), KEEP("scheduling"),
       KEEP("provisioner"), KEEP("volumeBindingMode"), KEEP("allowedTopologies"),
       KEEP("storageClassName"), KEEP("nodeTopology"), KEEP("capacity"), KEEP("maximumVolumeSize"));
/* clang-format on */

static struct doc **append(struct doc *parent, struct doc **tail, struct doc *child)
{
    parent->length++;
    *tail = child;
    return &child->next;
}

static struct doc *make(struct arena *arena, const char *key, enum doc_type type, const char *text)
{
    struct doc *doc = must(arena_array(arena, 1, sizeof *doc));
    *doc = (struct doc){.key = key, .key_length = key ? (uint32_t)strlen(key) : 0, .type = type};
    doc->text = text;
    doc->length = text ? (uint32_t)strlen(text) : 0;
    return doc;
}

/* The child of a map under `key`, which is put first if there is none. */
static struct doc *ensure(struct arena *arena, struct doc *map, const char *key, enum doc_type type,
                          const char *text)
{
    struct doc *child = (struct doc *)doc_get(map, key), *fresh = make(arena, key, type, text);
    if (child && (type != DOC_MAP || child->type != DOC_MAP)) {
        fresh->next = child->next;
        *child = *fresh;
    } else if (!child) {
        fresh->next = map->first;
        map->first = child = fresh;
        map->length++;
    }
    return child;
}

/* A field that Kubernetes 1.34 lacks makes a pod's answer "cannot tell", so its name must stay. */
static bool is_unknown(const struct doc_filter *fields, const char *key)
{
    return (fields == pod_spec && !text_among(key, pod_spec_fields)) ||
           (fields == container && !text_among(key, container_fields));
}

static struct doc *trim(struct arena *arena, const struct doc *doc, const struct doc_filter *fields)
{
    if (!fields || doc->type < DOC_LIST)
        return doc_copy(arena, doc);
    struct doc *kept = make(arena, doc->key, doc->type, NULL), **tail = &kept->first;
    for (const struct doc *child = doc->first; child; child = child->next) {
        const struct doc_filter *field = fields;
        while (child->key && field->key && !text_is(child->key, field->key))
            field++;
        if (field->key)
            tail = append(kept, tail, trim(arena, child, child->key ? field->children : fields));
        else if (is_unknown(fields, child->key))
            tail = append(kept, tail, make(arena, child->key, DOC_NULL, "null"));
    }
    if (fields == template && doc->type == DOC_MAP) {
        struct doc *head = ensure(arena, kept, "metadata", DOC_MAP, NULL);
        ensure(arena, ensure(arena, head, "annotations", DOC_MAP, NULL), SAVED_FINGERPRINT,
               DOC_TEXT, arena_format(arena, "%" PRIx64, template_fingerprint(doc)));
    }
    return kept;
}

const struct doc *snapshot_trim(struct arena *arena, enum kind kind, const struct doc *object)
{
    struct doc *kept = trim(arena, object, kind == KIND_POD ? whole_pod : whole_other);
    if (kept->type == DOC_MAP) {
        ensure(arena, kept, "kind", DOC_TEXT, kind_info(kind)->name);
        ensure(arena, kept, "apiVersion", DOC_TEXT, kind_info(kind)->api_version);
    }
    return kept;
}
