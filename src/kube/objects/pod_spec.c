/* Interns pod specs, and computes their selectors and total requests as Kubernetes does. */
#include "kube/objects/pod_spec.h"

const struct container *container_make(struct atoms *atoms, const struct container *draft)
{
    return ATOM_OF(atoms, struct container, draft);
}

const struct container *containers_find(LIST(struct container) containers, const char *name)
{
    size_t i = list_find(containers, name);
    return i < list_count(containers) ? containers[i] : NULL;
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
    size_t begin = list_begin(atoms);
    EACH (i, keys) {
        const void *value = labels_value(labels, keys[i]);
        size_t j = list_find(base, keys[i]);
        while (j < list_count(base) && (base[j]->key != keys[i] || base[j]->test != test))
            j++;
        if (value && j == list_count(base))
            list_add(atoms, require_values(atoms, keys[i], test, list_of_one(atoms, value)));
    }
    return list_join(atoms, base, list_end_distinct(atoms, begin));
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

struct node_matchers pod_spec_nodes(struct atoms *atoms, const struct pod_spec *spec)
{
    enum {
        MAX_JOINED = 10000 /* joining copies the selector into every term */
    };
    matcher terms = spec->required_nodes;
    if (!spec->node_selector)
        return (struct node_matchers){terms};
    if (!terms || list_count(terms) * list_count(spec->node_selector) > MAX_JOINED)
        return (struct node_matchers){list_of_one(atoms, spec->node_selector), terms};
    size_t begin = list_begin(atoms);
    EACH (i, terms)
        list_add(atoms, list_join(atoms, spec->node_selector, terms[i]));
    return (struct node_matchers){list_end(atoms, begin)};
}

/* What some consecutive containers need. */
struct container_sums {
    quantities long_running;
    quantities peak; /* the most that an init container and the sidecars before it need */
};

/* Halves the containers, since adding them one by one is quadratic if they name many resources. */
static struct container_sums sum_containers(struct atoms *atoms,
                                            const struct container *const *containers, size_t count,
                                            bool of_limits, quantities defaults)
{
    if (count == 1) {
        quantities own = of_limits ? containers[0]->limits : containers[0]->requests;
        own = quantities_merge(atoms, own, defaults, KEEP_FIRST);
        return containers[0]->role == INIT_CONTAINER ? (struct container_sums){.peak = own}
                                                     : (struct container_sums){own};
    }
    size_t half = count / 2;
    struct container_sums sums = sum_containers(atoms, containers, half, of_limits, defaults);
    struct container_sums later =
        sum_containers(atoms, containers + half, count - half, of_limits, defaults);
    if (later.peak)
        sums.peak = quantities_merge(atoms, sums.peak,
                                     quantities_merge(atoms, sums.long_running, later.peak, ADD_UP),
                                     KEEP_GREATER);
    sums.long_running = quantities_merge(atoms, sums.long_running, later.long_running, ADD_UP);
    return sums;
}

quantities containers_total(struct atoms *atoms, LIST(struct container) containers, bool of_limits,
                            quantities defaults)
{
    if (!containers)
        return NULL;
    struct container_sums sums =
        sum_containers(atoms, containers, list_count(containers), of_limits, defaults);
    return quantities_merge(atoms, sums.peak, sums.long_running, KEEP_GREATER);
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
