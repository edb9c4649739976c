/* Lists the changes that might let a pod be placed, and applies one to a pod's spec. A struct
 * fix_change is used as follows:
 *
 *   kind            subject                    index
 *   FIX_TOLERATION  the taint                  (breaks ties)
 *   FIX_SELECTOR    the requirement to drop    its affinity term, or INDEX_NODE_SELECTOR
 *   FIX_SPREAD      the constraint to soften
 *   FIX_AFFINITY    the term to drop
 *   FIX_LIMIT       the queue                  the resource, or INDEX_RUNNING_JOBS
 *   FIX_REQUEST     the resource's name        a bit set of the containers
 *   FIX_REPLICAS    the workload's change
 *   FIX_PRIORITY    the class's name, or NULL  (breaks ties)
 *
 * The changes to claims for devices are in fix_claims.h. */
#include "kube/whatif/simulation.h"
#include "sched/engine/hold.h"

#include "base/util/list_map.h"
#include "kube/admission/admission.h"
#include "kube/admission/limit_range.h"
#include "kube/objects/kinds.h"
#include "kube/whatif/fix_claims.h"
#include "kube/whatif/template.h"

enum {
    MAX_TAINTS = 16,
    MAX_CONTAINERS = 63, /* a fix can change only this many of a pod's containers */
    MAX_PRIORITIES = 4,  /* this many existing classes are tried, and as many new values */
    MEBIBYTE = 1 << 20,
};

static int most_nodes_first(const void *left, const void *right)
{
    const struct fix_change *a = left, *b = right;
    return a->value != b->value ? ORDER(b->value, a->value) : ORDER(a->index, b->index);
}

/* Lists the taints that the pod could tolerate, starting with those on the most nodes. It skips
 * taints that report a node's condition, which should not be tolerated. */
static void list_tolerations(struct kube *kube, const struct pod_spec *spec,
                             struct fix_change_list *out)
{
    struct fix_change_list all = {0};
    struct map numbers = {0};
    EACH_NODE (node, kube->cluster) {
        LIST(struct taint) taints =
            labels_value(kube->cluster->nodes[node].def->labels, kube->names.taints);
        EACH (i, taints) {
            if (taints[i]->soft || text_begins(taints[i]->key, "node.kubernetes.io/") ||
                taint_is_tolerated(taints[i], spec->tolerations))
                continue;
            size_t row =
                must_row(&numbers, taints[i], &all,
                         (struct fix_change){FIX_TOLERATION, taints[i], (int64_t)all.count});
            all.at[row].value++;
        }
    }
    vec_sort(&all, most_nodes_first);
    for (size_t i = 0; i < all.count && i < MAX_TAINTS; i++)
        must_push(out, all.at[i]);
    vec_free(&all);
    map_free(&numbers);
}

static void list_constraints(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    const struct pod_spec *spec = pod->spec, *template = template_of(kube, pod);
    const struct runtime_class *class =
        store_get(&kube->store, KIND_RUNTIME_CLASS, spec->runtime_class);
    EACH (i, spec->node_selector)
        if (template_has_selector(template, spec->node_selector[i]) &&
            (!class || !list_has(class->node_selector, spec->node_selector[i])))
            must_push(out, (struct fix_change){FIX_SELECTOR, spec->node_selector[i],
                                               INDEX_NODE_SELECTOR});
    matcher terms = pod->object.owner_kind == KIND_DAEMON_SET ? NULL : spec->required_nodes;
    EACH (i, terms)
        EACH (j, terms[i])
            if (terms[i] != kube->match_nothing &&
                template_has_requirement(template, i, terms[i][j]))
                must_push(out, (struct fix_change){FIX_SELECTOR, terms[i][j], (int64_t)i});
    EACH (i, spec->spreads)
        if (spec->spreads[i]->is_hard && template_has_spread(template, spec->spreads[i]))
            must_push(out, (struct fix_change){FIX_SPREAD, spec->spreads[i]});
    EACH (i, spec->terms)
        if (spec->terms[i]->kind != TERM_PREFERRED && template_has_term(template, spec->terms[i]))
            must_push(out, (struct fix_change){FIX_AFFINITY, spec->terms[i]});
}

static int64_t step_of(const char *resource)
{
    return text_is_one_of(resource, "memory ephemeral-storage") ? MEBIBYTE : 1;
}

/* Returns whether a patch could lower a container's request. It could not if admission added the
 * container, or raised the request above the template's. */
static bool can_ask_for_less(const struct pod_spec *template, const struct container *container,
                             const char *name)
{
    const struct container *stated = template_container(template, container);
    const struct quantity *request = stated ? quantities_find(stated->requests, name) : NULL;
    return stated && (!request || quantity_millis(request) >=
                                      quantity_millis(quantities_find(container->requests, name)));
}

/* Lists a lower request for a resource. `value` caps the request of every container in the set, and
 * starts at the lowest that the LimitRanges allow. */
