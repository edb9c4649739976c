/* The extension's entry points, and the lifetimes of queues and jobs. */
#include "kube/batch/batcher.h"

#include "kube/batch/predict.h"
#include "kube/batch/yunikorn.h"
#include "kube/objects/annotations.h"
#include "kube/objects/measured.h"
#include "sched/queue/line.h"

/* The highest that a user's PriorityClass may have. */
#define HIGHEST_USER_PRIORITY 1000000000

static struct queue_def plain_queue(struct batcher *b)
{
    struct queue_def def = {&b->kube->share.root, .weight = 1,
                            .hides_priority = b->config.flavour == FLAVOUR_VOLCANO};
    memcpy(def.order, b->config.job_order, sizeof def.order);
    return def;
}

struct queue *batch_queue(struct batcher *b, const char *name)
{
    struct map_slot *slot = must_slot(&b->queues, name);
    if (!slot->pointer) {
        slot->pointer = must(queue_create(&b->kube->share, name));
        must_succeed(queue_define(&b->kube->share, slot->pointer, plain_queue(b)));
    }
    return slot->pointer;
}

void batch_define_queue(struct batcher *b, struct queue *queue, struct queue_def def)
{
    const struct queue_def *old = &queue->def;
    if (memcmp(old, &def, offsetof(struct queue_def, hides_priority)) != 0 ||
        old->hides_priority != def.hides_priority || old->is_fence != def.is_fence ||
        old->is_shielded != def.is_shielded)
        must_succeed(queue_define(&b->kube->share, queue, def));
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct batch_job *const *)a)->key,
                  (*(const struct batch_job *const *)b)->key);
}

/* Queues go back under the root first, so that no order of changes can make a loop. */
static void define_everything(struct batcher *b)
{
    VEC(struct batch_job *) jobs = {0};
    struct queue *queue;
    b->are_queues_stale = false;
    map_free(&b->refusals);
    for (size_t cursor = 0; (queue = map_next_pointer(&b->queues, &cursor));)
        batch_define_queue(b, queue, plain_queue(b));
    (b->config.flavour == FLAVOUR_YUNIKORN ? yunikorn_define_queues : volcano_define_queues)(b);
    EACH_BATCH_JOB (job, b)
        must_push(&jobs, job);
    vec_sort(&jobs, by_name);
    EACH_IN (i, &jobs)
        jobs_define(b, jobs.at[i]);
    vec_free(&jobs);
}

void batcher_refresh(struct batcher *b)
{
    if (b->are_queues_stale)
        define_everything(b);
    if (b->orphans_seen_at == b->kube->cluster->now)
        return;
    b->orphans_seen_at = b->kube->cluster->now;
    size_t count = b->orphans.count;
    for (size_t i = 0; i < count; i++) {
        struct batch_job *job = map_get(&b->jobs, b->orphans.at[i]);
        if (job && job->is_orphan) {
            job->is_orphan = false;
            jobs_define(b, job);
        }
    }
    if (count)
        memmove(b->orphans.at, b->orphans.at + count, (b->orphans.count -= count) * sizeof(void *));
}

static void begin(struct extension *self)
{
    struct batcher *b = (struct batcher *)self;
    define_everything(b);
}

static bool is_critical(const struct pod *pod)
{
    return text_is(pod->object.namespace, "kube-system") ||
           text_among(pod->spec->priority_class, "system-cluster-critical system-node-critical");
}

static uint8_t traits_of(const struct batcher *b, const struct pod *pod)
{
    const char *preemptable = kube_label(pod->object.annotations, VOLCANO_PREEMPTABLE);
    preemptable = preemptable ? preemptable : kube_label(pod->labels, VOLCANO_PREEMPTABLE);
    bool is_yunikorn = b->config.flavour == FLAVOUR_YUNIKORN;
    if (text_among(preemptable, "false False FALSE f F 0") ||
        (b->config.protects_critical && is_critical(pod)) ||
        (is_yunikorn && (pod->is_mirror || pod->object.owner_kind == KIND_DAEMON_SET)))
        return TRAIT_PROTECTED;
    const struct object *class =
        is_yunikorn ? store_get(&b->kube->store, KIND_PRIORITY_CLASS, pod->spec->priority_class)
                    : NULL;
    return class && text_is(kube_label(class->annotations, YUNIKORN_PREEMPTION), "false")
               ? TRAIT_RELUCTANT
               : 0;
}

