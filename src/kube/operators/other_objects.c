/* Implements other_objects.h. */
#include "kube/operators/other_objects.h"

#include "kube/objects/kinds.h"

#include <strings.h>

enum {
    MOST_PORTS_OF_A_SERVICE = 20, /* RabbitMQ's has 18, with every plugin and TLS */
    ENDPOINTS_IN_A_SLICE = 100,
    ADDRESS_FAMILIES = 2,
};

/* The resources of which a row's count includes objects that only some settings create. */
#define OPTIONAL_RESOURCES "services secrets configmaps ingresses.networking.k8s.io"
/* The resources that an operator makes again for each new template. */
#define RESOURCES_OF_A_REVISION "controllerrevisions.apps analysisruns.argoproj.io"
/* The fields that decide only what is in the pods. */
#define POD_SETTINGS                                                                               \
    "resources affinity tolerations nodeSelector topologySpreadConstraints priorityClassName "     \
    "image imageName containers initContainers podTemplate labels annotations env config "         \
    "parameters"

static quantities plus(struct atoms *atoms, quantities counts, const char *name, millis amount)
{
    if (!amount)
        return counts;
    return quantities_merge(
        atoms, counts, list_of_one(atoms, quantity_make(atoms, atom_text(atoms, name), amount)),
        ADD_UP);
}

/* Adds `times` the amounts by which `now` exceeds `earlier`. */
static quantities plus_growth(struct atoms *atoms, quantities counts, quantities now,
                              quantities earlier, int64_t times)
{
    EACH (i, now) {
        millis more =
            quantity_millis(now[i]) - quantity_millis(quantities_find(earlier, now[i]->name));
        counts = plus(atoms, counts, now[i]->name, more > 0 ? more * times : 0);
    }
    return counts;
}

/* Counts the fields, at any depth, that ask for a Service of this type. */
static int64_t count_requests(const struct doc *doc, const char *type)
{
    if (!doc || (doc->type != DOC_MAP && doc->type != DOC_LIST))
        return 0;
    const char *stated = doc_text(doc, "type");
    stated = stated ? stated : doc_text(doc, "serviceType");
    int64_t count = stated && strcasecmp(stated, type) == 0;
    EACH_VALUE (child, doc)
        count += count_requests(child, type);
    return count;
}

/* Counts the dump's Services of a type that are named after the object. */
static int64_t count_existing(struct kube *kube, const char *key, bool is_load_balancer)
{
    int64_t count = 0;
    EACH_OBJECT (struct service, service, &kube->store, KIND_SERVICE)
        count += text_begins(service->object.key, key) &&
                 (is_load_balancer ? service->is_load_balancer
                                   : !service->is_load_balancer && service->node_port_count);
    return count;
}

/* Returns whether `now` has a field, an item, a switch or a type that `earlier` lacks. */
static bool turns_something_on(const struct doc *now, const struct doc *earlier)
{
    if (text_is_one_of(now->key, POD_SETTINGS) || now->type == DOC_NUMBER || !tree_present(now))
        return false;
    if (!earlier || earlier->type != now->type)
        return true;
    if (now->type < DOC_LIST)
        return (now->type == DOC_BOOL || text_is(now->key, "type")) &&
               !text_is(now->text, earlier->text);
    const struct doc *item = earlier->first;
    EACH_VALUE (child, now) {
        if (turns_something_on(child, child->key ? doc_get(earlier, child->key) : item))
            return true;
        item = item ? item->next : NULL;
    }
    return false;
}

/* Returns what `most` has beyond `counted` and the dump's Services of the object. */
static quantities optional_part(struct kube *kube, const struct custom_object *object,
                                quantities most, quantities counted)
{
    struct atoms *atoms = kube->atoms;
    EACH_OBJECT (struct object, service, &kube->store, KIND_SERVICE)
        if (service->owner == object->key && service->owner_type &&
            kind_of_type(atoms, service->owner_type) == kind_of_type(atoms, object->type))
            counted = plus(atoms, counted, "services", 1000);
    quantities all = plus_growth(atoms, NULL, most, counted, 1), optional = NULL;
    EACH (i, all)
        if (text_is_one_of(all[i]->name, OPTIONAL_RESOURCES))
            optional = plus(atoms, optional, all[i]->name, quantity_millis(all[i]));
    return optional;
}

