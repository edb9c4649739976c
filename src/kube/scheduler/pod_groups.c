/* Writes the status of Volcano's PodGroups, and releases gangs that stay partly bound.
 *
 * The scheduler owns one record for each gang and PodGroup, until its job ends. The record is
 * checked when the job changes, at most once a second. A gang goes through these states:
 *
 *   unbound -> partly bound -> complete
 *                           -> released (after the timeout, its bound pods are evicted)
 *
 * Only a gang that has never been complete is released. After a restart, we take that to be a gang
 * whose missing members already existed when its first member was bound. Any other gang may have
 * been complete and lost a member. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/timer_heap.h"

enum {
    CHECK_SECONDS = 1,
    CLEANUP_SECONDS = 60,
    MAX_BACKOFF_SECONDS = 60,
};

/* What the scheduler remembers about one gang or PodGroup. */
struct group_record {
    /* The id of its struct batch_job. */
    const void *id;
    struct scheduler *scheduler;
    struct heap_entry entry;
    double next_check_at, partly_bound_at;
    uint64_t written_version; /* the version of the PodGroup that our last write changed */
    unsigned failures;
    bool was_complete, was_ours; /* `was_ours`: we have assumed one of its members */
    /* `skips_subresource`: the next write patches the object itself, not /status. `wrote_blocked`:
     * the last write had the condition Unschedulable. `must_write`: the last write failed. */
    bool is_sending, skips_subresource, wrote_blocked, must_write;
};

/* A summary of the pods of one job. */
struct member_counts {
    uint32_t bound, running, assumed, pending;
    int64_t first_bound_at;
    bool is_progressing; /* a member is waiting for its volumes or its victims */
    /* Why one of the pending members waits, or NULL. */
    const char *message;
};

static void schedule_check(struct group_record *record, double time)
{
    struct scheduler *s = record->scheduler;
    if (!record->entry.heap || (double)record->entry.rank > time * 1e6)
        timer_heap_put(&s->group_checks, &record->entry, time, ++s->queue->serial);
}

static void on_job_change(void *context, struct job *tree_job)
{
    struct scheduler *s = context;
    const struct batch_job *job = batch_job_of(tree_job);
    s->are_queue_statuses_stale = true;
    if (job->origin != JOB_FROM_POD_GROUP &&
        (job->origin != JOB_FROM_OWNER || !job_is_gang(tree_job)))
        return;
    struct map_slot *slot = must_slot(&s->groups, job->id);
    if (!slot->pointer) {
        slot->pointer = must_new(struct group_record);
        *(struct group_record *)slot->pointer = (struct group_record){job->id, s};
    }
    struct group_record *record = slot->pointer;
    /* An operator creates no pods until its group is admitted, so an empty group goes first. */
    bool is_urgent = job_is_empty(tree_job) && record->next_check_at <= s->queue->loop->now;
    schedule_check(record, is_urgent ? 0 : fmax(s->queue->loop->now, record->next_check_at));
    loop_wake_by(s->queue->loop, record->next_check_at);
}

void pod_groups_note_pod(struct scheduler *s, const struct pod *pod)
{
    struct batch_job *job = batch_job_of_pod_group(s->kube->batch, pod);
    if (!job)
        return;
    job->has_foreign_pods |= !list_has(s->queue->scheduler_names, pod->spec->scheduler);
    on_job_change(s, job->job);
}

void pod_groups_open(struct scheduler *s, double gang_timeout_seconds)
{
    s->gang_timeout_seconds = gang_timeout_seconds;
    s->kube->queue_tree.on_job_change = on_job_change;
    s->kube->queue_tree.context = s;
}

void pod_groups_close(struct scheduler *s)
{
    struct group_record *record;
    s->kube->queue_tree.on_job_change = NULL;
    for (size_t cursor = 0; (record = map_next_pointer(&s->groups, &cursor));)
        free(record);
    map_free(&s->groups);
    map_free(&s->queue_statuses);
    vec_free(&s->group_checks);
}

void pod_groups_mark(const struct scheduler *s)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&s->groups, &cursor));)
        atom_mark(map_key_pointer(slot));
    for (size_t cursor = 0; (slot = map_next(&s->queue_statuses, &cursor));) {
        atom_mark(map_key_pointer(slot));
        atom_mark(slot->constant);
    }
}

