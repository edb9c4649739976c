/* Runs the admission plugins and the validation of a new pod, in the API server's order. */
#include "kube/admission/admission.h"

#include "base/core/bits.h"
#include "kube/admission/card_admission.h"
#include "kube/admission/limit_range.h"
#include "kube/admission/pod_security.h"
#include "kube/admission/vertical_autoscaler.h"
#include "kube/admission/webhooks.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

/* The admission of one pod, in progress. */
struct admission {
    struct kube *kube;
    struct atoms *atoms;
    struct pod_spec spec;
    const struct object *source; /* the pod, or the workload that creates it */
    bool is_copy;                /* it is a copy of a pod that was admitted before */
    const char *refusal;
};

/* Keeps the first refusal. `why` may be NULL. */
static void refuse(struct admission *a, const char *why)
{
    if (!a->refusal)
        a->refusal = why;
}

/* Stores a doubt in the spec, to be noted when the pod is judged. A doubt that the user has
 * accepted is noted at once, as an assumption. `reason` may be NULL. */
static void add_doubt(struct admission *a, enum assumption assumption, const char *reason)
{
    if (reason && notes_is_accepted(&a->kube->notes, assumption)) {
        kube_doubt(a->kube, assumption, kube_describe(a->kube, a->source), reason);
    } else if (reason && (!a->spec.unmodelled || !assumption)) {
        a->spec.unmodelled = reason;
        a->spec.assumption = assumption;
    }
}

static void doubt_missing_class(struct admission *a, const char *what, const char *name,
                                enum kind kind)
{
    a->spec.may_fit_anyway = true;
    add_doubt(a, NOT_ASSUMABLE,
              atom_format(a->atoms, "needs the %s %s, and the dump holds none at all; %s", what,
                          name, kube_how_to_list(a->kube, kind)));
}

static bool is_device(const char *resource)
{
    return strchr(resource, '/') && !strstr(resource, "kubernetes.io/");
}

