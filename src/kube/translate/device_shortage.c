/* Implements device_shortage.h. A claim from a template goes by its name in the pod's spec, so that
 * all replicas get one text. */
#include "kube/translate/device_shortage.h"

#include "base/util/list_map.h"
#include "kube/translate/nodes.h"
#include "kube/translate/pod_claims.h"
#include "sched/engine/device_grants.h"
#include "sched/engine/device_inventory.h"
#include "sched/engine/diagnosis.h"
#include "sched/plugins/device_counts.h"

#include <inttypes.h>

enum {
    MAX_HOLDERS = 32
};

static void add_holder(struct list_map *by_device, const struct grant *grant, const char *name)
{
    LIST(struct allocated_device) devices = grant->devices->devices;
    EACH (i, devices)
        if (devices[i]->access != ACCESS_ADMIN)
            list_map_add(by_device, devices[i]->id, name);
}

struct device_holders device_holders_find(struct kube *kube)
{
    struct cluster *cluster = kube->cluster;
    struct list_map by_device = {0}, by_claim = {0};
    EACH_IN (id, &cluster->tasks) {
        const struct task *task = task_at(cluster, (task_id)id);
        LIST(struct grant) grants =
            task->group && task->node != NO_NODE ? task_grants(cluster, (task_id)id) : NULL;
        EACH (i, grants) {
            if (grants[i]->devices)
                add_holder(&by_device, grants[i], task->name);
            if (grants[i]->devices && grants[i]->claim)
                list_map_add(&by_claim, grants[i]->claim, task->name);
        }
    }
    EACH_OBJECT (struct object, claim, &kube->store, KIND_RESOURCE_CLAIM) {
        size_t users;
        const struct grant *grant = device_claim_find(cluster, claim->key, &users);
        if (grant && !users)
            add_holder(&by_device, grant, kube_describe(kube, claim));
    }
    struct device_holders holders = {0};
    list_map_end(&by_device, kube->atoms, &holders.by_device);
    list_map_end(&by_claim, kube->atoms, &holders.by_claim);
    return holders;
}

void device_holders_free(struct device_holders *holders)
{
    map_free(&holders->by_device);
    map_free(&holders->by_claim);
}

static bool is_wanted(struct cluster *cluster, const struct device_claim *claim,
                      const struct device_failure *failure, const struct device *device)
{
    EACH (r, claim->requests)
        EACH (o, r == failure->request || failure->cause == DEVICE_CONSTRAINT
                     ? claim->requests[r]->options
                     : NULL)
            if (device_may_be_selected(cluster, claim->requests[r]->options[o]->selectors, device))
                return true;
    return false;
}

/* Returns the holders of the devices that the failed request selects, and of the partitions that
 * may overlap those. */
static LIST(char) holders_on(struct kube *kube, const struct device_claim *claim,
                             const struct device_failure *failure,
                             const struct device_holders *holders)
{
    struct cluster *cluster = kube->cluster;
    const struct device_inventories *all = must(device_inventories_get(cluster));
    const struct device_inventory *both[] = {all->nodes[failure->node].inventory, all->shared};
    label_list labels = cluster->nodes[failure->node].def->labels;
    VEC(const char *) names = {0};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        for (uint32_t s = 0; both[i] && s < both[i]->slot_count && names.count < MAX_HOLDERS; s++) {
            const struct device *device = both[i]->slots[s].device;
            LIST(char) own = device_slot_is_used(&both[i]->slots[s])
                                 ? map_get(&holders->by_device, device->id)
                                 : NULL;
            if (!own || !matcher_matches(device->reach, labels) ||
                !((device->counters && failure->selected) ||
                  is_wanted(cluster, claim, failure, device)))
                continue;
            for (size_t h = 0; h < list_count(own) && h < MAX_HOLDERS; h++)
                must_push(&names, own[h]);
        }
    }
    size_t begin = list_begin(kube->atoms);
    EACH_IN (i, &names)
        list_add(kube->atoms, names.at[i]);
    vec_free(&names);
    return list_end_distinct(kube->atoms, begin);
}

static const char *is_or_are(int64_t count)
{
    return count == 1 ? "is" : "are";
}

static void add_counts(struct text *text, const struct device_failure *failure,
                       const struct claim_request *request, const char *class)
{
    if (request->options[0]->count == ALL_DEVICES)
        text_add(text, "needs all devices");
    else
        text_add(text, "needs %" PRId64 " device%s", failure->wanted,
                 plural((size_t)failure->wanted));
    text_add(text, " of the class %s; ", class);
    if (!failure->selected) {
        text_add(text, "none matches");
    } else {
        text_add(text, "%" PRId64 " match%s", failure->selected,
                 failure->selected == 1 ? "es" : "");
        if (failure->tolerated < failure->selected)
            text_add(text, ", %" PRId64 " %s tainted,", failure->selected - failure->tolerated,
                     is_or_are(failure->selected - failure->tolerated));
        text_add(text, " and %" PRId64 " %s free%s%s", failure->available,
                 is_or_are(failure->available),
                 request->options[0]->capacities ? " with enough capacity" : "",
                 failure->available >= failure->wanted ? ", but they overlap" : "");
    }
    if (list_count(request->options) > 1)
        text_add(text, "; no other alternative fits either");
}

