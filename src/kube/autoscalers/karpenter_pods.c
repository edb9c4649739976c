/* Where Karpenter's view of a pod is narrower than the scheduler's. The names of its functions are
 * those of pkg/controllers/provisioning. */
#include "kube/autoscalers/karpenter.h"

#include "kube/autoscalers/node_class.h"
#include "kube/translate/tasks.h"
#include "sched/engine/task_class.h"
#include "whatif/questions/copies.h"

#include <inttypes.h>

#define AWS_LABEL(name) "karpenter.k8s.aws/instance-" name

/* The resources that its providers give instance types. */
#define KNOWN_RESOURCES                                                                            \
    "cpu memory pods ephemeral-storage nvidia.com/gpu amd.com/gpu aws.amazon.com/neuron "          \
    "aws.amazon.com/neuroncore habana.ai/gaudi vpc.amazonaws.com/pod-eni vpc.amazonaws.com/efa "   \
    "vpc.amazonaws.com/PrivateIPv4Address"

enum {
    MOST_CORES = 2048 /* more than any instance type has */
};

/* Provisioner.Validate passes over a pod that names such a label in any term. */
static const char *find_restricted_key(struct kube *kube, selector term)
{
    EACH (i, term) {
        const char *key = term[i]->key;
        if (key == kube->names.name)
            return "matchFields";
        if (key == kube->names.hostname || (text_begins(key, "karpenter.sh/") &&
                                            !text_is_one_of(key, KARPENTER_POOL " " CAPACITY_TYPE)))
            return key;
    }
    return NULL;
}

/* Returns how many values of a key the known types have that could hold the pod within the limits,
 * up to `most`. */
static int64_t count_values(struct simulation *sim, const struct scaling_group *group,
                            const struct pod *pod, const char *key, int64_t most)
{
    struct kube *kube = sim->groups->context;
    struct group_usage usage = scaling_group_usage(sim, group);
    const struct amount *requests = task_spec(kube->cluster, pod->engine.task)->requests;
    struct node_matchers wanted = pod_spec_nodes(kube->atoms, pod->spec);
    struct map values = {0};
    for (size_t t = 0; t < group->types.count && (int64_t)values.count < most; t++) {
        const struct group_type *type = group->types.at[t];
        if (!group_type_covers(type, requests) ||
            !group_usage_allows(&usage, group, type->capacity))
            continue;
        EACH_IN (l, &group->locations) {
            label_list labels = list_join(kube->atoms, group->locations.at[l], type->labels);
            if (labels_value(labels, key) && matcher_matches(wanted.first, labels) &&
                matcher_matches(wanted.second, labels))
                must_slot(&values, labels_value(labels, key));
        }
    }
    int64_t count = (int64_t)values.count;
    map_free(&values);
    return count;
}

static struct objection check_min_values(struct simulation *sim, const struct scaling_group *group,
                                         const struct pod *pod)
{
    struct kube *kube = sim->groups->context;
    const struct karpenter_pool *pool = group->frontend_data;
    EACH (i, pool->spec.min_values) {
        const struct min_values *least = pool->spec.min_values[i];
        if (count_values(sim, group, pod, least->key, least->count) < least->count)
            return (struct objection){
                atom_format(kube->atoms,
                            "needs a choice of %" PRId64
                            " values of %s, and the known types within its limits give fewer",
                            least->count, least->key),
                !group->has_all_types, group->has_all_types ? NOT_ASSUMABLE : ASSUME_SCALE_UP};
    }
    return (struct objection){0};
}

static bool is_accelerator(const char *resource)
{
    return text_ends(resource, "/gpu") || text_begins(resource, "aws.amazon.com/neuron") ||
           text_is(resource, "habana.ai/gaudi");
}

