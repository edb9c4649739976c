/* Implements named_pod.h, by matching the name against every new and every dumped pod. */
#include "kube/whatif/named_pod.h"

#include "base/util/suggestion.h"
#include "kube/admission/quota.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/ownership.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/build.h"
#include "kube/translate/index.h"
#include "kube/whatif/rollout.h"
#include "sched/engine/choose.h"
#include "sched/engine/transaction.h"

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

stow_status named_pod_find(struct kube *kube, const struct workload_change_list *changes,
                           const char *name, const char *namespace, struct named_pod *out,
                           stow_error *err)
{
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
    TRY(find(&search, changes, err));
    if (search.found && search.change && search.match == PENDING_POD_OF_WORKLOAD &&
        is_of_named_custom_object(&search, search.found))
        TRY(prefer_a_failing_set(&search, changes, err));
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
    *out = (struct named_pod){search.found, search.change, search.match < SAME_NAME};
    return STOW_OK;
}
