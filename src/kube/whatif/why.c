/* Implements `why` for Kubernetes: finds the pod that the user means, and judges it against
 * admission, its queue and each node. */
#include "kube/whatif/why.h"

#include "base/util/suggestion.h"
#include "kube/admission/quota.h"
#include "kube/batch/explain.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/ownership.h"
#include "kube/controllers/reconcile.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/whatif/doubts.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/engine/transaction.h"
#include "sched/queue/pending.h"
#include "sched/queue/rebuild.h"
#include "sched/queue/scheduling_cycle.h"

#include <strings.h>

/* How well a pod matches the name that the user gave, from the worst to the best. */
enum match {
    NO_MATCH,
    RUNNING_POD_OF_WORKLOAD,
    PENDING_POD_OF_WORKLOAD,
    SAME_NAME,
    SAME_KEY,
};

struct search {
    struct kube *kube;
    const char *name, *key;
    bool any_namespace;
    enum kind kind;          /* KIND_NONE for any */
    const char *custom_kind; /* the kind that the user typed, if `kind` is KIND_OTHER */
    /* `other` is a pod of the same name in another namespace, or the pod to suggest if none is
     * found. */
    struct pod *found, *other;
    const struct workload_change *change; /* the change that would create `found`, or NULL */
    enum match match;
    size_t earlier; /* how many of the change's pods come before `found`, and use quota */
    struct suggestion nearest;
};

static bool is_named(const struct search *search, const char *key)
{
    return key && (key == search->key ||
                   (search->any_namespace && text_is(strchr(key, '/') + 1, search->name)));
}

static bool is_of_kind(const struct search *search, enum kind kind)
{
    return search->kind == KIND_NONE || search->kind == kind;
}

/* Returns whether `word` names the kind of the custom object that `link` belongs to. */
static bool names_owner_kind(struct kube *kube, const struct object *link, const char *word)
{
    const char *kind = link->owner_type ? kind_of_type(kube->atoms, link->owner_type) : NULL;
    return kind &&
           (strcasecmp(kind, word) == 0 || text_is(word, kind_resource(kube->atoms, kind, NULL)));
}

static bool is_custom_kind(struct kube *kube, const char *word)
{
    EACH_IN (i, &kube->proposal.objects)
        if (names_owner_kind(kube, kube->proposal.objects.at[i], word))
            return true;
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        const struct object *link = pod_link_to_operator(kube, pod);
        if (link && names_owner_kind(kube, link, word))
            return true;
    }
    return false;
}

static bool is_of_named_custom_object(const struct search *search, const struct pod *pod)
{
    const struct object *link = pod_link_to_operator(search->kube, pod);
    return link && is_named(search, link->owner) && is_of_kind(search, KIND_OTHER) &&
           (!search->custom_kind || names_owner_kind(search->kube, link, search->custom_kind));
}

/* Strips the kind from a name like "deploy/web" and returns it, unless a namespace has that
 * name. */
static enum kind take_kind(struct kube *kube, const char **name, const char **custom_kind)
{
    static const struct {
        const char *words;
        enum kind kind;
    } kinds[] = {{"pod pods po", KIND_POD},
                 {"deployment deployments deploy", KIND_DEPLOYMENT},
                 {"statefulset statefulsets sts", KIND_STATEFUL_SET},
                 {"daemonset daemonsets ds", KIND_DAEMON_SET},
                 {"replicaset replicasets rs", KIND_REPLICA_SET},
                 {"replicationcontroller rc", KIND_REPLICATION_CONTROLLER},
                 {"job jobs", KIND_JOB},
                 {"cronjob cronjobs cj", KIND_CRON_JOB}};
    const char *slash = strchr(*name, '/');
    const char *word = slash ? atom_format(kube->atoms, "%.*s", (int)(slash - *name), *name) : NULL;
    EACH_IN (i, &kube->index->namespaces)
        if (kube->index->namespaces.at[i] == word)
            return KIND_NONE;
    for (size_t i = 0; word && i < COUNT_OF(kinds); i++) {
        if (text_is_one_of(word, kinds[i].words) || text_is(word, kind_info(kinds[i].kind)->name)) {
            *name = slash + 1;
            return kinds[i].kind;
        }
    }
    if (!word || !is_custom_kind(kube, word))
        return KIND_NONE;
    *name = slash + 1;
    *custom_kind = word;
    return KIND_OTHER;
}

