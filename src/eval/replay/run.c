/* Implements what fills and runs in simulated time share: translating jobs, placing their tasks,
 * and tracking fragmentation. */
#include "eval/replay/run.h"

#include "kube/batch/pack.h"
#include "kube/translate/build.h"
#include "sched/engine/choose.h"
#include "sched/engine/forecast.h"
#include "sched/engine/transaction.h"

void replay_result_free(struct replay_result *result)
{
    vec_free(&result->allocated);
    vec_free(&result->fragmented);
    vec_free(&result->multi_gpu_placed);
    vec_free(&result->at_full);
    vec_free(&result->busy);
    vec_free(&result->queues);
    vec_free(&result->starts);
}

struct pod trace_job_pod(struct trace *trace, const struct trace_job *job)
{
    struct kube *kube = trace->kube;
    const char *user = job->user ? job->user : atom_text(kube->atoms, "default");
    struct pod pod =
        job->pod ? *job->pod : (struct pod){{job->name, user, .kind = KIND_POD}, job->spec};
    if (!job->pod)
        pod.labels = list_of_one(kube->atoms, label_make(kube->atoms, kube->names.namespace, user));
    pod.object.created = job->submit;
    pod.started = INT64_MAX;
    pod.engine.task = NO_TASK;
    return pod;
}

static stow_status translate_jobs(struct replay_run *run)
{
    struct trace *trace = run->trace;
    struct kube *kube = trace->kube;
    run->defs = must_array(trace->jobs.count, struct task_def);
    EACH_IN (i, &trace->jobs) {
        struct pod pod = trace_job_pod(trace, &trace->jobs.at[i]);
        const char *doubt;
        TRY(translate_pod(kube, &pod, (struct translation_overrides){0}, &pod.engine.translation,
                          run->err));
        run->defs[i] = kube_task_def(kube, &pod);
        if (pod_doubt(kube, &pod, &doubt) >= YES_IS_UNSURE)
            ASSUME(kube, "some pods are placed without a constraint that is not modelled: %s",
                   doubt);
    }
    return STOW_OK;
}

stow_status replay_run_begin(struct replay_run *run)
{
    const struct trace *trace = run->trace;
    struct cluster *cluster = trace->kube->cluster;
    TRY(translate_jobs(run));
    struct forecast_entry *demands = must_array(trace->jobs.count, struct forecast_entry);
    EACH_IN (i, &trace->jobs)
        demands[i] = (struct forecast_entry){run->defs[i].spec, trace->jobs.at[i].count};
    must_succeed(forecast_set(cluster, demands, trace->jobs.count));
    free(demands);
    typical_workload_make(&run->typical, cluster, pack_devices(trace->kube), &run->arena);
    run->devices = run->typical.devices;
    run->fragmentation =
        must(arena_array(&run->arena, cluster_slot_count(cluster), sizeof *run->fragmentation));
    run->total_fragmentation = 0;
    run->forecast_due_at = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        replay_update_fragmentation(run, node);
    if (policy_learns(run->result->policy))
        must_succeed(forecast_set(cluster, NULL, 0));
    return STOW_OK;
}

void replay_run_end(struct replay_run *run)
{
    free(run->defs);
    run->defs = NULL;
    arena_free(&run->arena);
}

void replay_update_forecast(struct replay_run *run)
{
    if (policy_learns(run->result->policy))
        pack_update_forecast(run->trace->kube->cluster, &run->forecast_due_at);
}

void replay_update_fragmentation(struct replay_run *run, node_id node)
{
    if (!run->devices.device)
        return;
    struct free_resources available;
    if (run->devices.fractions_in)
        must(device_inventories_get(run->devices.fractions_in));
    free_resources_read(&run->devices, node, &available);
    double now = node_fragmentation(&run->typical, node, &available);
    run->total_fragmentation += now - run->fragmentation[node];
    run->fragmentation[node] = now;
}

task_id *replay_add_tasks(struct replay_run *run, size_t job)
{
    uint32_t count = run->trace->jobs.at[job].count;
    task_id *tasks = must_array(count, task_id);
    for (uint32_t i = 0; i < count; i++)
        must_succeed(task_add(run->trace->kube->cluster, &run->defs[job], &tasks[i]));
    return tasks;
}

bool replay_place_tasks(struct replay_run *run, size_t job, const task_id *tasks,
                        const uint64_t *among)
{
    struct cluster *cluster = run->trace->kube->cluster;
    uint32_t count = run->trace->jobs.at[job].count;
    struct transaction all = transaction_begin(cluster);
    node_id node = 0;
    for (uint32_t i = 0; i < count && node != NO_NODE; i++) {
        must_succeed(among ? choose_node_among(cluster, tasks[i], among, &node)
                           : choose_node(cluster, tasks[i], &node));
        if (node != NO_NODE && task_assign(cluster, tasks[i], node) != STOW_OK)
            node = NO_NODE;
    }
    transaction_end(cluster, all, node == NO_NODE ? STOW_ERANGE : STOW_OK);
    return node != NO_NODE;
}

double replay_job_gpu_milli(const struct replay_run *run, size_t job)
{
    return (double)size_of_spec(&run->devices, run->defs[job].spec).milli *
           run->trace->jobs.at[job].count;
}
