/* Tracks the usage of each ResourceQuota. A namespace's usage is computed when it is first
 * needed. */
#include "kube/admission/quota.h"
#include "kube/admission/card_admission.h"

#include "kube/admission/admission_state.h"
#include "kube/admission/device_admission.h"
#include "kube/admission/device_quota.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

/* What one object adds to a quota's usage. It describes a pod, a claim, or counts of other
 * things. */
struct charge {
    const struct pod_spec *pod;
    quantities requests, limits;
    label_list scopes;
    const struct claim_spec *claim;
    quantities counts; /* for other objects, under the names that quotas use */
    bool skips_count;  /* it does not change the count of objects */
};

/* The usage of one quota. */
struct quota_usage {
    const struct resource_quota *quota;
    millis *used;   /* one amount for each entry of the quota's `hard` */
    millis *unseen; /* the part of `used` that no dumped object accounts for */
    millis *loaded; /* `used` before anything was charged or given back */
    bool is_deleted;
};

/* The quotas of one namespace. */
struct namespace_quotas {
    struct charge last; /* a memo, since replicas of one spec are admitted in a row */
    size_t count;
    struct quota_usage at[];
};

static bool asks_for_compute(const struct kube *kube, quantities list)
{
    return quantity_millis(quantities_find(list, kube->names.cpu)) ||
           quantity_millis(quantities_find(list, kube->names.memory));
}

/* Each scope of the pod becomes a label, for a quota's `scopes` to match. Only the PriorityClass
 * scope has a meaningful value. */
static struct charge charge_of_pod(struct kube *kube, const struct pod_spec *pod)
{
    struct atoms *atoms = kube->atoms;
    struct charge charge = {pod, pod_spec_total(atoms, pod, false, NULL),
                            pod_spec_total(atoms, pod, true, NULL)};
    charge.counts = card_admission_quota_charge(kube, pod);
    bool crosses_namespaces = false;
    EACH (i, pod->terms)
        crosses_namespaces |= pod->terms[i]->namespaces || pod->terms[i]->has_namespace_selector;
    const char *const scopes[] = {
        pod->deadline_seconds ? "Terminating" : "NotTerminating",
        asks_for_compute(kube, charge.requests) || asks_for_compute(kube, charge.limits)
            ? "NotBestEffort"
            : "BestEffort",
        crosses_namespaces ? "CrossNamespacePodAffinity" : NULL,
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

/* Returns the charge for `count` objects. Quotas may name a few core kinds without "count/". */
static struct charge charge_of_objects(struct atoms *atoms, const char *resource, int64_t count)
{
    quantities counts = with_count(atoms, NULL, atom_format(atoms, "count/%s", resource), count);
    bool has_bare_name = text_is_one_of(
        resource, "configmaps secrets services replicationcontrollers resourcequotas");
    return (struct charge){.counts =
                               with_count(atoms, counts, resource, has_bare_name ? count : 0)};
}

/* Returns the charge for what `service` adds to `old`, which may be NULL. */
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

/* Returns how much the charge adds to the entry of `hard` that has this name. */
static millis charged_amount(const struct charge *charge, const char *name)
{
    if (charge->claim)
        return charge->skips_count && !text_ends(name, "requests.storage")
                   ? 0
                   : claim_usage(charge->claim, name);
    if (!charge->pod)
        return value_named(charge->counts, name);
    if (text_is_one_of(name, "pods count/pods"))
        return charge->skips_count && strchr(name, '/') ? 0 : 1000;
    if (text_begins(name, "limits."))
        return strchr(name, '/') ? value_named(charge->counts, name)
                                 : value_named(charge->limits, name + strlen("limits."));
    if (text_begins(name, "requests."))
        return value_named(charge->requests, name + strlen("requests."));
    return strchr(name, '/') ? 0 : value_named(charge->requests, name);
}

static void add_charge(struct namespace_quotas *quotas, const struct charge *charge, int sign)
{
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count)
        if (selector_matches(usage->quota->scopes, charge->scopes))
            EACH (i, usage->quota->hard)
                usage->used[i] += sign * charged_amount(charge, usage->quota->hard[i]->name);
}

static void add_charge_undoably(struct kube *kube, struct namespace_quotas *quotas,
                                const struct charge *charge, int sign)
{
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count)
        EACH (i, usage->quota->hard)
            UNDO_SAVE(&kube->undo_log, usage->used[i]);
    add_charge(quotas, charge, sign);
}

