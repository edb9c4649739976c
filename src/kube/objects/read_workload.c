/* Reads the workloads that create pods from one template, and HorizontalPodAutoscalers. */
#include "base/core/bits.h"
#include "kube/objects/kai_objects.h"
#include "kube/objects/kinds.h"
#include "kube/objects/read.h"

static const struct doc *required_map(struct reader *r, const struct doc *parent, const char *key)
{
    return value_of_type(r, field_required(r, parent, key), DOC_MAP);
}

static const struct pod_spec *read_template_spec(struct reader *r, const struct doc *doc,
                                                 const struct doc *template)
{
    r->is_strict = true;
    field_expect_only(r, template, "metadata spec");
    field_expect_only(r, field_map(r, template, "metadata"), METADATA_FIELDS);
    struct pod_spec draft = read_pod_spec(r, template, NULL);
    read_new_pod_fields(r, doc, template, &draft);
    return pod_spec_make(r->atoms, &draft);
}

/* Reads the template and the replica count. A dump may omit or trim a template, and few questions
 * need it, so an error in a dumped template only leaves `workload->spec` NULL. */
static void read_template(struct reader *r, const struct doc *doc, const struct doc *spec,
                          struct workload *workload)
{
    const struct doc *template = workload->object.proposed ? required_map(r, spec, "template")
                                                           : field_map(r, spec, "template");
    workload->replicas = (int32_t)field_count(r, spec, "replicas", -1);
    workload->labels = read_pod_labels(r, field_map(r, template, "metadata"), &workload->object);
    workload->kai_settings = read_kai_settings(r, doc);
    if (!template)
        return;
    workload->pod_annotations = read_annotations(r, field_map(r, template, "metadata"));
    const struct doc *annotations = field_map(r, field_map(r, template, "metadata"), "annotations");
    const char *saved = field_view(r, annotations, SAVED_FINGERPRINT);
    workload->fingerprint = saved && !workload->object.proposed ? strtoull(saved, NULL, 16)
                                                                : template_fingerprint(template);
    workload->restarted_at = field_text(r, annotations, RESTARTED_AT);
    workload->pinned_node = field_text(r, field_map(r, template, "spec"), "nodeName");
    enum kind kind = workload->object.kind;
    if (workload->object.proposed) {
        workload->spec = read_template_spec(r, doc, template);
    } else if (kind != KIND_REPLICA_SET || !workload->object.owner || workload->replicas) {
        struct reader lenient = {r->target, r->atoms, r->file, &(stow_error){0}};
        const struct pod_spec *made = read_template_spec(&lenient, doc, template);
        workload->spec = lenient.failed ? NULL : made;
    }
}

/* Reads what all workloads have, and returns the spec. `fields` lists the spec's known fields. */
static const struct doc *read_common(struct reader *r, const struct doc *doc,
                                     struct workload *workload, const char *fields)
{
    const struct doc *spec =
        workload->object.proposed ? required_map(r, doc, "spec") : field_map(r, doc, "spec");
    r->is_strict = workload->object.proposed;
    field_expect_only(r, spec, fields);
    read_template(r, doc, spec, workload);
    EACH_ITEM (condition, r, workload->object.proposed ? NULL : field_map(r, doc, "status"),
               "conditions")
        if (text_is(field_view(r, condition, "type"), "ReplicaFailure") &&
            text_is(field_view(r, condition, "reason"), "FailedCreate"))
            workload->create_failure = field_text(r, condition, "message");
    if (workload->object.kind != KIND_REPLICATION_CONTROLLER)
        workload->pods = read_selector(r, spec, "selector");
    else if (!(workload->pods = read_label_map(r, spec, "selector")))
        workload->pods =
            read_label_map(r, field_map(r, field_map(r, spec, "template"), "metadata"), "labels");
    if (workload->object.proposed && workload->pods != kube_of(r)->match_nothing &&
        !selector_matches(workload->pods, workload->labels))
        field_fail(r, doc_get(spec, "selector"),
                   "the selector does not match the template's labels");
    return spec;
}

struct count_or_percent read_count(struct reader *r, const struct doc *parent, const char *key,
                                   struct count_or_percent fallback)
{
    const struct doc *value = doc_get(parent, key);
    if (!value || value->type == DOC_NULL)
        return fallback;
    if (value->type != DOC_TEXT)
        return (struct count_or_percent){(int32_t)field_count(r, parent, key, 0), false};
    size_t digits = strspn(value->text, "0123456789");
    if (digits && digits < 7 && text_is(value->text + digits, "%"))
        return (struct count_or_percent){(int32_t)strtol(value->text, NULL, 10), true};
    field_fail(r, value, "%s \"%.80s\" is neither a number nor a percentage", key, value->text);
    return fallback;
}

/* Reads an update strategy, which is RollingUpdate or one that the kind has besides. Returns its
 * `rollingUpdate` map. */
