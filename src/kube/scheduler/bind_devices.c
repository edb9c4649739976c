/* Allocates and reserves the ResourceClaims of an assumed pod, like the PreBind step of
 * kube-scheduler's DynamicResources plugin. Each claim goes through these states:
 *
 *   unallocated -> has the finalizer -> allocated and reserved -> its binding conditions are met
 *
 * The next write always follows from what the watch has shown, so any replica can go on from any
 * state. The devices are chosen again just before their allocation is written, since the pod may
 * have waited long. A gang's members are bound only once the claims of all of them are ready. */
#include "kube/scheduler/allocation_result.h"
#include "kube/scheduler/claim_writes.h"
#include "kube/scheduler/extended_claim.h"
#include "kube/translate/device_pools.h"
#include "kube/translate/pod_claims.h"
#include "sched/engine/choose.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"

enum {
    POLL_SECONDS = 5, /* a change to a claim activates the pod sooner */
};

static const double after_conflict_seconds = 0.05, gang_poll_seconds = 0.25;
/* After this long, a decision is checked again before its bind. */
static const double stale_seconds = 1;

/* Makes the pod wait for a change to one of its claims. Returns false, for "not done". */
static bool await_claims(struct scheduler *s, struct queued_pod *queued)
{
    scheduling_queue_back_off(s->queue, queued, POLL_SECONDS);
    return false;
}

/* Has the pod scheduled again, because the decision no longer holds. Returns false. */
static bool start_over(struct scheduler *s, struct queued_pod *queued)
{
    scheduling_queue_reset(s->queue, queued, queued->pod->node);
    scheduling_queue_back_off(s->queue, queued,
                              fmax(after_conflict_seconds, backoff(queued->failures++, 10)));
    return false;
}

static bool fail_attempt(struct scheduler *s, struct queued_pod *queued, const char *key,
                         const char *what)
{
    pod_status_fail_attempt(s, queued,
                            atom_format(s->kube->atoms, "the ResourceClaim %s %s", key, what));
    return false;
}

static bool add_finalizer(struct scheduler *s, struct queued_pod *queued,
                          const struct resource_claim *claim)
{
    json_writer *json = claim_write_begin(s, claim, "");
    json_texts(json, "finalizers", &(const char *){CLAIM_FINALIZER}, 1);
    json_close_map(json);
    claim_write_patch(s, queued, claim->base.object.key, json, CLAIM_ADD_FINALIZER);
    return await_claims(s, queued);
}

/* Reserves the claim for the pod. Unless `devices` is NULL, the same write allocates them. */
static bool reserve(struct scheduler *s, struct queued_pod *queued,
                    const struct resource_claim *claim, const struct device_allocation *devices)
{
    const struct pod *pod = queued->pod;
    json_writer *json = claim_write_begin(s, claim, "/status");
    json_close_map(json);
    json_open_map(json, "status");
    if (devices)
        allocation_result_write(json, s->kube, claim, devices, pod->node);
    json_open_list(json, "reservedFor");
    json_open_map(json, NULL);
    json_text(json, "resource", "pods");
    json_text(json, "name", object_name(&pod->object));
    json_text(json, "uid", pod->object.uid);
    json_close_map(json);
    json_close_list(json);
    json_close_map(json);
    claim_write_patch(s, queued, claim->base.object.key, json,
                      devices ? CLAIM_ALLOCATE : CLAIM_RESERVE);
    return await_claims(s, queued);
}

/* Returns a task's grant under the name of its claim, so that it can outlast the task. */
static const struct grant *named_grant(struct kube *kube, const struct grant *grant,
                                       const char *key, const char *node)
{
    if (grant->claim)
        return grant;
    struct grant named = *grant;
    struct device_allocation devices = *grant->devices;
    devices.claim_index = 0;
    EACH (i, devices.devices)
        devices.node = device_pool_of(kube, devices.devices[i]->id)->node ? node : devices.node;
    if (devices.is_tied_to_node)
        named.usable_on =
            matcher_of(kube->atoms, require_value(kube->atoms, kube->names.name, node));
    named.claim = key;
    named.devices = ATOM_OF(kube->atoms, struct device_allocation, &devices);
    return ATOM_OF(kube->atoms, struct grant, &named);
}

