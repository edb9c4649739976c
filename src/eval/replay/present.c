/* Implements present.h. */
#include "eval/replay/present.h"

#include "base/util/timestamp.h"
#include "kube/objects/pod_lifetime.h"
#include "sched/engine/choose.h"
#include "sched/queue/pending.h"

static void set_times(struct trace *trace, struct trace_job *job)
{
    struct pod pod = *job->pod;
    pod.node = job->dumped.node;
    pod.started = job->dumped.started;
    struct pod_lifetime life = pod_lifetime(trace->kube, &pod, (struct job_deadline){0});
    int64_t ends_at = life.job_seconds == NEVER ? NEVER : trace->present + life.job_seconds;
    ends_at = life.ends_at < ends_at ? life.ends_at : ends_at;
    job->run_seconds = life.run_seconds;
    if (ends_at < job->dumped.ends_at)
        job->dumped.ends_at = ends_at;
}

void present_prepare(struct trace *trace)
{
    struct kube *kube = trace->kube;
    size_t kept = 0;
    trace->present =
        kube->input.taken_at > trace->dumped_at ? kube->input.taken_at : trace->dumped_at;
    EACH_OF (struct trace_job, job, trace->jobs.at, trace->jobs.count) {
        if (job->dumped.has_finished ||
            (job->dumped.node && !store_get(&kube->store, KIND_NODE, job->dumped.node))) {
            free(job->pod);
            continue;
        }
        set_times(trace, job);
        trace->jobs.at[kept++] = *job;
    }
    trace->jobs.count = kept;
    ASSUME(kube,
           "the replay starts from the dump's placement at %.19sZ, and every pod runs to its "
           "deadline; --history replays the pods from their creation",
           time_format(trace->present * 1000000).text);
}

bool present_bind(struct trace *trace, struct active_job *active)
{
    struct kube *kube = trace->kube;
    const struct trace_job *job = active->job;
    if (!trace->present || !job->dumped.node)
        return false;
    task_id task = active->pods[0].pod.engine.task;
    node_id node = node_find(kube->cluster, job->dumped.node);
    struct task_class *class;
    must_succeed(task_class_of(kube->cluster, task, &class));
    pending_remove(&kube->queue_tree, task);
    /* A pod that would not be placed there today gets no devices or volumes, but stays. */
    stow_status status = class->has_grants && task_class_fits(kube->cluster, class, node)
                             ? task_assign(kube->cluster, task, node)
                             : task_bind(kube->cluster, task, node, NULL);
    must_have_memory(status != STOW_ENOMEM);
    active->waiting_since = kube->cluster->now;
    if (job->dumped.started != INT64_MAX && job->dumped.started > job->submit)
        active->waited = job->dumped.started - job->submit;
    return status == STOW_OK;
}

int64_t present_end_of(const struct trace *trace, const struct active_job *active, int64_t now)
{
    const struct trace_job *job = active->job;
    int64_t end = job->run_seconds == NEVER ? NEVER : now + job->run_seconds;
    /* After an eviction, a running pod has its own deadline anew. */
    bool is_restart = active->has_started && job->dumped.node && end != NEVER;
    if (trace->present && !is_restart && job->dumped.ends_at < end)
        end = job->dumped.ends_at;
    return end > now ? end : now;
}
