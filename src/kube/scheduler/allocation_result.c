/* Implements allocation_result.h. */
#include "kube/scheduler/allocation_result.h"

#include "base/util/timestamp.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/translate.h"

#include <inttypes.h>
#include <sys/random.h>

/* Returns NULL if the claim has no such request. */
static const struct dra_alternative *alternative_of(const struct resource_claim *claim,
                                                    const struct allocated_device *device)
{
    LIST(struct dra_request) requests = claim->spec->requests;
    LIST(struct dra_alternative) options = (size_t)device->request < list_count(requests)
                                               ? requests[device->request]->alternatives
                                               : NULL;
    return (size_t)device->option < list_count(options) ? options[device->option] : NULL;
}

static const struct dra_device *source_of(struct kube *kube, const struct device_id *id)
{
    const struct placed_pool *placed = device_pool_of(kube, id);
    size_t position = device_pool_find(placed, id);
    return position == SIZE_MAX ? NULL : placed->sources[position];
}

bool allocation_result_is_writable(struct kube *kube, const struct resource_claim *claim,
                                   const struct device_allocation *devices)
{
    EACH (i, devices->devices) {
        const struct dra_alternative *chosen = alternative_of(claim, devices->devices[i]);
        if (!chosen || !store_get(&kube->store, KIND_DEVICE_CLASS, chosen->class_name) ||
            !source_of(kube, devices->devices[i]->id))
            return false;
    }
    return true;
}

static void write_literals(json_writer *json, const char *key, LIST(char) items)
{
    if (!items)
        return;
    json_open_list(json, key);
    EACH (i, items)
        json_literal(json, NULL, items[i]);
    json_close_list(json);
}

static void write_texts(json_writer *json, const char *key, LIST(char) texts)
{
    if (texts)
        json_texts(json, key, texts, list_count(texts));
}

static void write_share_id(json_writer *json)
{
    struct {
        uint32_t first;
        uint16_t middle[4];
        uint32_t last;
    } bits;
    if (getentropy(&bits, sizeof bits))
        abort();
    char uuid[40];
    (void)snprintf(uuid, sizeof uuid, "%08" PRIx32 "-%04x-4%03x-%04x-%04x%08" PRIx32, bits.first,
                   bits.middle[0], bits.middle[1] & 0xFFFU, (bits.middle[2] & 0x3FFFU) | 0x8000U,
                   bits.middle[3], bits.last);
    json_text(json, "shareID", uuid);
}

/* The server shortens each quantity, but keeps it binary or decimal. */
static void write_consumed(json_writer *json, const struct dra_device *source,
                           LIST(struct device_amount) consumed)
{
    const int64_t kibi = INT64_C(1024) * 1000;
    json_open_map(json, "consumedCapacity");
    EACH (i, consumed) {
        size_t position = list_find(source->capacities, consumed[i]->name);
        bool is_binary = position < list_count(source->capacities) &&
                         text_ends(source->capacities[position]->text, "i") &&
                         consumed[i]->value % kibi == 0;
        char amount[32];
        (void)snprintf(amount, sizeof amount, "%" PRId64 "%s",
                       consumed[i]->value / (is_binary ? kibi : 1), is_binary ? "Ki" : "m");
        json_text(json, consumed[i]->name, amount);
    }
    json_close_map(json);
}

static void write_result(json_writer *json, struct kube *kube, const struct resource_claim *claim,
                         const struct allocated_device *device)
{
    const struct device_id *id = device->id;
    const struct dra_device *source = source_of(kube, id);
    const char *request = alternative_of(claim, device)->name;
    LIST(struct dra_tolerations) tolerations = claim->base.live->tolerations;
    json_open_map(json, NULL);
    json_text(json, "request", request);
    json_text(json, "driver", id->driver);
    json_text(json, "pool", id->pool);
    json_text(json, "device", id->name);
    if (device->access == ACCESS_ADMIN)
        json_bool(json, "adminAccess", true);
    EACH (i, tolerations)
        if (tolerations[i]->request == request)
            write_literals(json, "tolerations", tolerations[i]->items);
    if (kube_gate(kube, GATE_DRA_BINDING_CONDITIONS)) {
        write_texts(json, "bindingConditions", source->binding_conditions);
        write_texts(json, "bindingFailureConditions", source->binding_failure_conditions);
    }
    if (source->allows_multiple_allocations && kube_gate(kube, GATE_DRA_CONSUMABLE_CAPACITY)) {
        write_share_id(json);
        write_consumed(json, source, device->consumed);
    }
    json_close_map(json);
}

static void write_config(json_writer *json, const char *source, LIST(char) requests,
                         const struct dra_config *config)
{
    json_open_map(json, NULL);
    json_text(json, "source", source);
    write_texts(json, "requests", requests);
    if (config->opaque)
        json_literal(json, "opaque", config->opaque);
    json_close_map(json);
}

