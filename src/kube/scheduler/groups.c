/* A record for each gang and PodGroup. When its job changes it is looked at, at most once a second:
 * its status is written if that differs, and a gang that stays half bound is released.
 *
 * Only a gang that has never been whole is released. After a restart that is one whose
 * missing members already existed when the first was bound; any other may have lost a member. */
#include "base/output/log.h"
#include "base/util/timestamp.h"
#include "kube/scheduler/agenda.h"
#include "kube/scheduler/scheduler.h"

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
        agenda_put(&s->groups_to_tell, &record->turn, time, ++s->backlog->serial);
}

static void on_job_change(void *context, struct job *shared)
{
    struct scheduler *s = context;
    const struct batch_job *job = batch_job_of(shared);
    s->are_queues_untold = true;
    if (job->origin != FROM_GROUP && (job->origin != FROM_OWNER || !job_is_gang(shared)))
        return;
    struct map_slot *slot = must_slot(&s->groups, job->id);
    if (!slot->pointer) {
        slot->pointer = must_array(0, struct group_record);
        *(struct group_record *)slot->pointer = (struct group_record){job->id, s};
    }
    struct group_record *record = slot->pointer;
    /* An operator makes no pods until its group is admitted, so that goes first. */
    bool is_pressing = job_is_empty(shared) && record->next_look_at <= s->backlog->loop->now;
    look_at_time(record, is_pressing ? 0 : fmax(s->backlog->loop->now, record->next_look_at));
    loop_wake_by(s->backlog->loop, record->next_look_at);
}

void groups_note_pod(struct scheduler *s, const struct pod *pod)
{
    struct batch_job *job = batch_group_of(batcher_of(s->kube), pod);
    if (!job)
        return;
    job->is_foreign |= !list_has(s->backlog->names, pod->spec->scheduler);
    on_job_change(s, job->job);
}

void groups_open(struct scheduler *s, double gang_seconds)
{
    s->gang_seconds = gang_seconds;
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
    vec_free(&s->groups_to_tell);
}

void groups_mark_records(const struct scheduler *s)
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
        const struct pod *pod = world_pod(s->kube, id);
        const struct ticket *ticket = pod ? backlog_find(s->backlog, pod->object.key) : NULL;
        if (!pod || task_at(s->kube->cluster, id)->leaving)
            continue;
        census.bound += !ticket;
        if (!ticket && pod->bound_at < census.first_bound_at)
            census.first_bound_at = pod->bound_at;
        census.running += pod->is_running;
        census.assumed += pod->is_assumed;
        census.waiting += ticket != NULL;
        census.is_progressing |=
            ticket && (ticket->duty == DUTY_CLAIMS || (pod->held_node && !ticket->failures));
        if (ticket && ticket->complaint)
            census.complaint = ticket->complaint->message;
    }
    return census;
}

static void release(struct scheduler *s, const struct job *job)
{
    struct pod_list bound = {0};
    EACH_MEMBER (id, job) {
        struct pod *pod = world_pod(s->kube, id);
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
    return !job_is_short(job) && census->bound + job->finished >= job->def.min_members;
}

static void mind_gang(struct group_record *record, const struct batch_job *job,
                      const struct pod_group *group, const struct census *census)
{
    struct scheduler *s = record->scheduler;
    double now = s->backlog->loop->now;
    record->was_whole = census->bound + job->job->finished &&
                        (record->was_whole || is_whole(job->job, census) ||
                         (group && text_among(group->phase, "Running Unknown Completed Finished")));
    bool is_first_try = has_its_first_members(s, job->job, census);
    record->was_ours = (census->assumed && is_first_try) || (record->was_ours && census->bound);
    if (record->was_whole || !census->bound || !job_is_gang(job->job) ||
        !(record->was_ours || (census->waiting && is_first_try)) ||
        (job->origin == FROM_GROUP && (!group || group->object.is_unreadable))) {
        record->half_bound_at = 0;
        return;
    }
    if (record->half_bound_at == 0 || census->is_progressing)
        record->half_bound_at = now;
    if (now < record->half_bound_at + s->gang_seconds) {
        look_at_time(record, record->half_bound_at + s->gang_seconds);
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
    double now = record->scheduler->backlog->loop->now;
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
        now + (tries_other_path
                   ? 0
                   : fmax(reply->pause, backoff(++record->failures, LONGEST_BACKOFF_SECONDS)));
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
    bool is_scheduled = text_among(phase, "Running Completed");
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
                (struct write){&s->writer.chores, "PATCH", BODY_MERGE_PATCH, on_reply, record});
}

static void look_at(struct group_record *record)
{
    struct scheduler *s = record->scheduler;
    struct batcher *b = batcher_of(s->kube);
    const struct batch_job *job = map_get(&b->jobs, record->id);
    heap_remove(&record->turn);
    record->next_look_at = s->backlog->loop->now + LOOK_SECONDS;
    if (!job || job->is_foreign)
        return;
    const struct pod_group *group = batch_job_group(b, job);
    struct census census = census_of(s, job->job);
    mind_gang(record, job, group, &census);
    /* The status of the other kind is its controller's. */
    if (group && job->kind == KIND_VOLCANO_GROUP)
        tell(record, job, group, &census);
}

void groups_sweep(struct scheduler *s)
{
    if (!s->groups.count || s->backlog->loop->now < s->next_group_sweep_at)
        return;
    s->next_group_sweep_at = s->backlog->loop->now + SWEEP_SECONDS;
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&s->groups, &cursor));) {
        struct group_record *record = slot->pointer;
        if (record->is_sending || map_get(&batcher_of(s->kube)->jobs, record->id))
            continue;
        heap_remove(&record->turn);
        free(record);
        map_remove(&s->groups, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void groups_step(struct scheduler *s, size_t most)
{
    struct channel *chores = &s->writer.chores;
    for (struct heap_entry *due; chores->in_flight < most &&
                                 (due = agenda_due(&s->groups_to_tell, s->backlog->loop)) &&
                                 channel_has_room(chores);)
        look_at(OWNER_OF(due, struct group_record, turn));
}
