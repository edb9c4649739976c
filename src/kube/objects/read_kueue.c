/* Reads Kueue's objects. A field that v1beta2 renamed
 * is read under both names, since a snapshot does not keep the version that was served. */
#include "kube/objects/kueue_objects.h"
#include "kube/objects/read_kueue_request.h"

static const struct doc *status_of(struct reader *r, const struct doc *doc, const void *object)
{
    return ((const struct object *)object)->proposed ? NULL : field_map(r, doc, "status");
}

/* Returns the condition if its status is `wanted`. */
static const struct doc *condition_with(struct reader *r, const struct doc *status,
                                        const char *type, const char *wanted)
{
    const struct doc *condition = field_find_item(r, status, "conditions", "type", type);
    return text_is(field_view(r, condition, "status"), wanted) ? condition : NULL;
}

static const struct doc *true_condition(struct reader *r, const struct doc *status,
                                        const char *type)
{
    return condition_with(r, status, type, "True");
}

static void read_flavor(struct reader *r, const struct doc *spec, struct kueue_flavor *flavor)
{
    flavor->nodes = read_label_map(r, spec, "nodeLabels");
    flavor->taints = read_taints(r, spec, "nodeTaints");
    flavor->tolerations = read_tolerations(r, spec);
    flavor->topology = field_text(r, spec, "topologyName");
}

static void read_topology(struct reader *r, const struct doc *doc, struct kueue_topology *topology)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (level, r, field_map(r, doc, "spec"), "levels")
        list_add(r->atoms, field_required_text(r, level, "nodeLabel"));
    topology->levels = list_end(r->atoms, begin);
    if (!topology->levels || list_count(topology->levels) > KUEUE_MAX_LEVELS)
        field_fail(r, doc, "a Topology must have from 1 to %d levels", KUEUE_MAX_LEVELS);
}

static int by_resource(const void *a, const void *b)
{
    return strcmp((*(const struct quantity *const *)a)->name,
                  (*(const struct quantity *const *)b)->name);
}

/* Reads one field of each of a flavor's `resources`. */
static quantities read_quotas(struct reader *r, const struct doc *flavor, const char *key)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (resource, r, flavor, "resources") {
        const char *name = field_required_text(r, resource, "name");
        const struct doc *value = doc_get(resource, key);
        if (name && value && value->type != DOC_NULL)
            list_add(r->atoms, quantity_make(r->atoms, name, value_quantity(r, value)));
    }
    return list_end_sorted(r->atoms, begin, by_resource);
}

static const struct kueue_resource_group *read_group(struct reader *r, const struct doc *group)
{
    LIST(char) covered = field_texts(r, group, "coveredResources");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (flavor, r, group, "flavors") {
        quantities nominal = read_quotas(r, flavor, "nominalQuota");
        EACH (i, covered)
            if (!quantities_find(nominal, covered[i]))
                field_fail(r, flavor, "this flavor has no nominalQuota for %.80s", covered[i]);
        list_add(r->atoms,
                 ATOM(r->atoms, struct kueue_flavor_quota, field_required_text(r, flavor, "name"),
                      nominal, read_quotas(r, flavor, "borrowingLimit"),
                      read_quotas(r, flavor, "lendingLimit")));
    }
    LIST(struct kueue_flavor_quota) flavors = list_end(r->atoms, begin);
    if (!flavors)
        field_fail(r, group, "this resource group has no flavors");
    return ATOM(r->atoms, struct kueue_resource_group, covered, flavors);
}

static const char *read_stop_policy(struct reader *r, const struct doc *spec)
{
    return field_choice(r, spec, "stopPolicy", "None Hold HoldAndDrain", 0)
               ? field_text(r, spec, "stopPolicy")
               : NULL;
}

