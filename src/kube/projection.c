/* An item's kind may come after its other fields, so one filter serves every kind. */
#include "kube/projection.h"

#include "kube/annotations.h"
#include "kube/read.h"

const struct doc_filter kube_annotations[] = {
    KEEP("kubernetes.io/config.mirror"),
    KEEP(RESTARTED_AT),
    KEEP("pv.kubernetes.io/bind-completed"),
    KEEP("volume.kubernetes.io/selected-node"),
    KEEP("volume.beta.kubernetes.io/storage-class"),
    KEEP("storageclass.kubernetes.io/is-default-class"),
    KEEP("storageclass.beta.kubernetes.io/is-default-class"),
    KEEP("linkerd.io/inject"),
    KEEP("scheduler.alpha.kubernetes.io/node-selector"),
    KEEP("openshift.io/node-selector"),
    EACH_BATCH_ANNOTATION(KEEP),
    {0},
};

static const struct doc_filter owner[] = {
    KEEP("apiVersion"), KEEP("kind"), KEEP("name"), KEEP("controller"), {0},
};

static const struct doc_filter metadata[] = {
    KEEP("name"),
    KEEP("namespace"),
    KEEP("labels"),
    KEEP("resourceVersion"),
    KEEP("creationTimestamp"),
    KEEP("deletionTimestamp"),
    KEEP("uid"),
    KEEP("generation"),
    KEEP("generateName"),
    KEEP("continue"),
    ONLY("annotations", kube_annotations),
    ONLY("ownerReferences", owner),
    {0},
};

static const struct doc_filter port[] = {
    KEEP("containerPort"), KEEP("hostPort"), KEEP("protocol"), KEEP("hostIP"), {0},
};

static const struct doc_filter container[] = {
    KEEP("name"), KEEP("image"), KEEP("resources"), ONLY("ports", port), KEEP("restartPolicy"), {0},
};

static const struct doc_filter volume[] = {
    KEEP("name"), DROP("projected"), DROP("configMap"), DROP("secret"), DROP("downwardAPI"), {0},
};

static const struct doc_filter spec[] = {
    ONLY("containers", container),
    ONLY("initContainers", container),
    ALL_BUT("volumes", volume),
    DROP("dnsPolicy"),
    DROP("enableServiceLinks"),
    DROP("restartPolicy"),
    DROP("securityContext"),
    DROP("serviceAccount"),
    DROP("serviceAccountName"),
    DROP("terminationGracePeriodSeconds"),
    DROP("imagePullSecrets"),
    DROP("ephemeralContainers"),
    DROP("versions"), /* a CustomResourceDefinition's schemas */
    {0},
};

static const struct doc_filter condition[] = {
    KEEP("type"), KEEP("status"), KEEP("reason"), KEEP("message"), KEEP("lastTransitionTime"), {0},
};
static const struct doc_filter requests[] = {KEEP("requests"), {0}};

static const struct doc_filter container_status[] = {
    KEEP("name"),
    ONLY("resources", requests),
    KEEP("allocatedResources"),
    {0},
};

static const struct doc_filter status[] = {
    KEEP("phase"),
    KEEP("startTime"),
    ONLY("conditions", condition),
    ONLY("containerStatuses", container_status),
    ONLY("initContainerStatuses", container_status),
    KEEP("nominatedNodeName"),
    KEEP("allocatable"),
    KEEP("capacity"),
    KEEP("images"),
    KEEP("disruptionsAllowed"),
    KEEP("disruptedPods"),
    KEEP("observedGeneration"),
    KEEP("currentHealthy"),
    KEEP("desiredHealthy"),
    KEEP("used"),
    KEEP("succeeded"),
    KEEP("running"),
    KEEP("failed"),
    KEEP("state"),
    {0},
};

/* Of a reply of Prometheus, and so nothing of a ConfigMap or a Secret. */
static const struct doc_filter data[] = {KEEP("resultType"), KEEP("result"), {0}};

static const struct doc_filter object[] = {
    KEEP("apiVersion"),         KEEP("kind"),
    ONLY("metadata", metadata), ALL_BUT("spec", spec),
    ONLY("status", status),     ALL_BUT("object", object), /* of a watch event */
    ONLY("data", data),         DROP("binaryData"),
    DROP("stringData"),         {0},
};

const struct doc_filter kube_projection = ALL_BUT("", object);
