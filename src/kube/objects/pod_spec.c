/* Interns pod specs, and computes their selectors and total requests as Kubernetes does. */
#include "kube/objects/pod_spec.h"

const struct container *container_make(struct atoms *atoms, const struct container *draft)
{
    return ATOM_OF(atoms, struct container, draft);
}

const struct container *containers_find(LIST(struct container) containers, const char *name)
{
    EACH (i, containers)
        if (containers[i]->name == name)
            return containers[i];
    return NULL;
}

const struct pod_volume *pod_volume_make(struct atoms *atoms, const struct pod_volume *draft)
{
    return ATOM_OF(atoms, struct pod_volume, draft);
}

const struct pod_spec *pod_spec_make(struct atoms *atoms, const struct pod_spec *draft)
{
    return ATOM_OF(atoms, struct pod_spec, draft);
}

/* Returns `base` with a requirement on the pod's own value of each key, unless it has one
 * already. */
static selector require_own_values(struct atoms *atoms, selector base, LIST(char) keys,
                                   enum test test, label_list labels)
{
    EACH (i, keys) {
        const void *value = labels_value(labels, keys[i]);
        bool is_present = false;
        EACH (j, base)
            is_present |= base[j]->key == keys[i] && base[j]->test == test;
        if (value && !is_present)
            base = list_join(atoms, base,
                             list_of_one(atoms, require_values(atoms, keys[i], test,
                                                               list_of_one(atoms, value))));
    }
    return base;
}

static selector with_label_keys(struct atoms *atoms, selector base, const struct label_keys *keys,
                                label_list labels)
{
    if (!keys)
        return base;
    return require_own_values(atoms, require_own_values(atoms, base, keys->match, TEST_IN, labels),
                              keys->mismatch, TEST_NOT_IN, labels);
}

const struct pod_spec *pod_spec_merge_label_keys(struct atoms *atoms, const struct pod_spec *spec,
                                                 label_list labels)
{
    bool any = false;
    EACH (i, spec->terms)
        any |= spec->terms[i]->label_keys != NULL;
    EACH (i, spec->spreads)
        any |= spec->spreads[i]->label_keys != NULL;
    if (!any)
        return spec;
    struct pod_spec draft = *spec;
    size_t begin = list_begin(atoms);
    EACH (i, spec->terms) {
        struct pod_term term = *spec->terms[i];
        term.pods = with_label_keys(atoms, term.pods, term.label_keys, labels);
        term.label_keys = NULL;
        list_add(atoms, ATOM_OF(atoms, struct pod_term, &term));
    }
    draft.terms = list_end(atoms, begin);
    EACH (i, spec->spreads) {
        struct pod_spread spread = *spec->spreads[i];
        spread.pods = with_label_keys(atoms, spread.pods, spread.label_keys, labels);
        spread.label_keys = NULL;
        list_add(atoms, ATOM_OF(atoms, struct pod_spread, &spread));
    }
    draft.spreads = list_end(atoms, begin);
    return pod_spec_make(atoms, &draft);
}

matcher pod_spec_nodes(struct atoms *atoms, const struct pod_spec *spec)
{
    if (!spec->required_nodes)
        return spec->node_selector ? list_of_one(atoms, spec->node_selector) : NULL;
    size_t begin = list_begin(atoms);
    EACH (i, spec->required_nodes)
        list_add(atoms, list_join(atoms, spec->node_selector, spec->required_nodes[i]));
    return list_end(atoms, begin);
}

quantities containers_total(struct atoms *atoms, LIST(struct container) containers, bool of_limits,
                            quantities defaults)
{
    quantities long_running = NULL, peak = NULL;
    EACH (i, containers) {
        quantities own = of_limits ? containers[i]->limits : containers[i]->requests;
        own = quantities_merge(atoms, own, defaults, KEEP_FIRST);
        quantities with_it = quantities_merge(atoms, long_running, own, ADD_UP);
        if (containers[i]->role == INIT_CONTAINER)
            peak = quantities_merge(atoms, peak, with_it, KEEP_GREATER);
        else
            long_running = with_it;
    }
    return quantities_merge(atoms, peak, long_running, KEEP_GREATER);
}

quantities pod_spec_total(struct atoms *atoms, const struct pod_spec *spec, bool of_limits,
                          quantities defaults)
{
    quantities total = containers_total(atoms, spec->containers, of_limits, defaults);
    total = quantities_merge(atoms, of_limits ? spec->limits : spec->requests, total, KEEP_FIRST);
    if (!of_limits || !spec->overhead)
        return of_limits ? total : quantities_merge(atoms, total, spec->overhead, ADD_UP);
    /* Overhead is added only to the limits that are set. */
    size_t begin = list_begin(atoms);
    EACH (i, spec->overhead)
        if (quantities_find(total, spec->overhead[i]->name))
            list_add(atoms, spec->overhead[i]);
    return quantities_merge(atoms, total, list_end(atoms, begin), ADD_UP);
}