/* Writes each class's configuration once, for all the requests that it serves. */
static void write_class_configs(json_writer *json, struct kube *kube,
                                LIST(struct dra_alternative) chosen)
{
    EACH (i, chosen) {
        const char *name = chosen[i]->class_name;
        const struct device_class *class = store_get(&kube->store, KIND_DEVICE_CLASS, name);
        size_t begin = list_begin(kube->atoms);
        EACH (j, chosen)
            if (chosen[j]->class_name == name)
                list_add(kube->atoms, chosen[j]->name);
        LIST(char) requests = list_end(kube->atoms, begin);
        EACH (c, requests[0] == chosen[i]->name ? class->base.live->configs : NULL)
            write_config(json, "FromClass", requests, class->base.live->configs[c]);
    }
}

static bool config_applies(const struct dra_config *config, const struct resource_claim *claim,
                           LIST(struct dra_alternative) chosen)
{
    EACH (i, claim->spec->requests)
        if (list_has(config->requests, claim->spec->requests[i]->name))
            return true;
    EACH (i, chosen)
        if (list_has(config->requests, chosen[i]->name))
            return true;
    return !config->requests;
}

static void write_configs(json_writer *json, struct kube *kube, const struct resource_claim *claim,
                          LIST(struct allocated_device) devices)
{
    size_t begin = list_begin(kube->atoms);
    EACH (i, devices)
        list_add_once(kube->atoms, begin, alternative_of(claim, devices[i]));
    LIST(struct dra_alternative) chosen = list_end(kube->atoms, begin);
    LIST(struct dra_config) own = claim->base.live->configs;
    json_open_list(json, "config");
    write_class_configs(json, kube, chosen);
    EACH (i, own)
        if (config_applies(own[i], claim, chosen))
            write_config(json, "FromClaim", own[i]->requests, own[i]);
    json_close_list(json);
}

/* Returns the selector of the nodes that reach a device, or NULL if it has none. */
static const struct dra_node_term *node_term_of(struct kube *kube, const struct device_id *id)
{
    const struct placed_pool *placed = device_pool_of(kube, id);
    LIST(char) keys = map_get(&kube->translate->devices.slices_by_pool, placed->pool->name);
    const struct resource_slice *newest = NULL;
    EACH (i, keys) {
        const struct resource_slice *slice = store_get(&kube->store, KIND_RESOURCE_SLICE, keys[i]);
        if (list_find(slice->devices, id->name) < list_count(slice->devices) &&
            (!newest || slice->generation > newest->generation))
            newest = slice;
    }
    LIST(struct dra_node_term) terms = newest ? newest->base.live->node_terms : NULL;
    size_t position = list_find(terms, id->name);
    return position < list_count(terms) ? terms[position] : NULL;
}

static LIST(char) join_distinct(struct atoms *atoms, LIST(char) first, LIST(char) second)
{
    size_t begin = list_begin(atoms);
    list_add_all(atoms, first);
    EACH (i, second)
        list_add_once(atoms, begin, second[i]);
    return list_end(atoms, begin);
}

static void write_only_node(json_writer *json, const char *node)
{
    json_open_list(json, "matchFields");
    json_open_map(json, NULL);
    json_text(json, "key", "metadata.name");
    json_text(json, "operator", "In");
    json_texts(json, "values", &node, 1);
    json_close_map(json);
    json_close_list(json);
}

static void write_node_selector(json_writer *json, struct kube *kube,
                                LIST(struct allocated_device) devices, const char *node)
{
    struct dra_node_term all = {0};
    bool is_tied = false;
    EACH (i, devices) {
        const struct dra_device *source = source_of(kube, devices[i]->id);
        is_tied |=
            source->node || (source->binds_to_node && kube_gate(kube, GATE_DRA_BINDING_CONDITIONS));
        const struct dra_node_term *term = is_tied ? NULL : node_term_of(kube, devices[i]->id);
        if (!term)
            continue;
        all.expressions = join_distinct(kube->atoms, all.expressions, term->expressions);
        all.fields = join_distinct(kube->atoms, all.fields, term->fields);
    }
    if (!is_tied && !all.expressions && !all.fields)
        return;
    json_open_map(json, "nodeSelector");
    json_open_list(json, "nodeSelectorTerms");
    json_open_map(json, NULL);
    if (is_tied) {
        write_only_node(json, node);
    } else {
        write_literals(json, "matchExpressions", all.expressions);
        write_literals(json, "matchFields", all.fields);
    }
    json_close_map(json);
    json_close_list(json);
    json_close_map(json);
}

void allocation_result_write(json_writer *json, struct kube *kube,
                             const struct resource_claim *claim,
                             const struct device_allocation *devices, const char *node)
{
    json_open_map(json, "allocation");
    json_open_map(json, "devices");
    json_open_list(json, "results");
    EACH (i, devices->devices)
        write_result(json, kube, claim, devices->devices[i]);
    json_close_list(json);
    write_configs(json, kube, claim, devices->devices);
    json_close_map(json);
    write_node_selector(json, kube, devices->devices, node);
    if (kube_gate(kube, GATE_DRA_BINDING_CONDITIONS))
        json_text(json, "allocationTimestamp", time_format(time_micros()).text);
    json_close_map(json);
}
