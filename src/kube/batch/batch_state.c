/* Implements the kube's batch hooks, applies a configuration, and frees jobs that have ended. */
#include "kube/batch/batch_state.h"

#include "kube/batch/dialect.h"
#include "kube/batch/predict.h"
#include "kube/batch/volcano_topology.h"
#include "kube/batch/yunikorn.h"
#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/node_load.h"
#include "sched/engine/hold.h"
#include "sched/queue/pending.h"
#include "sched/queue/share_history.h"

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct batch_job *const *)a)->key,
                  (*(const struct batch_job *const *)b)->key);
}

/* Redefines every queue and job. The queues are flattened first, so that no order of changes can
 * make a loop in the tree. */
static void define_queues_and_jobs(struct batch_state *b)
{
    VEC(struct batch_job *) jobs = {0};
    b->are_queues_stale = false;
    map_free(&b->queue_refusals);
    volcano_define_network(b);
    batch_flatten_queues(b);
    b->config.dialect->define_queues(b);
    EACH_BATCH_JOB (job, b)
        must_push(&jobs, job);
    vec_sort(&jobs, by_name);
    EACH_IN (i, &jobs)
        jobs_define(b, jobs.at[i]);
    vec_free(&jobs);
}

void batch_state_refresh(struct batch_state *b)
{
    if (b->are_queues_stale)
        define_queues_and_jobs(b);
    if (b->owners_checked_at == b->kube->cluster->now)
        return;
    b->owners_checked_at = b->kube->cluster->now;
    size_t count = b->jobs_awaiting_owner.count;
    for (size_t i = 0; i < count; i++) {
        struct batch_job *job = map_get(&b->jobs, b->jobs_awaiting_owner.at[i]);
        if (job && job->awaits_owner) {
            job->awaits_owner = false;
            jobs_define(b, job);
        }
    }
    if (count)
        memmove(b->jobs_awaiting_owner.at, b->jobs_awaiting_owner.at + count,
                (b->jobs_awaiting_owner.count -= count) * sizeof(void *));
}

static void on_dump_loaded(struct batch_state *b)
{
    define_queues_and_jobs(b);
}

static const char *find_unmodelled(struct batch_state *b, const struct pod *pod)
{
    label_list annotations = pod->object.annotations;
    if (b->config.scheduler != SCHEDULER_YUNIKORN &&
        (kube_label(annotations, YUNIKORN_TASK_GROUPS) ||
         kube_label(annotations, YUNIKORN_TASK_GROUP)))
        return atom_text(b->kube->atoms,
                         "belongs to a YuniKorn gang, which needs --profile yunikorn");
    const char *mode = kube_label(annotations, VOLCANO_TOPOLOGY_MODE);
    return kube_label(annotations, VOLCANO_TOPOLOGY_TIER) && !text_is(mode, "soft") &&
                   !(pod->batch.role && pod->batch.role->job->def.topology)
               ? atom_text(b->kube->atoms, "is annotated with a hard network topology, but is in "
                                           "no PodGroup or Volcano job that has one")
               : NULL;
}

static struct translation_overrides assign_job(struct batch_state *b, struct pod *pod)
{
    struct translation_overrides overrides = {0};
    struct role *role = jobs_role_of(b, pod);
    pod->batch.role = role;
    pod->batch.traits = b->config.dialect->traits_of ? b->config.dialect->traits_of(b, pod) : 0;
    pod->batch.is_unmeasured = b->config.load && usage_omits_pod(b, pod);
    if (pod->batch.is_unmeasured)
        overrides.charges = usage_estimate(b, pod);
    if (pod->object.annotations && (overrides.doubt_reason = find_unmodelled(b, pod)))
        overrides.doubt = YES_IS_UNSURE;
    const struct batch_job *job = role ? batch_job_of(role->job) : NULL;
    if (job && job->unmodelled) {
        overrides.doubt_reason = job->unmodelled;
        overrides.doubt = job->is_unsure_either_way ? ALL_IS_UNSURE : YES_IS_UNSURE;
    }
    const char *unconfigured =
        b->config_doubts[text_is(pod->spec->scheduler, "volcano")       ? SCHEDULER_VOLCANO
                         : text_is(pod->spec->scheduler, "yunikorn")    ? SCHEDULER_YUNIKORN
                         : text_is(pod->spec->scheduler, KAI_SCHEDULER) ? SCHEDULER_KAI
                                                                        : SCHEDULER_KUBERNETES];
    if (unconfigured && !overrides.doubt) {
        overrides.doubt_reason = unconfigured;
        overrides.doubt = YES_IS_UNSURE;
    }
    if (job && job->has_priority) {
        overrides.priority = role->job->def.priority;
        overrides.has_priority = true;
    }
    overrides.assumed = job ? job->assumed : NULL;
    if (job && job->origin == JOB_FROM_DIALECT)
        b->config.dialect->jobs->override(b, pod, &overrides);
    return overrides;
}

