/* Binds the WaitForFirstConsumer claims of an assumed pod, like the PreBind step of
 * kube-scheduler's VolumeBinding plugin.
 *
 * For a volume that exists, we set its claimRef. For one that must be provisioned, we put the
 * selected-node annotation on the claim. Controllers do the rest, while the pod stays assumed. The
 * pod is then scheduled again with its node nominated, because the volumes that it really got
 * decide where it can run. */
#include "kube/scheduler/scheduler.h"

#include "base/output/log.h"
#include "kube/translate/allocations.h"

enum {
    POLL_SECONDS = 5,           /* a change to a claim activates the pod sooner */
    BIND_TIMEOUT_SECONDS = 600, /* kube-scheduler's bindTimeoutSeconds */
};

static const double after_conflict_seconds = 0.2;

/* The state of one claim. */
enum progress {
    PROGRESS_BOUND,
    PROGRESS_WAITING,
    PROGRESS_WRITING,
    PROGRESS_CONFLICT, /* someone else has changed the claim or the volume */
    PROGRESS_REFUSED,  /* the provisioner cannot serve the node */
};

static void on_reply(struct scheduler *s, struct queued_pod *queued, const struct reply *reply)
{
    if (reply->status / 100 == 2) {
        scheduling_queue_activate(s->queue, queued);
        return;
    }
    queued->volume_writes.count--;
    if (reply->retry_after > 0 || reply->status == 409 || reply->status == 404)
        scheduling_queue_back_off(s->queue, queued,
                                  fmax(reply->retry_after, after_conflict_seconds));
    else
        pod_status_fail_attempt(
            s, queued,
            atom_format(s->kube->atoms, "binding volumes: %s", reply_describe(reply).text));
}

static const struct volume_write *find_write(const struct queued_pod *queued,
                                             const struct object *object)
{
    for (size_t i = queued->volume_writes.count; i--;)
        if (queued->volume_writes.at[i].key == object->key)
            return &queued->volume_writes.at[i];
    return NULL;
}

static json_writer *begin_patch(struct scheduler *s, struct queued_pod *queued,
                                const struct object *object, const char *annotation,
                                const char *value)
{
    must_push(&queued->volume_writes, (struct volume_write){object->key, object->version});
    json_writer *json = writer_begin(&s->writer, object, "");
    json_open_map(json, "metadata");
    write_version(json, object);
    json_open_map(json, "annotations");
    json_text(json, annotation, value);
    json_close_map(json);
    json_close_map(json);
    return json;
}

static enum progress send_patch(struct scheduler *s, struct queued_pod *queued, json_writer *json)
{
    scheduling_queue_take(s->queue, queued);
    pod_write_send(s, queued, json, (struct write){&s->writer.binds, "PATCH", BODY_MERGE_PATCH},
                   on_reply);
    return PROGRESS_WRITING;
}

/* Points an existing volume at the claim, unless that has been done. */
static enum progress reserve_volume(struct scheduler *s, struct queued_pod *queued,
                                    const struct claim *claim, const struct volume *volume)
{
    if (!volume || volume->claim)
        return volume && volume->claim == claim->object.key ? PROGRESS_WAITING : PROGRESS_CONFLICT;
    const struct volume_write *write = find_write(queued, &volume->object);
    if (write)
        return write->version == volume->object.version ? PROGRESS_WAITING : PROGRESS_CONFLICT;
    json_writer *json =
        begin_patch(s, queued, &volume->object, "pv.kubernetes.io/bound-by-controller", "yes");
    json_open_map(json, "spec");
    json_open_map(json, "claimRef");
    write_reference(json, KIND_CLAIM, claim->object.key, claim->object.uid);
    json_close_map(json);
    json_close_map(json);
    return send_patch(s, queued, json);
}

/* Tells the claim's provisioner which node was chosen, unless that has been done. */
static enum progress request_provisioning(struct scheduler *s, struct queued_pod *queued,
                                          const struct claim *claim)
{
    if (claim->selected_node)
        return PROGRESS_WAITING;
    /* A provisioner that cannot serve the node says so by removing the annotation. */
    const struct volume_write *write = find_write(queued, &claim->object);
    if (write)
        return write->version == claim->object.version ? PROGRESS_WAITING : PROGRESS_REFUSED;
    return send_patch(s, queued,
                      begin_patch(s, queued, &claim->object, "volume.kubernetes.io/selected-node",
                                  queued->pod->node));
}

static enum progress advance_claim(struct scheduler *s, struct queued_pod *queued,
                                   const struct grant *grant)
{
    const struct store *store = &s->kube->store;
    const struct claim *claim = store_get(store, KIND_CLAIM, grant->claim);
    if (!claim || claim->object.terminating)
        return PROGRESS_CONFLICT;
    if (claim->volume)
        return claim->is_bound && store_get(store, KIND_VOLUME, claim->volume) ? PROGRESS_BOUND
                                                                               : PROGRESS_WAITING;
    return grant->item
               ? reserve_volume(s, queued, claim, store_get(store, KIND_VOLUME, grant->item))
               : request_provisioning(s, queued, claim);
}

void bind_volumes_advance(struct scheduler *s, struct queued_pod *queued)
{
    struct atoms *atoms = s->kube->atoms;
    const struct pod *pod = queued->pod;
    LIST(struct grant) grants =
        pod->engine.task == NO_TASK
            ? NULL
            : task_grants_of_kind(s->kube->cluster, pod->engine.task, false);
    const char *awaited = NULL;
    EACH (i, grants) {
        switch (advance_claim(s, queued, grants[i])) {
        case PROGRESS_BOUND:
            break;
        case PROGRESS_WAITING:
            awaited = grants[i]->claim;
            break;
        case PROGRESS_WRITING:
            return;
        case PROGRESS_CONFLICT:
            scheduling_queue_reset(s->queue, queued, pod->node);
            scheduling_queue_back_off(s->queue, queued, after_conflict_seconds);
            return;
        case PROGRESS_REFUSED:
            pod_status_fail_attempt(
                s, queued,
                atom_format(atoms, "binding volumes: provisioning failed for the claim %s on %s",
                            grants[i]->claim, pod->node));
            return;
        }
    }
    if (!awaited)
        scheduling_queue_reset(s->queue, queued, pod->node);
    else if (s->queue->loop->now - queued->step_began_at < BIND_TIMEOUT_SECONDS)
        scheduling_queue_back_off(s->queue, queued, POLL_SECONDS);
    else
        pod_status_fail_attempt(
            s, queued,
            atom_format(atoms, "binding volumes: the claim %s got no volume in %d seconds", awaited,
                        BIND_TIMEOUT_SECONDS));
}

void bind_volumes_begin(struct scheduler *s, struct queued_pod *queued)
{
    queued->step = STEP_BIND_VOLUMES;
    queued->step_began_at = s->queue->loop->now;
    queued->volume_writes.count = 0;
    LOG(LEVEL_DEBUG, "binding volumes", "pod", queued->pod->object.key, "node", queued->pod->node);
    bind_volumes_advance(s, queued);
}
