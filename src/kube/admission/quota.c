#include "kube/admission/quota.h"

#include "kube/admission/admission_state.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

/* What one object counts for. */
struct charge {
    const struct pod_spec *pod;
    quantities requests, limits;
    label_list scopes;
    const struct claim_spec *claim;
    quantities counts; /* of any other object, by the names that quotas use */
    bool spares_count; /* of objects */
};

struct ledger {
    const struct resource_quota *quota;
    millis *used;   /* for each entry of `hard` */
    millis *unseen; /* of that, what no dumped object accounts for */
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

static struct charge charge_of_claim(struct kube *kube, const struct claim_spec *claim)
{
    struct atoms *atoms = kube->atoms;
    const char *class = claim->attributes_class;
    return (struct charge){
        .claim = claim,
        .scopes =
            class ? list_of_one(atoms,
                                label_make(atoms, atom_text(atoms, "VolumeAttributesClass"), class))
                  : NULL};
}

static quantities with_count(struct atoms *atoms, quantities counts, const char *name,
                             int64_t count)
{
    return count > 0
               ? quantities_merge(atoms, counts,
                                  list_of_one(atoms, quantity_make(atoms, atom_text(atoms, name),
                                                                   (millis)count * 1000)),
                                  ADD_UP)
               : counts;
}

/* A few core kinds also go by their bare names. */
static struct charge charge_of_objects(struct atoms *atoms, const char *resource, int64_t count)
{
    quantities counts = with_count(atoms, NULL, atom_format(atoms, "count/%s", resource), count);
    bool has_bare_name = text_is_one_of(
        resource, "configmaps secrets services replicationcontrollers resourcequotas");
    return (struct charge){.counts =
                               with_count(atoms, counts, resource, has_bare_name ? count : 0)};
}

/* What it adds to `old`, which may be NULL. */
static struct charge charge_of_service(struct atoms *atoms, const struct service *service,
                                       const struct service *old)
{
    quantities counts = with_count(atoms, NULL, "services.loadbalancers",
                                   service->is_load_balancer - (old && old->is_load_balancer));
    return (struct charge){
        .counts = with_count(atoms, counts, "services.nodeports",
                             service->node_port_count - (old ? old->node_port_count : 0))};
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
    if (text_is_one_of(name, "persistentvolumeclaims count/persistentvolumeclaims"))
        return 1000;
    return text_is(name, "requests.storage") ? (millis)claim->bytes * 1000 : 0;
}

static millis usage(const struct charge *charge, const char *name)
{
    if (charge->claim)
        return charge->spares_count && !text_ends(name, "requests.storage")
                   ? 0
                   : claim_usage(charge->claim, name);
    if (!charge->pod)
        return value_named(charge->counts, name);
    if (text_is_one_of(name, "pods count/pods"))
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

static void book_on_undo_log(struct kube *kube, struct ledgers *ledgers,
                             const struct charge *charge, int sign)
{
    EACH_OF (struct ledger, ledger, ledgers->at, ledgers->count)
        EACH (i, ledger->quota->hard)
            UNDO_SAVE(&kube->undo_log, ledger->used[i]);
    book(ledgers, charge, sign);
}

static const struct charge *pod_charge(struct kube *kube, struct ledgers *ledgers,
                                       const struct pod *pod)
{
    if (ledgers->last.pod != pod->spec)
        ledgers->last = charge_of_pod(kube, pod->spec);
    return &ledgers->last;
}

/* The resource that a quota counts under this name. */
static const char *counted_by(struct atoms *atoms, const char *name)
{
    return text_begins(name, "count/") ? atom_text(atoms, name + strlen("count/")) : name;
}

static int64_t count_objects(struct kube *kube, const char *resource, const char *namespace)
{
    const struct map_slot *others =
        map_find(&kube->input.other_objects, MAP_KEY(kube_other_key(kube, resource, namespace)));
    int64_t count = others ? others->number : 0;
    EACH_DUMPED_KIND (kind)
        if (kind != KIND_POD && kind != KIND_CLAIM &&
            text_begins(resource, kind_info(kind)->plural) &&
            resource ==
                kind_resource(kube->atoms, kind_info(kind)->name, kind_info(kind)->api_version))
            EACH_OBJECT (struct object, object, &kube->store, kind)
                count += object->namespace == namespace;
    return count;
}

/* What is in use is what the dumped objects add up to, or the quota's own figure if higher. */
static void count_existing(struct kube *kube, struct ledgers *ledgers, const char *namespace)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == namespace && !pod->finished)
            book(ledgers, pod_charge(kube, ledgers, pod), 1);
    EACH_OBJECT (struct claim, claim, &kube->store, KIND_CLAIM) {
        if (claim->object.namespace != namespace)
            continue;
        struct charge charge = charge_of_claim(kube, claim->spec);
        book(ledgers, &charge, 1);
    }
    EACH_OBJECT (struct service, service, &kube->store, KIND_SERVICE) {
        if (service->object.namespace != namespace)
            continue;
        struct charge charge = charge_of_service(kube->atoms, service, NULL);
        book(ledgers, &charge, 1);
    }
    EACH_OF (struct ledger, ledger, ledgers->at, ledgers->count) {
        EACH (i, ledger->quota->hard) {
            const char *name = ledger->quota->hard[i]->name;
            ledger->used[i] +=
                (millis)count_objects(kube, counted_by(kube->atoms, name), namespace) * 1000;
            millis unseen = value_named(ledger->quota->used, name) - ledger->used[i];
            ledger->used[i] += ledger->unseen[i] = unseen > 0 ? unseen : 0;
        }
    }
}