static void consider(struct search *search, struct pod *pod, const struct workload_change *change)
{
    enum kind kind;
    enum match match = NO_MATCH;
    if (is_named(search, pod->object.key) && is_of_kind(search, KIND_POD))
        match = pod->object.key == search->key ? SAME_KEY : SAME_NAME;
    else if (search->match < PENDING_POD_OF_WORKLOAD && !pod->finished && pod->object.owner &&
             (is_of_named_custom_object(search, pod) ||
              (!search->custom_kind && strstr(pod->object.owner, search->name) &&
               is_named(search, pod_top_owner(search->kube, pod, &kind)) &&
               is_of_kind(search, kind))))
        match = pod->node ? RUNNING_POD_OF_WORKLOAD : PENDING_POD_OF_WORKLOAD;
    if (match == SAME_NAME && search->match == SAME_NAME &&
        pod->object.key != search->found->object.key)
        search->other = pod;
    if (match > search->match) {
        search->found = pod;
        search->change = change;
        search->match = match;
    }
}

static void suggest(struct search *search, struct pod *pod, const struct workload_change *change)
{
    (void)change;
    const char *before = search->nearest.best;
    suggestion_consider(&search->nearest,
                        strchr(search->name, '/') ? pod->object.key : object_name(&pod->object));
    if (search->nearest.best != before)
        search->other = pod;
}

/* Visits every pod. Proposed pods come first, so that a new pod wins over the pod that it
 * replaces. */
static void each_pod(struct search *search, const struct workload_change_list *changes,
                     void (*visit)(struct search *, struct pod *, const struct workload_change *))
{
    EACH_IN (i, changes)
        EACH_IN (j, &changes->at[i].new_pods)
            visit(search, changes->at[i].new_pods.at[j], &changes->at[i]);
    EACH_OBJECT (struct pod, pod, &search->kube->store, KIND_POD)
        visit(search, pod, NULL);
}

static stow_status find(struct search *search, const struct workload_change_list *changes,
                        stow_error *err)
{
    each_pod(search, changes, consider);
    if (search->match == SAME_NAME && search->other)
        return error_set(err, STOW_EINVAL,
                         "there is a pod %s in several namespaces, such as %s and %s", search->name,
                         search->found->object.key, search->other->object.key);
    if (search->found && search->found->finished)
        return error_set(err, STOW_EINVAL, "%s has finished, and needs no node",
                         search->found->object.key);
    if (search->found)
        return STOW_OK;
    if (search->kind != KIND_NONE && search->kind != KIND_POD)
        return error_set(err, STOW_ENOENT, "there is no pod of a %s %s",
                         search->custom_kind ? search->custom_kind : kind_info(search->kind)->name,
                         search->name);
    each_pod(search, changes, suggest);
    if (search->other)
        return error_set(err, STOW_ENOENT, "there is no pod %s; did you mean %s?", search->name,
                         search->other->object.key);
    return error_set(err, STOW_ENOENT, "there is no pod %s", search->name);
}

static int compare_nodes(const void *left, const void *right)
{
    const struct why_node *a = left, *b = right;
    if (!a->reasons != !b->reasons)
        return a->reasons ? 1 : -1;
    return a->total != b->total ? ORDER(b->total, a->total) : ORDER(a->node, b->node);
}

static void judge_nodes(struct kube *kube, struct why_report *out)
{
    struct task_class *class;
    must_succeed(task_class_of(kube->cluster, out->pod->engine.task, &class));
    must_succeed(scorecard_make(&out->card, kube->cluster, class));
    out->class = class;
    size_t column = 0;
    for (node_id node = 0; node < cluster_slot_count(kube->cluster); node++) {
        struct why_node result = {node, NULL, column, 0};
        if (!kube->cluster->nodes[node].def)
            continue;
        if (column < out->card.node_count && out->card.nodes[column] == node) {
            for (size_t i = 0; i < class->score_count; i++)
                result.total += why_report_score(out, &result, i);
            column++;
        } else {
            result.reasons = message_reasons(kube, class, node);
        }
        must_push(&out->nodes, result);
    }
    vec_sort(&out->nodes, compare_nodes);
}

