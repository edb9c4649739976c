/* Implements the controllers of the built-in workloads: one function for those with interchangeable
 * replicas, one for StatefulSets and one for DaemonSets. */
#include "kube/controllers/reconcile.h"

#include "kube/controllers/change_doubts.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/ownership.h"
#include "kube/controllers/primary_instance.h"
#include "kube/controllers/readiness.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/build.h"
#include "kube/translate/hooks.h"

struct reconciler {
    struct kube *kube;
    /* The proposed workload, and the dump's version of it or NULL. */
    const struct workload *workload, *existing;
    struct workload_change *change;
    struct pod_list outdated; /* pods of an older template; like `kept`, in the order of deletion */
    struct pod_template template;
    VEC(int64_t) ordinals; /* of each slot, if they may have gaps */
};

static void append(struct pod_list *to, const struct pod_list *from)
{
    EACH_IN (i, from)
        must_push(to, from->at[i]);
}

int64_t unshared_cost(const struct object *source)
{
    if (!kind_is_workload(source->kind))
        return kind_is_multi_template(source->kind);
    const struct workload *workload = (const struct workload *)source;
    size_t claims = list_count(workload->claim_templates);
    EACH (i, workload->spec->volumes)
        claims += workload->spec->volumes[i]->ephemeral != NULL;
    bool is_numbered = source->kind == KIND_STATEFUL_SET || workload->is_indexed;
    return is_numbered || claims ? (int64_t)(1 + claims + list_count(workload->labels) / 100) : 0;
}

/* Returns how many pods the workload should have. A manifest that omits `replicas`, for an
 * autoscaler to set, keeps the current count. */
static size_t desired_count(const struct reconciler *r)
{
    const struct workload *workload = r->workload, *existing = r->existing;
    size_t running = r->change->kept.count + r->outdated.count;
    if (workload->object.kind == KIND_JOB && existing &&
        !hooks_timing(r->kube, &workload->object)->hook &&
        existing->fingerprint == workload->fingerprint) {
        int64_t left =
            existing->is_finished ? 0 : (int64_t)workload->completions - existing->succeeded;
        return (size_t)(left < 0 ? 0 : left < workload->replicas ? left : workload->replicas);
    }
    if (workload->set && workload->set->keeps_extra_pods && (int64_t)running > workload->replicas &&
        running)
        return running;
    if (workload->replicas >= 0)
        return (size_t)workload->replicas;
    if (existing && existing->replicas >= 0)
        return (size_t)existing->replicas;
    return running ? running : 1;
}

/* Returns how many pods the old ReplicaSet grows to. If a Deployment's count grows along with a new
 * template, the controller first scales the ReplicaSets that it has. If there are two, each gets
 * its proportion of the new count plus the surge. */
static size_t scaled_count_of_old(const struct reconciler *r, size_t desired)
{
    struct workload_change *change = r->change;
    size_t old = r->outdated.count, all = old + change->kept.count;
    int64_t before = r->existing ? r->existing->replicas : r->workload->set ? (int64_t)all : -1;
    if (before < 0 || desired <= (size_t)before)
        return old;
    return change->kept.count ? ((desired + change->max_surge) * old + all / 2) / all : desired;
}

/* Adds the pods that the old ReplicaSet gains, until it has `target`. */
static void scale_up_old(struct reconciler *r, size_t target)
{
    struct workload_change *change = r->change;
    size_t old = r->outdated.count;
    if (target <= old)
        return;
    const struct pod *sample = r->outdated.at[old - 1];
    struct admission_result admitted = admission_readmit_pod(r->kube, sample->spec, sample);
    for (; old + change->scaled_up < target; change->scaled_up++) {
        const char *key =
            atom_format(r->kube->atoms, "%s-%zu", sample->object.owner, change->scaled_up);
        struct pod *pod =
            expand_named(r->kube, &sample->object, key, admitted.spec, sample->labels);
        pod->object.owner = sample->object.owner;
        pod->object.owner_kind = sample->object.owner_kind;
        pod->origin.source = NULL;
        pod->whatif.is_stopped = admitted.refusal != NULL;
        must_push(&change->old_pods, pod);
    }
}

/* Refuses the new pods if an old pod is stuck terminating, since the Recreate strategy waits until
 * every old pod is gone. */
static void refuse_if_old_pod_is_stuck(struct reconciler *r)
{
    EACH_IN (i, &r->outdated) {
        const char *why = pod_why_stuck_terminating(r->kube, r->outdated.at[i]);
        if (why && !r->change->refusal)
            r->change->refusal = controller_waits_for_end(r->kube, r->outdated.at[i], why);
    }
}

