/* Applies and checks the LimitRanges of a namespace. The messages copy the API server's. */
#include "kube/admission/limit_range.h"

struct checker {
    struct atoms *atoms;
    const char *refusal; /* the first refusal, or NULL */
};

static void refuse(struct checker *checker, const char *why)
{
    if (!checker->refusal)
        checker->refusal = why;
}

/* Checks one bound against `sides`, the requests and the limits. `sign` is 1 for a maximum, which
 * needs a limit, and -1 for a minimum, which needs a request. */
static void check_bound(struct checker *checker, const struct limit *limit,
                        const struct quantity *bound, int sign, const quantities sides[2])
{
    static const char *const side_names[] = {"request", "limit"};
    const char *rule = atom_format(checker->atoms, "%s %s usage per %s is %s",
                                   sign > 0 ? "maximum" : "minimum", bound->name, limit->type,
                                   quantity_format(bound->name, quantity_millis(bound)).text);
    int needed = sign > 0;
    if (!quantities_find(sides[needed], bound->name))
        refuse(checker,
               atom_format(checker->atoms, "%s.  No %s is specified", rule, side_names[needed]));
    for (int i = 0; i < 2; i++) {
        const struct quantity *own = quantities_find(sides[needed ^ i], bound->name);
        if (own && sign * (quantity_millis(own) - quantity_millis(bound)) > 0)
            refuse(checker,
                   atom_format(checker->atoms, "%s, but %s is %s", rule, side_names[needed ^ i],
                               quantity_format(own->name, quantity_millis(own)).text));
    }
}

static void check_limit(struct checker *checker, const struct limit *limit, quantities requests,
                        quantities limits)
{
    const quantities sides[] = {requests, limits};
    EACH (i, limit->min)
        check_bound(checker, limit, limit->min[i], -1, sides);
    EACH (i, limit->max)
        check_bound(checker, limit, limit->max[i], 1, sides);
    EACH (i, limit->max_ratio) {
        const char *name = limit->max_ratio[i]->name;
        double max = (double)quantity_millis(limit->max_ratio[i]) / 1000;
        double request = (double)quantity_millis(quantities_find(requests, name));
        double own_limit = (double)quantity_millis(quantities_find(limits, name));
        if (request <= 0 || own_limit <= 0 || own_limit / request > max)
            refuse(checker,
                   atom_format(checker->atoms, "%s max limit to request ratio per %s is %g, but %s",
                               name, limit->type, max,
                               request > 0 && own_limit > 0
                                   ? atom_format(checker->atoms, "provided ratio is %f",
                                                 own_limit / request)
                                   : "no request or no limit is specified"));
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

void limit_range_apply_defaults(struct kube *kube, struct pod_spec *spec, const char *namespace)
{
    struct atoms *atoms = kube->atoms;
    LIST(struct limit) limits = limits_in(kube, namespace);
    size_t begin = list_begin(atoms);
    EACH (c, spec->containers) {
        struct container own = *spec->containers[c];
        EACH (i, limits) {
            own.limits = quantities_merge(atoms, own.limits, limits[i]->default_limits, KEEP_FIRST);
            own.requests =
                quantities_merge(atoms, own.requests, limits[i]->default_requests, KEEP_FIRST);
        }
        list_add(atoms, container_make(atoms, &own));
    }
    spec->containers = list_end(atoms, begin);
}

struct container_bounds limit_range_bounds(struct kube *kube, const char *namespace,
                                           const char *resource)
{
    struct container_bounds bounds = {0};
    LIST(struct limit) limits = limits_in(kube, namespace);
    EACH (i, limits) {
        if (!text_is(limits[i]->type, "Container"))
            continue;
        millis min = quantity_millis(quantities_find(limits[i]->min, resource)),
               max = quantity_millis(quantities_find(limits[i]->max, resource));
        bounds.min = min > bounds.min ? min : bounds.min;
        bounds.max = max && (!bounds.max || max < bounds.max) ? max : bounds.max;
    }
    return bounds;
}

const char *limit_range_check_pod(struct kube *kube, const struct pod_spec *spec,
                                  const char *namespace)
{
    struct checker checker = {kube->atoms};
    struct pod_spec bare = *spec;
    bare.overhead = NULL;
    LIST(struct limit) limits = limits_in(kube, namespace);
    EACH (i, limits) {
        if (text_is(limits[i]->type, "Container"))
            EACH (c, spec->containers)
                check_limit(&checker, limits[i], spec->containers[c]->requests,
                            spec->containers[c]->limits);
        if (text_is(limits[i]->type, "Pod"))
            check_limit(&checker, limits[i], pod_spec_total(checker.atoms, &bare, false, NULL),
                        pod_spec_total(checker.atoms, &bare, true, NULL));
    }
    return checker.refusal;
}

const char *limit_range_check_claim(struct kube *kube, const struct claim *claim)
{
    struct checker checker = {kube->atoms};
    const char *storage = atom_text(checker.atoms, "storage");
    quantities size = list_of_one(
        checker.atoms, quantity_make(checker.atoms, storage, (millis)claim->spec->bytes * 1000));
    LIST(struct limit) limits = limits_in(kube, claim->object.namespace);
    EACH (i, limits)
        if (text_is(limits[i]->type, "PersistentVolumeClaim"))
            check_limit(&checker, limits[i], size, size);
    return checker.refusal;
}