static void read_checks(struct reader *r, const struct doc *spec, struct kueue_queue *queue)
{
    LIST(char) names = field_texts(r, spec, "admissionChecks");
    bool is_on_all = names;
    queue->admission_check = names ? names[0] : NULL;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (rule, r, field_map(r, spec, "admissionChecksStrategy"), "admissionChecks") {
        LIST(char) flavors = field_texts(r, rule, "onFlavors");
        if (!queue->admission_check)
            queue->admission_check = field_required_text(r, rule, "name");
        is_on_all |= !flavors;
        list_add_all(r->atoms, flavors);
    }
    LIST(char) flavors = list_end(r->atoms, begin);
    queue->checked_flavors = is_on_all ? NULL : flavors;
}

static void read_policies(struct reader *r, const struct doc *spec, struct kueue_queue *queue)
{
    static const char policies[] = "Never LowerPriority LowerOrNewerEqualPriority Any";
    const struct doc *preemption = field_map(r, spec, "preemption"),
                     *borrowing = field_map(r, preemption, "borrowWithinCohort"),
                     *order = field_map(r, spec, "flavorFungibility");
    queue->within_queue =
        (enum kueue_policy)field_choice(r, preemption, "withinClusterQueue", policies, 0);
    queue->within_cohort =
        (enum kueue_policy)field_choice(r, preemption, "reclaimWithinCohort", policies, 0);
    queue->may_preempt_to_borrow = field_choice(r, borrowing, "policy", "Never LowerPriority", 0);
    queue->borrowing_threshold = value_integer(r, doc_get(borrowing, "maxPriorityThreshold"),
                                               INT32_MAX, INT32_MIN, INT32_MAX);
    queue->is_strict_fifo =
        field_choice(r, spec, "queueingStrategy", "BestEffortFIFO StrictFIFO", 0);
    queue->passes_borrowing =
        !field_choice(r, order, "whenCanBorrow", "TryNextFlavor MayStopSearch Borrow", 1);
    queue->passes_preemption =
        !field_choice(r, order, "whenCanPreempt", "TryNextFlavor MayStopSearch Preempt", 0);
    queue->prefers_preemption =
        field_choice(r, order, "preference", "BorrowingOverPreemption PreemptionOverBorrowing", 0);
}

static void read_cluster_queue(struct reader *r, const struct doc *doc, struct kueue_queue *queue)
{
    static const char *const parent_keys[] = {"cohortName", "cohort", "parentName", "parent"};
    const struct doc *spec = field_map(r, doc, "spec"), *status = status_of(r, doc, queue);
    for (size_t i = 0; !queue->cohort && i < COUNT_OF(parent_keys); i++)
        queue->cohort = field_text(r, spec, parent_keys[i]);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (group, r, spec, "resourceGroups")
        list_add(r->atoms, read_group(r, group));
    queue->groups = list_end(r->atoms, begin);
    if (list_count(queue->groups) > KUEUE_MAX_GROUPS) {
        field_fail(r, spec, "there are more than %d resourceGroups", KUEUE_MAX_GROUPS);
        queue->groups = NULL;
    }
    queue->namespaces = read_selector(r, spec, "namespaceSelector");
    queue->stop_policy = read_stop_policy(r, spec);
    read_checks(r, spec, queue);
    read_policies(r, spec, queue);
    const char *inactive = field_text(r, condition_with(r, status, "Active", "False"), "reason");
    if (inactive &&
        !text_is_one_of(inactive, "Stopped Terminating FlavorNotFound TopologyNotFound"))
        queue->inactive_reason = inactive;
    queue->has_fair_sharing =
        field_map(r, spec, "fairSharing") || field_map(r, status, "fairSharing");
    queue->orders_by_usage =
        text_is(field_view(r, field_map(r, spec, "admissionScope"), "admissionMode"),
                "UsageBasedAdmissionFairSharing");
    if (field_map(r, spec, "concurrentAdmissionPolicy"))
        queue->unmodelled = atom_text(r->atoms, "concurrent admission");
    queue->has_workloads = field_count(r, status, "pendingWorkloads", 0) ||
                           field_count(r, status, "reservingWorkloads", 0);
}