static struct member_counts count_members(const struct scheduler *s, const struct job *job)
{
    struct member_counts counts = {.first_bound_at = NEVER};
    EACH_MEMBER (id, job) {
        const struct pod *pod = kube_pod_of_task(s->kube, id);
        const struct queued_pod *queued =
            pod ? scheduling_queue_find(s->queue, pod->object.key) : NULL;
        if (!pod || task_at(s->kube->cluster, id)->terminating)
            continue;
        counts.bound += !queued;
        if (!queued && pod->bound_at < counts.first_bound_at)
            counts.first_bound_at = pod->bound_at;
        counts.running += pod->is_running;
        counts.assumed += pod->live.is_assumed;
        counts.pending += queued != NULL;
        counts.is_progressing |= queued && (queued->step == STEP_BIND_VOLUMES ||
                                            (pod->live.held_node && !queued->failures));
        if (queued && queued->condition)
            counts.message = queued->condition->message;
    }
    return counts;
}

static void release_gang(struct scheduler *s, const struct job *job)
{
    struct pod_list bound = {0};
    EACH_MEMBER (id, job) {
        struct pod *pod = kube_pod_of_task(s->kube, id);
        if (pod && pod->node && !pod->live.is_assumed &&
            !task_at(s->kube->cluster, id)->terminating)
            must_push(&bound, pod);
    }
    EACH_IN (i, &bound)
        evict_pod(s, bound.at[i], NULL, true);
    vec_free(&bound);
}

/* Returns whether enough members for the minimum existed when the first one was bound. */
static bool has_original_members(const struct scheduler *s, const struct job *job,
                                 const struct member_counts *counts)
{
    uint32_t count = 0;
    EACH_MEMBER (id, job) {
        const struct task *task = task_at(s->kube->cluster, id);
        count += !task->terminating && kube_pod_of_task(s->kube, id) &&
                 task_created(s->kube->cluster, task) <= counts->first_bound_at;
    }
    return count + job->finished >= job->def.min_members;
}

static bool is_complete(const struct job *job, const struct member_counts *counts)
{
    return !job_is_below_minimum(job) && counts->bound + job->finished >= job->def.min_members;
}

/* Evicts the bound pods of a gang that has never been complete, and has been partly bound with no
 * progress for the gang timeout. */
static void release_if_stuck(struct group_record *record, const struct batch_job *job,
                             const struct pod_group *group, const struct member_counts *counts)
{
    struct scheduler *s = record->scheduler;
    double now = s->queue->loop->now;
    record->was_complete =
        counts->bound + job->job->finished &&
        (record->was_complete || is_complete(job->job, counts) ||
         (group && text_is_one_of(group->phase, "Running Unknown Completed Finished")));
    bool has_original = has_original_members(s, job->job, counts);
    record->was_ours = (counts->assumed && has_original) || (record->was_ours && counts->bound);
    if (record->was_complete || !counts->bound || !job_is_gang(job->job) ||
        !(record->was_ours || (counts->pending && has_original)) ||
        (job->origin == JOB_FROM_POD_GROUP && (!group || group->object.is_unreadable))) {
        record->partly_bound_at = 0;
        return;
    }
    if (record->partly_bound_at == 0 || counts->is_progressing)
        record->partly_bound_at = now;
    if (now < record->partly_bound_at + s->gang_timeout_seconds) {
        schedule_check(record, record->partly_bound_at + s->gang_timeout_seconds);
        return;
    }
    LOG(LEVEL_WARNING, "evicting a gang that is only partly bound", "gang", job->key, "error",
        counts->message);
    record->partly_bound_at = 0;
    release_gang(s, job->job);
}

static const char *phase_of(const struct group_record *record, const struct batch_job *job,
                            const struct pod_group *group, const struct member_counts *counts)
{
    const struct job *tree_job = job->job;
    if (!counts->bound && !counts->pending &&
        ((job->finished && job->finished >= tree_job->def.min_members) ||
         text_is(group->phase, "Completed")))
        return "Completed";
    if (is_complete(tree_job, counts) && counts->bound + tree_job->finished)
        return "Running";
    if (record->was_complete && counts->bound)
        return "Unknown";
    return tree_job->progress.is_admitted ? "Inqueue" : "Pending";
}

/* Handles the reply to a status write. Older CRDs have no status subresource, so after a 404 the
 * object itself is patched. */
