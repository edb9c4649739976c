/* Learns a mutation by subtracting a template from its pod, and applies it by adding it to a
 * spec. */
#include "kube/admission/mutation.h"

/* Returns the items of `list` that `other` lacks. */
static const void *difference(struct atoms *atoms, const void *list, const void *other)
{
    const void *const *items = list;
    size_t begin = list_begin(atoms);
    EACH (i, items)
        if (!list_has(other, items[i]))
            list_add(atoms, items[i]);
    return list_end(atoms, begin);
}

static const void *union_of(struct atoms *atoms, const void *list, const void *more)
{
    return list_join(atoms, list, difference(atoms, more, list));
}

/* Returns a container with only the requests and limits, so that amounts compare as one atom. */
static const struct container *amounts_of(struct atoms *atoms, const struct container *container)
{
    return container_make(
        atoms, &(struct container){.requests = container->requests, .limits = container->limits});
}

static void learn_amounts(struct atoms *atoms, struct mutation *m, const struct container *stated,
                          const struct container *actual)
{
    if (difference(atoms, stated->requests, actual->requests) ||
        difference(atoms, stated->limits, actual->limits)) {
        const struct container *pair[] = {amounts_of(atoms, stated), amounts_of(atoms, actual)};
        for (size_t i = 0; i < COUNT_OF(pair); i++)
            m->resized = list_join(atoms, m->resized, list_of_one(atoms, pair[i]));
        return;
    }
    m->requests = quantities_merge(
        atoms, m->requests, difference(atoms, actual->requests, stated->requests), KEEP_GREATER);
    m->limits = quantities_merge(atoms, m->limits,
                                 difference(atoms, actual->limits, stated->limits), KEEP_GREATER);
}

/* Returns the added containers, and records in `m` how the others changed. Images are left out, so
 * sidecars that differ only in their image count as the same. */
static LIST(struct container) learn_containers(struct atoms *atoms, struct mutation *m,
                                               const struct pod_spec *template,
                                               const struct pod_spec *pod, bool ignores_amounts)
{
    size_t begin = list_begin(atoms);
    EACH (i, pod->containers) {
        struct container actual = *pod->containers[i];
        const struct container *stated = containers_find(template->containers, actual.name);
        if (!stated) {
            actual.image = actual.name;
            list_add(atoms, container_make(atoms, &actual));
            continue;
        }
        m->container_facts_added |= actual.security & ~stated->security;
        m->container_facts_removed |= stated->security & ~actual.security;
        if (!ignores_amounts)
            learn_amounts(atoms, m, stated, &actual);
    }
    return list_end(atoms, begin);
}

/* Returns the added tolerations, except those that Kubernetes itself adds: for a node's conditions,
 * and in some clusters for an extended resource. */
static LIST(struct toleration) learn_tolerations(struct atoms *atoms, const struct pod_spec *stated,
                                                 const struct pod_spec *pod)
{
    quantities asked = pod_spec_total(atoms, pod, false, NULL);
    size_t begin = list_begin(atoms);
    EACH (i, pod->tolerations) {
        const char *key = pod->tolerations[i]->key;
        if (!list_has(stated->tolerations, pod->tolerations[i]) &&
            !text_begins(key, "node.kubernetes.io/") && !(key && quantities_find(asked, key)))
            list_add(atoms, pod->tolerations[i]);
    }
    return list_end(atoms, begin);
}

static const char *if_changed(const char *actual, const char *stated, const char *by_default)
{
    return actual == stated || (!stated && text_is(actual, by_default)) ? NULL : actual;
}

/* Returns the template with its RuntimeClass and the default PriorityClass applied, so that their
 * effects are not mistaken for a webhook's. */
static struct pod_spec with_classes(struct kube *kube, const struct pod_spec *template,
                                    const struct pod *pod)
{
    struct pod_spec stated = *pod_spec_merge_label_keys(kube->atoms, template, pod->labels);
    const struct runtime_class *runtime =
        store_get(&kube->store, KIND_RUNTIME_CLASS, pod->spec->runtime_class);
    const struct priority_class *priority =
        store_get(&kube->store, KIND_PRIORITY_CLASS, pod->spec->priority_class);
    if (runtime) {
        stated.node_selector = list_join(kube->atoms, stated.node_selector, runtime->node_selector);
        stated.tolerations = list_join(kube->atoms, stated.tolerations, runtime->tolerations);
    }
    if (!stated.priority_class && (!priority || priority->is_default))
        stated.priority_class = pod->spec->priority_class;
    return stated;
}

