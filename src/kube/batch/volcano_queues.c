/* Puts Volcano's Queues into the queue tree. A Queue that is invalid or closed stops only its own
 * jobs, except in a prediction of the capacity plugin. */
#include "kube/batch/predict.h"
#include "kube/objects/annotations.h"

#define ROOT "root"

static void refuse(struct batch_state *b, const struct kube_queue *queue, const char *why)
{
    struct map_slot *slot = must_slot(&b->queue_refusals, queue->object.key);
    if (!slot->constant)
        slot->constant = atom_format(b->kube->atoms, "queue %s %s", queue->object.key, why);
}

/* With its hierarchy enabled, Volcano's capacity plugin places nothing while any Queue is
 * misplaced. */
static void note_hierarchy_error(struct batch_state *b, const char *queue, const char *error)
{
    if (b->config.predicts && b->config.stops_on_hierarchy_error && !b->hierarchy_error)
        b->hierarchy_error =
            atom_format(b->kube->atoms,
                        "Volcano stops every queue while queue %s %s; " STOWPLAN_DOES_BETTER
                        "stops only the jobs concerned",
                        queue, error);
}

static void refuse_misplaced(struct batch_state *b, const struct kube_queue *queue, const char *why)
{
    refuse(b, queue, why);
    note_hierarchy_error(b, queue->object.key, why);
}

static struct queue_def queue_def_under(const struct batch_state *b, struct queue *parent,
                                        bool has_queues)
{
    struct queue_def def = {parent, .weight = 1,
                            .fences_priority = b->config.scheduler == SCHEDULER_VOLCANO};
    memcpy(def.order, has_queues ? b->config.queue_order : b->config.job_order, sizeof def.order);
    return def;
}

/* Creates the ancestors of a Queue whose annotations give a path like "root/eng/prod" and weights
 * like "1/2/8". The last step is the Queue itself, whose weight goes to `*weight`. Returns its
 * parent, or NULL if the path is too deep. */
static struct queue *parent_by_path(struct batch_state *b, const struct kube_queue *queue,
                                    double *weight)
{
    const char *path = kube_label(queue->object.annotations, VOLCANO_PATH);
    const char *weights = kube_label(queue->object.annotations, VOLCANO_WEIGHTS);
    struct queue *parent = &b->kube->queue_tree.root;
    for (const char *step = path ? strchr(path, '/') : NULL; step;) {
        weights = weights ? strchr(weights, '/') : NULL;
        double own = weights ? strtod(++weights, NULL) : 1;
        *weight = own >= 1 ? (int)(own < MAX_QUEUE_WEIGHT ? own + 0.5 : MAX_QUEUE_WEIGHT) : 1;
        if (!(step = strchr(step + 1, '/')))
            break;
        if (parent->depth + 2 >= MAX_QUEUE_DEPTH)
            return NULL;
        struct queue *inner =
            batch_queue(b, atom_format(b->kube->atoms, "%.*s", (int)(step - path), path));
        struct queue_def def = queue_def_under(b, parent, true);
        def.weight = *weight;
        batch_define_queue(b, inner, def);
        parent = inner;
    }
    return parent;
}

static const char *parent_name(const struct batch_state *b, const struct kube_queue *queue)
{
    return b->config.hierarchy == QUEUES_BY_PARENT && !text_is(queue->parent, ROOT) ? queue->parent
                                                                                    : NULL;
}

