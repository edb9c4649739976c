/* The errors are worded as in upstream's structured allocator. */
#include "kube/translate/device_messages.h"

#include "kube/translate/device_pools.h"
#include "kube/translate/device_selectors.h"
#include "kube/translate/nodes.h"
#include "kube/translate/pod_claims.h"
#include "kube/translate/translate.h"
#include "sched/engine/device_grants.h"
#include "sched/engine/diagnosis.h"

#include <inttypes.h>

const struct filter *device_filter_that_refused(const struct task_class *class,
                                                const uint32_t *refusals, enum reason reason)
{
    for (size_t i = 0; i < class->filter_count; i++)
        if (refusals[i] && class->filters[i].reason == reason)
            return &class->filters[i];
    return NULL;
}

struct device_failure device_first_failure(struct kube *kube, const struct task_class *class,
                                           const struct pod *pod, const uint32_t *refusals,
                                           enum reason reason)
{
    struct cluster *cluster = kube->cluster;
    struct device_failure failure = {DEVICE_CAUSE_NONE};
    const struct filter *filter = device_filter_that_refused(class, refusals, reason);
    if (!filter)
        return failure;
    size_t f = (size_t)(filter - class->filters);
    uint32_t *here = must_array(class->filter_count, uint32_t);
    for (node_id node = 0; !here[f] && node < cluster_slot_count(cluster); node++) {
        if (cluster->nodes[node].def)
            must_succeed(diagnose_node(cluster, class, pod->engine.task, node, here, NULL));
        if (here[f])
            failure = device_failure_on(cluster, filter, node);
    }
    free(here);
    return failure;
}

static const struct claim_request *request_of(const struct pod *pod,
                                              const struct device_failure *failure)
{
    const struct device_needs *needs = spec_clause(pod->engine.translation->spec, CLAUSE_DEVICES);
    return needs->claims[failure->claim]->requests[failure->request];
}

static const struct device_selector *selector_of(const struct pod *pod,
                                                 const struct device_failure *failure)
{
    return request_of(pod, failure)->options[failure->option]->selectors[failure->selector];
}

static const struct dra_alternative *alternative_of(struct kube *kube, const struct pod *pod,
                                                    const struct device_failure *failure)
{
    return pod_claim_alternative(kube, pod, failure->claim, failure->request, failure->option);
}

/* Returns "class C: selector #0", or "claim NS/N: selector #0". */
static const char *describe_selector(struct kube *kube, const struct pod *pod,
                                     const struct device_failure *failure)
{
    const struct dra_alternative *alternative = alternative_of(kube, pod, failure);
    const char *resource = request_of(pod, failure)->unless_node_has;
    const struct device_class *class =
        resource      ? device_class_serving(kube, resource)
        : alternative ? store_get(&kube->store, KIND_DEVICE_CLASS, alternative->class_name)
                      : NULL;
    size_t of_class = class ? list_count(class->selectors) : 0;
    return class && failure->selector < of_class
               ? atom_format(kube->atoms, "class %s: selector #%zu", class->base.object.key,
                             failure->selector)
               : atom_format(kube->atoms, "claim %s: selector #%zu",
                             pod_claim_key(kube, pod, failure->claim),
                             failure->selector - of_class);
}

static const char *describe_request(struct kube *kube, const struct pod *pod,
                                    const struct device_failure *failure)
{
    const struct dra_alternative *alternative = alternative_of(kube, pod, failure);
    return atom_format(kube->atoms, "claim %s, request %s",
                       pod_claim_key(kube, pod, failure->claim),
                       alternative ? alternative->name : "for extended resources");
}

static const char *describe_pool_error(struct kube *kube, const struct pod *pod,
                                       const struct device_failure *failure)
{
    const char *pool = failure->pool->name;
    if (request_of(pod, failure)->options[failure->option]->count != ALL_DEVICES)
        return atom_format(kube->atoms,
                           "pool %s is invalid: it repeats a name, or lacks a counter that a "
                           "device consumes",
                           strchr(pool, '/') + 1);
    return atom_format(kube->atoms,
                       "%s: asks for all devices, but resource pool %s is currently %s",
                       describe_request(kube, pod, failure), pool,
                       failure->pool->state == POOL_INVALID ? "invalid" : "being updated");
}

