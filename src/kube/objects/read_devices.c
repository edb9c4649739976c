/* Reads the objects of dynamic resource allocation. The API versions differ only in nesting:
 * v1beta1 keeps a device's fields under `basic`, and has no `exactly` around a request's. */
#include "kube/objects/device_objects.h"
#include "kube/objects/read.h"

/* The API server's limits, apart from those in device_objects.h. */
enum {
    MAX_SLICE_DEVICES = 128,
    MAX_ALTERNATIVES = 8,
    MAX_LIST = 32, /* requests, constraints or selectors */
};

static void limit_length(struct reader *r, const struct doc *parent, const char *key, unsigned most)
{
    const struct doc *list = field_of_type(r, parent, key, DOC_LIST);
    if (list && list->length > most)
        field_fail(r, list, "%s may have at most %u items", key, most);
}

static void note_feature(struct device_object *object, enum dra_feature feature, bool is_used)
{
    object->features |= is_used ? feature : 0;
}

/* Notes a value that a newer Kubernetes may have added, as if it were an unknown field. */
static void note_unknown_value(struct reader *r, const char *key, const char *value)
{
    if (!r->unknown_field)
        r->unknown_field = atom_format(
            r->atoms, "has the %s \"%.80s\", which stowplan does not model", key, value);
}

static LIST(char) read_selectors(struct reader *r, const struct doc *parent)
{
    limit_length(r, parent, "selectors", MAX_LIST);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, "selectors") {
        const struct doc *cel = field_map(r, item, "cel");
        field_expect_only(r, item, "cel");
        field_expect_only(r, cel, "expression");
        if (cel || !r->unknown_field)
            list_add(r->atoms, field_required_text(r, cel ? cel : item, "expression"));
    }
    return list_end(r->atoms, begin);
}

static void read_class_spec(struct reader *r, const struct doc *doc, void *into)
{
    struct device_class *class = into;
    const struct doc *spec = field_map(r, doc, "spec");
    field_expect_only(r, spec, "selectors config extendedResourceName");
    class->selectors = read_selectors(r, spec);
    class->extended_resource = field_text(r, spec, "extendedResourceName");
    note_feature(&class->base, DRA_EXTENDED_RESOURCE, class->extended_resource);
}

/* Orders records whose first member is a name. */
static int by_name(const void *a, const void *b)
{
    return strcmp(**(const char *const *const *)a, **(const char *const *const *)b);
}

static LIST(struct dra_attribute) read_attributes(struct reader *r, const struct doc *device,
                                                  const char *driver)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, device, "attributes") {
        const struct doc *value = value_of_type(r, entry, DOC_MAP) ? entry->first : NULL;
        while (value && value->type == DOC_NULL)
            value = value->next;
        struct dra_attribute attribute = {strchr(entry->key, '/')
                                              ? entry_key(r, entry)
                                              : atom_format(r->atoms, "%s/%s", driver, entry->key)};
        if (!value) {
            field_fail(r, entry, "the attribute %.80s has no value", entry->key);
        } else if (text_is(value->key, "int")) {
            attribute.number = value_integer(r, value, 0, INT64_MIN, INT64_MAX);
        } else if (text_is(value->key, "bool")) {
            attribute.type = DRA_BOOL;
            attribute.number = field_bool(r, entry, "bool");
        } else if (text_is_one_of(value->key, "string version")) {
            attribute.type = text_is(value->key, "string") ? DRA_STRING : DRA_VERSION;
            attribute.text = value_text(r, value);
        } else {
            note_unknown_value(r, "type of attribute", value->key);
            attribute.type = DRA_UNKNOWN_TYPE;
        }
        list_add(r->atoms, ATOM_OF(r->atoms, struct dra_attribute, &attribute));
    }
    return list_end_sorted(r->atoms, begin, by_name);
}

static const struct quantity *read_amount(struct reader *r, const struct doc *value,
                                          const char *name)
{
    return value && value->type != DOC_NULL
               ? quantity_make(r->atoms, name, value_quantity(r, value))
               : NULL;
}

