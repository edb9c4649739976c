/* Implements the search for missing pods by reconciling the dump's workloads as they are. */
#include "kube/controllers/missing_pods.h"

#include "kube/admission/quota.h"
#include "kube/controllers/expand.h"
#include "kube/controllers/readiness.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/objects/pod_set.h"

/* Returns whether the proposal has this workload, or its owner if it has one. */
static bool is_proposed(const struct kube *kube, const struct object *workload)
{
    const char *key = workload->owner ? workload->owner : workload->key;
    enum kind kind = workload->owner ? workload->owner_kind : workload->kind;
    const struct object *top = object_top_known_owner(kube, workload);
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        if ((object->key == key && object->kind == kind) ||
            (object->key == workload->key && object->kind == workload->kind) ||
            (object->is_pod_set && have_same_operator_owner(object, top)))
            return true;
    }
    return false;
}

/* Returns whether `typed`, which may begin with a namespace or a kind, has the name in `key`. */
static bool has_same_name(const char *typed, const char *key)
{
    const char *slash = strrchr(typed, '/');
    return text_is(slash ? slash + 1 : typed, strchr(key, '/') + 1);
}

/* Returns whether admission, a quota or an unready pod keeps some new pod from being created. */
static bool would_be_held_back(struct kube *kube, const struct workload_change *change)
{
    bool is_held = change->refusal;
    for (size_t i = 0; change->is_ordered && i < change->kept.count; i++)
        is_held |= readiness_is_overdue(kube, change->kept.at[i]);
    size_t mark = undo_log_begin(&kube->undo_log);
    for (size_t i = 0; !is_held && i < change->new_pods.count; i++)
        is_held = quota_admit_pod(kube, change->new_pods.at[i]);
    undo_log_rollback(&kube->undo_log, mark);
    return is_held;
}

/* Appends the change for one workload, if it lacks pods. It skips a workload with a pending pod,
 * since `why` can explain that pod instead. */
static void add_missing_pods(struct kube *kube, const struct owner_index *owners,
                             const struct workload *workload, struct workload_change_list *out)
{
    const struct object *object = &workload->object;
    const char *top = object->owner ? object->owner : object->key;
    bool is_named = *kube->controllers.explained_name;
    if (!workload->spec || workload->is_paused || workload->is_finished || object->terminating ||
        workload->replicas > MAX_PROPOSED_PODS ||
        workload->replicas * unshared_cost(object) > MAX_UNSHARED_COST ||
        (is_named && !has_same_name(kube->controllers.explained_name, top)) ||
        is_proposed(kube, object))
        return;
    struct pod_list pods = {0};
    struct workload_change change = {.object = object};
    owner_index_list_pods(kube, owners, workload, &pods);
    if ((!pods.count || pods.at[0]->node) &&
        (object->kind == KIND_DAEMON_SET || (int64_t)pods.count < workload->replicas))
        reconcile_workload(kube, workload, &pods, &change);
    vec_free(&pods);
    change.surplus.count = 0;
    change.refusal =
        change.refusal ? change.refusal : admission_unexplained_failure(kube, workload);
    if (change.new_pods.count && (is_named || would_be_held_back(kube, &change)))
        must_push(out, change);
    else
        change_free(&change);
}

/* A Deployment that has ReplicaSets in the dump is skipped, since they account for its missing
 * pods. */
void missing_pods_add_changes(struct kube *kube, const struct owner_index *owners,
                              struct workload_change_list *out)
{
    struct map has_sets = {0};
    EACH_OBJECT (struct workload, set, &kube->store, KIND_REPLICA_SET)
        if (set->object.owner)
            must_slot(&has_sets, set->object.owner);
    EACH_KIND_WITH (kind, KIND_IS_WORKLOAD)
        EACH_OBJECT (struct workload, workload, &kube->store, kind)
            if (kind != KIND_CRON_JOB &&
                (kind != KIND_DEPLOYMENT || !map_find(&has_sets, MAP_KEY(workload->object.key))))
                add_missing_pods(kube, owners, workload, out);
    map_free(&has_sets);
}

/* A ReplicaSet that has fewer live pods than it wants. It is stored as an atom. */
struct short_replica_set {
    const char *key;
    int64_t missing;
};
ATOM_LAYOUT(struct short_replica_set, LINKS(key), NUMBERS(missing));

static LIST(struct short_replica_set) find_short_sets(struct kube *kube, const char *namespace)
{
    struct map counts = {0};
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == namespace && pod->object.owner && !pod->finished &&
            !pod->object.terminating)
            must_slot(&counts, pod->object.owner)->number++;
    size_t begin = list_begin(kube->atoms);
    EACH_OBJECT (struct workload, set, &kube->store, KIND_REPLICA_SET)
        if (set->object.namespace == namespace && set->spec && !set->object.terminating &&
            must_slot(&counts, set->object.key)->number < set->replicas &&
            !is_proposed(kube, &set->object))
            list_add(kube->atoms,
                     ATOM(kube->atoms, struct short_replica_set, set->object.key,
                          set->replicas - must_slot(&counts, set->object.key)->number));
    map_free(&counts);
    return list_end(kube->atoms, begin);
}

const char *missing_pods_quota_competitor(struct kube *kube, const struct pod *pod)
{
    const char *namespace = pod->object.namespace;
    if (!quota_exists_in(kube, namespace))
        return NULL;
    if (!map_find(&kube->controllers.short_replica_sets, MAP_KEY(namespace)))
        must_have_memory(map_put(&kube->controllers.short_replica_sets, namespace,
                                 find_short_sets(kube, namespace)));
    LIST(struct short_replica_set) sets = map_get(&kube->controllers.short_replica_sets, namespace);
    EACH (i, sets) {
        const struct workload *set = store_get(&kube->store, KIND_REPLICA_SET, sets[i]->key);
        struct admission_result admitted = expand_admit(kube, set);
        const struct pod wanted = {set->object, admitted.spec};
        if (sets[i]->key == pod->object.owner || admitted.refusal)
            continue;
        size_t mark = undo_log_begin(&kube->undo_log);
        quota_release_pod(kube, pod);
        int64_t taken = 0;
        while (taken < sets[i]->missing && !quota_admit_pod(kube, &wanted))
            taken++;
        bool competes = taken && quota_admit_pod(kube, pod);
        undo_log_rollback(&kube->undo_log, mark);
        if (competes)
            return sets[i]->key;
    }
    return NULL;
}
