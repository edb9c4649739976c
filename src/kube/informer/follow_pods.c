/* One pod's task, and the index from objects to the pods that read them. */
#include "kube/informer/follow.h"

#include "kube/objects/extension.h"
#include "kube/objects/index.h"
#include "sched/engine/choose.h"
#include "sched/queue/line.h"
#include "sched/queue/reserve.h"

static void set_reads(struct follower *f, struct pod *pod, const void *const *reads)
{
    if (pod->reads == reads)
        return;
    EACH (i, reads) {
        struct map_slot *slot = must_slot(&f->readers, reads[i]);
        if (!slot->pointer)
            slot->pointer = must(calloc(1, sizeof(struct map)));
        must_slot(slot->pointer, pod->object.key);
    }
    EACH (i, pod->reads) {
        if (list_has(reads, pod->reads[i]))
            continue;
        struct map *pods = map_get(&f->readers, pod->reads[i]);
        map_remove(pods, MAP_KEY(pod->object.key));
        if (!pods->count) {
            map_free(pods);
            free(pods);
            map_remove(&f->readers, MAP_KEY(pod->reads[i]));
        }
    }
    pod->reads = reads;
}

void follow_note_change(struct follower *f, const char *key)
{
    if (map_get(&f->readers, key))
        must_slot(&f->changed, key);
}

static void drop_task(struct follower *f, struct pod *pod)
{
    if (pod->task == NO_TASK)
        return;
    must_succeed(task_remove(f->kube->cluster, pod->task));
    pod->task = NO_TASK;
    f->changes++;
}

void follow_drop_pod(struct follower *f, struct pod *pod)
{
    drop_task(f, pod);
    set_reads(f, pod, NULL);
}

static bool is_described_by(const struct task *task, const struct task_def *def)
{
    return task->group->spec == def->spec && task->group->budgets == def->budgets &&
           task->started == def->started && task->leaving == def->leaving &&
           task->owner == def->owner && task->group->allowance == def->allowance &&
           task->traits == def->traits;
}

/* `node` is NO_NODE for a pod that waits. */
static stow_status put_task(struct follower *f, struct pod *pod, node_id node, stow_error *err)
{
    struct kube *kube = f->kube;
    struct cluster *cluster = kube->cluster;
    TRY(world_translate(kube, pod, err));
    struct task_def def = world_task_def(kube, pod);
    const struct task *task = pod->task == NO_TASK ? NULL : task_at(cluster, pod->task);
    LIST(struct grant) grants = task && pod->is_assumed ? task->grants : NULL;
    if (!task || !is_described_by(task, &def) || task->node != node || task->grants != grants) {
        drop_task(f, pod);
        world_add_task(kube, pod, &def);
        f->changes += node != NO_NODE;
        if (node != NO_NODE && task_bind(cluster, pod->task, node, grants) != STOW_OK)
            return kube_fail_too_large(kube, &pod->object, err);
    }
    if (pod->is_in_line && node == NO_NODE && !line_has(&kube->share, pod->task))
        must_succeed(line_add(&kube->share, pod->task, false));
    if (!pod->is_in_line && line_has(&kube->share, pod->task))
        line_remove(&kube->share, pod->task);
    node_id held = pod->node ? NO_NODE : node_find(cluster, pod->held_node);
    bool keeps_reservation =
        pod->is_in_line && task_is_reserving(cluster, task_at(cluster, pod->task));
    if (held != task_at(cluster, pod->task)->held_node && !keeps_reservation) {
        must_succeed(task_hold(cluster, pod->task, held, INT64_MAX));
        f->changes++;
    }
    return STOW_OK;
}

void follow_sync(struct follower *f, struct pod *pod)
{
    node_id node = node_find(f->kube->cluster, pod->node);
    if (pod->finished || (pod->node ? node == NO_NODE : !pod->is_waiting)) {
        drop_task(f, pod);
        set_reads(f, pod, pod->node ? list_of_one(f->kube->atoms, pod->node) : NULL);
        return;
    }
    stow_error err;
    if (put_task(f, pod, node, &err) != STOW_OK) {
        follow_give_up(f, &pod->object, err.message);
        must_succeed(put_task(f, pod, node, NULL));
    }
    set_reads(f, pod, pod->translation->reads);
}