static LIST(struct dra_capacity) read_capacities(struct reader *r, const struct doc *device,
                                                 struct device_object *slice)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, device, "capacity") {
        const struct doc *map = value_of_type(r, entry, DOC_MAP);
        const struct doc *policy = field_map(r, map, "requestPolicy");
        const struct doc *range = field_map(r, policy, "validRange");
        const char *name = entry_key(r, entry), *text = value_scalar(r, doc_get(map, "value"));
        field_expect_only(r, map, "value requestPolicy");
        field_expect_only(r, policy, "default validValues validRange");
        field_expect_only(r, range, "min max step");
        note_feature(slice, DRA_CONSUMABLE_CAPACITY, policy);
        size_t values = list_begin(r->atoms);
        for (const struct doc *at = field_first(r, policy, "validValues", DOC_LIST); at;
             at = at->next)
            list_add(r->atoms, quantity_make(r->atoms, name, value_quantity(r, at)));
        struct dra_capacity capacity = {
            .name = name,
            .valid_values = list_end(r->atoms, values),
            .text = atom_text(r->atoms, text ? text : "0"),
            .value = quantity_make(r->atoms, name, value_quantity(r, doc_get(map, "value"))),
            .default_request = read_amount(r, doc_get(policy, "default"), name),
            .min = read_amount(r, doc_get(range, "min"), name),
            .max = read_amount(r, doc_get(range, "max"), name),
            .step = read_amount(r, doc_get(range, "step"), name),
        };
        list_add(r->atoms, ATOM_OF(r->atoms, struct dra_capacity, &capacity));
    }
    return list_end_sorted(r->atoms, begin, by_name);
}

const void *read_stated_devices(struct reader *r, const struct doc *type)
{
    limit_length(r, type, "devices", MAX_LIST);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, type, "devices") {
        field_allow_only(r, item, "driver count attributes capacity");
        const char *driver = field_required_text(r, item, "driver");
        int64_t count = value_integer(r, field_required(r, item, "count"), 1, 1, MAX_SLICE_DEVICES);
        if (r->failed)
            break;
        struct stated_devices stated = {
            driver, read_attributes(r, item, driver),
            read_capacities(r, item, &(struct device_object){.features = 0}), count};
        if (r->unknown_field)
            field_fail(r, item, "this device %s", r->unknown_field);
        list_add(r->atoms, ATOM_OF(r->atoms, struct stated_devices, &stated));
    }
    return list_end(r->atoms, begin);
}

/* Reads `sharedCounters` or `consumesCounters`, whose items name their set under `set_key`. */
static LIST(struct dra_counters) read_counters(struct reader *r, const struct doc *parent,
                                               const char *key, const char *set_key)
{
    size_t sets = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, key) {
        field_expect_only(r, item, "name counterSet counters");
        size_t begin = list_begin(r->atoms);
        EACH_ENTRY (entry, r, item, "counters")
            list_add(r->atoms,
                     quantity_make(
                         r->atoms, entry_key(r, entry),
                         value_quantity(r, doc_get(value_of_type(r, entry, DOC_MAP), "value"))));
        quantities counters = list_end_sorted(r->atoms, begin, by_name);
        list_add(r->atoms, ATOM(r->atoms, struct dra_counters,
                                field_required_text(r, item, set_key), counters));
    }
    return list_end(r->atoms, sets);
}

/* Returns NULL for an effect that keeps no request away. The API says to treat unknown ones so. */
static const struct taint *read_device_taint(struct reader *r, const struct doc *taint)
{
    field_expect_only(r, taint, "key value effect timeAdded");
    const char *effect = field_text(r, taint, "effect");
    return text_is_one_of(effect, "NoSchedule NoExecute")
               ? ATOM(r->atoms, struct taint, field_required_text(r, taint, "key"),
                      value_text(r, doc_get(taint, "value")), effect, false)
               : NULL;
}

/* Returns the nodes that reach a slice or a device, unless it has a `nodeName`. */
static matcher read_reach(struct reader *r, const struct doc *holder)
{
    return field_map(r, holder, "nodeSelector") ? read_node_selector(r, holder, "nodeSelector")
           : field_bool(r, holder, "allNodes") || field_view(r, holder, "nodeName")
               ? NULL
               : list_of_one(r->atoms, kube_of(r)->match_nothing);
}