static const struct doc *read_strategy(struct reader *r, const struct doc *strategy,
                                       struct workload *workload)
{
    const struct doc *rolling = field_map(r, strategy, "rollingUpdate");
    const char *earlier = r->unknown_value;
    enum kind kind = workload->object.kind;
    if (kind == KIND_DAEMON_SET)
        workload->strategy = field_choice(r, strategy, "type", "RollingUpdate OnDelete", 0)
                                 ? ON_DELETE
                                 : ROLLING_UPDATE;
    else
        workload->strategy = (enum strategy)field_choice(
            r, strategy, "type",
            kind == KIND_DEPLOYMENT ? "RollingUpdate Recreate" : "RollingUpdate Recreate OnDelete",
            ROLLING_UPDATE);
    /* An update follows the proposal's strategy, unless an operator keeps this one. */
    if (!workload->object.owner_type)
        r->unknown_value = earlier;
    workload->max_surge = read_count(r, rolling, "maxSurge", workload->max_surge);
    workload->max_unavailable = read_count(r, rolling, "maxUnavailable", workload->max_unavailable);
    if (workload->object.proposed && !workload->max_surge.value && !workload->max_unavailable.value)
        field_fail(r, rolling,
                   "maxSurge and maxUnavailable are both 0, so no pod could be replaced");
    return rolling;
}

void read_deployment(struct reader *r, const struct doc *doc, void *into)
{
    struct workload *workload = into;
    const struct doc *spec = read_common(r, doc, workload,
                                         "replicas selector template strategy minReadySeconds "
                                         "revisionHistoryLimit paused progressDeadlineSeconds");
    workload->max_surge = workload->max_unavailable = (struct count_or_percent){25, true};
    read_strategy(r, field_map(r, spec, "strategy"), workload);
    workload->is_paused = field_bool(r, spec, "paused");
}

void read_replica_set(struct reader *r, const struct doc *doc, void *into)
{
    read_common(r, doc, into, "replicas selector template minReadySeconds");
}

static void note_stateful_set_gates(struct reader *r, const struct doc *rolling,
                                    struct workload *workload)
{
    uint32_t recreates =
        workload->strategy == RECREATE ? (uint32_t)BIT(GATE_STATEFUL_SET_RECREATE) : 0;
    if (!workload->object.proposed) {
        kube_of(r)->version.seen_gates |=
            recreates |
            (doc_get(rolling, "maxUnavailable") ? (uint32_t)BIT(GATE_STATEFUL_SET_MAX_UNAVAILABLE)
                                                : 0);
    } else if (recreates && workload->spec) {
        struct pod_spec draft = *workload->spec;
        draft.feature_gates |= recreates;
        workload->spec = pod_spec_make(r->atoms, &draft);
    }
}

void read_stateful_set(struct reader *r, const struct doc *doc, void *into)
{
    struct workload *workload = into;
    const struct doc *spec =
        read_common(r, doc, workload,
                    "replicas selector template volumeClaimTemplates serviceName "
                    "podManagementPolicy updateStrategy revisionHistoryLimit minReadySeconds "
                    "persistentVolumeClaimRetentionPolicy ordinals");
    workload->max_unavailable.value = 1;
    const struct doc *rolling = read_strategy(r, field_map(r, spec, "updateStrategy"), workload);
    note_stateful_set_gates(r, rolling, workload);
    workload->service_name = field_text(r, spec, "serviceName");
    workload->update_revision = field_text(r, field_map(r, doc, "status"), "updateRevision");
    workload->partition = (int32_t)field_count(r, rolling, "partition", 0);
    workload->first_ordinal = (int32_t)field_count(r, field_map(r, spec, "ordinals"), "start", 0);
    workload->is_ordered = field_choice(r, spec, "podManagementPolicy", "Parallel OrderedReady", 1);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, spec, "volumeClaimTemplates")
        list_add(r->atoms,
                 ATOM(r->atoms, struct claim_template,
                      field_required_text(r, required_map(r, item, "metadata"), "name"),
                      read_claim_spec(r, item), read_labels(r, field_map(r, item, "metadata"))));
    workload->claim_templates = list_end(r->atoms, begin);
}

void read_daemon_set(struct reader *r, const struct doc *doc, void *into)
{
    struct workload *workload = into;
    const struct doc *spec = read_common(
        r, doc, workload, "selector template updateStrategy minReadySeconds revisionHistoryLimit");
    workload->max_unavailable.value = 1;
    read_strategy(r, field_map(r, spec, "updateStrategy"), workload);
}

/* Returns how many more pods a Job can lose. An evicted pod counts as a failure, unless the first
 * matching rule of the podFailurePolicy says otherwise. */