/* Checks a request for a device or huge pages, which cannot be overcommitted or split. */
static void validate_not_overcommitted(struct admission *a, const struct container *container,
                                       const struct quantity *request)
{
    const char *name = request->name;
    bool is_huge = text_begins(name, "hugepages-");
    const struct quantity *limit = quantities_find(container->limits, name);
    if (a->is_copy || !(is_huge || is_device(name)))
        return;
    const char *fault =
        !limit ? "needs a limit, since it cannot be overcommitted"
        : quantity_millis(limit) != quantity_millis(request) ? "must be equal to its limit"
        : request->thousandths && name != a->kube->names.shared_device ? "must be an integer"
        : is_huge && !quantities_find(container->requests, a->kube->names.cpu) &&
                !quantities_find(container->requests, a->kube->names.memory)
            ? "also needs a request for cpu or memory"
            : NULL;
    if (fault)
        refuse(a, atom_format(a->atoms, "the request of container %s for %s %s", container->name,
                              name, fault));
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
            validate_not_overcommitted(a, container, request);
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

/* Copies the priority from a dumped pod of the same PriorityClass, for a dump that lacks the
 * classes. Returns whether there is such a pod. */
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

/* Sets the priority from the PriorityClass. Returns false if the input does not determine it. */
static bool set_priority(struct admission *a)
{
    const struct store *store = &a->kube->store;
    const char *name = a->spec.priority_class;
    const struct priority_class *class =
        name ? store_get(store, KIND_PRIORITY_CLASS, name) : default_priority_class(a->kube);
    bool had_priority = a->spec.has_priority;
    a->spec.has_priority = true;
    if (class || !name) {
        a->spec.priority_class = class ? class->object.key : NULL;
        a->spec.priority = class ? class->value : 0;
        a->spec.never_preempts = class && class->never_preempts;
    } else if (text_is_one_of(name, "system-cluster-critical system-node-critical")) {
        a->spec.priority = text_is(name, "system-node-critical") ? 2000001000 : 2000000000;
        a->spec.never_preempts = false;
    } else if (store_was_listed(store, KIND_PRIORITY_CLASS)) {
        refuse(a, atom_format(a->atoms, "no PriorityClass with name %s was found", name));
    } else if (!had_priority && !copy_priority_from_a_pod(a)) {
        doubt_missing_class(a, "PriorityClass", name, KIND_PRIORITY_CLASS);
        return false;
    }
    return true;
}

/* Sets the priority. A manifest may state a priority or a preemptionPolicy only if its class gives
 * the same. */
static void admit_priority(struct admission *a)
{
    const struct pod_spec stated = a->spec;
    if (!set_priority(a))
        return;
    if (stated.has_priority && stated.priority != a->spec.priority)
        refuse(a, atom_format(a->atoms,
                              "the priority %lld is not the %lld that its PriorityClass gives; set "
                              "priorityClassName alone",
                              (long long)stated.priority, (long long)a->spec.priority));
    if (stated.has_preemption_policy && stated.never_preempts != a->spec.never_preempts)
        refuse(a, atom_format(a->atoms,
                              "its preemptionPolicy is not the %s that its PriorityClass gives",
                              a->spec.never_preempts ? "Never" : "PreemptLowerPriority"));
}

const struct pod_spec *admission_set_priority(struct kube *kube, const struct pod_spec *spec)
{
    struct admission a = {kube, kube->atoms, *spec};
    set_priority(&a);
    return pod_spec_make(a.atoms, &a.spec);
}

static void apply_runtime_class(struct admission *a)
{
    const char *name = a->spec.runtime_class;
    const struct runtime_class *class = store_get(&a->kube->store, KIND_RUNTIME_CLASS, name);
    if (a->spec.overhead && !a->is_copy && (class ? class->overhead != a->spec.overhead : !name))
        refuse(a,
               atom_text(a->atoms, "pod rejected: its overhead does not match its RuntimeClass"));
    if (!class) {
        if (name && store_was_listed(&a->kube->store, KIND_RUNTIME_CLASS))
            refuse(a, atom_format(a->atoms, "pod rejected: RuntimeClass \"%s\" not found", name));
        else if (name && !a->is_copy)
            doubt_missing_class(a, "RuntimeClass", name, KIND_RUNTIME_CLASS);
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
    if (a->is_copy)
        return;
    a->spec.node_selector = list_join(a->atoms, a->spec.node_selector, class->node_selector);
    a->spec.tolerations = list_join(a->atoms, a->spec.tolerations, class->tolerations);
}

const struct pod_spec *admission_add_toleration(struct kube *kube, const struct pod_spec *spec,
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
                                  list_of_one(atoms, ATOM_OF(atoms, struct toleration, &added)));
    return pod_spec_make(atoms, &draft);
}

/* Returns whether the ExtendedResourceToleration plugin appears to be on. It is off by default, and
 * on in most clouds. The evidence is a pod that tolerates the taint named after one of its devices,
 * though its template does not. */
static bool cluster_adds_device_tolerations(struct kube *kube)
{
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        const struct workload *controller = pod_controller(kube, pod);
        EACH (i, controller && controller->spec ? pod->spec->tolerations : NULL) {
            const struct toleration *own = pod->spec->tolerations[i];
            if (own->key && is_device(own->key) && !list_has(controller->spec->tolerations, own) &&
                quantities_find(pod_spec_total(kube->atoms, pod->spec, false, NULL), own->key))
                return true;
        }
    }
    return false;
}

static const struct pod_spec *add_device_tolerations(struct kube *kube, const struct pod_spec *spec)
{
    quantities asked = pod_spec_total(kube->atoms, spec, false, NULL);
    EACH (i, asked) {
        if (!is_device(asked[i]->name))
            continue;
        if (!kube->admission->device_toleration)
            kube->admission->device_toleration = cluster_adds_device_tolerations(kube) ? 1 : -1;
        if (kube->admission->device_toleration > 0)
            spec = admission_add_toleration(kube, spec, asked[i]->name, "NoSchedule");
    }
    return spec;
}

const char *admission_missing_namespace(struct kube *kube, const char *name)
{
    bool is_missing = store_was_listed(&kube->store, KIND_NAMESPACE) &&
                      !store_get(&kube->store, KIND_NAMESPACE, name) &&
                      !text_is_one_of(name, "default kube-system");
    return is_missing
               ? atom_format(kube->atoms,
                             "is in the namespace %s, which does not exist and is not proposed",
                             name)
               : NULL;
}

static void check_namespace(struct admission *a)
{
    const char *name = a->source->namespace;
    const struct store *store = &a->kube->store;
    const struct kube_namespace *ns = store_get(store, KIND_NAMESPACE, name);
    if (ns && ns->object.terminating)
        refuse(a, atom_format(a->atoms, "the namespace %s is being terminated", name));
    if (a->is_copy)
        return;
    add_doubt(a, ASSUME_NAMESPACE, admission_missing_namespace(a->kube, name));
    if (ns && ns->has_node_selector)
        add_doubt(
            a, NOT_ASSUMABLE,
            atom_format(
                a->atoms,
                "the namespace %s has a node selector of its own, which stowplan does not model",
                name));
}

