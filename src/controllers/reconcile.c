#include "controllers/reconcile.h"

#include "controllers/change_caveats.h"
#include "controllers/ensemble.h"
#include "controllers/expand.h"
#include "controllers/lineage.h"
#include "kube/kinds.h"
#include "kube/world.h"

struct reconciler {
    struct kube *kube;
    const struct workload *workload, *existing;
    struct change *change;
    struct pod_list outdated; /* with `change->kept`, in the order of deletion */
    struct mould mould;
};

static void append(struct pod_list *to, const struct pod_list *from)
{
    EACH_IN (i, from)
        must_push(to, from->at[i]);
}

/* A manifest that leaves the count out, for an autoscaler to set, keeps the present one. */
static size_t desired_count(const struct reconciler *r)
{
    const struct workload *workload = r->workload, *existing = r->existing;
    size_t running = r->change->kept.count + r->outdated.count;
    if (workload->object.kind == KIND_JOB && existing &&
        existing->fingerprint == workload->fingerprint) {
        int64_t left =
            existing->is_finished ? 0 : (int64_t)workload->completions - existing->succeeded;
        return (size_t)(left < 0 ? 0 : left < workload->replicas ? left : workload->replicas);
    }
    if (workload->replicas >= 0)
        return (size_t)workload->replicas;
    if (existing && existing->replicas >= 0)
        return (size_t)existing->replicas;
    return running ? running : 1;
}

static void reconcile_replicas(struct reconciler *r)
{
    const struct workload *workload = r->workload;
    struct change *change = r->change;
    struct pod_list *kept = &change->kept;
    size_t desired = desired_count(r);
    size_t extra = kept->count > desired ? kept->count - desired : 0;
    for (size_t i = 0; i < extra; i++)
        must_push(&change->surplus, kept->at[i]);
    if (extra)
        memmove(kept->at, kept->at + extra, (kept->count -= extra) * sizeof(struct pod *));
    for (size_t i = kept->count; i < desired; i++)
        must_push(&change->fresh, expand_replica(r->kube, &r->mould));

    if (workload->object.kind != KIND_DEPLOYMENT || workload->strategy == RECREATE ||
        !r->outdated.count) {
        append(&change->surplus, &r->outdated);
        return;
    }
    change->pace = WITH_SURGE;
    change->max_surge = (size_t)count_of_total(workload->max_surge, (int64_t)desired, true);
    change->max_unavailable =
        (size_t)count_of_total(workload->max_unavailable, (int64_t)desired, false);
    if (!change->max_surge && !change->max_unavailable)
        change->max_unavailable = 1;
    append(&change->old, &r->outdated);
}

/* Moves each pod to its slot, or to the surplus if it has none or the slot is taken. */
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

static size_t ordinal_slot(const struct reconciler *r, const struct pod *pod)
{
    const char *dash = strrchr(pod->object.key, '-');
    return dash ? strtoul(dash + 1, NULL, 10) - (size_t)r->workload->first_ordinal : SIZE_MAX;
}

static void add_step(struct change *change, struct pod *old, struct pod *fresh)
{
    must_push(&change->old, old);
    must_push(&change->fresh, fresh);
}

/* Missing ordinals are filled from the lowest, and then pods are updated from the highest. */
static void reconcile_stateful_set(struct reconciler *r)
{
    struct change *change = r->change;
    size_t count = desired_count(r);
    bool has_old_template = r->outdated.count > 0;
    int64_t first = r->workload->first_ordinal;
    struct pod **current = must_array(count, struct pod *),
               **outdated = must_array(count, struct pod *);
    sort_into_slots(r, &change->kept, current, ordinal_slot, count);
    sort_into_slots(r, &r->outdated, outdated, ordinal_slot, count);
    change->pace = ONE_BY_ONE;
    change->is_ordered = r->workload->is_ordered;
    for (size_t i = 0; i < count; i++) {
        if (current[i] || (outdated[i] && i < (size_t)r->workload->partition))
            must_push(&change->kept, current[i] ? current[i] : outdated[i]);
        else if (!outdated[i])
            add_step(change, NULL, expand_ordinal(r->kube, &r->mould, first + (int64_t)i));
        if (has_old_template && !current[i] && !outdated[i] && i < (size_t)r->workload->partition)
            kube_note_unknown(
                r->kube, kube_describe(r->kube, &r->workload->object),
                atom_text(r->kube->atoms,
                          "gains pods below its partition, which would get its old template"));
    }
    for (size_t i = count; i-- > (size_t)r->workload->partition;)
        if (outdated[i])
            add_step(change, outdated[i], expand_ordinal(r->kube, &r->mould, first + (int64_t)i));
    free(current);
    free(outdated);
}

