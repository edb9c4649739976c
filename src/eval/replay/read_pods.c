/* Reads a trace from Kubernetes objects: a dump, or a recorded watch. Each pod is a job, which
 * arrives when the pod was created and runs for as long as the pod did. Every other object exists
 * for the whole replay. */
#include "eval/replay/trace.h"
#include "kube/batch/batch_state.h"
#include "kube/batch/yunikorn.h"
#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"
#include "kube/objects/load.h"

struct history {
    struct trace *trace;
    bool takes_pods;
    struct map job_by_pod; /* a pod's key and creation time -> its job's index, plus one */
    int64_t latest;        /* the latest time that the input has shown so far */
    size_t without_creation_time;
    bool has_running_pod, has_changes; /* a watch shows changes, and a dump does not */
};

struct pod_identity {
    const char *key;
    int64_t created;
};
ATOM_LAYOUT(struct pod_identity, LINKS(key), NUMBERS(created));

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Returns when the pod ended, or NEVER if this version of it does not show that. A pod that is
 * being deleted ends at its deletionTimestamp. */
static int64_t end_of(struct history *h, struct reader *r, const struct doc *doc,
                      const struct pod *pod, bool deleted)
{
    const struct doc *status = field_map(r, doc, "status");
    int64_t finished = 0,
            deletion = field_time(r, field_map(r, doc, "metadata"), "deletionTimestamp", 0);
    EACH_ITEM (container, r, status, "containerStatuses")
        finished = later(finished,
                         field_time(r, field_map(r, field_map(r, container, "state"), "terminated"),
                                    "finishedAt", 0));
    int64_t changed = later(pod->object.created, pod->started == INT64_MAX ? 0 : pod->started);
    EACH_ITEM (condition, r, status, "conditions")
        changed = later(changed, field_time(r, condition, "lastTransitionTime", 0));
    h->latest = later(h->latest, later(changed, finished));
    if (pod->finished)
        return finished ? finished : changed;
    return deletion ? deletion : deleted ? h->latest : NEVER;
}

/* Resets a pod to its state before scheduling. A static pod stays tied to its node. */
static void reset_pod(struct kube *kube, struct pod *pod)
{
    struct pod_spec spec = *pod->spec;
    spec.node_name = pod->is_mirror ? pod->node : NULL;
    spec.scheduler = text_is(spec.scheduler, "default-scheduler") ? NULL : spec.scheduler;
    size_t begin = list_begin(kube->atoms);
    EACH (i, pod->labels)
        if (pod->labels[i]->key != kube->names.terminating)
            list_add(kube->atoms, pod->labels[i]);
    label_list labels = list_end(kube->atoms, begin);
    *pod = (struct pod){pod->object, pod_spec_make(kube->atoms, &spec), labels,
                        .is_mirror = pod->is_mirror};
    pod->object.terminating = false;
}

static void on_pod(void *context, struct reader *r, const struct doc *doc, struct pod *pod,
                   bool deleted)
{
    struct history *h = context;
    struct trace *trace = h->trace;
    int64_t created = pod->object.created, end = end_of(h, r, doc, pod, deleted);
    int64_t start = pod->started != INT64_MAX ? pod->started : later(pod->bound_at, created);
    struct map_slot *slot =
        must_slot(&h->job_by_pod, ATOM(r->atoms, struct pod_identity, pod->object.key, created));
    struct trace_job *known = slot->number ? &trace->jobs.at[slot->number - 1] : NULL;
    if (!h->takes_pods || (known && pod->object.version < known->pod->object.version)) {
        free(pod);
        return;
    }
    bool never_ran = !pod->node && (end != NEVER || pod->spec->gates);
    const struct pod seen = *pod;
    h->has_running_pod |= pod->node && !pod->finished;
    h->has_changes |= known || deleted;
    reset_pod(trace->kube, pod);
    struct trace_job job = {pod->object.key,
                            pod->object.namespace,
                            .spec = pod->spec,
                            pod,
                            later(created, 0),
                            end == NEVER ? NEVER : later(end - start, 0),
                            1,
                            .never_ran = never_ran};
    job.dumped.node = seen.node;
    job.dumped.started = seen.started;
    job.dumped.ends_at = end;
    job.dumped.has_finished = seen.finished;
    h->without_creation_time += !known && created <= 0;
    if (known) {
        job.run_seconds =
            known->run_seconds < job.run_seconds ? known->run_seconds : job.run_seconds;
        free(known->pod);
        *known = job;
    } else if (trace->jobs.count < MAX_TRACE_TASKS) {
        must_push(&trace->jobs, job);
        slot->number = (int64_t)++trace->tasks;
    } else {
        field_fail(r, doc, "a trace may have up to %d pods", MAX_TRACE_TASKS);
        free(pod);
    }
}

static const char *queue_of(struct kube *kube, const struct pod *pod)
{
    label_list annotations = pod->object.annotations;
    const char *name = kube_label(annotations, GROUP_NAME);
    name = name ? name : kube_label(annotations, VOLCANO_GROUP_NAME);
    const struct pod_group *group = name ? store_get(&kube->store, KIND_VOLCANO_GROUP,
                                                     kube_key(kube, pod->object.namespace, name))
                                         : NULL;
    const char *queue = group ? group->queue : kube_label(annotations, VOLCANO_QUEUE);
    queue = queue ? queue : yunikorn_queue_of(pod->labels, annotations);
    return queue ? queue : pod->object.namespace;
}

static void finish_jobs(struct history *h)
{
    struct trace *trace = h->trace;
    struct kube *kube = trace->kube;
    struct map namespaces = {0};
    int64_t first = NEVER;
    EACH_IN (i, &trace->jobs)
        first = trace->jobs.at[i].submit && trace->jobs.at[i].submit < first
                    ? trace->jobs.at[i].submit
                    : first;
    EACH_IN (i, &trace->jobs) {
        struct trace_job *job = &trace->jobs.at[i];
        job->queue = queue_of(kube, job->pod);
        job->submit = job->submit ? job->submit : first == NEVER ? 1 : first;
        if (!must_slot(&namespaces, job->user)->number++)
            must_push(&kube->index->namespaces, job->user);
    }
    map_free(&namespaces);
    trace->has_times = true;
    trace->dumped_at = h->has_running_pod && !h->has_changes ? later(h->latest, 1) : 0;
    if (h->without_creation_time)
        ASSUME(kube, "pods with no creation time arrive at the start: %zu",
               h->without_creation_time);
}

stow_status read_objects(struct trace *trace, const char *file, const struct text *text,
                         bool takes_pods, stow_error *err)
{
    struct kube *kube = trace->kube;
    struct history h = {trace, takes_pods};
    struct load_options options = {.on_pod = on_pod, .context = &h};
    stow_status status = text ? kube_load_text(kube, file, text->at, text->count, &options, err)
                              : kube_load_path(kube, file, &options, err);
    map_free(&h.job_by_pod);
    TRY(status);
    if (takes_pods)
        finish_jobs(&h);
    EACH_KIND_WITH (kind, KIND_IS_POD_GROUP)
        EACH_OBJECT (struct pod_group, group, &kube->store, kind)
            group->phase = NULL;
    trace->nodes.count = 0;
    EACH_OBJECT (struct object, node, &kube->store, KIND_NODE)
        must_push(&trace->nodes, node->key);
    return STOW_OK;
}
