/* A record for each gang and PodGroup. When its job changes it is looked at, at most once a second:
 * its status is written if that differs, and a gang that stays half bound is released.
 *
 * Only a gang that has never been whole is released. After a restart that is one whose
 * missing members already existed when the first was bound; any other may have lost a member. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/scheduler.h"
#include "kube/scheduler/timer_heap.h"

enum {
    LOOK_SECONDS = 1,
    SWEEP_SECONDS = 60,
    LONGEST_BACKOFF_SECONDS = 60,
};

struct group_record {
    const void *id;
    struct scheduler *scheduler;
    struct heap_entry turn;
    double next_look_at, half_bound_at;
    uint64_t written_version; /* of the PodGroup that our last write changed */
    unsigned failures;
    bool was_whole, was_ours; /* the second: we have seen a member on its way to a node */
    bool is_sending, skips_subresource, told_blocked, must_write;
};

/* The pods of one job. */
struct census {
    uint32_t bound, running, assumed, waiting;
    int64_t first_bound_at;
    bool is_progressing; /* one waits for its volumes or its victims */
    const char *complaint;
};

static void look_at_time(struct group_record *record, double time)
{
    struct scheduler *s = record->scheduler;
    if (!record->turn.heap || (double)record->turn.rank > time * 1e6)
        timer_heap_put(&s->group_checks, &record->turn, time, ++s->queue->serial);
}

static void on_job_change(void *context, struct job *shared)
{
    struct scheduler *s = context;
    const struct batch_job *job = batch_job_of(shared);
    s->are_queue_statuses_stale = true;
    if (job->origin != JOB_FROM_POD_GROUP &&
        (job->origin != JOB_FROM_OWNER || !job_is_gang(shared)))
        return;
    struct map_slot *slot = must_slot(&s->groups, job->id);
    if (!slot->pointer) {
        slot->pointer = must_array(0, struct group_record);
        *(struct group_record *)slot->pointer = (struct group_record){job->id, s};
    }
    struct group_record *record = slot->pointer;
    /* An operator makes no pods until its group is admitted, so that goes first. */
    bool is_pressing = job_is_empty(shared) && record->next_look_at <= s->queue->loop->now;
    look_at_time(record, is_pressing ? 0 : fmax(s->queue->loop->now, record->next_look_at));
    loop_wake_by(s->queue->loop, record->next_look_at);
}

void pod_groups_note_pod(struct scheduler *s, const struct pod *pod)
{
    struct batch_job *job = batch_job_of_pod_group(batch_state_of(s->kube), pod);
    if (!job)
        return;
    job->has_foreign_pods |= !list_has(s->queue->scheduler_names, pod->spec->scheduler);
    on_job_change(s, job->job);
}

void groups_open(struct scheduler *s, double gang_seconds)
{
    s->gang_timeout_seconds = gang_seconds;
    s->kube->share.on_job_change = on_job_change;
    s->kube->share.context = s;
}