static void count_finished(struct batch_state *b, struct pod *pod, int sign)
{
    if (sign > 0)
        pod->batch.finished_role =
            b->config.dialect->counts_finished_pods ? jobs_role_of(b, pod) : NULL;
    struct role *role = pod->batch.finished_role;
    if (!role)
        return;
    struct batch_job *job = batch_job_of(role->job);
    job->finished += (uint32_t)sign;
    if (pod->has_failed) {
        job->failed += (uint32_t)sign;
    } else if (role->job->def.emulation != &b->coscheduling) {
        /* A pod that has succeeded counts towards the minimum. The coscheduling plugin never sees
         * such pods. */
        role->finished += (uint32_t)sign;
        role->job->finished += (uint32_t)sign;
        role->job->progress.has_had_minimum = true;
    }
    job_wake(role->job);
}

static void object_changed(struct batch_state *b, enum kind kind, const char *key)
{
    bool is_group = kind_has(kind, KIND_IS_POD_GROUP);
    bool exists = store_get(&b->kube->store, kind, key);
    b->are_queues_stale |= kind == KIND_QUEUE || kind == KIND_HYPER_NODE ||
                           kind == KIND_PRIORITY_CLASS || kind == KIND_KAI_QUEUE ||
                           kind == KIND_KAI_TOPOLOGY ||
                           (kind == KIND_NAMESPACE && b->config.scheduler == SCHEDULER_YUNIKORN);
    struct batch_job *job = b->jobs.count || is_group
                                ? jobs_find(b, is_group ? JOB_FROM_POD_GROUP : JOB_FROM_OWNER, kind,
                                            key, is_group && exists)
                                : NULL;
    if (job && is_group && !exists)
        job->job->progress = (struct job_progress){0};
    if (job)
        jobs_define(b, job);
}

static void add_capacity(struct batch_state *b, const struct kube_node *node,
                         struct amount_list *capacity)
{
    if (b->config.load)
        usage_add_capacity(b, node, capacity);
}

static void collect(struct batch_state *b)
{
    VEC(struct batch_job *) ended = {0};
    EACH_BATCH_JOB (job, b) {
        if (job_is_empty(job->job) && !job->finished && !batch_job_pod_group(b, job)) {
            must_push(&ended, job);
        } else {
            mark_batch_job(job);
            mark_representative_pod(&job->representative);
        }
    }
    EACH_IN (i, &ended)
        jobs_drop(b, ended.at[i]);
    vec_free(&ended);
    batch_state_drop_unused_queues(b);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&b->caps, &cursor));)
        queue_mark_atoms(slot->pointer);
    for (size_t cursor = 0; (slot = map_next(&b->queue_refusals, &cursor));) {
        atom_mark(map_key_pointer(slot));
        atom_mark(slot->constant);
    }
    mark_batch_config(&b->config);
    share_history_mark(&b->kube->queue_tree);
    atom_mark_all(b->stale_jobs.at, b->stale_jobs.count);
    atom_mark_all(b->jobs_awaiting_owner.at, b->jobs_awaiting_owner.count);
    atom_mark(b->scheduler_names);
    atom_mark(b->network);
    atom_mark(b->shared_hyper_node);
}