static const char *find_unmodelled(struct batcher *b, const struct pod *pod)
{
    label_list annotations = pod->object.annotations;
    if (b->config.flavour != FLAVOUR_YUNIKORN && (kube_label(annotations, YUNIKORN_TASK_GROUPS) ||
                                                  kube_label(annotations, YUNIKORN_TASK_GROUP)))
        return atom_text(b->kube->atoms,
                         "belongs to a gang of YuniKorn's, which needs the profile yunikorn");
    const char *mode = kube_label(annotations, VOLCANO_TOPOLOGY_MODE);
    return (mode || kube_label(annotations, VOLCANO_TOPOLOGY_TIER)) && !text_is(mode, "soft")
               ? atom_text(b->kube->atoms,
                           "has a hard network topology, which stowplan does not model")
               : NULL;
}

static struct amendment enrol(struct extension *self, struct pod *pod)
{
    struct batcher *b = (struct batcher *)self;
    struct amendment amendment = {0};
    struct role *role = jobs_role_of(b, pod);
    pod->enrolment = (struct enrolment){role, role || b->config.flavour ? traits_of(b, pod) : 0,
                                        b->config.load && usage_misses(b, pod)};
    if (pod->enrolment.is_unmeasured)
        amendment.charges = usage_estimate(b, pod);
    if (pod->object.annotations && (amendment.doubt_reason = find_unmodelled(b, pod)))
        amendment.doubt = YES_IS_UNSURE;
    const struct batch_job *job = role ? batch_job_of(role->job) : NULL;
    if (job && job->unmodelled) {
        amendment.doubt_reason = job->unmodelled;
        amendment.doubt = job->is_unsure_either_way ? ALL_IS_UNSURE : YES_IS_UNSURE;
    }
    const char *unconfigured =
        b->unconfigured[text_is(pod->spec->scheduler, "volcano")    ? FLAVOUR_VOLCANO
                        : text_is(pod->spec->scheduler, "yunikorn") ? FLAVOUR_YUNIKORN
                                                                    : FLAVOUR_KUBERNETES];
    if (unconfigured && !amendment.doubt) {
        amendment.doubt_reason = unconfigured;
        amendment.doubt = YES_IS_UNSURE;
    }
    if (job && job->has_priority) {
        amendment.priority = role->job->def.priority;
        amendment.has_priority = true;
    }
    amendment.assumed = job ? job->assumed : NULL;
    return amendment;
}

static void count_finished(struct extension *self, struct pod *pod, int sign)
{
    struct batcher *b = (struct batcher *)self;
    if (sign > 0) /* YuniKorn's gangs are gangs only at the start */
        pod->finished_in = b->config.flavour == FLAVOUR_YUNIKORN ? NULL : jobs_role_of(b, pod);
    struct role *role = pod->finished_in;
    if (!role)
        return;
    struct batch_job *job = batch_job_of(role->job);
    job->finished += (uint32_t)sign;
    if (pod->has_failed) {
        job->failed += (uint32_t)sign;
    } else if (role->job->def.peer != &b->coscheduling) { /* which never sees such a pod */
        role->finished += (uint32_t)sign;
        role->job->finished += (uint32_t)sign;
        role->job->progress.has_had_minimum = true;
    }
    job_wake(role->job);
}

static void object_changed(struct extension *self, enum kind kind, const char *key)
{
    struct batcher *b = (struct batcher *)self;
    bool is_group = kind == KIND_VOLCANO_GROUP || kind == KIND_PLUGIN_GROUP;
    bool exists = store_get(&b->kube->store, kind, key);
    b->are_queues_stale |= kind == KIND_QUEUE || kind == KIND_PRIORITY_CLASS ||
                           (kind == KIND_NAMESPACE && b->config.flavour == FLAVOUR_YUNIKORN);
    struct batch_job *job =
        b->jobs.count || is_group
            ? jobs_find(b, is_group ? FROM_GROUP : FROM_OWNER, kind, key, is_group && exists)
            : NULL;
    if (job && is_group && !exists)
        job->job->progress = (struct job_progress){0};
    if (job)
        jobs_define(b, job);
}

static void add_capacity(struct extension *self, const struct kube_node *node,
                         struct amount_list *capacity)
{
    if (((struct batcher *)self)->config.load)
        usage_add_capacity((struct batcher *)self, node, capacity);
}

static bool is_declared(struct batcher *b, const char *name)
{
    return b->config.root ? yunikorn_nearest(b->config.root, name)->name == name
                          : store_get(&b->kube->store, KIND_QUEUE, name) != NULL;
}

static void drop_unused(struct batcher *b, struct map *queues)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(queues, &cursor));) {
        struct queue *queue = slot->pointer;
        if (queue->child_count || queue->user_count || is_declared(b, queue->account.name))
            continue;
        queue_free(&b->kube->share, queue);
        map_remove(queues, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
}

void batcher_drop_unused_queues(struct batcher *b)
{
    drop_unused(b, &b->queues);
    drop_unused(b, &b->caps);
}

static void mark_all(const void *array, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(void *); i++)
        atom_mark(((const void *const *)array)[i]);
}

