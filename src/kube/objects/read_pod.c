/* Reads pods and pod templates, and applies the API server's defaults. The defaults do not change a
 * dumped pod, so one reader serves both dumps and manifests. */
#include "kube/objects/annotations.h"
#include "kube/objects/cards.h"
#include "kube/objects/read.h"

static void add_container(struct reader *r, const struct doc *doc, bool is_init,
                          const struct doc *status)
{
    const struct doc *resources = field_map(r, doc, "resources");
    field_expect_only(r, doc, container_fields);
    field_expect_only(r, resources, "requests limits claims");
    struct container container = {
        .name = value_text(r, doc_get(doc, "name")),
        .image = value_text(r, doc_get(doc, "image")),
        .limits = field_quantities(r, resources, "limits"),
        .role = APP_CONTAINER,
        .security = read_container_security(r, doc),
    };
    if (is_init)
        container.role =
            text_is(field_view(r, doc, "restartPolicy"), "Always") ? SIDECAR : INIT_CONTAINER;
    container.requests = quantities_merge(r->atoms, field_quantities(r, resources, "requests"),
                                          container.limits, KEEP_FIRST);
    if (status)
        container.requests = read_resized_requests(r, &container, status);
    list_add(r->atoms, container_make(r->atoms, &container));
}

static void add_ports(struct reader *r, const struct doc *container, bool host_network)
{
    EACH_ITEM (item, r, container, "ports") {
        field_expect_only(r, item, "name containerPort hostPort hostIP protocol");
        int64_t port = value_integer(r, doc_get(item, "hostPort"), 0, 0, 65535);
        if (!port && host_network)
            port = value_integer(r, doc_get(item, "containerPort"), 0, 0, 65535);
        if (!port)
            continue;
        const char *protocol = field_text(r, item, "protocol");
        const char *address = field_text(r, item, "hostIP");
        list_add(r->atoms,
                 ATOM(r->atoms, struct host_port, protocol ? protocol : atom_text(r->atoms, "TCP"),
                      text_is(address, "0.0.0.0") ? NULL : address, port));
    }
}

static void read_containers(struct reader *r, const struct doc *doc, const struct doc *status,
                            struct pod_spec *spec)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, doc, "initContainers")
        add_container(r, item, true, status);
    EACH_ITEM (item, r, doc, "containers")
        add_container(r, item, false, status);
    spec->containers = list_end(r->atoms, begin);
    if (doc && !field_first(r, doc, "containers", DOC_LIST))
        field_fail(r, doc, "the pod's spec has no containers");

    EACH_ITEM (item, r, doc, "initContainers")
        if (text_is(field_view(r, item, "restartPolicy"), "Always"))
            add_ports(r, item, spec->host_network);
    EACH_ITEM (item, r, doc, "containers")
        add_ports(r, item, spec->host_network);
    spec->ports = list_end(r->atoms, begin);
}

static bool is_pod_level(const char *resource, bool with_huge_pages)
{
    return text_is_one_of(resource, "cpu memory") ||
           (with_huge_pages && text_begins(resource, "hugepages-"));
}

static quantities only_pod_level(struct reader *r, quantities list, bool with_huge_pages)
{
    size_t begin = list_begin(r->atoms);
    EACH (i, list)
        if (is_pod_level(list[i]->name, with_huge_pages))
            list_add(r->atoms, list[i]);
    return list_end(r->atoms, begin);
}

/* Reads `spec.resources`. If it has limits, a missing request defaults to the containers' total, or
 * else to the limit. */
static void read_pod_level_resources(struct reader *r, const struct doc *resources,
                                     struct pod_spec *spec)
{
    field_expect_only(r, resources, "requests limits claims");
    for (const struct doc *side = resources ? resources->first : NULL; side; side = side->next)
        if (text_is_one_of(side->key, "requests limits"))
            EACH_ENTRY (entry, r, resources, side->key)
                if (!is_pod_level(entry->key, true))
                    field_note_unknown(r, entry, "");
    spec->requests = only_pod_level(r, field_quantities(r, resources, "requests"), true);
    spec->limits = only_pod_level(r, field_quantities(r, resources, "limits"), true);
    if (!spec->limits)
        return;
    quantities total = containers_total(r->atoms, spec->containers, false, NULL);
    quantities defaults =
        quantities_merge(r->atoms, only_pod_level(r, total, false), spec->limits, KEEP_FIRST);
    spec->requests = quantities_merge(r->atoms, spec->requests, defaults, KEEP_FIRST);
}

/* Returns a description if the pod asks for a fraction of a GPU in a way that cards.h does not
 * cover, or NULL. Such add-ons do their own accounting, which the pod's requests do not show. */
