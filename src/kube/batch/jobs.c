/* Decides which job each pod is in, and defines each job's minimums, priority and queue. */
#include "base/util/timestamp.h"
#include "kube/batch/dialect.h"
#include "kube/batch/predict.h"
#include "kube/batch/volcano_topology.h"
#include "kube/batch/yunikorn.h"
#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/pod_group_name.h"
#include "kube/translate/build.h"

enum {
    HOLD_SECONDS = 15 * 60, /* how long minResources is held with no progress */
    OWNER_WAIT_SECONDS = 2,
    UNKNOWN_SIZE = INT32_MAX, /* for a missing PodGroup, whose gang can only be evicted whole */
};

/* Identifies a job. YuniKorn pods that name no application form one job for each queue and user. */
struct job_id {
    const char *key, *queue, *user;
    int64_t origin, kind;
};
ATOM_LAYOUT(struct job_id, LINKS(key, queue, user), NUMBERS(origin, kind));

static struct batch_job *find_by_id(struct batch_state *b, struct job_id wanted, bool creates)
{
    const void *id = ATOM_OF(b->kube->atoms, struct job_id, &wanted);
    struct batch_job *job = map_get(&b->jobs, id);
    if (job || !creates)
        return job;
    struct queue_tree *tree = &b->kube->queue_tree;
    job = must_new(struct batch_job);
    *job = (struct batch_job){id, wanted.key, .origin = (enum job_origin)wanted.origin,
                              .kind = (enum kind)wanted.kind};
    job->job = must(job_create(tree, wanted.key, (struct job_def){&tree->root}));
    job->job->context = job;
    must_have_memory(map_put(&b->jobs, id, job));
    if (job->origin == JOB_FROM_POD_GROUP)
        jobs_define(b, job);
    return job;
}

struct batch_job *jobs_find(struct batch_state *b, enum job_origin origin, enum kind kind,
                            const char *key, bool creates)
{
    return find_by_id(b, (struct job_id){key, .origin = origin, .kind = kind}, creates);
}

void jobs_drop(struct batch_state *b, struct batch_job *job)
{
    job_free(job->job);
    map_remove(&b->jobs, MAP_KEY(job->id));
    free(job);
}

const char *batch_job_describe(struct batch_state *b, const struct batch_job *job)
{
    const char *what = job->origin == JOB_FROM_POD_GROUP || job->kind == KIND_KAI_GROUP ? "PodGroup"
                       : job->origin == JOB_FROM_APPLICATION ? "application"
                       : job->kind == KIND_POD               ? "pod"
                                                             : "the job of";
    return atom_format(b->kube->atoms, "%s %s", what, job->key);
}

/* Only the live scheduler has names. */
static bool is_live(const struct batch_state *b)
{
    return b->scheduler_names != NULL;
}

/* Returns whether the batch configuration applies to the pod. In the live scheduler, it applies to
 * our scheduler names. Offline, a configuration that is not tied to a schedulerName applies to all
 * pods but kube-scheduler's. */
static bool is_ours(const struct batch_state *b, const struct pod *pod)
{
    const char *scheduler = pod->spec->scheduler;
    if (is_live(b))
        return list_has(b->scheduler_names, scheduler);
    /* YuniKorn's admission controller would take this pod, whatever schedulerName it has now. */
    if (b->config.scheduler == SCHEDULER_YUNIKORN && (pod->origin.source || pod->object.proposed) &&
        yunikorn_queue_of(pod->labels, pod->object.annotations))
        return true;
    if (b->config.scheduler_name)
        return scheduler == b->config.scheduler_name;
    return !pod->is_mirror && !text_is(scheduler, "default-scheduler");
}

static label_list owner_annotations(const struct batch_state *b, const struct pod *pod)
{
    const struct object *owner =
        pod->origin.source ? pod->origin.source
                           : store_get(&b->kube->store, pod->object.owner_kind, pod->object.owner);
    return owner ? owner->annotations : NULL;
}