static void on_reply(void *context, const struct reply *reply)
{
    struct group_record *record = context;
    double now = record->scheduler->queue->loop->now;
    bool tries_other_path = reply->status == 404 && !record->skips_subresource;
    record->is_sending = false;
    record->skips_subresource = tries_other_path;
    if (reply->status / 100 == 2) {
        record->failures = 0;
        schedule_check(record, record->next_check_at);
        return;
    }
    if (reply->status != 404 && reply->status != 409)
        LOG(LEVEL_WARNING, "cannot write a PodGroup's status", "error", reply_describe(reply).text);
    record->written_version = 0;
    record->must_write = true;
    record->next_check_at =
        now + (tries_other_path
                   ? 0
                   : fmax(reply->retry_after, backoff(++record->failures, MAX_BACKOFF_SECONDS)));
    heap_remove(&record->entry);
    schedule_check(record, record->next_check_at);
}

static void write_condition(json_writer *json, const char *message, bool is_scheduled)
{
    json_open_list(json, "conditions");
    if (message || is_scheduled) {
        json_open_map(json, NULL);
        json_text(json, "type", message ? "Unschedulable" : "Scheduled");
        json_text(json, "status", "True");
        json_text(json, "reason",
                  message ? "NotEnoughResources" : "tasks in gang are ready to be scheduled");
        json_text(json, "message", message ? message : "");
        json_text(json, "lastTransitionTime", time_format(time_micros()).text);
        json_close_map(json);
    }
    json_close_list(json);
}

static void update_status(struct group_record *record, const struct batch_job *job,
                          const struct pod_group *group, const struct member_counts *counts)
{
    struct scheduler *s = record->scheduler;
    const char *phase = phase_of(record, job, group, counts);
    bool is_scheduled = text_is_one_of(phase, "Running Completed");
    bool is_blocked = !is_scheduled && (counts->message || !job->job->progress.is_admitted);
    bool is_up_to_date = text_is(group->phase, phase) && group->running == counts->running &&
                         group->succeeded == job->job->finished && group->failed == job->failed &&
                         is_blocked == record->wrote_blocked && !record->must_write;
    /* The job has not been tried yet, or the watch has not shown our last write. */
    bool is_early = (!job->job->progress.is_admitted && !job->job->is_parked) ||
                    record->written_version == group->object.version;
    if (is_up_to_date || is_early || record->is_sending)
        return;
    const char *message = !is_blocked       ? NULL
                          : counts->message ? counts->message
                                            : explain_job(s->kube, job->job);
    json_writer *json =
        writer_begin(&s->writer, &group->object, record->skips_subresource ? "" : "/status");
    json_open_map(json, "metadata");
    json_text(json, "uid", group->object.uid);
    json_close_map(json);
    json_open_map(json, "status");
    json_text(json, "phase", phase);
    json_integer(json, "running", counts->running);
    json_integer(json, "succeeded", job->job->finished);
    json_integer(json, "failed", job->failed);
    write_condition(json, message, is_scheduled);
    json_close_map(json);
    record->is_sending = true;
    record->must_write = false;
    record->wrote_blocked = is_blocked;
    record->written_version = text_is(group->phase, phase) ? 0 : group->object.version;
    writer_send(&s->writer, json,
                (struct write){&s->writer.background, "PATCH", BODY_MERGE_PATCH, on_reply, record});
}

static void check_group(struct group_record *record)
{
    struct scheduler *s = record->scheduler;
    struct batch_state *b = s->kube->batch;
    const struct batch_job *job = map_get(&b->jobs, record->id);
    heap_remove(&record->entry);
    record->next_check_at = s->queue->loop->now + CHECK_SECONDS;
    if (!job || job->has_foreign_pods)
        return;
    const struct pod_group *group = batch_job_pod_group(b, job);
    struct member_counts counts = count_members(s, job->job);
    release_if_stuck(record, job, group, &counts);
    /* The status of a coscheduling PodGroup is written by its own controller. */
    if (group && job->kind == KIND_VOLCANO_GROUP)
        update_status(record, job, group, &counts);
}

void pod_groups_free_ended(struct scheduler *s)
{
    if (!s->groups.count || s->queue->loop->now < s->next_group_cleanup_at)
        return;
    s->next_group_cleanup_at = s->queue->loop->now + CLEANUP_SECONDS;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&s->groups, &cursor));) {
        struct group_record *record = slot->pointer;
        if (record->is_sending || map_get(&s->kube->batch->jobs, record->id))
            continue;
        heap_remove(&record->entry);
        free(record);
        map_remove(&s->groups, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void pod_groups_step(struct scheduler *s, size_t max_in_flight)
{
    struct channel *background = &s->writer.background;
    for (struct heap_entry *due; background->in_flight < max_in_flight &&
                                 (due = timer_heap_due(&s->group_checks, s->queue->loop)) &&
                                 channel_has_free_slot(background);)
        check_group(CONTAINER_OF(due, struct group_record, entry));
}
