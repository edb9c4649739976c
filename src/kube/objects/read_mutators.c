/* Reads the objects that change a pod as it is created: mutating webhook configurations and
 * VerticalPodAutoscalers. */
#include "kube/objects/read.h"

/* Returns whether the rule's list under `key` has `wanted` or a wildcard. */
static bool lists_any(struct reader *r, const struct doc *rule, const char *key, const char *wanted)
{
    LIST(char) listed = field_texts(r, rule, key);
    EACH (i, listed)
        if (text_is(listed[i], wanted) || text_is_one_of(listed[i], "* */*"))
            return true;
    return false;
}

static bool sees_new_pods(struct reader *r, const struct doc *webhook)
{
    EACH_ITEM (rule, r, webhook, "rules")
        if (lists_any(r, rule, "operations", "CREATE") && lists_any(r, rule, "apiGroups", "") &&
            (lists_any(r, rule, "resources", "pods") ||
             lists_any(r, rule, "resources", "pods/*")) &&
            !text_is(field_view(r, rule, "scope"), "Cluster"))
            return true;
    return false;
}

/* Reads a webhook's selector. Unlike most selectors, it matches everything when it is absent. */
static selector read_webhook_selector(struct reader *r, const struct doc *webhook, const char *key)
{
    return field_map(r, webhook, key) ? read_selector(r, webhook, key) : NULL;
}

static const struct webhook *read_webhook(struct reader *r, const struct doc *doc,
                                          const char *config_key)
{
    const struct doc *service = field_map(r, field_map(r, doc, "clientConfig"), "service");
    struct webhook webhook = {field_required_text(r, doc, "name"), config_key,
                              read_webhook_selector(r, doc, "namespaceSelector"),
                              read_webhook_selector(r, doc, "objectSelector")};
    if (service && !text_is(field_view(r, doc, "failurePolicy"), "Ignore"))
        webhook.required_service =
            kube_key(kube_of(r), value_text(r, doc_get(service, "namespace")),
                     value_text(r, doc_get(service, "name")));
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (condition, r, doc, "matchConditions")
        list_add(r->atoms, value_text(r, doc_get(condition, "expression")));
    webhook.conditions = list_end(r->atoms, begin);
    return ATOM_OF(r->atoms, struct webhook, &webhook);
}

void read_webhooks(struct reader *r, const struct doc *doc, void *into)
{
    struct webhook_config *config = into;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, doc, "webhooks")
        if (sees_new_pods(r, item))
            list_add(r->atoms, read_webhook(r, item, config->object.key));
    config->webhooks = list_end(r->atoms, begin);
}

void read_vertical_autoscaler(struct reader *r, const struct doc *doc, void *into)
{
    struct vertical_autoscaler *autoscaler = into;
    const struct doc *spec = field_map(r, doc, "spec");
    autoscaler->target =
        read_autoscaler_target(r, spec, "targetRef", &autoscaler->object, &autoscaler->target_kind);
    autoscaler->is_off =
        text_is(field_view(r, field_map(r, spec, "updatePolicy"), "updateMode"), "Off");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, field_map(r, spec, "resourcePolicy"), "containerPolicies")
        list_add(r->atoms,
                 ATOM(r->atoms, struct container_resource_policy,
                      field_text(r, item, "containerName"), field_quantities(r, item, "minAllowed"),
                      field_quantities(r, item, "maxAllowed"),
                      field_texts(r, item, "controlledResources"),
                      text_is(field_view(r, item, "mode"), "Off"),
                      text_is(field_view(r, item, "controlledValues"), "RequestsOnly")));
    autoscaler->policies = list_end(r->atoms, begin);
    const struct doc *status = autoscaler->object.proposed ? NULL : field_map(r, doc, "status");
    EACH_ITEM (item, r, field_map(r, status, "recommendation"), "containerRecommendations")
        list_add(r->atoms,
                 container_make(r->atoms, &(struct container){
                                              field_text(r, item, "containerName"),
                                              .requests = field_quantities(r, item, "target")}));
    autoscaler->recommended = list_end(r->atoms, begin);
}
