/* Implements new_jobs.h, and kueue_governs(). */
#include "kube/kueue/new_jobs.h"

#include "kube/kueue/kueue.h"
#include "kube/kueue/queues.h"
#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"
#include "kube/objects/pod_set.h"
#include "kube/translate/hooks.h"

/* Kueue's default configuration leaves these alone. */
static bool is_system_namespace(const char *namespace)
{
    return text_is_one_of(namespace, "kube-system kueue-system");
}

const char *new_jobs_queue_of(struct kube *kube, const struct pod *pod)
{
    if (pod->spec->kueue && pod->spec->kueue->queue)
        return pod->spec->kueue->queue;
    return kube->store.kinds[KIND_KUEUE_LOCAL_QUEUE].by_key.count &&
                   !is_system_namespace(pod->object.namespace) &&
                   store_get(&kube->store, KIND_KUEUE_LOCAL_QUEUE,
                             kube_key(kube, pod->object.namespace, "default"))
               ? atom_text(kube->atoms, "default")
               : NULL;
}

bool kueue_governs(struct kube *kube, const struct pod *pod)
{
    return pod->spec->kueue || new_jobs_queue_of(kube, pod) ||
           kube_label(pod->labels, KUEUE_PREFIX "podset") ||
           kube_label(pod->labels, KUEUE_QUEUE_NAME);
}

/* Which of an object's pods are admitted together. */
enum grouping {
    EACH_POD,
    EACH_REPLICA, /* the groups of a LeaderWorkerSet */
    ALL_PODS,
};

static bool is_managed_custom_kind(struct kube *kube, const char *type)
{
    return text_is_one_of(kind_of_type(kube->atoms, type),
                          "JobSet RayCluster RayJob RayService PyTorchJob TFJob XGBoostJob JAXJob "
                          "PaddleJob MPIJob TrainJob SparkApplication");
}

/* A pod whose template alone names a queue is a job of its own. */
static enum grouping grouping_of(const struct object *object, const struct pod *pod)
{
    const struct kueue_request *request = pod->spec->kueue;
    if (request && request->queue && !request->is_of_owner)
        return EACH_POD;
    if (object->kind == KIND_LEADER_WORKER_SET)
        return EACH_REPLICA;
    return object->is_pod_set || object->kind == KIND_JOB || object->kind == KIND_CRON_JOB ||
                   object->kind == KIND_STATEFUL_SET
               ? ALL_PODS
               : EACH_POD;
}

static bool has_any(const struct pod_list *pods)
{
    EACH_IN (i, pods)
        if (pods->at[i])
            return true;
    return false;
}

/* Returns the part of the change that is not modelled, or NULL. */
static const char *find_unmodelled(struct kube *kube, const struct workload_change *change,
                                   const struct pod *pod, enum grouping grouping)
{
    const struct object *object = change->object;
    const struct kueue_request *request = pod->spec->kueue;
    const struct pod_set *set = pod_set_of(object);
    if (request && request->unmodelled)
        return request->unmodelled;
    if (set ? !is_managed_custom_kind(kube, object->owner_type)
            : object->kind == KIND_VOLCANO_JOB || object->kind == KIND_DAEMON_SET ||
                  object->kind == KIND_REPLICA_SET || object->kind == KIND_REPLICATION_CONTROLLER)
        return "how it treats this kind";
    if (is_system_namespace(object->namespace))
        return "whether it manages this namespace";
    if (hooks_timing(kube, object)->hook)
        return "when a hook runs";
    if (set && set->is_autoscaled)
        return "autoscaling";
    if (has_any(&change->old_pods) || change->surplus.count ||
        (grouping == ALL_PODS && change->kept.count))
        return "an update of pods that exist";
    if (request && request->min_count &&
        (set || grouping != ALL_PODS || object->kind == KIND_STATEFUL_SET ||
         request->min_count < 0 || request->min_count >= (int64_t)change->new_pods.count))
        return "this job-min-parallelism";
    bool is_suspended =
        kind_is_workload(object->kind) && ((const struct workload *)object)->is_paused;
    return is_suspended && (grouping != ALL_PODS || object->kind == KIND_CRON_JOB)
               ? "when it is resumed"
               : NULL;
}