/* Switches to a pod of the DaemonSet that does not fit, if there is one, since that is the pod
 * worth explaining. */
static stow_status prefer_a_failure(struct search *search, stow_error *err)
{
    struct kube *kube = search->kube;
    EACH_IN (i, &search->change->new_pods) {
        struct pod *pod = search->change->new_pods.at[i];
        node_id node;
        expand_claims(kube, pod);
        TRY(kube_add_pod(kube, pod, err));
        must_succeed(choose_node(kube->cluster, pod->engine.task, &node));
        if (node == NO_NODE) {
            search->found = pod;
            break;
        }
    }
    return STOW_OK;
}

/* Switches to the first pod set of the custom object whose pods are refused or fit nowhere, if
 * there is one. */
static stow_status prefer_a_failing_set(struct search *search,
                                        const struct workload_change_list *changes, stow_error *err)
{
    struct kube *kube = search->kube;
    EACH_OF (const struct workload_change, change, changes->at, changes->count) {
        if (!change->new_pods.count ||
            !have_same_operator_owner(change->object, search->change->object))
            continue;
        struct pod *pod = change->new_pods.at[0];
        struct transaction trial = transaction_begin(kube->cluster);
        size_t mark = undo_log_begin(&kube->undo_log);
        node_id node = NO_NODE;
        rollout_make_room_for(kube, change, pod);
        expand_claims(kube, pod);
        stow_status status = kube_add_pod(kube, pod, err);
        if (status == STOW_OK && !change->refusal && kube->cluster->node_count)
            must_succeed(choose_node(kube->cluster, pod->engine.task, &node));
        transaction_rollback(kube->cluster, trial);
        undo_log_rollback(&kube->undo_log, mark);
        if (node == NO_NODE) {
            search->found = pod;
            search->change = change;
            return status;
        }
    }
    return STOW_OK;
}

/* Switches to the workload's first new pod that exceeds a quota, if there is one. */
static void prefer_one_over_quota(struct search *search)
{
    struct kube *kube = search->kube;
    const struct workload_change *change = search->change;
    if (change->old_pods.count && change->pace != ONE_BY_ONE)
        return;
    size_t mark = undo_log_begin(&kube->undo_log), admitted = 0;
    EACH_IN (i, &change->surplus)
        quota_release_pod(kube, change->surplus.at[i]);
    while (admitted < change->new_pods.count &&
           !(admitted < change->old_pods.count && change->old_pods.at[admitted]) &&
           !quota_admit_pod(kube, change->new_pods.at[admitted]))
        admitted++;
    undo_log_rollback(&kube->undo_log, mark);
    if (admitted == change->new_pods.count ||
        (admitted < change->old_pods.count && change->old_pods.at[admitted]))
        return;
    search->found = change->new_pods.at[admitted];
    search->earlier = admitted;
}

static stow_status add_pending_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    if (pod->engine.task == NO_TASK)
        TRY(kube_add_pod(kube, pod, err));
    if (!pod_is_gated(pod))
        must_succeed(pending_add(&kube->queue_tree, pod->engine.task, false));
    return STOW_OK;
}

/* Adds the pod and all the other pending and proposed pods to their queues. The others take only
 * the room that is held for them, but they complete gangs and count toward the demand of queues. */
static stow_status add_other_pods(struct kube *kube, struct pod *pod,
                                  const struct workload_change_list *changes, stow_error *err)
{
    batch_state_reset(kube->batch);
    EACH_IN (i, &kube->build->pending)
        TRY(add_pending_pod(kube, kube->build->pending.at[i], err));
    must_have_memory(rebuild_reservations(&kube->queue_tree) != STOW_ENOMEM);
    EACH_IN (i, changes) {
        EACH_IN (j, &changes->at[i].new_pods) {
            struct pod *fresh = changes->at[i].new_pods.at[j];
            if (fresh == pod || changes->at[i].refusal || quota_admit_pod(kube, fresh))
                continue;
            expand_claims(kube, fresh);
            TRY(add_pending_pod(kube, fresh, err));
        }
    }
    return add_pending_pod(kube, pod, err);
}