void follow_adopt(struct pod *pod)
{
    pod->is_waiting = true;
    pod->held_node = pod->nominated_node;
}

void follow_join_line(struct follower *f, struct pod *pod)
{
    pod->is_in_line = true;
    follow_sync(f, pod);
}

void follow_hold(struct follower *f, struct pod *pod, const char *node)
{
    pod->held_node = node;
    follow_sync(f, pod);
}

bool follow_note_hold(struct follower *f, struct pod *pod, const char *node)
{
    bool is_news = node != pod->held_node && task_at(f->kube->cluster, pod->task)->node == NO_NODE;
    f->changes += is_news;
    pod->held_node = node;
    return is_news;
}

void follow_start_over(struct follower *f, struct pod *pod, const char *node)
{
    pod->held_node = node;
    pod->is_in_line = false;
    follow_release(f, pod);
    follow_sync(f, pod);
}

void follow_tell_to_leave(struct follower *f, struct pod *pod, bool is_told)
{
    pod->is_told_to_leave = is_told;
    follow_sync(f, pod);
}

void follow_assume(struct follower *f, struct pod *pod, node_id node)
{
    stow_status status = choose_accept(f->kube->cluster, pod->task, node);
    must_hold(status != STOW_ENOMEM);
    follow_note_assumed(f, pod, node);
    if (status != STOW_OK) /* a resource that need not fit has overflowed */
        follow_sync(f, pod);
}

void follow_note_assumed(struct follower *f, struct pod *pod, node_id node)
{
    pod->node = world_node_name(f->kube, node);
    pod->is_assumed = true;
    pod->is_in_line = false;
    f->changes++;
}

void follow_release(struct follower *f, struct pod *pod)
{
    if (!pod->is_assumed)
        return;
    pod->node = NULL;
    pod->is_assumed = false;
    follow_sync(f, pod);
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const struct object *const *)a)->key, (*(const struct object *const *)b)->key);
}

void follow_refresh(struct follower *f)
{
    if (!f->changed.count)
        return;
    struct pod_list stale = {0};
    const struct map_slot *key, *reader;
    for (size_t k = 0; (key = map_next(&f->changed, &k));) {
        const struct map *pods = map_get(&f->readers, map_key_pointer(key));
        for (size_t p = 0; pods && (reader = map_next(pods, &p));)
            must_push(&stale, store_get(&f->kube->store, KIND_POD, map_key_pointer(reader)));
    }
    map_free(&f->changed);
    vec_sort(&stale, by_key);
    EACH_IN (i, &stale) {
        if (i && stale.at[i] == stale.at[i - 1])
            continue;
        follow_sync(f, stale.at[i]);
        if (stale.at[i]->is_waiting && f->hooks.pod_refreshed)
            f->hooks.pod_refreshed(f->hooks.context, stale.at[i]);
    }
    vec_free(&stale);
}

bool follow_refresh_budgets(struct follower *f)
{
    if (!f->stale_budgets.count)
        return false;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&f->kube->store.shelves[KIND_POD].by_key, &cursor));) {
        struct pod *pod = slot->pointer;
        if (pod->node && map_find(&f->stale_budgets, MAP_KEY(pod->object.namespace)))
            follow_sync(f, pod);
    }
    map_free(&f->stale_budgets);
    return true;
}

void follow_sync_all(struct follower *f)
{
    struct kube *kube = f->kube;
    index_forget_memos(kube);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        follow_sync_node(f, node->object.key);
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        extension_count(kube, pod, -1);
        extension_count(kube, pod, 1);
        follow_sync(f, pod);
        if (pod->is_waiting && f->hooks.pod_refreshed)
            f->hooks.pod_refreshed(f->hooks.context, pod);
    }
    f->changes++;
}
