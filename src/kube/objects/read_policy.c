/* Reads Namespaces, Services, ConfigMaps, PriorityClasses, RuntimeClasses, PodDisruptionBudgets,
 * LimitRanges and ResourceQuotas. */
#include "kube/objects/read.h"

void read_namespace(struct reader *r, const struct doc *doc, void *into)
{
    struct kube_namespace *namespace = into;
    const struct doc *metadata = field_map(r, doc, "metadata");

    const struct doc *annotations = field_map(r, metadata, "annotations");
    namespace->labels = read_labels(r, metadata);
    namespace->opt_ins = read_opt_ins(r, metadata);
    namespace->has_node_selector =
        field_view(r, annotations, "openshift.io/node-selector") ||
        field_view(r, annotations, "scheduler.alpha.kubernetes.io/node-selector");
}

void read_service(struct reader *r, const struct doc *doc, void *into)
{
    struct service *service = into;
    const struct doc *spec = field_map(r, doc, "spec");
    const struct doc *allocates = field_of_type(r, spec, "allocateLoadBalancerNodePorts", DOC_BOOL);
    const char *type = field_view(r, spec, "type");
    service->pods = read_label_map(r, spec, "selector");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (port, r, spec, "ports") {
        if (field_count(r, port, "nodePort", 0))
            list_add(r->atoms,
                     atom_format(r->atoms, "%lld", (long long)field_count(r, port, "nodePort", 0)));
    }
    service->node_port_numbers = list_end(r->atoms, begin);
    service->cluster_ip = field_text(r, spec, "clusterIP");
    service->is_load_balancer = text_is(type, "LoadBalancer");
    if (text_is_one_of(type, "NodePort LoadBalancer"))
        EACH_ITEM (port, r, spec, "ports")
            service->node_port_count +=
                !allocates || doc_is_true(allocates) || field_count(r, port, "nodePort", 0);
}

void read_config_map(struct reader *r, const struct doc *doc, void *into)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, doc, "data")
        if (text_is_one_of(entry->key,
                           VOLCANO_CONFIG_KEY " " YUNIKORN_CONFIG_KEY " " SHARE_RECORD_KEY) ||
            (text_is(entry->key, KAI_CONFIG_KEY) && text_is(object_name(into), KAI_CONFIG_MAP)) ||
            (text_is(entry->key, AUTOSCALER_STATUS_KEY) &&
             text_is(object_name(into), AUTOSCALER_STATUS_MAP)))
            list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    ((struct config_map *)into)->data = list_end(r->atoms, begin);
}

void read_priority_class(struct reader *r, const struct doc *doc, void *into)
{
    struct priority_class *class = into;
    class->value = value_integer(r, doc_get(doc, "value"), 0, INT32_MIN, INT32_MAX);
    class->is_default = field_bool(r, doc, "globalDefault");
    class->never_preempts =
        field_known_choice(r, doc, "preemptionPolicy", "PreemptLowerPriority Never", 0) != 0;
}

void read_runtime_class(struct reader *r, const struct doc *doc, void *into)
{
    struct runtime_class *class = into;
    const struct doc *scheduling = field_map(r, doc, "scheduling");
    class->handler = field_text(r, doc, "handler");
    class->overhead = field_quantities(r, field_map(r, doc, "overhead"), "podFixed");
    class->node_selector = read_label_map(r, scheduling, "nodeSelector");
    class->tolerations = read_tolerations(r, scheduling);
}

void read_disruption_budget(struct reader *r, const struct doc *doc, void *into)
{
    struct disruption_budget *budget = into;
    const struct doc *status = field_map(r, doc, "status");
    const struct doc *spec = field_map(r, doc, "spec");
    const struct count_or_percent unset = {-1};
    budget->pods = read_selector(r, spec, "selector");
    budget->min_available = read_count(r, spec, "minAvailable", unset);
    budget->max_unavailable = read_count(r, spec, "maxUnavailable", unset);
    budget->always_evicts_unready =
        field_choice(r, spec, "unhealthyPodEvictionPolicy", "IfHealthyBudget AlwaysAllow", 0);
    budget->has_status = !budget->object.proposed && doc_get(status, "disruptionsAllowed");
    budget->is_stale =
        budget->has_status && field_count(r, status, "observedGeneration", 0) <
                                  field_count(r, field_map(r, doc, "metadata"), "generation", 0);
    budget->allowed = field_count(r, status, "disruptionsAllowed", 0);
    budget->healthy = field_count(r, status, "currentHealthy", 0);
    budget->desired = field_count(r, status, "desiredHealthy", 0);
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, status, "disruptedPods")
        list_add(r->atoms, kube_key(kube_of(r), budget->object.namespace, entry_key(r, entry)));
    budget->disrupted = list_end(r->atoms, begin);
}

void read_limit_range(struct reader *r, const struct doc *doc, void *into)
{
    struct limit_range *range = into;
    struct atoms *atoms = r->atoms;
    size_t begin = list_begin(atoms);
    EACH_ITEM (item, r, field_map(r, doc, "spec"), "limits") {
        struct limit limit = {
            .type = field_required_text(r, item, "type"),
            .min = field_quantities(r, item, "min"),
            .max = field_quantities(r, item, "max"),
            .max_ratio = field_quantities(r, item, "maxLimitRequestRatio"),
        };
        if (text_is(limit.type, "Container")) {
            limit.default_limits = quantities_merge(atoms, field_quantities(r, item, "default"),
                                                    limit.max, KEEP_FIRST);
            limit.default_requests = quantities_merge(
                atoms, field_quantities(r, item, "defaultRequest"),
                quantities_merge(atoms, limit.default_limits, limit.min, KEEP_FIRST), KEEP_FIRST);
        }
        list_add(atoms, ATOM_OF(atoms, struct limit, &limit));
    }
    range->limits = list_end(atoms, begin);
}

void read_resource_quota(struct reader *r, const struct doc *doc, void *into)
{
    static const char known_scopes[] =
        "Terminating NotTerminating BestEffort NotBestEffort "
        "PriorityClass CrossNamespacePodAffinity VolumeAttributesClass";
    struct resource_quota *quota = into;
    struct atoms *atoms = r->atoms;
    const struct doc *spec = field_map(r, doc, "spec");
    quota->hard = field_quantities(r, spec, "hard");
    quota->used = field_quantities(r, field_map(r, doc, "status"), "used");
    LIST(char) scopes = field_texts(r, spec, "scopes");
    size_t begin = list_begin(atoms);
    EACH (i, scopes) {
        if (!text_is_one_of(scopes[i], known_scopes))
            field_unknown_word(r, doc_get(spec, "scopes"), "scope", scopes[i], known_scopes);
        list_add(atoms, require_test(atoms, scopes[i], TEST_ANY, NULL, NULL));
    }
    EACH_ITEM (item, r, field_map(r, spec, "scopeSelector"), "matchExpressions") {
        static const enum test tests[] = {TEST_IN, TEST_NOT_IN, TEST_ANY, TEST_NOT_ANY};
        const char *scope = field_required_text(r, item, "scopeName");
        field_choice(r, item, "scopeName", known_scopes, 0);
        int op = field_choice(r, item, "operator", "In NotIn Exists DoesNotExist", 2);
        list_add(atoms,
                 op < 2 ? require_values(atoms, scope, tests[op], field_texts(r, item, "values"))
                        : require_test(atoms, scope, tests[op], NULL, NULL));
    }
    quota->scopes = list_end(atoms, begin);
    if (r->unknown_value) /* it then refuses nothing, and each yes in its namespace is in doubt */
        quota->scopes = kube_of(r)->match_nothing;
}