/* Fills in the request, and returns the name of its class. */
static const char *name_request(struct kube *kube, const struct pod *pod,
                                const struct claim_request *request,
                                const struct device_failure *failure, struct device_shortage *out)
{
    const struct dra_alternative *first =
        pod_claim_alternative(kube, pod, failure->claim, failure->request, 0);
    out->request = first ? first->name : request->unless_node_has;
    return first ? first->class_name
                 : device_class_serving(kube, request->unless_node_has)->base.object.key;
}

static void describe(struct kube *kube, const struct pod *pod, const struct device_claim *claim,
                     const struct device_failure *failure, struct device_shortage *out)
{
    struct text text = {0};
    if (out->claim)
        text_add(&text, "claim %s", out->claim);
    if (failure->cause == DEVICE_CLAIM_ELSEWHERE) {
        const char *node = device_claim_find(kube->cluster, claim->name, NULL)->devices->node;
        text_add(&text, " is allocated %s%s", node ? "on " : "for other nodes", node ? node : "");
    } else if (failure->cause == DEVICE_CLAIM_FULL) {
        text_add(&text, " has as many users as a claim may have");
    } else if (failure->cause == DEVICE_CONSTRAINT) {
        const struct device_constraint *constraint = claim->constraints[failure->constraint];
        out->constraint = constraint->attribute;
        text_add(&text, ": enough devices are free, but not with %s %s",
                 constraint->is_distinct ? "different values of" : "the same",
                 constraint->attribute);
    } else {
        const struct claim_request *request = claim->requests[failure->request];
        const char *class = name_request(kube, pod, request, failure, out);
        text_add(&text, "%s %s: ", out->claim ? ", request" : "resource", out->request);
        if (failure->cause == DEVICE_TOO_FEW)
            add_counts(&text, failure, request, class);
        else
            text_add(&text, "the devices are not enough for it and the requests before it");
    }
    out->text = text_finish(&text, kube->atoms);
}

struct device_shortage device_shortage_on(struct kube *kube, const struct pod *pod,
                                          const struct task_class *class, node_id node,
                                          const struct device_holders *holders)
{
    struct device_failure failure = {DEVICE_CAUSE_NONE};
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if ((f->reason == REASON_DEVICES || f->reason == REASON_CLAIM_ELSEWHERE) &&
            !failure.cause && filter_rejects_node(kube->cluster, f, node))
            failure = device_failure_on(kube->cluster, f, node);
    if (!failure.cause || failure.cause > DEVICE_CONFLICT)
        return (struct device_shortage){0};
    const struct device_needs *needs = spec_clause(class->spec, CLAUSE_DEVICES);
    const struct device_claim *claim = needs->claims[failure.claim];
    LIST(struct claim_source) sources = pod_claim_sources(kube, pod);
    bool is_listed = failure.claim < list_count(sources);
    if (!is_listed && !(failure.claim == list_count(sources) && needs->node_resources))
        return (struct device_shortage){0};
    struct device_shortage out = {
        .claim = claim->name ? claim->name
                 : is_listed ? sources[failure.claim]->entry
                             : NULL,
        .wanted = failure.wanted,
        .selected = failure.selected,
        .tolerated = failure.tolerated,
        .free = failure.available,
    };
    describe(kube, pod, claim, &failure, &out);
    if (holders)
        out.holders = failure.cause < DEVICE_TOO_FEW ? map_get(&holders->by_claim, claim->name)
                                                     : holders_on(kube, claim, &failure, holders);
    return out;
}

const char *device_shortage_hint(struct kube *kube, const struct pod *pod,
                                 const struct task_class *class, const struct filter *filter)
{
    struct cluster *cluster = kube->cluster;
    node_id best = NO_NODE;
    wide least = 0;
    for (node_id index = 0; index < cluster->block_count; index++) {
        struct node_block block = {cluster, NULL, index * BLOCK_NODES, BLOCK_NODES};
        uint64_t passing = cluster->present[index];
        for (const struct filter *f = class->filters; passing && f < filter; f++)
            passing = f->test(f, &block, passing);
        EACH_BIT (lane, passing ? passing & ~filter->test(filter, &block, passing) : 0) {
            node_id node = block_node(&block, lane);
            if (best != NO_NODE && (!least || !cluster->nodes[node].def->device_pools))
                continue;
            /* On a tie, a node that has devices says more. */
            wide shortfall = 2 * (wide)device_shortfall(cluster, class->spec, node) +
                             !cluster->nodes[node].def->device_pools;
            if (best == NO_NODE || shortfall < least) {
                best = node;
                least = shortfall;
            }
        }
    }
    struct device_shortage shortage = best == NO_NODE
                                          ? (struct device_shortage){0}
                                          : device_shortage_on(kube, pod, class, best, NULL);
    return !shortage.text || filter->reason == REASON_CLAIM_ELSEWHERE
               ? shortage.text
               : atom_format(kube->atoms, "%s (on %s, which comes nearest)", shortage.text,
                             kube_node_name(kube, best));
}