/* Checks the fields that need a feature gate. Without its gate, the API server drops a pod's own
 * resources, and refuses the other fields. */
static void check_feature_gates(struct admission *a)
{
    const struct kube_version *version = &a->kube->version;
    EACH_BIT (gate, (uint64_t)a->spec.feature_gates & ~(uint64_t)version->gates) {
        const char *name = gate_name((enum gate)gate);
        if (gate == GATE_POD_LEVEL_RESOURCES) {
            if (version->source != VERSION_FROM_KUBELETS ||
                version_rules_out(version, GATE_POD_LEVEL_RESOURCES))
                a->spec.requests = a->spec.limits = NULL;
        } else if (version_rules_out(version, (enum gate)gate)) {
            refuse(a, atom_format(a->atoms, "it needs the feature gate %s, which is off", name));
        } else {
            add_doubt(a, NOT_ASSUMABLE,
                      atom_format(a->atoms,
                                  "needs a feature gate that is off by default; if it is on, pass "
                                  "--feature-gates %s=true",
                                  name));
        }
    }
}

static void check_service_account(struct admission *a)
{
    const char *name = a->spec.service_account, *namespace = a->source->namespace;
    if (name && !text_is(name, "default") &&
        store_was_listed(&a->kube->store, KIND_SERVICE_ACCOUNT) &&
        !store_get(&a->kube->store, KIND_SERVICE_ACCOUNT, kube_key(a->kube, namespace, name)))
        refuse(a, atom_format(
                      a->atoms,
                      "error looking up service account %s/%s: serviceaccount \"%s\" not found",
                      namespace, name, name));
}

static void check_security(struct admission *a)
{
    const struct kube_namespace *ns =
        store_get(&a->kube->store, KIND_NAMESPACE, a->source->namespace);
    if (!a->kube->input.is_snapshot_v1 || a->source->proposed)
        refuse(a, pod_security_check(a->kube, &a->spec, ns));
    else if (pod_security_is_enforced(ns))
        add_doubt(
            a, ASSUME_UNLISTED,
            atom_format(a->atoms,
                        "must meet the Pod Security level of the namespace %s, and the snapshot "
                        "is too old to hold its securityContext",
                        ns->object.key));
}

const char *admission_unexplained_failure(const struct kube *kube, const struct workload *workload)
{
    static const struct {
        const char *words;
        enum kind kind;
    } modelled[] = {
        {"exceeded quota: ", KIND_RESOURCE_QUOTA},
        {"failed quota: ", KIND_RESOURCE_QUOTA},
        {" usage per ", KIND_LIMIT_RANGE},
        {"violates PodSecurity", KIND_NAMESPACE},
        {"looking up service account", KIND_SERVICE_ACCOUNT},
        {"no PriorityClass with name", KIND_PRIORITY_CLASS},
        {"pod rejected: RuntimeClass", KIND_RUNTIME_CLASS},
    };
    for (size_t i = 0; workload->create_failure && i < COUNT_OF(modelled); i++)
        if (strstr(workload->create_failure, modelled[i].words) &&
            store_was_listed(&kube->store, modelled[i].kind))
            return NULL;
    return workload->create_failure;
}

/* Adds a doubt if the workload has failed to create pods for an unknown cause. `workload` may be
 * NULL. */
static void doubt_after_failure(struct admission *a, const struct workload *workload)
{
    const char *failure = workload ? admission_unexplained_failure(a->kube, workload) : NULL;
    if (failure)
        add_doubt(
            a, ASSUME_WEBHOOKS,
            atom_format(a->atoms,
                        "may not be created, since its controller has failed to create a pod: %s",
                        failure));
}

/* Runs the steps that follow the webhooks. The LimitRanger runs here, so that it also covers the
 * containers that webhooks have added. */