static const struct dra_device *read_device(struct reader *r, const struct doc *item,
                                            struct resource_slice *slice)
{
    const struct doc *basic = field_map(r, item, "basic"), *doc = basic ? basic : item;
    const char *unknown_in_slice = r->unknown_field;
    r->unknown_field = NULL;
    field_expect_only(r, doc,
                      "name attributes capacity consumesCounters nodeName nodeSelector allNodes "
                      "taints bindsToNode bindingConditions bindingFailureConditions "
                      "allowMultipleAllocations");
    bool selects_nodes = slice->selects_nodes_by_device;
    struct dra_device device = {
        .name = field_required_text(r, item, "name"),
        .attributes = read_attributes(r, doc, slice->driver),
        .capacities = read_capacities(r, doc, &slice->base),
        .consumes = read_counters(r, doc, "consumesCounters", "counterSet"),
        .node = selects_nodes ? field_text(r, doc, "nodeName") : slice->node,
        .nodes = selects_nodes ? read_reach(r, doc) : slice->nodes,
        .binding_conditions = field_texts(r, doc, "bindingConditions"),
        .binding_failure_conditions = field_texts(r, doc, "bindingFailureConditions"),
        .allows_multiple_allocations = field_bool(r, doc, "allowMultipleAllocations"),
        .binds_to_node = field_bool(r, doc, "bindsToNode"),
    };
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (entry, r, doc, "taints") {
        const struct taint *taint = read_device_taint(r, entry);
        slice->base.features |= DRA_DEVICE_TAINTS;
        if (taint)
            list_add(r->atoms, taint);
    }
    device.taints = list_end(r->atoms, begin);
    device.unmodelled = r->unknown_field;
    r->unknown_field = unknown_in_slice;
    note_feature(&slice->base, DRA_PARTITIONABLE_DEVICES, device.consumes);
    note_feature(&slice->base, DRA_CONSUMABLE_CAPACITY, device.allows_multiple_allocations);
    note_feature(&slice->base, DRA_BINDING_CONDITIONS,
                 device.binding_conditions || device.binds_to_node);
    return ATOM_OF(r->atoms, struct dra_device, &device);
}

static void read_slice_spec(struct reader *r, const struct doc *doc, void *into)
{
    struct resource_slice *slice = into;
    const struct doc *spec = value_of_type(r, field_required(r, doc, "spec"), DOC_MAP);
    const struct doc *pool = value_of_type(r, field_required(r, spec, "pool"), DOC_MAP);
    field_expect_only(r, spec,
                      "driver pool nodeName nodeSelector allNodes devices perDeviceNodeSelection "
                      "sharedCounters");
    field_expect_only(r, pool, "name generation resourceSliceCount");
    slice->driver = field_required_text(r, spec, "driver");
    slice->pool = field_required_text(r, pool, "name");
    slice->generation = value_integer(r, doc_get(pool, "generation"), 0, 0, INT64_MAX);
    slice->slice_count = value_integer(r, doc_get(pool, "resourceSliceCount"), 0, 0, INT64_MAX);
    slice->node = field_text(r, spec, "nodeName");
    slice->nodes = read_reach(r, spec);
    slice->selects_nodes_by_device = field_bool(r, spec, "perDeviceNodeSelection");
    slice->counter_sets = read_counters(r, spec, "sharedCounters", "name");
    note_feature(&slice->base, DRA_PARTITIONABLE_DEVICES,
                 slice->selects_nodes_by_device || slice->counter_sets);
    limit_length(r, spec, "devices", MAX_SLICE_DEVICES);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, spec, "devices")
        if (!r->failed)
            list_add(r->atoms, read_device(r, item, slice));
    slice->devices = list_end(r->atoms, begin);
}

static void read_rule_spec(struct reader *r, const struct doc *doc, void *into)
{
    struct device_taint_rule *rule = into;
    const struct doc *spec = field_map(r, doc, "spec");
    const struct doc *devices = field_map(r, spec, "deviceSelector");
    field_expect_only(r, spec, "deviceSelector taint");
    field_expect_only(r, devices, "driver pool device");
    rule->base.features |= DRA_DEVICE_TAINTS | DRA_DEVICE_TAINT_RULES;
    rule->driver = field_text(r, devices, "driver");
    rule->pool = field_text(r, devices, "pool");
    rule->device = field_text(r, devices, "device");
    rule->taint = devices ? read_device_taint(r, field_map(r, spec, "taint")) : NULL;
}

static LIST(struct toleration) read_device_tolerations(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, "tolerations") {
        field_expect_only(r, item, "key operator value effect tolerationSeconds");
        bool any_value = field_choice(r, item, "operator", "Equal Exists", 0);
        list_add(r->atoms, ATOM(r->atoms, struct toleration, field_text(r, item, "key"),
                                any_value ? NULL : value_text(r, doc_get(item, "value")),
                                field_text(r, item, "effect")));
    }
    return list_end(r->atoms, begin);
}

