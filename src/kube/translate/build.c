/* Builds the engine's cluster from a dump: first the indexes, then the nodes, then the bound
 * pods. */
#include "kube/translate/build.h"

#include "kube/admission/webhooks.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/objects/node_load.h"
#include "kube/translate/allocations.h"
#include "kube/translate/batch_hooks.h"
#include "kube/translate/card_assignments.h"
#include "kube/translate/index.h"
#include "kube/translate/proposals.h"
#include "sched/engine/image_index.h"
#include "sched/engine/topology.h"

enum {
    /* Each preemption reads all the pods of a node, and a question may try thousands. */
    MAX_PODS_ON_NODE = 10000
};

static void list_namespaces(struct kube *kube)
{
    struct map seen = {0};
    const struct object_list *lists[] = {store_list(&kube->store, KIND_POD),
                                         &kube->proposal.objects};
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        EACH_IN (i, lists[l]) {
            const struct object *object = lists[l]->at[i];
            if (!kind_runs_pods(object->kind))
                continue;
            if (!map_get(&seen, object->namespace))
                must_push(&kube->index->namespaces, object->namespace);
            must_have_memory(map_put(&seen, object->namespace, object));
        }
    }
    vec_sort(&kube->index->namespaces, text_order);
    map_free(&seen);
}

/* Builds the engine's columns for the labels that nearly every pod's plugins read, so that the
 * first placement does not pay for them. */
static void index_nodes(struct kube *kube)
{
    const char *const keys[] = {kube->names.name, kube->names.hostname, kube->names.zone,
                                kube->names.taints, kube->names.cordon};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        must_have_memory(topology_get(kube->cluster, keys[i]));
    must_have_memory(image_index_get(kube->cluster));
}

static stow_status bind_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    node_id node = node_find(kube->cluster, pod->node);
    if (node != NO_NODE) {
        if (kube->cluster->nodes[node].task_count == MAX_PODS_ON_NODE)
            return error_set(err, STOW_ERANGE, "with %s, more than %d pods run on the node %s",
                             kube_describe(kube, &pod->object), MAX_PODS_ON_NODE, pod->node);
        TRY(kube_add_pod(kube, pod, err));
        stow_status status =
            task_bind(kube->cluster, pod->engine.task, node,
                      card_assignment_join(kube, pod, node, allocations_of_pod(kube, pod)));
        return status == STOW_OK ? STOW_OK : kube_fail_too_large(kube, &pod->object, err);
    }
    /* It is normal for a terminating pod to outlast its node. */
    if (store_was_listed(&kube->store, KIND_NODE) && !pod->object.terminating)
        kube_doubt_unassumable(kube, atom_format(kube->atoms, "Node %s", pod->node),
                               atom_format(kube->atoms,
                                           "pods run on it, but it is not in the dump; %s",
                                           kube_how_to_add(kube, KIND_NODE)));
    return STOW_OK;
}

/* Notes a list that lacks its last page, and a dump that lacks pods. */
static void note_incomplete_dump(struct kube *kube)
{
    EACH_KIND (kind)
        if (kube->store.kinds[kind].has_earlier_page && !kube->store.kinds[kind].has_last_page)
            kube_doubt_unassumable(kube, atom_format(kube->atoms, "%sList", kind_info(kind)->name),
                                   atom_format(kube->atoms, "it is one page of a longer list; %s",
                                               kube_how_to_add(kube, kind)));
    if (store_was_listed(&kube->store, KIND_POD))
        return;
    if (kube->version.shown[VERSION_FROM_KUBELETS])
        kube_doubt(
            kube, ASSUME_UNLISTED, atom_text(kube->atoms, "PodList"),
            atom_format(
                kube->atoms,
                "the nodes come from a real cluster, but the dump holds none of their pods; %s",
                kube_how_to_add(kube, KIND_POD)));
    else
        ASSUME(kube, "the dump holds no pods, so every node is assumed to be empty");
}

/* Returns the newest time in the dump, which serves as "now" if no time is given. */
static int64_t latest_time(struct kube *kube)
{
    static const enum kind timed[] = {KIND_POD, KIND_VOLCANO_GROUP, KIND_COSCHEDULING_GROUP,
                                      KIND_NATIVE_GROUP};
    int64_t latest = node_load_newest_time(kube);
    for (size_t i = 0; i < COUNT_OF(timed); i++)
        EACH_OBJECT (struct object, object, &kube->store, timed[i])
            latest = object->created > latest ? object->created : latest;
    return latest;
}

/* A node or a bound pod that could not be read may hold any room. */
static void note_unreadable_objects(struct kube *kube)
{
    EACH_OF (const struct object_id, id, kube->store.unknown_values.at,
             kube->store.unknown_values.count) {
        const struct object *object = store_get(&kube->store, id->kind, id->key);
        if (object && object->is_unreadable && (id->kind == KIND_POD || id->kind == KIND_NODE))
            kube_doubt_unassumable(kube, kube_describe(kube, object), object->unknown_value);
    }
}

static void note_unknown_version(struct kube *kube)
{
    if (kube->version.minor > NEWEST_MINOR)
        ASSUME(kube,
               "the cluster runs Kubernetes 1.%d, which is newer than stowplan knows, and is "
               "assumed to schedule as 1.%d does",
               kube->version.minor, NEWEST_MINOR);
}

stow_status kube_build(struct kube *kube, stow_error *err)
{
    kube_settle_version(kube);
    note_unknown_version(kube);
    note_unreadable_objects(kube);
    if (!kube->input.has_now)
        kube->cluster->now = kube->input.taken_at ? kube->input.taken_at : latest_time(kube);
    webhooks_learn(kube);
    proposals_prepare(kube);
    list_namespaces(kube);
    index_rebuild(kube);
    device_pools_note_all(kube);
    device_pools_refresh(kube);
    EACH_OBJECT (struct disruption_budget, budget, &kube->store, KIND_DISRUPTION_BUDGET)
        must_succeed(budget_set(kube->cluster, budget->object.key, budget->allowed));
    note_incomplete_dump(kube);
    if (kube->batch)
        kube->batch_hooks->begin(kube->batch);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        TRY(kube_put_node(kube, node, err));
    index_nodes(kube);
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        batch_hooks_count_finished(kube, pod, 1);
        if (pod->finished && pod->finalizer && pod->node)
            must_push(&kube->build->finished_with_finalizers, pod);
        if (pod->finished)
            continue;
        if (pod->node)
            TRY(bind_pod(kube, pod, err));
        else if (!pod->object.terminating)
            must_push(&kube->build->pending, pod);
    }
    allocations_pin_all(kube);
    return STOW_OK;
}

static int by_age(const void *left, const void *right)
{
    const struct object *a = *(const struct object *const *)left,
                        *b = *(const struct object *const *)right;
    return a->created != b->created ? ORDER(a->created, b->created) : strcmp(a->key, b->key);
}

const struct pod_list *kube_pending_pods(struct kube *kube)
{
    for (size_t i = 1; i < kube->build->pending.count; i++) {
        if (kube->build->pending.at[i - 1]->object.created >
            kube->build->pending.at[i]->object.created) {
            vec_sort(&kube->build->pending, by_age);
            break;
        }
    }
    return &kube->build->pending;
}
