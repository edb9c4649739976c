/* LimitRanger, Priority, DefaultTolerationSeconds and RuntimeClass, and the validation of
 * resources that follows them. */
#include "kube/admission.h"

#include "kube/caveats.h"
#include "kube/translate.h"

struct admission {
    struct kube *kube;
    struct atoms *atoms;
    struct pod_spec spec;
    const char *refusal;
};

static void refuse(struct admission *a, const char *why)
{
    if (!a->refusal)
        a->refusal = why;
}

static void cannot_tell(struct admission *a, const char *what, const char *name, enum kind kind)
{
    a->spec.may_fit_anyway = true;
    a->spec.unmodelled =
        atom_format(a->atoms, "needs the %s %s, and the dump holds none at all; %s", what, name,
                    kube_how_to_add(a->kube, kind));
}

static void fill_container_defaults(struct admission *a, const struct limit *limit)
{
    size_t begin = list_begin(a->atoms);
    EACH (i, a->spec.containers) {
        struct container c = *a->spec.containers[i];
        c.limits = quantities_merge(a->atoms, c.limits, limit->default_limits, KEEP_FIRST);
        c.requests = quantities_merge(a->atoms, c.requests, limit->default_requests, KEEP_FIRST);
        list_add(a->atoms, atom_record(a->atoms, &c, sizeof c, 4));
    }
    a->spec.containers = list_end(a->atoms, begin);
}

/* `sign` is 1 for a maximum, which needs a limit, and -1 for a minimum, which needs a request. */
static void check_bound(struct admission *a, const struct limit *limit,
                        const struct quantity *bound, int sign, const quantities sides[2])
{
    static const char *const side_names[] = {"request", "limit"};
    const char *rule = atom_format(a->atoms, "%s %s usage per %s is %s",
                                   sign > 0 ? "maximum" : "minimum", bound->name, limit->type,
                                   quantity_format(bound->name, quantity_millis(bound)).text);
    int needed = sign > 0;
    if (!quantities_find(sides[needed], bound->name))
        refuse(a, atom_format(a->atoms, "%s.  No %s is specified", rule, side_names[needed]));
    for (int i = 0; i < 2; i++) {
        const struct quantity *own = quantities_find(sides[needed ^ i], bound->name);
        if (own && sign * (quantity_millis(own) - quantity_millis(bound)) > 0)
            refuse(a, atom_format(a->atoms, "%s, but %s is %s", rule, side_names[needed ^ i],
                                  quantity_format(own->name, quantity_millis(own)).text));
    }
}

static void check_limit(struct admission *a, const struct limit *limit, quantities requests,
                        quantities limits)
{
    const quantities sides[] = {requests, limits};
    EACH (i, limit->min)
        check_bound(a, limit, limit->min[i], -1, sides);
    EACH (i, limit->max)
        check_bound(a, limit, limit->max[i], 1, sides);
    EACH (i, limit->max_ratio) {
        const char *name = limit->max_ratio[i]->name;
        double most = (double)quantity_millis(limit->max_ratio[i]) / 1000;
        double request = (double)quantity_millis(quantities_find(requests, name));
        double own_limit = (double)quantity_millis(quantities_find(limits, name));
        if (request <= 0 || own_limit <= 0 || own_limit / request > most)
            refuse(a, atom_format(
                          a->atoms, "%s max limit to request ratio per %s is %g, but %s", name,
                          limit->type, most,
                          request > 0 && own_limit > 0
                              ? atom_format(a->atoms, "provided ratio is %f", own_limit / request)
                              : "no request or no limit is specified"));
    }
}

static void check_limits(struct admission *a, LIST(struct limit) limits)
{
    LIST(struct container) containers = a->spec.containers;
    EACH (i, limits) {
        if (text_is(limits[i]->type, "Container"))
            EACH (c, containers)
                check_limit(a, limits[i], containers[c]->requests, containers[c]->limits);
        if (text_is(limits[i]->type, "Pod")) {
            struct pod_spec bare = a->spec;
            bare.overhead = NULL;
            check_limit(a, limits[i], pod_spec_total(a->atoms, &bare, false, NULL),
                        pod_spec_total(a->atoms, &bare, true, NULL));
        }
    }
}