static const struct charge *pod_charge(struct kube *kube, struct namespace_quotas *quotas,
                                       const struct pod *pod)
{
    if (quotas->last.pod != pod->spec)
        quotas->last = charge_of_pod(kube, pod->spec);
    return &quotas->last;
}

/* Returns the resource that a quota counts under this name. */
static const char *counted_resource(struct atoms *atoms, const char *name)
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

/* Sets the usage to the sum over the dumped objects, or to the quota's own status if that is
 * higher. */
static void count_existing(struct kube *kube, struct namespace_quotas *quotas,
                           const char *namespace)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == namespace && !pod->finished && !pod->origin.suspended_workload)
            add_charge(quotas, pod_charge(kube, quotas, pod), 1);
    EACH_OBJECT (struct claim, claim, &kube->store, KIND_CLAIM) {
        if (claim->object.namespace != namespace)
            continue;
        struct charge charge = charge_of_claim(kube, claim->spec);
        add_charge(quotas, &charge, 1);
    }
    EACH_OBJECT (struct resource_claim, claim, &kube->store, KIND_RESOURCE_CLAIM)
        if (claim->base.object.namespace == namespace)
            add_charge(quotas, &(struct charge){.counts = device_quota_of_claim(kube, claim)}, 1);
    EACH_OBJECT (struct service, service, &kube->store, KIND_SERVICE) {
        if (service->object.namespace != namespace)
            continue;
        struct charge charge = charge_of_service(kube->atoms, service, NULL);
        add_charge(quotas, &charge, 1);
    }
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count) {
        EACH (i, usage->quota->hard) {
            const char *name = usage->quota->hard[i]->name;
            usage->used[i] +=
                (millis)count_objects(kube, counted_resource(kube->atoms, name), namespace) * 1000;
            millis unseen = value_named(usage->quota->used, name) - usage->used[i];
            usage->used[i] += usage->unseen[i] = unseen > 0 ? unseen : 0;
        }
    }
}

/* Releases the terminating pods. A pod stops counting once its grace period is over, but a pod that
 * is stuck still counts toward `count/pods`. */
static void release_terminating(struct kube *kube, struct namespace_quotas *quotas,
                                const char *namespace)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (pod->object.namespace != namespace || pod->finished || !pod->object.terminating)
            continue;
        struct charge charge = *pod_charge(kube, quotas, pod);
        charge.skips_count = pod_why_stuck_terminating(kube, pod);
        add_charge(quotas, &charge, -1);
        if (!charge.skips_count)
            add_charge(quotas,
                       &(struct charge){.counts = device_quota_of_pod(kube, pod, EXISTING_CLAIMS)},
                       -1);
    }
}

static struct namespace_quotas *quotas_of(struct kube *kube, const char *namespace)
{
    struct namespace_quotas *quotas = kube->proposal.is_before_release
                                          ? map_get(&kube->admission->quota_usage_before, namespace)
                                          : NULL;
    quotas = quotas ? quotas : map_get(&kube->admission->quota_usage, namespace);
    if (quotas)
        return quotas;
    size_t count = 0;
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        count += quota->object.namespace == namespace;
    quotas = must(arena_array(&kube->arena, 1, sizeof *quotas + count * sizeof *quotas->at));
    EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
        if (quota->object.namespace == namespace)
            quotas->at[quotas->count++] = (struct quota_usage){
                quota, must(arena_array(&kube->arena, list_count(quota->hard), sizeof(millis))),
                must(arena_array(&kube->arena, list_count(quota->hard), sizeof(millis)))};
    if (count) {
        count_existing(kube, quotas, namespace);
        release_terminating(kube, quotas, namespace);
    }
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count) {
        size_t entries = list_count(usage->quota->hard);
        usage->loaded = must(arena_array(&kube->arena, entries, sizeof(millis)));
        memcpy(usage->loaded, usage->used, entries * sizeof(millis));
    }
    must_have_memory(map_put(&kube->admission->quota_usage, namespace, quotas));
    return quotas;
}