bool task_still_fits(struct cluster *cluster, task_id task)
{
    node_id node = task_at(cluster, task)->node;
    struct task_class *class;
    struct transaction trial = transaction_begin(cluster);
    must_succeed(task_unbind(cluster, task));
    must_succeed(task_class_of(cluster, task, &class));
    bool fits = true;
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        fits = fits && (f->relative || !filter_rejects_node(cluster, f, node));
    transaction_rollback(cluster, trial);
    return fits;
}

/* Gives an assumed task the grants that it would get on its node now. Returns whether it fits. */
static bool choose_devices_again(struct scheduler *s, const struct pod *pod)
{
    struct cluster *cluster = s->kube->cluster;
    task_id task = pod->engine.task;
    node_id node = task_at(cluster, task)->node;
    if (!task_still_fits(cluster, task))
        return false;
    must_succeed(task_unbind(cluster, task));
    stow_status status = task_assign(cluster, task, node);
    must_have_memory(status != STOW_ENOMEM);
    return status == STOW_OK;
}

/* `extended` is set for the claim that serves extended resources. */
static bool allocate(struct scheduler *s, struct queued_pod *queued,
                     const struct resource_claim *claim, LIST(struct extended_request) extended)
{
    struct live_cache *cache = &s->informers->cache;
    struct pod *pod = queued->pod;
    const char *key = claim->base.object.key, *doubt;
    const struct grant *grant =
        pod_doubt(s->kube, pod, &doubt) < YES_IS_UNSURE && choose_devices_again(s, pod)
            ? live_grant_for_claim(s->kube, pod, key)
            : NULL;
    const struct device_allocation *devices =
        !grant     ? NULL
        : extended ? extended_claim_deal(s->kube, pod, extended, grant->devices)
                   : grant->devices;
    if (!devices || !allocation_result_is_writable(s->kube, claim, devices))
        return start_over(s, queued);
    live_cache_assume_allocation(cache, key, named_grant(s->kube, grant, key, pod->node));
    live_cache_sync_pod(cache, pod);
    s->allocation_count++;
    return reserve(s, queued, claim, devices);
}

/* Sends the claim's next write. Returns whether it is allocated and reserved for the pod. */
static bool advance_claim(struct scheduler *s, struct queued_pod *queued, const char *key,
                          LIST(struct extended_request) extended)
{
    const struct pod *pod = queued->pod;
    const struct resource_claim *claim = store_get(&s->kube->store, KIND_RESOURCE_CLAIM, key);
    if (!claim || claim->base.object.terminating)
        return fail_attempt(s, queued, key, "has been deleted");
    if (!claim->allocation)
        return claim->base.live->has_finalizer ? allocate(s, queued, claim, extended)
                                               : add_finalizer(s, queued, claim);
    const struct node_def *node = s->kube->cluster->nodes[pod_node_id(s->kube, pod)].def;
    if (!matcher_matches(claim->allocation->nodes, node->labels) ||
        !live_grant_for_claim(s->kube, pod, key))
        return start_over(s, queued);
    return list_has(claim->base.live->reserved_uids, pod->object.uid) ||
           reserve(s, queued, claim, NULL);
}

/* A patch that succeeds makes a new version of the pod, which is then scheduled again with its node
 * nominated. */
static void on_status_reply(struct scheduler *s, struct queued_pod *queued,
                            const struct reply *reply)
{
    if (reply->status / 100 == 2 || reply->status == 409 || reply->status == 404)
        await_claims(s, queued);
    else if (reply->retry_after > 0 || !reply->status)
        scheduling_queue_back_off(s->queue, queued,
                                  fmax(reply->retry_after, after_conflict_seconds));
    else
        pod_status_fail_attempt(s, queued,
                                atom_format(s->kube->atoms,
                                            "writing extendedResourceClaimStatus: %s",
                                            reply_describe(reply).text));
}