static const struct kueue_topology_request *
read_topology_request(struct reader *r, const struct doc *request, struct kueue_workload *workload)
{
    struct kueue_topology_request rest = {
        .slice_level = field_text(r, request, "podSetSliceRequiredTopology"),
        .group = field_text(r, request, "podSetGroupName"),
        .slice_size = field_count(r, request, "podSetSliceSize", 0)};
    EACH_ITEM (layer, r, request, "podsetSliceRequiredTopologyConstraints") {
        if (layer->next)
            workload->unmodelled = atom_text(r->atoms, "several layers of slices");
        rest.slice_level = field_text(r, layer, "topology");
        rest.slice_size = field_count(r, layer, "size", 0);
    }
    return kueue_topology_request_make(r, field_text(r, request, "required"),
                                       field_text(r, request, "preferred"),
                                       field_bool(r, request, "unconstrained"), rest);
}

/* As in any other dumped workload, an error in the template only leaves the spec NULL. */
static void read_set_template(struct reader *r, const struct doc *template,
                              const struct object *workload, struct kueue_pod_set *set)
{
    struct reader lenient = {r->target, r->atoms, r->file, &(stow_error){0}, .is_strict = true};
    if (!template)
        return;
    const struct doc *metadata = field_map(&lenient, template, "metadata");
    struct pod_spec spec = read_pod_spec(&lenient, template, NULL);
    spec.opt_ins = read_opt_ins(&lenient, metadata);
    set->labels = read_pod_labels(&lenient, metadata, workload);
    set->annotations = read_annotations(&lenient, metadata);
    const char *saved = doc_text(doc_get(metadata, "annotations"), SAVED_FINGERPRINT);
    set->fingerprint =
        (int64_t)(saved ? strtoull(saved, NULL, 16) : template_fingerprint(template));
    set->spec = lenient.failed ? NULL : pod_spec_make(r->atoms, &spec);
}

static const struct kueue_pod_set *read_set(struct reader *r, const struct doc *doc,
                                            const struct doc *status,
                                            struct kueue_workload *workload)
{
    const char *name = field_text(r, doc, "name");
    struct kueue_pod_set set = {name ? name : atom_text(r->atoms, "main")};
    read_set_template(r, field_map(r, doc, "template"), &workload->object, &set);
    set.count = field_count(r, doc, "count", 1);
    set.min_count = field_count(r, doc, "minCount", 0);
    set.topology = read_topology_request(r, field_map(r, doc, "topologyRequest"), workload);
    set.reclaimable =
        field_count(r, field_find_item(r, status, "reclaimablePods", "name", set.name), "count", 0);
    const struct doc *assigned = field_find_item(r, field_map(r, status, "admission"),
                                                 "podSetAssignments", "name", set.name);
    set.admitted_count = field_count(r, assigned, "count", set.count);
    set.usage = field_quantities(r, assigned, "resourceUsage");
    set.has_domains = field_map(r, assigned, "topologyAssignment") != NULL;
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, assigned, "flavors")
        list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    set.flavors = list_end(r->atoms, begin);
    return ATOM_OF(r->atoms, struct kueue_pod_set, &set);
}

static struct job_deadline read_execution_time(struct reader *r, const struct doc *spec,
                                               const struct doc *status)
{
    int64_t most = field_count(r, spec, "maximumExecutionTimeSeconds", 0);
    int64_t spent = field_count(r, status, "accumulatedPastExecutionTimeSeconds",
                                field_count(r, status, "accumulatedPastExexcutionTimeSeconds", 0));
    return (struct job_deadline){
        !most          ? 0
        : most > spent ? most - spent
                       : 1,
        field_time(r, true_condition(r, status, "Admitted"), "lastTransitionTime", 0)};
}