static const char *find_gpu_sharing(struct reader *r, const struct pod_spec *spec)
{
    const char *by = !spec->card_annotations || pod_spec_has_kai_fraction(spec) ? NULL
                     : kube_label(spec->card_annotations, KAI_FRACTION)         ? KAI_FRACTION
                     : kube_label(spec->card_annotations, KAI_MEMORY)           ? KAI_MEMORY
                                                                                : NULL;
    EACH (c, spec->containers) {
        quantities limits = spec->containers[c]->limits;
        EACH (i, limits)
            if (text_is(limits[i]->name, "aliyun.com/gpu-mem"))
                by = limits[i]->name;
    }
    return by ? atom_format(r->atoms, "shares a GPU by %s", by) : NULL;
}

/* Returns whether the pod tolerates an unreachable node with no time limit. The taint manager uses
 * the first toleration that matches. */
static bool tolerates_unreachable(struct reader *r, const struct doc *doc)
{
    EACH_ITEM (item, r, doc, "tolerations") {
        const char *key = field_view(r, item, "key"), *effect = field_view(r, item, "effect");
        if ((!key || text_is(key, TAINT_UNREACHABLE)) && (!effect || text_is(effect, "NoExecute")))
            return !field_of_type(r, item, "tolerationSeconds", DOC_NUMBER);
    }
    return false;
}

static void note_unknown_values(struct reader *r, const char *narrowing, struct pod_spec *spec)
{
    /* Fewer nodes may mean fewer domains, and so a lower skew. */
    EACH (i, spec->spreads)
        if (spec->spreads[i]->is_hard && !r->unknown_value)
            r->unknown_value = narrowing;
    if (r->unknown_value) {
        spec->unmodelled = r->unknown_value;
        spec->may_fit_anyway = true;
    } else {
        r->unknown_value = narrowing;
    }
}

/* The API server turns a negative period into one second. */
static int64_t read_grace_seconds(struct reader *r, const struct doc *spec)
{
    int64_t seconds = value_integer(r, doc_get(spec, "terminationGracePeriodSeconds"),
                                    DEFAULT_GRACE_SECONDS, INT64_MIN, INT64_MAX);
    return seconds < 0 ? 1 : seconds < UINT32_MAX ? seconds : UINT32_MAX;
}

/* A pod's replicas reuse this result. It must therefore not depend on a field that replica_memo.c
 * lets differ, such as the name or the labels, unless read_spec_and_labels() reads that again. */
struct pod_spec read_pod_spec(struct reader *r, const struct doc *holder, const struct doc *status)
{
    const struct doc *doc = value_of_type(r, field_required(r, holder, "spec"), DOC_MAP);
    const struct doc *affinity = field_map(r, doc, "affinity");
    const struct doc *node_affinity = field_map(r, affinity, "nodeAffinity");
    const struct doc *priority = field_of_type(r, doc, "priority", DOC_NUMBER);
    field_expect_only(r, doc, pod_spec_fields);
    field_expect_only(r, affinity, "nodeAffinity podAffinity podAntiAffinity");
    field_expect_only(r, node_affinity, REQUIRED_AFFINITY " " PREFERRED_AFFINITY);
    struct pod_spec spec = {
        .overhead = field_quantities(r, doc, "overhead"),
        .device_claims = read_pod_claims(r, doc),
        .node_selector = read_label_map(r, doc, "nodeSelector"),
        .required_nodes = read_node_selector(r, node_affinity, REQUIRED_AFFINITY),
        .preferences = read_preferences(r, node_affinity),
        .tolerations = read_tolerations(r, doc),
        .scheduler = field_text(r, doc, "schedulerName"),
        .priority_class = field_text(r, doc, "priorityClassName"),
        .runtime_class = field_text(r, doc, "runtimeClassName"),
        .service_account = field_text(
            r, doc,
            field_view(r, doc, "serviceAccountName") ? "serviceAccountName" : "serviceAccount"),
        .node_name = field_text(r, doc, "nodeName"),
        .has_preemption_policy = field_view(r, doc, "preemptionPolicy") != NULL,
        .security = read_pod_security(r, holder),
        .priority = value_integer(r, priority, 0, INT32_MIN, INT32_MAX),
        .has_priority = priority != NULL,
        .never_preempts =
            field_known_choice(r, doc, "preemptionPolicy", "PreemptLowerPriority Never", 0) != 0,
        .host_network = field_bool(r, doc, "hostNetwork"),
        .deadline_seconds =
            value_integer(r, doc_get(doc, "activeDeadlineSeconds"), 0, 1, UINT32_MAX),
        .extra_grace_seconds = read_grace_seconds(r, doc) - DEFAULT_GRACE_SECONDS,
        .tolerates_unreachable = tolerates_unreachable(r, doc),
    };
    /* An unknown value in the fields above is read as the one that allows the least, so a yes
     * stands. One in the fields below could change any answer about the pod. */
    const char *narrowing = field_take_unknown(r);
    spec.volumes = read_pod_volumes(r, doc);
    spec.terms = read_pod_terms(r, affinity);
    spec.spreads = read_spreads(r, doc, "topologySpreadConstraints");
    EACH_ITEM (volume, r, doc, "volumes") {
        spec.has_local_data |= doc_get(volume, "emptyDir") != NULL;
        spec.has_host_path |= doc_get(volume, "hostPath") != NULL;
    }
    read_containers(r, doc, status, &spec);
    read_pod_level_resources(r, field_map(r, doc, "resources"), &spec);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (gate, r, doc, "schedulingGates")
        list_add(r->atoms, field_required_text(r, gate, "name"));
    spec.gates = list_end(r->atoms, begin);
    read_gated_fields(r, doc, &spec);
    if (status)
        read_held_resources(r, doc, status, &spec);
    spec.unmodelled = r->unknown_field;
    note_unknown_values(r, narrowing, &spec);
    read_card_annotations(r, holder, &spec);
    spec.unmodelled_add_on = find_gpu_sharing(r, &spec);
    return spec;
}