/* Adds the pods that an operator's steps need beyond the final count. */
static void update_in_steps(struct reconciler *r, size_t desired)
{
    const struct pod_set *set = r->workload->set;
    struct workload_change *change = r->change;
    change->pace = IN_STEPS;
    EACH_OF (const struct update_step, step, set->steps, set->step_count)
        for (int64_t count = count_of_total(step->new_pods, (int64_t)desired, true);
             (int64_t)(desired + change->extra) < count; change->extra++)
            must_push(&change->new_pods, expand_replica(r->kube, &r->template));
    if (set->steps[0].old_pods.value > 0)
        scale_up_old(r, (size_t)count_of_total(set->steps[0].old_pods, (int64_t)desired, true));
    append(&change->old_pods, &r->outdated);
}

static void reconcile_replicas(struct reconciler *r)
{
    const struct workload *workload = r->workload;
    struct workload_change *change = r->change;
    struct pod_list *kept = &change->kept;
    size_t desired = desired_count(r);
    size_t extra = kept->count > desired ? kept->count - desired : 0;
    for (size_t i = 0; i < extra; i++)
        must_push(&change->surplus, kept->at[i]);
    if (extra)
        memmove(kept->at, kept->at + extra, (kept->count -= extra) * sizeof(struct pod *));
    for (size_t i = kept->count; i < desired; i++)
        must_push(&change->new_pods, expand_replica(r->kube, &r->template));

    if (workload->set && workload->set->step_count && r->outdated.count) {
        update_in_steps(r, desired);
        return;
    }
    if (workload->object.kind != KIND_DEPLOYMENT || workload->strategy == RECREATE ||
        !r->outdated.count) {
        if (workload->strategy == RECREATE)
            refuse_if_old_pod_is_stuck(r);
        append(&change->surplus, &r->outdated);
        return;
    }
    change->pace = WITH_SURGE;
    change->max_surge = (size_t)count_of_total(workload->max_surge, (int64_t)desired, true);
    change->max_unavailable =
        (size_t)count_of_total(workload->max_unavailable, (int64_t)desired, false);
    if (!change->max_surge && !change->max_unavailable)
        change->max_unavailable = 1;
    scale_up_old(r, scaled_count_of_old(r, desired));
    append(&change->old_pods, &r->outdated);
}

/* Moves each pod to its slot, which is an ordinal or a node. A pod that has no slot, or whose slot
 * is taken, becomes surplus. */
static void sort_into_slots(struct reconciler *r, struct pod_list *pods, struct pod **slots,
                            size_t (*slot_of)(const struct reconciler *, const struct pod *),
                            size_t count)
{
    for (size_t i = pods->count; i--;) {
        size_t slot = slot_of(r, pods->at[i]);
        if (slot < count && !slots[slot])
            slots[slot] = pods->at[i];
        else
            must_push(&r->change->surplus, pods->at[i]);
    }
    pods->count = 0;
}