/* Returns whether Volcano would create a PodGroup for a pod that names none. */
static bool implies_a_job(const struct batch_state *b, const struct pod *pod)
{
    if (b->config.scheduler == SCHEDULER_VOLCANO && is_ours(b, pod))
        return true;
    if (b->config.scheduler_name)
        return false;
    if (!is_live(b) && text_is(pod->spec->scheduler, "volcano") &&
        store_get(&b->kube->store, KIND_QUEUE, atom_text(b->kube->atoms, "default")))
        return true;
    label_list both[] = {pod->object.annotations,
                         pod->object.owner ? owner_annotations(b, pod) : NULL};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (kube_label(both[i], VOLCANO_QUEUE) || kube_label(both[i], VOLCANO_MIN_MEMBER))
            return !is_live(b) || is_ours(b, pod);
    return false;
}

struct batch_job *batch_job_of_pod_group(struct batch_state *b, const struct pod *pod)
{
    enum kind kind;
    const char *key = pod_group_key_of(b->kube, pod, &kind);
    return key ? jobs_find(b, JOB_FROM_POD_GROUP, kind, key, true) : NULL;
}

/* Returns the id of the pod's application. In a prediction, pods with the same id are one
 * application whatever their namespaces, queues and users, as in YuniKorn. */
static struct job_id application_id(struct batch_state *b, const struct pod *pod)
{
    struct job_id id = {yunikorn_application(b->kube, pod), .origin = JOB_FROM_APPLICATION};
    if (text_ends(id.key, "-autogen") && (!b->config.predicts || b->config.has_unique_ids)) {
        id.queue = yunikorn_queue_of(pod->labels, pod->object.annotations);
        id.user = kube_label(pod->object.annotations, YUNIKORN_USER);
    } else if (b->config.predicts) {
        struct map_slot *first =
            must_slot(&b->applications, atom_text(b->kube->atoms, strchr(id.key, '/') + 1));
        id.key = first->constant = first->constant ? first->constant : id.key;
    }
    return id;
}

/* Returns whether a PodGroup of this kind applies to the pod. If the pod's scheduler is known, only
 * that scheduler's kind of PodGroup does. */
static bool uses_pod_group(const struct batch_state *b, const struct pod *pod, enum kind kind)
{
    if (!b->config.scheduler_name)
        return true;
    return is_for_kube_scheduler(kind)
               ? !is_ours(b, pod)
               : is_ours(b, pod) && b->config.scheduler == SCHEDULER_VOLCANO;
}

static struct batch_job *job_of(struct batch_state *b, const struct pod *pod)
{
    const struct object *object = &pod->object;
    struct batch_job *group = batch_job_of_pod_group(b, pod);
    if (group && uses_pod_group(b, pod, group->kind))
        return group;
    if (b->config.scheduler == SCHEDULER_YUNIKORN)
        return is_ours(b, pod) ? find_by_id(b, application_id(b, pod), true) : NULL;
    if (!implies_a_job(b, pod))
        return NULL;
    bool has_owner = object->owner && !pod->is_mirror;
    return jobs_find(b, JOB_FROM_OWNER, has_owner ? object->owner_kind : KIND_POD,
                     has_owner ? object->owner : object->key, true);
}

static bool should_represent(const struct batch_job *job, const struct pod *pod)
{
    const struct representative_pod *old = &job->representative;
    if (!old->key || (job_is_empty(job->job) && !job->finished))
        return true;
    if (old->key == pod->object.key)
        return old->labels != pod->labels || old->annotations != pod->object.annotations;
    bool had_groups = kube_label(old->annotations, YUNIKORN_TASK_GROUPS);
    bool has_groups = kube_label(pod->object.annotations, YUNIKORN_TASK_GROUPS);
    return had_groups != has_groups ? has_groups
                                    : pod->object.created && pod->object.created < old->created;
}

static LIST(struct multi_template_part) parts_of_source(const struct pod *pod)
{
    return pod->origin.source && kind_is_multi_template(pod->origin.source->kind)
               ? ((const struct multi_template_job *)pod->origin.source)->parts
               : NULL;
}