static const char *describe_error(struct kube *kube, const struct pod *pod,
                                  const struct device_failure *failure)
{
    const struct device_id *id;
    switch (failure->cause) {
    case DEVICE_SELECTOR_ERROR:
        return atom_format(
            kube->atoms, "%s: CEL runtime error: %s", describe_selector(kube, pod, failure),
            device_selector_explain(selector_of(pod, failure), failure->device->description));
    case DEVICE_POOL_NOT_READY:
        return describe_pool_error(kube, pod, failure);
    case DEVICE_ALL_BREAKS_CONSTRAINT:
        id = failure->device->id;
        return atom_format(
            kube->atoms,
            "%s: cannot add device %s/%s/%s because a claim constraint would not be satisfied",
            describe_request(kube, pod, failure), id->driver, id->pool, id->name);
    default:
        return atom_format(
            kube->atoms,
            "claim %s: number of requested devices %" PRId64 " exceeds the claim limit of %d",
            pod_claim_key(kube, pod, failure->claim), failure->wanted, MAX_CLAIM_DEVICES);
    }
}

const char *device_error_message(struct kube *kube, const struct pod *pod,
                                 const struct device_failure *failure)
{
    return atom_format(kube->atoms, "running \"DynamicResources\" filter plugin: %s",
                       describe_error(kube, pod, failure));
}

const char *device_undecided_reason(struct kube *kube, const struct pod *pod,
                                    const struct device_failure *failure)
{
    if (failure->cause != DEVICE_SELECTOR_UNKNOWN)
        return atom_format(kube->atoms,
                           "has claims with too many combinations of devices to try on %s",
                           kube_node_name(kube, failure->node));
    const struct device_selector *test = selector_of(pod, failure);
    const char *cause = device_selector_explain(test, failure->device->description);
    const struct device_id *id = failure->device->id;
    return test->operand
               ? atom_format(kube->atoms, "has a selector that stowplan cannot evaluate (%s): %s",
                             describe_selector(kube, pod, failure), cause)
               : atom_format(kube->atoms, "may need the device %s, and %s", id->name, cause);
}

/* Returns whether the claim is what first rejects some node for the pod. */
static bool rules_out_a_node(struct kube *kube, const struct pod *pod, matcher usable_on)
{
    struct cluster *cluster = kube->cluster;
    struct task_class *class;
    must_succeed(task_class_of(cluster, pod->engine.task, &class));
    uint32_t *refusals = must_array(class->filter_count, uint32_t);
    bool found = false;
    for (node_id node = 0; !found && node < cluster_slot_count(cluster); node++) {
        const struct node_def *def = cluster->nodes[node].def;
        if (!def || matcher_matches(usable_on, def->labels))
            continue;
        must_succeed(diagnose_node(cluster, class, pod->engine.task, node, refusals, NULL));
        found = device_filter_that_refused(class, refusals, REASON_CLAIM_ELSEWHERE);
    }
    free(refusals);
    return found;
}

const char *device_claim_to_deallocate(struct kube *kube, const struct pod *pod)
{
    const struct translation *translation = pod->engine.translation;
    const struct device_needs *needs = spec_clause(translation->spec, CLAUSE_DEVICES);
    if (!needs || !translation->profile->has_dynamic_resources || !kube->cluster->node_count)
        return NULL;
    EACH (i, needs->claims) {
        const char *key = needs->claims[i]->name;
        size_t users = 0;
        const struct grant *grant = key ? device_claim_find(kube->cluster, key, &users) : NULL;
        const struct resource_claim *claim = store_get(&kube->store, KIND_RESOURCE_CLAIM, key);
        if (grant && !users && claim && !claim->other_reservations &&
            list_count(claim->reserved_pods) == list_has(claim->reserved_pods, pod->object.key) &&
            rules_out_a_node(kube, pod, grant->usable_on))
            return key;
    }
    return NULL;
}