static int compare_numbers(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

/* Chooses the ordinals of an operator that numbers its own pods. The pods that exist keep theirs,
 * and new pods take the lowest that are free, unless the row has chosen them. */
static void choose_ordinals(struct reconciler *r, size_t count)
{
    const struct pod_set *set = r->workload->set;
    if (set->ordinals && set->ordinal_count == count) {
        for (size_t i = 0; i < count; i++)
            must_push(&r->ordinals, set->ordinals[i]);
        return;
    }
    const struct pod_list *lists[] = {&r->change->kept, &r->outdated};
    for (size_t l = 0; l < COUNT_OF(lists); l++)
        EACH_IN (i, lists[l])
            must_push(&r->ordinals, pod_ordinal(lists[l]->at[i]));
    vec_sort(&r->ordinals, compare_numbers);
    size_t taken = r->ordinals.count;
    for (int64_t next = r->workload->first_ordinal; r->ordinals.count < count; next++)
        if (!taken || !bsearch(&next, r->ordinals.at, taken, sizeof next, compare_numbers))
            must_push(&r->ordinals, next);
    vec_sort(&r->ordinals, compare_numbers);
}

static int64_t ordinal_of_slot(const struct reconciler *r, size_t slot)
{
    return r->ordinals.count ? r->ordinals.at[slot] : r->workload->first_ordinal + (int64_t)slot;
}

static size_t ordinal_slot(const struct reconciler *r, const struct pod *pod)
{
    int64_t ordinal = pod_ordinal(pod);
    if (!r->ordinals.count)
        return (size_t)(ordinal - r->workload->first_ordinal);
    const int64_t *found =
        bsearch(&ordinal, r->ordinals.at, r->ordinals.count, sizeof ordinal, compare_numbers);
    return found ? (size_t)(found - r->ordinals.at) : SIZE_MAX;
}

static void add_step(struct workload_change *change, struct pod *old, struct pod *fresh)
{
    must_push(&change->old_pods, old);
    must_push(&change->new_pods, fresh);
}

static int by_ordinal(const void *a, const void *b)
{
    return ORDER(pod_ordinal(*(struct pod *const *)a), pod_ordinal(*(struct pod *const *)b));
}

/* Lists the pods whose slots are from `first` up to `end`, in order. It searches the
 * pods, since a StatefulSet may ask for billions more than it has. */
static void list_ordinals(struct reconciler *r, int64_t first, int64_t end, struct pod_list *out)
{
    const struct object *set = &r->workload->object;
    EACH_OBJECT (struct pod, pod, &r->kube->store, KIND_POD) {
        if (pod->object.namespace != set->namespace || !text_begins(pod->object.key, set->key))
            continue;
        int64_t slot = pod_ordinal(pod) - r->workload->first_ordinal;
        if (slot >= first && slot < end &&
            pod->object.key ==
                atom_format(r->kube->atoms, "%s-%lld", set->key, (long long)pod_ordinal(pod)))
            must_push(out, pod);
    }
    vec_sort(out, by_ordinal);
}

/* Moves to `old_pods` any pod beyond the new count that is stuck terminating, since the StatefulSet
 * then never becomes up to date. */
static void keep_stuck_terminating(struct reconciler *r, size_t count)
{
    int64_t before = r->existing && r->existing != r->workload ? r->existing->replicas : 0;
    struct pod_list beyond = {0};
    if ((int64_t)count < before)
        list_ordinals(r, (int64_t)count, before, &beyond);
    EACH_IN (i, &beyond) {
        struct pod *pod = beyond.at[i];
        if (!pod_why_stuck_terminating(r->kube, pod))
            continue;
        size_t kept = 0;
        EACH_IN (s, &r->change->surplus)
            if (r->change->surplus.at[s] != pod)
                r->change->surplus.at[kept++] = r->change->surplus.at[s];
        r->change->surplus.count = kept;
        must_push(&r->change->old_pods, pod);
    }
    vec_free(&beyond);
}

/* Creates the missing ordinals from the lowest up, and then updates the pods from the highest
 * down. */
static void reconcile_stateful_set(struct reconciler *r)
{
    struct workload_change *change = r->change;
    size_t count = desired_count(r);
    bool has_old_template = r->outdated.count > 0;
    if (r->workload->set && r->workload->set->is_stand_in)
        choose_ordinals(r, count);
    struct pod **current = must_array(count, struct pod *),
               **outdated = must_array(count, struct pod *);
    sort_into_slots(r, &change->kept, current, ordinal_slot, count);
    sort_into_slots(r, &r->outdated, outdated, ordinal_slot, count);
    change->pace = ONE_BY_ONE;
    change->is_ordered = r->workload->is_ordered;
    change->max_unavailable =
        r->workload->strategy == RECREATE ? count
        : !r->workload->set && kube_gate(r->kube, GATE_STATEFUL_SET_MAX_UNAVAILABLE)
            ? (size_t)count_of_total(r->workload->max_unavailable, (int64_t)count, false)
            : 1;
    for (size_t i = 0; i < count; i++) {
        if (current[i] || (outdated[i] && i < (size_t)r->workload->partition))
            must_push(&change->kept, current[i] ? current[i] : outdated[i]);
        else if (!outdated[i])
            add_step(change, NULL, expand_ordinal(r->kube, &r->template, ordinal_of_slot(r, i)));
        if (has_old_template && !current[i] && !outdated[i] && i < (size_t)r->workload->partition)
            kube_doubt_unassumable(r->kube, kube_describe(r->kube, &r->workload->object),
                                   atom_text(r->kube->atoms,
                                             "would create pods below its partition from its old "
                                             "template, which stowplan does not model"));
    }
    for (size_t i = count; i-- > (size_t)r->workload->partition;)
        if (outdated[i])
            add_step(change, outdated[i],
                     expand_ordinal(r->kube, &r->template, ordinal_of_slot(r, i)));
    if (r->ordinals.count)
        primary_instance_choose(r->kube, change);
    keep_stuck_terminating(r, count);
    /* An ordered StatefulSet scales down only once all the pods that stay are ready. */
    for (size_t i = 0; change->is_ordered && i < count; i++) {
        const struct pod *pod = current[i] ? current[i] : outdated[i];
        if (pod && readiness_is_overdue(r->kube, pod)) {
            append(&change->old_pods, &change->surplus);
            change->surplus.count = 0;
        }
    }
    free(current);
    free(outdated);
}

/* Returns the node that a DaemonSet's pod is on, or is pinned to while it is pending. */
static size_t node_slot(const struct reconciler *r, const struct pod *pod)
{
    matcher pin = pod->spec->required_nodes;
    const char *name = pod->node;
    for (size_t i = 0; !name && pin && i < list_count(pin[0]); i++)
        if (pin[0][i]->key == r->kube->names.name && pin[0][i]->test == TEST_IN)
            name = pin[0][i]->labels[0]->value;
    return node_find(r->kube->cluster, name);
}

static bool may_keep_running(const struct pod_spec *spec, LIST(struct taint) taints)
{
    EACH (i, taints)
        if (text_is(taints[i]->effect, "NoExecute") &&
            !taint_is_tolerated(taints[i], spec->tolerations))
            return false;
    return true;
}

/* Decides what a DaemonSet does on one node, where it has a `current` pod, an `outdated` pod, both
 * or neither. */
static void reconcile_daemon(struct reconciler *r, const struct node_def *node, struct pod *current,
                             struct pod *outdated)
{
    struct workload_change *change = r->change;
    const struct pod_spec *spec = r->template.admitted.spec;
    LIST(struct taint) taints = labels_value(node->labels, r->kube->names.taints);
    bool belongs = selector_matches(r->workload->spec->node_selector, node->labels) &&
                   matcher_matches(r->workload->spec->required_nodes, node->labels) &&
                   may_keep_running(spec, taints) &&
                   (!spec->node_name || spec->node_name == node->name);
    bool starts = belongs && !current && !taint_first_untolerated(taints, spec->tolerations);
    if (current)
        must_push(belongs ? &change->kept : &change->surplus, current);
    if (outdated &&
        !(starts && change->pace == NEW_FIRST && outdated->node && !outdated->unready)) {
        must_push(&change->surplus, outdated);
        outdated = NULL;
    }
    if (starts && change->pace == NEW_FIRST)
        add_step(change, outdated, expand_daemon(r->kube, &r->template, node->name));
    else if (starts)
        must_push(&change->new_pods, expand_daemon(r->kube, &r->template, node->name));
}

/* Updates all nodes together and ignores `maxUnavailable`, since the nodes do not depend on each
 * other. */
static void reconcile_daemon_set(struct reconciler *r)
{
    const struct cluster *cluster = r->kube->cluster;
    size_t slot_count = cluster_slot_count(cluster);
    struct pod **current = must_array(slot_count, struct pod *),
               **outdated = must_array(slot_count, struct pod *);
    sort_into_slots(r, &r->change->kept, current, node_slot, slot_count);
    sort_into_slots(r, &r->outdated, outdated, node_slot, slot_count);
    if (r->workload->strategy == ROLLING_UPDATE && r->workload->max_surge.value)
        r->change->pace = NEW_FIRST;
    for (node_id node = 0; node < slot_count; node++)
        if (cluster->nodes[node].def)
            reconcile_daemon(r, cluster->nodes[node].def, current[node], outdated[node]);
    const char *name = kube_describe(r->kube, &r->workload->object);
    if (!cluster->node_count && !store_was_listed(&r->kube->store, KIND_NODE))
        kube_doubt_unassumable(r->kube, name,
                               atom_format(r->kube->atoms, "the dump holds no nodes; %s",
                                           kube_how_to_add(r->kube, KIND_NODE)));

    free(current);
    free(outdated);
}

void reconcile_workload(struct kube *kube, const struct workload *workload,
                        const struct pod_list *pods, struct workload_change *change)
{
    struct reconciler r = {kube, workload,
                           store_get(&kube->store, workload->object.kind, workload->object.key),
                           change};
    struct admission_result admitted = expand_admit(kube, workload);
    EACH_IN (i, pods) {
        bool is_current = workload == r.existing ||
                          pod_has_current_template(kube, workload, admitted.spec, pods->at[i]);
        struct pod_list *list = is_current ? &change->kept : &r.outdated;
        must_push(list, pods->at[i]);
    }
    r.template =
        pod_template_make(kube, workload, admitted, change->kept.count ? change->kept.at[0] : NULL);
    change->refusal = admitted.refusal;
    if (workload->object.kind == KIND_STATEFUL_SET)
        reconcile_stateful_set(&r);
    else if (workload->object.kind == KIND_DAEMON_SET)
        reconcile_daemon_set(&r);
    else
        reconcile_replicas(&r);
    if (workload != r.existing)
        change_note_doubts(kube, workload, r.existing, change);
    vec_free(&r.outdated);
    vec_free(&r.ordinals);
}

void change_free(struct workload_change *change)
{
    vec_free(&change->kept);
    vec_free(&change->surplus);
    vec_free(&change->old_pods);
    vec_free(&change->new_pods);
}