static const struct dra_alternative *read_alternative(struct reader *r, const struct doc *doc,
                                                      const char *name, struct device_object *claim)
{
    const struct doc *capacity = field_map(r, doc, "capacity");
    const char *mode = field_view(r, doc, "allocationMode");
    field_expect_only(r, doc,
                      "name deviceClassName selectors allocationMode count adminAccess "
                      "tolerations capacity");
    field_expect_only(r, capacity, "requests");
    if (mode && !text_is_one_of(mode, "ExactCount All"))
        note_unknown_value(r, "allocationMode", mode);
    int64_t count = field_count(r, doc, "count", 0);
    if (count && text_is(mode, "All"))
        field_fail(r, doc, "a request for All devices may not have a count");
    struct dra_alternative alternative = {
        .name = name,
        .class_name = field_required_text(r, doc, "deviceClassName"),
        .selectors = read_selectors(r, doc),
        .tolerations = read_device_tolerations(r, doc),
        .capacity = field_quantities(r, capacity, "requests"),
        .count = count || text_is(mode, "All") ? count : 1,
        .has_admin_access = field_bool(r, doc, "adminAccess"),
    };
    note_feature(claim, DRA_DEVICE_TAINTS, alternative.tolerations);
    note_feature(claim, DRA_CONSUMABLE_CAPACITY, alternative.capacity);
    note_feature(claim, DRA_ADMIN_ACCESS, alternative.has_admin_access);
    return ATOM_OF(r->atoms, struct dra_alternative, &alternative);
}

static const struct dra_request *read_request(struct reader *r, const struct doc *item,
                                              struct device_object *claim)
{
    const char *name = field_required_text(r, item, "name");
    const struct doc *exactly = field_map(r, item, "exactly");
    bool is_prioritized = field_first(r, item, "firstAvailable", DOC_LIST);
    bool is_flat = !exactly && !is_prioritized;
    if (!is_flat)
        field_expect_only(r, item, is_prioritized ? "name firstAvailable" : "name exactly");
    if (claim->api_version && !is_prioritized && is_flat != text_ends(claim->api_version, "beta1"))
        field_fail(r, item, "in %s, a request has its deviceClassName %s", claim->api_version,
                   is_flat ? "under \"exactly\"" : "directly, with no \"exactly\"");
    limit_length(r, item, "firstAvailable", MAX_ALTERNATIVES);
    note_feature(claim, DRA_PRIORITIZED_LIST, is_prioritized);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (option, r, item, "firstAvailable") {
        const char *own = field_required_text(r, option, "name");
        list_add(r->atoms,
                 read_alternative(r, option, atom_format(r->atoms, "%s/%s", name, own), claim));
    }
    if (!is_prioritized)
        list_add(r->atoms, read_alternative(r, is_flat ? item : exactly, name, claim));
    return ATOM(r->atoms, struct dra_request, name, list_end(r->atoms, begin), is_prioritized);
}

static bool names_a_request(LIST(struct dra_request) requests, const char *name)
{
    EACH (i, requests)
        if (requests[i]->name == name ||
            list_find(requests[i]->alternatives, name) < list_count(requests[i]->alternatives))
            return true;
    return false;
}

static const struct dra_constraint *read_constraint(struct reader *r, const struct doc *item,
                                                    LIST(struct dra_request) requests,
                                                    struct device_object *claim)
{
    field_expect_only(r, item, "requests matchAttribute distinctAttribute");
    const char *distinct = field_text(r, item, "distinctAttribute");
    struct dra_constraint constraint = {distinct ? distinct
                                                 : value_text(r, doc_get(item, "matchAttribute")),
                                        field_texts(r, item, "requests"), distinct != NULL};
    if (!strchr(constraint.attribute, '/') && !r->unknown_field)
        field_fail(r, item, "a constraint needs an attribute with its domain, such as %s",
                   "gpu.example.com/model");
    limit_length(r, item, "requests", MAX_LIST);
    EACH (i, r->failed ? NULL : constraint.requests)
        if (!names_a_request(requests, constraint.requests[i]))
            field_fail(r, item, "the claim has no request \"%.80s\"", constraint.requests[i]);
    note_feature(claim, DRA_CONSUMABLE_CAPACITY, distinct);
    return ATOM_OF(r->atoms, struct dra_constraint, &constraint);
}

