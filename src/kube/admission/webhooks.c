/* Groups running pods into webhook classes, records the mutations of each class, and chooses among
 * them for a new pod. */
#include "kube/admission/webhooks.h"

#include "kube/admission/mutation.h"
#include "kube/admission/vertical_autoscaler.h"
#include "kube/admission/webhook_backends.h"
#include "kube/objects/cards.h"
#include "kube/objects/lookups.h"
#include "kube/objects/opt_in.h"

#define NAMESPACE_NAME "kubernetes.io/metadata.name"

/* The webhooks that match a pod, and the pod's opt-ins to them; see webhooks.h. An atom. */
struct webhook_class {
    LIST(struct webhook) webhooks;
    label_list opt_ins; /* sorted */
};
ATOM_LAYOUT(struct webhook_class, LINKS(webhooks, opt_ins));

/* The fact that a pod in `namespace` got `mutation`, which is NULL if the pod was unchanged. An
 * atom. */
struct observation {
    const struct mutation *mutation;
    const char *namespace;
};
ATOM_LAYOUT(struct observation, LINKS(mutation, namespace));

/* The properties of a pod that decide its webhook class. */
struct webhook_input {
    const char *namespace;
    label_list labels, annotations;
    bool is_on_host_network; /* most injectors skip such pods */
};

static label_list namespace_labels(struct kube *kube, const char *name)
{
    const struct kube_namespace *namespace = store_get(&kube->store, KIND_NAMESPACE, name);
    label_list labels = namespace ? namespace->labels : NULL;
    const struct label *own = label_make(kube->atoms, atom_text(kube->atoms, NAMESPACE_NAME), name);
    return list_has(labels, own) ? labels
                                 : list_join(kube->atoms, labels, list_of_one(kube->atoms, own));
}

/* Returns the labels and opt-in annotations of the pod and of its namespace. */
static label_list all_labels_of(struct kube *kube, struct webhook_input pod)
{
    const struct kube_namespace *ns = store_get(&kube->store, KIND_NAMESPACE, pod.namespace);
    label_list own = list_join(kube->atoms, pod.labels, pod.annotations);
    return ns ? list_join(kube->atoms, own, list_join(kube->atoms, ns->labels, ns->opt_ins)) : own;
}

static int by_key(const void *left, const void *right)
{
    const struct label *a = *(const struct label *const *)left,
                       *b = *(const struct label *const *)right;
    return a->key != b->key ? strcmp(a->key, b->key) : strcmp(a->value, b->value);
}

static LIST(struct webhook) webhooks_matching(struct kube *kube, struct webhook_input pod)
{
    struct atoms *atoms = kube->atoms;
    label_list ns = namespace_labels(kube, pod.namespace);
    size_t begin = list_begin(atoms);
    EACH_OBJECT (struct webhook_config, config, &kube->store, KIND_WEBHOOK_CONFIG)
        EACH (i, config->webhooks)
            if (selector_matches(config->webhooks[i]->namespaces, ns) &&
                selector_matches(config->webhooks[i]->pods, pod.labels))
                list_add(atoms, config->webhooks[i]);
    return list_end(atoms, begin);
}

/* Returns whether the label only repeats the namespace's request. Istio treats a pod that asks for
 * a sidecar just like a pod whose namespace asks. */
static bool repeats_namespace(const struct label *label, label_list all_labels)
{
    return text_is(label->key, "sidecar.istio.io/inject") && !opt_in_is_off(label) &&
           (text_is(kube_label(all_labels, "istio-injection"), "enabled") ||
            kube_label(all_labels, "istio.io/rev"));
}

