#include "kube/translate/build.h"

#include "kube/objects/batch_hooks.h"
#include "kube/objects/index.h"
#include "kube/objects/kinds.h"
#include "kube/objects/node_load.h"
#include "kube/translate/proposals.h"
#include "kube/translate/webhooks.h"
#include "sched/engine/image_index.h"
#include "sched/engine/topology.h"

static void list_namespaces(struct kube *kube)
{
    struct map seen = {0};
    const struct object_list *lists[] = {store_list(&kube->store, KIND_POD), &kube->proposals};
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        EACH_IN (i, lists[l]) {
            const struct object *object = lists[l]->at[i];
            if (!kind_runs_pods(object->kind))
                continue;
            if (!map_get(&seen, object->namespace))
                must_push(&kube->namespaces, object->namespace);
            must_hold(map_put(&seen, object->namespace, object));
        }
    }
    vec_sort(&kube->namespaces, text_order);
    map_free(&seen);
}

/* Volumes that are attached count against a node's limit even when no pod uses them. */
static LIST(struct attach_limit) with_standing_volumes(struct kube *kube,
                                                       const struct csi_node *node)
{
    struct atoms *atoms = kube->atoms;
    LIST(char) attachments = map_get(&kube->attachments_by_node, node->object.key);
    size_t pools = list_begin(atoms);
    EACH (i, node->limits) {
        size_t begin = list_begin(atoms);
        EACH (j, attachments) {
            const struct volume_attachment *attachment =
                store_get(&kube->store, KIND_VOLUME_ATTACHMENT, attachments[j]);
            const struct volume *volume = store_get(&kube->store, KIND_VOLUME, attachment->volume);
            if (volume && volume->handle && attachment->driver == node->limits[i]->driver)
                list_add_once(atoms, begin, volume->handle);
        }
        struct attach_limit pool = *node->limits[i];
        pool.already_attached = list_end(atoms, begin);
        list_add(atoms, ATOM_OF(atoms, struct attach_limit, &pool));
    }
    return list_end(atoms, pools);
}

stow_status kube_put_node(struct kube *kube, const struct kube_node *node, stow_error *err)
{
    struct atoms *atoms = kube->atoms;
    const struct csi_node *csi = store_get(&kube->store, KIND_CSI_NODE, node->object.key);
    kube->has_unreachable_node |= node->is_unreachable;
    bool is_known = !node->object.is_unreadable && !(csi && csi->object.is_unreadable);
    quantities allocatable = is_known ? node->allocatable : NULL;
    struct amount_list capacity = {0};
    stow_status status = STOW_OK;
    EACH (i, allocatable) {
        const struct quantity *quantity = allocatable[i];
        if (status == STOW_OK &&
            (quantity->name == kube->names.pods || resource_is_tracked(quantity->name)))
            status = translate_amount(kube, quantity->name, quantity_millis(quantity), &capacity);
    }
    if (kube->extension && is_known)
        kube->extension->add_capacity(kube->extension, node, &capacity);
    struct node_def def = {node->object.key, node->labels,
                           amounts_make(atoms, capacity.at, capacity.count), node->images};
    vec_free(&capacity);
    if (csi && csi->limits) {
        const struct label *pools = label_make(atoms, atom_private(atoms, KEY_ATTACH_LIMITS),
                                               with_standing_volumes(kube, csi));
        def.labels = list_join(atoms, def.labels, list_of_one(atoms, pools));
    }
    if (status == STOW_OK)
        status = node_put(kube->cluster, ATOM_OF(atoms, struct node_def, &def), NULL);
    must_hold(status != STOW_ENOMEM);
    return status == STOW_OK ? STOW_OK : kube_fail_too_large(kube, &node->object, err);
}

/* The columns of the labels that nearly every pod's rules read are part of the cluster. */
static void index_nodes(struct kube *kube)
{
    const char *const keys[] = {kube->names.name, kube->names.hostname, kube->names.zone,
                                kube->names.taints, kube->names.cordon};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        must_hold(topology_get(kube->cluster, keys[i]));
    must_hold(image_index_get(kube->cluster));
}

struct budget_search {
    struct kube *kube;
    const struct pod *pod;
};

static void add_budget(void *found, void *context)
{
    const struct disruption_budget *budget = found;
    const struct budget_search *search = context;
    const struct pod *pod = search->pod;
    bool is_unlabelled = pod->labels[0]->key == search->kube->names.namespace;
    if (!is_unlabelled && !list_has(budget->disrupted, pod->object.key))
        list_add(search->kube->atoms, budget->object.key);
}