static void list_request(struct kube *kube, const struct pod *pod, const char *name,
                         struct fix_change_list *out)
{
    const struct pod_spec *template = template_of(kube, pod);
    struct fix_change change = {FIX_REQUEST, name, .step = step_of(name)};
    EACH (i, pod->spec->containers) {
        if (i >= MAX_CONTAINERS || !can_ask_for_less(template, pod->spec->containers[i], name))
            continue;
        millis request = quantity_in_engine_units(
            name, quantity_millis(quantities_find(pod->spec->containers[i]->requests, name)));
        change.current = request > change.current ? (int64_t)request : change.current;
        change.index |= (int64_t)BIT(i);
    }
    change.value = change.step;
    while (change.value < change.current / 2 &&
           limit_range_check_pod(kube, kube_spec_with_change(kube, pod->spec, &change),
                                 pod->object.namespace))
        change.value *= 2;
    if (change.value < change.current && !quantities_find(pod->spec->requests, name) &&
        !text_begins(name, "hugepages-"))
        must_push(out, change);
}

/* A resource that devices or shared GPUs serve is not among the engine's requests. */
static void list_requests(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    const struct spec *spec = pod->engine.translation->spec;
    quantities all = spec_clause(spec, CLAUSE_DEVICES)
                         ? pod_spec_total(kube->atoms, pod->spec, false, NULL)
                         : NULL;
    size_t begin = list_begin(kube->atoms);
    EACH_AMOUNT (r, spec->requests)
        list_add(kube->atoms, kube->cluster->resources.at[spec->requests[r].resource]->name);
    EACH (i, all)
        if (strchr(all[i]->name, '/'))
            list_add(kube->atoms, all[i]->name);
    LIST(char) names = list_end_distinct(kube->atoms, begin);
    EACH (i, names)
        list_request(kube, pod, names[i], out);
}

static void list_limits_of(struct kube *kube, const struct pod *pod, const struct queue *queue,
                           struct fix_change_list *out)
{
    EACH_AMOUNT (i, queue->def.limit) {
        struct amount limit = queue->def.limit[i];
        const struct resource *resource = kube->cluster->resources.at[limit.resource];
        int64_t step = step_of(resource->name);
        int64_t ample =
            (int64_t)wide_min(2 * resource->total_capacity, INT64_MAX / 2) / step * step;
        if (limit.value < ample && entity_usage(&pod->batch.role->job->entity, limit.resource))
            must_push(out, (struct fix_change){FIX_LIMIT, queue, limit.resource, ample, limit.value,
                                               step});
    }
    if (queue->def.max_running)
        must_push(out,
                  (struct fix_change){FIX_LIMIT, queue, INDEX_RUNNING_JOBS,
                                      queue->def.max_running + (int64_t)kube->queue_tree.job_count,
                                      queue->def.max_running, 1});
}

static void list_limits(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    if (!pod->batch.role)
        return;
    const struct job *job = pod->batch.role->job;
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
        list_limits_of(kube, pod, queue, out);
    EACH (i, job->def.caps)
        list_limits_of(kube, pod, job->def.caps[i], out);
}

/* Lists fewer replicas for a proposed workload that only adds pods, and that no autoscaler or
 * operator would scale up again. */
static void list_replicas(struct kube *kube, const struct workload_change *change,
                          struct fix_change_list *out)
{
    const struct object *object = change ? change->object : NULL;
    if (!object || !object->proposed || object->owner || !kind_is_scalable(object->kind) ||
        change->old_pods.count || change->new_pods.count < 2)
        return;
    EACH_OBJECT (struct autoscaler, autoscaler, &kube->store, KIND_AUTOSCALER)
        if (autoscaler->target == object->key)
            return;
    int64_t kept = (int64_t)change->kept.count;
    must_push(out, (struct fix_change){FIX_REPLICAS, change, .value = kept + 1,
                                       kept + (int64_t)change->new_pods.count, 1});
}

static int lowest_first(const void *left, const void *right)
{
    const struct fix_change *a = left, *b = right;
    return a->value != b->value ? ORDER(a->value, b->value) : ORDER(a->index, b->index);
}

static void add_lowest_priorities(struct fix_change_list *priorities, struct fix_change_list *out)
{
    vec_sort(priorities, lowest_first);
    for (size_t i = 0, taken = 0; i < priorities->count && taken < MAX_PRIORITIES; i++) {
        if (i && priorities->at[i].value == priorities->at[i - 1].value)
            continue;
        must_push(out, priorities->at[i]);
        taken++;
    }
    priorities->count = 0;
}

/* Lists the lowest PriorityClasses that could preempt, and then values just above the priorities of
 * running pods. */