/* An operator may create its DaemonSets only once there is a node with a GPU. */
static bool starts_device_plugin(const struct karpenter_pool *pool, const struct object *object)
{
    if (object->kind != KIND_DAEMON_SET)
        return object->kind == KIND_DEPLOYMENT && text_ends(object->key, "gpu-operator");
    const struct pod_spec *spec = ((const struct workload *)object)->spec;
    return spec && strstr(object_name(object), "device-plugin") &&
           !taint_first_untolerated(pool->spec.taints, spec->tolerations);
}

/* Returns whether the pool's next node would report the resource, if its type has any. */
static bool has_device_plugin(struct kube *kube, const struct scaling_group *group,
                              int64_t resource)
{
    const struct karpenter_pool *pool = group->frontend_data;
    EACH_IN (i, &group->members)
        if (amounts_value(group->members.at[i].capacity, resource) > 0)
            return true;
    if (node_class_has_device_plugin(pool))
        return true;
    EACH_IN (i, &kube->proposal.objects)
        if (kube->proposal.objects.at[i] &&
            starts_device_plugin(pool, kube->proposal.objects.at[i]))
            return true;
    static const enum kind kinds[] = {KIND_DAEMON_SET, KIND_DEPLOYMENT};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        EACH_OBJECT (struct object, object, &kube->store, kinds[i])
            if (starts_device_plugin(pool, object))
                return true;
    return false;
}

/* A device plugin may give a node resources that its instance type does not show, and without one
 * the node does not report those that it has. */
static struct objection check_resources(struct kube *kube, const struct scaling_group *group,
                                        const struct pod *pod)
{
    const struct amount *requests = task_spec(kube->cluster, pod->engine.task)->requests;
    EACH_AMOUNT (i, requests) {
        const struct resource *resource = kube->cluster->resources.at[requests[i].resource];
        if (*resource->name && requests[i].value &&
            !text_is_one_of(resource->name, KNOWN_RESOURCES))
            return (struct objection){atom_format(kube->atoms,
                                                  "knows of %s only if a NodeOverlay declares it",
                                                  resource->name),
                                      true, ASSUME_SCALE_UP};
        if (requests[i].value && is_accelerator(resource->name) &&
            !has_device_plugin(kube, group, requests[i].resource))
            return (struct objection){atom_format(kube->atoms,
                                                  "has no device plugin in the dump to report %s",
                                                  resource->name),
                                      true, ASSUME_SCALE_UP};
    }
    return (struct objection){0};
}

static struct objection check_stray_taints(struct kube *kube, const struct karpenter_pool *pool,
                                           const struct pod *pod)
{
    const struct taint *taint = taint_first_untolerated(pool->stray_taints, pod->spec->tolerations);
    if (!taint)
        return (struct objection){0};
    return (struct objection){
        atom_format(kube->atoms, "has nodes that keep the taint %s, as a new one may", taint->key),
        true, ASSUME_SCALE_UP};
}

/* Returns whether the pod's own selectors let it have a value of the key. */
static bool pod_accepts(const struct pod *pod, const char *key, const char *value)
{
    bool accepts = !pod->spec->required_nodes;
    EACH (i, pod->spec->required_nodes)
        accepts |= selector_accepts(pod->spec->required_nodes[i], key, value);
    return accepts && selector_accepts(pod->spec->node_selector, key, value);
}

/* Returns whether the pool's taints and its own labels leave the pod a chance. */
static bool may_take(const struct scaling_group *group, const struct pod *pod)
{
    const struct karpenter_pool *pool = group->frontend_data;
    EACH (i, group->labels)
        if (!pod_accepts(pod, group->labels[i]->key, group->labels[i]->value))
            return false;
    return !taint_first_untolerated(pool->spec.taints, pod->spec->tolerations);
}