/* Returns the pod's webhook class, or NULL if no webhook matches it. */
static const struct webhook_class *class_of(struct kube *kube, struct webhook_input pod)
{
    struct atoms *atoms = kube->atoms;
    LIST(struct webhook) webhooks = webhooks_matching(kube, pod);
    if (!webhooks)
        return NULL;
    label_list all_labels = all_labels_of(kube, pod);
    size_t begin = list_begin(atoms);
    if (pod.is_on_host_network)
        list_add(atoms,
                 label_make(atoms, atom_text(atoms, "pod network"), atom_text(atoms, "off")));
    EACH (i, all_labels)
        if (opt_in_is_for(all_labels[i], webhooks) && !repeats_namespace(all_labels[i], all_labels))
            list_add_once(atoms, begin, all_labels[i]);
    return ATOM(atoms, struct webhook_class, webhooks, list_end_sorted(atoms, begin, by_key));
}

/* Returns the label or annotation that asks for a sidecar, unless another declines it; or NULL. */
static const struct label *find_sidecar_request(struct kube *kube, struct webhook_input pod)
{
    label_list all_labels = pod.is_on_host_network ? NULL : all_labels_of(kube, pod);
    const struct label *request = NULL;
    EACH (i, all_labels) {
        if (*all_labels[i]->key && opt_in_declines_sidecar(all_labels[i]))
            return NULL;
        request =
            *all_labels[i]->key && opt_in_asks_for_sidecar(all_labels[i]) ? all_labels[i] : request;
    }
    return request;
}

/* Returns whether the pod was created before one of the class's webhooks was configured. */
static bool predates(struct kube *kube, const struct pod *pod, const struct webhook_class *class)
{
    EACH (i, class->webhooks) {
        const struct object *config =
            store_get(&kube->store, KIND_WEBHOOK_CONFIG, class->webhooks[i]->config_key);
        if (config->proposed || (pod->object.created && pod->object.created < config->created))
            return true;
    }
    return false;
}

/* Returns the last part of the image's path, since a webhook may have changed the registry. */
static const char *image_name(const struct container *container)
{
    const char *slash = strrchr(container->image, '/');
    return slash ? slash + 1 : container->image;
}

/* Returns the template that the pod was made from, or NULL if its controller no longer has it. */
static const struct pod_spec *template_of(struct kube *kube, const struct pod *pod)
{
    const struct workload *controller = pod_controller(kube, pod);
    if (!controller || !controller->spec ||
        (controller->update_revision &&
         !text_is(kube_label(pod->labels, "controller-revision-hash"),
                  controller->update_revision)))
        return NULL;
    EACH (i, controller->spec->containers) {
        const struct container *stated = controller->spec->containers[i];
        const struct container *actual = containers_find(pod->spec->containers, stated->name);
        if (!actual || (controller->object.kind == KIND_DAEMON_SET &&
                        !text_begins(image_name(actual), image_name(stated))))
            return NULL;
    }
    return controller->spec;
}

static const struct mutation *mutation_of(struct kube *kube, const struct pod *pod,
                                          const struct pod_spec *template)
{
    bool was_resized =
        pod->generation > 1 || vertical_autoscaler_of(kube, &pod_controller(kube, pod)->object);
    return mutation_learn(kube, template, pod, pod->has_limit_range_defaults || was_resized);
}

/* Records the pod's mutation. `seen` holds the specs and owners that have been recorded already. */
static void observe(struct kube *kube, const struct pod *pod, struct map *seen)
{
    const void *replica_key[] = {pod->spec, pod->object.owner};
    struct map_slot *slot =
        must_slot(seen, atom_array(kube->atoms, replica_key, COUNT_OF(replica_key)));
    const struct pod_spec *template = slot->number ? NULL : template_of(kube, pod);
    if (!template || template->unmodelled_add_on || pod_spec_has_kai_fraction(template) ||
        text_is(pod->spec->scheduler, HAMI_SCHEDULER))
        return;
    const struct webhook_class *class = class_of(
        kube, (struct webhook_input){pod->object.namespace, pod_controller(kube, pod)->labels,
                                     template->opt_ins, template->host_network});
    if (class && predates(kube, pod, class))
        return;
    slot->number = 1;
    if (!class)
        return;
    const struct observation *observation = ATOM(
        kube->atoms, struct observation, mutation_of(kube, pod, template), pod->object.namespace);
    slot = must_slot(&kube->admission->webhook_observations, class);
    if (!list_has(slot->constant, observation))
        slot->constant =
            list_join(kube->atoms, slot->constant, list_of_one(kube->atoms, observation));
}

