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
    vec_free(&result->large_placed);
    vec_free(&result->at_full);
    vec_free(&result->busy);
    vec_free(&result->queues);
}

struct pod run_pod(struct trace *trace, const struct trace_job *job)
{
    struct kube *kube = trace->kube;
    const char *user = job->user ? job->user : atom_text(kube->atoms, "default");
    struct pod pod =
        job->pod ? *job->pod : (struct pod){{job->name, user, .kind = KIND_POD}, job->spec};
    if (!job->pod)
        pod.labels = list_of_one(kube->atoms, label_make(kube->atoms, kube->names.namespace, user));
    pod.object.created = job->submit;
    pod.started = INT64_MAX;
    pod.task = NO_TASK;
    return pod;
}

static stow_status translate_jobs(struct run *run)
{
    struct trace *trace = run->trace;
    struct kube *kube = trace->kube;
    run->defs = must_array(trace->jobs.count, struct task_def);
    EACH_IN (i, &trace->jobs) {
        struct pod pod = run_pod(trace, &trace->jobs.at[i]);
        const char *doubt;
        TRY(translate_pod(kube, &pod, (struct translation_overrides){0}, &pod.translation,
                          run->err));
        run->defs[i] = kube_task_def(kube, &pod);
        if (pod_doubt(kube, &pod, &doubt) >= YES_IS_UNSURE)
            ASSUME(kube, "some pods are placed by their other rules alone: %s", doubt);
    }
    return STOW_OK;
}

stow_status run_begin(struct run *run)
{
    const struct trace *trace = run->trace;
    struct cluster *cluster = trace->kube->cluster;
    TRY(translate_jobs(run));
    struct forecast_entry *demands = must_array(trace->jobs.count, struct forecast_entry);
    EACH_IN (i, &trace->jobs)
        demands[i] = (struct forecast_entry){run->defs[i].spec, trace->jobs.at[i].count};
    must_succeed(forecast_set(cluster, demands, trace->jobs.count));
    free(demands);
    typical_make(&run->typical, cluster, pack_devices(trace->kube), &run->arena);
    run->devices = run->typical.devices;
    run->fragments =
        must(arena_array(&run->arena, cluster_slot_count(cluster), sizeof *run->fragments));
    run->all_fragments = 0;
    run->survey_due_at = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        run_note_node(run, node);
    if (policy_learns(run->result->policy))
        must_succeed(forecast_set(cluster, NULL, 0));
    return STOW_OK;
}

void run_end(struct run *run)
{
    free(run->defs);
    run->defs = NULL;
    arena_free(&run->arena);
}

void run_learn(struct run *run)
{
    if (policy_learns(run->result->policy))
        pack_update_forecast(run->trace->kube->cluster, &run->survey_due_at);
}

void run_note_node(struct run *run, node_id node)
{
    if (!run->devices.device)
        return;
    struct free_resources room;
    free_resources_read(&run->devices, node, &room);
    double now = typical_fragments(&run->typical, node, &room);
    run->all_fragments += now - run->fragments[node];
    run->fragments[node] = now;
}

task_id *run_add_tasks(struct run *run, size_t job)
{
    uint32_t count = run->trace->jobs.at[job].count;
    task_id *tasks = must_array(count, task_id);
    for (uint32_t i = 0; i < count; i++)
        must_succeed(task_add(run->trace->kube->cluster, &run->defs[job], &tasks[i]));
    return tasks;
}

bool run_place(struct run *run, size_t job, const task_id *tasks)
{
    struct cluster *cluster = run->trace->kube->cluster;
    uint32_t count = run->trace->jobs.at[job].count;
    struct transaction all = transaction_begin(cluster);
    node_id node = 0;
    for (uint32_t i = 0; i < count && node != NO_NODE; i++) {
        must_succeed(choose_node(cluster, tasks[i], &node));
        if (node != NO_NODE && task_assign(cluster, tasks[i], node) != STOW_OK)
            node = NO_NODE;
    }
    transaction_end(cluster, all, node == NO_NODE ? STOW_ERANGE : STOW_OK);
    return node != NO_NODE;
}

double run_milli_of(const struct run *run, size_t job)
{
    return (double)size_of_spec(&run->devices, run->defs[job].spec).milli *
           run->trace->jobs.at[job].count;
}