/* A DaemonSet's pod is on its node, or pinned to it. */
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

static void reconcile_daemon(struct reconciler *r, const struct node_def *node, matcher wanted,
                             struct pod *current, struct pod *outdated)
{
    struct change *change = r->change;
    const struct pod_spec *spec = r->mould.admitted.spec;
    LIST(struct taint) taints = labels_value(node->labels, r->kube->names.taints);
    bool belongs = matcher_matches(wanted, node->labels) && may_keep_running(spec, taints) &&
                   (!spec->demanded_node || spec->demanded_node == node->name);
    bool starts = belongs && !current && !taint_first_barring(taints, spec->tolerations);
    if (current)
        must_push(belongs ? &change->kept : &change->surplus, current);
    if (outdated &&
        !(starts && change->pace == NEW_FIRST && outdated->node && !outdated->unready)) {
        must_push(&change->surplus, outdated);
        outdated = NULL;
    }
    if (starts && change->pace == NEW_FIRST)
        add_step(change, outdated, expand_daemon(r->kube, &r->mould, node->name));
    else if (starts)
        must_push(&change->fresh, expand_daemon(r->kube, &r->mould, node->name));
}

/* Nodes do not depend on one another, so all are tried, however few the controller does at once. */
static void reconcile_daemon_set(struct reconciler *r)
{
    const struct cluster *cluster = r->kube->cluster;
    size_t span = cluster_span(cluster);
    struct pod **current = must_array(span, struct pod *),
               **outdated = must_array(span, struct pod *);
    sort_into_slots(r, &r->change->kept, current, node_slot, span);
    sort_into_slots(r, &r->outdated, outdated, node_slot, span);
    if (r->workload->strategy == ROLLING_UPDATE && r->workload->max_surge.value)
        r->change->pace = NEW_FIRST;
    matcher wanted = pod_spec_nodes(r->kube->atoms, r->workload->spec);
    for (node_id node = 0; node < span; node++)
        if (cluster->nodes[node].def)
            reconcile_daemon(r, cluster->nodes[node].def, wanted, current[node], outdated[node]);
    const char *name = kube_describe(r->kube, &r->workload->object);
    if (!cluster->node_count && !store_shows(&r->kube->store, KIND_NODE))
        kube_note_unknown(r->kube, name,
                          atom_format(r->kube->atoms, "the dump holds no nodes; %s",
                                      kube_how_to_add(r->kube, KIND_NODE)));
    else if (!r->change->kept.count && !r->change->fresh.count)
        ASSUME(r->kube, "%s selects no node, and so runs no pod", name);
    free(current);
    free(outdated);
}

static void reconcile_workload(struct kube *kube, const struct lineage *lineage,
                               const struct workload *workload, struct change *change)
{
    struct reconciler r = {kube, workload,
                           store_get(&kube->store, workload->object.kind, workload->object.key),
                           change};
    struct admitted admitted = expand_admit(kube, workload);
    struct pod_list pods = {0};
    /* A CronJob's next run goes beside those under way, unless it runs alone. */
    if (workload->object.kind != KIND_CRON_JOB || workload->runs_alone)
        lineage_pods(kube, lineage, workload, &pods);
    EACH_IN (i, &pods) {
        bool is_current = lineage_is_current(kube, workload, admitted.spec, pods.at[i]);
        struct pod_list *list = is_current ? &change->kept : &r.outdated;
        must_push(list, pods.at[i]);
    }
    r.mould = mould_make(kube, workload, admitted, change->kept.count ? change->kept.at[0] : NULL);
    change->refusal = admitted.refusal;
    if (workload->object.kind == KIND_STATEFUL_SET)
        reconcile_stateful_set(&r);
    else if (workload->object.kind == KIND_DAEMON_SET)
        reconcile_daemon_set(&r);
    else
        reconcile_replicas(&r);
    caveats_of_change(kube, workload, r.existing, change);
    vec_free(&pods);
    vec_free(&r.outdated);
}