void quota_forget_usage(struct kube *kube, const char *namespace)
{
    map_remove(&kube->admission->quota_usage, MAP_KEY(namespace));
}

void quota_set_deleted(struct kube *kube, const struct object *quota, bool is_deleted)
{
    struct namespace_quotas *quotas = quotas_of(kube, quota->namespace);
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count) {
        if (usage->quota->object.key != quota->key)
            continue;
        UNDO_SAVE(&kube->undo_log, usage->is_deleted);
        usage->is_deleted = is_deleted;
    }
}

void quota_keep_for_hooks(struct kube *kube, const char *namespace)
{
    if (map_get(&kube->admission->quota_usage_before, namespace))
        return;
    struct namespace_quotas *quotas = quotas_of(kube, namespace);
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count) {
        struct resource_quota *copy = must(arena_array(&kube->arena, 1, sizeof *copy));
        *copy = *usage->quota;
        usage->quota = copy;
    }
    map_remove(&kube->admission->quota_usage, MAP_KEY(namespace));
    must_have_memory(map_put(&kube->admission->quota_usage_before, namespace, quotas));
}

/* Returns the refusal for a container that omits CPU or memory although the quota limits it, or
 * NULL. */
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

static const char *find_excess(struct kube *kube, const struct quota_usage *usage,
                               const struct charge *charge)
{
    quantities hard = usage->quota->hard;
    struct text parts[3] = {0};
    EACH (i, hard) {
        millis values[] = {charged_amount(charge, hard[i]->name), usage->used[i],
                           quantity_millis(hard[i])};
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
                        object_name(&usage->quota->object), parts[0].at, parts[1].at, parts[2].at);
    for (size_t p = 0; p < 3; p++)
        vec_free(&parts[p]);
    return refusal;
}

static const char *find_refusal(struct kube *kube, const struct namespace_quotas *quotas,
                                const struct charge *charge)
{
    EACH_OF (const struct quota_usage, usage, quotas->at, quotas->count) {
        if (usage->is_deleted || !selector_matches(usage->quota->scopes, charge->scopes))
            continue;
        const char *refusal = charge->pod ? find_unstated(kube, usage->quota, charge->pod) : NULL;
        if (refusal || (refusal = find_excess(kube, usage, charge)))
            return refusal;
    }
    return NULL;
}

static const char *admit(struct kube *kube, struct namespace_quotas *quotas,
                         const struct charge *charge)
{
    const char *refusal = find_refusal(kube, quotas, charge);
    if (!refusal)
        add_charge_undoably(kube, quotas, charge, 1);
    return refusal;
}

static const char *admit_claims(struct kube *kube, struct namespace_quotas *quotas,
                                quantities claims)
{
    const char *refusal = claims ? admit(kube, quotas, &(struct charge){.counts = claims}) : NULL;
    return refusal ? atom_format(kube->atoms, CLAIM_IS_FORBIDDEN "%s", refusal) : NULL;
}

const char *quota_admit_pod(struct kube *kube, const struct pod *pod)
{
    struct namespace_quotas *quotas = quotas_of(kube, pod->object.namespace);
    if (!quotas->count)
        return NULL;
    const struct charge *charge = pod_charge(kube, quotas, pod);
    quantities claims = device_quota_of_pod(kube, pod, CLAIMS_OF_NEW_POD);
    const char *refusal = claims ? find_refusal(kube, quotas, charge) : NULL;
    refusal = refusal ? refusal : admit_claims(kube, quotas, claims);
    return refusal ? refusal : admit(kube, quotas, charge);
}

void quota_admit_missing_claims(struct kube *kube, const struct pod *pod)
{
    quantities claims = kube->store.kinds[KIND_RESOURCE_QUOTA].by_key.count
                            ? device_quota_of_pod(kube, pod, MISSING_CLAIMS)
                            : NULL;
    if (!claims)
        return;
    const char *refusal = admit_claims(kube, quotas_of(kube, pod->object.namespace), claims);
    must_slot(&kube->admission->missing_claims, pod->object.key)->constant = refusal;
}

