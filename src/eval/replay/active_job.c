/* Creates and removes the pods of a job, with the annotations and PodGroup that the batch scheduler
 * expects. */
#include "eval/replay/active_job.h"

#include "base/output/json.h"
#include "eval/replay/racks.h"
#include "kube/batch/batch_state.h"
#include "kube/objects/annotations.h"
#include "sched/queue/pending.h"
#include "sched/queue/placeholder.h"
#include "sched/queue/sjf.h"

static void annotate(struct atoms *atoms, const char *key, const char *value)
{
    if (value)
        list_add(atoms, label_make(atoms, atom_text(atoms, key), value));
}

static const char *user_info(struct atoms *atoms, const char *user)
{
    struct text text = {0};
    json_writer *json = json_begin_line(&text);
    json_text(json, "user", user);
    json_end(json);
    return text_finish(&text, atoms);
}

static bool has_pod_group(const struct trace *trace, const struct trace_job *job)
{
    return job->count > 1 || (trace->racks.levels && !job->pod);
}

/* Gives the pod of a CSV or SWF job the annotations that the configured scheduler reads. A job of
 * several tasks also gets a PodGroup, and so does every job on racks. */
static void add_queue_and_gang(struct trace *trace, const struct trace_job *job, struct pod *pod)
{
    struct kube *kube = trace->kube;
    enum scheduler_type scheduler = kube->batch->config.scheduler;
    bool has_queues = scheduler != SCHEDULER_KUBERNETES ||
                      kube->store.kinds[KIND_QUEUE].by_key.count ||
                      kube->queue_tree.history.half_life;
    if (!has_queues && !has_pod_group(trace, job))
        return;
    const char *name = atom_format(kube->atoms, "%td", job - trace->jobs.at),
               *queue = has_queues ? job->queue : NULL;
    size_t begin = list_begin(kube->atoms);
    pod->object.key = kube_key(kube, pod->object.namespace, name);
    annotate(kube->atoms, scheduler == SCHEDULER_YUNIKORN ? YUNIKORN_QUEUE : VOLCANO_QUEUE, queue);
    annotate(kube->atoms, GROUP_NAME, has_pod_group(trace, job) ? name : NULL);
    if (scheduler == SCHEDULER_YUNIKORN) {
        annotate(kube->atoms, YUNIKORN_APP, name);
        annotate(kube->atoms, YUNIKORN_USER, job->user ? user_info(kube->atoms, job->user) : NULL);
    }
    pod->object.annotations = list_end(kube->atoms, begin);
    if (!has_pod_group(trace, job))
        return;
    struct pod_group *group = must_new(struct pod_group);
    *group = (struct pod_group){{pod->object.key, pod->object.namespace, .created = job->submit,
                                 .kind = KIND_VOLCANO_GROUP},
                                queue,
                                .min_members = job->count};
    store_put(&kube->store, &group->object);
}

stow_status active_job_create(struct trace *trace, const struct trace_job *job,
                              struct policy policy, struct active_job **out, stow_error *err)
{
    struct kube *kube = trace->kube;
    struct active_job *active = *out =
        must(calloc(1, sizeof *active + job->count * sizeof *active->pods));
    struct pod pod = trace_job_pod(trace, job);
    active->job = job;
    active->waiting_since = job->submit;
    if (!job->pod)
        add_queue_and_gang(trace, job, &pod);
    stow_status status = kube_translate_pod(kube, &pod, err);
    for (uint32_t i = 0; i < job->count; i++)
        active->pods[i] = (struct active_pod){pod, active, NO_NODE};
    TRY(status);
    if (trace->racks.levels && !job->pod && pod.batch.role)
        racks_confine(trace, job, policy_rack_choice(policy), pod.batch.role->job);
    struct task_def def = kube_task_def(kube, &pod);
    def.replaceable = true;
    for (uint32_t i = 0; i < job->count; i++) {
        kube_add_task(kube, &active->pods[i].pod, &def);
        must_succeed(pending_add(&kube->queue_tree, active->pods[i].pod.engine.task, false));
    }
    return STOW_OK;
}

void active_job_remove(struct trace *trace, struct active_job *active, bool has_finished)
{
    struct kube *kube = trace->kube;
    struct pod *first = &active->pods[0].pod;
    struct role *role = first->batch.role;
    if (has_finished)
        must_succeed(sjf_note_end(&kube->queue_tree, first->engine.task));
    for (uint32_t i = 0; i < active->job->count; i++)
        kube_remove_pod(kube, &active->pods[i].pod);
    struct batch_job *job = role ? batch_job_of(role->job) : NULL;
    if (has_pod_group(trace, active->job))
        store_remove(&kube->store, KIND_VOLCANO_GROUP, first->object.key);
    if (job && job_is_empty(job->job) && !batch_job_pod_group(kube->batch, job)) {
        jobs_drop(kube->batch, job);
    } else if (job) { /* The gang has one member fewer to wait for. */
        first->finished = has_finished;
        batch_hooks_count_finished(kube, first, 1);
    }
    heap_remove(&active->ending);
    free(active);
}

void active_jobs_clear(struct trace *trace)
{
    struct batch_state *b = trace->kube->batch;
    VEC(struct batch_job *) jobs = {0};
    pending_clear_all(&trace->kube->queue_tree);
    EACH_BATCH_JOB (job, b)
        must_push(&jobs, job);
    EACH_IN (i, &jobs) {
        must_succeed(placeholders_remove(jobs.at[i]->job));
        jobs_drop(b, jobs.at[i]);
    }
    vec_free(&jobs);
    batch_state_drop_unused_queues(b);
}

struct active_pod *active_pod_of(const struct trace *trace, task_id task)
{
    return task_at(trace->kube->cluster, task)->group
               ? (struct active_pod *)kube_pod_of_task(trace->kube, task)
               : NULL;
}