void groups_close(struct scheduler *s)
{
    struct group_record *record;
    s->kube->share.on_job_change = NULL;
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

static struct census census_of(const struct scheduler *s, const struct job *job)
{
    struct census census = {.first_bound_at = NEVER};
    EACH_MEMBER (id, job) {
        const struct pod *pod = kube_pod_of_task(s->kube, id);
        const struct queued_pod *queued =
            pod ? scheduling_queue_find(s->queue, pod->object.key) : NULL;
        if (!pod || task_at(s->kube->cluster, id)->leaving)
            continue;
        census.bound += !queued;
        if (!queued && pod->bound_at < census.first_bound_at)
            census.first_bound_at = pod->bound_at;
        census.running += pod->is_running;
        census.assumed += pod->is_assumed;
        census.waiting += queued != NULL;
        census.is_progressing |=
            queued && (queued->step == STEP_BIND_VOLUMES || (pod->held_node && !queued->failures));
        if (queued && queued->condition)
            census.complaint = queued->condition->message;
    }
    return census;
}

static void release(struct scheduler *s, const struct job *job)
{
    struct pod_list bound = {0};
    EACH_MEMBER (id, job) {
        struct pod *pod = kube_pod_of_task(s->kube, id);
        if (pod && pod->node && !pod->is_assumed && !task_at(s->kube->cluster, id)->leaving)
            must_push(&bound, pod);
    }
    EACH_IN (i, &bound)
        evict_pod(s, bound.at[i], NULL, true);
    vec_free(&bound);
}

static bool has_its_first_members(const struct scheduler *s, const struct job *job,
                                  const struct census *census)
{
    uint32_t count = 0;
    EACH_MEMBER (id, job) {
        const struct task *task = task_at(s->kube->cluster, id);
        count += !task->leaving && task->created <= census->first_bound_at;
    }
    return count + job->finished >= job->def.min_members;
}

static bool is_whole(const struct job *job, const struct census *census)
{
    return !job_is_below_minimum(job) && census->bound + job->finished >= job->def.min_members;
}

static void mind_gang(struct group_record *record, const struct batch_job *job,
                      const struct pod_group *group, const struct census *census)
{
    struct scheduler *s = record->scheduler;
    double now = s->queue->loop->now;
    record->was_whole =
        census->bound + job->job->finished &&
        (record->was_whole || is_whole(job->job, census) ||
         (group && text_is_one_of(group->phase, "Running Unknown Completed Finished")));
    bool is_first_try = has_its_first_members(s, job->job, census);
    record->was_ours = (census->assumed && is_first_try) || (record->was_ours && census->bound);
    if (record->was_whole || !census->bound || !job_is_gang(job->job) ||
        !(record->was_ours || (census->waiting && is_first_try)) ||
        (job->origin == JOB_FROM_POD_GROUP && (!group || group->object.is_unreadable))) {
        record->half_bound_at = 0;
        return;
    }
    if (record->half_bound_at == 0 || census->is_progressing)
        record->half_bound_at = now;
    if (now < record->half_bound_at + s->gang_timeout_seconds) {
        look_at_time(record, record->half_bound_at + s->gang_timeout_seconds);
        return;
    }
    LOG(LEVEL_WARNING, "releasing a gang that is half bound", "gang", job->key, "error",
        census->complaint);
    record->half_bound_at = 0;
    release(s, job->job);
}

static const char *phase_of(const struct group_record *record, const struct batch_job *job,
                            const struct pod_group *group, const struct census *census)
{
    const struct job *shared = job->job;
    if (!census->bound && !census->waiting &&
        ((job->finished && job->finished >= shared->def.min_members) ||
         text_is(group->phase, "Completed")))
        return "Completed";
    if (is_whole(shared, census) && census->bound + shared->finished)
        return "Running";
    if (record->was_whole && census->bound)
        return "Unknown";
    return shared->progress.is_admitted ? "Inqueue" : "Pending";
}

/* Older CRDs have no path for the status, and take it on the object itself. */
static void on_reply(void *context, const struct reply *reply)
{
    struct group_record *record = context;
    double now = record->scheduler->queue->loop->now;
    bool tries_other_path = reply->status == 404 && !record->skips_subresource;
    record->is_sending = false;
    record->skips_subresource = tries_other_path;
    if (reply->status / 100 == 2) {
        record->failures = 0;
        look_at_time(record, record->next_look_at);
        return;
    }
    if (reply->status != 404 && reply->status != 409)
        LOG(LEVEL_WARNING, "cannot write a PodGroup's status", "error", reply_describe(reply).text);
    record->written_version = 0;
    record->must_write = true;
    record->next_look_at =
        now + (tries_other_path ? 0
                                : fmax(reply->retry_after,
                                       backoff(++record->failures, LONGEST_BACKOFF_SECONDS)));
    heap_remove(&record->turn);
    look_at_time(record, record->next_look_at);
}

static void write_condition(json_writer *json, const char *complaint, bool is_scheduled)
{
    json_open_list(json, "conditions");
    if (complaint || is_scheduled) {
        json_open_map(json, NULL);
        json_text(json, "type", complaint ? "Unschedulable" : "Scheduled");
        json_text(json, "status", "True");
        json_text(json, "reason",
                  complaint ? "NotEnoughResources" : "tasks in gang are ready to be scheduled");
        json_text(json, "message", complaint ? complaint : "");
        json_text(json, "lastTransitionTime", time_format(time_micros()).text);
        json_close_map(json);
    }
    json_close_list(json);
}

static void tell(struct group_record *record, const struct batch_job *job,
                 const struct pod_group *group, const struct census *census)
{
    struct scheduler *s = record->scheduler;
    const char *phase = phase_of(record, job, group, census);
    bool is_scheduled = text_is_one_of(phase, "Running Completed");
    bool is_blocked = !is_scheduled && (census->complaint || !job->job->progress.is_admitted);
    bool is_told = text_is(group->phase, phase) && group->running == census->running &&
                   group->succeeded == job->job->finished && group->failed == job->failed &&
                   is_blocked == record->told_blocked && !record->must_write;
    /* It has not had its first turn, or the watch has yet to show our last write. */
    bool is_early = (!job->job->progress.is_admitted && !job->job->is_parked) ||
                    record->written_version == group->object.version;
    if (is_told || is_early || record->is_sending)
        return;
    const char *complaint = !is_blocked         ? NULL
                            : census->complaint ? census->complaint
                                                : explain_job(s->kube, job->job);
    json_writer *json =
        writer_begin(&s->writer, &group->object, record->skips_subresource ? "" : "/status");
    json_open_map(json, "metadata");
    json_text(json, "uid", group->object.uid);
    json_close_map(json);
    json_open_map(json, "status");
    json_text(json, "phase", phase);
    json_integer(json, "running", census->running);
    json_integer(json, "succeeded", job->job->finished);
    json_integer(json, "failed", job->failed);
    write_condition(json, complaint, is_scheduled);
    json_close_map(json);
    record->is_sending = true;
    record->must_write = false;
    record->told_blocked = is_blocked;
    record->written_version = text_is(group->phase, phase) ? 0 : group->object.version;
    writer_send(&s->writer, json,
                (struct write){&s->writer.background, "PATCH", BODY_MERGE_PATCH, on_reply, record});
}

static void look_at(struct group_record *record)
{
    struct scheduler *s = record->scheduler;
    struct batch_state *b = batch_state_of(s->kube);
    const struct batch_job *job = map_get(&b->jobs, record->id);
    heap_remove(&record->turn);
    record->next_look_at = s->queue->loop->now + LOOK_SECONDS;
    if (!job || job->has_foreign_pods)
        return;
    const struct pod_group *group = batch_job_pod_group(b, job);
    struct census census = census_of(s, job->job);
    mind_gang(record, job, group, &census);
    /* The status of the other kind is its controller's. */
    if (group && job->kind == KIND_VOLCANO_GROUP)
        tell(record, job, group, &census);
}

void groups_sweep(struct scheduler *s)
{
    if (!s->groups.count || s->queue->loop->now < s->next_group_sweep_at)
        return;
    s->next_group_sweep_at = s->queue->loop->now + SWEEP_SECONDS;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&s->groups, &cursor));) {
        struct group_record *record = slot->pointer;
        if (record->is_sending || map_get(&batch_state_of(s->kube)->jobs, record->id))
            continue;
        heap_remove(&record->turn);
        free(record);
        map_remove(&s->groups, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void groups_step(struct scheduler *s, size_t most)
{
    struct channel *chores = &s->writer.background;
    for (struct heap_entry *due; chores->in_flight < most &&
                                 (due = timer_heap_due(&s->group_checks, s->queue->loop)) &&
                                 channel_has_free_slot(chores);)
        look_at(CONTAINER_OF(due, struct group_record, turn));
}