void jobs_note_member(struct batch_state *b, struct batch_job *job, const struct pod *pod)
{
    struct job *tree_job = job->job;
    if (should_represent(job, pod)) {
        if (job->origin != JOB_FROM_POD_GROUP && job_is_empty(tree_job) && !job->finished)
            tree_job->progress = (struct job_progress){0};
        job->representative = (struct representative_pod){
            pod->object.namespace,    pod->object.key,           pod->labels,
            pod->object.annotations,  owner_annotations(b, pod), pod->spec,
            parts_of_source(pod),     pod->object.created,       pod->spec->priority,
            pod->spec->never_preempts};
        jobs_define(b, job);
        if (!is_live(b))
            jobs_reset(b, job);
    }
    /* The pod was placed before we started, and the gang's placeholders have timed out since. */
    if (tree_job->def.has_placeholders && pod->node && !pod->live.is_assumed &&
        pod->object.created &&
        pod->object.created + tree_job->def.hold_timeout <= b->kube->cluster->now)
        tree_job->progress.is_formed = true;
}

struct role *jobs_role_of(struct batch_state *b, const struct pod *pod)
{
    if (b->config.dialect->jobs && is_ours(b, pod) && !pod->spec->node_name)
        return b->config.dialect->jobs->role_of(b, pod);
    struct batch_job *job = job_of(b, pod);
    if (!job)
        return NULL;
    jobs_note_member(b, job, pod);
    const char *role =
        kube_label(pod->object.annotations,
                   job->origin == JOB_FROM_APPLICATION ? YUNIKORN_TASK_GROUP : VOLCANO_ROLE);
    if (!role && job->origin == JOB_FROM_POD_GROUP)
        role = kube_label(pod->labels, VOLCANO_ROLE);
    return must(job_role(job->job, role));
}

static void define_priority(struct batch_state *b, struct batch_job *job, const char *name,
                            struct job_def *def)
{
    const struct priority_class *class = store_get(&b->kube->store, KIND_PRIORITY_CLASS, name);
    job->has_priority = class;
    def->priority = class ? class->value : def->priority;
    const struct pod_spec *representative = job->representative.spec;
    bool is_shown =
        representative && representative->has_priority && representative->priority_class == name;
    if (!class && !is_shown && !store_was_listed(&b->kube->store, KIND_PRIORITY_CLASS))
        job->unlisted_priority_class = name;
}

/* Sets the roles' minimums. As in Volcano, they apply only if their sum is at most minMember. */
static void define_roles(struct batch_job *job, const struct pod_group *group)
{
    int64_t all = 0;
    EACH (i, group->roles)
        all += group->roles[i]->members;
    for (size_t i = 0; all <= group->min_members && i < list_count(group->roles); i++) {
        struct role *role = must(job_role(job->job, group->roles[i]->role));
        role->min_members = (uint32_t)group->roles[i]->members;
    }
}

static void note_status(struct batch_state *b, struct batch_job *job, const struct pod_group *group)
{
    struct job_progress *progress = &job->job->progress;
    if (!progress->is_admitted && group->phase && !text_is(group->phase, "Pending") &&
        job->kind == KIND_VOLCANO_GROUP) {
        progress->is_admitted = true;
        progress->last_progress_at = b->kube->cluster->now;
    }
    progress->has_had_minimum |= text_is_one_of(group->phase, "Completed Finished Failed");
}

/* Returns `sum` plus the requests of `count` pods with this spec. */
static const struct amount *add_requests(struct kube *kube, const struct amount *sum,
                                         const struct pod_spec *spec, int64_t count)
{
    const struct amount *one =
        translate_bounds(kube, pod_spec_total(kube->atoms, spec, false, NULL));
    struct amount_list all = {0};
    EACH_AMOUNT (i, sum)
        if (!amounts_value(one, sum[i].resource))
            must_push(&all, sum[i]);
    EACH_AMOUNT (i, one) {
        wide value = amounts_value(sum, one[i].resource) + (wide)one[i].value * count;
        if (one[i].value && value)
            must_push(&all, (struct amount){one[i].resource, (int64_t)wide_min(value, INT64_MAX)});
    }
    sum = amounts_make(kube->atoms, all.at, all.count);
    vec_free(&all);
    return sum;
}