/* A pod stops counting once its grace period is over, except as an object if it never ends. */
static void release_terminating(struct kube *kube, struct ledgers *ledgers, const char *namespace)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (pod->object.namespace != namespace || pod->finished || !pod->object.terminating)
            continue;
        struct charge charge = *pod_charge(kube, ledgers, pod);
        charge.spares_count = pod_why_stuck_terminating(kube, pod);
        book(ledgers, &charge, -1);
    }
}

static struct ledgers *ledgers_of(struct kube *kube, const char *namespace)
{
    struct ledgers *ledgers = map_get(&kube->admission->quota_usage, namespace);
    if (ledgers)
        return ledgers;
    size_t count = 0;
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        count += quota->object.namespace == namespace;
    ledgers = must(arena_array(&kube->arena, 1, sizeof *ledgers + count * sizeof *ledgers->at));
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        if (quota->object.namespace == namespace)
            ledgers->at[ledgers->count++] = (struct ledger){
                quota, must(arena_array(&kube->arena, list_count(quota->hard), sizeof(millis))),
                must(arena_array(&kube->arena, list_count(quota->hard), sizeof(millis)))};
    if (count) {
        count_existing(kube, ledgers, namespace);
        release_terminating(kube, ledgers, namespace);
    }
    must_hold(map_put(&kube->admission->quota_usage, namespace, ledgers));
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
        if (!text_is_one_of(name,
                            "cpu memory requests.cpu requests.memory limits.cpu limits.memory"))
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
    book_on_undo_log(kube, ledgers, charge, 1);
    return NULL;
}

const char *quota_admit_pod(struct kube *kube, const struct pod *pod)
{
    struct ledgers *ledgers = ledgers_of(kube, pod->object.namespace);
    return ledgers->count ? admit(kube, ledgers, pod_charge(kube, ledgers, pod)) : NULL;
}

const char *quota_admit_claim(struct kube *kube, const struct claim *claim)
{
    struct charge charge = charge_of_claim(kube, claim->spec);
    return admit(kube, ledgers_of(kube, claim->object.namespace), &charge);
}

const char *quota_admit_claim_resize(struct kube *kube, const struct claim *claim, int64_t bytes)
{
    struct claim_spec more = *claim->spec;
    more.bytes = bytes;
    struct charge charge = charge_of_claim(kube, &more);
    charge.spares_count = true;
    return admit(kube, ledgers_of(kube, claim->object.namespace), &charge);
}

/* If the object could be one of those that every quota in its way has counted and the dump lacks,
 * takes it for one. */
static bool take_for_unseen(struct ledgers *ledgers, const struct charge *charge)
{
    EACH_OF (struct ledger, ledger, ledgers->at, ledgers->count) {
        EACH (i, ledger->quota->hard) {
            millis asked = usage(charge, ledger->quota->hard[i]->name);
            if (asked && ledger->used[i] + asked > quantity_millis(ledger->quota->hard[i]) &&
                (ledger->unseen[i] -= asked) < 0)
                return false;
        }
    }
    return true;
}

const char *quota_admit_object(struct kube *kube, const char *namespace, const char *resource,
                               const char *may_exist)
{
    struct ledgers *ledgers = ledgers_of(kube, namespace);
    struct charge charge = charge_of_objects(kube->atoms, resource, ledgers->count > 0);
    const char *refusal = admit(kube, ledgers, &charge);
    if (!refusal || !may_exist || !take_for_unseen(ledgers, &charge))
        return refusal;
    kube_note_unknown(kube, may_exist,
                      atom_format(kube->atoms,
                                  "is refused if it is new, and the dump does not show whether it "
                                  "is (%s); add the output of: kubectl get %s -n %s -o json",
                                  refusal, resource, namespace));
    return NULL;
}

const char *quota_admit_service(struct kube *kube, const struct service *service)
{
    struct charge charge = charge_of_service(
        kube->atoms, service, store_get(&kube->store, KIND_SERVICE, service->object.key));
    return admit(kube, ledgers_of(kube, service->object.namespace), &charge);
}

bool quota_exists_in(struct kube *kube, const char *namespace)
{
    return ledgers_of(kube, namespace)->count;
}

void quota_release_pod(struct kube *kube, const struct pod *pod)
{
    struct ledgers *ledgers = ledgers_of(kube, pod->object.namespace);
    if (ledgers->count && !pod->object.terminating)
        book_on_undo_log(kube, ledgers, pod_charge(kube, ledgers, pod), -1);
}

void quota_release_stuck_pod(struct kube *kube, const struct pod *pod)
{
    struct ledgers *ledgers = ledgers_of(kube, pod->object.namespace);
    if (!ledgers->count || pod->object.terminating)
        return;
    struct charge charge = *pod_charge(kube, ledgers, pod);
    charge.spares_count = true;
    book_on_undo_log(kube, ledgers, &charge, -1);
}
