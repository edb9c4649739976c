#include "kube/admission/webhooks.h"

#include "kube/admission/mutation.h"
#include "kube/admission/vertical_autoscaler.h"
#include "kube/admission/webhook_backends.h"
#include "kube/objects/lookups.h"
#include "kube/objects/opt_in.h"

#define NAMESPACE_NAME "kubernetes.io/metadata.name"

/* An atom. */
struct pod_class {
    LIST(struct webhook) webhooks;
    label_list opt_ins; /* sorted */
};
ATOM_LAYOUT(struct pod_class, LINKS(webhooks, opt_ins));

/* That a pod of some namespace got a mutation, which is NULL for none. An atom. */
struct observation {
    const struct mutation *mutation;
    const char *namespace;
};
ATOM_LAYOUT(struct observation, LINKS(mutation, namespace));

/* What decides a pod's class. */
struct applicant {
    const char *namespace;
    label_list labels, annotations;
    bool is_on_host_network; /* which keeps most injectors away */
};

static label_list namespace_labels(struct kube *kube, const char *name)
{
    const struct kube_namespace *namespace = store_get(&kube->store, KIND_NAMESPACE, name);
    label_list labels = namespace ? namespace->labels : NULL;
    const struct label *own = label_make(kube->atoms, atom_text(kube->atoms, NAMESPACE_NAME), name);
    return list_has(labels, own) ? labels
                                 : list_join(kube->atoms, labels, list_of_one(kube->atoms, own));
}

/* All that the pod and its namespace are marked with. */
static label_list marks_of(struct kube *kube, struct applicant pod)
{
    const struct kube_namespace *home = store_get(&kube->store, KIND_NAMESPACE, pod.namespace);
    label_list own = list_join(kube->atoms, pod.labels, pod.annotations);
    return home ? list_join(kube->atoms, own, list_join(kube->atoms, home->labels, home->opt_ins))
                : own;
}

static int by_key(const void *left, const void *right)
{
    const struct label *a = *(const struct label *const *)left,
                       *b = *(const struct label *const *)right;
    return a->key != b->key ? strcmp(a->key, b->key) : strcmp(a->value, b->value);
}

static LIST(struct webhook) webhooks_matching(struct kube *kube, struct applicant pod)
{
    struct atoms *atoms = kube->atoms;
    label_list home = namespace_labels(kube, pod.namespace);
    size_t begin = list_begin(atoms);
    EACH_OBJECT (struct webhook_config, set, &kube->store, KIND_WEBHOOK_CONFIG)
        EACH (i, set->webhooks)
            if (selector_matches(set->webhooks[i]->namespaces, home) &&
                selector_matches(set->webhooks[i]->pods, pod.labels))
                list_add(atoms, set->webhooks[i]);
    return list_end(atoms, begin);
}

/* Istio injects a pod that asks for it just as one whose namespace does. */
static bool repeats_namespace(const struct label *mark, label_list marks)
{
    return text_is(mark->key, "sidecar.istio.io/inject") && !opt_in_is_off(mark) &&
           (text_is(kube_label(marks, "istio-injection"), "enabled") ||
            kube_label(marks, "istio.io/rev"));
}

/* NULL if no webhook matches. */
static const struct pod_class *class_of(struct kube *kube, struct applicant pod)
{
    struct atoms *atoms = kube->atoms;
    LIST(struct webhook) webhooks = webhooks_matching(kube, pod);
    if (!webhooks)
        return NULL;
    label_list marks = marks_of(kube, pod);
    size_t begin = list_begin(atoms);
    if (pod.is_on_host_network)
        list_add(atoms,
                 label_make(atoms, atom_text(atoms, "pod network"), atom_text(atoms, "off")));
    EACH (i, marks)
        if (opt_in_is_for(marks[i], webhooks) && !repeats_namespace(marks[i], marks))
            list_add_once(atoms, begin, marks[i]);
    return ATOM(atoms, struct pod_class, webhooks, list_end_sorted(atoms, begin, by_key));
}

/* The label or annotation that asks for a sidecar, unless another declines it; or NULL. */
static const struct label *find_sidecar_request(struct kube *kube, struct applicant pod)
{
    label_list marks = pod.is_on_host_network ? NULL : marks_of(kube, pod);
    const struct label *request = NULL;
    EACH (i, marks) {
        if (*marks[i]->key && opt_in_declines_sidecar(marks[i]))
            return NULL;
        request = *marks[i]->key && opt_in_asks_for_sidecar(marks[i]) ? marks[i] : request;
    }
    return request;
}

static bool predates(struct kube *kube, const struct pod *pod, const struct pod_class *class)
{
    EACH (i, class->webhooks) {
        const struct object *set =
            store_get(&kube->store, KIND_WEBHOOK_CONFIG, class->webhooks[i]->config_key);
        if (set->proposed || (pod->object.created && pod->object.created < set->created))
            return true;
    }
    return false;
}

/* A webhook may have moved an image to another registry. */
static const char *image_name(const struct container *container)
{
    const char *slash = strrchr(container->image, '/');
    return slash ? slash + 1 : container->image;
}

