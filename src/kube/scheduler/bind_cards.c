/* Binds pods that share GPUs.
 *
 * The kubelet does not tell a device plugin which pod it allocates for. HAMi's agent takes the pod
 * that the node's lock names, and Volcano's agents take the oldest pod that waits. So a node gets
 * one such pod at a time, and the others stay assumed in STEP_AWAIT_AGENT:
 *
 *   an earlier pod awaits the agent -> HAMi only: lock the node -> bind
 *
 * The agent then marks the pod and removes the lock. The assignment travels in the Binding, whose
 * annotations the API server copies to the pod. A pod therefore has its cards exactly if it is
 * bound, and bind.c's handling of unknown outcomes covers both. The lock is written with the node's
 * resourceVersion as a precondition, and counts only once the watch shows it. */
#include "kube/scheduler/scheduler.h"

#include "base/util/timestamp.h"
#include "kube/objects/annotations.h"
#include "kube/translate/card_assignments.h"
#include "kube/translate/card_quota.h"
#include "sched/engine/device_inventory.h"

#include <inttypes.h>

enum {
    AGENT_TIMEOUT_SECONDS = 300, /* after this, HAMi takes a lock to be stale */
    RENEW_AFTER_SECONDS = 60,    /* an older lock of the pod's own is written again */
    WATCH_LAG_SECONDS = 5,       /* a lock may be seen before the pod that it names */
};

/* Only the pod that is next on its node polls quickly. */
static const double shortest_poll_seconds = 0.01, longest_poll_seconds = 1;

static int64_t wall_seconds(void)
{
    return time_micros() / 1000000;
}

/* Returns whether a pod that the watch shows bound has yet to get its cards from the agent. */
static bool awaits_agent(const struct pod *pod, int64_t now)
{
    label_list annotations = pod->object.annotations;
    if (pod->is_running || pod->object.terminating || now - pod->bound_at > AGENT_TIMEOUT_SECONDS)
        return false;
    if (kube_label(annotations, GPU_SHARE_INDEX))
        return !text_is(kube_label(annotations, GPU_SHARE_ASSIGNED), "true");
    return text_is(kube_label(annotations, HAMI_PHASE), "allocating") ||
           text_is(kube_label(annotations, VGPU_PHASE), "allocating");
}

/* The node's lock: "time,namespace,pod", or just a time. */
struct node_lock {
    bool is_set;
    int64_t age;        /* in seconds; large if the lock cannot be read */
    const char *holder; /* the key of the pod, or NULL */
};

static struct node_lock lock_of(struct kube *kube, const struct kube_node *node)
{
    LIST(char) parts =
        card_list_items(kube->atoms, kube_label(node->object.annotations, HAMI_LOCK), ",");
    int64_t at;
    return (struct node_lock){parts != NULL,
                              parts && time_parse(parts[0], &at) ? wall_seconds() - at : INT64_MAX,
                              list_count(parts) == 3 ? kube_key(kube, parts[1], parts[2]) : NULL};
}

/* Returns whether nobody is going to release the lock. A crash leaves one. */
static bool is_abandoned(struct kube *kube, struct node_lock lock, const struct kube_node *node)
{
    if (!lock.is_set || lock.age > AGENT_TIMEOUT_SECONDS)
        return true;
    const struct pod *holder = lock.holder ? store_get(&kube->store, KIND_POD, lock.holder) : NULL;
    if (!holder || holder->finished)
        return lock.holder && lock.age > WATCH_LAG_SECONDS;
    return holder->live.is_ours || (holder->node && holder->node != node->object.key);
}

/* The pods with cards on one node. */
struct node_turns {
    bool is_agent_busy;
    struct queued_pod *next; /* of those that wait: the holder of the lock, or else the oldest */
};

static struct node_turns turns_on(struct scheduler *s, node_id node, const char *lock_holder)
{
    struct node_turns turns = {0};
    int64_t now = wall_seconds();
    EACH_TASK_ON (task, s->kube->cluster, node) {
        const struct pod *pod = kube_pod_of_task(s->kube, task);
        if (!pod || !card_grant_of(s->kube->cluster, task))
            continue;
        struct queued_pod *queued = scheduling_queue_find(s->queue, pod->object.key);
        turns.is_agent_busy |= queued ? queued->step == STEP_CONFIRM_BIND : awaits_agent(pod, now);
        if (queued && queued->step == STEP_AWAIT_AGENT &&
            (!turns.next || pod->object.key == lock_holder ||
             (turns.next->pod->object.key != lock_holder && queued->order < turns.next->order)))
            turns.next = queued;
    }
    return turns;
}

