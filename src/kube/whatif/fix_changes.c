/* The changes that might let a pod in, and making them. */
#include "kube/whatif/simulation.h"

#include "kube/controllers/expand.h"
#include "kube/controllers/ownership.h"
#include "kube/translate/admission.h"
#include "kube/translate/limit_range.h"
#include "kube/translate/quota.h"
#include "kube/whatif/replacement.h"
#include "kube/whatif/template.h"
#include "kube/whatif/why.h"

#include <assert.h>

enum {
    MOST_TAINTS = 16,
    MOST_CONTAINERS = 63, /* that a fix may change */
    MOST_LEVELS = 4,      /* of priority: from classes, and as many again that have none */
    HIGHEST_LEVEL = 1000000000,
    MEBIBYTE = 1 << 20,
};

static void consider(struct kube_sim *ks, struct pod *pod, const char *family)
{
    const struct pod *focus = ks->focus;
    const struct role *role = focus->enrolment.role, *own = pod->enrolment.role;
    bool is_in_gang = role && own && role->job == own->job && job_def_is_gang(&role->job->def);
    if (pod->spec->containers == focus->spec->containers && !pod->stopped &&
        (is_in_gang ||
         (pod->object.owner == focus->object.owner && pod_workload_key(ks->kube, pod) == family)))
        must_push(&ks->subjects, pod);
}

LIST(char) kube_subjects(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    const char *family = pod_workload_key(ks->kube, ks->focus);
    ks->first_spec = ks->focus->spec;
    ks->subjects.count = 0;
    pdb_set_build(&ks->pdbs, &ks->run);
    for (size_t i = 0; !ks->focus->node && i < ks->kube->pending.count; i++)
        consider(ks, ks->kube->pending.at[i], family);
    for (size_t i = 0; ks->focus_change && i < ks->focus_change->fresh.count; i++)
        consider(ks, ks->focus_change->fresh.at[i], family);
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, &ks->subjects)
        list_add(sim->atoms, ks->subjects.at[i]->object.key);
    return list_end(sim->atoms, begin);
}

static int most_valuable_first(const void *left, const void *right)
{
    const struct fix_change *a = left, *b = right;
    return a->value != b->value ? ORDER(b->value, a->value) : ORDER(a->index, b->index);
}

