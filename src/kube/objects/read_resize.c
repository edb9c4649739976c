/* Reads what a running pod holds beyond its spec: during an in-place resize, and through claims.
 * The rules are those of PodRequests in upstream's component-helpers. */
#include "kube/objects/read.h"

static bool is_infeasible(struct reader *r, const struct doc *status)
{
    const struct doc *pending =
        field_find_item(r, status, "conditions", "type", "PodResizePending");
    return text_is(field_view(r, pending, "reason"), "Infeasible");
}

static const struct doc *status_of(struct reader *r, const struct container *container,
                                   const struct doc *status)
{
    const char *list =
        container->role == APP_CONTAINER ? "containerStatuses" : "initContainerStatuses";
    return field_find_item(r, status, list, "name", container->name);
}

/* Returns the greater of the old and the new size. `own` is the status of what has `stated`, which
 * is a container or the pod. */
static quantities with_resize(struct reader *r, quantities stated, const struct doc *own,
                              const struct doc *status)
{
    const struct doc *actual = field_map(r, own, "resources");
    if (!actual)
        return stated;
    quantities held =
        quantities_merge(r->atoms, field_quantities(r, actual, "requests"),
                         field_quantities(r, own, "allocatedResources"), KEEP_GREATER);
    return held == stated || is_infeasible(r, status)
               ? held
               : quantities_merge(r->atoms, stated, held, KEEP_GREATER);
}

quantities read_resized_requests(struct reader *r, const struct container *container,
                                 const struct doc *status)
{
    return container->role == INIT_CONTAINER
               ? container->requests
               : with_resize(r, container->requests, status_of(r, container, status), status);
}

enum size_stage {
    STATED,
    ALLOCATED,
    ACTUATED
};

static quantities total_at(struct reader *r, const struct doc *doc, const struct doc *status,
                           LIST(struct container) containers, enum size_stage stage)
{
    static const char *const lists[] = {"initContainers", "containers"};
    bool keeps_stated = !is_infeasible(r, status);
    size_t begin = list_begin(r->atoms), count = 0;
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        EACH_ITEM (item, r, doc, lists[l]) {
            struct container sized = *containers[count++];
            const struct doc *own = stage == STATED ? NULL : status_of(r, &sized, status);
            const struct doc *resources = field_map(r, item, "resources");
            sized.requests = stage == ACTUATED
                                 ? field_quantities(r, field_map(r, own, "resources"), "requests")
                                 : NULL;
            if (!sized.requests)
                sized.requests = field_quantities(r, own, "allocatedResources");
            if (!sized.requests && keeps_stated)
                sized.requests = quantities_merge(
                    r->atoms, field_quantities(r, resources, "requests"), sized.limits, KEEP_FIRST);
            list_add(r->atoms, container_make(r->atoms, &sized));
        }
    }
    return containers_total(r->atoms, list_end(r->atoms, begin), false, NULL);
}

/* Returns whether the rules of the versions may differ for the pod. Those of one container do not.
 */
static bool rules_may_differ(struct reader *r, const struct doc *status,
                             const struct pod_spec *spec)
{
    return field_map(r, status, "resources") ||
           (list_count(spec->containers) > 1 &&
            field_first(r, status, "containerStatuses", DOC_LIST)) ||
           field_first(r, status, "initContainerStatuses", DOC_LIST);
}

/* From 1.37 a pod holds the greatest of three totals, and not the total of its containers' greatest
 * sizes. Returns NULL if that is the same. */
static quantities greatest_total(struct reader *r, const struct doc *doc, const struct doc *status,
                                 const struct pod_spec *spec)
{
    quantities allocated = field_quantities(r, status, "allocatedResources");
    quantities actuated = field_quantities(r, field_map(r, status, "resources"), "requests");
    if (!allocated || !actuated) {
        allocated = total_at(r, doc, status, spec->containers, ALLOCATED);
        actuated = total_at(r, doc, status, spec->containers, ACTUATED);
    }
    quantities total = quantities_merge(r->atoms, allocated, actuated, KEEP_GREATER);
    total = quantities_merge(r->atoms, total_at(r, doc, status, spec->containers, STATED), total,
                             KEEP_GREATER);
    return total == containers_total(r->atoms, spec->containers, false, NULL) ? NULL : total;
}

static quantities with_amount(struct reader *r, quantities sum, const struct doc *item,
                              millis value)
{
    const struct quantity *one =
        quantity_make(r->atoms, value_text(r, doc_get(item, "name")), value);
    return quantities_merge(r->atoms, sum, list_of_one(r->atoms, one), ADD_UP);
}

/* Returns what the pod's device claims take of its node's own resources. 1.36 has `resources`, and
 * 1.37 the other two fields. */
static quantities claimed_resources(struct reader *r, const struct doc *status)
{
    quantities sum = NULL;
    EACH_ITEM (claim, r, status, "nodeAllocatableResourceClaimStatuses") {
        millis containers = (millis)list_count(field_texts(r, claim, "containers"));
        sum = quantities_merge(r->atoms, sum, field_quantities(r, claim, "resources"), ADD_UP);
        EACH_ITEM (item, r, claim, "mapping")
            sum = with_amount(r, sum, item, value_quantity(r, doc_get(item, "quantity")));
        EACH_ITEM (item, r, claim, "overhead")
            sum = with_amount(r, sum, item,
                              value_quantity(r, doc_get(item, "perPod")) +
                                  containers * value_quantity(r, doc_get(item, "perContainer")));
    }
    return sum;
}

void read_held_resources(struct reader *r, const struct doc *doc, const struct doc *status,
                         struct pod_spec *spec)
{
    if (!r->failed && rules_may_differ(r, status, spec))
        spec->resized_total = greatest_total(r, doc, status, spec);
    quantities held = spec->requests ? with_resize(r, spec->requests, status, status) : NULL;
    size_t begin = list_begin(r->atoms);
    EACH (i, held)
        if (quantities_find(spec->requests, held[i]->name))
            list_add(r->atoms, held[i]);
    spec->requests = list_end(r->atoms, begin);

    /* Like overhead, claims add to the containers' total. Pod-level requests include them. */
    quantities claimed = claimed_resources(r, status);
    EACH (i, claimed)
        if (!quantities_find(spec->requests, claimed[i]->name))
            list_add(r->atoms, claimed[i]);
    spec->overhead = quantities_merge(r->atoms, spec->overhead, list_end(r->atoms, begin), ADD_UP);
}