static struct kueue_job *begin_job(struct kueue *kueue, const struct workload_change *change,
                                   const struct pod *pod, enum grouping grouping)
{
    const struct object *object = change->object;
    const struct kueue_request *request = pod->spec->kueue;
    struct kueue_job *job = kueue_add_job(
        kueue, (struct kueue_job){grouping != ALL_PODS ? pod->object.key
                                  : object->is_pod_set ? object->owner
                                                       : object->key,
                                  object->namespace, NULL, new_jobs_queue_of(kueue->kube, pod),
                                  request ? request->priority_class : NULL,
                                  .priority = pod->spec->priority,
                                  .queued_at = INT64_MAX / 2 + (int64_t)kueue->jobs.count,
                                  .replaces_each_pod = grouping == EACH_POD});
    queues_route(kueue, job);
    return job;
}

/* The Jobs of one replicated job are one set, and so are a leader and workers of one template. */
static void add_pod(struct kube *kube, struct kueue_job *job, const struct object *object,
                    struct pod *pod, enum grouping grouping)
{
    const struct kueue_request *request = pod->spec->kueue;
    const struct kueue_topology_request *topology = request ? request->topology : NULL;
    const char *name = kube_label(pod->labels, "jobset.sigs.k8s.io/replicatedjob-name");
    name = name ? name : kube_label(pod->labels, "ray.io/group");
    name = name ? name : object->key;
    const struct pod_spec *template =
        grouping == ALL_PODS ? ((const struct workload *)object)->spec : NULL;
    if (grouping == EACH_REPLICA) {
        LIST(struct multi_template_part) parts = ((const struct multi_template_job *)object)->parts;
        template = parts[job->sets.count ? 1 : 0]->spec;
        if (job->sets.count && (parts[0]->spec != parts[1]->spec || (topology && topology->group)))
            name = atom_text(kube->atoms, "worker");
    }
    if (!job->sets.count || job->sets.at[job->sets.count - 1].name != name)
        must_push(&job->sets, (struct kueue_set){name, .template = template, topology,
                                                 .min_size = request && request->min_count > 0
                                                                 ? request->min_count
                                                                 : 0});
    struct kueue_set *set = &job->sets.at[job->sets.count - 1];
    must_push(&set->pods, pod);
    set->size++;
}

/* A job has the priority of its class, or of the class named "default", or else of its first set
 * that names a PriorityClass. */
static void set_priority(struct kube *kube, struct kueue_job *job)
{
    for (size_t i = job->sets.count; i--;)
        if (job->sets.at[i].pods.at[0]->spec->priority_class)
            job->priority = job->sets.at[i].pods.at[0]->spec->priority;
    const struct priority_class *class =
        store_get(&kube->store, KIND_KUEUE_PRIORITY_CLASS,
                  job->priority_class ? job->priority_class : atom_text(kube->atoms, "default"));
    job->priority = class ? class->value : job->priority;
}

void new_jobs_add(struct kueue *kueue, const struct workload_change_list *changes)
{
    struct kube *kube = kueue->kube;
    struct map dumped = {0};
    EACH_IN (i, &kueue->jobs)
        must_slot(&dumped, kueue->jobs.at[i]->name);
    size_t first = kueue->jobs.count;
    kueue->stops_pods = kube->proposal.is_whole && kube->proposal.dropped.count;
    struct kueue_job *job = NULL;
    const struct object *last = NULL;
    EACH_OF (const struct workload_change, change, changes->at, changes->count) {
        kueue->stops_pods |= change->surplus.count || has_any(&change->old_pods);
        const char *unmodelled = NULL;
        for (size_t i = 0; !change->refusal && i < change->new_pods.count; i++) {
            struct pod *pod = change->new_pods.at[i];
            if (!new_jobs_queue_of(kube, pod))
                continue;
            enum grouping grouping = grouping_of(change->object, pod);
            bool continues =
                grouping == EACH_REPLICA
                    ? last == change->object &&
                          !text_is(
                              kube_label(pod->labels, "leaderworkerset.sigs.k8s.io/worker-index"),
                              "0")
                    : grouping == ALL_PODS && last &&
                          (last == change->object ||
                           have_same_operator_owner(last, change->object));
            job = job && continues ? job : begin_job(kueue, change, pod, grouping);
            last = grouping == EACH_POD ? NULL : change->object;
            add_pod(kube, job, change->object, pod, grouping);
            if (!unmodelled && (!i || grouping == EACH_REPLICA))
                unmodelled = find_unmodelled(kube, change, pod, grouping);
            if (!unmodelled && change->object->kind != KIND_CRON_JOB &&
                map_find(&dumped, MAP_KEY(job->name)))
                unmodelled = "an update of a job that has a Workload";
            if (unmodelled)
                job->fixed_doubt = queues_not_modelled(kube, unmodelled);
        }
    }
    for (size_t i = first; i < kueue->jobs.count; i++)
        set_priority(kube, kueue->jobs.at[i]);
    map_free(&dumped);
}