/* The template that the pod was made from, if its controller still has that; or NULL. */
static const struct pod_spec *template_of(struct kube *kube, const struct pod *pod)
{
    const struct workload *maker = pod_controller(kube, pod);
    if (!maker || !maker->spec ||
        (maker->update_revision &&
         !text_is(kube_label(pod->labels, "controller-revision-hash"), maker->update_revision)))
        return NULL;
    EACH (i, maker->spec->containers) {
        const struct container *stated = maker->spec->containers[i];
        const struct container *actual = containers_find(pod->spec->containers, stated->name);
        if (!actual || (maker->object.kind == KIND_DAEMON_SET &&
                        !text_begins(image_name(actual), image_name(stated))))
            return NULL;
    }
    return maker->spec;
}

static const struct mutation *mutation_of(struct kube *kube, const struct pod *pod,
                                          const struct pod_spec *template)
{
    bool was_resized =
        pod->generation > 1 || vertical_autoscaler_of(kube, &pod_controller(kube, pod)->object);
    return mutation_learn(kube, template, pod, pod->has_limit_range_defaults || was_resized);
}

static void observe(struct kube *kube, const struct pod *pod, struct map *seen)
{
    const void *likeness[] = {pod->spec, pod->object.owner};
    struct map_slot *slot = must_slot(seen, atom_array(kube->atoms, likeness, COUNT_OF(likeness)));
    const struct pod_spec *template = slot->number ? NULL : template_of(kube, pod);
    if (!template || template->unmodelled_add_on)
        return;
    const struct pod_class *class =
        class_of(kube, (struct applicant){pod->object.namespace, pod_controller(kube, pod)->labels,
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

/* Then a pod of the namespace may be older than the label, and show nothing for that reason. */
static bool is_chosen_by_namespace_label(const struct pod_class *class)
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
    const struct mutation *at[MAX_WEBHOOK_VARIANTS + 1]; /* the lightest first */
};

static millis weight_of(const struct mutation *mutation)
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
    for (; i && weight_of(list->at[i - 1]) > weight_of(mutation); i--)
        list->at[i] = list->at[i - 1];
    list->at[i] = mutation;
}

/* `namespace` may be NULL, for all. */
static struct variant_list seen_in(struct kube *kube, const struct pod_class *class,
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

/* The namespace's own pods are the best evidence. A switch that is off, and that no pod has, can
 * only keep a webhook from doing what it does without it. */
static struct variant_list variants_of(struct kube *kube, const struct pod_class *class,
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
        list =
            variants_of(kube, ATOM(kube->atoms, struct pod_class, class->webhooks, on), namespace);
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
    return has_any ? webhook_backends_check(
                         kube, webhooks_matching(kube, (struct applicant){namespace, labels}), gone)
                   : NULL;
}

static const char *names_of(struct kube *kube, const struct pod_class *class)
{
    struct text text = {0};
    text_add(&text, "the webhook%s", plural(list_count(class->webhooks)));
    EACH (i, class->webhooks)
        text_add(&text, "%s %s", i ? "," : "", class->webhooks[i]->name);
    return text_finish(&text, kube->atoms);
}

static const char *apply_variant(struct kube *kube, struct pod_spec *spec, struct applicant pod,
                                 const struct pod_class *class)
{
    struct atoms *atoms = kube->atoms;
    struct variant_list list = variants_of(kube, class, pod.namespace);
    /* Pods that show nothing prove nothing if they should have, or if a condition may have spared
     * them. */
    if (!list.count ||
        (!shows_an_effect(&list) &&
         (find_sidecar_request(kube, pod) || webhooks_mention(class->webhooks, "object.spec"))))
        return atom_format(atoms, "passes through %s, and no running pod shows with what effect",
                           names_of(kube, class));
    if (pod.is_on_host_network && find_sidecar_request(kube, (struct applicant){pod.namespace}) &&
        !list.at[0])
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
    const char *obscure =
        list.at[chosen] ? mutation_apply(atoms, list.at[chosen], spec, pod.labels) : NULL;
    spec->may_fit_anyway |= obscure != NULL;
    return obscure
               ? atom_format(atoms,
                             "passes through %s, which %s in a way that running pods do not settle",
                             names_of(kube, class), obscure)
               : NULL;
}

const char *webhooks_mutate(struct kube *kube, struct pod_spec *spec, const char *namespace,
                            label_list labels)
{
    struct applicant pod = {namespace, labels, spec->opt_ins, spec->host_network};
    const struct pod_class *class = class_of(kube, pod);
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
    struct applicant next = {pod->object.namespace,
                             template ? pod_controller(kube, pod)->labels : pod->labels,
                             template ? template->opt_ins : NULL, spec->host_network};
    const struct pod_class *class = class_of(kube, next);
    bool may_differ =
        class && (predates(kube, pod, class) || (template && is_chosen_by_namespace_label(class) &&
                                                 !mutation_of(kube, pod, template)));
    return may_differ ? apply_variant(kube, spec, next, class) : NULL;
}