/* Karpenter falls back on the next pool if a launch fails, but not if the node never registers. */
static struct objection check_earlier_pools(const struct scaling_groups *groups,
                                            const struct scaling_group *group,
                                            const struct pod *pod)
{
    struct kube *kube = groups->context;
    for (size_t i = 0; groups->all.at[i] != group; i++) {
        const struct scaling_group *earlier = groups->all.at[i];
        const struct karpenter_pool *pool = earlier->frontend_data;
        if (pool->spec.why_nodes_fail && earlier->objection.is_doubt && may_take(earlier, pod))
            return (struct objection){atom_format(kube->atoms,
                                                  "comes after %s, whose nodes fail to register",
                                                  earlier->title),
                                      true, ASSUME_SCALE_UP};
    }
    return (struct objection){0};
}

struct objection karpenter_object_to_pod(struct simulation *sim, const struct scaling_group *group,
                                         const struct pod *pod)
{
    struct kube *kube = sim->groups->context;
    const struct karpenter_pool *pool = group->frontend_data;
    const struct taint *taint = taint_first_untolerated(pool->spec.taints, pod->spec->tolerations);
    if (taint)
        return (struct objection){
            atom_format(kube->atoms, "has the taint %s, which it does not tolerate", taint->key)};
    const char *key = find_restricted_key(kube, pod->spec->node_selector);
    EACH (i, pod->spec->required_nodes)
        key = key ? key : find_restricted_key(kube, pod->spec->required_nodes[i]);
    if (key)
        return (struct objection){
            atom_format(kube->atoms, "adds no node for a pod that selects by %s", key)};
    struct objection objection = check_min_values(sim, group, pod);
    objection = objection.text ? objection : check_resources(kube, group, pod);
    objection = objection.text ? objection : check_stray_taints(kube, group->frontend_data, pod);
    return objection.text ? objection : check_earlier_pools(sim->groups, group, pod);
}

static bool has_domain(const struct cluster *cluster, const struct counter *counter,
                       const char *key, const char *value)
{
    EACH_NODE (node, cluster)
        if (counter_covers_node(counter, node) &&
            labels_value(cluster->nodes[node].def->labels, key) == value)
            return true;
    return false;
}

static bool honors_taints(const struct pod *pod, const char *key)
{
    EACH (i, pod->spec->spreads)
        if (pod->spec->spreads[i]->is_hard && pod->spec->spreads[i]->topology == key)
            return pod->spec->spreads[i]->honors_taints;
    return false;
}

/* Returns a domain that Karpenter counts as empty, and the scheduler does not count at all. Any
 * pool's domains count, whether or not the pod selects that pool (buildDomainGroups). */
static const char *find_empty_domain(struct simulation *sim, const struct pod *pod,
                                     const struct filter *spread)
{
    struct kube *kube = sim->groups->context;
    struct map seen = {0};
    const char *key = spread->subject, *found = NULL;
    EACH_IN (g, &sim->groups->all) {
        const struct scaling_group *group = sim->groups->all.at[g];
        const struct karpenter_pool *pool = group->frontend_data;
        if (!group->picks_nodes || (group->objection.text && !group->objection.is_doubt) ||
            (honors_taints(pod, key) &&
             taint_first_untolerated(pool->spec.taints, pod->spec->tolerations)))
            continue;
        for (size_t i = 0; !found && i < group->locations.count; i++) {
            const char *value = labels_value(group->locations.at[i], key);
            value = value ? value : labels_value(group->labels, key);
            if (value && value != sim->groups->unknown_value &&
                !must_slot(&seen, value)->number++ && pod_accepts(pod, key, value) &&
                !has_domain(kube->cluster, spread->counter, key, value))
                found = value;
        }
    }
    map_free(&seen);
    return found;
}

/* With time slicing, a node reports more GPUs than its instance type has. */
static bool needs_more_gpus_than_sold(struct kube *kube, task_id task, node_id node)
{
    const char *sold = kube_label(kube->cluster->nodes[node].def->labels, AWS_LABEL("gpu-count"));
    const struct amount *requests = task_spec(kube->cluster, task)->requests;
    long long count = 0;
    EACH_AMOUNT (i, sold && text_to_integer(sold, &count) ? requests : NULL)
        if (text_ends(kube->cluster->resources.at[requests[i].resource]->name, "/gpu") &&
            requests[i].value > count)
            return true;
    return false;
}

