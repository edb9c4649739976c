/* Implements device_doubts.h. */
#include "kube/whatif/device_doubts.h"

#include "kube/objects/device_lookups.h"
#include "kube/objects/kinds.h"
#include "kube/translate/device_messages.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/device_selectors.h"
#include "kube/translate/tasks.h"
#include "kube/whatif/deallocation.h"
#include "sched/engine/diagnosis.h"

static const struct device_needs *needs_of(const struct pod *pod)
{
    const struct spec *spec = pod->engine.translation->spec;
    return spec_has_resource_claims(spec) ? spec_clause(spec, CLAUSE_DEVICES) : NULL;
}

static struct device_doubt unlisted(struct kube *kube, enum kind kind, const char *what)
{
    if (notes_is_accepted(&kube->notes, ASSUME_UNLISTED)) {
        ASSUME(kube, "the dump holds no %s objects, so the cluster is assumed to have none",
               kind_info(kind)->name);
        return (struct device_doubt){0};
    }
    return (struct device_doubt){
        atom_format(kube->atoms, "%s, and the dump holds no %s objects at all; %s", what,
                    kind_info(kind)->name, kube_how_to_list(kube, kind)),
        ASSUME_UNLISTED};
}

/* In a real cluster with the gate on, a class may serve a resource that no node lists. */
static struct device_doubt doubt_unlisted_classes(struct kube *kube, const struct pod *pod)
{
    const struct amount *requests = pod->engine.translation->spec->requests;
    if (store_was_listed(&kube->store, KIND_DEVICE_CLASS) ||
        kube->version.source == VERSION_IS_UNKNOWN ||
        !kube_gate(kube, GATE_DRA_EXTENDED_RESOURCE) ||
        pod->engine.translation->profile->claims != CLAIMS_AS_IN_KUBERNETES)
        return (struct device_doubt){0};
    EACH_AMOUNT (i, requests) {
        const struct resource *resource = kube->cluster->resources.at[requests[i].resource];
        if (!resource->total_capacity && strchr(resource->name, '/'))
            return unlisted(kube, KIND_DEVICE_CLASS,
                            atom_format(kube->atoms,
                                        "needs %s, which no node lists but a class may serve",
                                        resource->name));
    }
    return (struct device_doubt){0};
}

static struct device_doubt doubt_refusals(struct kube *kube, const struct pod *pod,
                                          const struct task_class *class, const uint32_t *refusals)
{
    struct device_failure failure =
        device_first_failure(kube, class, pod, refusals, REASON_DEVICES_UNDECIDED);
    if (failure.cause != DEVICE_CAUSE_NONE)
        return (struct device_doubt){device_undecided_reason(kube, pod, &failure)};
    if (!device_filter_that_refused(class, refusals, REASON_DEVICES))
        return (struct device_doubt){0};
    if (!store_was_listed(&kube->store, KIND_RESOURCE_SLICE))
        return unlisted(kube, KIND_RESOURCE_SLICE, "needs devices");
    if (kube->translate->devices.unknowns.count)
        EACH_OBJECT (struct device_object, slice, &kube->store, KIND_RESOURCE_SLICE)
            if (slice->object.is_unreadable)
                return (struct device_doubt){atom_format(kube->atoms, "needs devices, and %s %s",
                                                         kube_describe(kube, &slice->object),
                                                         slice->unmodelled)};
    return (struct device_doubt){0};
}

static struct device_doubt doubt_no(struct kube *kube, const struct pod *pod)
{
    struct task_class *class;
    must_succeed(task_class_of(kube->cluster, pod->engine.task, &class));
    uint32_t *refusals = must_array(class->filter_count, uint32_t);
    must_succeed(diagnose_nodes(kube->cluster, class, pod->engine.task, refusals, NULL));
    struct device_doubt doubt = doubt_refusals(kube, pod, class, refusals);
    free(refusals);
    const char *claim = doubt.reason ? NULL : deallocation_that_helps(kube, pod);
    if (claim)
        doubt.reason = atom_format(kube->atoms,
                                   "may fit once the scheduler has deallocated the ResourceClaim "
                                   "%s, which no other pod uses",
                                   claim);
    return doubt;
}

/* A selector that fails on any device that the scheduler looks at ends the attempt on all nodes. */
static const char *find_unsupported_selector(const struct device_claim *claim)
{
    EACH (r, claim->requests) {
        EACH (o, claim->requests[r]->options) {
            LIST(struct device_selector) tests = claim->requests[r]->options[o]->selectors;
            EACH (i, tests)
                if (device_selector_why_unsupported(tests[i]))
                    return device_selector_why_unsupported(tests[i]);
        }
    }
    return NULL;
}

static struct device_doubt doubt_yes(struct kube *kube, const struct device_needs *needs)
{
    EACH (i, needs->claims) {
        const char *cause = find_unsupported_selector(needs->claims[i]);
        if (cause)
            return (struct device_doubt){atom_format(
                kube->atoms, "has a selector that stowplan cannot evaluate for every device: %s",
                cause)};
    }
    if (store_was_refused(&kube->store, KIND_RESOURCE_CLAIM))
        return unlisted(kube, KIND_RESOURCE_CLAIM, "needs devices that may be in use");
    if (store_was_refused(&kube->store, KIND_DEVICE_TAINT_RULE))
        return unlisted(kube, KIND_DEVICE_TAINT_RULE, "needs devices that may be tainted");
    return (struct device_doubt){0};
}

struct device_doubt device_doubt_of(struct kube *kube, const struct pod *pod, bool fits)
{
    const struct device_needs *needs = needs_of(pod);
    if (fits)
        return needs ? doubt_yes(kube, needs) : (struct device_doubt){0};
    struct device_doubt doubt = doubt_unlisted_classes(kube, pod);
    return !doubt.reason && needs && pod->engine.task != NO_TASK && kube->cluster->node_count
               ? doubt_no(kube, pod)
               : doubt;
}

static void note_binding_conditions(struct kube *kube, const struct device_allocation *allocation)
{
    EACH (i, allocation ? allocation->devices : NULL) {
        const struct device_id *id = allocation->devices[i]->id;
        const struct placed_pool *placed = device_pool_of(kube, id);
        size_t position = device_pool_find(placed, id);
        if (position != SIZE_MAX && placed->pool->devices[position]->is_tried_last)
            ASSUME(kube, "the driver %s is assumed to meet the binding conditions of its devices",
                   id->driver);
    }
}

void device_doubts_note_assumptions(struct kube *kube, const struct pod *pod)
{
    if (needs_of(pod) && !store_was_listed(&kube->store, KIND_RESOURCE_CLAIM) &&
        !kube->translate->devices.unknowns.count)
        ASSUME(kube, "the dump holds no ResourceClaims, so every device is assumed to be free");
}

void device_doubts_note_totals(struct kube *kube)
{
    const struct map_slot *unknown = device_first_unknown(kube);
    if (unknown && store_was_listed(&kube->store, KIND_RESOURCE_SLICE))
        kube_doubt_unassumable(kube, map_key_pointer(unknown), unknown->constant);
}

void device_doubts_note_grants(struct kube *kube, const struct pod *pod)
{
    LIST(struct grant) grants = task_grants(kube->cluster, pod->engine.task);
    EACH (i, grants)
        note_binding_conditions(kube, grants[i]->devices);
}