/* Returns the minResources that a Volcano Job's controller gives its PodGroup, as in
 * calcPGMinResources(). Each part's own minimum counts if their sum is at most `members`. The rest
 * of `members` is filled with the first pods, in the order of the parts. */
static const struct amount *
minimum_of_parts(struct kube *kube, LIST(struct multi_template_part) parts, int64_t members)
{
    const struct amount *sum = NULL;
    int64_t own = 0;
    EACH (i, parts)
        own += parts[i]->min_members;
    int64_t left = own <= members ? members - own : members;
    EACH (i, parts) {
        int64_t minimum = own <= members ? parts[i]->min_members : 0;
        int64_t more = (int64_t)wide_min(left, wide_max(parts[i]->replicas - minimum, 0));
        sum = add_requests(kube, sum, parts[i]->spec, minimum + more);
        left -= more;
    }
    return sum;
}

/* Defines a job from its PodGroup. Returns the name of its queue. */
static const char *define_by_group(struct batch_state *b, struct batch_job *job,
                                   struct job_def *def)
{
    struct kube *kube = b->kube;
    const struct pod_group *group = batch_job_pod_group(b, job);
    if (!group || group->object.is_unreadable) {
        def->min_members = UNKNOWN_SIZE;
        job->refusal = atom_text(kube->atoms, group ? "it cannot be read" : "it does not exist");
        job->is_unsure_either_way = !group && !store_was_listed(&kube->store, job->kind);
        if (job->is_unsure_either_way)
            job->unmodelled = atom_format(kube->atoms, "its PodGroup is not in the dump; %s",
                                          kube_how_to_add(kube, job->kind));
        return NULL;
    }
    def->created = group->object.created;
    def->minimum = translate_bounds(kube, group->min_resources);
    if (!def->minimum && def->emulation && def->emulation->counts_inqueue_minimums)
        def->minimum = minimum_of_parts(kube, job->representative.parts, group->min_members);
    def->hold_timeout = HOLD_SECONDS;
    def->is_evicted_whole = group->is_evicted_whole;
    if (group->unmodelled)
        job->unmodelled = atom_format(kube->atoms, "its PodGroup %s", group->unmodelled);
    if (b->config.has_gangs || job->kind == KIND_NATIVE_GROUP) {
        def->min_members = (uint32_t)group->min_members;
        define_roles(job, group);
    }
    define_priority(b, job, group->priority_class, def);
    note_status(b, job, group);
    return group->queue;
}

/* Returns whether to wait for the job's owner. Watches of different kinds are not ordered, so a new
 * pod may be seen before its owner. */
static bool awaits_owner(const struct batch_state *b, const struct batch_job *job)
{
    bool is_watched = false;
    EACH_WATCHED_KIND (kind)
        is_watched |= *kind == job->kind && kind_is_workload(*kind);
    return is_live(b) && is_watched && !store_get(&b->kube->store, job->kind, job->key) &&
           job->representative.created + OWNER_WAIT_SECONDS > b->kube->cluster->now;
}

/* Defines a job from the annotations of its pod and its owner. Returns the name of its queue. */
static const char *define_by_owner(struct batch_state *b, struct batch_job *job,
                                   struct job_def *def)
{
    struct representative_pod *representative = &job->representative;
    const struct object *owner = store_get(&b->kube->store, job->kind, job->key);
    if (owner && is_live(b))
        representative->owner_annotations = owner->annotations;
    const char *queue = kube_label(representative->annotations, VOLCANO_QUEUE);
    const char *minimum = kube_label(representative->owner_annotations, VOLCANO_MIN_MEMBER);
    minimum = minimum ? minimum : kube_label(representative->annotations, VOLCANO_MIN_MEMBER);
    size_t digits = minimum ? strspn(minimum, "0123456789") : 0;
    if (minimum && (minimum[digits] || digits > 9))
        job->refusal =
            atom_format(b->kube->atoms, VOLCANO_MIN_MEMBER " \"%.80s\" is not a number", minimum);
    else if (minimum && b->config.has_gangs)
        def->min_members = (uint32_t)strtoul(minimum, NULL, 10);
    if (def->emulation) { /* as Volcano's controller makes a PodGroup, in buildPodGroupFromPod() */
        def->min_members = def->min_members ? def->min_members : 1;
        def->minimum = add_requests(b->kube, NULL, representative->spec, def->min_members);
    }
    if (awaits_owner(b, job)) {
        job->refusal = atom_text(b->kube->atoms, "its controller has not been seen yet");
        if (!job->awaits_owner)
            must_push(&b->jobs_awaiting_owner, job->id);
        job->awaits_owner = true;
    }
    return queue ? queue : kube_label(representative->owner_annotations, VOLCANO_QUEUE);
}