/* A taint that tells of a node's condition is not to be tolerated. */
static void list_tolerations(struct kube *kube, const struct pod_spec *spec,
                             struct fix_change_list *out)
{
    struct fix_change_list all = {0};
    struct map numbers = {0};
    EACH_NODE(node, kube->cluster)
    {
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
    vec_sort(&all, most_valuable_first);
    for (size_t i = 0; i < all.count && i < MOST_TAINTS; i++)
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
            must_push(out,
                      (struct fix_change){FIX_SELECTOR, spec->node_selector[i], OF_NODE_SELECTOR});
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

/* Not if admission has added the container, or has raised what its template asks for. */
static bool can_ask_for_less(const struct pod_spec *template, const struct container *container,
                             const char *name)
{
    const struct container *stated = template_container(template, container);
    const struct quantity *own = stated ? quantities_find(stated->requests, name) : NULL;
    return stated && (!own || quantity_millis(own) >=
                                  quantity_millis(quantities_find(container->requests, name)));
}

/* The index is a set of the containers, and the value the most that any of them may ask for. */
static void list_requests(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    const struct amount *requests = pod->translation->spec->requests;
    const struct pod_spec *template = template_of(kube, pod);
    EACH_AMOUNT(r, requests)
    {
        const char *name = kube->cluster->resources.at[requests[r].resource]->name;
        struct fix_change change = {FIX_REQUEST, name, .step = step_of(name)};
        EACH (i, pod->spec->containers) {
            if (i >= MOST_CONTAINERS || !can_ask_for_less(template, pod->spec->containers[i], name))
                continue;
            millis own = quantity_in_engine_units(
                name, quantity_millis(quantities_find(pod->spec->containers[i]->requests, name)));
            change.current = own > change.current ? (int64_t)own : change.current;
            change.index |= (int64_t)BIT(i);
        }
        change.value = change.step;
        while (change.value < change.current / 2 &&
               limit_range_check_pod(kube, kube_remedied(kube, pod->spec, &change),
                                     pod->object.namespace))
            change.value *= 2;
        if (change.value < change.current && !quantities_find(pod->spec->requests, name) &&
            !text_begins(name, "hugepages-"))
            must_push(out, change);
    }
}

static void list_limits_of(struct kube *kube, const struct pod *pod, const struct queue *queue,
                           struct fix_change_list *out)
{
    EACH_AMOUNT(i, queue->def.limit)
    {
        struct amount limit = queue->def.limit[i];
        const struct resource *resource = kube->cluster->resources.at[limit.resource];
        int64_t step = step_of(resource->name);
        int64_t ample =
            (int64_t)wide_min(2 * resource->total_capacity, INT64_MAX / 2) / step * step;
        if (limit.value < ample && entity_usage(&pod->enrolment.role->job->entity, limit.resource))
            must_push(out, (struct fix_change){FIX_LIMIT, queue, limit.resource, ample, limit.value,
                                               step});
    }
    if (queue->def.max_running)
        must_push(out, (struct fix_change){FIX_LIMIT, queue, OF_RUNNING_JOBS,
                                           queue->def.max_running + (int64_t)kube->share.job_count,
                                           queue->def.max_running, 1});
}

static void list_limits(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    if (!pod->enrolment.role)
        return;
    const struct job *job = pod->enrolment.role->job;
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
        list_limits_of(kube, pod, queue, out);
    EACH (i, job->def.caps)
        list_limits_of(kube, pod, job->def.caps[i], out);
}

static int lowest_first(const void *left, const void *right)
{
    const struct fix_change *a = left, *b = right;
    return a->value != b->value ? ORDER(a->value, b->value) : ORDER(a->index, b->index);
}

static void add_levels(struct fix_change_list *levels, struct fix_change_list *out)
{
    vec_sort(levels, lowest_first);
    for (size_t i = 0, taken = 0; i < levels->count && taken < MOST_LEVELS; i++) {
        if (i && levels->at[i].value == levels->at[i - 1].value)
            continue;
        must_push(out, levels->at[i]);
        taken++;
    }
    levels->count = 0;
}

static void list_priorities(struct kube *kube, const struct pod *pod, struct fix_change_list *out)
{
    struct fix_change_list levels = {0};
    int64_t least = pod->translation->spec->priority + !pod->spec->never_preempts;
    EACH_OBJECT (struct priority_class, class, &kube->store, KIND_PRIORITY_CLASS)
        if (class->value >= least && class->value > kube->cluster->lowest_priority &&
            class->value <= HIGHEST_LEVEL && !class->never_preempts)
            must_push(&levels, (struct fix_change){FIX_PRIORITY, class->object.key,
                                                   (int64_t)levels.count, .value = class->value});
    add_levels(&levels, out);
    const struct replica_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&kube->cluster->groups.by_key, &cursor));) {
        int64_t above = group->spec->priority + 1;
        if (group->first_bound != NO_TASK && above >= least && above <= HIGHEST_LEVEL)
            must_push(&levels, (struct fix_change){FIX_PRIORITY, .value = above});
    }
    add_levels(&levels, out);
    vec_free(&levels);
}

void kube_list_remedies(struct simulation *sim, struct fix_change_list *out)
{
    struct kube_sim *ks = kube_sim_of(sim);
    list_tolerations(ks->kube, ks->focus->spec, out);
    list_constraints(ks->kube, ks->focus, out);
    list_limits(ks->kube, ks->focus, out);
    list_requests(ks->kube, ks->focus, out);
    list_priorities(ks->kube, ks->focus, out);
}

/* With another item in the place of the one at `index`, or none if that is NULL. */
static const void *with_item(struct atoms *atoms, const void *list, int64_t index, const void *item)
{
    const void *const *items = list;
    size_t begin = list_begin(atoms);
    EACH (i, items)
        if (i != (size_t)index || item)
            list_add(atoms, i == (size_t)index ? item : items[i]);
    return list_end(atoms, begin);
}

