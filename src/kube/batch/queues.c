/* Creates, redefines and frees the queues of the tree, for both Volcano and YuniKorn. */
#include "kube/batch/batch_state.h"
#include "kube/batch/yunikorn.h"

static struct queue_def default_queue_def(struct batch_state *b)
{
    struct queue_def def = {&b->kube->queue_tree.root, .weight = 1,
                            .fences_priority = b->config.scheduler == SCHEDULER_VOLCANO};
    memcpy(def.order, b->config.job_order, sizeof def.order);
    return def;
}

struct queue *batch_queue(struct batch_state *b, const char *name)
{
    struct map_slot *slot = must_slot(&b->queues, name);
    if (!slot->pointer) {
        slot->pointer = must(queue_create(&b->kube->queue_tree, name));
        must_succeed(queue_define(&b->kube->queue_tree, slot->pointer, default_queue_def(b)));
    }
    return slot->pointer;
}

void batch_define_queue(struct batch_state *b, struct queue *queue, struct queue_def def)
{
    if (!queue_def_equal(&queue->def, &def))
        must_succeed(queue_define(&b->kube->queue_tree, queue, def));
}

void batch_flatten_queues(struct batch_state *b)
{
    struct queue *queue;
    for (size_t cursor = 0; (queue = map_next_pointer(&b->queues, &cursor));)
        batch_define_queue(b, queue, default_queue_def(b));
}

static bool is_declared(struct batch_state *b, const char *name)
{
    return b->config.root ? yunikorn_nearest_declared(b->config.root, name)->name == name
                          : store_get(&b->kube->store, KIND_QUEUE, name) != NULL;
}

static void drop_unused(struct batch_state *b, struct map *queues)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(queues, &cursor));) {
        struct queue *queue = slot->pointer;
        if (queue->child_count || queue->charged_job_count || is_declared(b, queue->entity.name))
            continue;
        queue_free(&b->kube->queue_tree, queue);
        map_remove(queues, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void batch_state_drop_unused_queues(struct batch_state *b)
{
    drop_unused(b, &b->queues);
    drop_unused(b, &b->caps);
}