static int32_t tolerated_failures(struct reader *r, const struct doc *spec,
                                  const struct doc *status)
{
    EACH_ITEM (rule, r, field_map(r, spec, "podFailurePolicy"), "rules") {
        EACH_ITEM (condition, r, rule, "onPodConditions") {
            const char *action = field_view(r, rule, "action");
            if (text_is(field_view(r, condition, "type"), "DisruptionTarget") &&
                !text_is(action, "Count"))
                return text_is(action, "Ignore") ? INT32_MAX : 0;
        }
    }
    int64_t per_index = field_count(r, spec, "backoffLimitPerIndex", -1);
    int64_t left = field_count(r, spec, "backoffLimit", per_index < 0 ? 6 : INT32_MAX) -
                   field_count(r, status, "failed", 0);
    return !per_index || left < 0 ? 0 : (int32_t)left;
}

/* The Job controller ignores a Job that names another manager, such as MultiKueue. */
static void note_other_manager(struct reader *r, const struct doc *spec, struct workload *job)
{
    const char *manager = field_view(r, spec, "managedBy");
    if (!manager || !job->spec || text_is(manager, "kubernetes.io/job-controller"))
        return;
    struct pod_spec draft = *job->spec;
    draft.unmodelled =
        atom_format(r->atoms, "is managed by %.80s, which decides where its pods run", manager);
    job->spec = pod_spec_make(r->atoms, &draft);
}

void read_job(struct reader *r, const struct doc *doc, void *into)
{
    struct workload *workload = into;
    const struct doc *spec = read_common(
        r, doc, workload,
        "template parallelism completions activeDeadlineSeconds podFailurePolicy successPolicy "
        "backoffLimit backoffLimitPerIndex maxFailedIndexes selector manualSelector "
        "ttlSecondsAfterFinished completionMode suspend podReplacementPolicy managedBy");
    const struct doc *status = workload->object.proposed ? NULL : field_map(r, doc, "status");
    note_other_manager(r, spec, workload);
    int64_t at_once = field_count(r, spec, "parallelism", 1);
    workload->is_indexed = field_choice(r, spec, "completionMode", "NonIndexed Indexed", 0);
    bool runs_once = workload->is_indexed && field_count(r, spec, "parallelism", -1) < 0;
    workload->completions = (int32_t)field_count(r, spec, "completions", runs_once ? 1 : INT32_MAX);
    workload->succeeded = (int32_t)field_count(r, status, "succeeded", 0);
    workload->replicas = at_once < workload->completions ? (int32_t)at_once : workload->completions;
    workload->is_paused = field_bool(r, spec, "suspend");
    workload->has_started = field_view(r, status, "startTime");
    workload->deadline = (struct job_deadline){
        value_integer(r, doc_get(spec, "activeDeadlineSeconds"), 0, 0, INT64_MAX),
        workload->is_paused ? 0 : field_time(r, status, "startTime", 0)};
    workload->tolerated_failures = tolerated_failures(r, spec, status);
    workload->replaces_only_failed =
        field_choice(r, spec, "podReplacementPolicy", "TerminatingOrFailed Failed",
                     field_map(r, spec, "podFailurePolicy") != NULL);
    EACH_ITEM (condition, r, status, "conditions")
        workload->is_finished |=
            text_is_one_of(field_view(r, condition, "type"), "Complete Failed") &&
            text_is(field_view(r, condition, "status"), "True");
}

void read_cron_job(struct reader *r, const struct doc *doc, void *into)
{
    struct workload *workload = into;
    const struct doc *spec = required_map(r, doc, "spec");
    const struct doc *job = required_map(r, spec, "jobTemplate");
    r->is_strict = workload->object.proposed;
    field_expect_only(r, spec,
                      "schedule timeZone startingDeadlineSeconds concurrencyPolicy suspend "
                      "jobTemplate successfulJobsHistoryLimit failedJobsHistoryLimit");
    field_expect_only(r, job, "metadata spec");
    read_job(r, job, into);
    workload->is_paused |= field_bool(r, spec, "suspend");
    workload->runs_one_job_at_once =
        field_choice(r, spec, "concurrencyPolicy", "Allow Forbid Replace", 0);
}

const char *read_autoscaler_target(struct reader *r, const struct doc *spec, const char *key,
                                   const struct object *autoscaler, enum kind *kind)
{
    const struct doc *target = field_map(r, spec, key);
    *kind = kind_find(field_view(r, target, "kind"), field_view(r, target, "apiVersion"));
    return kube_key(kube_of(r), autoscaler->namespace, value_text(r, doc_get(target, "name")));
}

void read_autoscaler(struct reader *r, const struct doc *doc, void *into)
{
    struct autoscaler *autoscaler = into;
    const struct doc *spec = field_map(r, doc, "spec");
    autoscaler->target = read_autoscaler_target(r, spec, "scaleTargetRef", &autoscaler->object,
                                                &autoscaler->target_kind);
    if (!autoscaler->object.proposed)
        autoscaler->desired_replicas =
            (int32_t)field_count(r, field_map(r, doc, "status"), "desiredReplicas", 0);
    autoscaler->min_replicas = (int32_t)field_count(r, spec, "minReplicas", 1);
    autoscaler->max_replicas = (int32_t)field_count(r, spec, "maxReplicas", -1);
}