static quantities capped(struct atoms *atoms, quantities list, const char *name, millis most)
{
    return quantity_millis(quantities_find(list, name)) > most
               ? quantities_merge(atoms, list_of_one(atoms, quantity_make(atoms, name, most)), list,
                                  KEEP_FIRST)
               : list;
}

/* An extended resource's limit must equal its request. */
static LIST(struct container) with_less(struct atoms *atoms, LIST(struct container) containers,
                                        const struct fix_change *change)
{
    const char *name = change->subject;
    millis most = amount_in_millis(name, change->value);
    size_t begin = list_begin(atoms);
    EACH (i, containers) {
        struct container own = *containers[i];
        bool changes = i < MOST_CONTAINERS && (uint64_t)change->index & BIT(i);
        if (changes)
            own.requests = capped(atoms, own.requests, name, most);
        if (changes && strchr(name, '/'))
            own.limits = capped(atoms, own.limits, name, most);
        list_add(atoms, ATOM_OF(atoms, struct container, &own));
    }
    return list_end(atoms, begin);
}

static void drop_requirement(struct atoms *atoms, struct pod_spec *spec,
                             const struct fix_change *change)
{
    if (change->index == OF_NODE_SELECTOR) {
        for (size_t i = list_count(spec->node_selector); i--;)
            if (spec->node_selector[i] == change->subject)
                spec->node_selector = with_item(atoms, spec->node_selector, (int64_t)i, NULL);
    } else if ((size_t)change->index < list_count(spec->required_nodes)) {
        selector term = spec->required_nodes[change->index];
        for (size_t i = list_count(term); i--;)
            term = term[i] == change->subject ? with_item(atoms, term, (int64_t)i, NULL) : term;
        spec->required_nodes =
            term ? with_item(atoms, spec->required_nodes, change->index, term) : NULL;
    }
}

/* Two constraints may not agree in key and in hardness, so then it goes. */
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
    spec->spreads = with_item(atoms, spec->spreads, (int64_t)index,
                              is_taken ? NULL : ATOM_OF(atoms, struct pod_spread, &soft));
}

const struct pod_spec *kube_remedied(struct kube *kube, const struct pod_spec *old,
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
                spec.terms = with_item(atoms, old->terms, (int64_t)i, NULL);
        break;
    case FIX_REQUEST:
        spec.containers = with_less(atoms, spec.containers, change);
        break;
    default:
        spec.priority_class = change->subject;
        spec.priority = change->value;
        spec.has_priority = true;
        spec.never_preempts = false;
    }
    return pod_spec_make(atoms, &spec);
}

struct old_queue {
    struct queue *queue;
    struct queue_def def;
};

static void restore_queue(void *tree, const void *subject)
{
    const struct old_queue *old = subject;
    must_succeed(queue_define(tree, old->queue, old->def));
}

static void raise_limit(struct kube *kube, const struct fix_change *change)
{
    struct old_queue old = {(struct queue *)change->subject};
    struct queue_def def = old.def = old.queue->def;
    struct amount limits[MAX_RESOURCES];
    undo_log_add_action(&kube->undo_log, restore_queue, &kube->share,
                        undo_log_copy(&kube->undo_log, &old, sizeof old));
    EACH_AMOUNT(i, def.limit)
    limits[i] = def.limit[i].resource == change->index
                    ? (struct amount){change->index, change->value}
                    : def.limit[i];
    if (change->index == OF_RUNNING_JOBS)
        def.max_running = (uint32_t)change->value;
    else
        def.limit = amounts_make(kube->atoms, limits, amounts_count(def.limit));
    must_succeed(queue_define(&kube->share, old.queue, def));
}