static bool name_claim_in_status(struct scheduler *s, struct queued_pod *queued, const char *name,
                                 LIST(struct extended_request) requests)
{
    json_writer *json = writer_begin(&s->writer, &queued->pod->object, "/status");
    json_open_map(json, "metadata");
    write_version(json, &queued->pod->object);
    json_close_map(json);
    json_open_map(json, "status");
    extended_claim_write_status(json, name, requests);
    json_close_map(json);
    scheduling_queue_take(s->queue, queued);
    pod_write_send(s, queued, json, (struct write){&s->writer.binds, "PATCH", BODY_MERGE_PATCH},
                   on_status_reply);
    return false;
}

/* Returns whether the pod has all that its extended resources need on its node. */
static bool advance_extended_claim(struct scheduler *s, struct queued_pod *queued)
{
    struct kube *kube = s->kube;
    const struct pod *pod = queued->pod;
    LIST(struct extended_request) requests = extended_requests_of(kube, pod);
    const char *key = pod_extended_claim_key(kube, pod);
    const struct resource_claim *claim = store_get(&kube->store, KIND_RESOURCE_CLAIM, key);
    bool is_in_status = pod_extended_claim_name(kube, pod);
    if (!claim && is_in_status)
        return name_claim_in_status(s, queued, NULL, NULL);
    if (!claim && !requests)
        return true;
    if (!claim) {
        json_writer *json = claim_write_begin_new(s, key);
        extended_claim_write(json, pod, requests, claim_api_version(s));
        claim_write_create(s, queued, key, json);
        return await_claims(s, queued);
    }
    if (!requests || !extended_claim_matches(claim, requests))
        return fail_attempt(s, queued, key, "was made for another node, and will be deleted");
    return advance_claim(s, queued, key, requests) &&
           (is_in_status ||
            name_claim_in_status(s, queued, object_name(&claim->base.object), requests));
}

static bool are_conditions_met(struct scheduler *s, struct queued_pod *queued, LIST(char) keys)
{
    const struct pod *pod = queued->pod;
    bool are_met = true;
    EACH (i, keys) {
        const struct resource_claim *claim =
            store_get(&s->kube->store, KIND_RESOURCE_CLAIM, keys[i]);
        if (!claim || claim->allocation->binding == DRA_BINDING_IS_READY)
            continue;
        const char *failure = claim_binding_failure(s, claim);
        if (failure || s->queue->loop->now - queued->step_began_at > DEVICE_BINDING_SECONDS)
            return fail_attempt(s, queued, keys[i], failure ? failure : BINDING_TIMED_OUT);
        are_met = false;
    }
    if (are_met)
        return true;
    if (queued->device_wait != WAITS_FOR_CONDITIONS)
        event_recorder_add(&s->recorder, EVENT_CONDITIONS_PENDING, pod, pod->spec->scheduler,
                           atom_format(s->kube->atoms,
                                       "waiting for binding conditions for device on node %s",
                                       pod->node));
    queued->device_wait = WAITS_FOR_CONDITIONS;
    return await_claims(s, queued);
}

static struct queued_pod *queued_member(const struct scheduler *s, task_id member)
{
    const struct pod *pod = kube_pod_of_task(s->kube, member);
    return pod && pod->live.is_assumed ? scheduling_queue_find(s->queue, pod->object.key) : NULL;
}

static bool has_unready_member(struct scheduler *s, const struct job *job)
{
    EACH_MEMBER (id, job) {
        const struct queued_pod *member = queued_member(s, id);
        if (member &&
            (member->step == STEP_BIND_DEVICES
                 ? member->device_wait != WAITS_FOR_GANG
                 : member->step != STEP_CONFIRM_BIND && live_pod_has_claims(s->kube, member->pod)))
            return true;
    }
    return false;
}