static uint8_t traits_by_owner(const struct pod *pod)
{
    enum kind kind = pod->object.owner_kind;
    return pod->is_mirror || kind == KIND_DAEMON_SET              ? TRAIT_PINNED
           : kind >= KIND_DEPLOYMENT && kind <= KIND_STATEFUL_SET ? TRAIT_LONG_RUNNING
                                                                  : 0;
}

stow_status kube_translate_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    struct translation_overrides overrides = kube->extension
                                                 ? kube->extension->assign_job(kube->extension, pod)
                                                 : (struct translation_overrides){0};
    return translate_pod(kube, pod, overrides, &pod->translation, err);
}

const struct workload *pod_controller(const struct kube *kube, const struct pod *pod)
{
    if (!kind_is_workload(pod->object.owner_kind))
        return NULL;
    return pod->source ? (const struct workload *)pod->source
                       : store_get(&kube->store, pod->object.owner_kind, pod->object.owner);
}

bool pod_loss_fails_job(const struct kube *kube, const struct pod *pod)
{
    const struct workload *job =
        pod->object.owner_kind == KIND_JOB ? pod_controller(kube, pod) : NULL;
    return job && !job->tolerated_failures;
}

struct task_def kube_task_def(struct kube *kube, const struct pod *pod)
{
    size_t begin = list_begin(kube->atoms);
    selector_index_visit(&kube->budgets, pod->labels, add_budget,
                         &(struct budget_search){kube, pod});
    int64_t deadline = pod->spec->deadline_seconds;
    return (struct task_def){
        .name = pod->object.key,
        .spec = pod->translation->spec,
        .labels = pod->labels,
        .budgets = list_end(kube->atoms, begin),
        .started = pod->started,
        .leaving = pod->object.terminating || pod->is_being_evicted,
        .replaceable = pod->object.owner && !pod->is_mirror && !pod_loss_fails_job(kube, pod),
        .traits = pod->enrolment.traits | traits_by_owner(pod),
        .owner = pod->enrolment.role ? &pod->enrolment.role->owner : NULL,
        .created = pod->object.created,
        /* Its own priority counts even where its gang has one. Offline, arrival tells the age. */
        .precedence = -pod->spec->priority * (INT64_C(1) << 31) +
                      (pod->is_adopted ? pod->object.created % (INT64_C(1) << 31) : 0),
        .time_limit =
            deadline ? ATOM(kube->atoms, struct time_limit, pod->object.namespace, deadline) : NULL,
    };
}

void kube_add_task(struct kube *kube, struct pod *pod, const struct task_def *def)
{
    if (def->owner)
        must_succeed(job_track_resources(pod->enrolment.role->job, def->spec->requests));
    UNDO_SAVE(&kube->undo_log, pod->task);
    must_succeed(task_add(kube->cluster, def, &pod->task));
    while (pod->task >= kube->pod_of_task.count)
        must_push(&kube->pod_of_task, pod);
    kube->pod_of_task.at[pod->task] = pod;
}

void kube_remove_pod(struct kube *kube, struct pod *pod)
{
    UNDO_SAVE(&kube->undo_log, pod->task);
    if (pod->task != NO_TASK)
        must_succeed(task_remove(kube->cluster, pod->task));
    pod->task = NO_TASK;
}

stow_status kube_add_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    TRY(kube_translate_pod(kube, pod, err));
    struct task_def def = kube_task_def(kube, pod);
    kube_add_task(kube, pod, &def);
    return STOW_OK;
}

static stow_status bind_pod(struct kube *kube, struct pod *pod, stow_error *err)
{
    node_id node = node_find(kube->cluster, pod->node);
    if (node != NO_NODE) {
        TRY(kube_add_pod(kube, pod, err));
        stow_status status = task_bind(kube->cluster, pod->task, node, NULL);
        return status == STOW_OK ? STOW_OK : kube_fail_too_large(kube, &pod->object, err);
    }
    /* A pod that is being deleted may well outlast its node. */
    if (store_was_listed(&kube->store, KIND_NODE) && !pod->object.terminating)
        kube_note_unknown(kube, atom_format(kube->atoms, "Node %s", pod->node),
                          atom_format(kube->atoms, "pods run on it, but it is not in the dump; %s",
                                      kube_how_to_add(kube, KIND_NODE)));
    return STOW_OK;
}

int kube_newest_kubelet_minor(struct kube *kube)
{
    int newest = 0;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        newest = node->minor_version > newest ? node->minor_version : newest;
    return newest;
}

