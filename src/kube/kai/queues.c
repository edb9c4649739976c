/* A Queue's limits are those of its queue in the tree. Its quotas bind only non-preemptible jobs,
 * so they are the limits of a cap, to which those jobs are charged. */
#include "kube/kai/queues.h"

#include "kube/objects/kinds.h"

int64_t kai_bound_amount(double bound)
{
    return bound < 0 ? UNSET : bound < 0x1p62 ? (int64_t)bound : INT64_C(1) << 62;
}

int64_t kai_limit_of(const struct queue *queue, int64_t resource)
{
    EACH_AMOUNT (i, queue->def.limit)
        if (queue->def.limit[i].resource == resource)
            return queue->def.limit[i].value;
    return UNSET;
}

static const struct amount *bounded_amounts(const struct kai_state *kai,
                                            const struct kai_bounds *bounds, bool of_quotas)
{
    struct amount amounts[KAI_RESOURCES];
    size_t count = 0;
    for (size_t i = 0; i < KAI_RESOURCES; i++) {
        int64_t value = kai_bound_amount(of_quotas ? bounds[i].quota : bounds[i].limit);
        if (value != UNSET)
            amounts[count++] = (struct amount){kai->resources[i], value};
    }
    return count ? amounts_make(kai->kube->atoms, amounts, count) : NULL;
}

static struct queue *define_quota_cap(struct kai_state *kai, const struct kai_queue *object)
{
    const struct amount *quotas = bounded_amounts(kai, object->bounds, true);
    if (!quotas)
        return NULL;
    const char *name =
        atom_format(kai->kube->atoms, "non-preemptible work in queue %s", object->object.key);
    struct map_slot *slot = must_slot(&kai->batch->caps, name);
    if (!slot->pointer)
        slot->pointer = must(queue_create(&kai->kube->queue_tree, name));
    batch_define_queue(kai->batch, slot->pointer, (struct queue_def){NULL, quotas, .weight = 1});
    return slot->pointer;
}

static void refuse(struct kai_state *kai, const struct kai_queue *object, const char *why)
{
    must_slot(&kai->batch->queue_refusals, object->object.key)->constant =
        atom_format(kai->kube->atoms, "queue %s %s", object->object.key, why);
}

static struct queue *define_queue(struct kai_state *kai, const struct kai_queue *object,
                                  bool has_queues)
{
    struct batch_state *b = kai->batch;
    struct queue_tree *tree = &kai->kube->queue_tree;
    struct queue *queue = batch_queue(b, object->object.key);
    struct map_slot *slot = must_slot(&kai->queue_states, queue);
    struct kai_queue_state *state = queue->context = slot->pointer =
        slot->pointer ? slot->pointer : must_new(struct kai_queue_state);
    memcpy(state->bounds, object->bounds, sizeof state->bounds);
    state->quota_cap = define_quota_cap(kai, object);
    state->lowest_priority = INT64_MAX;
    state->created = object->object.created;
    state->has_min_runtime = object->has_min_runtime;
    struct queue_def def = {&tree->root, bounded_amounts(kai, object->bounds, false), .weight = 1,
                            .priority = object->priority, .fences_priority = true};
    memcpy(def.order, has_queues ? b->config.queue_order : b->config.job_order, sizeof def.order);
    if (store_get(&kai->kube->store, KIND_KAI_QUEUE, object->parent))
        def.parent = batch_queue(b, object->parent);
    else if (object->parent)
        refuse(kai, object,
               atom_format(kai->kube->atoms, "has the parent %s, which does not exist",
                           object->parent));
    if (queue_define(tree, queue, def) != STOW_OK) {
        refuse(kai, object, "is its own ancestor, or is nested too deep");
        def.parent = &tree->root;
        must_succeed(queue_define(tree, queue, def));
    }
    return queue;
}

void kai_define_queues(struct kai_state *kai)
{
    struct kube *kube = kai->kube;
    struct queue_def top = {.weight = 1};
    struct map parents = {0};
    memcpy(top.order, kai->batch->config.queue_order, sizeof top.order);
    batch_define_queue(kai->batch, &kube->queue_tree.root, top);
    EACH_OBJECT (struct kai_queue, queue, &kube->store, KIND_KAI_QUEUE)
        if (queue->parent)
            must_have_memory(map_put(&parents, queue->parent, queue));
    EACH_OBJECT (struct kai_queue, queue, &kube->store, KIND_KAI_QUEUE)
        define_queue(kai, queue, map_get(&parents, queue->object.key));
    map_free(&parents);
}

static struct queue *assume_queue(struct kai_state *kai, struct batch_job *job, const char *name)
{
    struct kube *kube = kai->kube;
    struct kai_queue unlimited = {.object.key = name};
    for (size_t i = 0; i < KAI_RESOURCES; i++)
        unlimited.bounds[i] = (struct kai_bounds){-1, -1, 1};
    job->assumed = atom_format(
        kube->atoms, "the dump holds no Queues of KAI, so each exists and has no limit; %s",
        kube_how_to_add(kube, KIND_KAI_QUEUE));
    struct queue *queue = batch_queue(kai->batch, name);
    return queue->context && queue->def.fences_priority ? queue
                                                        : define_queue(kai, &unlimited, false);
}

static const char *refusal_of(const struct kai_state *kai, const struct queue *leaf)
{
    const char *refusal = NULL;
    for (const struct queue *queue = leaf; queue->entity.parent && !refusal;
         queue = queue->entity.parent)
        refusal = map_get(&kai->batch->queue_refusals, queue->entity.name);
    return refusal || !leaf->queue_count
               ? refusal
               : atom_format(kai->kube->atoms, "queue %s has child queues, so it accepts no jobs",
                             leaf->entity.name);
}

void kai_join_queue(struct kai_state *kai, struct batch_job *job, const char *name,
                    struct job_def *def)
{
    struct kube *kube = kai->kube;
    if (store_get(&kube->store, KIND_KAI_QUEUE, name)) {
        def->queue = batch_queue(kai->batch, name);
    } else if (name && kai_queues_are_unlisted(kube)) {
        def->queue = assume_queue(kai, job, name);
    } else {
        job->refusal = name ? atom_format(kube->atoms, "queue %s does not exist", name)
                            : atom_text(kube->atoms, "it names no queue");
        return;
    }
    job->refusal = refusal_of(kai, def->queue);
    struct kai_queue_state *state = def->queue->context;
    if (job->is_preemptible && def->priority < state->lowest_priority)
        state->lowest_priority = def->priority;
    struct queue *caps[MAX_QUEUE_DEPTH + 1];
    size_t count = 0;
    for (const struct queue *queue = def->queue; !job->is_preemptible && queue->context;
         queue = queue->entity.parent)
        if ((caps[count] = ((const struct kai_queue_state *)queue->context)->quota_cap))
            count++;
    def->caps = count ? atom_bytes(kube->atoms, caps, count * sizeof(struct queue *)) : NULL;
}