static void define_queue(struct batch_state *b, const struct kube_queue *queue, bool has_queues)
{
    struct kube *kube = b->kube;
    struct queue *own = batch_queue(b, queue->object.key), *root = &kube->queue_tree.root;
    struct queue_def def = queue_def_under(b, root, has_queues);
    const char *parent = parent_name(b, queue);
    def.weight = queue->weight ? (double)queue->weight : 1;
    bool is_too_deep = false;
    if (b->config.hierarchy == QUEUES_BY_PATH)
        is_too_deep = !(def.parent = parent_by_path(b, queue, &def.weight));
    else if (parent && store_get(&kube->store, KIND_QUEUE, parent))
        def.parent = batch_queue(b, parent);
    else if (parent)
        refuse_misplaced(
            b, queue, atom_format(kube->atoms, "has the parent %s, which does not exist", parent));
    def.priority = b->config.scheduler == SCHEDULER_VOLCANO ? queue->priority : 0;
    def.is_unreclaimable = !queue->is_reclaimable;
    if (b->config.has_limits) {
        def.limit = translate_bounds(kube, queue->capability);
        def.deserved = translate_bounds(kube, queue->deserved);
        def.guarantee = translate_bounds(kube, queue->guarantee);
    }
    if (is_too_deep || queue_define(&kube->queue_tree, own, def) != STOW_OK) {
        refuse_misplaced(b, queue, "is its own ancestor, or is nested too deep");
        def.parent = root;
        must_succeed(queue_define(&kube->queue_tree, own, def));
    }
    if (queue->object.is_unreadable)
        refuse(b, queue, "cannot be read");
    if (queue->state && !text_is(queue->state, "Open"))
        refuse(b, queue, atom_format(kube->atoms, "is %s", queue->state));
}

void volcano_define_queues(struct batch_state *b)
{
    struct kube *kube = b->kube;
    struct map parents = {0};
    b->hierarchy_error = NULL;
    batch_define_queue(b, &kube->queue_tree.root, queue_def_under(b, NULL, true));
    EACH_OBJECT (struct kube_queue, queue, &kube->store, KIND_QUEUE)
        if (parent_name(b, queue))
            must_have_memory(map_put(&parents, queue->parent, queue));
    EACH_OBJECT (struct kube_queue, queue, &kube->store, KIND_QUEUE)
        if (!text_is(queue->object.key, ROOT))
            define_queue(b, queue, map_get(&parents, queue->object.key));
    if (b->config.predicts) {
        EACH_OBJECT (struct pod_group, group, &kube->store, KIND_VOLCANO_GROUP)
            if (text_is(group->queue, ROOT) || map_get(&parents, group->queue))
                note_hierarchy_error(b, group->queue,
                                     atom_format(kube->atoms,
                                                 "has both child queues and the PodGroup %s",
                                                 group->object.key));
    }
    map_free(&parents);
}

void volcano_define_job(struct batch_state *b, struct batch_job *job, const char *name,
                        struct job_def *def)
{
    struct kube *kube = b->kube;
    const struct stored_kind *queues = &kube->store.kinds[KIND_QUEUE];
    name = name ? name : atom_text(kube->atoms, "default");
    def->queue = batch_queue(b, name);
    bool is_parent = def->queue->queue_count || text_is(name, ROOT);
    const char *refusal = NULL;
    for (const struct queue *queue = def->queue; queue && !refusal; queue = queue->entity.parent)
        refusal = map_get(&b->queue_refusals, queue->entity.name);
    if (is_parent)
        refusal =
            atom_format(kube->atoms, "queue %s has child queues, so it accepts no jobs", name);
    if (!store_get(&kube->store, KIND_QUEUE, name) && !text_is(name, "default")) {
        if (b->config.scheduler == SCHEDULER_VOLCANO ? queues->was_listed
                                                     : queues->by_key.count > 0)
            refusal = atom_format(kube->atoms, "queue %s does not exist", name);
        else if (b->config.scheduler == SCHEDULER_VOLCANO)
            job->unlisted_queue = name;
        else if (!queues->was_listed)
            job->assumed =
                atom_format(kube->atoms, "the dump holds no Queues, so none has a limit; %s",
                            kube_how_to_add(kube, KIND_QUEUE));
    }
    def->is_queue_closed = !job->refusal && map_get(&b->queue_refusals, name);
    job->refusal = job->refusal ? job->refusal : refusal ? refusal : b->hierarchy_error;
}
