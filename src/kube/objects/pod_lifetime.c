/* Implements pod_lifetime.h. */
#include "kube/objects/pod_lifetime.h"

#include "kube/objects/kinds.h"
#include "kube/objects/lookups.h"

enum {
    MAX_JOB_BACKOFF_SECONDS = 600 /* MaxJobPodFailureBackOff, in the Job controller */
};

/* A limit of a century is meant as none. */
#define LONGEST_LIMIT (INT64_C(100) * 365 * 86400)

static int64_t sooner(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t with_grace(const struct pod *pod, int64_t seconds)
{
    return seconds && seconds < LONGEST_LIMIT
               ? seconds + DEFAULT_GRACE_SECONDS + pod->spec->extra_grace_seconds
               : NEVER;
}

/* Returns the Job of the pod, or the workload that would create it, or NULL. */
static const struct workload *workload_of(const struct kube *kube, const struct pod *pod)
{
    const struct object *source = pod->origin.source;
    if (source)
        return kind_is_workload(source->kind) ? (const struct workload *)source : NULL;
    return pod->object.owner_kind == KIND_JOB ? pod_controller(kube, pod) : NULL;
}

static bool is_job(const struct workload *workload)
{
    return workload &&
           (workload->object.kind == KIND_JOB || workload->object.kind == KIND_CRON_JOB);
}

/* A Job runs further pods in this one's place: retries, and the completions that are left. */
static int64_t seconds_with_successors(const struct workload *job, int64_t each)
{
    int64_t left = job->completions == INT32_MAX
                       ? 0
                       : (int64_t)job->completions - job->succeeded - job->replicas;
    wide total = (wide)each * (1 + (left > 0 ? left : 0)) +
                 (wide)job->tolerated_failures * (each + MAX_JOB_BACKOFF_SECONDS);
    return total < LONGEST_LIMIT && job_failure_is_final(job) ? (int64_t)total : NEVER;
}

static int64_t run_seconds_of(const struct pod *pod, const struct workload *workload)
{
    int64_t seconds = with_grace(pod, pod->spec->deadline_seconds);
    enum kind owner = pod->object.owner_kind;
    if (seconds == NEVER || pod->is_mirror)
        return NEVER;
    if (is_job(workload))
        return seconds_with_successors(workload, seconds);
    bool ends_for_good = !pod->object.owner || owner == KIND_VOLCANO_JOB ||
                         (workload ? workload->object : pod->object).on_loss == LOSS_FAILS_JOB;
    return ends_for_good ? seconds : NEVER;
}

/* A job has started by the time that it creates a pod. */
static void add_deadline(const struct pod *pod, struct job_deadline deadline,
                         struct pod_lifetime *out)
{
    int64_t seconds = with_grace(pod, deadline.seconds);
    bool exists = !pod->origin.source && !pod->origin.suspended_workload;
    int64_t from = !exists ? 0 : deadline.from ? deadline.from : pod->node ? pod->started : 0;
    if (seconds != NEVER && from && from != INT64_MAX)
        out->ends_at = sooner(out->ends_at, from + seconds);
    else
        out->job_seconds = sooner(out->job_seconds, seconds);
}

struct pod_lifetime pod_lifetime(struct kube *kube, const struct pod *pod, struct job_deadline also)
{
    struct pod_lifetime out = {NEVER, NEVER, NEVER};
    if (pod->node && pod_is_on_unreachable_node(kube, pod))
        return out;
    if (pod->object.terminating) {
        if (!pod_why_stuck_terminating(kube, pod))
            out.ends_at = pod->deleted_at;
        return out;
    }
    const struct workload *workload = workload_of(kube, pod);
    const struct object *link = workload ? &workload->object : &pod->object;
    const struct job_deadline *of_operator =
        link->owner_type && kube->input.owner_deadlines.count && !pod->origin.source
            ? map_get(&kube->input.owner_deadlines,
                      kube_other_key(kube, link->owner_type, link->owner))
            : NULL;
    if (workload && (!is_job(workload) || job_failure_is_final(workload)))
        add_deadline(pod, workload->deadline, &out);
    if (of_operator)
        add_deadline(pod, *of_operator, &out);
    add_deadline(pod, also, &out);
    out.run_seconds = run_seconds_of(pod, workload);
    if (out.run_seconds != NEVER && pod->node && pod->started != INT64_MAX)
        out.ends_at = sooner(out.ends_at, pod->started + out.run_seconds);
    return out;
}