static void list_priorities(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    struct fix_change_list priorities = {0};
    int64_t least = pod->engine.translation->spec->priority + !pod->spec->never_preempts;
    EACH_OBJECT (struct priority_class, class, &kube->store, KIND_PRIORITY_CLASS)
        if (class->value >= least && class->value > kube->cluster->lowest_priority &&
            class->value <= HIGHEST_USER_PRIORITY && !class->never_preempts)
            must_push(&priorities,
                      (struct fix_change){FIX_PRIORITY, class->object.key,
                                          (int64_t)priorities.count, .value = class->value});
    add_lowest_priorities(&priorities, out);
    const struct replica_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&kube->cluster->groups.by_key, &cursor));) {
        int64_t above = group->spec->priority + 1;
        if (group->first_bound != NO_TASK && above >= least && above <= HIGHEST_USER_PRIORITY)
            must_push(&priorities, (struct fix_change){FIX_PRIORITY, .value = above});
    }
    add_lowest_priorities(&priorities, out);
    vec_free(&priorities);
}

void kube_list_fix_changes(struct simulation *sim, struct fix_change_list *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    list_tolerations(ks->kube, ks->explained_pod->spec, out);
    list_constraints(ks->kube, ks->explained_pod, out);
    list_limits(ks->kube, ks->explained_pod, out);
    fix_claims_list(ks, out);
    list_requests(ks->kube, ks->explained_pod, out);
    list_replicas(ks->kube, ks->explained_change, out);
    list_priorities(ks->kube, ks->explained_pod, out);
}

static quantities capped(struct atoms *atoms, quantities list, const char *name, millis most)
{
    return quantity_millis(quantities_find(list, name)) > most
               ? quantities_merge(atoms, list_of_one(atoms, quantity_make(atoms, name, most)), list,
                                  KEEP_FIRST)
               : list;
}

/* Returns the containers with their requests capped. An extended resource's limit is capped too,
 * since it must equal the request. */
static LIST(struct container) with_lower_request(struct atoms *atoms,
                                                 LIST(struct container) containers,
                                                 const struct fix_change *change)
{
    const char *name = change->subject;
    millis most = amount_in_millis(name, change->value);
    size_t begin = list_begin(atoms);
    EACH (i, containers) {
        struct container container = *containers[i];
        bool changes = i < MAX_CONTAINERS && (uint64_t)change->index & BIT(i);
        if (changes)
            container.requests = capped(atoms, container.requests, name, most);
        if (changes && strchr(name, '/'))
            container.limits = capped(atoms, container.limits, name, most);
        list_add(atoms, ATOM_OF(atoms, struct container, &container));
    }
    return list_end(atoms, begin);
}

static void drop_requirement(struct atoms *atoms, struct pod_spec *spec,
                             const struct fix_change *change)
{
    if (change->index == INDEX_NODE_SELECTOR) {
        for (size_t i = list_count(spec->node_selector); i--;)
            if (spec->node_selector[i] == change->subject)
                spec->node_selector = list_with_item(atoms, spec->node_selector, i, NULL);
    } else if ((size_t)change->index < list_count(spec->required_nodes)) {
        selector term = spec->required_nodes[change->index];
        for (size_t i = list_count(term); i--;)
            term = term[i] == change->subject ? list_with_item(atoms, term, i, NULL) : term;
        spec->required_nodes =
            term ? list_with_item(atoms, spec->required_nodes, (size_t)change->index, term) : NULL;
    }
}

/* Makes a spread constraint ScheduleAnyway. It drops the constraint instead if a soft one with the
 * same key exists, since the API server rejects such a pair. */
static void soften_spread(struct atoms *atoms, struct pod_spec *spec, const struct pod_spread *hard)
{
    struct pod_spread soft = *hard;
    size_t index = SIZE_MAX;
    bool is_taken = false;
    soft.is_hard = false;
    soft.min_domains = 1;
    EACH (i, spec->spreads) {
        index = spec->spreads[i] == hard ? i : index;
        is_taken |= !spec->spreads[i]->is_hard && spec->spreads[i]->topology == hard->topology;
    }
    spec->spreads = list_with_item(atoms, spec->spreads, index,
                                   is_taken ? NULL : ATOM_OF(atoms, struct pod_spread, &soft));
}

const struct pod_spec *kube_spec_with_change(struct kube *kube, const struct pod_spec *old,
                                             const struct fix_change *change)
{
    struct atoms *atoms = kube->atoms;
    struct pod_spec spec = *old;
    const struct taint *taint = change->subject;
    switch (change->kind) {
    case FIX_TOLERATION:
        spec.tolerations = list_join(atoms, spec.tolerations,
                                     list_of_one(atoms, ATOM(atoms, struct toleration, taint->key,
                                                             taint->value, taint->effect)));
        break;
    case FIX_SELECTOR:
        drop_requirement(atoms, &spec, change);
        break;
    case FIX_SPREAD:
        soften_spread(atoms, &spec, change->subject);
        break;
    case FIX_AFFINITY:
        EACH (i, old->terms)
            if (old->terms[i] == change->subject)
                spec.terms = list_with_item(atoms, old->terms, i, NULL);
        break;
    case FIX_REQUEST:
        spec.containers = with_lower_request(atoms, spec.containers, change);
        break;
    default:
        spec.priority_class = change->subject;
        spec.priority = change->value;
        spec.has_priority = true;
        spec.never_preempts = false;
    }
    return pod_spec_make(atoms, &spec);
}