/* The last member to be ready wakes the others. A member that has lost its place has the gang's
 * timeout to come back. */
static bool is_gang_ready(struct scheduler *s, struct queued_pod *queued)
{
    const struct role *role = queued->pod->batch.role;
    const struct job *job = role ? role->job : NULL;
    if (!job || !job_is_gang(job))
        return true;
    bool was_waiting = queued->device_wait == WAITS_FOR_GANG;
    bool is_short = job->staying + job->finished < job->def.min_members;
    double now = s->queue->loop->now;
    queued->device_wait = WAITS_FOR_GANG;
    if (!was_waiting || !is_short)
        queued->gang_complete_at = now;
    if (now - queued->gang_complete_at > s->gang_timeout_seconds) {
        pod_status_fail_attempt(
            s, queued, atom_text(s->kube->atoms, "the rest of its gang did not get its devices"));
        return false;
    }
    if (is_short || has_unready_member(s, job)) {
        scheduling_queue_back_off(s->queue, queued, gang_poll_seconds);
        return false;
    }
    EACH_MEMBER (id, job) {
        struct queued_pod *member = was_waiting ? NULL : queued_member(s, id);
        if (member && member->step == STEP_BIND_DEVICES && member->entry.heap)
            scheduling_queue_activate(s->queue, member);
    }
    return true;
}

static bool are_claims_ready(struct scheduler *s, struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    LIST(char) all = live_claim_keys(s->kube, pod, true);
    LIST(char) stated = live_claim_keys(s->kube, pod, false);
    if (!claims_are_current(s) || s->queue->loop->now < queued->retry_claims_at) {
        scheduling_queue_back_off(s->queue, queued, gang_poll_seconds);
        return false;
    }
    EACH (i, all)
        if (claim_has_unsettled_write(s, all[i]))
            return await_claims(s, queued);
    EACH (i, stated)
        if (!advance_claim(s, queued, stated[i], NULL))
            return false;
    return (all == stated || advance_extended_claim(s, queued)) &&
           are_conditions_met(s, queued, all);
}

void bind_devices_advance(struct scheduler *s, struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    if (pod->engine.task == NO_TASK) {
        scheduling_queue_reset(s->queue, queued, NULL);
        return;
    }
    if (queued->claim_refusal) {
        pod_status_fail_attempt(s, queued, queued->claim_refusal);
        return;
    }
    if (live_pod_has_claims(s->kube, pod) && !are_claims_ready(s, queued)) {
        if (queued->device_wait == WAITS_FOR_GANG)
            queued->device_wait = WAITS_FOR_WRITES;
        return;
    }
    if (!is_gang_ready(s, queued))
        return;
    if (s->queue->loop->now - queued->step_began_at > stale_seconds &&
        !task_still_fits(s->kube->cluster, pod->engine.task)) {
        start_over(s, queued);
        return;
    }
    scheduling_queue_take(s->queue, queued);
    bind_send(s, queued);
}

/* Returns whether the pod, or a member of its gang, has claims to write. */
static bool involves_claims(struct scheduler *s, const struct pod *pod)
{
    if (live_pod_has_claims(s->kube, pod))
        return true;
    const struct job *job = pod->batch.role ? pod->batch.role->job : NULL;
    return s->kube->store.kinds[KIND_DEVICE_CLASS].by_key.count && job && job_is_gang(job) &&
           has_unready_member(s, job);
}

void bind_devices_begin(struct scheduler *s, struct queued_pod *queued)
{
    if (!involves_claims(s, queued->pod)) {
        bind_send(s, queued);
        return;
    }
    queued->step = STEP_BIND_DEVICES;
    queued->step_began_at = s->queue->loop->now;
    queued->device_wait = WAITS_FOR_WRITES;
    queued->claim_refusal = NULL;
    bind_devices_advance(s, queued);
}