static void collect(struct extension *self)
{
    struct batcher *b = (struct batcher *)self;
    VEC(struct batch_job *) ended = {0};
    EACH_BATCH_JOB (job, b) {
        if (job_is_empty(job->job) && !job->finished && !batch_job_group(b, job)) {
            must_push(&ended, job);
        } else {
            mark_all(job, offsetof(struct batch_job, founder.created));
        }
    }
    EACH_IN (i, &ended)
        jobs_drop(b, ended.at[i]);
    vec_free(&ended);
    batcher_drop_unused_queues(b);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&b->caps, &cursor));)
        queue_mark(slot->pointer);
    for (size_t cursor = 0; (slot = map_next(&b->refusals, &cursor));) {
        atom_mark(map_key_pointer(slot));
        atom_mark(slot->constant);
    }
    mark_all(&b->config, offsetof(struct batch_config, flavour));
    mark_all(b->stale_jobs.at, b->stale_jobs.count * sizeof(void *));
    mark_all(b->orphans.at, b->orphans.count * sizeof(void *));
    atom_mark(b->scheduler_names);
}

static void release(struct extension *self)
{
    struct batcher *b = (struct batcher *)self;
    struct queue *cap;
    b->kube->share.on_job_change = NULL;
    share_refresh(&b->kube->share);
    for (size_t cursor = 0; (cap = map_next_pointer(&b->caps, &cursor));)
        queue_free(&b->kube->share, cap);
    EACH_BATCH_JOB (job, b)
        free(job);
    map_free(&b->jobs);
    map_free(&b->queues);
    map_free(&b->caps);
    map_free(&b->refusals);
    map_free(&b->applications);
    vec_free(&b->blockers);
    vec_free(&b->found_caps);
    vec_free(&b->touched);
    vec_free(&b->stale_jobs);
    vec_free(&b->orphans);
    free(b);
}

struct batcher *batcher_create(struct kube *kube)
{
    struct batcher *b = must_array(0, struct batcher);
    *b = (struct batcher){
        {begin, enrol, count_finished, object_changed, add_capacity, collect, release}, kube};
    kube->extension = &b->extension;
    must_succeed(batcher_configure(b, (struct config_request){.reserve_after = UNSET}, NULL));
    return b;
}

stow_status batcher_configure(struct batcher *b, struct config_request request, stow_error *err)
{
    struct kube *kube = b->kube;
    struct batch_config config;
    TRY(batch_config_load(kube, request, &config, err));
    b->config = config;
    kube->load_label = config.metrics ? config.metrics->node_label : kube->load_label;
    kube->gangs_every_set = config.flavour == FLAVOUR_VOLCANO && !config.only_for;
    /* Or a victim that comes back with a higher priority would take the room that it left. */
    kube->cluster->firm_priority = config.policy.reclaims ? HIGHEST_USER_PRIORITY : INT64_MIN;
    predict_install(b);
    share_set_policy(&kube->share, b->config.policy);
    define_everything(b);
    return STOW_OK;
}

void batcher_start_afresh(struct batcher *b)
{
    struct kube *kube = b->kube;
    if (b->config.load)
        usage_note_gaps(b);
    batcher_refresh(b);
    for (enum kind kind = KIND_VOLCANO_GROUP; kind <= KIND_PLUGIN_GROUP; kind++)
        EACH_OBJECT (struct object, group, &kube->store, kind)
            jobs_find(b, FROM_GROUP, kind, group->key, true);
    line_clear(&kube->share);
    EACH_BATCH_JOB (job, b)
        jobs_start_afresh(b, job);
}

static void note_touched(void *context, struct job *shared)
{
    struct batch_job *job = batch_job_of(shared);
    if (job && !job->is_touched)
        must_push(&((struct batcher *)context)->touched, job);
    if (job)
        job->is_touched = true;
}

void batcher_start_again(struct batcher *b)
{
    struct share *share = &b->kube->share;
    if (!share->on_job_change) {
        share->on_job_change = note_touched;
        share->context = b;
        batcher_start_afresh(b);
    }
    line_empty(&share->loose);
    if (!share->job_count)
        return;
    share_refresh(share);
    EACH_IN (i, &b->touched) {
        line_empty(b->touched.at[i]->job);
        jobs_start_afresh(b, b->touched.at[i]);
    }
    share_refresh(share);
    while (b->touched.count)
        b->touched.at[--b->touched.count]->is_touched = false;
}
