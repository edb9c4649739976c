#include "kube/quota.h"

/* What one object counts for. */
struct charge {
    const struct pod_spec *pod;
    quantities requests, limits;
    label_list scopes;
    const struct claim_spec *claim;
    bool spares_count; /* of objects */
};

struct ledger {
    const struct resource_quota *quota;
    millis *used; /* for each entry of `hard` */
};

/* The quotas of one namespace. */
struct ledgers {
    struct charge last; /* replicas come in runs */
    size_t count;
    struct ledger at[];
};

static bool asks_for_compute(const struct kube *kube, quantities list)
{
    return quantity_millis(quantities_find(list, kube->names.cpu)) ||
           quantity_millis(quantities_find(list, kube->names.memory));
}

static struct charge charge_of_pod(struct kube *kube, const struct pod_spec *pod)
{
    struct atoms *atoms = kube->atoms;
    struct charge charge = {pod, pod_spec_total(atoms, pod, false, NULL),
                            pod_spec_total(atoms, pod, true, NULL)};
    bool crosses = false;
    EACH (i, pod->terms)
        crosses |= pod->terms[i]->namespaces || pod->terms[i]->has_namespace_selector;
    const char *const scopes[] = {
        pod->deadline_seconds ? "Terminating" : "NotTerminating",
        asks_for_compute(kube, charge.requests) || asks_for_compute(kube, charge.limits)
            ? "NotBestEffort"
            : "BestEffort",
        crosses ? "CrossNamespacePodAffinity" : NULL,
        pod->priority_class ? "PriorityClass" : NULL,
    };
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (scopes[i])
            list_add(atoms,
                     label_make(atoms, atom_text(atoms, scopes[i]),
                                pod->priority_class ? pod->priority_class : kube->names.pods));
    charge.scopes = list_end(atoms, begin);
    return charge;
}

static millis value_named(quantities list, const char *name)
{
    EACH (i, list)
        if (text_is(list[i]->name, name))
            return quantity_millis(list[i]);
    return 0;
}

static millis claim_usage(const struct claim_spec *claim, const char *name)
{
    static const char of_class[] = ".storageclass.storage.k8s.io/";
    if (claim->class_name && text_begins(name, claim->class_name) &&
        text_begins(name + strlen(claim->class_name), of_class))
        name += strlen(claim->class_name) + strlen(of_class);
    if (text_among(name, "persistentvolumeclaims count/persistentvolumeclaims"))
        return 1000;
    return text_is(name, "requests.storage") ? (millis)claim->bytes * 1000 : 0;
}

static millis usage(const struct charge *charge, const char *name)
{
    if (charge->claim)
        return claim_usage(charge->claim, name);
    if (text_among(name, "pods count/pods"))
        return charge->spares_count && strchr(name, '/') ? 0 : 1000;
    if (text_begins(name, "limits."))
        return strchr(name, '/') ? 0 : value_named(charge->limits, name + strlen("limits."));
    if (text_begins(name, "requests."))
        return value_named(charge->requests, name + strlen("requests."));
    return strchr(name, '/') ? 0 : value_named(charge->requests, name);
}

static void book(struct ledgers *ledgers, const struct charge *charge, int sign)
{
    EACH_OF (struct ledger, ledger, ledgers->at, ledgers->count)
        if (selector_matches(ledger->quota->scopes, charge->scopes))
            EACH (i, ledger->quota->hard)
                ledger->used[i] += sign * usage(charge, ledger->quota->hard[i]->name);
}

static void book_on_trail(struct kube *kube, struct ledgers *ledgers, const struct charge *charge,
                          int sign)
{
    EACH_OF (struct ledger, ledger, ledgers->at, ledgers->count)
        EACH (i, ledger->quota->hard)
            TRAIL(&kube->trail, ledger->used[i]);
    book(ledgers, charge, sign);
}

static const struct charge *pod_charge(struct kube *kube, struct ledgers *ledgers,
                                       const struct pod *pod)
{
    if (ledgers->last.pod != pod->spec)
        ledgers->last = charge_of_pod(kube, pod->spec);
    return &ledgers->last;
}

/* What is in use is what the dumped objects add up to, or the quota's own figure if higher. */
static void count_existing(struct kube *kube, struct ledgers *ledgers, const char *namespace)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == namespace && !pod->finished)
            book(ledgers, pod_charge(kube, ledgers, pod), 1);
    EACH_OBJECT (struct claim, claim, &kube->store, KIND_CLAIM)
        if (claim->object.namespace == namespace)
            book(ledgers, &(struct charge){.claim = claim->spec}, 1);
    EACH_OF (struct ledger, ledger, ledgers->at, ledgers->count) {
        EACH (i, ledger->quota->hard) {
            millis stated = value_named(ledger->quota->used, ledger->quota->hard[i]->name);
            ledger->used[i] = stated > ledger->used[i] ? stated : ledger->used[i];
        }
    }
}