const char *karpenter_object_to_node(struct simulation *sim, task_id task, node_id node)
{
    struct kube *kube = sim->groups->context;
    if (needs_more_gpus_than_sold(kube, task, node))
        return atom_text(kube->atoms, "counts whole GPUs, and its types have too few");
    struct task_class *class;
    must_succeed(task_class_of(kube->cluster, task, &class));
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        struct copy_limit limit = {0};
        if (f->reason != REASON_SPREAD || !f->limit_copies(f, kube->cluster, &limit) ||
            counter_at_node(f->counter, node) < limit.most)
            continue;
        const char *empty = find_empty_domain(sim, kube_pod_of_task(kube, task), f);
        if (empty)
            return atom_format(kube->atoms, "counts %s in its spread, and cannot add a node there",
                               empty);
    }
    return NULL;
}

/* Returns whether the pool allows some value of the key that begins with one of the letters. */
static bool allows_initial(struct kube *kube, const struct scaling_group *group, const char *name,
                           const char *letters)
{
    const char *key = atom_text(kube->atoms, name);
    const struct requirement *listed = selector_find_values(group->requirements, key);
    EACH (i, listed ? listed->labels : NULL)
        if (strspn(listed->labels[i]->value, letters))
            return true;
    return !listed;
}

/* On AWS, the families with GPUs are those of the categories g and p. */
static bool may_have_gpus(struct kube *kube, const struct scaling_group *group)
{
    const struct karpenter_pool *pool = group->frontend_data;
    return allows_initial(kube, group, AWS_LABEL("category"), "gp") &&
           allows_initial(kube, group, AWS_LABEL("family"), "gp") &&
           (!text_is(pool->spec.class_kind, "EC2NodeClass") ||
            allows_initial(kube, group, "node.kubernetes.io/instance-type", "gp"));
}

static bool may_have_cores(struct kube *kube, const struct scaling_group *group, int64_t cpu_milli)
{
    const char *key = atom_text(kube->atoms, AWS_LABEL("cpu"));
    for (int64_t cores = cpu_milli / 1000 + 1; cores <= MOST_CORES; cores++)
        if (selector_accepts(group->requirements, key, atom_format(kube->atoms, "%" PRId64, cores)))
            return true;
    return false;
}

/* Returns whether the catalogue's types lack only what a catalogue does not list. */
static bool may_have_unlisted(struct kube *kube, const struct scaling_group *group,
                              const struct amount *requests)
{
    EACH_IN (t, &group->types) {
        const struct group_type *type = group->types.at[t];
        size_t listed = 0, unlisted = 0;
        EACH_AMOUNT (i, requests) {
            const char *name = kube->cluster->resources.at[requests[i].resource]->name;
            if (requests[i].value > amounts_value(type->allocatable, requests[i].resource))
                ++*(node_class_leaves_open(group->frontend_data, name) ? &unlisted : &listed);
        }
        if (type->node.instance && unlisted && !listed)
            return true;
    }
    return false;
}

bool karpenter_may_have_type(struct kube *kube, const struct scaling_group *group, task_id task)
{
    const struct amount *requests = task_spec(kube->cluster, task)->requests;
    if (group->has_all_types)
        return may_have_unlisted(kube, group, requests);
    EACH_AMOUNT (i, requests) {
        const char *name = kube->cluster->resources.at[requests[i].resource]->name;
        if (requests[i].value &&
            (name == kube->names.cpu   ? !may_have_cores(kube, group, requests[i].value)
             : text_ends(name, "/gpu") ? !may_have_gpus(kube, group)
                                       : *name && !text_is_one_of(name, KNOWN_RESOURCES)))
            return false;
    }
    return true;
}