static void note_gaps(struct kube *kube)
{
    for (enum kind kind = KIND_POD; kind < KIND_COUNT; kind++)
        if (kube->store.kinds[kind].has_page && !kube->store.kinds[kind].has_last_page)
            kube_note_unknown(kube, atom_format(kube->atoms, "%sList", kind_info(kind)->name),
                              atom_format(kube->atoms, "it is one page of a longer list; %s",
                                          kube_how_to_add(kube, kind)));
    if (store_was_listed(&kube->store, KIND_POD))
        return;
    if (kube_newest_kubelet_minor(kube))
        kube_doubt(kube, ASSUME_UNLISTED, atom_text(kube->atoms, "PodList"),
                   atom_format(kube->atoms,
                               "the nodes are real ones, and the dump holds none of their pods; %s",
                               kube_how_to_add(kube, KIND_POD)));
    else
        ASSUME(kube, "the dump holds no pods, so every node is taken to be empty");
}

static int64_t latest_time(struct kube *kube)
{
    static const enum kind timed[] = {KIND_POD, KIND_VOLCANO_GROUP, KIND_COSCHEDULING_GROUP};
    int64_t latest = node_load_newest_time(kube);
    for (size_t i = 0; i < COUNT_OF(timed); i++)
        EACH_OBJECT (struct object, object, &kube->store, timed[i])
            latest = object->created > latest ? object->created : latest;
    return latest;
}

stow_status kube_build(struct kube *kube, stow_error *err)
{
    if (!kube->has_now)
        kube->cluster->now = kube->taken_at ? kube->taken_at : latest_time(kube);
    webhooks_learn(kube);
    proposals_prepare(kube);
    list_namespaces(kube);
    index_rebuild(kube);
    EACH_OBJECT (struct disruption_budget, budget, &kube->store, KIND_DISRUPTION_BUDGET)
        must_succeed(budget_set(kube->cluster, budget->object.key, budget->allowed));
    note_gaps(kube);
    if (kube->extension)
        kube->extension->begin(kube->extension);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        TRY(kube_put_node(kube, node, err));
    index_nodes(kube);
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        batch_hooks_count_finished(kube, pod, 1);
        if (pod->finished && pod->finalizer && pod->node)
            must_push(&kube->finished_with_finalizers, pod);
        if (pod->finished)
            continue;
        if (pod->node)
            TRY(bind_pod(kube, pod, err));
        else if (!pod->object.terminating)
            must_push(&kube->pending, pod);
    }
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
    for (size_t i = 1; i < kube->pending.count; i++) {
        if (kube->pending.at[i - 1]->object.created > kube->pending.at[i]->object.created) {
            vec_sort(&kube->pending, by_age);
            break;
        }
    }
    return &kube->pending;
}

enum doubt pod_doubt(struct kube *kube, const struct pod *pod, const char **reason)
{
    *reason = pod->translation->doubt_reason;
    if (!kube->cluster->node_count && !store_was_listed(&kube->store, KIND_NODE)) {
        *reason = atom_format(kube->atoms, "the dump holds no nodes; %s",
                              kube_how_to_add(kube, KIND_NODE));
        return ALL_IS_UNSURE;
    }
    EACH_IN (i, &kube->unsure_terms) {
        if (pod->translation->doubt < YES_IS_UNSURE &&
            selector_matches(kube->unsure_terms.at[i], pod->labels)) {
            *reason = atom_format(kube->atoms,
                                  "another pod's anti-affinity may select its namespace, "
                                  "which is not in the dump; %s",
                                  kube_how_to_add(kube, KIND_NAMESPACE));
            return YES_IS_UNSURE;
        }
    }
    return (enum doubt)pod->translation->doubt;
}

bool pod_is_gated(const struct pod *pod)
{
    return pod->translation->is_gated;
}

bool pod_is_on_unreachable_node(const struct kube *kube, const struct pod *pod)
{
    const struct kube_node *node = store_get(&kube->store, KIND_NODE, pod->node);
    return node && node->is_unreachable && !pod->finished && !pod->is_deleted;
}

const char *pod_why_stuck_terminating(struct kube *kube, const struct pod *pod)
{
    enum {
        PATIENCE_SECONDS = 600
    };
    if (pod_is_on_unreachable_node(kube, pod))
        return atom_format(
            kube->atoms, "the kubelet of %s does not answer, so nothing confirms that it has ended",
            pod->node);
    int64_t minutes = pod->deleted_at && kube->cluster->now - pod->deleted_at > PATIENCE_SECONDS
                          ? (kube->cluster->now - pod->deleted_at) / 60
                          : 0;
    if (minutes && pod->finalizer)
        return atom_format(kube->atoms, "the finalizer %s has held it for %lld minutes",
                           pod->finalizer, (long long)minutes);
    return minutes ? atom_format(kube->atoms, "it should have ended %lld minutes ago",
                                 (long long)minutes)
                   : NULL;
}