/* Tries one scheduling cycle for the pod, and records whom it would preempt. Returns whether it
 * places the pod without evicting. */
static bool dry_run_cycle(struct kube *kube, struct why_report *out)
{
    struct attempt attempt = {&kube->queue_tree};
    struct transaction trial = transaction_begin(kube->cluster);
    must_have_memory(scheduling_cycle_dry_run(&attempt, out->pod->engine.task, true) !=
                     STOW_ENOMEM);
    EACH_IN (i, &attempt.evicted) {
        must_push(&out->preemption.victims, attempt.evicted.at[i].task);
        out->preemption.node = pod_node_id(kube, out->pod);
    }
    if (attempt.evicted.count && out->preemption.node == NO_NODE)
        out->preemption.node = attempt.placed.at[0].node;
    bool is_placed = !attempt.obstacle.kind && !attempt.evicted.count;
    transaction_rollback(kube->cluster, trial);
    attempt_free(&attempt);
    return is_placed;
}

static void judge_queues(struct kube *kube, struct why_report *out)
{
    struct job *job = queue_tree_job_of(&kube->queue_tree, out->pod->engine.task);
    out->job = job->entity.name;
    out->queue = job->entity.parent->entity.name;
    if (dry_run_cycle(kube, out))
        return;
    struct explanation explanation = explain_wait(kube, out->pod);
    out->refusal = explanation.refusal;
    out->blocker = explanation.blocker;
    map_free(&explanation.fitting);
}

/* Returns whether the room on every node that the pod fits is held for a nominated pod of equal or
 * higher priority. */
static bool is_blocked_by_nominated_pods(struct kube *kube, const struct why_report *result,
                                         stow_error *err)
{
    bool is_any_held = false, fits = false;
    struct transaction trial = transaction_begin(kube->cluster);
    size_t mark = undo_log_begin(&kube->undo_log);
    EACH_IN (i, &kube->build->pending) {
        struct pod *other = kube->build->pending.at[i];
        node_id node = node_find(kube->cluster, other->nominated_node);
        if (node == NO_NODE || other == result->pod ||
            (other->engine.task == NO_TASK && kube_add_pod(kube, other, err) != STOW_OK))
            continue;
        must_succeed(task_hold(kube->cluster, other->engine.task, node, INT64_MAX));
        is_any_held = true;
    }
    for (size_t i = 0; is_any_held && !fits && i < result->card.node_count; i++) {
        struct task_class *class;
        must_succeed(task_class_of(kube->cluster, result->pod->engine.task, &class));
        must_succeed(fits_with_holds(kube->cluster, class, result->pod->engine.task,
                                     result->card.nodes[i], &fits));
    }
    transaction_rollback(kube->cluster, trial);
    undo_log_rollback(&kube->undo_log, mark);
    return is_any_held && !fits;
}

/* Returns why the pod could not start on the node that the scheduler would give it, or NULL. */
static const char *start_error_on_best_node(struct run_state *state,
                                            const struct why_report *result)
{
    struct cluster *cluster = state->kube->cluster;

    node_id node =
        result->pod->node ? node_find(cluster, result->pod->node) : result->nodes.at[0].node;
    struct transaction trial = transaction_begin(cluster);
    bool is_bound =
        node != NO_NODE && task_bind(cluster, result->pod->engine.task, node, NULL) == STOW_OK;
    const char *start_error = is_bound ? run_state_why_cannot_start(state, result->pod) : NULL;
    transaction_rollback(cluster, trial);
    return start_error;
}

/* Fills in the report: checks whether the pod would be created, then its queue, then each node, and
 * last whether it could start. */
