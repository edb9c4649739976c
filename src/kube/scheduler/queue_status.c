/* The status of Volcano's Queues: what each has, and its PodGroups by phase. It is written when
 * what we would say changes, and not when another's word differs, so two writers cannot fight. */
#include "base/output/log.h"
#include "kube/scheduler/scheduler.h"

static const double look_seconds = 2;

static const char *const phases[][2] = {
    {"Pending", "pending"}, {"Inqueue", "inqueue"},     {"Running", "running"},
    {"Unknown", "unknown"}, {"Completed", "completed"},
};

struct phase_counts {
    int64_t of[COUNT_OF(phases)];
};

/* A queue's name -> its struct phase_counts. */
static struct map count_groups(struct kube *kube, struct arena *arena)
{
    struct map counts = {0};
    const char *usual = atom_text(kube->atoms, "default");
    const struct pod_group *group;
    for (size_t cursor = 0;
         (group = map_next_pointer(&kube->store.kinds[KIND_VOLCANO_GROUP].by_key, &cursor));) {
        struct map_slot *slot = must_slot(&counts, group->queue ? group->queue : usual);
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
                                    ? &kube->share.root
                                    : map_get(&batch_state_of(kube)->queues, object->object.key);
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

/* Its name is only compared, so it need not outlive a collection. */
struct errand {
    struct scheduler *scheduler;
    const char *name;
};

static void on_reply(void *context, const struct reply *reply)
{
    struct errand *errand = context;
    struct scheduler *s = errand->scheduler;
    if (reply->status / 100 != 2) {
        LOG(LEVEL_WARNING, "cannot write a Queue's status", "error", reply_describe(reply).text);
        map_remove(&s->queue_statuses, MAP_KEY(errand->name));
        s->are_queue_statuses_stale = true;
        s->next_queues_at = s->queue->loop->now + 5 * look_seconds;
    }
    free(errand);
}

/* Returns false if there was no room to send it. */
static bool tell(struct scheduler *s, const struct kube_queue *queue,
                 const struct phase_counts *counts, size_t most)
{
    struct text said = {0};
    json_writer *json = json_begin_line(&said);
    json_text(json, "uid", queue->object.uid);
    write_status(s->kube, json, queue, counts);
    json_end(json);
    const char *status = text_finish(&said, s->kube->atoms);
    if (status == map_get(&s->queue_statuses, queue->object.key))
        return true;
    if (s->writer.background.in_flight >= most || !channel_has_free_slot(&s->writer.background))
        return false;
    struct errand *errand = must(malloc(sizeof *errand));
    *errand = (struct errand){s, queue->object.key};
    must_hold(map_put(&s->queue_statuses, queue->object.key, status));
    json = writer_begin(&s->writer, &queue->object, "/status");
    write_status(s->kube, json, queue, counts);
    writer_send(&s->writer, json,
                (struct write){&s->writer.background, "PATCH", BODY_MERGE_PATCH, on_reply, errand});
    return true;
}

void queue_status_step(struct scheduler *s, size_t most)
{
    struct kube *kube = s->kube;
    struct loop *loop = s->queue->loop;
    size_t count = kube->store.kinds[KIND_QUEUE].by_key.count;
    s->are_queue_statuses_stale |= count != s->queue_statuses.count;
    if (!s->are_queue_statuses_stale || (!count && !s->queue_statuses.count) ||
        s->writer.background.in_flight >= most || !loop_is_due(loop, s->next_queues_at))
        return;
    if (s->queue_statuses.count > count) /* some have gone */
        map_free(&s->queue_statuses);
    struct arena arena = {0};
    struct map counts = count_groups(kube, &arena);
    const struct object_list *queues = store_list(&kube->store, KIND_QUEUE);
    size_t told = 0;
    /* It goes on where it last ran out of room, so that every queue gets its turn. */
    for (; told < count; told++, s->next_queue++) {
        const struct kube_queue *queue =
            (const struct kube_queue *)queues->at[s->next_queue % count];
        if (!tell(s, queue, map_get(&counts, queue->object.key), most))
            break;
    }
    s->are_queue_statuses_stale = told < count;
    s->next_queues_at = loop->now + (told < count && most > 1 ? 0.05 : look_seconds);
    loop_wake_by(loop, s->next_queues_at);
    map_free(&counts);
    arena_free(&arena);
}