static struct ledgers *ledgers_of(struct kube *kube, const char *namespace)
{
    struct ledgers *ledgers = map_get(&kube->quota_ledgers, namespace);
    if (ledgers)
        return ledgers;
    size_t count = 0;
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        count += quota->object.namespace == namespace;
    ledgers = must(arena_array(&kube->arena, 1, sizeof *ledgers + count * sizeof *ledgers->at));
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        if (quota->object.namespace == namespace)
            ledgers->at[ledgers->count++] = (struct ledger){
                quota, must(arena_array(&kube->arena, list_count(quota->hard), sizeof(millis)))};
    if (count)
        count_existing(kube, ledgers, namespace);
    must_hold(map_put(&kube->quota_ledgers, namespace, ledgers));
    return ledgers;
}

/* A quota on CPU or memory demands that every container states it. */
static const char *find_unstated(struct kube *kube, const struct resource_quota *quota,
                                 const struct pod_spec *pod)
{
    if (pod->requests || pod->limits)
        return NULL;
    EACH (i, quota->hard) {
        const char *name = quota->hard[i]->name;
        if (!text_among(name, "cpu memory requests.cpu requests.memory limits.cpu limits.memory"))
            continue;
        const char *resource = text_ends(name, "cpu") ? kube->names.cpu : kube->names.memory;
        EACH (c, pod->containers) {
            const struct container *container = pod->containers[c];
            if (!quantities_find(text_begins(name, "limits.") ? container->limits
                                                              : container->requests,
                                 resource))
                return atom_format(kube->atoms, "failed quota: %s: must specify %s for: %s",
                                   object_name(&quota->object), name, container->name);
        }
    }
    return NULL;
}

static const char *find_excess(struct kube *kube, const struct ledger *ledger,
                               const struct charge *charge)
{
    quantities hard = ledger->quota->hard;
    struct text parts[3] = {0};
    EACH (i, hard) {
        millis values[] = {usage(charge, hard[i]->name), ledger->used[i], quantity_millis(hard[i])};
        for (size_t p = 0; values[0] && values[0] + values[1] > values[2] && p < 3; p++) {
            text_separate(&parts[p], ",");
            text_add(&parts[p], "%s=%s", hard[i]->name,
                     quantity_format(hard[i]->name, values[p]).text);
        }
    }
    const char *refusal = NULL;
    if (parts[0].count)
        refusal =
            atom_format(kube->atoms, "exceeded quota: %s, requested: %s, used: %s, limited: %s",
                        object_name(&ledger->quota->object), parts[0].at, parts[1].at, parts[2].at);
    for (size_t p = 0; p < 3; p++)
        vec_free(&parts[p]);
    return refusal;
}

static const char *admit(struct kube *kube, struct ledgers *ledgers, const struct charge *charge)
{
    EACH_OF (const struct ledger, ledger, ledgers->at, ledgers->count) {
        if (!selector_matches(ledger->quota->scopes, charge->scopes))
            continue;
        const char *refusal = charge->pod ? find_unstated(kube, ledger->quota, charge->pod) : NULL;
        if (refusal || (refusal = find_excess(kube, ledger, charge)))
            return refusal;
    }
    book_on_trail(kube, ledgers, charge, 1);
    return NULL;
}

const char *quota_admit_pod(struct kube *kube, const struct pod *pod)
{
    struct ledgers *ledgers = ledgers_of(kube, pod->object.namespace);
    return ledgers->count ? admit(kube, ledgers, pod_charge(kube, ledgers, pod)) : NULL;
}

const char *quota_admit_claim(struct kube *kube, const struct claim *claim)
{
    return admit(kube, ledgers_of(kube, claim->object.namespace),
                 &(struct charge){.claim = claim->spec});
}

void quota_release_pod(struct kube *kube, const struct pod *pod)
{
    struct ledgers *ledgers = ledgers_of(kube, pod->object.namespace);
    if (ledgers->count)
        book_on_trail(kube, ledgers, pod_charge(kube, ledgers, pod), -1);
}

void quota_release_lost_pod(struct kube *kube, const struct pod *pod)
{
    struct ledgers *ledgers = ledgers_of(kube, pod->object.namespace);
    if (!ledgers->count)
        return;
    struct charge charge = *pod_charge(kube, ledgers, pod);
    charge.spares_count = true;
    book_on_trail(kube, ledgers, &charge, -1);
}