const struct mutation *mutation_learn(struct kube *kube, const struct pod_spec *template,
                                      const struct pod *pod, bool ignores_amounts)
{
    struct atoms *atoms = kube->atoms;
    const struct pod_spec stated = with_classes(kube, template, pod), *actual = pod->spec;
    struct mutation m = {.pod_facts_added = actual->security & ~stated.security,
                         .pod_facts_removed = stated.security & ~actual->security};
    struct pod_spec added = {
        .containers = learn_containers(atoms, &m, &stated, actual, ignores_amounts),
        .ports = difference(atoms, actual->ports, stated.ports),
        .node_selector = difference(atoms, actual->node_selector, stated.node_selector),
        .preferences = difference(atoms, actual->preferences, stated.preferences),
        .tolerations = learn_tolerations(atoms, &stated, actual),
        .terms = difference(atoms, actual->terms, stated.terms),
        .spreads = difference(atoms, actual->spreads, stated.spreads),
        .scheduler = if_changed(actual->scheduler, stated.scheduler, "default-scheduler"),
        .priority_class = if_changed(actual->priority_class, stated.priority_class, ""),
        .runtime_class = if_changed(actual->runtime_class, stated.runtime_class, ""),
    };
    if (actual->required_nodes != stated.required_nodes &&
        pod->object.owner_kind != KIND_DAEMON_SET) {
        added.required_nodes = stated.required_nodes ? NULL : actual->required_nodes;
        m.unsupported_change =
            stated.required_nodes ? atom_text(atoms, "rewrites the node affinity") : NULL;
    }
    if (pod->object.owner_kind != KIND_STATEFUL_SET &&
        difference(atoms, actual->volumes, stated.volumes))
        m.unsupported_change = atom_text(atoms, "adds claims or disks");
    m.added = pod_spec_make(atoms, &added);
    const struct mutation *learned = ATOM_OF(atoms, struct mutation, &m);
    const struct pod_spec *nothing = pod_spec_make(atoms, &(struct pod_spec){0});
    return learned == ATOM(atoms, struct mutation, nothing) ? NULL : learned;
}

/* Returns `own` with its gaps filled. An extended resource goes to the first container only, since
 * the pod needs it once. */
static quantities with_defaults(struct atoms *atoms, quantities own, quantities fill, bool is_first)
{
    size_t begin = list_begin(atoms);
    EACH (i, fill)
        if (is_first || !strchr(fill[i]->name, '/'))
            list_add(atoms, fill[i]);
    return quantities_merge(atoms, own, list_end(atoms, begin), KEEP_FIRST);
}

/* Resizes the container as the webhook resized one with the same amounts. Returns false if no such
 * container was seen. */
static bool resize(struct atoms *atoms, const struct mutation *m, struct container *container)
{
    const struct container *amounts = amounts_of(atoms, container);
    for (size_t i = 0; i < list_count(m->resized); i += 2) {
        if (m->resized[i] == amounts) {
            container->requests = m->resized[i + 1]->requests;
            container->limits = m->resized[i + 1]->limits;
            return true;
        }
    }
    return false;
}

static void add_containers(struct atoms *atoms, const struct mutation *m,
                           const struct pod_spec *spec, bool are_apps)
{
    LIST(struct container) added = m->added->containers;
    EACH (i, added)
        if ((added[i]->role == APP_CONTAINER) == are_apps &&
            !containers_find(spec->containers, added[i]->name))
            list_add(atoms, added[i]);
}

/* Adds the sidecars and changes the pod's own containers. Returns whether every amount is known. */
static bool apply_to_containers(struct atoms *atoms, const struct mutation *m,
                                struct pod_spec *spec)
{
    bool is_known = true;
    size_t begin = list_begin(atoms), apps = 0;
    add_containers(atoms, m, spec, false);
    EACH (i, spec->containers) {
        struct container own = *spec->containers[i];
        const struct container *sidecar = containers_find(m->added->containers, own.name);
        const struct mutation *fill =
            sidecar ? &(struct mutation){NULL, sidecar->requests, sidecar->limits} : m;
        is_known &= !m->resized || resize(atoms, m, &own);
        if (own.role == APP_CONTAINER) {
            own.requests = with_defaults(atoms, own.requests, fill->requests, !apps);
            own.limits = with_defaults(atoms, own.limits, fill->limits, !apps++);
        }
        own.security = (own.security | m->container_facts_added) & ~m->container_facts_removed;
        list_add(atoms, container_make(atoms, &own));
    }
    add_containers(atoms, m, spec, true);
    spec->containers = list_end(atoms, begin);
    return is_known;
}

/* Returns whether an added hard constraint selects pods other than this one. A webhook writes such
 * constraints for each workload, so those seen on another workload cannot be reused. */
static bool has_constraint_on_other_pods(const struct pod_spec *added, label_list labels)
{
    EACH (i, added->terms)
        if (added->terms[i]->kind != TERM_PREFERRED &&
            !selector_matches(added->terms[i]->pods, labels))
            return true;
    EACH (i, added->spreads)
        if (added->spreads[i]->is_hard && !selector_matches(added->spreads[i]->pods, labels))
            return true;
    return false;
}

const char *mutation_apply(struct atoms *atoms, const struct mutation *m, struct pod_spec *spec,
                           label_list labels)
{
    const struct pod_spec *added = m->added;
    const char *unsupported =
        apply_to_containers(atoms, m, spec) ? m->unsupported_change : "rewrites requests";
    spec->security = (spec->security | m->pod_facts_added) & ~m->pod_facts_removed;
    spec->ports = union_of(atoms, spec->ports, added->ports);
    spec->node_selector = union_of(atoms, spec->node_selector, added->node_selector);
    spec->preferences = union_of(atoms, spec->preferences, added->preferences);
    spec->tolerations = union_of(atoms, spec->tolerations, added->tolerations);
    spec->scheduler = added->scheduler ? added->scheduler : spec->scheduler;
    spec->priority_class = added->priority_class ? added->priority_class : spec->priority_class;
    spec->runtime_class = added->runtime_class ? added->runtime_class : spec->runtime_class;
    if (!spec->required_nodes)
        spec->required_nodes = added->required_nodes;
    else if (added->required_nodes && added->required_nodes != spec->required_nodes)
        unsupported = "sets a node affinity";
    if (has_constraint_on_other_pods(added, labels))
        return "adds pod affinity or spread constraints";
    spec->terms = union_of(atoms, spec->terms, added->terms);
    spec->spreads = union_of(atoms, spec->spreads, added->spreads);
    return unsupported;
}