static uint64_t hash_config(struct reader *r, const struct doc *devices)
{
    uint64_t hash = 0;
    EACH_ITEM (item, r, devices, "config")
        hash = hash * 31 + read_parameters_hash(r, field_map(r, item, "opaque"));
    return hash;
}

static void read_devices_wanted(struct reader *r, const struct doc *spec,
                                struct resource_claim *into)
{
    struct device_object *claim = &into->base;
    const struct doc *devices = field_map(r, spec, "devices");
    field_expect_only(r, spec, "devices");
    field_expect_only(r, devices, "requests constraints config");
    limit_length(r, devices, "requests", MAX_LIST);
    limit_length(r, devices, "constraints", MAX_LIST);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, devices, "requests")
        if (!r->failed)
            list_add(r->atoms, read_request(r, item, claim));
    LIST(struct dra_request) requests = list_end(r->atoms, begin);
    EACH (i, requests)
        if (list_find(requests, requests[i]->name) != i)
            field_fail(r, devices, "two requests have the name \"%.80s\"", requests[i]->name);
    EACH_ITEM (item, r, devices, "constraints")
        if (!r->failed)
            list_add(r->atoms, read_constraint(r, item, requests, claim));
    into->spec = ATOM(r->atoms, struct dra_claim_spec, requests, list_end(r->atoms, begin));
    into->config = hash_config(r, devices);
}

/* Returns how many of the conditions that a result lists under `key` its driver reports as true. */
static size_t count_true_conditions(struct reader *r, const struct doc *status,
                                    const struct doc *result, const char *key)
{
    LIST(char) wanted = field_texts(r, result, key);
    size_t count = 0;
    EACH_ITEM (device, r, wanted ? status : NULL, "devices") {
        if (field_text(r, device, "driver") != field_text(r, result, "driver") ||
            field_text(r, device, "pool") != field_text(r, result, "pool") ||
            field_text(r, device, "device") != field_text(r, result, "device"))
            continue;
        EACH_ITEM (condition, r, device, "conditions")
            count += list_has(wanted, field_text(r, condition, "type")) &&
                     text_is(field_view(r, condition, "status"), "True");
        break;
    }
    return count;
}

static enum dra_binding read_binding(struct reader *r, const struct doc *status,
                                     const struct doc *result)
{
    size_t needed = list_count(field_texts(r, result, "bindingConditions"));
    return !needed ? DRA_BINDING_IS_READY
           : count_true_conditions(r, status, result, "bindingFailureConditions")
               ? DRA_BINDING_HAS_FAILED
           : count_true_conditions(r, status, result, "bindingConditions") < needed
               ? DRA_BINDING_WAITS
               : DRA_BINDING_IS_READY;
}

static const struct dra_allocation *read_allocation(struct reader *r, const struct doc *status,
                                                    struct device_object *claim)
{
    const struct doc *doc = field_map(r, status, "allocation");
    if (!doc)
        return NULL;
    struct dra_allocation allocation = {.nodes = read_node_selector(r, doc, "nodeSelector")};
    const struct doc *devices = field_map(r, doc, "devices");
    limit_length(r, devices, "results", MAX_CLAIM_DEVICES);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, r->failed ? NULL : devices, "results") {
        struct dra_result result = {
            .request = value_text(r, doc_get(item, "request")),
            .driver = field_required_text(r, item, "driver"),
            .pool = field_required_text(r, item, "pool"),
            .device = field_required_text(r, item, "device"),
            .consumed = field_quantities(r, item, "consumedCapacity"),
            .has_admin_access = field_bool(r, item, "adminAccess"),
            .is_share = field_view(r, item, "shareID") != NULL,
        };
        note_feature(claim, DRA_CONSUMABLE_CAPACITY, result.is_share);
        enum dra_binding binding = read_binding(r, status, item);
        allocation.binding = binding > allocation.binding ? binding : allocation.binding;
        list_add(r->atoms, ATOM_OF(r->atoms, struct dra_result, &result));
    }
    allocation.results = list_end(r->atoms, begin);
    return ATOM_OF(r->atoms, struct dra_allocation, &allocation);
}

static void read_claim_spec_and_status(struct reader *r, const struct doc *doc, void *into)
{
    struct resource_claim *claim = into;
    const struct object *object = &claim->base.object;
    const struct doc *status = object->proposed ? NULL : field_map(r, doc, "status");
    claim->allocation = read_allocation(r, status, &claim->base);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (user, r, status, "reservedFor") {
        if (text_is(field_view(r, user, "resource"), "pods") && !field_view(r, user, "apiGroup"))
            list_add(r->atoms,
                     kube_key(kube_of(r), object->namespace, value_text(r, doc_get(user, "name"))));
        else
            claim->other_reservations++;
    }
    claim->reserved_pods = list_end(r->atoms, begin);
    read_devices_wanted(r, field_map(r, doc, "spec"), claim);
}