/* Returns a description if the object is in a queue of KAI, but names another scheduler. */
static const char *find_add_on_queue(struct reader *r, const struct doc *holder,
                                     const struct pod_spec *spec)
{
    if (text_is(spec->scheduler, KAI_SCHEDULER))
        return NULL;
    EACH_ENTRY (label, r, field_map(r, holder, "metadata"), "labels") {
        if (text_is_one_of(label->key, "kai.scheduler/queue runai/queue"))
            return atom_format(r->atoms, "waits in KAI's queue %s", value_text(r, label));
    }
    return NULL;
}

/* The doubt that this sets stands wherever kube/kueue does not decide about the pod. */
static void add_kueue_request(struct reader *r, const struct doc *owner, const struct doc *holder,
                              struct pod_spec *spec)
{
    spec->kueue = read_kueue_request(r, owner, holder);
    if (!spec->kueue || !spec->kueue->queue)
        return;
    struct kueue_request request = *spec->kueue;
    if (spec->unmodelled_add_on)
        request.unmodelled = atom_text(r->atoms, "a second add-on");
    spec->kueue = ATOM_OF(r->atoms, struct kueue_request, &request);
    spec->unmodelled_add_on = atom_format(
        r->atoms, "waits in Kueue's queue %s, and the input does not show whether Kueue admits it",
        request.queue);
}

void read_new_pod_fields(struct reader *r, const struct doc *owner, const struct doc *holder,
                         struct pod_spec *spec)
{
    const char *queueing = find_add_on_queue(r, owner, spec);
    queueing = queueing ? queueing : find_add_on_queue(r, holder, spec);
    spec->unmodelled_add_on = queueing ? queueing : spec->unmodelled_add_on;
    add_kueue_request(r, owner, holder, spec);
    spec->opt_ins = read_opt_ins(r, field_map(r, holder, "metadata"));
    const struct doc *doc = field_map(r, holder, "spec");
    const char *os = field_view(r, field_map(r, doc, "os"), "name");
    if (os && !text_is(os, "linux") && !spec->unmodelled &&
        !text_is(field_view(r, field_map(r, doc, "nodeSelector"), "kubernetes.io/os"), os))
        spec->unmodelled = atom_format(r->atoms,
                                       "has spec.os %.40s, which only the kubelet checks; add the "
                                       "nodeSelector kubernetes.io/os",
                                       os);
}

static void read_scheduling_status(struct reader *r, const struct doc *status, struct pod *pod)
{
    const struct doc *scheduled = field_find_item(r, status, "conditions", "type", "PodScheduled");
    if (text_is(field_view(r, scheduled, "status"), "False"))
        pod->unscheduled_condition =
            ATOM(r->atoms, struct pod_condition, field_text(r, scheduled, "reason"),
                 field_text(r, scheduled, "message"));
}

static bool has_failing_container(struct reader *r, const struct doc *status, const char *list)
{
    EACH_ITEM (item, r, status, list) {
        const char *reason =
            field_view(r, field_map(r, field_map(r, item, "state"), "waiting"), "reason");
        if (reason && !text_is_one_of(reason, "ContainerCreating PodInitializing"))
            return true;
    }
    return false;
}