const char *quota_admit_devices(struct kube *kube, const struct resource_claim *claim)
{
    return admit(kube, quotas_of(kube, claim->base.object.namespace),
                 &(struct charge){.counts = device_quota_of_claim(kube, claim)});
}

const char *quota_admit_claim(struct kube *kube, const struct claim *claim)
{
    struct charge charge = charge_of_claim(kube, claim->spec);
    return admit(kube, quotas_of(kube, claim->object.namespace), &charge);
}

const char *quota_admit_claim_resize(struct kube *kube, const struct claim *claim, int64_t bytes)
{
    struct claim_spec more = *claim->spec;
    more.bytes = bytes;
    struct charge charge = charge_of_claim(kube, &more);
    charge.skips_count = true;
    return admit(kube, quotas_of(kube, claim->object.namespace), &charge);
}

/* Returns whether the object could exist already: every quota that it would exceed has counted an
 * object that the dump lacks. It uses up one such unseen object. */
static bool may_be_counted_already(struct namespace_quotas *quotas, const struct charge *charge)
{
    EACH_OF (struct quota_usage, usage, quotas->at, quotas->count) {
        EACH (i, usage->quota->hard) {
            millis asked = charged_amount(charge, usage->quota->hard[i]->name);
            if (asked && usage->used[i] + asked > quantity_millis(usage->quota->hard[i]) &&
                (usage->unseen[i] -= asked) < 0)
                return false;
        }
    }
    return true;
}

const char *quota_admit_object(struct kube *kube, const char *namespace, const char *resource,
                               const char *may_exist)
{
    struct namespace_quotas *quotas = quotas_of(kube, namespace);
    struct charge charge = charge_of_objects(kube->atoms, resource, quotas->count ? 1 : 0);
    const char *refusal = admit(kube, quotas, &charge);
    if (!refusal || !may_exist || !may_be_counted_already(quotas, &charge))
        return refusal;
    kube_doubt_unassumable(
        kube, may_exist,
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
    return admit(kube, quotas_of(kube, service->object.namespace), &charge);
}

bool quota_exists_in(struct kube *kube, const char *namespace)
{
    return quotas_of(kube, namespace)->count;
}

static void release_claims(struct kube *kube, struct namespace_quotas *quotas,
                           const struct pod *pod, enum pod_claims which)
{
    struct charge charge = {.counts = device_quota_of_pod(kube, pod, which)};
    if (charge.counts)
        add_charge_undoably(kube, quotas, &charge, -1);
}

void quota_release_pod(struct kube *kube, const struct pod *pod)
{
    struct namespace_quotas *quotas = quotas_of(kube, pod->object.namespace);
    if (!quotas->count || pod->object.terminating)
        return;
    add_charge_undoably(kube, quotas, pod_charge(kube, quotas, pod), -1);
    release_claims(kube, quotas, pod, pod->object.proposed ? CLAIMS_OF_NEW_POD : EXISTING_CLAIMS);
    const struct map_slot *missing =
        map_find(&kube->admission->missing_claims, MAP_KEY(pod->object.key));
    if (missing && !missing->constant && !pod->object.proposed)
        release_claims(kube, quotas, pod, MISSING_CLAIMS);
}

void quota_release_stuck_pod(struct kube *kube, const struct pod *pod)
{
    struct namespace_quotas *quotas = quotas_of(kube, pod->object.namespace);
    if (!quotas->count || pod->object.terminating)
        return;
    struct charge charge = *pod_charge(kube, quotas, pod);
    charge.skips_count = true;
    add_charge_undoably(kube, quotas, &charge, -1);
}

struct quota_use quota_use_of(const struct kube *kube, const struct resource_quota *quota)
{
    const struct namespace_quotas *quotas =
        map_get(&kube->admission->quota_usage, quota->object.namespace);
    for (size_t i = 0; quotas && i < quotas->count; i++)
        if (quotas->at[i].quota == quota)
            return (struct quota_use){quotas->at[i].loaded, quotas->at[i].used};
    return (struct quota_use){0};
}