static int64_t deadline_of(const struct batch_state *b, const struct batch_job *job,
                           int64_t created)
{
    const struct pod_group *group = batch_job_pod_group(b, job);
    const char *own = kube_label(
        group ? group->object.annotations : job->representative.annotations, VOLCANO_SLA);
    double seconds;
    if (!own || !duration_parse(own, &seconds))
        seconds = (double)b->config.sla_seconds;
    return b->config.has_sla && seconds > 0 && created ? created + (int64_t)(seconds + 0.999) : 0;
}

static void define_by_origin(struct batch_state *b, struct batch_job *job, struct job_def *def)
{
    const char *queue = NULL;
    if (job->origin == JOB_FROM_APPLICATION)
        yunikorn_define_gang(b, job, def);
    else
        queue =
            (job->origin == JOB_FROM_POD_GROUP ? define_by_group : define_by_owner)(b, job, def);
    if (b->config.dialect->jobs || (b->config.scheduler_name && is_for_kube_scheduler(job->kind)))
        def->uses_kube_scheduler = true;
    else if (b->config.scheduler == SCHEDULER_YUNIKORN)
        yunikorn_define_job(b, job, def);
    else if (!is_for_kube_scheduler(job->kind) || b->config.scheduler == SCHEDULER_VOLCANO)
        volcano_define_job(b, job, queue, def);
    if (!is_for_kube_scheduler(job->kind))
        volcano_define_topology(b, job, def);
}

void jobs_define(struct batch_state *b, struct batch_job *job)
{
    struct job *tree_job = job->job;
    const struct batch_job before = *job;
    struct job_def def = {&b->kube->queue_tree.root, .priority = job->representative.priority,
                          .created = job->representative.created,
                          .emulation = predict_emulation_of(b, job)};
    job->refusal = job->unmodelled = job->assumed = NULL;
    job->unlisted_queue = job->unlisted_priority_class = NULL;
    job->has_priority = job->is_unsure_either_way = false;
    EACH_IN (i, &tree_job->roles) {
        tree_job->roles.at[i]->min_members = 0;
        tree_job->roles.at[i]->placeholder = NULL;
    }
    if (job->origin == JOB_FROM_DIALECT)
        b->config.dialect->jobs->define(b, job, &def);
    else
        define_by_origin(b, job, &def);
    def.deadline = deadline_of(b, job, def.created);
    def.is_rejected = job->refusal || (job->unmodelled && is_live(b));
    if (is_live(b) && !job->is_stale &&
        (job->has_priority != before.has_priority || job->unmodelled != before.unmodelled ||
         (job->has_priority && def.priority != tree_job->def.priority))) {
        job->is_stale = true;
        must_push(&b->stale_jobs, job->id);
    }
    must_succeed(job_define(tree_job, def));
}

void jobs_reset(struct batch_state *b, struct batch_job *job)
{
    struct job *tree_job = job->job;
    const struct pod_group *group = batch_job_pod_group(b, job);
    bool has_run_long =
        tree_job->def.has_placeholders && tree_job->staying && job->representative.created &&
        job->representative.created + tree_job->def.hold_timeout <= b->kube->cluster->now;
    /* A dump does not say when part of a gang first fit, so we take its creation time. */
    tree_job->progress = (struct job_progress){.is_admitted = tree_job->staying > 0,
                                               .has_had_minimum = tree_job->finished > 0,
                                               .is_formed = has_run_long,
                                               .last_progress_at = b->kube->cluster->now,
                                               .partly_fit_at = job->representative.created};
    if (group)
        note_status(b, job, group);
    job_wake(tree_job);
}