static LIST(struct limit) limits_in(struct kube *kube, const char *namespace)
{
    LIST(struct limit) limits = NULL;
    EACH_OBJECT (struct limit_range, range, &kube->store, KIND_LIMIT_RANGE)
        if (range->object.namespace == namespace)
            limits = list_join(kube->atoms, limits, range->limits);
    return limits;
}

static void apply_limit_ranges(struct admission *a, const char *namespace)
{
    LIST(struct limit) limits = limits_in(a->kube, namespace);
    EACH (i, limits)
        fill_container_defaults(a, limits[i]);
    check_limits(a, limits);
}

static void validate_resources(struct admission *a)
{
    quantities total = containers_total(a->atoms, a->spec.containers, false, NULL);
    EACH (i, a->spec.requests) {
        const char *name = a->spec.requests[i]->name;
        if (quantity_millis(quantities_find(total, name)) > quantity_millis(a->spec.requests[i]))
            refuse(a, atom_format(a->atoms,
                                  "its containers request more %s than the pod as a whole", name));
    }
    EACH (i, a->spec.containers) {
        const struct container *container = a->spec.containers[i];
        EACH (j, container->requests) {
            const struct quantity *request = container->requests[j];
            const struct quantity *limit = quantities_find(container->limits, request->name);
            if (!resource_is_tracked(request->name))
                refuse(a, atom_format(a->atoms,
                                      "container %s asks for \"%s\", which must be a standard "
                                      "resource type or fully qualified",
                                      container->name, request->name));
            else if (limit && quantity_millis(request) > quantity_millis(limit))
                refuse(a, atom_format(a->atoms,
                                      "container %s requests %s, which must be less than or equal "
                                      "to %s limit of %s",
                                      container->name,
                                      quantity_format(request->name, quantity_millis(request)).text,
                                      request->name,
                                      quantity_format(limit->name, quantity_millis(limit)).text));
        }
    }
}

static const struct priority_class *default_priority_class(struct kube *kube)
{
    const struct priority_class *lowest = NULL;
    EACH_OBJECT (struct priority_class, class, &kube->store, KIND_PRIORITY_CLASS)
        if (class->is_default && (!lowest || class->value < lowest->value))
            lowest = class;
    return lowest;
}

/* Without the classes, a dumped pod of the same class shows its value. */
static bool copy_priority_from_a_pod(struct admission *a)
{
    EACH_OBJECT (struct pod, pod, &a->kube->store, KIND_POD) {
        if (pod->spec->priority_class == a->spec.priority_class && pod->spec->has_priority) {
            a->spec.priority = pod->spec->priority;
            a->spec.never_preempts = pod->spec->never_preempts;
            return true;
        }
    }
    return false;
}

static void set_priority(struct admission *a)
{
    const struct store *store = &a->kube->store;
    const char *name = a->spec.priority_class;
    const struct priority_class *class =
        name ? store_get(store, KIND_PRIORITY_CLASS, name) : default_priority_class(a->kube);
    if (class && (name || !a->spec.has_priority)) {
        a->spec.priority_class = class->object.key;
        a->spec.priority = class->value;
        a->spec.never_preempts |= class->never_preempts;
    } else if (text_among(name, "system-cluster-critical system-node-critical")) {
        a->spec.priority = text_is(name, "system-node-critical") ? 2000001000 : 2000000000;
    } else if (name && store_shows(store, KIND_PRIORITY_CLASS)) {
        refuse(a, atom_format(a->atoms, "no PriorityClass with name %s was found", name));
    } else if (name && !a->spec.has_priority && !copy_priority_from_a_pod(a)) {
        cannot_tell(a, "PriorityClass", name, KIND_PRIORITY_CLASS);
    }
    a->spec.has_priority = true;
}

const struct pod_spec *admission_set_priority(struct kube *kube, const struct pod_spec *spec)
{
    struct admission a = {kube, kube->atoms, *spec, NULL};
    set_priority(&a);
    return pod_spec_make(a.atoms, &a.spec);
}