static struct admission_result admit_after_webhooks(struct admission *a,
                                                    const struct object *workload)
{
    const struct vertical_autoscaler *autoscaler =
        workload ? vertical_autoscaler_of(a->kube, workload) : NULL;
    limit_range_apply_defaults(a->kube, &a->spec, a->source->namespace);
    if (autoscaler)
        vertical_autoscaler_resize(a->kube, autoscaler, &a->spec);
    check_service_account(a);
    apply_runtime_class(a);
    validate_resources(a);
    refuse(a, limit_range_check_pod(a->kube, &a->spec, a->source->namespace));
    check_security(a);
    return (struct admission_result){pod_spec_make(a->atoms, &a->spec), a->refusal};
}

struct admission_result admission_readmit_pod(struct kube *kube, const struct pod_spec *spec,
                                              const struct pod *pod)
{
    const struct workload *controller = pod_controller(kube, pod);
    struct admission a = {kube, kube->atoms, *spec, &pod->object, true};
    a.spec.resized_total = NULL;
    check_namespace(&a);
    refuse(&a, webhooks_refusal(kube, pod->object.namespace, pod->labels, NULL));
    add_doubt(&a, ASSUME_WEBHOOKS, webhooks_mutate_replacement(kube, &a.spec, pod));
    refuse(&a, card_admission_admit(kube, &a.spec, pod->object.namespace, pod->labels));
    doubt_after_failure(&a, controller);
    if (store_was_listed(&kube->store, KIND_PRIORITY_CLASS) &&
        (spec->priority_class || !spec->priority))
        set_priority(&a);
    return admit_after_webhooks(&a, controller ? &controller->object : NULL);
}

void admission_note_absent_kinds(struct kube *kube)
{
    static const enum kind kinds[] = {KIND_LIMIT_RANGE, KIND_RESOURCE_QUOTA};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!store_was_listed(&kube->store, kinds[i]) && !store_was_refused(&kube->store, kinds[i]))
            ASSUME(kube, "the dump holds no %ss, so they were not checked",
                   kind_info(kinds[i])->name);
}

/* Returns the spec that a server-side dry run gave, with the stated fields that were not sent to
 * it. */
static struct pod_spec spec_from_dry_run(struct atoms *atoms, const struct pod_spec *made,
                                         const struct pod_spec *stated)
{
    struct pod_spec spec = *made;
    spec.tolerations = list_join(atoms, made->tolerations, stated->tolerations);
    spec.service_account = stated->service_account;
    spec.unmodelled_add_on = stated->unmodelled_add_on;
    spec.kueue = stated->kueue;
    spec.card_annotations = stated->card_annotations;
    spec.unmodelled = stated->unmodelled ? stated->unmodelled : made->unmodelled;
    spec.has_priority = spec.has_preemption_policy = false;
    return spec;
}

const void *admission_dry_run_key(struct kube *kube, const struct object *source)
{
    return kube_other_key(kube, kube_any_key(kube, source->kind), source->key);
}

struct admission_result admission_admit_pod(struct kube *kube, const struct pod_spec *spec,
                                            label_list labels, const struct object *source)
{
    const struct admission_result *dry_run =
        map_get(&kube->admission->dry_runs, admission_dry_run_key(kube, source));
    struct admission a = {
        kube, kube->atoms,
        dry_run && dry_run->spec ? spec_from_dry_run(kube->atoms, dry_run->spec, spec) : *spec,
        source};
    admission_note_absent_kinds(kube);
    check_namespace(&a);
    if (!dry_run && source->proposed)
        check_feature_gates(&a);
    refuse(&a,
           dry_run ? dry_run->refusal : webhooks_refusal(kube, source->namespace, labels, NULL));
    if (!dry_run) {
        const char *unsure = webhooks_mutate(kube, &a.spec, source->namespace, labels);
        add_doubt(&a, ASSUME_WEBHOOKS,
                  unsure && source->proposed
                      ? atom_format(a.atoms, "%s; --server-dry-run asks a live cluster", unsure)
                      : unsure);
        refuse(&a, card_admission_admit(kube, &a.spec, source->namespace, labels));
        doubt_after_failure(&a, kind_is_workload(source->kind)
                                    ? store_get(&kube->store, source->kind, source->key)
                                    : NULL);
    }
    admit_priority(&a);
    struct admission_result admitted = admit_after_webhooks(&a, source);
    admitted.spec = add_device_tolerations(kube, admitted.spec);
    admitted.spec =
        admission_add_toleration(kube, admitted.spec, "node.kubernetes.io/not-ready", "NoExecute");
    admitted.spec = admission_add_toleration(kube, admitted.spec, TAINT_UNREACHABLE, "NoExecute");
    return admitted;
}