void webhooks_learn(struct kube *kube)
{
    struct map seen = {0};
    if (store_list(&kube->store, KIND_WEBHOOK_CONFIG)->count)
        EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
            if (pod->object.owner && !pod->object.terminating && !pod->object.is_unreadable)
                observe(kube, pod, &seen);
    map_free(&seen);
}

/* Returns whether a webhook selects namespaces by a label. If so, a pod may be unchanged only
 * because it is older than the label. */
static bool is_chosen_by_namespace_label(const struct webhook_class *class)
{
    EACH (w, class->webhooks) {
        selector wanted = class->webhooks[w]->namespaces;
        EACH (i, wanted)
            if ((wanted[i]->test == TEST_IN || wanted[i]->test == TEST_ANY) &&
                !text_is(wanted[i]->key, NAMESPACE_NAME))
                return true;
    }
    return false;
}

struct variant_list {
    size_t count;
    const struct mutation *at[MAX_WEBHOOK_VARIANTS + 1]; /* sorted by the requests they add */
};

/* Returns the sort key of a variant: the sum of the requests of the containers that it adds, plus 1
 * so that every mutation sorts after NULL. */
static millis added_requests(const struct mutation *mutation)
{
    millis sum = mutation != NULL;
    EACH (c, mutation ? mutation->added->containers : NULL)
        EACH (i, mutation->added->containers[c]->requests)
            sum += quantity_millis(mutation->added->containers[c]->requests[i]);
    return sum;
}

static void add_variant(struct variant_list *list, const struct mutation *mutation)
{
    EACH_IN (i, list)
        if (list->at[i] == mutation)
            return;
    if (list->count == COUNT_OF(list->at))
        return;
    size_t i = list->count++;
    for (; i && added_requests(list->at[i - 1]) > added_requests(mutation); i--)
        list->at[i] = list->at[i - 1];
    list->at[i] = mutation;
}

/* Returns the mutations seen in a class. A NULL `namespace` means all namespaces. */
static struct variant_list seen_in(struct kube *kube, const struct webhook_class *class,
                                   const char *namespace)
{
    LIST(struct observation) observations = map_get(&kube->admission->webhook_observations, class);
    struct variant_list list = {0};
    EACH (i, observations)
        if (!namespace || observations[i]->namespace == namespace)
            add_variant(&list, observations[i]->mutation);
    return list;
}

static bool shows_an_effect(const struct variant_list *list)
{
    return list->count && list->at[list->count - 1];
}

/* Returns the variants for a new pod. Pods in its own namespace are the best evidence, and then
 * those in any namespace. If no pod is in its class, the opt-ins that are switched off are dropped:
 * such a switch can only prevent a mutation, so "unchanged" is added as a variant. */
static struct variant_list variants_of(struct kube *kube, const struct webhook_class *class,
                                       const char *namespace)
{
    struct variant_list list = seen_in(kube, class, namespace);
    if (!list.count || (!shows_an_effect(&list) && is_chosen_by_namespace_label(class)))
        list = seen_in(kube, class, NULL);
    if (list.count)
        return list;
    size_t begin = list_begin(kube->atoms);
    EACH (i, class->opt_ins)
        if (!opt_in_is_off(class->opt_ins[i]))
            list_add(kube->atoms, class->opt_ins[i]);
    label_list on = list_end(kube->atoms, begin);
    if (on != class->opt_ins)
        list = variants_of(kube, ATOM(kube->atoms, struct webhook_class, class->webhooks, on),
                           namespace);
    if (list.count)
        add_variant(&list, NULL);
    return list;
}

bool webhooks_may_vary(struct kube *kube)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&kube->admission->webhook_observations, &cursor));)
        if (seen_in(kube, map_key_pointer(slot), NULL).count > 1)
            return true;
    return kube->admission->webhook_variant.cause;
}

