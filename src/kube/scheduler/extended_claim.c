/* Implements extended_claim.h, with kube-scheduler's names for requests. */
#include "kube/scheduler/extended_claim.h"

#include "kube/informer/live_device_fields.h"
#include "kube/objects/device_lookups.h"
#include "kube/translate/build.h"
#include "sched/plugins/device_claims.h"

static size_t rank_among_requests(const struct container *container, const char *resource)
{
    size_t rank = 0;
    EACH (i, container->requests)
        rank += strcmp(container->requests[i]->name, resource) < 0;
    return rank;
}

/* From 1.35 on, an init container uses the devices of the containers that start after it has ended,
 * and gets a request only for the rest. So the containers are taken from last to first. */
static void add_requests(struct kube *kube, const struct pod *pod, const char *resource,
                         const char *class_name)
{
    LIST(struct container) containers = pod->spec->containers;
    VEC(struct extended_request) made = {0};
    for (size_t c = list_count(containers); c--;) {
        const struct container *container = containers[c];
        LIST(char) user = list_of_one(kube->atoms, container->name);
        int64_t count =
            (int64_t)(quantity_millis(quantities_find(container->requests, resource)) / 1000);
        bool reuses = container->role == INIT_CONTAINER && kube_is_at_least(kube, 35);
        for (size_t i = made.count; reuses && count > 0 && i--;) {
            made.at[i].containers = list_join(kube->atoms, user, made.at[i].containers);
            count -= made.at[i].count;
        }
        if (count > 0)
            must_push(&made, (struct extended_request){
                                 atom_format(kube->atoms, "container-%zu-request-%zu", c,
                                             rank_among_requests(container, resource)),
                                 resource, class_name, user, count});
    }
    EACH_IN (i, &made)
        list_add(kube->atoms, ATOM_OF(kube->atoms, struct extended_request, &made.at[i]));
    vec_free(&made);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct extended_request *const *)a)->name,
                  (*(const struct extended_request *const *)b)->name);
}

static const struct device_needs *needs_of(const struct pod *pod)
{
    return spec_clause(pod->engine.translation->spec, CLAUSE_DEVICES);
}

LIST(struct extended_request) extended_requests_of(struct kube *kube, const struct pod *pod)
{
    const struct amount *served = needs_of(pod) ? needs_of(pod)->node_resources : NULL;
    size_t begin = list_begin(kube->atoms);
    EACH_AMOUNT (i, served) {
        const struct resource *resource = kube->cluster->resources.at[served[i].resource];
        const struct device_class *class = device_class_serving(kube, resource->name);
        if (class && !resource->capacity[pod_node_id(kube, pod)])
            add_requests(kube, pod, resource->name, class->base.object.key);
    }
    return list_end_sorted(kube->atoms, begin, by_name);
}

bool extended_claim_matches(const struct resource_claim *claim,
                            LIST(struct extended_request) requests)
{
    LIST(struct dra_request) stored = claim->spec ? claim->spec->requests : NULL;
    if (list_count(stored) != list_count(requests))
        return false;
    EACH (i, stored) {
        const struct dra_alternative *only = stored[i]->alternatives[0];
        if (only->name != requests[i]->name || only->class_name != requests[i]->class_name ||
            only->count != requests[i]->count)
            return false;
    }
    return true;
}

/* Adds the devices of request `index` to the open list. Returns whether there were enough. */
static bool deal_to(struct atoms *atoms, LIST(struct extended_request) requests, size_t index,
                    const struct device_claim *asked, LIST(struct allocated_device) granted)
{
    int64_t to_skip = 0, to_take = requests[index]->count;
    for (size_t i = 0; i < index; i++)
        to_skip += requests[i]->resource == requests[index]->resource ? requests[i]->count : 0;
    EACH (i, granted) {
        struct allocated_device device = *granted[i];
        if (asked->requests[device.request]->unless_node_has != requests[index]->resource ||
            to_skip-- > 0 || to_take-- <= 0)
            continue;
        device.request = (int64_t)index;
        list_add(atoms, ATOM_OF(atoms, struct allocated_device, &device));
    }
    return to_take <= 0;
}

const struct device_allocation *extended_claim_deal(struct kube *kube, const struct pod *pod,
                                                    LIST(struct extended_request) requests,
                                                    const struct device_allocation *granted)
{
    const struct device_claim *asked = needs_of(pod)->claims[granted->claim_index];
    struct device_allocation dealt = *granted;
    bool has_enough = true;
    size_t begin = list_begin(kube->atoms);
    EACH (i, requests)
        has_enough &= deal_to(kube->atoms, requests, i, asked, granted->devices);
    dealt.devices = list_end(kube->atoms, begin);
    return has_enough ? ATOM_OF(kube->atoms, struct device_allocation, &dealt) : NULL;
}

static void write_request(json_writer *json, const struct extended_request *request, bool is_flat)
{
    json_open_map(json, NULL);
    json_text(json, "name", request->name);
    if (!is_flat)
        json_open_map(json, "exactly");
    json_text(json, "deviceClassName", request->class_name);
    json_text(json, "allocationMode", "ExactCount");
    json_integer(json, "count", request->count);
    if (!is_flat)
        json_close_map(json);
    json_close_map(json);
}

void extended_claim_write(json_writer *json, const struct pod *pod,
                          LIST(struct extended_request) requests, const char *api_version)
{
    json_open_map(json, "annotations");
    json_text(json, "resource.kubernetes.io/extended-resource-claim", "true");
    json_close_map(json);
    json_texts(json, "finalizers", &(const char *){CLAIM_FINALIZER}, 1);
    json_open_list(json, "ownerReferences");
    json_open_map(json, NULL);
    json_text(json, "apiVersion", "v1");
    json_text(json, "kind", "Pod");
    json_text(json, "name", object_name(&pod->object));
    json_text(json, "uid", pod->object.uid);
    json_bool(json, "controller", true);
    json_bool(json, "blockOwnerDeletion", true);
    json_close_map(json);
    json_close_list(json);
    json_close_map(json);
    json_open_map(json, "spec");
    json_open_map(json, "devices");
    json_open_list(json, "requests");
    EACH (i, requests)
        write_request(json, requests[i], text_ends(api_version, "beta1"));
    json_close_list(json);
    json_close_map(json);
    json_close_map(json);
}

void extended_claim_write_status(json_writer *json, const char *claim_name,
                                 LIST(struct extended_request) requests)
{
    if (!claim_name) {
        json_text(json, "extendedResourceClaimStatus", NULL);
        return;
    }
    json_open_map(json, "extendedResourceClaimStatus");
    json_text(json, "resourceClaimName", claim_name);
    json_open_list(json, "requestMappings");
    EACH (r, requests) {
        EACH (i, requests[r]->containers) {
            json_open_map(json, NULL);
            json_text(json, "containerName", requests[r]->containers[i]);
            json_text(json, "resourceName", requests[r]->resource);
            json_text(json, "requestName", requests[r]->name);
            json_close_map(json);
        }
    }
    json_close_list(json);
    json_close_map(json);
}
