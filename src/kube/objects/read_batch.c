/* Reads the PodGroups of Volcano, the Coscheduling plugin and Kubernetes itself, and Volcano's
 * Queues. */
#include "base/core/bits.h"
#include "kube/objects/network_topology.h"
#include "kube/objects/read.h"

static const struct doc *status_of(struct reader *r, const struct doc *doc, const void *object)
{
    return ((const struct object *)object)->proposed ? NULL : field_map(r, doc, "status");
}

void read_pod_group(struct reader *r, const struct doc *doc, void *into)
{
    struct pod_group *group = into;
    const struct doc *spec = field_map(r, doc, "spec"), *status = status_of(r, doc, into);
    if (group->object.proposed)
        field_allow_only(r, spec,
                         "minMember minTaskMember minResources queue priorityClassName "
                         "networkTopology subGroupPolicy scheduleTimeoutSeconds");
    group->min_members = field_count(r, spec, "minMember", 1);
    group->min_resources = field_quantities(r, spec, "minResources");
    group->queue = field_text(r, spec, "queue");
    group->priority_class = field_text(r, spec, "priorityClassName");
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, spec, "minTaskMember")
        list_add(r->atoms, ATOM(r->atoms, struct role_minimum, entry_key(r, entry),
                                value_integer(r, entry, 0, 0, INT32_MAX)));
    group->roles = list_end(r->atoms, begin);
    group->topology = read_network_topology(r, spec, group->object.proposed);
    group->subgroups = read_subgroup_policies(r, spec, group->object.proposed);
    if (r->unknown_value)
        group->unmodelled =
            atom_text(r->atoms, "has a network topology that stowplan does not know");
    group->phase = field_text(r, status, "phase");
    group->running = field_count(r, status, "running", 0);
    group->succeeded = field_count(r, status, "succeeded", 0);
    group->failed = field_count(r, status, "failed", 0);
}

/* `disruptionMode` is a word in 1.36, and a map with one key in 1.37. An unknown mode counts as the
 * one that evicts the most. */
static bool is_evicted_whole(const struct doc *mode)
{
    if (!mode || mode->type == DOC_NULL)
        return false;
    return mode->type == DOC_MAP ? mode->first && !doc_get(mode, "single")
                                 : mode->type != DOC_TEXT || !text_is(mode->text, "Pod");
}

void read_native_pod_group(struct reader *r, const struct doc *doc, void *into)
{
    struct pod_group *group = into;
    const struct doc *spec = field_map(r, doc, "spec");
    const struct doc *policy = field_map(r, spec, "schedulingPolicy"),
                     *gang = field_map(r, policy, "gang");
    bool has_known_policy = gang || field_map(r, policy, "basic");
    if (!group->object.proposed)
        kube_of(r)->version.seen_gates |= (uint32_t)BIT(GATE_GENERIC_WORKLOAD);
    else if (!has_known_policy)
        field_fail(r, policy ? policy : doc, "a PodGroup's schedulingPolicy must be basic or gang");
    group->min_members =
        gang ? value_integer(r, field_required(r, gang, "minCount"), 1, 1, INT32_MAX) : 1;
    group->priority_class = field_text(r, spec, "priorityClassName");
    group->is_evicted_whole = is_evicted_whole(doc_get(spec, "disruptionMode"));
    const char *what =
        !has_known_policy ? "an unknown policy"
        : field_first(r, field_map(r, spec, "schedulingConstraints"), "topology", DOC_LIST)
            ? "a topology constraint"
        : field_view(r, spec, "parentCompositePodGroupName") ? "a parent group"
        : field_first(r, spec, "resourceClaims", DOC_LIST)   ? "device claims of its own"
                                                             : NULL;
    if (what)
        group->unmodelled = atom_format(r->atoms, "has %s, which stowplan does not model", what);
}

void read_queue(struct reader *r, const struct doc *doc, void *into)
{
    struct kube_queue *queue = into;
    const struct doc *spec = field_map(r, doc, "spec");
    if (queue->object.proposed)
        field_allow_only(r, spec,
                         "weight capability deserved guarantee reclaimable priority parent "
                         "affinity type extendClusters dequeueStrategy");
    queue->weight = value_integer(r, doc_get(spec, "weight"), 1, 0, MAX_QUEUE_WEIGHT);
    queue->priority = field_count(r, spec, "priority", 0);
    queue->parent = field_text(r, spec, "parent");
    queue->capability = field_quantities(r, spec, "capability");
    queue->deserved = field_quantities(r, spec, "deserved");
    queue->guarantee = field_quantities(r, field_map(r, spec, "guarantee"), "resource");
    queue->is_reclaimable =
        !field_of_type(r, spec, "reclaimable", DOC_BOOL) || field_bool(r, spec, "reclaimable");
    queue->state = field_text(r, status_of(r, doc, into), "state");
}