static stow_status judge(struct kube_run *run, struct pod *pod,
                         const struct workload_change *change, struct why_report *out,
                         stow_error *err)
{
    struct kube *kube = run->state.kube;
    const char *refusal = NULL;
    if (change) {
        refusal = rollout_why_not_created(&run->state, change, pod);
        refusal = refusal ? refusal : quota_admit_pod(kube, pod);
        expand_claims(kube, pod);
    }
    if (pod->engine.task == NO_TASK)
        TRY(kube_add_pod(kube, pod, err));
    else if (pod_node_id(kube, pod) != NO_NODE)
        must_succeed(task_unbind(kube->cluster, pod->engine.task));
    out->pod = pod;
    out->change = change;
    bool uses_queues = !refusal && !pod_is_gated(pod) &&
                       (kube->queue_tree.job_count || pod_needs_queue_tree(kube, pod) ||
                        store_was_listed(&kube->store, KIND_VOLCANO_GROUP) ||
                        store_was_listed(&kube->store, KIND_COSCHEDULING_GROUP));
    if (uses_queues) {
        TRY(add_other_pods(kube, pod, &run->changes, err));
        queue_tree_refresh(&kube->queue_tree);
        uses_queues = pod_needs_queue_tree(kube, pod);
    }
    if (uses_queues)
        judge_queues(kube, out);
    if (kube->cluster->node_count)
        judge_nodes(kube, out);

    bool fits = out->card.node_count > 0 && !out->refusal.message;
    if (refusal) {
        out->refusal = message_not_created(kube, refusal);
    } else if (pod_is_gated(pod)) {
        out->refusal.message = message_gated(kube, pod);
    } else if (!fits && !uses_queues) {
        must_succeed(preempt_find(kube->cluster, pod->engine.task, &out->preemption));
        out->refusal = message_unschedulable(kube, pod, out->preemption.node != NO_NODE);
    }
    const char *start_error =
        fits && !out->refusal.message ? start_error_on_best_node(&run->state, out) : NULL;
    if (start_error)
        out->refusal = message_not_started(kube, start_error);
    else if (fits && !out->refusal.message && !pod->node &&
             is_blocked_by_nominated_pods(kube, out, err))
        out->refusal.message =
            atom_text(kube->atoms, "on each node that it fits, the room is held for another pod "
                                   "that is nominated to that node");
    if (fits && !start_error)
        attachments_note_doubts(&run->state.attachments, kube, pod);
    bool is_sure = doubts_note(kube, pod, fits) < ALL_IS_UNSURE && !pod_is_gated(pod);
    doubts_note_if_no_nodes(kube);
    out->verdict = notes_verdict(&kube->notes, refusal || (out->refusal.message && is_sure));
    return STOW_OK;
}

stow_status why_report_make(struct kube_run *run, const char *name, const char *namespace,
                            struct why_report *out, stow_error *err)
{
    struct kube *kube = run->state.kube;
    *out = (struct why_report){.preemption.node = NO_NODE};
    const char *custom_kind = NULL;
    enum kind kind = take_kind(kube, &name, &custom_kind);
    bool has_namespace = strchr(name, '/');
    struct search search = {
        .kube = kube,
        .name = name,
        .key = kube_key(kube,
                        has_namespace ? NULL
                        : namespace   ? namespace
                                      : "default",
                        name),
        .any_namespace = !has_namespace && !namespace,
        .kind = kind,
        .custom_kind = custom_kind,
        .nearest.typed = name,
    };
    TRY(find(&search, &run->changes, err));
    if (search.found && search.change && search.match == PENDING_POD_OF_WORKLOAD &&
        is_of_named_custom_object(&search, search.found))
        TRY(prefer_a_failing_set(&search, &run->changes, err));
    if (search.found && search.change && search.match == PENDING_POD_OF_WORKLOAD)
        prefer_one_over_quota(&search);
    if (search.found && search.change) {
        rollout_make_room_for(kube, search.change, search.found);
        for (size_t i = 0; i < search.earlier; i++)
            quota_admit_pod(kube, search.change->new_pods.at[i]);
        if (search.match == PENDING_POD_OF_WORKLOAD && !search.earlier &&
            search.change->object->kind == KIND_DAEMON_SET)
            TRY(prefer_a_failure(&search, err));
    }
    UNDO_SAVE(&kube->undo_log, kube->queue_tree.reservations);
    return search.found ? judge(run, search.found, search.change, out, err) : STOW_OK;
}

void why_report_free(struct why_report *report)
{
    scorecard_free(&report->card);
    vec_free(&report->nodes);
    decision_free(&report->preemption);
}