static void reconcile_pod(struct kube *kube, struct pod *pod, struct change *change)
{
    struct admitted admitted = admission_admit(kube, pod->spec, pod->object.namespace);
    struct pod *existing = store_get(&kube->store, KIND_POD, pod->object.key);
    pod->spec = admitted.spec;
    pod->source = &pod->object;
    change->refusal = admitted.refusal;
    if (existing && existing->node && !existing->finished && !existing->object.terminating &&
        pod_looks_like(kube, existing, pod->spec, NULL) &&
        (!pod->spec->demanded_node || pod->spec->demanded_node == existing->node)) {
        must_push(&change->kept, existing);
        return;
    }
    if (existing && !existing->finished)
        must_push(&change->surplus, existing);
    must_push(&change->fresh, pod);
}

/* An autoscaler raises its target to its minimum, unless the target is scaled to zero. */
static void apply_autoscaler(struct kube *kube, const struct autoscaler *autoscaler)
{
    const struct workload *existing =
        kind_is_workload(autoscaler->target_kind)
            ? store_get(&kube->store, autoscaler->target_kind, autoscaler->target)
            : NULL;
    int32_t count = existing && existing->replicas >= 0 ? existing->replicas : 1;
    EACH_IN (i, &kube->proposals) {
        const struct object *object = kube->proposals.at[i];
        if (object->key != autoscaler->target || object->kind != autoscaler->target_kind ||
            !kind_is_workload(object->kind))
            continue;
        struct workload *target = (struct workload *)kube->proposals.at[i];
        count = target->replicas >= 0 ? target->replicas : count;
        if (count && count < autoscaler->min_replicas)
            target->replicas = autoscaler->min_replicas;
        return;
    }
    if (autoscaler->object.proposed && count && count < autoscaler->min_replicas)
        kube_note_unknown(kube, kube_describe(kube, &autoscaler->object),
                          atom_format(kube->atoms,
                                      "may add replicas to %s; add its manifest with -f",
                                      autoscaler->target));
}

static stow_status check_size(struct kube *kube, stow_error *err)
{
    int64_t total = 0;
    EACH_IN (i, &kube->proposals) {
        const struct object *object = kube->proposals.at[i];
        int64_t count = object->kind == KIND_POD ? 1
                        : kind_is_ensemble(object->kind)
                            ? ensemble_size((const struct ensemble *)object)
                            : ((const struct workload *)object)->replicas;
        const struct workload *existing =
            count < 0 ? store_get(&kube->store, object->kind, object->key) : NULL;
        if (object->kind == KIND_DAEMON_SET)
            count = kube->cluster->node_count;
        else if (count < 0)
            count = existing && existing->replicas > 0 ? existing->replicas : 1;
        if ((total += count) > MAX_PROPOSED_PODS)
            return error_set(
                err, STOW_ERANGE,
                "%s:%u: with the %lld replicas of %s, the proposal has more than %d pods",
                object->file, object->line, (long long)count, kube_describe(kube, object),
                MAX_PROPOSED_PODS);
    }
    return STOW_OK;
}

stow_status reconcile_all(struct kube *kube, struct change_list *out, stow_error *err)
{
    EACH_OBJECT (struct autoscaler, autoscaler, &kube->store, KIND_AUTOSCALER)
        apply_autoscaler(kube, autoscaler);
    TRY(check_size(kube, err));
    struct lineage lineage = lineage_make(kube);
    EACH_IN (i, &kube->proposals) {
        struct object *object = kube->proposals.at[i];
        struct change change = {.object = object};
        if (object->kind == KIND_POD)
            reconcile_pod(kube, (struct pod *)object, &change);
        else if (kind_is_ensemble(object->kind))
            ensemble_reconcile(kube, (const struct ensemble *)object, &change);
        else
            reconcile_workload(kube, &lineage, (const struct workload *)object, &change);
        must_push(out, change);
    }
    lineage_free(&lineage);
    return STOW_OK;
}

void change_list_free(struct change_list *changes)
{
    EACH_IN (i, changes) {
        vec_free(&changes->at[i].kept);
        vec_free(&changes->at[i].surplus);
        vec_free(&changes->at[i].old);
        vec_free(&changes->at[i].fresh);
    }
    vec_free(changes);
}