static void free_state(struct batch_state *b)
{
    struct queue *cap;
    b->kube->queue_tree.on_job_change = NULL;
    queue_tree_refresh(&b->kube->queue_tree);
    for (size_t cursor = 0; (cap = map_next_pointer(&b->caps, &cursor));)
        queue_free(&b->kube->queue_tree, cap);
    EACH_BATCH_JOB (job, b)
        free(job);
    if (b->dialect_state)
        b->config.dialect->release(b);
    map_free(&b->jobs);
    map_free(&b->queues);
    map_free(&b->caps);
    map_free(&b->queue_refusals);
    map_free(&b->applications);
    vec_free(&b->yunikorn_holds);
    vec_free(&b->found_caps);
    vec_free(&b->changed_jobs);
    vec_free(&b->stale_jobs);
    vec_free(&b->jobs_awaiting_owner);
    free(b);
}

struct batch_state *batch_state_create(struct kube *kube)
{
    struct batch_state *b = must_new(struct batch_state);
    static const struct batch_hooks hooks = {on_dump_loaded, assign_job,   count_finished,
                                             object_changed, add_capacity, collect,
                                             free_state};
    b->kube = kube;
    kube->batch = b;
    kube->batch_hooks = &hooks;
    must_succeed(batch_state_configure(b, (struct config_request){.reserve_after = UNSET}, NULL));
    return b;
}

stow_status batch_state_configure(struct batch_state *b, struct config_request request,
                                  stow_error *err)
{
    struct kube *kube = b->kube;
    struct batch_config config;
    TRY(batch_config_load(kube, request, &config, err));
    b->config = config;
    kube->loads->node_label = config.metrics ? config.metrics->node_label : kube->loads->node_label;
    kube->controllers.leader_worker_sets_are_gangs =
        config.scheduler == SCHEDULER_VOLCANO && !config.scheduler_name;
    /* Otherwise a pod of another queue, such as a victim's replacement, could take the freed room
     * by a priority that does not count between queues. */
    kube->cluster->min_nomination_priority =
        config.policy.reclaims || config.policy.preemption == PREEMPT_IN_QUEUE
            ? HIGHEST_USER_PRIORITY
            : INT64_MIN;
    if (config.scheduler == SCHEDULER_KAI)
        b->config_doubts[SCHEDULER_VOLCANO] = b->config_doubts[SCHEDULER_YUNIKORN] = atom_text(
            kube->atoms, "the cluster also runs KAI, and stowplan can predict only one batch "
                         "scheduler at a time; give the configuration with --config");
    predict_install(b);
    queue_tree_set_policy(&kube->queue_tree, b->config.policy);
    define_queues_and_jobs(b);
    return STOW_OK;
}

void batch_state_reset(struct batch_state *b)
{
    struct kube *kube = b->kube;
    if (b->config.load)
        usage_note_gaps(b);
    batch_state_refresh(b);
    EACH_KIND_WITH (kind, KIND_IS_POD_GROUP)
        EACH_OBJECT (struct object, group, &kube->store, kind)
            jobs_find(b, JOB_FROM_POD_GROUP, kind, group->key, true);
    pending_clear_all(&kube->queue_tree);
    EACH_BATCH_JOB (job, b)
        jobs_reset(b, job);
}

static void note_job_changed(void *context, struct job *tree_job)
{
    struct batch_job *job = batch_job_of(tree_job);
    if (job && !job->has_changed)
        must_push(&((struct batch_state *)context)->changed_jobs, job);
    if (job)
        job->has_changed = true;
}

void batch_state_reset_changed(struct batch_state *b)
{
    struct queue_tree *tree = &b->kube->queue_tree;
    if (!tree->on_job_change) {
        tree->on_job_change = note_job_changed;
        tree->context = b;
        batch_state_reset(b);
    }
    pending_clear_job(&tree->default_job);
    if (!tree->job_count)
        return;
    queue_tree_refresh(tree);
    EACH_IN (i, &b->changed_jobs) {
        pending_clear_job(b->changed_jobs.at[i]->job);
        jobs_reset(b, b->changed_jobs.at[i]);
    }
    queue_tree_refresh(tree);
    while (b->changed_jobs.count)
        b->changed_jobs.at[--b->changed_jobs.count]->has_changed = false;
}