static void poll_again(struct scheduler *s, struct queued_pod *queued)
{
    double waited = s->queue->loop->now - queued->step_began_at;
    scheduling_queue_back_off(s->queue, queued,
                              fmin(shortest_poll_seconds + waited / 10, longest_poll_seconds));
}

static void on_lock_reply(struct scheduler *s, struct queued_pod *queued, const struct reply *reply)
{
    queued->is_locking_node = false;
    if (reply->status == 400 || reply->status == 403 || reply->status == 422)
        pod_status_fail_attempt(s, queued,
                                atom_format(s->kube->atoms, "locking the node %s for HAMi: %s",
                                            queued->pod->node, reply_describe(reply).text));
    else if (reply->retry_after > 0)
        scheduling_queue_back_off(s->queue, queued, reply->retry_after);
    else
        poll_again(s, queued);
}

/* Begins the patch that sets the node's lock, or removes it if `lock` is NULL. */
static json_writer *lock_patch(struct scheduler *s, const struct kube_node *node, const char *lock)
{
    json_writer *json = writer_begin(&s->writer, &node->object, "");
    json_open_map(json, "metadata");
    write_version(json, &node->object);
    json_open_map(json, "annotations");
    json_text(json, HAMI_LOCK, lock);
    json_close_map(json);
    json_close_map(json);
    return json;
}

static void send_lock(struct scheduler *s, struct queued_pod *queued, const struct kube_node *node)
{
    const struct object *pod = &queued->pod->object;
    json_writer *json =
        lock_patch(s, node,
                   atom_format(s->kube->atoms, "%.19sZ,%s,%s", time_format(time_micros()).text,
                               pod->namespace, object_name(pod)));
    queued->is_locking_node = true;
    queued->locked_at_version = node->object.version;
    scheduling_queue_take(s->queue, queued);
    pod_write_send(s, queued, json, (struct write){&s->writer.binds, "PATCH", BODY_MERGE_PATCH},
                   on_lock_reply);
}

/* An unlock is tried once. If the lock stays, is_abandoned() lets the next pod take it over. */
static void ignore_reply(void *context, const struct reply *reply)
{
    (void)context;
    (void)reply;
}

void bind_cards_unlock(struct scheduler *s, const struct pod *pod)
{
    const struct kube_node *node = store_get(&s->kube->store, KIND_NODE, pod->node);
    struct channel *channel =
        channel_has_free_slot(&s->writer.binds) ? &s->writer.binds : &s->writer.background;
    if (node && lock_of(s->kube, node).holder == pod->object.key && channel_has_free_slot(channel))
        writer_send(&s->writer, lock_patch(s, node, NULL),
                    (struct write){channel, "PATCH", BODY_MERGE_PATCH, ignore_reply});
}

bool bind_cards_hold_back_for_quota(struct scheduler *s, struct queued_pod *queued)
{
    struct kube *kube = s->kube;
    const struct pod *pod = queued->pod;
    const struct card_needs *needs = pod->engine.translation->cards;
    if (!needs || needs->system != CARDS_HAMI)
        return false;
    const char *quota = card_quota_exceeded(kube, pod);
    const char *failure =
        !informers_know_quotas(s->informers)
            ? atom_text(
                  kube->atoms,
                  "cannot watch ResourceQuotas, which limit HAMi's cards; see deploy/hami.yaml")
        : quota ? atom_format(kube->atoms, "the pod's cards would exceed %s", quota)
                : NULL;
    if (failure)
        pod_status_fail_attempt(s, queued, failure);
    return failure;
}

/* Returns whether the pod's grant is still of registered, healthy cards that have room for it. */
static bool cards_are_usable(struct scheduler *s, const struct pod *pod, const struct grant *grant)
{
    const struct device_inventories *all = must(device_inventories_get(s->kube->cluster));
    const struct device_inventory *inventory = all->nodes[pod_node_id(s->kube, pod)].inventory;
    EACH (i, grant->devices->devices) {
        const struct device_slot *slot =
            device_inventory_find(inventory, grant->devices->devices[i]->id);
        if (!slot || slot->whole_users || !card_of_device(slot->device)->is_healthy)
            return false;
        EACH (c, slot->device->capacities)
            if (inventory->supplies[slot->first_capacity + c].free < 0)
                return false;
    }
    return true;
}

