#include "kube/admission/mutation.h"

/* The items of one list that the other lacks. */
static const void *beyond(struct atoms *atoms, const void *list, const void *other)
{
    const void *const *items = list;
    size_t begin = list_begin(atoms);
    EACH (i, items)
        if (!list_has(other, items[i]))
            list_add(atoms, items[i]);
    return list_end(atoms, begin);
}

static const void *unite(struct atoms *atoms, const void *list, const void *more)
{
    return list_join(atoms, list, beyond(atoms, more, list));
}

static const struct container *amounts_of(struct atoms *atoms, const struct container *container)
{
    return container_make(
        atoms, &(struct container){.requests = container->requests, .limits = container->limits});
}

static void learn_amounts(struct atoms *atoms, struct mutation *m, const struct container *stated,
                          const struct container *actual)
{
    if (beyond(atoms, stated->requests, actual->requests) ||
        beyond(atoms, stated->limits, actual->limits)) {
        const struct container *pair[] = {amounts_of(atoms, stated), amounts_of(atoms, actual)};
        for (size_t i = 0; i < COUNT_OF(pair); i++)
            m->resized = list_join(atoms, m->resized, list_of_one(atoms, pair[i]));
        return;
    }
    m->requests = quantities_merge(atoms, m->requests,
                                   beyond(atoms, actual->requests, stated->requests), KEEP_GREATER);
    m->limits = quantities_merge(atoms, m->limits, beyond(atoms, actual->limits, stated->limits),
                                 KEEP_GREATER);
}

/* Sidecars that differ only in their image are one. */
static LIST(struct container) learn_containers(struct atoms *atoms, struct mutation *m,
                                               const struct pod_spec *template,
                                               const struct pod_spec *pod, bool spares_amounts)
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
        if (!spares_amounts)
            learn_amounts(atoms, m, stated, &actual);
    }
    return list_end(atoms, begin);
}

/* Kubernetes itself adds those for a node's conditions, and may for an extended resource. */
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

/* As the RuntimeClass plugin and the default PriorityClass have left the template. */
static struct pod_spec with_classes(struct kube *kube, const struct pod_spec *template,
                                    const struct pod *pod)
{
    struct pod_spec stated = *pod_spec_fold_label_keys(kube->atoms, template, pod->labels);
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
                                      const struct pod *pod, bool spares_amounts)
{
    struct atoms *atoms = kube->atoms;
    const struct pod_spec stated = with_classes(kube, template, pod), *actual = pod->spec;
    struct mutation m = {.pod_facts_added = actual->security & ~stated.security,
                         .pod_facts_removed = stated.security & ~actual->security};
    struct pod_spec added = {
        .containers = learn_containers(atoms, &m, &stated, actual, spares_amounts),
        .ports = beyond(atoms, actual->ports, stated.ports),
        .node_selector = beyond(atoms, actual->node_selector, stated.node_selector),
        .preferences = beyond(atoms, actual->preferences, stated.preferences),
        .tolerations = learn_tolerations(atoms, &stated, actual),
        .terms = beyond(atoms, actual->terms, stated.terms),
        .spreads = beyond(atoms, actual->spreads, stated.spreads),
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
        beyond(atoms, actual->volumes, stated.volumes))
        m.unsupported_change = atom_text(atoms, "adds claims or disks");
    m.added = pod_spec_make(atoms, &added);
    const struct mutation *learnt = ATOM_OF(atoms, struct mutation, &m);
    const struct pod_spec *nothing = pod_spec_make(atoms, &(struct pod_spec){0});
    return learnt == ATOM(atoms, struct mutation, nothing) ? NULL : learnt;
}

/* An extended resource goes to one container, since the pod needs it once. */
static quantities filled(struct atoms *atoms, quantities own, quantities fill, bool is_first)
{
    size_t begin = list_begin(atoms);
    EACH (i, fill)
        if (is_first || !strchr(fill[i]->name, '/'))
            list_add(atoms, fill[i]);
    return quantities_merge(atoms, own, list_end(atoms, begin), KEEP_FIRST);
}

/* Returns whether the container had amounts that the mutation has seen changed. */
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

/* Returns whether every amount is now known. */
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
            own.requests = filled(atoms, own.requests, fill->requests, !apps);
            own.limits = filled(atoms, own.limits, fill->limits, !apps++);
        }
        own.security = (own.security | m->container_facts_added) & ~m->container_facts_removed;
        list_add(atoms, container_make(atoms, &own));
    }
    add_containers(atoms, m, spec, true);
    spec->containers = list_end(atoms, begin);
    return is_known;
}

/* A webhook writes such rules for each workload, so those of another workload say little. */
static bool has_foreign_rule(const struct pod_spec *added, label_list labels)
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
    const char *obscure =
        apply_to_containers(atoms, m, spec) ? m->unsupported_change : "rewrites requests";
    spec->security = (spec->security | m->pod_facts_added) & ~m->pod_facts_removed;
    spec->ports = unite(atoms, spec->ports, added->ports);
    spec->node_selector = unite(atoms, spec->node_selector, added->node_selector);
    spec->preferences = unite(atoms, spec->preferences, added->preferences);
    spec->tolerations = unite(atoms, spec->tolerations, added->tolerations);
    spec->scheduler = added->scheduler ? added->scheduler : spec->scheduler;
    spec->priority_class = added->priority_class ? added->priority_class : spec->priority_class;
    spec->runtime_class = added->runtime_class ? added->runtime_class : spec->runtime_class;
    if (!spec->required_nodes)
        spec->required_nodes = added->required_nodes;
    else if (added->required_nodes && added->required_nodes != spec->required_nodes)
        obscure = "sets a node affinity";
    if (has_foreign_rule(added, labels))
        return "adds rules between pods";
    spec->terms = unite(atoms, spec->terms, added->terms);
    spec->spreads = unite(atoms, spec->spreads, added->spreads);
    return obscure;
}