static void read_pod_metadata(struct reader *r, const struct doc *metadata, struct pod *pod)
{
    const struct doc *annotations = field_map(r, metadata, "annotations");
    LIST(char) finalizers = field_texts(r, metadata, "finalizers");
    EACH (i, finalizers)
        if (!pod->finalizer &&
            !text_is_one_of(
                finalizers[i],
                "batch.kubernetes.io/job-tracking foregroundDeletion orphan " KUEUE_PREFIX
                "managed"))
            pod->finalizer = finalizers[i];
    pod->generation = value_integer(r, doc_get(metadata, "generation"), 0, 0, INT64_MAX);
    pod->deleted_at = field_time(r, metadata, "deletionTimestamp", 0);
    pod->has_limit_range_defaults = doc_get(annotations, "kubernetes.io/limit-ranger");
    pod->is_mirror =
        pod->object.owner_kind == KIND_NODE || doc_get(annotations, "kubernetes.io/config.mirror");
}

/* Returns the spec of a pod, and sets its labels. `last` may be NULL. */
static struct pod_spec read_spec_and_labels(struct reader *r, const struct doc *doc,
                                            const struct doc *status, struct pod *pod,
                                            struct remembered_pod *last)
{
    const struct doc *metadata = field_map(r, doc, "metadata");
    if (!last || !remembered_pod_has_spec_of(last, doc)) {
        struct pod_spec spec = read_pod_spec(r, doc, status);
        if (pod->object.proposed)
            read_new_pod_fields(r, doc, doc, &spec);
        pod->labels = read_pod_labels(r, metadata, &pod->object);
        if (last && !r->failed && !r->unknown_field && !r->unknown_value)
            remembered_pod_set(last, doc, &spec, pod->labels);
        return spec;
    }
    const struct doc *own = field_map(r, doc, "spec");
    struct pod_spec spec = last->spec;
    spec.volumes = read_pod_volumes(r, own);
    spec.required_nodes = read_node_selector(
        r, field_map(r, field_map(r, own, "affinity"), "nodeAffinity"), REQUIRED_AFFINITY);
    if (field_take_unknown(r))
        return read_spec_and_labels(r, doc, status, pod, NULL);
    if (r->unknown_field)
        spec.unmodelled = r->unknown_field;
    pod->labels = remembered_pod_has_labels_of(last, doc)
                      ? last->labels
                      : read_pod_labels(r, metadata, &pod->object);
    return spec;
}

void read_pod(struct reader *r, const struct doc *doc, struct pod *pod, struct replica_memo *memo)
{
    const struct doc *metadata = field_map(r, doc, "metadata");
    const struct doc *status = pod->object.proposed ? NULL : field_map(r, doc, "status");
    if (!pod->object.proposed)
        pod->node = field_text(r, field_map(r, doc, "spec"), "nodeName");
    r->is_strict = !pod->node;

    struct remembered_pod *last = !memo ? NULL : pod->node ? &memo->bound : &memo->pending;
    struct pod_spec spec = read_spec_and_labels(r, doc, pod->node ? status : NULL, pod, last);
    if (pod->node)
        spec.node_name = NULL;
    if (pod->node && pod->object.owner_kind == KIND_DAEMON_SET &&
        !spec.required_nodes) /* a trimmed dump lacks the affinity that pins the pod */
        spec.required_nodes =
            matcher_of(r->atoms, require_value(r->atoms, kube_of(r)->names.name, pod->node));
    pod->spec = pod_spec_merge_label_keys(r->atoms, pod_spec_make(r->atoms, &spec), pod->labels);
    pod->engine.task = NO_TASK;
    if (!pod->object.proposed)
        kube_of(r)->version.seen_gates |= (uint32_t)spec.feature_gates;
    pod->nominated_node = field_text(r, status, "nominatedNodeName");
    pod->generated_claims = read_generated_claims(r, status);
    pod->started = field_time(r, status, "startTime", INT64_MAX);
    const char *phase = field_view(r, status, "phase");
    pod->is_running = text_is(phase, "Running");
    pod->is_phase_pending = text_is(phase, "Pending");
    pod->has_failed = text_is(phase, "Failed");
    pod->finished = pod->has_failed || text_is(phase, "Succeeded");
    const struct doc *ready = field_find_item(r, status, "conditions", "type", "Ready");
    pod->unready = text_is(field_view(r, ready, "status"), "False");
    pod->is_failing = pod->unready && (has_failing_container(r, status, "containerStatuses") ||
                                       has_failing_container(r, status, "initContainerStatuses"));
    if (!pod->node)
        read_scheduling_status(r, status, pod);
    else
        pod->bound_at =
            field_time(r, field_find_item(r, status, "conditions", "type", "PodScheduled"),
                       "lastTransitionTime", 0);
    read_pod_metadata(r, metadata, pod);
    if (pod->node && !text_is(spec.scheduler, "default-scheduler"))
        read_bound_pod_evidence(r, pod);
}