/* As in GetQueueOrderTimestamp, two kinds of eviction send a job to the back of its queue. */
static void read_queueing(struct reader *r, const struct doc *status,
                          struct kueue_workload *workload)
{
    const struct doc *evicted = true_condition(r, status, "Evicted");
    const char *cause = field_view(r, evicted, "reason"),
               *refusal =
                   field_view(r, condition_with(r, status, "QuotaReserved", "False"), "reason");
    workload->is_evicted = evicted;
    workload->queued_at = workload->object.created;
    if (cause && text_is_one_of(cause, "PodsReadyTimeout AdmissionCheck"))
        workload->queued_at = field_time(r, evicted, "lastTransitionTime", workload->queued_at);
    workload->was_refused =
        refusal && text_is_one_of(refusal, "Pending WaitingForQuota ExceedsMaxQuota "
                                           "NoMatchingFlavor TopologyPlacementFailed");
}

static void read_workload(struct reader *r, const struct doc *doc, struct kueue_workload *workload)
{
    const struct doc *metadata = field_map(r, doc, "metadata"), *spec = field_map(r, doc, "spec"),
                     *status = status_of(r, doc, workload);
    workload->queue = field_text(r, spec, "queueName");
    workload->priority = value_integer(r, doc_get(spec, "priority"), 0, INT32_MIN, INT32_MAX);
    workload->is_active = !doc_get(spec, "active") || field_bool(r, spec, "active");
    workload->cluster_queue = field_text(r, field_map(r, status, "admission"), "clusterQueue");
    workload->reserved_at = field_time(r, true_condition(r, status, "QuotaReserved"),
                                       "lastTransitionTime", workload->object.created);
    workload->deadline = read_execution_time(r, spec, status);
    workload->is_finished = true_condition(r, status, "Finished");
    read_queueing(r, status, workload);
    EACH_ITEM (check, r, status, "admissionChecks")
        workload->awaits_checks |= !text_is(field_view(r, check, "state"), "Ready");
    workload->awaits_checks &= !true_condition(r, status, "Admitted");
    workload->unmodelled = kueue_unmodelled_key(r, metadata);
    if (field_map(r, status, "requeueState") && !workload->cluster_queue)
        workload->unmodelled = atom_text(r->atoms, "a delay before it is queued again");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (set, r, spec, "podSets")
        list_add(r->atoms, read_set(r, set, status, workload));
    workload->pod_sets = list_end(r->atoms, begin);
    begin = list_begin(r->atoms);
    EACH_ITEM (owner, r, metadata, "ownerReferences")
        if (text_is(field_view(r, owner, "kind"), "Pod"))
            list_add(r->atoms, kube_key(kube_of(r), workload->object.namespace,
                                        value_text(r, doc_get(owner, "name"))));
    workload->pods = list_end(r->atoms, begin);
}

void read_kueue_object(struct reader *r, const struct doc *doc, void *into)
{
    const struct doc *spec = field_map(r, doc, "spec");
    struct kueue_local_queue *local = into;
    switch (((const struct object *)into)->kind) {
    case KIND_KUEUE_FLAVOR:
        read_flavor(r, spec, into);
        break;
    case KIND_KUEUE_TOPOLOGY:
        read_topology(r, doc, into);
        break;
    case KIND_KUEUE_LOCAL_QUEUE:
        local->cluster_queue = value_text(r, doc_get(spec, "clusterQueue"));
        local->stop_policy = read_stop_policy(r, spec);
        break;
    case KIND_KUEUE_PRIORITY_CLASS:
        ((struct priority_class *)into)->value =
            value_integer(r, doc_get(doc, "value"), 0, INT32_MIN, INT32_MAX);
        break;
    case KIND_KUEUE_WORKLOAD:
        read_workload(r, doc, into);
        break;
    default:
        read_cluster_queue(r, doc, into);
    }
}
