/* Writes the status of Volcano's Queues: the allocated resources, and the number of PodGroups in
 * each phase. A status is written when our own values change, not when the server's differ from
 * them, so two writers cannot fight over it. */
#include "base/output/log.h"
#include "kube/scheduler/scheduler.h"

static const double check_seconds = 2;

static const char *const phases[][2] = {
    {"Pending", "pending"}, {"Inqueue", "inqueue"},     {"Running", "running"},
    {"Unknown", "unknown"}, {"Completed", "completed"},
};

struct phase_counts {
    int64_t of[COUNT_OF(phases)];
};

/* Returns a map from each Queue's name to its struct phase_counts. */
static struct map count_groups(struct kube *kube, struct arena *arena)
{
    struct map counts = {0};
    const char *default_queue = atom_text(kube->atoms, "default");
    const struct pod_group *group;
    for (size_t cursor = 0;
         (group = map_next_pointer(&kube->store.kinds[KIND_VOLCANO_GROUP].by_key, &cursor));) {
        struct map_slot *slot = must_slot(&counts, group->queue ? group->queue : default_queue);
        if (!slot->pointer)
            slot->pointer = must(arena_array(arena, 1, sizeof(struct phase_counts)));
        for (size_t i = 0; i < COUNT_OF(phases); i++)
            ((struct phase_counts *)slot->pointer)->of[i] +=
                group->phase ? text_is(group->phase, phases[i][0]) : !i;
    }
    return counts;
}

static void write_status(const struct kube *kube, json_writer *json,
                         const struct kube_queue *object, const struct phase_counts *counts)
{
    const struct queue *queue = text_is(object->object.key, "root")
                                    ? &kube->queue_tree.root
                                    : map_get(&kube->batch->queues, object->object.key);
    json_open_map(json, "status");
    if (!object->state)
        json_text(json, "state", "Open");
    for (size_t i = 0; i < COUNT_OF(phases); i++)
        json_integer(json, phases[i][1], counts ? counts->of[i] : 0);
    json_open_map(json, "allocated");
    for (size_t i = 0; queue && i < queue->entity.usages.count; i++) {
        const struct resource_usage *usage = &queue->entity.usages.at[i];
        const char *name = kube->cluster->resources.at[usage->resource]->name;
        millis used = usage->sum[USAGE_ALLOCATED] * (name == kube->names.cpu ? 1 : 1000);
        json_text(json, name, used ? quantity_format(name, used).text : NULL);
    }
    json_close_map(json);
    json_close_map(json);
}

/* One write in flight, which is freed with its reply. `name` is only compared and never read, so
 * the collector may free it. */
struct queue_write {
    struct scheduler *scheduler;
    const char *name;
};

static void on_reply(void *context, const struct reply *reply)
{
    struct queue_write *request = context;
    struct scheduler *s = request->scheduler;
    if (reply->status / 100 != 2) {
        LOG(LEVEL_WARNING, "cannot write a Queue's status", "error", reply_describe(reply).text);
        map_remove(&s->queue_statuses, MAP_KEY(request->name));
        s->are_queue_statuses_stale = true;
        s->next_queue_status_at = s->queue->loop->now + 5 * check_seconds;
    }
    free(request);
}

/* Writes a Queue's status if it has changed. Returns false if no slot was free for the write. */
static bool write_if_changed(struct scheduler *s, const struct kube_queue *queue,
                             const struct phase_counts *counts, size_t max_in_flight)
{
    struct text text = {0};
    json_writer *json = json_begin_line(&text);
    json_text(json, "uid", queue->object.uid);
    write_status(s->kube, json, queue, counts);
    json_end(json);
    const char *status = text_finish(&text, s->kube->atoms);
    if (status == map_get(&s->queue_statuses, queue->object.key))
        return true;
    if (s->writer.background.in_flight >= max_in_flight ||
        !channel_has_free_slot(&s->writer.background))
        return false;
    struct queue_write *request = must(malloc(sizeof *request));
    *request = (struct queue_write){s, queue->object.key};
    must_have_memory(map_put(&s->queue_statuses, queue->object.key, status));
    json = writer_begin(&s->writer, &queue->object, "/status");
    write_status(s->kube, json, queue, counts);
    writer_send(
        &s->writer, json,
        (struct write){&s->writer.background, "PATCH", BODY_MERGE_PATCH, on_reply, request});
    return true;
}

void queue_status_step(struct scheduler *s, size_t max_in_flight)
{
    struct kube *kube = s->kube;
    struct loop *loop = s->queue->loop;
    size_t count = kube->store.kinds[KIND_QUEUE].by_key.count;
    s->are_queue_statuses_stale |= count != s->queue_statuses.count;
    if (!s->are_queue_statuses_stale || (!count && !s->queue_statuses.count) ||
        s->writer.background.in_flight >= max_in_flight ||
        !loop_is_due(loop, s->next_queue_status_at))
        return;
    if (s->queue_statuses.count > count) /* some Queues have been deleted */
        map_free(&s->queue_statuses);
    struct arena arena = {0};
    struct map counts = count_groups(kube, &arena);
    const struct object_list *queues = store_list(&kube->store, KIND_QUEUE);
    size_t done = 0;
    /* Resume where the slots last ran out, so that every Queue is reached. */
    for (; done < count; done++, s->next_queue++) {
        const struct kube_queue *queue =
            (const struct kube_queue *)queues->at[s->next_queue % count];
        if (!write_if_changed(s, queue, map_get(&counts, queue->object.key), max_in_flight))
            break;
    }
    s->are_queue_statuses_stale = done < count;
    s->next_queue_status_at =
        loop->now + (done < count && max_in_flight > 1 ? 0.05 : check_seconds);
    loop_wake_by(loop, s->next_queue_status_at);
    map_free(&counts);
    arena_free(&arena);
}