/* Adds what Kubernetes makes for each of the counted Services, and for `more` Services. */
static quantities plus_endpoints(struct atoms *atoms, quantities counts, int64_t more, int64_t pods)
{
    millis services = quantity_millis(quantities_find(counts, atom_text(atoms, "services"))) +
                      (millis)more * 1000;
    return plus(atoms, plus(atoms, counts, "endpoints", services),
                "endpointslices.discovery.k8s.io",
                services * ADDRESS_FAMILIES * (1 + pods / ENDPOINTS_IN_A_SLICE));
}

void other_objects_estimate(struct kube *kube, const struct custom_object *object,
                            const struct custom_object *old, const struct creations *made,
                            const struct creations *before)
{
    struct atoms *atoms = kube->atoms;
    struct pod_set *first = NULL;
    int64_t pods = 0, new_pods = 0, new_services = 0;
    bool runs = false, runs_twice = false, is_changed = false;
    EACH_OF (const struct creation, each, made->at, made->count) {
        new_services += each->object->kind == KIND_SERVICE &&
                        !store_get(&kube->store, KIND_SERVICE, each->object->key);
        if (!each->set)
            continue;
        int32_t stated = ((const struct workload *)each->object)->replicas;
        int64_t wanted = stated < 0 ? 1 : stated, running = each->running < 0 ? 0 : each->running;
        first = first ? first : each->set;
        pods += wanted;
        new_pods += wanted > running ? wanted - running : 0;
        is_changed |= !each->set->is_unchanged;
        runs |= each->running >= 0;
        runs_twice |= each->set->step_count && !each->set->is_unchanged;
    }
    if (!first)
        return;
    quantities counts = !runs || runs_twice ? made->others : NULL;
    counts = plus_growth(atoms, counts, made->others_per_pod, NULL, new_pods);
    EACH (i, runs && !runs_twice && is_changed ? made->others : NULL)
        if (text_is_one_of(made->others[i]->name, RESOURCES_OF_A_REVISION))
            counts = plus(atoms, counts, made->others[i]->name, quantity_millis(made->others[i]));
    if (before && runs && !runs_twice) {
        counts = plus_growth(atoms, counts, made->others, before->others, 1);
        counts = plus_growth(atoms, counts, made->others_per_pod, before->others_per_pod,
                             pods - new_pods);
    }

    /* Each field that asks for a type may expose the object, and each pod that has a Service. */
    const char *services = atom_text(atoms, "services");
    millis per_pod = quantity_millis(quantities_find(made->others_per_pod, services));
    bool has_services = per_pod || quantities_find(made->others, services);
    for (int is_balancer = 0; has_services && is_balancer < 2; is_balancer++) {
        const char *type = is_balancer ? "LoadBalancer" : "NodePort";
        int64_t asked = count_requests(object->doc, type);
        int64_t had = !runs || runs_twice || !asked ? 0
                      : old                         ? count_requests(old->doc, type)
                            : count_existing(kube, object->key, is_balancer);
        millis added = asked > had ? (millis)(asked - had) * 1000 + per_pod * pods
                       : asked     ? per_pod * new_pods
                                   : 0;
        counts = plus(atoms, counts, "services.loadbalancers", is_balancer ? added : 0);
        counts = plus(atoms, counts, "services.nodeports", added * MOST_PORTS_OF_A_SERVICE);
    }
    first->uncounted_objects = plus_endpoints(atoms, counts, new_services, pods);

    const struct doc *spec = doc_get(object->doc, "spec");
    if (!runs || runs_twice || !spec ||
        (before && !turns_something_on(spec, doc_get(old->doc, "spec"))))
        return;
    quantities most =
        plus_growth(atoms, made->others, made->others_per_pod, NULL, before ? new_pods : pods);
    first->optional_objects =
        plus_endpoints(atoms, optional_part(kube, object, most, counts), 0, pods);
}