bool kube_apply(struct simulation *sim, const struct fix_change *change)
{
    struct kube_sim *ks = kube_sim_of(sim);
    if (change->kind == FIX_LIMIT) {
        raise_limit(ks->kube, change);
        return true;
    }
    const struct pod_spec *before = NULL, *after = NULL, *own = ks->focus->spec;
    EACH_IN (i, &ks->subjects) {
        struct pod *pod = ks->subjects.at[i];
        if (pod->spec != before)
            after = kube_remedied(ks->kube, before = pod->spec, change);
        /* A pod that exists is made anew, and a quota may be for the class that it gets. */
        bool is_readmitted = !pod->source && change->kind == FIX_PRIORITY;
        if (is_readmitted)
            quota_release_pod(ks->kube, pod);
        UNDO_SAVE(sim->undo_log, pod->spec);
        pod->spec = after;
        if (is_readmitted && quota_admit_pod(ks->kube, pod))
            return false;
    }
    return ks->focus->spec != own &&
           (change->kind != FIX_REQUEST ||
            !limit_range_check_pod(ks->kube, ks->focus->spec, ks->focus->object.namespace));
}

task_id kube_probe(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct pod *pod = kube_sim_copy(ks, ks->focus);
    if (ks->focus_change) {
        rollout_make_room_for(ks->kube, ks->focus_change, ks->focus);
        expand_claims(ks->kube, pod);
    }
    must_succeed(kube_add_pod(ks->kube, pod, NULL)); /* it asks for no more than it did */
    return pod->task;
}

bool kube_is_cordoned(struct simulation *sim, node_id node)
{
    return labels_value(sim->cluster->nodes[node].def->labels,
                        kube_sim_of(sim)->kube->names.cordon);
}

const char *kube_uncordon(struct simulation *sim, node_id node)
{
    struct kube *kube = kube_sim_of(sim)->kube;
    LIST(struct taint) taints =
        labels_value(sim->cluster->nodes[node].def->labels, kube->names.taints);
    for (size_t i = list_count(taints); i--;)
        if (text_is(taints[i]->key, TAINT_UNSCHEDULABLE))
            taints = with_item(kube->atoms, taints, (int64_t)i, NULL);
    kube_sim_retaint(kube_sim_of(sim), node, taints, false);
    struct text command = {0};
    text_add(&command, "kubectl uncordon ");
    text_add_word(&command, kube_node_name(kube, node));
    return text_finish(&command, kube->atoms);
}

/* As a drain would: returns whether it may be evicted, and its like would be created. */
static bool replace_on_paper(struct kube_sim *ks, const struct pod *pod)
{
    struct pdb_state *spent;
    bool is_contended = false;
    const char *refusal = pdb_permit_eviction(&ks->pdbs, ks->kube, pod, &spent, &is_contended);
    if (refusal)
        return false;
    quota_release_pod(ks->kube, pod);
    /* Admission may state a priority that the dump leaves out. */
    struct pod_spec next = *kube_sim_successor(ks, pod, &refusal)->spec;
    next.has_priority = pod->spec->has_priority;
    next.has_preemption_policy = pod->spec->has_preemption_policy;
    return !refusal && pod_spec_make(ks->kube->atoms, &next) == pod->spec;
}

bool kube_can_move(struct simulation *sim, task_id id)
{
    struct kube_sim *ks = kube_sim_of(sim);
    const struct task *task = task_at(sim->cluster, id);
    const struct pod *pod = kube_pod_of_task(ks->kube, id);
    struct task_impact impact = kube_tenant(sim, id, DRAINED);
    const char *reason;
    if (impact.kind != IMPACT_REPLACED || impact.warnings || task->grants ||
        pod_doubt(ks->kube, pod, &reason) || (task->owner && job_is_gang(task_role(task)->job)))
        return false;
    size_t mark = undo_log_begin(sim->undo_log);
    bool is_replaced = replace_on_paper(ks, pod);
    undo_log_rollback(sim->undo_log, mark);
    return is_replaced;
}

task_id kube_lift(struct simulation *sim, task_id task)
{
    replace_on_paper(kube_sim_of(sim), kube_pod_of_task(kube_sim_of(sim)->kube, task));
    must_succeed(task_unbind(sim->cluster, task));
    return task;
}