static void apply_runtime_class(struct admission *a)
{
    const char *name = a->spec.runtime_class;
    const struct runtime_class *class = store_get(&a->kube->store, KIND_RUNTIME_CLASS, name);
    if (!class) {
        if (store_shows(&a->kube->store, KIND_RUNTIME_CLASS))
            refuse(a, atom_format(a->atoms, "pod rejected: RuntimeClass \"%s\" not found", name));
        else
            cannot_tell(a, "RuntimeClass", name, KIND_RUNTIME_CLASS);
        return;
    }
    EACH (i, class->node_selector)
        EACH (j, a->spec.node_selector)
            if (class->node_selector[i]->key == a->spec.node_selector[j]->key &&
                class->node_selector[i] != a->spec.node_selector[j])
                refuse(
                    a,
                    atom_format(
                        a->atoms,
                        "conflict: the RuntimeClass %s selects another value of the node label %s",
                        name, class->node_selector[i]->key));
    a->spec.overhead = class->overhead;
    a->spec.node_selector = list_join(a->atoms, a->spec.node_selector, class->node_selector);
    a->spec.tolerations = list_join(a->atoms, a->spec.tolerations, class->tolerations);
}

const struct pod_spec *admission_tolerate(struct kube *kube, const struct pod_spec *spec,
                                          const char *key, const char *effect)
{
    struct atoms *atoms = kube->atoms;
    struct toleration added = {atom_text(atoms, key), NULL, atom_text(atoms, effect)};
    EACH (i, spec->tolerations) {
        const struct toleration *own = spec->tolerations[i];
        if ((!own->key || own->key == added.key) && (!own->effect || own->effect == added.effect))
            return spec;
    }
    struct pod_spec draft = *spec;
    draft.tolerations = list_join(atoms, spec->tolerations,
                                  list_of_one(atoms, atom_record(atoms, &added, sizeof added, 3)));
    return pod_spec_make(atoms, &draft);
}

const char *admission_check_limits(struct kube *kube, const struct pod_spec *spec,
                                   const char *namespace)
{
    struct admission a = {kube, kube->atoms, *spec};
    check_limits(&a, limits_in(kube, namespace));
    return a.refusal;
}

const char *admission_check_claim(struct kube *kube, const struct claim *claim)
{
    struct admission a = {kube, kube->atoms};
    const char *storage = atom_text(a.atoms, "storage");
    quantities size =
        list_of_one(a.atoms, quantity_make(a.atoms, storage, (millis)claim->spec->bytes * 1000));
    LIST(struct limit) limits = limits_in(kube, claim->object.namespace);
    EACH (i, limits)
        if (text_is(limits[i]->type, "PersistentVolumeClaim"))
            check_limit(&a, limits[i], size, size);
    return a.refusal;
}

static void check_namespace(struct admission *a, const char *namespace)
{
    const struct object *home = store_get(&a->kube->store, KIND_NAMESPACE, namespace);
    if (home && home->terminating)
        refuse(a, atom_format(a->atoms, "the namespace %s is being terminated", namespace));
}

struct admitted admission_readmit(struct kube *kube, const struct pod_spec *spec,
                                  const char *namespace)
{
    struct admission a = {kube, kube->atoms, *spec};
    check_namespace(&a, namespace);
    apply_limit_ranges(&a, namespace);
    if (spec->priority_class && store_shows(&kube->store, KIND_PRIORITY_CLASS))
        set_priority(&a);
    return (struct admitted){pod_spec_make(a.atoms, &a.spec), a.refusal};
}

struct admitted admission_admit(struct kube *kube, const struct pod_spec *spec,
                                const char *namespace)
{
    struct admission a = {kube, kube->atoms, *spec, NULL};
    check_namespace(&a, namespace);
    caveats_of_namespace(kube, namespace, &a.spec);
    apply_limit_ranges(&a, namespace);
    set_priority(&a);
    if (spec->runtime_class)
        apply_runtime_class(&a);
    validate_resources(&a);
    spec = pod_spec_make(a.atoms, &a.spec);
    spec = admission_tolerate(kube, spec, "node.kubernetes.io/not-ready", "NoExecute");
    spec = admission_tolerate(kube, spec, TAINT_UNREACHABLE, "NoExecute");
    return (struct admitted){spec, a.refusal};
}