const char *webhooks_refusal(struct kube *kube, const char *namespace, label_list labels,
                             const struct pod *gone)
{
    bool has_any = store_list(&kube->store, KIND_WEBHOOK_CONFIG)->count;
    return has_any
               ? webhook_backends_check(
                     kube, webhooks_matching(kube, (struct webhook_input){namespace, labels}), gone)
               : NULL;
}

static const char *names_of(struct kube *kube, const struct webhook_class *class)
{
    struct text text = {0};
    text_add(&text, "the webhook%s", plural(list_count(class->webhooks)));
    EACH (i, class->webhooks)
        text_add(&text, "%s %s", i ? "," : "", class->webhooks[i]->name);
    return text_finish(&text, kube->atoms);
}

static const char *apply_variant(struct kube *kube, struct pod_spec *spec, struct webhook_input pod,
                                 const struct webhook_class *class)
{
    struct atoms *atoms = kube->atoms;
    struct variant_list list = variants_of(kube, class, pod.namespace);
    /* Unchanged pods prove nothing if they asked for a sidecar, or if a matchCondition may have
     * excluded them. */
    if (!list.count ||
        (!shows_an_effect(&list) &&
         (find_sidecar_request(kube, pod) || webhooks_mention(class->webhooks, "object.spec"))))
        return atom_format(atoms, "passes through %s, and no running pod shows the effect",
                           names_of(kube, class));
    if (pod.is_on_host_network &&
        find_sidecar_request(kube, (struct webhook_input){pod.namespace}) && !list.at[0])
        list.count = 1;
    if (list.count > MAX_WEBHOOK_VARIANTS)
        return atom_format(atoms,
                           "passes through %s, with over %d different effects on running pods",
                           names_of(kube, class), MAX_WEBHOOK_VARIANTS);
    if (list.count > 1 && list.count > kube->admission->webhook_variant.count) {
        kube->admission->webhook_variant.count = list.count;
        kube->admission->webhook_variant.cause = names_of(kube, class);
    }
    size_t chosen = kube->admission->webhook_variant.chosen < list.count
                        ? kube->admission->webhook_variant.chosen
                        : list.count - 1;
    const char *unsupported =
        list.at[chosen] ? mutation_apply(atoms, list.at[chosen], spec, pod.labels) : NULL;
    spec->may_fit_anyway |= unsupported != NULL;
    return unsupported ? atom_format(atoms,
                                     "passes through %s, which %s in a way that cannot be inferred "
                                     "from running pods",
                                     names_of(kube, class), unsupported)
                       : NULL;
}

const char *webhooks_mutate(struct kube *kube, struct pod_spec *spec, const char *namespace,
                            label_list labels)
{
    struct webhook_input pod = {namespace, labels, spec->opt_ins, spec->host_network};
    const struct webhook_class *class = class_of(kube, pod);
    if (class)
        return apply_variant(kube, spec, pod, class);
    const struct label *request = store_was_listed(&kube->store, KIND_WEBHOOK_CONFIG)
                                      ? NULL
                                      : find_sidecar_request(kube, pod);
    return request
               ? atom_format(
                     kube->atoms,
                     "is marked for sidecar injection by %s, and the dump holds no webhooks; %s",
                     request->key, kube_how_to_list(kube, KIND_WEBHOOK_CONFIG))
               : NULL;
}

const char *webhooks_mutate_replacement(struct kube *kube, struct pod_spec *spec,
                                        const struct pod *pod)
{
    if (pod->origin.source || !store_list(&kube->store, KIND_WEBHOOK_CONFIG)->count)
        return NULL;
    const struct pod_spec *template = template_of(kube, pod);
    struct webhook_input next = {pod->object.namespace,
                                 template ? pod_controller(kube, pod)->labels : pod->labels,
                                 template ? template->opt_ins : NULL, spec->host_network};
    const struct webhook_class *class = class_of(kube, next);
    bool may_differ =
        class && (predates(kube, pod, class) || (template && is_chosen_by_namespace_label(class) &&
                                                 !mutation_of(kube, pod, template)));
    return may_differ ? apply_variant(kube, spec, next, class) : NULL;
}