bool bind_cards_may_send(struct scheduler *s, struct queued_pod *queued)
{
    struct kube *kube = s->kube;
    const struct pod *pod = queued->pod;
    const struct card_needs *needs = pod->engine.translation->cards;
    if (!needs)
        return true;
    node_id id = pod_node_id(kube, pod);
    const struct grant *grant =
        id == NO_NODE ? NULL : card_grant_of(kube->cluster, pod->engine.task);
    if (!grant && id != NO_NODE && needs->is_plain && !cards_on(kube->cluster, id))
        return true;
    if (!grant || !cards_are_usable(s, pod, grant)) {
        scheduling_queue_reset(s->queue, queued, NULL);
        scheduling_queue_back_off(s->queue, queued, shortest_poll_seconds);
        return false;
    }
    if (queued->step != STEP_AWAIT_AGENT) {
        if (bind_cards_hold_back_for_quota(s, queued)) /* now with the cards that it has got */
            return false;
        queued->step = STEP_AWAIT_AGENT;
        queued->locked_at_version = 0;
        queued->step_began_at = s->queue->loop->now;
    }
    queued->is_locking_node = false;
    const struct kube_node *node = store_get(&kube->store, KIND_NODE, pod->node);
    bool needs_lock = needs->system == CARDS_HAMI;
    struct node_lock lock = needs_lock ? lock_of(kube, node) : (struct node_lock){0};
    struct node_turns turns = turns_on(s, id, lock.holder);
    /* A lock that merely names the pod may be one that another pod is just taking over. That write
     * can no longer succeed once the node has changed since the pod's own. */
    bool is_holder = lock.holder == pod->object.key,
         holds_lock = is_holder && queued->locked_at_version &&
                      queued->locked_at_version != node->object.version &&
                      lock.age <= RENEW_AFTER_SECONDS;
    if (turns.next != queued) {
        scheduling_queue_back_off(s->queue, queued, longest_poll_seconds);
    } else if (turns.is_agent_busy || (!is_holder && !is_abandoned(kube, lock, node))) {
        poll_again(s, queued);
    } else if (needs_lock && !holds_lock) {
        send_lock(s, queued, node);
    } else {
        queued->step = STEP_CONFIRM_BIND;
        struct queued_pod *after = turns_on(s, id, NULL).next;
        if (after && !after->is_locking_node) {
            after->step_began_at = s->queue->loop->now;
            poll_again(s, after);
        }
        return true;
    }
    return false;
}

void bind_cards_annotate(struct scheduler *s, json_writer *json, const struct pod *pod)
{
    struct atoms *atoms = s->kube->atoms;
    const struct card_needs *needs = pod->engine.translation->cards;
    if (!needs || !card_grant_of(s->kube->cluster, pod->engine.task))
        return;
    const char *cards = card_assignment_text(s->kube, pod),
               *now = atom_format(atoms, "%" PRId64, wall_seconds());
    bool is_hami = needs->system == CARDS_HAMI;
    json_open_map(json, "annotations");
    if (needs->system == CARDS_GPU_SHARE) {
        json_text(json, GPU_SHARE_INDEX, cards);
        json_text(json, "volcano.sh/predicate-time",
                  atom_format(atoms, "%" PRId64 "000", time_micros()));
        if (kube_label(pod->object.annotations, GPU_SHARE_ASSIGNED)) /* it copies a served pod */
            json_text(json, GPU_SHARE_ASSIGNED, "false");
    } else {
        json_text(json, is_hami ? HAMI_ASSIGNED : VGPU_ASSIGNED, cards);
        json_text(json,
                  is_hami ? "hami.io/vgpu-devices-to-allocate" : "volcano.sh/devices-to-allocate",
                  cards);
        json_text(json, is_hami ? HAMI_NODE : VGPU_NODE, pod->node);
        json_text(json, is_hami ? "hami.io/vgpu-time" : "volcano.sh/vgpu-time", now);
        json_text(json, is_hami ? "hami.io/bind-time" : "volcano.sh/bind-time", now);
        json_text(json, is_hami ? HAMI_PHASE : VGPU_PHASE, "allocating");
    }
    json_close_map(json);
}