static void read_template_spec(struct reader *r, const struct doc *doc, void *into)
{
    const struct doc *spec = field_map(r, doc, "spec");
    field_expect_only(r, spec, "metadata spec");
    read_devices_wanted(r, field_map(r, spec, "spec"), into);
}

/* A dumped object that cannot be read is kept, so that it clouds only the answers about devices. */
void read_device_object(struct reader *r, const struct doc *doc, void *into)
{
    static object_reader *const readers[KIND_COUNT] = {
        [KIND_DEVICE_CLASS] = read_class_spec,
        [KIND_RESOURCE_SLICE] = read_slice_spec,
        [KIND_RESOURCE_CLAIM] = read_claim_spec_and_status,
        [KIND_RESOURCE_CLAIM_TEMPLATE] = read_template_spec,
        [KIND_DEVICE_TAINT_RULE] = read_rule_spec,
    };
    struct device_object *object = into;
    stow_error err = {0};
    struct reader own = {
        r->target,           r->atoms,         r->file, object->object.proposed ? r->err : &err,
        .failed = r->failed, .is_strict = true};
    object->features = DRA_CORE;
    if (object->object.proposed)
        object->api_version = field_text(r, doc, "apiVersion");
    readers[object->object.kind](&own, doc, into);
    object->unmodelled = own.unknown_field;
    if (object->object.proposed)
        r->failed |= own.failed;
    else if (own.failed)
        object->unmodelled = atom_format(r->atoms, "cannot be read: %s", err.message);
    object->object.is_unreadable = own.failed;
    kube_of(r)->version.seen_gates |= object->object.proposed ? 0 : (uint32_t)object->features;
}

/* Fails where the API server would refuse a pod's claims. */
static void validate_pod_claims(struct reader *r, const struct doc *spec,
                                LIST(struct pod_claim) entries)
{
    EACH (i, entries) {
        if (entries[i]->claim && entries[i]->template)
            field_fail(r, doc_get(spec, "resourceClaims"),
                       "the resource claim \"%.80s\" has both a resourceClaimName and a "
                       "resourceClaimTemplateName",
                       entries[i]->name);
        if (list_find(entries, entries[i]->name) != i)
            field_fail(r, doc_get(spec, "resourceClaims"),
                       "two resource claims have the name \"%.80s\"", entries[i]->name);
    }
    static const char *const lists[] = {"initContainers", "containers"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        EACH_ITEM (container, r, spec, lists[i]) {
            EACH_ITEM (use, r, field_map(r, container, "resources"), "claims") {
                const char *name = field_required_text(r, use, "name");
                if (name && list_find(entries, name) == list_count(entries))
                    field_fail(r, use, "the pod's resourceClaims have no entry \"%.80s\"", name);
            }
        }
    }
}

LIST(struct pod_claim) read_pod_claims(struct reader *r, const struct doc *spec)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, spec, "resourceClaims") {
        field_expect_only(r, item, "name resourceClaimName resourceClaimTemplateName");
        list_add(r->atoms, ATOM(r->atoms, struct pod_claim, value_text(r, doc_get(item, "name")),
                                field_text(r, item, "resourceClaimName"),
                                field_text(r, item, "resourceClaimTemplateName")));
    }
    LIST(struct pod_claim) entries = list_end(r->atoms, begin);
    bool is_proposed = r->is_strict && !r->allows_unknown_values;
    if (is_proposed && !r->failed)
        validate_pod_claims(r, spec, entries);
    return entries;
}

label_list read_generated_claims(struct reader *r, const struct doc *status)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, status, "resourceClaimStatuses")
        list_add(r->atoms, label_make(r->atoms, value_text(r, doc_get(item, "name")),
                                      value_text(r, doc_get(item, "resourceClaimName"))));
    const char *extended =
        field_text(r, field_map(r, status, "extendedResourceClaimStatus"), "resourceClaimName");
    if (extended)
        list_add(r->atoms,
                 label_make(r->atoms, atom_private(r->atoms, KEY_EXTENDED_CLAIM), extended));
    return list_end(r->atoms, begin);
}
